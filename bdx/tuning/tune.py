"""The swarm, on a Flax module that bdx does not know."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import flax.linen as nn

from bdx.core import metrics
from bdx.core.errors import plain, require, require_seed
from bdx.core.results import Result, attribute_only
from bdx.methods.recipe import Job
from bdx.pipeline import sources
from bdx.pipeline.preprocessing import MAX_WINDOW
from bdx.readers.manifest import Inputs
from bdx.swarm.space import require_ranges
from bdx.training.padding import Family
from bdx.training.progress import Observer
from bdx.tuning import results
from bdx.tuning.config import SearchConfig
from bdx.tuning.search import build, train_winner, winner_of

_WIDTH_LIMITS = (1, 2**16)


@dataclass(frozen=True, kw_only=True)
class Tuned(Result):
    """The result of `bdx.tune`.

    Attributes:
        best: The winner's widths and learning rate.
        fitness: The winner's fitness, on the validation part. Lower is better.
        test_accuracy: The share of the test windows that the retrained winner gets right.
        network: The module with the best widths. It is no key.
        variables: Its trained variables, for `network.apply`. They are no key.
        history: Every candidate.
    """

    best: dict[str, float]
    fitness: float
    test_accuracy: float
    network: nn.Module = attribute_only()
    variables: Any = attribute_only()
    history: list[results.HistoryRow]


def run(
    make_network: Callable[..., nn.Module],
    widths: Mapping[str, tuple[int, int]],
    config: SearchConfig,
    inputs: Inputs,
    *,
    seed: int = 0,
) -> Tuned:
    """Search the ranges `widths` and the config's learning rates. `bdx.tune` has an example."""
    started = time.monotonic()
    seed = require_seed(seed)
    widths = {name: plain(ends) for name, ends in widths.items()}
    require_ranges(widths, width_limits=_WIDTH_LIMITS)
    window = config.data.window
    require(2 <= window <= MAX_WINDOW, "The window", window, f"from 2 to {MAX_WINDOW} samples")
    dataset = sources.load(config.data, inputs, seed)
    classes = len(dataset.classes)

    # Padding would change a network that mixes channels freely, so each width compiles by itself.
    highest = {name: high for name, (_, high) in widths.items()}
    family = Family(make_network(classes, **highest), width_steps=dict.fromkeys(widths, 1))
    config = replace(config, placement=replace(config.placement, mode="cores"))
    search = build(config, replace(dataset, everything=None), seed, family)
    search = replace(
        search,
        space=replace(search.space, widths=widths),
        observer=Observer(should_stop=lambda: config.out_of_time(started)),
    )
    *_, progress = search.run()

    winner = winner_of(search, progress)
    job = Job(tasks=search.population.tasks, classes=classes, seed=seed)
    classifier = train_winner(search, winner, config.train.final_steps, job)[0].classifier
    predicted = classifier.probabilities(dataset.test.windows).argmax(axis=1)
    confusion = metrics.confusion(dataset.test.labels, predicted, classes)
    return Tuned(
        best=results.settings_of(search, winner),
        fitness=search.fitness(winner.errors),
        test_accuracy=metrics.accuracy(confusion),
        network=classifier.network,
        variables=classifier.variables,
        history=results.history_of(search, progress),
    )
