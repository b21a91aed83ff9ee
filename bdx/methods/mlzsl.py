"""Zero-shot diagnosis from a fault's attributes (Zhang, Shao, Zhao and others)."""

from dataclasses import dataclass, replace
from typing import ClassVar

from bdx.core.errors import require
from bdx.heads import attributes
from bdx.heads.attributes import AttributeLearner, Attributes
from bdx.heads.classifier import Classifier
from bdx.methods import storage
from bdx.methods.recipe import Fit, Job, Method, TrainingConfig, train_networks
from bdx.methods.storage import Stored
from bdx.nets.rdscnn import FEATURES, SeparableResNet
from bdx.pipeline.front_ends import Spectrogram
from bdx.swarm.space import Ranges
from bdx.training.padding import Family, Member, Shape, Tree
from bdx.training.trainer import Examples, Task


@dataclass(frozen=True)
class Config:
    """The extractor's training and input, and the attribute learners' training."""

    training: TrainingConfig = TrainingConfig(epochs=4, batch_size=32, learning_rate=5e-3)
    learners: TrainingConfig = TrainingConfig(60, 100, 1e-4, "epochs")
    stft_window: int = 120  # samples

    def __post_init__(self) -> None:
        size = self.stft_window
        require(8 <= size <= 4096 and size % 2 == 0, "stft_window", size, "even, from 8 to 4096")


@dataclass(frozen=True)
class SpaceConfig(Ranges):
    """The lowest and the highest value of each variable."""

    NETWORK: ClassVar = SeparableResNet
    FRONT_END: ClassVar = Spectrogram()
    WIDTH_STEPS: ClassVar = {"middle_channels": 96, "last_channels": 160}

    middle_channels: tuple[int, ...] = (32, 96)
    last_channels: tuple[int, ...] = (64, 304)
    learning_rate: tuple[float, ...] = (1e-4, 3e-2)


def fit(config: Config, job: Job) -> list[Fit]:
    """Train the extractor under a softmax layer over the seen classes."""
    window = job.tasks[0].train.inputs.shape[1]
    require(config.stft_window <= window, "stft_window", config.stft_window, f"at most {window}")
    front_end = Spectrogram(config.stft_window)
    return train_networks(SeparableResNet(job.classes), config.training, job, front_end=front_end)


def add_learners(config: Config, job: Job, fits: list[Fit]) -> list[Fit]:
    """Train a learner for each attribute group on each frozen extractor."""
    if not any(job.attributes):
        return fits
    groups = [attributes.groups_of(job.attributes[fit.task]) for fit in fits]
    tasks, sizes = list[Task](), list[int]()
    for fit, own in zip(fits, groups, strict=True):
        parts = [(fit.classifier.features(part.inputs), part.labels) for part in job.task_of(fit)]
        indices = attributes.value_indices(own, job.attributes[fit.task])
        for values, by_class in zip(own.values(), indices.T, strict=True):
            sizes.append(len(values) + 1)
            tasks.append(
                Task(*(Examples(features, by_class[labels]) for features, labels in parts))
            )
    # A spare output would take part in the softmax, so each size is a population of its own.
    learners: dict[int, Tree] = {}
    rate, schedule = config.learners.learning_rate, config.learners.schedule(tasks, job.seed)
    for size in sorted(set(sizes)):
        alike = [Member(rate, seed=job.seed, task=i) for i, own in enumerate(sizes) if own == size]
        stage, family = f"learners of {size - 1} values", Family(AttributeLearner(size))
        outcomes = replace(job, tasks=tasks).train(stage, family, alike, schedule)
        learners |= {m.task: outcome.variables for m, outcome in zip(alike, outcomes, strict=True)}
    in_order = map(learners.get, range(len(tasks)))
    heads = [Attributes(own, [next(in_order) for _ in own]) for own in groups]
    pairs = zip(fits, heads, strict=True)
    return [
        replace(fit, classifier=replace(fit.classifier, attributes=head)) for fit, head in pairs
    ]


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
            storage.require_fitting(learner, AttributeLearner(len(values) + 1), (FEATURES,))
            learners.append(learner)
        return replace(classifier, attributes=Attributes(groups, learners))


METHOD = _WithLearners(
    Config(),
    fit,
    SpaceConfig(),
    window=1024,
    min_window=256,
    network=SeparableResNet,
    front_end=Spectrogram,
    add_heads=add_learners,
    learns_attributes=True,
)
