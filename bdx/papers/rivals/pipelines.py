"""Rivals in two stages: features, and then an SVM or a small network."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import flax.linen as nn
import numpy as np

from bdx.heads.classifier import Classifier
from bdx.methods.recipe import Fit, Job
from bdx.papers.rivals import networks, svm
from bdx.papers.rivals.contest import Contest, Fitter, Network
from bdx.training.trainer import Examples, Task

Describe = Callable[[np.ndarray], np.ndarray]  # [window, time, channel] to [window, feature]


@dataclass(frozen=True, eq=False, kw_only=True)
class Pipeline(Classifier):
    """A classifier that reads features of the windows.

    Attributes:
        describe: Computes the features, already scaled.
        machine: The SVM that classifies them. Without one, the network does.
    """

    describe: Describe
    machine: Any = None

    def probabilities(self, windows: np.ndarray, speeds: np.ndarray | None = None) -> np.ndarray:
        features = self.describe(windows)
        if self.machine is None:
            return super().probabilities(features)
        one_hot = np.eye(len(self.machine.classes_))
        return one_hot[self.machine.predict(features)]

    def head_size(self) -> int | None:
        return None if self.machine is None else svm.size(self.machine)


def with_svm(describe: Describe, *, published: Mapping[str, float] = {}) -> Fitter:
    """Return the fitter of an SVM on fixed features. It has no random start, so its runs agree.

    Args:
        describe: Computes the features.
        published: The paper's `C` and `gamma`, which the tuning tries too.
    """

    def fit(contest: Contest) -> list[Fit]:
        no_network = Classifier(nn.Module(), {"params": {}})
        fits = []
        for task in range(len(contest.job.tasks)):
            blank = Fit(no_network, task=task, steps=(), accuracy=(), loss=())
            fitted = _add_svm(contest, blank, describe, number=task, published=published)
            fits += [fitted] * contest.job.runs
        return fits

    return fit


def network_with_svm(build: Network) -> Fitter:
    """Return the fitter of a network whose softmax layer an SVM then replaces."""

    def fit(contest: Contest) -> list[Fit]:
        fits = []
        for number, trained in enumerate(networks.tuned(build)(contest)):
            fits.append(_add_svm(contest, trained, trained.classifier.features, number=number))
        return fits

    return fit


def with_network(describe: Describe, build: Network) -> Fitter:
    """Return the fitter of a network on the fixed features that `describe` computes."""

    def fit(contest: Contest) -> list[Fit]:
        describers = []
        tasks = []
        for number, task in enumerate(contest.job.tasks):
            scaled, in_features = _described(contest.job, task, describe, number=number)
            describers.append(scaled)
            tasks.append(in_features)
        on_features = contest._replace(job=replace(contest.job, tasks=tasks))
        fits = []
        for trained in networks.tuned(build)(on_features):
            classifier = Pipeline(**vars(trained.classifier), describe=describers[trained.task])
            fits.append(replace(trained, classifier=classifier))
        return fits

    return fit


def _add_svm(
    contest: Contest,
    fit: Fit,
    describe: Describe,
    *,
    number: int,
    published: Mapping[str, float] = {},
) -> Fit:
    """Return `fit` with an SVM on its task's features. `number` tells it apart in the journal."""
    job = contest.job
    scaled, task = _described(job, job.tasks[fit.task], describe, number=number)
    settings = svm.tuned_settings(contest, task, published)
    machine = svm.fit(settings, task.train)
    job.journal.mark(f"SVM {number}")
    classifier = Pipeline(**vars(fit.classifier), describe=scaled, machine=machine)
    return replace(fit, classifier=classifier, chosen={**fit.chosen, **settings})


def _described(job: Job, task: Task, describe: Describe, *, number: int) -> tuple[Describe, Task]:
    """Return `describe` with a scaling from the training part, and the task in those features."""

    def compute() -> dict[str, np.ndarray]:
        return {"train": describe(task.train.inputs), "held_out": describe(task.held_out.inputs)}

    stage = f"features {number}"
    job.journal.report(stage, 0)
    features = job.journal.once(stage, compute)
    job.journal.report(stage, 1)

    # For a normal distribution, these are the mean and one deviation to either side.
    low, middle, high = np.percentile(features["train"], (16, 50, 84), axis=0)
    width = np.maximum((high - low) / 2, 0.1 * features["train"].std(0)) + 1e-12

    def scale(values: np.ndarray) -> np.ndarray:
        # Higher moments have tails so heavy that a plain z-score would flatten all else.
        return np.arcsinh((values - middle) / width).astype(np.float32)

    def describe_and_scale(windows: np.ndarray) -> np.ndarray:
        return scale(describe(windows))

    train = Examples(scale(features["train"]), task.train.labels)
    held_out = Examples(scale(features["held_out"]), task.held_out.labels)
    return describe_and_scale, Task(train, held_out)
