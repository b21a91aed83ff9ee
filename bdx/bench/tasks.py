"""The tasks, each of which draws a seed's folds as stretches of samples.

A fold knows nothing of windows or of methods, so every row gets the same samples. No sample of its
test lies in a stretch that is trained on, validated on or adapted to.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bdx.bench.config import NOISE_SLOPES
from bdx.bench.study import Study
from bdx.core.errors import BdxError
from bdx.pipeline import folds, protocols, splits
from bdx.pipeline.protocols import Split, Stretches, of_label, whole
from bdx.pipeline.splits import Stretch

_FITTING_SHARES = (0.8, 0.2)  # training and validation, where whole recordings are the test
_ADAPTING_SHARES = (0.5, 0.5)  # of a new condition: unlabelled, and scored
_DEALS = 20  # tries to deal the units so that every fold trains on every label


@dataclass(frozen=True, kw_only=True)
class Fold(Split):
    """One test, and what a model may learn from before it.

    Folds that train and validate on the same stretches share one model.

    Attributes:
        name: Tells it from the other folds of its task and seed.
        unlabelled: Stretches of the test's condition that a method may adapt to.
        snr_db: How far below the test stretches the added noise lies, if there is any.
        noise_slope: Its colour, as `augment.noise` takes it.
        groups: What was held out and trained on, if the result depends on that choice. Folds with
            the same name at one place, such as the same target condition, are not independent.
    """

    name: str
    unlabelled: Stretches = ()
    snr_db: float | None = None
    noise_slope: int = 0
    groups: tuple[str, ...] = ()


class Task(NamedTuple):
    """A `title` for tables, what its figures mean, and how to `draw` a seed's folds.

    If the data cannot support the task, `draw` raises a `BdxError` with the reason and the cure.
    """

    title: str
    meaning: str
    draw: Callable[[Study, int], list[Fold]]


def blocks(study: Study, seed: int) -> list[Fold]:
    """Hold out a fifth of each recording's time, at a random place.

    Example:
        >>> from bdx.bench.config import BenchConfig
        >>> from bdx.bench.study import prepare
        >>> from bdx.datasets.simulate import simulate
        >>> runs = [simulate(fault, 5000, seed=0) for fault in ("inner", "outer")]
        >>> [fold] = blocks(prepare(runs, BenchConfig(window=256)), seed=0)
        >>> [stretch.stop - stretch.start for stretch in fold.test]
        [1000, 1000]
    """
    everything = range(len(study.pieces.recordings))
    train, validation, test = _in_time(study, everything, splits.SHARES, _rng(seed, "blocks"))
    return [_fold(study, "blocks", train=train, validation=validation, test=test)]


def noise(study: Study, seed: int) -> list[Fold]:
    """Score the model of `blocks` on its test with noise added, once for each colour and level."""
    [clean] = blocks(study, seed)
    noisy = []
    for colour in study.config.noise:
        for snr_db in study.config.snr_db:
            name = noise_name(colour, snr_db)
            noisy.append(replace(clean, name=name, snr_db=snr_db, noise_slope=NOISE_SLOPES[colour]))
    return noisy


def noise_name(colour: str, snr_db: float) -> str:
    """Return the name of a fold of the task noise."""
    return f"{colour} at {snr_db:g} dB"


def few_shot(study: Study, seed: int) -> list[Fold]:
    """Keep a few spans of each class's training in `blocks`, and test as that task does."""
    [full] = blocks(study, seed)
    rng = _rng(seed, "few_shot")
    most = max(study.config.shots)
    drawn = []
    for label in study.classes:
        spans: list[Stretch] = []
        for stretch in of_label(study.pieces, full.train, label):
            for free in splits.without([stretch], spans, study.pieces, shortest=study.span):
                starts = range(free.start, free.stop - study.span + 1, study.span)
                spans += [Stretch(free.recording, start, start + study.span) for start in starts]
        if len(spans) < most:
            raise BdxError(
                f"class {label!r} has only {len(spans)} separate examples of {study.span} samples "
                f"to train on, and {most} are wanted. Lower --config.shots or --window."
            )
        drawn.append([spans[index] for index in rng.permutation(len(spans))[:most]])
    few = []
    for shots in study.config.shots:
        # Validation on further examples would be more labels than the task allows.
        train = tuple(span for spans in drawn for span in spans[:shots])
        few.append(replace(full, name=f"{shots} per class", train=train, validation=train))
    return few


def unit(study: Study, seed: int) -> list[Fold]:
    """Deal whole units to folds at random, and test on each fold in turn."""
    recordings = study.pieces.recordings
    if not all(recording.unit for recording in recordings):
        raise BdxError(
            "not every recording names its physical bearing or machine. Give the manifest a unit "
            "column."
        )
    rng = _rng(seed, "unit")
    groups = splits.joined(study.pieces.groups, [recording.unit for recording in recordings])
    for _ in range(_DEALS):
        order = rng.permutation(len(recordings))
        labels = [recordings[piece].label for piece in order.tolist()]
        numbers = folds.deal_groups(labels, groups[order], most=study.config.unit_folds)
        if numbers is not None:
            break
    else:
        raise BdxError(
            "a class has only one unit, so a model that is tested on it has never seen the class. "
            "Give every class at least two units that share no samples."
        )
    dealt = []
    for count, number in enumerate(np.unique(numbers), start=1):
        tested = sorted(order[numbers == number].tolist())
        others = sorted(order[numbers != number].tolist())
        train, validation = _in_time(study, others, _FITTING_SHARES, rng)
        name = f"units {count}"
        fold = _fold(
            study, name, train=train, validation=validation, test=whole(study.pieces, tested)
        )
        dealt.append(replace(fold, groups=(name,)))
    return dealt


def condition(study: Study, seed: int) -> list[Fold]:
    """Test on whole recordings of a condition that training has not seen."""
    pieces_under = _by_condition(study)
    complete = [name for name, pieces in pieces_under.items() if _has_every_label(study, pieces)]
    way = study.config.conditions
    if way == "auto":
        way = "pairs" if len(complete) == len(pieces_under) else "left_out"

    sources = {}  # the pieces to train on, by the names of the conditions that they hold
    for name in pieces_under:
        names = (name,) if way == "pairs" else tuple(one for one in pieces_under if one != name)
        pieces = [piece for one in names for piece in pieces_under[one]]
        if _has_every_label(study, pieces):
            sources[names] = pieces
    if not sources:
        trained_on = "no condition has" if way == "pairs" else "no other conditions have"
        raise BdxError(
            f"{trained_on} every label to train on. Record each class under several conditions."
        )

    rng = _rng(seed, "condition")
    drawn = []
    for names, pieces in sources.items():
        targets = {
            name: whole(study.pieces, pieces_under[name]) for name in pieces_under.keys() - names
        }
        train, validation = _in_time(study, pieces, _FITTING_SHARES, rng)
        # One model serves every target, so it keeps clear of them all.
        every_target = tuple(stretch for test in targets.values() for stretch in test)
        source = _fold(study, "", train=train, validation=validation, test=every_target)
        for target in filter(targets.__contains__, pieces_under):
            if way == "pairs":
                name, groups = f"{names[0]} to {target}", (target, *names)
            else:
                name, groups = f"others to {target}", (target,)
            drawn.append(replace(source, name=name, test=targets[target], groups=groups))
    return drawn


def adapt(study: Study, seed: int) -> list[Fold]:
    """As `condition`, with half of the new condition's time unlabelled, and the rest scored."""
    adapted = []
    for fold in condition(study, seed):
        target = [stretch.recording for stretch in fold.test]
        # Each source gets the same halves of a target.
        given, test = _in_time(study, target, _ADAPTING_SHARES, _rng(seed, "adapt"))
        unlabelled = splits.without(given, test, study.pieces, shortest=study.span)
        if not unlabelled:
            raise BdxError(
                f"in the fold {fold.name}, all that could be adapted to shares its samples with "
                "the test. Give recordings that do not overlap."
            )
        if study.config.healthy_share and not of_label(study.pieces, unlabelled, study.healthy):
            raise BdxError(
                f"the fold {fold.name} has no healthy recording to adapt to. Leave out "
                "--config.healthy_share."
            )
        adapted.append(replace(fold, test=test, unlabelled=tuple(unlabelled)))
    return adapted


TASKS = {
    "blocks": Task("Blocks of time", splits.MEANINGS["blocks"], blocks),
    "condition": Task("Unseen condition", splits.MEANINGS["conditions"], condition),
    "unit": Task("Unseen unit", splits.MEANINGS["units"], unit),
    "noise": Task(
        "Noise",
        "The models of the task blocks were tested with Gaussian noise added. The noise is "
        "simulated, and a method that trains on noisy copies has met its like.",
        noise,
    ),
    "few_shot": Task(
        "Few examples",
        "Each class had only a few labelled examples, which also served for validation. The test "
        "is on other blocks of the same recordings.",
        few_shot,
    ),
    "adapt": Task(
        "Adaptation",
        "Half of the new condition's time was given without labels, and the other half was scored. "
        "Both halves come from the same bearings and machines. Unless a row's name says otherwise, "
        "an estimator does not adapt, and a network adapts by match, which answers in its place "
        "wherever it has named a recording.",
        adapt,
    ),
}


def _rng(seed: int, task: str) -> np.random.Generator:
    return np.random.default_rng([seed, *task.encode()])


def _has_every_label(study: Study, pieces: Iterable[int]) -> bool:
    return {study.pieces.recordings[piece].label for piece in pieces} == set(study.classes)


def _by_condition(study: Study) -> dict[str, list[int]]:
    """Return the pieces under each condition. One that is known by its speed is named after it."""
    recordings = study.pieces.recordings
    conditions = folds.conditions_of(recordings) or []
    if len(set(conditions)) < 2:
        raise BdxError(
            "the recordings do not state two operating conditions. Give the manifest a condition "
            "or an rpm column, with a value in every row."
        )
    by_name = {}
    for key in set(conditions):
        pieces = [piece for piece, other in enumerate(conditions) if other == key]
        name = key if isinstance(key, str) else f"{recordings[pieces[0]].rpm:.4g} rpm"
        by_name[name] = pieces
    # Shorter names first puts 600 before 1200.
    return dict(sorted(by_name.items(), key=lambda item: (len(item[0]), item[0])))


def _in_time(
    study: Study, pieces: Iterable[int], shares: Sequence[float], rng: np.random.Generator
) -> list[Stretches]:
    return protocols.in_time(study.pieces, pieces, shares, window=study.span, rng=rng)


def _fold(
    study: Study, name: str, *, train: Stretches, validation: Stretches, test: Stretches
) -> Fold:
    split = Split(train=train, validation=validation, test=test)
    return Fold(name=name, **vars(protocols.kept_apart(study.pieces, split, window=study.span)))
