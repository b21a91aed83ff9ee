"""The swarm, on a Flax module that bdx does not know."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import flax.linen as nn

from bdx.core import metrics
from bdx.core.errors import plain, require, require_seed
from bdx.methods.recipe import Job
from bdx.pipeline import sources
from bdx.pipeline.preprocessing import MAX_WINDOW
from bdx.readers.manifest import Inputs
from bdx.swarm import space, trials
from bdx.training.padding import Family
from bdx.training.progress import Observer
from bdx.tuning import results, search
from bdx.tuning.config import SearchConfig

_WIDTH_LIMITS = (1, 2**16)


class Tuned(NamedTuple):
    """The best widths and learning rate, the winner trained with them, and every candidate."""

    best: dict[str, float]
    fitness: float
    test_accuracy: float
    network: nn.Module
    variables: Any
    history: list[dict[str, Any]]


def run(
    build: Callable[..., nn.Module],
    widths: Mapping[str, tuple[int, int]],
    config: SearchConfig,
    inputs: Inputs,
    seed: int = 0,
) -> Tuned:
    """Search the ranges `widths` of `build(classes, **widths)`, and the config's learning rates."""
    started = time.monotonic()
    seed = require_seed(seed)
    widths = {name: plain(ends) for name, ends in widths.items()}
    space.require_ranges(widths, width_limits=_WIDTH_LIMITS)
    window = config.data.window
    require(2 <= window <= MAX_WINDOW, "The window", window, f"from 2 to {MAX_WINDOW} samples")
    dataset = sources.load(config.data, inputs, seed)
    # Padding would change a network that mixes channels freely, so each width compiles by itself.
    widest = build(len(dataset.classes), **{name: high for name, (_, high) in widths.items()})
    family = Family(widest, dict.fromkeys(widths, 1))
    config = replace(config, placement=replace(config.placement, mode="cores"))
    found = search.build(config, replace(dataset, everything=None), seed, family)
    found = replace(
        found,
        space=replace(found.space, widths=widths),
        observer=Observer(
            should_stop=lambda: 0 < config.time_limit_s <= time.monotonic() - started
        ),
    )
    *_, progress = found.run()
    winner = trials.best(progress.trials, found.fitness)
    assert winner is not None
    job = Job(found.population.tasks, len(dataset.classes), seed=seed)
    classifier = search.train_winner(found, winner, config.train.final_steps, job)[0].classifier
    chosen = classifier.probabilities(dataset.test.windows).argmax(1)
    member = found.member(winner.position)
    return Tuned(
        {**member.widths, "learning_rate": member.learning_rate},
        found.fitness(winner.errors),
        metrics.accuracy(metrics.confusion(dataset.test.labels, chosen, len(dataset.classes))),
        classifier.network,
        classifier.variables,
        [results.row(found, trial) for trial in progress.trials],
    )
