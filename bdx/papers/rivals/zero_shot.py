"""Three other ways from an extractor's features to unseen classes.

The semantic autoencoder is that of Kodirov, Xiang and Gong (2017). Direct and indirect attribute
prediction are those of Lampert, Nickisch and Harmeling (2009). All are tuned on seen classes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
from scipy.special import expit

from bdx.core import threads
from bdx.heads import attributes
from bdx.heads.attributes import Groups
from bdx.heads.calibration import softmax
from bdx.heads.classifier import Classifier
from bdx.methods.recipe import Fit
from bdx.papers.rivals import svm
from bdx.papers.rivals.contest import Contest
from bdx.training.trainer import Examples, Task

_CERTAIN = 1e-4  # no attribute's probability comes nearer to 0 or 1


class Head(NamedTuple):
    """`values` maps `[row, feature]` to one figure for each attribute's value.

    With the `prior` of each value, they are probabilities, and a code is scored by Bayes' rule.
    Without, the nearest code by cosine wins.
    """

    groups: Groups
    values: Callable[[np.ndarray], np.ndarray]
    size: int
    prior: np.ndarray | None = None

    def predict(self, features: np.ndarray) -> list[np.ndarray]:
        """Return each group's figures `[row, value]`."""
        ends = np.cumsum([len(values) for values in self.groups.values()])
        return np.split(self.values(features), ends[:-1], axis=1)

    def match(self, features: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Return `[row, candidate]` probabilities."""
        if self.prior is None:
            return attributes.by_cosine(self.values(features), codes)
        own, prior = (p.clip(_CERTAIN, 1 - _CERTAIN) for p in (self.values(features), self.prior))
        present, absent = np.log(own / prior), np.log((1 - own) / (1 - prior))
        return softmax(present @ codes.T + absent @ (1 - codes).T)


@dataclass(frozen=True, eq=False, kw_only=True)
class ByCode(Classifier):
    """An extractor whose head names the seen classes too, by their `codes`."""

    attributes: Head
    codes: np.ndarray

    def probabilities(self, windows: np.ndarray, speeds: np.ndarray | None = None) -> np.ndarray:
        return self.match(windows, self.codes)

    def head_size(self) -> int:
        return self.attributes.size


Learn = Callable[[Contest, Task, Groups, np.ndarray], tuple[Head, dict[str, float]]]


def on_features(learn: Learn) -> Callable[[Contest], list[Fit]]:
    """Return the fitting of a head on each of the method's own extractors."""

    def one(contest: Contest, fit: Fit) -> Fit:
        job, classes = contest.job, contest.job.attributes[fit.task]
        parts = (Examples(fit.classifier.features(x), y) for x, y in job.tasks[fit.task])
        groups = attributes.groups_of(classes)
        codes = attributes.one_hot(groups, classes)
        head, chosen = learn(contest, Task(*parts), groups, codes)
        job.journal.mark(f"head {fit.task}")
        job.journal.report("heads", (fit.task + 1) / len(job.tasks))
        return Fit(
            ByCode(
                fit.classifier.network,
                fit.classifier.variables,
                front_end=fit.classifier.front_end,
                attributes=head,
                codes=codes,
            ),
            fit.task,
            (),
            (),
            (),
            chosen,
        )

    return lambda contest: [one(contest, fit) for fit in contest.fits]


def encoder(features: np.ndarray, codes: np.ndarray, weight: float) -> np.ndarray:
    """Return the `W [feature, value]` that minimises `|X - S W'|^2 + weight |X W - S|^2`."""
    x, s = features.astype(float), codes.astype(float)
    ridge = 1e-6 * np.eye(x.shape[1])  # a feature may be zero throughout
    return scipy.linalg.solve_sylvester(weight * x.T @ x + ridge, s.T @ s, (1 + weight) * x.T @ s)


def autoencoder(
    contest: Contest, task: Task, groups: Groups, codes: np.ndarray
) -> tuple[Head, dict[str, float]]:
    """Fit the semantic autoencoder, at the weight whose held-out codes lie nearest."""
    wanted = codes[task.held_out.labels]

    def nearness(weight: float) -> float:
        found = task.held_out.inputs @ encoder(train.inputs, codes[train.labels], weight)
        return float(np.mean((attributes.directions(found) * attributes.directions(wanted)).sum(1)))

    train, weights = task.train, np.geomspace(1e-2, 1e4, 6 * contest.budget.svm_rounds)
    kept = contest.job.journal.for_tuning().once(
        "tuning", lambda: {"weight": max(weights, key=nearness)}
    )
    matrix = encoder(train.inputs, codes[train.labels], float(kept["weight"]))
    return Head(groups, lambda x: x @ matrix, matrix.size), {"weight": float(kept["weight"])}


def direct(
    contest: Contest, task: Task, groups: Groups, codes: np.ndarray
) -> tuple[Head, dict[str, float]]:
    """Fit an SVM for each attribute's value."""
    settings = svm.settings(contest, task)
    columns = threads.on_all_cores(partial(_one_against_rest, settings, task), codes.T)
    return _head(groups, codes, columns, np.eye(len(columns))), settings


def indirect(
    contest: Contest, task: Task, groups: Groups, codes: np.ndarray
) -> tuple[Head, dict[str, float]]:
    """Fit an SVM for each seen class. A value's probability is that of the classes that have it."""
    settings = svm.settings(contest, task)
    columns = threads.on_all_cores(partial(_one_against_rest, settings, task), np.eye(len(codes)))
    return _head(groups, codes, columns, codes, exclusive=True), settings


def _one_against_rest(settings: dict[str, float], task: Task, has: np.ndarray) -> tuple[Any, Any]:
    """Return an SVM for the classes that `has` marks, and its logistic map to a probability."""
    from sklearn.linear_model import LogisticRegression

    train, held_out = (Examples(part.inputs, has[part.labels] > 0) for part in task)
    machine = svm.fit(settings, train)
    margins = machine.decision_function(held_out.inputs)[:, None]
    return machine, LogisticRegression().fit(margins, held_out.labels)


def _head(
    groups: Groups, codes: np.ndarray, columns: Any, mix: np.ndarray, exclusive: bool = False
) -> Head:
    def values(features: np.ndarray) -> np.ndarray:
        margins = [
            curve.decision_function(m.decision_function(features)[:, None]) for m, curve in columns
        ]
        chances = expit(np.stack(margins, axis=1))
        return (chances / chances.sum(1, keepdims=True) if exclusive else chances) @ mix

    return Head(groups, values, sum(svm.size(machine) for machine, _ in columns), codes.mean(0))
