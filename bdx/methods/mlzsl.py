"""Zero-shot diagnosis from a fault's attributes.

1. The front end draws each window's short-time Fourier transform as a 64x64 colour image.
2. A residual network of depthwise-separable convolutions learns the seen classes, and is frozen.
3. For each group of attributes, such as a fault's size, a small learner reads its 128 features.
4. The learners' probabilities are joined into a vector p. Of the candidates, seen or not, the one
   whose attribute code c has the highest cos(p, c) wins.

Zhang Yonghong, Shao Fan, Zhao Xiaoping, Wang Lihua, Lü Kaiyang and Zhang Zhongyang, "Rolling
bearing fault diagnosis based on multi-label zero-shot learning", Journal of Vibration and Shock
41(11), 55-64 (2022), in Chinese.
"""

from dataclasses import dataclass, replace
from typing import ClassVar

from bdx.core.errors import require
from bdx.heads import attributes
from bdx.heads.attributes import Groups
from bdx.heads.classifier import Classifier
from bdx.heads.learners import AttributeLearner, Attributes, learner_for
from bdx.methods import storage
from bdx.methods.recipe import Fit, Job, Method, TrainingConfig, augmented, train_networks
from bdx.methods.storage import Stored
from bdx.nets.rdscnn import FEATURES, SeparableResNet
from bdx.pipeline.augment import AugmentConfig
from bdx.pipeline.front_ends import Spectrogram
from bdx.swarm.space import Ranges
from bdx.training.padding import Family, Member, Shape, Tree
from bdx.training.trainer import Examples, Task


@dataclass(frozen=True)
class Config:
    """The extractor's training and input, and the attribute learners' training."""

    training: TrainingConfig = TrainingConfig(epochs=4, batch_size=32, learning_rate=5e-3)
    learners: TrainingConfig = TrainingConfig(
        epochs=60, batch_size=100, learning_rate=1e-4, decay="epochs"
    )
    stft_window: int = 120  # samples
    augment: AugmentConfig = AugmentConfig()  # The paper has none, and `METHOD` has some.

    def __post_init__(self) -> None:
        size = self.stft_window
        require(8 <= size <= 4096 and size % 2 == 0, "stft_window", size, "even, from 8 to 4096")


@dataclass(frozen=True)
class SpaceConfig(Ranges):
    """The lowest and the highest value of each variable."""

    OPTIONS: ClassVar = Config()
    HONOURED: ClassVar = ("learners", "stft_window")
    VIEW_GRID: ClassVar = (16, 16)
    WIDTH_STEPS: ClassVar = {"middle_channels": 96, "last_channels": 160}

    middle_channels: tuple[int, ...] = (32, 96)
    last_channels: tuple[int, ...] = (64, 304)
    learning_rate: tuple[float, ...] = (1e-4, 3e-2)

    @staticmethod
    def network(classes: int, options: Config) -> SeparableResNet:
        return SeparableResNet(classes)

    @staticmethod
    def front_end(options: Config) -> Spectrogram:
        return Spectrogram(options.stft_window)

    @staticmethod
    def check_window(window: int, options: Config) -> None:
        size = options.stft_window
        require(size <= window, "stft_window", size, f"at most {window}")


def fit(config: Config, job: Job) -> list[Fit]:
    """Train the extractor under a softmax layer over the seen classes.

    Args:
        config: The extractor's training, and the length of a frame of its input.
        job: Its windows `[window, time, channel]` must hold at least one frame.

    >>> import numpy as np
    >>> both = Examples(np.zeros((2, 256, 1), np.float32), np.array([0, 1]))
    >>> fit(Config(stft_window=512), Job([Task(both, both)], classes=2))  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    bdx.core.errors.BdxError: stft_window...at most 256...
    """
    SpaceConfig.check_window(job.tasks[0].train.inputs.shape[1], config)
    network = SpaceConfig.network(job.classes, config)
    return train_networks(network, config.training, job, front_end=SpaceConfig.front_end(config))


def add_learners(config: Config, job: Job, fits: list[Fit]) -> list[Fit]:
    """Train a learner for each attribute group on each frozen extractor.

    Args:
        config: Its `learners` is their training.
        job: Has the classes' attributes. Without any, the fits come back as they are.
        fits: The extractors that were trained on `job`. Any network that sows features will do.

    >>> import numpy as np
    >>> from bdx.nets.dbn import DeepBeliefNetwork
    >>> both = Examples(np.eye(2, dtype=np.float32), np.array([0, 1]))
    >>> classes = {"a": {"place": "inner"}, "b": {"place": "outer"}}
    >>> job = Job([Task(both, both)], classes=2, attributes=[classes])
    >>> extractors = train_networks(DeepBeliefNetwork(classes=2), Config().training, job)
    >>> [trained] = add_learners(Config(), job, extractors)
    >>> trained.classifier.attributes.groups
    {'place': ['inner', 'outer']}
    """
    if not any(job.attributes):
        return fits
    groups_by_fit = [attributes.groups_of(job.attributes[fit.task]) for fit in fits]
    tasks = []
    outputs = []
    for fit, groups in zip(fits, groups_by_fit, strict=True):
        tasks += _tasks_by_group(job, fit, groups)
        outputs += [learner_for(values).outputs for values in groups.values()]
    learners = iter(_train_learners(config.learners, replace(job, tasks=tasks), outputs))

    completed = []
    for fit, groups in zip(fits, groups_by_fit, strict=True):
        head = Attributes(groups, learners=[next(learners) for _ in groups])
        completed.append(replace(fit, classifier=replace(fit.classifier, attributes=head)))
    return completed


def _tasks_by_group(job: Job, fit: Fit, groups: Groups) -> list[Task]:
    """Return for each group the extractor's features, labelled with that group's values."""
    train, held_out = job.task_of(fit)
    train_features = fit.classifier.features(train.inputs)
    held_out_features = fit.classifier.features(held_out.inputs)
    return [
        Task(
            train=Examples(train_features, value_by_class[train.labels]),
            held_out=Examples(held_out_features, value_by_class[held_out.labels]),
        )
        for value_by_class in attributes.value_indices(groups, job.attributes[fit.task]).T
    ]


def _train_learners(config: TrainingConfig, job: Job, outputs: list[int]) -> list[Tree]:
    """Return the variables of one learner for each task, with that task's number of `outputs`."""
    schedule = config.schedule(job.tasks, job.seed)
    trained = {}
    # A spare output would take part in the softmax, so each size is a population of its own.
    for size in sorted(set(outputs)):
        tasks = [task for task, wanted in enumerate(outputs) if wanted == size]
        members = [Member(config.learning_rate, seed=job.seed, task=task) for task in tasks]
        family = Family(AttributeLearner(size))
        outcomes = job.train(f"learners of {size - 1} values", family, members, schedule)
        for task, outcome in zip(tasks, outcomes, strict=True):
            trained[task] = outcome.variables
    return [trained[task] for task in range(len(outputs))]


class _WithLearners(Method):
    def store(self, classifier: Classifier) -> Stored:
        stored = super().store(classifier)
        head = classifier.attributes
        if isinstance(head, Attributes):
            stored.description["attributes"] = head.groups
            stored.arrays["learners"] = {
                str(index): learner for index, learner in enumerate(head.learners)
            }
        return stored

    def restore(self, stored: Stored, *, classes: int, window: Shape) -> Classifier:
        classifier = super().restore(stored, classes=classes, window=window)
        groups = stored.description["attributes"]
        if not groups:
            return classifier
        learners = []
        for index, values in enumerate(groups.values()):
            learner = stored.arrays["learners"][str(index)]
            storage.require_fitting(learner, learner_for(values), (FEATURES,))
            learners.append(learner)
        return replace(classifier, attributes=Attributes(groups, learners))


METHOD = _WithLearners(
    Config(augment=AugmentConfig(filter_db=4.0, noisy_share=0.15, gain_db=3.0)),
    fit,
    SpaceConfig(),
    window=1024,
    min_window=256,
    network=SeparableResNet,
    front_end=Spectrogram,
    prepare=augmented,
    add_heads=add_learners,
    learns_attributes=True,
)
