"""Cross-validated training: the folds and the model that is kept train as one population."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bdx import methods
from bdx.core import metrics
from bdx.diagnosis import held_out as trust
from bdx.diagnosis.held_out import HeldOut
from bdx.diagnosis.model import Model
from bdx.methods.recipe import Facts, Fit, Job
from bdx.pipeline import folds
from bdx.pipeline.windows import Pool
from bdx.training.trainer import Examples, Task

_CURVE_WINDOWS = 512


class Validated(NamedTuple):
    """The model of all windows, what its folds scored, and the fits of both."""

    model: Model
    figures: dict[str, Any]
    folds: Sequence[folds.Fold]
    fits: Sequence[Fit]  # of each fold, and last the one that is kept


def run(name: str, config: Any, pool: Pool, like: Job) -> Validated:
    """Train the method `name`, with the seed, journal, placement and attributes of `like`."""
    method, part, window = methods.get(name), pool.part, pool.preprocessing.window
    split, dealt = folds.draw(
        pool.pieces, part.places, part.labels, window=window, most=method.most_folds
    )
    if method.chooses_settings:
        dealt, rows = folds.set_aside(pool.pieces, part.places, part.labels, dealt, window=window)
        watched = part.take(rows)
    else:  # These windows only draw the learning curve.
        watched = part.take(dealt[0].test).sample(_CURVE_WINDOWS)
    seen = [*(fold.train for fold in dealt), np.arange(len(part.labels))]
    speeds = _filled_speeds(pool)
    job = replace(
        like,
        tasks=[
            Task(Examples(part.windows, part.labels), Examples(watched.windows, watched.labels))
        ],
        runs=len(seen),
        choose_once=True,
        facts=[
            Facts(
                pool.preprocessing.sample_rate_hz,
                speeds[part.places[:, 0]],
                speeds[watched.places[:, 0]],
            )
        ],
        folds=[_balanced(rows, part.labels) for rows in seen],
    )
    fits = method.complete(config, job)
    by_fold = [
        trust.score(fit.classifier, part.take(fold.test))
        for fit, fold in zip(fits, dealt, strict=False)
    ]
    held_out = HeldOut(*map(np.concatenate, zip(*by_fold, strict=True)))
    model = trust.calibrated(name, pool, fits[-1].classifier, held_out)
    figures = _figures(pool, by_fold, held_out) | {"split": split}
    if fits[-1].classifier.uses_speed:
        right = held_out.without_speed.argmax(1) == held_out.labels
        figures["accuracy_without_rpm"] = float(right.mean())
    return Validated(model, figures, dealt, fits)


def _figures(pool: Pool, by_fold: Sequence[HeldOut], held_out: HeldOut) -> dict[str, Any]:
    chosen = held_out.with_speed.argmax(1)
    counts = metrics.confusion(held_out.labels, chosen, len(pool.classes))
    fold_numbers = np.repeat(np.arange(len(by_fold)), [len(fold.labels) for fold in by_fold])
    interval = metrics.interval(
        chosen == held_out.labels,
        independent=pool.pieces.separate_windows(held_out.places, pool.preprocessing.window),
        clusterings=(fold_numbers, held_out.places[:, 0]),
    )
    fold_accuracies = [float(np.mean(f.with_speed.argmax(1) == f.labels)) for f in by_fold]
    return metrics.summarize(counts, pool.classes) | {
        "accuracy_interval": list(interval),
        "fold_accuracies": fold_accuracies,
    }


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
