"""Comparison models in two stages: features, then an SVM or a small network."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import flax.linen as nn
import numpy as np

from bdx.heads.classifier import Classifier
from bdx.methods.recipe import Fit, Job
from bdx.papers.rivals import networks, svm
from bdx.papers.rivals.contest import Contest, Network
from bdx.training.trainer import Examples, Task

Describe = Callable[[np.ndarray], np.ndarray]  # [window, time, channel] to [window, feature]


@dataclass(frozen=True, eq=False, kw_only=True)
class Pipeline(Classifier):
    """`describe`, then `machine`; or then the network, if there is no machine."""

    describe: Describe
    machine: Any = None

    def probabilities(self, windows: np.ndarray, speeds: np.ndarray | None = None) -> np.ndarray:
        if self.machine is None:
            return super().probabilities(self.describe(windows))
        return np.eye(len(self.machine.classes_))[self.machine.predict(self.describe(windows))]

    def head_size(self) -> int | None:
        return None if self.machine is None else svm.size(self.machine)


def with_svm(describe: Describe, first: Mapping[str, float] = {}) -> Callable[[Contest], list[Fit]]:
    """Return the fitting of an SVM on fixed features. It has no random start, so runs agree."""

    def fit(contest: Contest) -> list[Fit]:
        fits = []
        for index in range(len(contest.job.tasks)):
            blank = Fit(Classifier(nn.Module(), {"params": {}}), index, (), (), ())
            fits += [_add_svm(contest, blank, describe, str(index), first)] * contest.job.runs
        return fits

    return fit


def network_with_svm(build: Network) -> Callable[[Contest], list[Fit]]:
    """Return the fitting of a network whose softmax layer an SVM then replaces."""

    def fit(contest: Contest) -> list[Fit]:
        trained = enumerate(networks.tuned(build)(contest))
        return [_add_svm(contest, f, f.classifier.features, str(i)) for i, f in trained]

    return fit


def with_network(describe: Describe, build: Network) -> Callable[[Contest], list[Fit]]:
    """Return the fitting of a network on fixed features."""

    def fit(contest: Contest) -> list[Fit]:
        job = contest.job
        steps, tasks = zip(
            *(_described(job, i, describe, str(i)) for i in range(len(job.tasks))), strict=True
        )
        fits = networks.tuned(build)(contest._replace(job=replace(job, tasks=tasks)))
        return [
            replace(f, classifier=Pipeline(**vars(f.classifier), describe=steps[f.task]))
            for f in fits
        ]

    return fit


def _add_svm(
    contest: Contest, fit: Fit, describe: Describe, name: str, first: Mapping[str, float] = {}
) -> Fit:
    job = contest.job
    scaled, task = _described(job, fit.task, describe, name)
    settings = svm.settings(contest, task, first)
    machine = svm.fit(settings, task.train)
    job.journal.mark(f"SVM {name}")
    classifier = Pipeline(**vars(fit.classifier), describe=scaled, machine=machine)
    return replace(fit, classifier=classifier, chosen={**fit.chosen, **settings})


def _described(job: Job, index: int, describe: Describe, name: str) -> tuple[Describe, Task]:
    """Return `describe` with a scaling from the training part, and the task in its features."""
    task, stage = job.tasks[index], f"features {name}"
    job.journal.report(stage, 0)
    kept = job.journal.once(
        stage, lambda: {part: describe(own.inputs) for part, own in task._asdict().items()}
    )
    job.journal.report(stage, 1)
    low, middle, high = np.percentile(kept["train"], (16, 50, 84), axis=0)
    width = np.maximum((high - low) / 2, 0.1 * kept["train"].std(0)) + 1e-12

    def scale(features: np.ndarray) -> np.ndarray:
        # Higher moments have tails so heavy that a plain z-score would flatten all else.
        return np.arcsinh((features - middle) / width).astype(np.float32)

    parts = (Examples(scale(kept[part]), own.labels) for part, own in task._asdict().items())
    return lambda windows: scale(describe(windows)), Task(*parts)
