"""The space of linear discriminant analysis, in which the spread within the classes is round.

`heads.discriminant` gives only the logits. Matching also needs the distances that those ignore.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from bdx.core import metrics

_SHRINKAGE = 0.3  # of the correlations between the bands
_LEAST_DEVIATION = 1e-3
_MOST_ROWS = 2000  # that the correlations are estimated from
_DISTINCT = 0.8  # the recall and the precision that a class needs, on held-out windows


class Whitening(NamedTuple):
    """A linear map of features such as spectra, and where the labelled classes lie after it."""

    deviations: np.ndarray  # [band]
    directions: np.ndarray  # [direction, band], orthonormal
    removed: np.ndarray  # [direction], the share of each that the map takes away
    centres: np.ndarray  # [class, axis]
    noise: float  # the mean square distance of a labelled window from its own recording's mean
    twins: np.ndarray  # [class], the one that these features confuse it with, or else itself

    @property
    def gaps(self) -> np.ndarray:
        """`[class]`, how far the nearest other class lies."""
        return np.sort(cdist(self.centres, self.centres), axis=1)[:, 1]

    def applied(self, spectra: np.ndarray) -> np.ndarray:
        """Map `[row, band]` to `[row, axis]`."""
        return self._damped(spectra / self.deviations)

    def projection(self, basis: np.ndarray) -> np.ndarray:
        """Return the matrix that whitens spectra, and then projects them on `basis [axis, n]`."""
        return self._damped(basis.T).T / self.deviations[:, None]

    def _damped(self, rows: np.ndarray) -> np.ndarray:
        return rows - (rows @ self.directions.T * self.removed) @ self.directions


def fit(spectra: np.ndarray, labels: np.ndarray, *, recordings: np.ndarray) -> Whitening:
    """Return the whitening of labelled `spectra [window, band]`.

    Args:
        spectra: Any features that are about Gaussian, such as log powers.
        labels: `[window]`, in which each of at least two classes occurs.
        recordings: `[window]`, the number of each one's recording.
    """
    spectra = spectra.astype(float)
    _, numbers = np.unique(np.stack([recordings, labels]), axis=1, return_inverse=True)
    whole = _bare(spectra, labels)
    within = whole.applied(spectra - means_of(spectra, numbers)[numbers])
    noise = np.square(within).sum(1).mean()
    return whole._replace(noise=noise, twins=_twins(spectra, labels, numbers))


def _bare(spectra: np.ndarray, labels: np.ndarray) -> Whitening:
    """Return the map and the centres."""
    centres = means_of(spectra, labels)
    residuals = spectra - centres[labels]
    deviations = residuals.std(0) + _LEAST_DEVIATION
    sample = residuals[:: 1 + len(residuals) // _MOST_ROWS] / deviations
    # With many channels there are more bands than windows, so no covariance is formed.
    _, singular, directions = np.linalg.svd(sample, full_matrices=False)
    variances = (1 - _SHRINKAGE) * singular**2 / len(sample) + _SHRINKAGE
    removed = 1 - np.sqrt(_SHRINKAGE / variances)
    bare = Whitening(deviations, directions, removed, centres, 0.0, twins=np.arange(len(centres)))
    return bare._replace(centres=bare.applied(centres))


def _twins(spectra: np.ndarray, labels: np.ndarray, recordings: np.ndarray) -> np.ndarray:
    """Learn the first half of each recording, and see what is confused in the second.

    Faults that ring one resonance at different rates, for instance, have one broad spectrum.
    """
    is_later = np.zeros(len(labels), bool)
    for recording in np.unique(recordings):
        is_later[np.array_split(np.flatnonzero(recordings == recording), 2)[1]] = True
    first = _bare(spectra[~is_later], labels[~is_later])
    found = cdist(first.applied(spectra[is_later]), first.centres).argmin(1)
    classes = len(first.centres)
    confusion = metrics.confusion(labels[is_later], found, classes)
    is_distinct = confusion.diagonal() >= _DISTINCT * np.maximum(confusion.sum(0), confusion.sum(1))
    either_way = confusion + confusion.T
    np.fill_diagonal(either_way, 0)
    return np.where(is_distinct, np.arange(classes), either_way.argmax(1))


def means_of(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return the mean of `[row, ...]` in each of the `groups [row]`, in their order.

    >>> means_of(np.array([1.0, 5.0, 3.0]), np.array([7, 2, 7])).tolist()
    [5.0, 2.0]
    """
    return np.array([values[groups == group].mean(0) for group in np.unique(groups)])


def span_of(points: np.ndarray) -> np.ndarray:
    """Return an orthonormal basis `[axis, n]` of the differences between `[point, axis]`."""
    _, singular, directions = np.linalg.svd(points - points.mean(0), full_matrices=False)
    return directions[singular >= 1e-6 * singular[0]].T
