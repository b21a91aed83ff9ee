"""The methods as a scikit-learn classifier."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from bdx import methods
from bdx.core.errors import BdxError
from bdx.core.settings import override
from bdx.methods.recipe import Job
from bdx.pipeline.preprocessing import overall_levels, scale
from bdx.training.trainer import Examples, Task

_SHORTEST_SIGNAL = 64  # samples
_ARRAYS: dict[str, Any] = {"allow_nd": True, "dtype": np.float32}
_FEWEST = 128  # windows a class, after repeats; fewer make an epoch too few steps


class FaultClassifier(ClassifierMixin, BaseEstimator):
    """Classifies windows `[window, channel, time]`, or `[window, time]` of one channel.

    Windows shorter than the method takes are padded with zeros. Every class counts equally. Methods
    that choose settings do so on the last fifth of each class, and then fit on all windows.

    Args:
        method: auto, gcnn, ckam, dscnn, sadbn or mlzsl.
        settings: Changes to the method's config by dotted name, such as `{"steps": 8000}`.
        random_state: Fixes the initial weights and the batches.
    """

    def __init__(
        self,
        method: str = methods.DEFAULT,
        settings: Mapping[str, Any] | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.method = method
        self.settings = settings
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train on windows `X` with the labels `y [window]`."""
        array, y = validate_data(self, X, y, **_ARRAYS)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise BdxError("y has only one class. Training needs at least two.")
        method = methods.get(self.method)
        config, windows = override(method.config, self.settings or {}), _as_windows(array)
        self.window_shape_ = windows.shape[1:]
        self.levels_ = overall_levels(_centred(windows))
        windows = self._prepare(windows)

        by_class = [np.flatnonzero(labels == label) for label in range(len(self.classes_))]
        cuts = [len(own) - len(own) // 5 for own in by_class]
        first = [own[:cut] for own, cut in zip(by_class, cuts, strict=True)]
        last = [own[min(cut, len(own) - 1) :] for own, cut in zip(by_class, cuts, strict=True)]
        held_out = _balanced(windows, last, 1)
        tasks = [Task(_balanced(windows, rows, _FEWEST), held_out) for rows in (first, by_class)]
        seed = int(check_random_state(self.random_state).randint(2**30))
        job = Job(tasks, len(self.classes_), seed=seed, choose_once=True)
        self.classifier_ = method.complete(config, job)[-1].classifier
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return `[window, class]`, in the order of `classes_`."""
        check_is_fitted(self, "classifier_")
        windows = _as_windows(validate_data(self, X, reset=False, **_ARRAYS))
        if windows.shape[1:] != self.window_shape_:
            raise BdxError(
                f"X has windows of {windows.shape[1:]} (time, channel), but the classifier was "
                f"fitted on {self.window_shape_}. Cut them alike."
            )
        probabilities = self.classifier_.probabilities(self._prepare(windows)).astype(np.float64)
        # The network's rows sum to one only within float32's precision.
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the likeliest class of each window."""
        likeliest = self.predict_proba(X).argmax(1)
        return self.classes_[likeliest]

    def _prepare(self, windows: np.ndarray) -> np.ndarray:
        time, method = windows.shape[1], methods.get(self.method)
        padding = (0, 0), (0, method.next_window(time) - time), (0, 0)
        return np.pad(scale(_centred(windows), *self.levels_), padding)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        # The checks' windows of two samples have no spectrum to speak of.
        tags.classifier_tags.poor_score = self.method in ("auto", "sadbn")
        return tags


def _as_windows(array: np.ndarray) -> np.ndarray:
    """Return a copy as `[window, time, channel]`."""
    if array.ndim > 3:
        raise BdxError(f"X has shape {array.shape}. Give [window, channel, time].")
    return np.array(array.reshape(len(array), -1, array.shape[-1]).swapaxes(1, 2), order="C")


def _centred(windows: np.ndarray) -> np.ndarray:
    """Remove each window's offset, which is its sensor's. A few values are no signal, and stay."""
    if windows.shape[1] < _SHORTEST_SIGNAL:
        return windows
    return windows - windows.mean(1, np.float64, keepdims=True).astype(np.float32)


def _balanced(windows: np.ndarray, by_class: list[np.ndarray], fewest: int) -> Examples:
    """Repeat each class's rows up to one count, which is rounded so that fits share programs."""
    count = -(-max(fewest, *map(len, by_class)) // 32) * 32
    rows = np.concatenate([np.resize(own, count) for own in by_class])
    return Examples(windows[rows], np.arange(len(by_class), dtype=np.int32).repeat(count))
