"""The head that knows what the classes sound like at a new condition.

A landmark is the mean of some recordings' whitened features. A window that lies near one with a
class gets that class. Every other window keeps the probabilities of the classifier below, as at the
old conditions, or with a fault that was not heard at the new one.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bdx.heads import calibration
from bdx.pipeline.views import Views
from bdx.training import inference

# Landmarks lie in the first few of these views. All but the first need the speed.
VIEWS = ("fine_spectrum", "fault_combs", "shaft_orders", "unbalance")

_DOUBTFUL = 0.45  # the most that a doubted landmark gives any class; a verdict needs over a half
_LEAST_LEAN = 1e-4  # Two classes leave no room below a half, and their order must still show.


def first_views(count: int, *, nominal: float) -> Views:
    """Return the front end of the first `count` of `VIEWS`, with its `Views.nominal`."""
    return Views(nominal=nominal, top_order=1.0, names=VIEWS[:count])


class Landmarks(NamedTuple):
    """Places in a projection of some views, in which a window's own noise is about 1 an axis."""

    views: np.ndarray  # [], how many of `VIEWS` give the features
    nominal: np.ndarray  # [], their `Views.nominal`
    # [], the speed of a window that has none. With 0, such a window is left to the classifier.
    assumed_speed: np.ndarray
    offset: np.ndarray  # [feature]
    projection: np.ndarray  # [feature, axis]
    centres: np.ndarray  # [landmark, axis]
    reaches: np.ndarray  # [landmark], the square distance within which each has a say
    # [landmark, class], how far each can be trusted with its class. A row of zeros stands for a
    # sound that is left to the classifier, and keeps its neighbours from claiming that.
    votes: np.ndarray

    @property
    def uses_speed(self) -> bool:
        """Whether a known speed changes the probabilities."""
        return bool(self.views > 1)

    @property
    def front_end(self) -> Views:
        """Makes the features."""
        return first_views(int(self.views), nominal=float(self.nominal))

    def applied(self, probabilities: Any, windows: Any, speeds: Any = None) -> Any:
        """Return `probabilities [window, class]`, changed for the windows near a landmark.

        It runs on NumPy arrays, and an export traces it in JAX.

        Args:
            probabilities: The classifier's, calibrated.
            windows: `[window, time, channel]`, standardised.
            speeds: `[window]`, the shaft's turns per sample. An unknown speed is 0 or NaN.
        """
        if speeds is None:
            speeds = np.zeros(len(windows))
        speeds = speeds.__array_namespace__().where(speeds > 0, speeds, self.assumed_speed)
        features = inference.apply_front_end(self.front_end, windows, speeds)
        points = (features - self.offset) @ self.projection
        squares = ((points[:, None] - self.centres) ** 2).sum(2)
        is_within = squares <= self.reaches
        if self.uses_speed:
            is_within &= speeds[:, None] > 0
        votes = (calibration.softmax(-squares / 2) * is_within) @ self.votes
        return votes + (1 - votes.sum(1, keepdims=True)) * probabilities

    def doubting(self, rows: Sequence[int]) -> "Landmarks":
        """Return landmarks near whose `rows` no class is likely enough for a verdict.

        Most of the vote is spread evenly, so the likeliest class stays the same.
        """
        classes = self.votes.shape[1]
        lean = max((_DOUBTFUL * classes - 1) / (classes - 1), _LEAST_LEAN)
        votes = self.votes.copy()
        # Rounding must not lift a row's sum above 1.
        evenly = (1 - lean - 1e-6) / classes
        votes[list(rows)] = evenly + lean * votes[list(rows)]
        return self._replace(votes=votes)

    def check(self, *, channels: int, classes: int) -> None:
        """Raise ValueError unless stored landmarks fit a model."""
        width = len(self.front_end.columns(channels))
        count, axes = self.centres.shape
        shapes = (), (), (), (width,), (width, axes), (count, axes), (count,), (count, classes)
        fits = count and tuple(array.shape for array in self) == shapes
        is_finite = all(np.isfinite(array).all() for array in self)
        if not (fits and is_finite and self.votes.min() >= 0 and self.votes.sum(1).max() <= 1):
            raise ValueError("its landmarks make no sense")
