"""A small CNN with global pooling, whose features feed LightGBM.

1. A CNN with input dropout, a wide first kernel and a global average trains under a softmax layer.
2. Bayesian optimisation chooses LightGBM's settings, on the pooled features of held-out windows.
3. LightGBM, with one-side sampling and feature bundling, replaces the softmax layer.

Yang Ruishuang, Ning Qian, Lei Yinjie and Chen Bingcai, on bearing fault diagnosis with an improved
CNN and LightGBM.
"""

import itertools
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from bdx.core import threads
from bdx.core.errors import require
from bdx.heads import boosting
from bdx.heads.boosting import BoostingConfig
from bdx.heads.classifier import Classifier
from bdx.heads.trees import Trees
from bdx.methods import storage
from bdx.methods.recipe import Fit, Job, Method, TrainingConfig, augmented, train_networks
from bdx.methods.storage import Stored
from bdx.nets.gcnn import MIN_WINDOW, GlobalPoolCNN
from bdx.pipeline.augment import AugmentConfig
from bdx.swarm.space import Ranges
from bdx.training.padding import Shape
from bdx.training.trainer import Examples


@dataclass(frozen=True)
class Config:
    """The network's training, the trees', and the paper's three ablations."""

    training: TrainingConfig = TrainingConfig(epochs=30, batch_size=64, learning_rate=5e-3)
    boosting: BoostingConfig = BoostingConfig()
    dense: bool = False  # a dense layer in place of global pooling
    softmax: bool = False  # no trees
    raw: bool = False  # no network: the trees read the window's samples
    augment: AugmentConfig = AugmentConfig()  # The paper has none, and `METHOD` has some.

    def __post_init__(self) -> None:
        require(not self.raw or not (self.dense or self.softmax), "raw", self.raw, "used alone")


@dataclass(frozen=True)
class SpaceConfig(Ranges):
    """The lowest and the highest value of each variable."""

    OPTIONS: ClassVar = Config()
    HONOURED: ClassVar = ("boosting", "dense", "softmax")
    VIEW_GRID: ClassVar = (256,)
    WIDTH_STEPS: ClassVar = {"first_channels": 16, "second_channels": 32}

    first_channels: tuple[int, ...] = (8, 32)
    second_channels: tuple[int, ...] = (16, 96)
    learning_rate: tuple[float, ...] = (1e-4, 3e-2)

    @staticmethod
    def network(classes: int, options: Config) -> GlobalPoolCNN:
        return GlobalPoolCNN(classes, dense=options.dense, raw=options.raw)

    @staticmethod
    def allows_trees(options: Config) -> bool:
        return not options.softmax

    def width_steps(self, options: Config) -> dict[str, int]:
        if options.dense:  # It reads time and channels as one axis, which padding would shift.
            return self.WIDTH_STEPS | {"second_channels": 1}
        return self.WIDTH_STEPS


def fit(config: Config, job: Job) -> list[Fit]:
    """Train the network under a softmax layer, and return a fit for every run on every task.

    Args:
        config: The training, and which ablation to train, if any.
        job: Its windows `[window, time, channel]` have at least `MIN_WINDOW` samples.

    >>> from bdx.training.trainer import Task
    >>> levels = np.repeat(np.float32([1, 9]), 40)[:, None, None]
    >>> both = Examples(np.tile(levels, (1, MIN_WINDOW, 1)), np.repeat([0, 1], 40))
    >>> job = Job([Task(both, both)], classes=2)
    >>> [trained] = fit(Config(), job)
    >>> trained.classifier.features(both.inputs).shape
    (80, 64)
    """
    boosting.library()  # A missing OpenMP is better named before the work than after.
    network = SpaceConfig.network(job.classes, config)
    training = replace(config.training, epochs=1) if config.raw else config.training
    fits = train_networks(network, training, job)
    return [replace(fit, learns_features=not config.raw) for fit in fits]


def add_trees(config: Config, job: Job, fits: list[Fit]) -> list[Fit]:
    """Tune LightGBM on each task's first run, then fit it to every run's features.

    Args:
        config: The trees' rounds and trials. With `softmax`, no trees are added.
        job: Its held-out windows choose the trees' settings.
        fits: The networks that were trained on `job`.

    >>> from bdx.training.trainer import Task
    >>> levels = np.repeat(np.float32([1, 9]), 40)[:, None, None]
    >>> both = Examples(np.tile(levels, (1, MIN_WINDOW, 1)), np.repeat([0, 1], 40))
    >>> job = Job([Task(both, both)], classes=2)
    >>> config = Config(boosting=BoostingConfig(rounds=5, trials=3))
    >>> [trained] = add_trees(config, job, fit(config, job))
    >>> trained.classifier.probabilities(both.inputs[[0, -1]]).argmax(1).tolist()
    [0, 1]
    """
    if config.softmax:
        return fits
    tuned_tasks = 1 if job.choose_once else len(job.tasks)
    settings = threads.on_all_cores(partial(_tune, config, job, fits), range(tuned_tasks))
    finished = itertools.count(1)

    def complete(index: int) -> Fit:
        fit = fits[index]
        chosen = settings[0] if job.choose_once else settings[fit.task]

        def grow() -> dict[str, Any]:
            train = _features(fit, job.task_of(fit).train)
            return boosting.fit(config.boosting, chosen, train, job.seed_of(fit.task))._asdict()

        trees = Trees(**job.journal.once(f"trees {index}", grow))
        job.journal.report("trees", next(finished) / len(fits))
        return replace(fit, classifier=replace(fit.classifier, trees=trees), chosen=chosen)

    return threads.on_all_cores(complete, range(len(fits)))


def _tune(config: Config, job: Job, fits: list[Fit], task: int) -> dict[str, Any]:
    """Return LightGBM's settings for a task, as chosen on the features of its first run."""
    stage = f"tuning trees {task + 1}"
    first = next(fit for fit in fits if fit.task == task)

    def search() -> dict[str, Any]:
        train, held_out = (_features(first, part) for part in job.task_of(first))
        report = partial(job.journal.report, stage)
        return boosting.tune(config.boosting, train, held_out, job.seed_of(task), report)

    best = job.journal.for_tuning().once(stage, search)
    return {name: np.asarray(value).item() for name, value in best.items()}


def _features(fit: Fit, examples: Examples) -> Examples:
    return Examples(fit.classifier.features(examples.inputs), examples.labels)


class _WithTrees(Method):
    def store(self, classifier: Classifier) -> Stored:
        stored = super().store(classifier)
        if classifier.trees is not None:
            stored.arrays["trees"] = classifier.trees._asdict()
        return stored

    def restore(self, stored: Stored, *, classes: int, window: Shape) -> Classifier:
        classifier = super().restore(stored, classes=classes, window=window)
        return replace(classifier, trees=storage.stored_trees(stored.arrays, classes=classes))


METHOD = _WithTrees(
    Config(augment=AugmentConfig(filter_db=4.0, noisy_share=0.15, gain_db=3.0)),
    fit,
    SpaceConfig(),
    window=1024,
    min_window=MIN_WINDOW,
    network=GlobalPoolCNN,
    prepare=augmented,
    add_heads=add_trees,
    chooses_settings=True,
)
