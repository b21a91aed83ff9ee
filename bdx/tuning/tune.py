"""The default search's folds and halving, on a Flax module that bdx does not know."""

import inspect
import json
import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from numbers import Integral
from typing import Any

import flax.linen as nn
import jax
import numpy as np

from bdx import methods
from bdx.core import files
from bdx.core.errors import BdxError, plain, require, require_seed
from bdx.core.results import Result, attribute_only
from bdx.diagnosis import held_out
from bdx.diagnosis.model import Model
from bdx.heads.classifier import Classifier
from bdx.nets.foreign import CONSTANTS, Foreign
from bdx.pipeline import changes, sources
from bdx.pipeline.front_ends import Unchanged
from bdx.pipeline.preprocessing import MAX_WINDOW, Preprocessing
from bdx.pipeline.windows import Pool
from bdx.readers.manifest import Inputs
from bdx.swarm.halving import Halving, Score
from bdx.swarm.variables import Choice, Log, Real, Values, Variable, Whole, in_words, values_at
from bdx.training import padding
from bdx.training.padding import Family, Member
from bdx.training.placement import PlacementConfig
from bdx.training.progress import Observer
from bdx.tuning import job, workdir
from bdx.tuning.config import SearchConfig
from bdx.tuning.fit import history, scoring, windowing
from bdx.tuning.fit.candidates import Candidate, FoldTrainer, Source
from bdx.tuning.fit.history import CandidateRow
from bdx.tuning.job import Circumstances
from bdx.tuning.results import as_csv

_COPIES = {f"{kind}_copies": kind for kind in changes.KINDS}
# These variables belong to the training. All others are fields of the module.
_OF_TRAINING = ("learning_rate", "weight_decay", "window", *_COPIES)


@dataclass(frozen=True, kw_only=True)
class Tuned(Result):
    """The result of `bdx.tune`.

    Attributes:
        best: The winner's variables.
        fitness: The winner's loss on the validation folds. Lower is better.
        test_accuracy: The share of the test windows that the retrained winner gets right.
        test_interval: Its 95% interval.
        split: What the test part was held out by.
        importance: Each variable's share of what explains the candidates' ranks.
        model: The winner, which diagnoses, saves and exports. It is no key, and nor are the next
            three.
        network: The module with the best fields.
        variables: Its variables for `network.apply`, trained on all recordings.
        preprocessing: How its windows are cut and standardised.
        history: Every candidate.
    """

    best: Values
    fitness: float
    test_accuracy: float
    test_interval: list[float]
    split: str
    importance: dict[str, float]
    model: Model = attribute_only()
    network: nn.Module = attribute_only()
    variables: Any = attribute_only()
    preprocessing: Preprocessing = attribute_only()
    history: list[CandidateRow]


@dataclass(frozen=True)
class _ForeignSpace:
    """What the values of a user's variables stand for.

    Attributes:
        counts: For each length of window, how many training windows each class gets.
    """

    make: Callable[..., nn.Module]
    variables: Mapping[str, Variable]
    classes: int
    channels: int
    counts: Mapping[int, int]

    def window(self, values: Values) -> int:
        return values.get("window") or max(self.counts)

    def fields(self, values: Values) -> Values:
        return {name: value for name, value in values.items() if name not in _OF_TRAINING}

    def candidate(self, values: Values) -> Candidate:
        window = self.window(values)
        copies = {kind: values[name] for name, kind in _COPIES.items() if name in values}
        member = Member(
            learning_rate=values["learning_rate"],
            weight_decay=values.get("weight_decay"),
            constants={name: np.float32(values[name]) for name in self._traced},
        )
        return Candidate(
            source=Source(Unchanged(), ((window, self.counts[window]),), tuple(copies)),
            window=window,
            # Padding would change a network that mixes channels freely, so each width compiles.
            family=Family(self._wrapped(values, self._traced)),
            member=member,
            copies=copies,
        )

    def parameters(self, values: Values) -> int:
        network = self._wrapped(values, self._traced)
        shapes = padding.traced_shapes(network, (self.window(values), self.channels))
        return padding.count(network.inner_variables(shapes))

    @cached_property
    def _traced(self) -> tuple[str, ...]:
        """The real-valued fields that the module can take as arrays."""
        values = values_at(self.variables, [0.5] * len(self.variables))
        real = [
            name for name in self.fields(values) if isinstance(self.variables[name], Real | Log)
        ]
        return tuple(name for name in real if self._can_trace(name, values))

    def _can_trace(self, name: str, values: Values) -> bool:
        """Tell whether a field decides no shape, no branch and no initial weight."""
        network = self._wrapped(values, (name,))
        windows = np.zeros((2, self.window(values), self.channels), np.float32)

        @jax.jit
        def initial_weights(value: np.float32) -> Any:
            given = {CONSTANTS: {name: value}}
            _, made = network.apply(
                given, windows, train=True, rngs=jax.random.key(0), mutable=True
            )
            return jax.tree.leaves(made["params"])

        try:
            low, high = (
                initial_weights(np.float32(self.variables[name].at(end))) for end in (0, 1)
            )
        except TypeError:  # JAX needs the value at compile time.
            return False
        return all(map(np.array_equal, low, high))

    def _wrapped(self, values: Values, traced: tuple[str, ...]) -> Foreign:
        fixed = [item for item in self.fields(values).items() if item[0] not in traced]
        return Foreign(self.make, self.classes, fixed=tuple(fixed), traced=traced)


def run(
    make_network: Callable[..., nn.Module],
    given: Mapping[str, Variable | Sequence[float]],
    config: SearchConfig,
    inputs: Inputs,
    circumstances: Circumstances,
    *,
    seed: int = 0,
) -> Tuned:
    """Search the `given` variables and the learning rate. `bdx.tune` has an example."""
    seed = require_seed(seed)
    variables = {name: _as_variable(name, one) for name, one in given.items()}
    variables.setdefault("learning_rate", Log(*config.space.build().learning_rate))
    _require_training_ranges(variables)
    lengths = _windows(variables, default=config.data.window)
    data = sources.resolved(config.data, inputs)
    recordings = sources.recordings(data, inputs, seed)
    nested = windowing.split_for(data, recordings, span=max(lengths), seed=seed)
    space = _ForeignSpace(
        make=make_network,
        variables=variables,
        classes=len(nested.classes),
        channels=len(nested.preprocessing.channels),
        counts={size: windowing.training_count(data, recordings, window=size) for size in lengths},
    )
    trainer: FoldTrainer

    def score(asked: Sequence[Values], steps: int, observer: Observer) -> list[Score]:
        return trainer.score([space.candidate(values) for values in asked], steps, observer)

    def start(observer: Observer, placement: PlacementConfig) -> Halving:
        nonlocal trainer
        trainer = FoldTrainer(
            nested, batch_size=config.train.batch_size, placement=placement, seed=seed
        )
        return config.halving(score, variables, seed=seed, observer=observer)

    described = {name: in_words(variable) for name, variable in variables.items()}
    identity = job.identity_of(config, seed=seed, data=nested.fingerprint())
    identity |= {"module": _digest(make_network), "variables": described}
    swarm = job.swarmed(
        start, identity, circumstances, placement=config.placement, time_limit_s=config.time_limit_s
    )
    with swarm as done:
        assert done is not None  # There is one host.
        tuned = _finish(space, trainer, done, steps=config.train.final_steps)
        if circumstances.folder:
            tuned.model.save(circumstances.folder / "model", overwrite=True)
            rows = [replace(row, settings=_as_text(row.settings)) for row in tuned.history]
            files.write_atomically(circumstances.folder / "history.csv", as_csv(rows))
            summary = {name: value for name, value in tuned.items() if name != "history"}
            text = json.dumps(summary, indent=1, default=in_words)
            files.write_atomically(circumstances.folder / "result.json", text)
        return tuned


def _finish(
    space: _ForeignSpace, trainer: FoldTrainer, done: job.Swarmed[Halving], *, steps: int
) -> Tuned:
    """Train the winner for the test and on all recordings."""
    search = done.search
    winner = next(search.ranked(done.progress.trials), None)
    by_fold = None
    if winner is not None:
        best = search.values(winner)
        candidate = space.candidate(best)
        [by_fold] = trainer.train([candidate], [*trainer.test_folds, len(trainer.folds) - 1], steps)
    if winner is None or by_fold is None:
        raise BdxError("Even the best candidate diverged. Lower the range of the learning rate.")
    *twins, kept = (one.classifier for one in by_fold)
    tested = scoring.test(twins, trainer.nested, window=candidate.window)

    rows = []
    for trial in done.progress.trials:
        values = search.values(trial)
        rows.append(history.row_of(search, trial, values, parameters=space.parameters(values)))
    assert isinstance(kept.network, Foreign)
    network = space.make(space.classes, **space.fields(best))
    variables = kept.network.inner_variables(kept.variables)
    nested = trainer.nested
    preprocessing = replace(nested.preprocessing, window=candidate.window)
    pool = Pool(nested.classes, preprocessing, nested.pieces, nested.spans)
    model = held_out.calibrated(methods.OWN, pool, Classifier(network, variables), tested.held_out)
    return Tuned(
        best=best,
        fitness=search.final_fitness(winner),
        test_accuracy=tested.accuracy,
        test_interval=list(tested.interval),
        split=nested.test.split,
        importance=history.importance(search, done.progress.trials),
        model=model,
        network=network,
        variables=variables,
        preprocessing=preprocessing,
        history=rows,
    )


def _as_text(values: Values) -> Values:
    """Name an option such as a function, whose `str` would hold its address."""
    return {name: in_words(value) for name, value in values.items()}


def _as_variable(name: str, given: Variable | Sequence[float]) -> Variable:
    """Take a pair of whole numbers for a `Whole`, and any other pair for a `Real`."""
    require(name not in history.COLUMNS, "A variable's name", name, "no column of the history")
    if isinstance(given, Variable):
        return given
    ends = plain(given)
    wanted = "a pair LOW,HIGH, or a Real, Log, Whole or Choice of bdx"
    require(isinstance(ends, tuple) and len(ends) == 2, f"space.{name}", given, wanted)
    kind = Whole if all(isinstance(end, Integral) for end in ends) else Real
    try:
        return kind(*ends)
    except BdxError as error:
        raise BdxError(f"space.{name}: {error}") from None


def _require_training_ranges(variables: Mapping[str, Variable]) -> None:
    """Refuse a rate, a decay or a share of copies that makes no sense."""
    highest = {"learning_rate": math.inf, "weight_decay": math.inf, **dict.fromkeys(_COPIES, 1)}
    for name in highest.keys() & variables.keys():
        variable = variables[name]
        ends = variable.options if isinstance(variable, Choice) else (variable.low, variable.high)
        is_valid = all(
            isinstance(end, int | float) and 0 <= end <= highest[name] for end in plain(ends)
        )
        require(is_valid, f"space.{name}", ends, "from 0 to 1" if name in _COPIES else "0 or more")


def _windows(variables: Mapping[str, Variable], *, default: int) -> Sequence[int]:
    """Return the lengths of window that the search may try."""
    window = variables.get("window", Choice([default]))
    require(isinstance(window, Choice), "The variable window", window, "a Choice of lengths")
    assert isinstance(window, Choice)
    for length in window.options:
        is_valid = isinstance(length, int) and 2 <= length <= MAX_WINDOW
        require(is_valid, "The window", length, f"from 2 to {MAX_WINDOW} samples")
    return window.options


def _digest(make_network: Callable[..., nn.Module]) -> str:
    """Return a hash of the module's code, so that a workdir does not resume with another."""
    if isinstance(make_network, partial):
        given = [*make_network.args, *make_network.keywords, *make_network.keywords.values()]
        words = list(map(in_words, given))
        return workdir.digest({"code": _digest(make_network.func), "given": words})[:16]
    code = in_words(make_network)
    with suppress(OSError, TypeError):  # Code that was typed at a prompt has no source.
        code = inspect.getsource(make_network)
    return workdir.digest({"code": code})[:16]
