"""How far a recording lies from everything that a model was trained on.

Stretches of signal are seen in two views: their timbre and their rhythm. In each, the distance to
the nearest class is Mahalanobis's, under the spread within the classes. This needs no network, so
it serves every method, and a model of healthy recordings alone.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bdx.recording import Recording
from bdx.signal import stretches

_FOLDS = 4
_TIME_MARGIN, _RECORDING_MARGIN = 3.0, 1.3
_LOWEST_LIMIT = 1.0
_SHORTEST = 1024  # samples of a stretch, if the recordings allow


class _Kind(NamedTuple):
    describe: Callable[[np.ndarray, int], np.ndarray]
    longest_s: float  # of a stretch
    wanted: int  # stretches in the shortest recording
    most: int  # stretches of one recording
    floor: float  # the variance that any feature is allowed


_KINDS = {
    "timbre": _Kind(stretches.timbre, 0.7, 4, 256, 0.1),
    "rhythm": _Kind(stretches.rhythm, 1.4, 4, 64, 0.05),
}


class View(NamedTuple):
    """The classes' centres, and the axes of the spread around them, for each channel."""

    stretch: np.ndarray  # [], samples
    centres: np.ndarray  # [class, channel, axis]
    axes: np.ndarray  # [channel, feature, axis]
    variances: np.ndarray  # [channel, axis]
    limit: np.ndarray  # [], the distance that makes a novelty of 1

    def distances(self, features: np.ndarray) -> np.ndarray:
        """Map `[row, channel, feature]` to each row's distance, in its worst channel."""
        rotated = np.matmul(features.swapaxes(0, 1), self.axes).swapaxes(0, 1)
        apart = (
            ((rotated - centre) ** 2 / self.variances).mean(2).max(1) for centre in self.centres
        )
        return np.min(list(apart), axis=0)


class Detector(NamedTuple):
    """Each view of the training recordings, by name."""

    views: Mapping[str, View]

    def novelty(self, signal: np.ndarray) -> np.ndarray:
        """Score moments that are spread evenly over `[time, channel]`. Above 1 is unfamiliar."""
        scores = []
        for name, view in self.views.items():
            full = int(view.stretch)
            # A recording shorter than a stretch varies that much more by chance.
            limit = view.limit * max(1, full / len(signal))
            scores.append(view.distances(_describe(_KINDS[name], signal, full)) / limit)
        moments = np.arange(count := max(map(len, scores)))
        return np.max([own[moments * len(own) // count] for own in scores], axis=0)


def fit(recordings: Sequence[Recording]) -> Detector:
    """Learn aligned recordings."""
    return Detector({name: _fit_view(kind, recordings) for name, kind in _KINDS.items()})


def _describe(kind: _Kind, signal: np.ndarray, full: int) -> np.ndarray:
    """Map `[time, channel]` to `[stretch, channel, feature]`."""
    count, length = np.clip(len(signal) // full, 1, kind.most), min(full, len(signal))
    starts = np.linspace(0, len(signal) - length, count).astype(int)
    pieces = (np.array(signal[start : start + length].T, np.float64, order="C") for start in starts)
    return np.array([kind.describe(x - x.mean(1, keepdims=True), full) for x in pieces], np.float64)


def _fit_view(kind: _Kind, recordings: Sequence[Recording]) -> View:
    """Set the limit so as to leave room for what held-out times and recordings score."""
    shortest, rate = min(len(r.signal) for r in recordings), recordings[0].sample_rate_hz or 0
    wanted = min(shortest / kind.wanted, kind.longest_s * rate, 2**16)
    stretch = min(shortest, 2 ** int(np.log2(max(wanted, _SHORTEST))))
    own = [_describe(kind, recording.signal, stretch) for recording in recordings]
    features, source = np.concatenate(own), np.arange(len(own)).repeat(list(map(len, own)))
    by_recording = np.unique([str(r.label) for r in recordings], return_inverse=True)[1]
    labels = by_recording[source]

    def centred(rows: np.ndarray) -> View:
        known, classes = np.unique(labels[rows], return_inverse=True)
        centres = np.array([features[rows & (labels == k)].mean(0) for k in known])
        apart = (features[rows] - centres[classes]).swapaxes(0, 1)
        variances, axes = np.linalg.eigh(apart.swapaxes(1, 2) @ apart / rows.sum())
        rotated = np.einsum("kcf,cfa->kca", centres, axes)
        return View(np.array(stretch), rotated, axes, variances.clip(0) + kind.floor, np.array(1.0))

    def held_out(folds: np.ndarray) -> list[float]:
        """Return each recording's typical distance in each fold, from a view of the other folds."""
        scores = []
        for fold in np.unique(folds):
            kept = folds != fold
            if (tested := ~kept & np.isin(labels, labels[kept])).any():
                found = centred(kept).distances(features[tested])
                scores += [np.median(found[source[tested] == i]) for i in set(source[tested])]
        return scores or [0]

    halves = np.concatenate([2 * np.arange(len(rows)) // len(rows) for rows in own])
    place = np.array([np.sum(by_recording[:i] == label) for i, label in enumerate(by_recording)])
    later, others = held_out(halves), held_out(place[source] % _FOLDS)
    limit = max(
        _LOWEST_LIMIT,
        _TIME_MARGIN * np.percentile(later, 75),
        _RECORDING_MARGIN * np.percentile(later, 98),
        _RECORDING_MARGIN * np.percentile(others, 75),
    )
    return centred(np.ones(len(labels), bool))._replace(limit=np.array(limit))
