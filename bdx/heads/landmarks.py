"""The head that knows what the classes sound like at a new condition.

A landmark is the mean whitened spectrum of some recordings. A window that lies near one with a
class gets that class. Every other window keeps the probabilities of the classifier below, so the
head cannot spoil the old conditions, nor the faults that it has not heard at the new one.
"""

from typing import Any, NamedTuple

import numpy as np

from bdx.heads import calibration
from bdx.pipeline.views import Views
from bdx.training import inference

# This view needs no speed, and does not depend on the sensor's gain.
SPECTRUM = Views(nominal=1.0, top_order=1.0, names=("fine_spectrum",))


class Landmarks(NamedTuple):
    """Places in a projection of the spectrum, in which a window's own noise is about 1 an axis."""

    offset: np.ndarray  # [band]
    projection: np.ndarray  # [band, axis]
    centres: np.ndarray  # [landmark, axis]
    reaches: np.ndarray  # [landmark], the square distance within which each has a say
    # [landmark, class], how far each can be trusted with its class. A row of zeros stands for a
    # sound that is left to the classifier, and keeps its neighbours from claiming that.
    votes: np.ndarray

    def applied(self, probabilities: Any, windows: Any) -> Any:
        """Return `probabilities [window, class]`, changed for the windows near a landmark.

        It runs on NumPy arrays, and an export traces it in JAX.

        Args:
            probabilities: The classifier's, calibrated.
            windows: `[window, time, channel]`, standardised.
        """
        points = (inference.apply_front_end(SPECTRUM, windows) - self.offset) @ self.projection
        squares = ((points[:, None] - self.centres) ** 2).sum(2)
        is_within = squares <= self.reaches
        votes = (calibration.softmax(-squares / 2) * is_within) @ self.votes
        return votes + (1 - votes.sum(1, keepdims=True)) * probabilities

    def check(self, *, channels: int, classes: int) -> None:
        """Raise ValueError unless stored landmarks fit a model."""
        bands = len(SPECTRUM.columns(channels))
        count, axes = self.centres.shape
        shapes = (bands,), (bands, axes), (count, axes), (count,), (count, classes)
        fits = count and tuple(array.shape for array in self) == shapes
        is_finite = all(np.isfinite(array).all() for array in self)
        if not (fits and is_finite and self.votes.min() >= 0 and self.votes.sum(1).max() <= 1):
            raise ValueError("its landmarks make no sense")
