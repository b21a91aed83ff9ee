"""Cross-validated training: the folds and the model that is kept train as one population."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bdx import methods
from bdx.core import metrics
from bdx.diagnosis import held_out
from bdx.diagnosis.figures import TrainingSummary
from bdx.diagnosis.held_out import HeldOut
from bdx.diagnosis.model import Model
from bdx.methods.recipe import Facts, Fit, Job
from bdx.pipeline import folds
from bdx.pipeline.windows import Pool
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


def run(name: str, config: Any, pool: Pool, like: Job) -> Validated:
    """Train the method `name`, with the seed, journal, placement and attributes of `like`."""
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
    speeds = _filled_speeds(pool)
    task = Task(Examples(part.windows, part.labels), Examples(watched.windows, watched.labels))
    facts = Facts(
        sample_rate_hz=pool.preprocessing.sample_rate_hz,
        speeds=speeds[part.places[:, 0]],
        held_out_speeds=speeds[watched.places[:, 0]],
    )
    job = replace(
        like,
        tasks=[task],
        runs=len(seen),
        choose_once=True,
        facts=[facts],
        folds=[_balanced(rows, part.labels) for rows in seen],
    )
    fits = method.complete(config, job)
    by_fold = [
        held_out.score(fit.classifier, part.take(fold.test))
        for fit, fold in zip(fits[:-1], dealt, strict=True)
    ]
    tested = HeldOut(*map(np.concatenate, zip(*by_fold, strict=True)))
    model = held_out.calibrated(name, pool, fits[-1].classifier, tested)
    summary = replace(_summary(pool, by_fold, tested), split=split)
    if model.uses_rpm:
        right = tested.without_speed.argmax(1) == tested.labels
        summary = replace(summary, accuracy_without_rpm=float(right.mean()))
    return Validated(replace(model, summary=summary), dealt, fits)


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


def _balanced(rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Repeat `rows` evenly, until each class has as many as it has among all `labels`."""
    repeated = []
    for label, count in enumerate(np.bincount(labels)):
        of_label = rows[labels[rows] == label]
        repeated.append(of_label[np.arange(count) * len(of_label) // count])
    return np.concatenate(repeated).astype(np.int32)


def _filled_speeds(pool: Pool) -> np.ndarray:
    """Return each piece's speed in turns per sample; all NaN unless half of them have an rpm.

    A piece without one takes the median of its condition, or else of all. Leaving it out would
    teach the network that its label does not occur at its speed.
    """
    recordings = pool.pieces.recordings
    rpms = np.array([recording.rpm or np.nan for recording in recordings], float)
    known = np.isfinite(rpms)
    if known.mean() < 0.5:
        return np.full(len(rpms), np.nan, np.float32)
    conditions = np.array([recording.condition or "" for recording in recordings])
    filled = rpms.copy()
    for index in np.flatnonzero(~known):
        alike = known & (conditions == conditions[index])
        filled[index] = np.median(rpms[alike if alike.any() else known])
    return (filled / 60 / pool.preprocessing.sample_rate_hz).astype(np.float32)
