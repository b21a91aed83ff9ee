"""A scikit-learn estimator as a method, so that it gets the same windows as the networks."""

from dataclasses import dataclass
from typing import Any

import flax.linen as nn
import numpy as np
from scipy.special import softmax

from bdx.core import threads
from bdx.core.errors import BdxError, require_choice, require_extra
from bdx.heads.classifier import Classifier
from bdx.methods.recipe import Fit, Job, Method
from bdx.training.trainer import Examples

_LAYOUTS = ("cases", "flat")
# What code raises when it meets an array of another rank than it was written for.
_WRONG_RANK = (ValueError, TypeError, IndexError, AssertionError)


@dataclass(frozen=True)
class Config:
    """How the estimator gets its windows.

    Attributes:
        layout: "cases" is `[case, channel, time]`, as aeon takes them. "flat" puts a window's
            channels end to end. "auto" is the first, unless the estimator refuses that.
    """

    layout: str = "auto"

    def __post_init__(self) -> None:
        require_choice("layout", self.layout, ("auto", *_LAYOUTS))


@dataclass(frozen=True, eq=False, kw_only=True)
class Fitted(Classifier):
    """A fitted `estimator` in the place of a network, and the `layout` of its input."""

    estimator: Any
    layout: str
    classes: int

    def probabilities(self, windows: np.ndarray, speeds: Any = None) -> np.ndarray:
        inputs = _laid_out(windows, self.layout)
        if hasattr(self.estimator, "predict_proba"):
            return np.asarray(self.estimator.predict_proba(inputs))
        if hasattr(self.estimator, "decision_function"):
            scores = np.asarray(self.estimator.decision_function(inputs), float)
            if scores.ndim == 1:  # Two classes have one score, that of the second.
                scores = np.stack([-scores, scores], axis=1)
            # An SVM may score pairs of classes instead.
            if getattr(self.estimator, "decision_function_shape", "") != "ovo":
                return softmax(scores, axis=1)
        return np.eye(self.classes)[np.asarray(self.estimator.predict(inputs), int)]


def is_estimator(model: object) -> bool:
    """Tell whether a model, or its class, has scikit-learn's interface."""
    return hasattr(model, "fit") and hasattr(model, "predict")


def checked(estimator: Any, name: str) -> Any:
    """Return the classifier of the row `name`. A class is built with its defaults."""
    from sklearn.base import BaseEstimator, is_clusterer, is_outlier_detector, is_regressor

    if isinstance(estimator, type):
        try:
            estimator = estimator()
        except TypeError as error:
            raise BdxError(
                f"--methods: {name} has no defaults ({error}). Build it in a file, and give it as "
                "FILE.py:NAME."
            ) from None
    # Their answers look like the indices of classes, and would be scored as such.
    other_kinds = is_regressor, is_clusterer, is_outlier_detector
    if isinstance(estimator, BaseEstimator) and any(is_kind(estimator) for is_kind in other_kinds):
        raise BdxError(f"--methods: {name} is not a classifier. Give one that predicts labels.")
    return estimator


def method_for(estimator: Any) -> Method:
    """Return the method that fits a copy of an unfitted classifier to each task.

    Example:
        >>> from sklearn.neighbors import NearestCentroid
        >>> from bdx.training.trainer import Task
        >>> both = Examples(np.float32([0, 1, 8, 9]).reshape(4, 1, 1), np.array([0, 0, 1, 1]))
        >>> method = method_for(NearestCentroid())
        >>> [fit] = method.complete(method.config, Job([Task(both, both)], classes=2))
        >>> fit.chosen, fit.classifier.probabilities(both.inputs).argmax(1).tolist()
        ({'layout': 'flat'}, [0, 0, 1, 1])
    """

    def fit(config: Config, job: Job) -> list[Fit]:
        fits = []
        for index, task in enumerate(job.tasks):
            job.journal.report("fitting", index / len(job.tasks))
            fitted = _fitted(estimator, config, task.train, job.classes, seed=job.seed_of(index))
            chosen = {"layout": fitted.layout}
            fits.append(Fit(fitted, task=index, steps=(), accuracy=(), loss=(), chosen=chosen))
        job.journal.report("fitting", 1)
        return fits

    return Method(Config(), fit, space=None, window=1024, min_window=1, network=nn.Module)


def minirocket() -> Any:
    """Return aeon's MiniRocket under a ridge classifier, on windows of unit variance.

    These are the steps of aeon's `MiniRocketClassifier`, whose own probabilities are only 0 or 1.
    """
    require_extra("minirocket", "bench", "aeon")
    from aeon.transformations.collection import Normalizer
    from aeon.transformations.collection.convolution_based import MiniRocket
    from sklearn.linear_model import RidgeClassifierCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    return make_pipeline(
        Normalizer(),
        MiniRocket(n_jobs=threads.cores()),
        StandardScaler(with_mean=False),
        RidgeClassifierCV(alphas=np.logspace(-3, 3, 10)),
    )


def _fitted(estimator: Any, config: Config, train: Examples, classes: int, *, seed: int) -> Fitted:
    # The repeats that fill a network's epoch would only mislead an estimator's own validation.
    distinct = list({window.tobytes(): row for row, window in enumerate(train.inputs)}.values())
    windows, labels = train.inputs[distinct], train.labels[distinct]
    errors = {}
    for layout in _LAYOUTS if config.layout == "auto" else (config.layout,):
        copy = _seeded_copy(estimator, seed)
        try:
            copy.fit(_laid_out(windows, layout), labels)
        except _WRONG_RANK as error:
            errors[layout] = error
        else:
            return Fitted(nn.Module(), {}, estimator=copy, layout=layout, classes=classes)
    causes = " ".join(f"With the layout {layout}: {error}" for layout, error in errors.items())
    raise BdxError(f"its estimator cannot be fitted. {causes}") from errors[layout]


def _seeded_copy(estimator: Any, seed: int) -> Any:
    """Return an unfitted copy, in which each random state that was left open is the seed."""
    from sklearn.base import clone

    copy = clone(estimator, safe=False)
    if hasattr(copy, "get_params") and hasattr(copy, "set_params"):
        parameters = copy.get_params().items()
        unset = [name for name, value in parameters if value is None]
        copy.set_params(**{name: seed for name in unset if name.endswith("random_state")})
    return copy


def _laid_out(windows: np.ndarray, layout: str) -> np.ndarray:
    """Return a copy of `[window, time, channel]`, which the estimator may overwrite."""
    cases = np.array(windows.swapaxes(1, 2), order="C")
    return cases if layout == "cases" else cases.reshape(len(cases), -1)
