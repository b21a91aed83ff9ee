"""The methods as a scikit-learn classifier."""

import math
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
from bdx.kernels import backend
from bdx.methods.recipe import Job
from bdx.pipeline.preprocessing import overall_levels, scale
from bdx.training.trainer import Examples, Task

_SHORTEST_SIGNAL = 64  # samples
_FEWEST_PER_CLASS = 128  # windows, after repeats; fewer make an epoch too few steps
_COUNT_STEP = 32  # Counts of windows are rounded up to this, so that fits share compiled programs.


class FaultClassifier(ClassifierMixin, BaseEstimator):
    """Classifies windows `[window, channel, time]`, or `[window, time]` of one channel.

    Windows shorter than the method takes are padded with zeros. Every class counts equally. Methods
    that choose settings do so on the last fifth of each class, and then fit on all windows.

    Args:
        method: auto, gcnn, ckam, dscnn, sadbn or mlzsl.
        settings: Changes to the method's config by dotted name, such as `{"steps": 8000}`.
        random_state: Fixes the initial weights and the batches.

    Example:
        >>> time = np.arange(256)
        >>> phases = np.linspace(0, 6, 20)[:, None]
        >>> X = np.concatenate([np.sin(0.2 * time + phases), np.sin(1.5 * time + phases)])
        >>> y = np.repeat(["slow", "fast"], 20)
        >>> classifier = FaultClassifier(settings={"steps": 100, "noisy_copies": 1}).fit(X, y)
        >>> classifier.predict(X[[0, -1]]).tolist()
        ['slow', 'fast']
        >>> classifier.classes_.tolist(), classifier.predict_proba(X[:1]).round().tolist()
        (['fast', 'slow'], [[0.0, 1.0]])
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
        """Train the method. The class's own example calls `fit` and `predict`.

        Args:
            X: `[window, channel, time]`, or `[window, time]`.
            y: `[window]`, labels of at least two classes.
        """
        array, y = validate_data(self, X, y, allow_nd=True, dtype=np.float32)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise BdxError("y has only one class. Training needs at least two.")
        method = methods.get(self.method)
        config = override(method.config, self.settings or {})
        windows = _as_windows(array)
        self.window_shape_ = windows.shape[1:]
        self.levels_ = overall_levels(_centred(windows))
        windows = self._prepare(windows)

        tasks = _tasks(windows, labels, classes=len(self.classes_))
        seed = int(check_random_state(self.random_state).randint(2**30))
        job = Job(tasks=tasks, classes=len(self.classes_), seed=seed, choose_once=True)
        self.classifier_ = method.complete(config, job)[-1].classifier
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return the probabilities `[window, class]`, in the order of `classes_`.

        Args:
            X: Windows of the shape that `fit` got.
        """
        check_is_fitted(self, "classifier_")
        windows = _as_windows(validate_data(self, X, reset=False, allow_nd=True, dtype=np.float32))
        if windows.shape[1:] != self.window_shape_:
            raise BdxError(
                f"X has windows of {windows.shape[1:]} (time, channel), but the classifier was "
                f"fitted on {self.window_shape_}. Cut them alike."
            )
        backend.start_without_reserving()  # The classifier may come from another process.
        probabilities = self.classifier_.probabilities(self._prepare(windows)).astype(np.float64)
        # The network's rows sum to one only within float32's precision.
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the likeliest class of each window.

        Args:
            X: Windows of the shape that `fit` got.
        """
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def _prepare(self, windows: np.ndarray) -> np.ndarray:
        """Centre and scale the windows, and pad them to a length that the method takes."""
        length = windows.shape[1]
        missing = methods.get(self.method).next_window(length) - length
        scaled = scale(_centred(windows), *self.levels_)
        return np.pad(scaled, ((0, 0), (0, missing), (0, 0)))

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
    by_channel = array.reshape(len(array), -1, array.shape[-1])
    return np.array(by_channel.swapaxes(1, 2), order="C")


def _centred(windows: np.ndarray) -> np.ndarray:
    """Remove each window's offset, unless the windows are too short to be a sensor's signal."""
    if windows.shape[1] < _SHORTEST_SIGNAL:
        return windows
    return windows - windows.mean(axis=1, dtype=np.float64, keepdims=True).astype(np.float32)


def _tasks(windows: np.ndarray, labels: np.ndarray, *, classes: int) -> list[Task]:
    """Return a task to choose settings on, with the last fifth held out, and one of all windows."""
    all_rows = [np.flatnonzero(labels == label) for label in range(classes)]
    training_rows = []
    held_out_rows = []
    for rows in all_rows:
        fifth = len(rows) // 5
        training_rows.append(rows[: len(rows) - fifth])
        held_out_rows.append(rows[-max(fifth, 1) :])  # A tiny class lends its last window.
    held_out = _balanced(windows, held_out_rows, fewest=1)
    return [
        Task(_balanced(windows, training_rows, fewest=_FEWEST_PER_CLASS), held_out),
        Task(_balanced(windows, all_rows, fewest=_FEWEST_PER_CLASS), held_out),
    ]


def _balanced(windows: np.ndarray, rows_by_class: list[np.ndarray], *, fewest: int) -> Examples:
    """Repeat each class's rows until all classes have the same count, of at least `fewest`."""
    largest = max(len(rows) for rows in rows_by_class)
    count = _COUNT_STEP * math.ceil(max(fewest, largest) / _COUNT_STEP)
    repeated = np.concatenate([np.resize(rows, count) for rows in rows_by_class])
    labels = np.arange(len(rows_by_class), dtype=np.int32).repeat(count)
    return Examples(windows[repeated], labels)
