"""Cross-validated training: the folds and the model that is kept train as one population."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bdx import methods
from bdx.core import metrics
from bdx.diagnosis import held_out
from bdx.diagnosis.figures import TrainingSummary
from bdx.diagnosis.held_out import HeldOut
from bdx.diagnosis.model import Model
from bdx.methods.recipe import Facts, Fit, Job, Method
from bdx.pipeline import folds
from bdx.pipeline.pieces import Pieces
from bdx.pipeline.windows import Part, Pool
from bdx.training.trainer import Examples, Task

_CURVE_WINDOWS = 512
# A fold costs more with each channel, so wide recordings get fewer folds.
_WIDE_CHANNELS = 4
_WIDE_FOLDS = 3


class Validated(NamedTuple):
    """The model of all windows, whose summary has what its folds scored."""

    model: Model
    folds: Sequence[folds.Fold]
    fits: Sequence[Fit]  # of each fold, and last the one that is kept


def run(
    name: methods.AnyMethod,
    config: Any,
    pool: Pool,
    like: Job,
    *,
    complete: Callable[[Method, Any, Job], list[Fit]] = Method.complete,
) -> Validated:
    """Train the method `name`, with the seed, journal, placement and attributes of `like`.

    `complete` trains the folds and the classifier that is kept.
    """
    method, part, window = methods.get(name), pool.part, pool.preprocessing.window
    most = method.most_folds
    if len(pool.preprocessing.channels) >= _WIDE_CHANNELS:
        most = min(most, _WIDE_FOLDS)
    split, dealt = folds.draw(pool.pieces, part.places, part.labels, window=window, most=most)
    if method.chooses_settings:
        dealt, rows = folds.set_aside(pool.pieces, part.places, part.labels, dealt, window=window)
        watched = part.take(rows)
    else:  # These windows only draw the learning curve.
        watched = part.take(dealt[0].test).sample(_CURVE_WINDOWS)
    seen = [*(fold.train for fold in dealt), np.arange(len(part.labels))]
    fits = complete(method, config, job_on(pool, seen, watched, like))
    by_fold = [
        held_out.score(fit.classifier, part.take(fold.test))
        for fit, fold in zip(fits[:-1], dealt, strict=True)
    ]
    tested = held_out.joined(by_fold)
    model = held_out.calibrated(methods.stored_name(name), pool, fits[-1].classifier, tested)
    summary = replace(_summary(pool, by_fold, tested), split=split)
    if model.uses_rpm:
        right = tested.without_speed.argmax(1) == tested.labels
        summary = replace(summary, accuracy_without_rpm=float(right.mean()))
    return Validated(replace(model, summary=summary), dealt, fits)


def job_on(pool: Pool, seen: Sequence[np.ndarray], watched: Part, like: Job) -> Job:
    """Return the job of training one classifier for each fold.

    Args:
        pool: The windows.
        seen: For each fold, the indices of those that it trains on.
        watched: The windows that draw the learning curve, and on which a method chooses settings.
        like: Has the seed, the journal, the placement and the attributes.
    """
    part = pool.part
    speeds = filled_speeds(pool.pieces, pool.preprocessing.sample_rate_hz)
    task = Task(Examples(part.windows, part.labels), Examples(watched.windows, watched.labels))
    facts = Facts(
        sample_rate_hz=pool.preprocessing.sample_rate_hz,
        speeds=speeds[part.places[:, 0]],
        held_out_speeds=speeds[watched.places[:, 0]],
        recordings=part.places[:, 0],
    )
    return replace(
        like,
        tasks=[task],
        runs=len(seen),
        choose_once=True,
        facts=[facts],
        folds=[balanced(rows, np.bincount(part.labels), part.labels) for rows in seen],
    )


def _summary(pool: Pool, by_fold: Sequence[HeldOut], tested: HeldOut) -> TrainingSummary:
    """Return the figures of the folds' test windows, which `tested` holds together."""
    predicted = tested.with_speed.argmax(1)
    counts = metrics.confusion(tested.labels, predicted, len(pool.classes))
    fold_numbers = np.repeat(np.arange(len(by_fold)), [len(fold.labels) for fold in by_fold])
    right = predicted == tested.labels
    interval = metrics.interval(
        right,
        independent=pool.pieces.separate_windows(tested.places, pool.preprocessing.window),
        clusterings=(fold_numbers, tested.places[:, 0]),
    )
    return TrainingSummary(
        **metrics.summarize(counts, pool.classes),
        accuracy_interval=list(interval),
        fold_accuracies=(np.bincount(fold_numbers, right) / np.bincount(fold_numbers)).tolist(),
    )


def balanced(rows: np.ndarray, counts: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Repeat `rows` of `labels` evenly, until each class has as many as `counts [class]` says.

    >>> balanced(np.array([0, 2, 3]), np.array([2, 2]), np.array([0, 0, 1, 1])).tolist()
    [0, 0, 2, 3]
    """
    repeated = []
    for label, count in enumerate(counts):
        of_label = rows[labels[rows] == label]
        repeated.append(of_label[np.arange(count) * len(of_label) // count])
    return np.concatenate(repeated).astype(np.int32)


def filled_speeds(pieces: Pieces, sample_rate_hz: float) -> np.ndarray:
    """Return each piece's speed in turns per sample; all NaN unless half of them have an rpm.

    A piece without one takes the median of its condition, or else of all. Leaving it out would
    teach the network that its label does not occur at its speed.
    """
    recordings = pieces.recordings
    rpms = np.array([recording.rpm or np.nan for recording in recordings], float)
    known = np.isfinite(rpms)
    if known.mean() < 0.5:
        return np.full(len(rpms), np.nan, np.float32)
    conditions = np.array([recording.condition or "" for recording in recordings])
    filled = rpms.copy()
    for index in np.flatnonzero(~known):
        alike = known & (conditions == conditions[index])
        filled[index] = np.median(rpms[alike if alike.any() else known])
    return (filled / 60 / sample_rate_hz).astype(np.float32)
