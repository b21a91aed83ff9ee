"""How far a recording lies from everything that a model was trained on.

A stretch of signal is described by its spectrum, its level and its kurtosis. Its distance to the
nearest class is Mahalanobis's, under the spread within the classes. This needs no network, so it
serves every method, and a model of healthy recordings alone.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bdx.recording import Recording

_FRAME = 256
_LONGEST_S = 0.35
_STRETCHES = 16  # wanted in the shortest recording
_MOST = 256  # stretches of one recording
_FLOOR = 0.1  # the variance of a log power that any band is allowed: 1.4 dB
_WEIGHT = 2  # of the level and the kurtosis, beside one band
_FOLDS = 4
_TIME_MARGIN, _RECORDING_MARGIN = 3.0, 1.3
_LOWEST_LIMIT = 1.0


class Detector(NamedTuple):
    """The classes' centres, and the axes of the spread around them, for each channel."""

    stretch: np.ndarray  # [], samples
    centres: np.ndarray  # [class, channel, axis]
    axes: np.ndarray  # [channel, feature, axis]
    variances: np.ndarray  # [channel, axis]
    limit: np.ndarray  # [], the distance that makes a novelty of 1

    def novelty(self, signal: np.ndarray) -> np.ndarray:
        """Score stretches spread evenly over `[time, channel]`. Above 1 is unfamiliar."""
        stretch = min(int(self.stretch), len(signal))
        features = describe(signal, stretch, min(_FRAME, int(self.stretch)))
        return self.distances(features, int(self.stretch) / stretch) / self.limit

    def distances(self, features: np.ndarray, shortness: float = 1) -> np.ndarray:
        """Map `[row, channel, feature]` to each row's distance, in its worst channel.

        A stretch that is `shortness` times too short varies that much more by chance.
        """
        rotated = np.matmul(features.swapaxes(0, 1), self.axes).swapaxes(0, 1)
        weights = 1 / (shortness * (self.variances + _FLOOR))
        return np.min([((rotated - c) ** 2 * weights).mean(2).max(1) for c in self.centres], axis=0)


def describe(signal: np.ndarray, stretch: int, frame: int) -> np.ndarray:
    """Map `[time, channel]` to `[stretch, channel, feature]`."""
    count, taper = min(len(signal) // stretch, _MOST), np.hanning(frame + 2)[1:-1]
    rows = []
    for start in np.linspace(0, len(signal) - stretch, count).astype(int):
        x = np.array(signal[start : start + stretch].T, np.float64, order="C")
        x -= x.mean(1, keepdims=True)
        variance = (x * x).mean(1, keepdims=True) + 1e-60
        x /= np.sqrt(variance)
        kurtosis = np.square(x * x).mean(1, keepdims=True)
        x = np.pad(x, ((0, 0), (0, max(0, frame - stretch))))
        frames = np.lib.stride_tricks.sliding_window_view(x, frame, axis=1)[:, :: frame // 2]
        lines = np.fft.rfft(frames * taper)[..., 1:]
        power = (lines.real**2 + lines.imag**2).mean(1) / (taper @ taper)
        whole = _WEIGHT * np.log(np.hstack([variance, kurtosis + 1e-3]))
        rows.append(np.hstack([np.log(power + 1e-6), whole]))
    return np.array(rows)


def fit(recordings: Sequence[Recording]) -> Detector:
    """Learn aligned recordings. The limit leaves room for what held-out parts of them score."""
    shortest, rate = min(len(r.signal) for r in recordings), recordings[0].sample_rate_hz or 0
    wanted = min(shortest / _STRETCHES, _LONGEST_S * rate)
    stretch = min(shortest, 2 ** int(np.log2(max(wanted, 4 * _FRAME))))
    own = [describe(r.signal, stretch, min(_FRAME, stretch)) for r in recordings]
    features = np.concatenate(own)
    source = np.arange(len(own)).repeat(list(map(len, own)))
    by_recording = np.unique([str(r.label) for r in recordings], return_inverse=True)[1]
    labels = by_recording[source]

    def held_out(folds: np.ndarray) -> list[float]:
        """Return each recording's typical distance in each fold, to a detector of the others."""
        scores = []
        for fold in np.unique(folds):
            kept = folds != fold
            tested = ~kept & np.isin(labels, labels[kept])
            if tested.any():
                found = _centred(stretch, features[kept], labels[kept]).distances(features[tested])
                scores += [np.median(found[source[tested] == i]) for i in set(source[tested])]
        return scores

    halves = np.concatenate([2 * np.arange(len(rows)) // len(rows) for rows in own])
    place = [np.sum(by_recording[:i] == label) for i, label in enumerate(by_recording)]
    later, others = held_out(halves), held_out((np.array(place) % _FOLDS)[source])
    limit = max(
        _LOWEST_LIMIT,
        _TIME_MARGIN * np.percentile(later or 0, 75),
        _RECORDING_MARGIN * np.percentile(others or 0, 75),
        _RECORDING_MARGIN * np.percentile(later or 0, 98),
    )
    return _centred(stretch, features, labels)._replace(limit=np.array(limit))


def _centred(stretch: int, features: np.ndarray, labels: np.ndarray) -> Detector:
    known, labels = np.unique(labels, return_inverse=True)
    centres = np.array([features[labels == i].mean(0) for i in range(len(known))])
    apart = (features - centres[labels]).swapaxes(0, 1)
    variances, axes = np.linalg.eigh(apart.swapaxes(1, 2) @ apart / len(features))
    rotated = np.einsum("kcf,cfa->kca", centres, axes)
    return Detector(np.array(stretch), rotated, axes, variances.clip(0), np.array(1.0))
