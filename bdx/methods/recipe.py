"""What the methods share: their interface, and training one network on tasks and seeds."""

import contextlib
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import flax.linen as nn
import numpy as np

from bdx.core.errors import BdxError, require, require_choice
from bdx.heads.attributes import Classes
from bdx.heads.classifier import Classifier
from bdx.pipeline.preprocessing import MAX_WINDOW
from bdx.pipeline.windows import Dataset
from bdx.training.journal import Journal
from bdx.training.padding import Family, Member, Tree
from bdx.training.placement import Outcome, PlacementConfig, Population
from bdx.training.schedule import Schedule
from bdx.training.trainer import DIVERGED, Examples, Task

_CHECKPOINTS = 10


@dataclass(frozen=True)
class TrainingConfig:
    """Adam's settings. The rate follows a cosine, or is multiplied by `factor` at fixed intervals.

    `decay` is cosine, or else the unit of `every`: epochs or steps.
    """

    epochs: int
    batch_size: int
    learning_rate: float
    decay: str = "cosine"
    factor: float = 1.0
    every: float = 1.0

    def __post_init__(self) -> None:
        require(1 <= self.epochs <= 10**5, "training.epochs", self.epochs, "from 1 to 100,000")
        require(2 <= self.batch_size <= 1024, "training.batch_size", self.batch_size, "2 to 1024")
        require_choice("training.decay", self.decay, ("cosine", "epochs", "steps"))
        for name in ("learning_rate", "factor", "every"):
            value = getattr(self, name)
            require(0 < value < math.inf, f"training.{name}", value, "positive")

    def schedule(self, tasks: Sequence[Task], seed: int) -> Schedule:
        """Return the steps. An epoch is one pass over the largest task."""
        epoch = math.ceil(max(len(task.train.labels) for task in tasks) / self.batch_size)
        start = self.epochs * epoch, min(self.epochs, _CHECKPOINTS), self.batch_size, seed
        if self.decay == "cosine":
            return Schedule(*start, cosine=True)
        every = self.every * (epoch if self.decay == "epochs" else 1)
        return Schedule(*start, factor=self.factor, every=every)


class Facts(NamedTuple):
    """What is known of a task's windows beside their labels. See `Part`."""

    sample_rate_hz: float | None = None
    speeds: np.ndarray | None = None
    held_out_speeds: np.ndarray | None = None


@dataclass(frozen=True)
class Job:
    """`runs` classifiers to be fitted on each task.

    Attributes:
        choose_once: Settings chosen on the first task's held-out part serve every task.
        attributes: For each task, its classes' attributes, in the order of their indices.
        folds: For cross-validation, the `Member.rows` of each run. The runs then share one seed.
    """

    tasks: Sequence[Task]
    classes: int
    runs: int = 1
    seed: int = 0
    choose_once: bool = False
    attributes: Sequence[Classes] = ()
    journal: Journal = Journal()
    placement: PlacementConfig = PlacementConfig()
    facts: Sequence[Facts] = ()
    folds: Sequence[np.ndarray] = ()

    def members(self, like: Member) -> list[Member]:
        """Return every run of the first task, then of the second, and so on."""
        members = []
        for task, run in np.ndindex(len(self.tasks), self.runs):
            if self.folds:
                members.append(replace(like, task=task, seed=self.seed, rows=self.folds[run]))
            else:
                members.append(replace(like, task=task, seed=self.seed + run))
        return members

    def task_of(self, fit: "Fit | Member") -> Task:
        """Return the windows that a network trains on, and those that score it."""
        task = self.tasks[fit.task]
        return Task(task.train.take(fit.rows), task.held_out)

    def train(
        self, stage: str, family: Family, members: Sequence[Member], schedule: Schedule
    ) -> list[Outcome]:
        """Train members on the tasks, as one population."""
        population = Population(family, self.tasks, self.placement)
        outcomes = self.journal.train(stage, population, members, schedule)
        if any(DIVERGED in outcome.errors for outcome in outcomes):
            raise BdxError("Training diverged. Lower the learning rate.")
        return outcomes


@dataclass(frozen=True, eq=False)
class Fit:
    """A classifier, the index of its task, how its network learnt, and what was chosen for it."""

    classifier: Classifier
    task: int
    steps: Sequence[int]  # at each checkpoint, as are the next two
    accuracy: Sequence[float]  # on the held-out part
    loss: Sequence[float]
    chosen: Mapping[str, Any] = field(default_factory=dict)
    rows: np.ndarray | None = None  # of its member


class Method(NamedTuple):
    """A method as the commands see it.

    Attributes:
        config: Its settings for a user's own recordings.
        fit: Trains the networks, and returns every run of the first task, then of the second...
        add_heads: Completes trained networks, such as a search's winner.
        chooses_settings: Whether it reads the held-out windows, which then cannot be tested on.
        most_folds: Of its cross-validation. Each costs as much as the model that is kept.
    """

    config: Any
    fit: Callable[[Any, Job], list[Fit]]
    space: Any  # its `Ranges`; None if the swarm cannot tune it
    window: int | Callable[[float, int], int]  # samples; or from the rate and the shortest length
    min_window: int
    add_heads: Callable[[Any, Job, list[Fit]], list[Fit]] = lambda config, job, fits: fits
    input_shape: Callable[[int, int], tuple[int, ...]] = lambda *shape: shape
    learns_attributes: bool = False
    sees_level: bool = True  # whether a window's offset and amplitude reach the network
    chooses_settings: bool = False
    most_folds: int = 3

    def check_window(self, window: int) -> None:
        """Refuse a window that the network cannot take."""
        wanted = f"from {self.min_window} to {MAX_WINDOW} samples for this method"
        require(self.min_window <= window <= MAX_WINDOW, "The window", window, wanted)
        self.input_shape(window, 1)

    def next_window(self, samples: int) -> int:
        """Return the shortest window that holds `samples` and that the network takes."""
        for window in range(max(samples, self.min_window), MAX_WINDOW + 1):
            with contextlib.suppress(BdxError):
                self.check_window(window)
                return window
        raise BdxError(f"Windows of {samples} samples are too long for this method. Cut them up.")

    def complete(self, config: Any, job: Job) -> list[Fit]:
        """Train the networks, and add their heads."""
        return self.add_heads(config, job, self.fit(config, job))


def tasks_of(dataset: Dataset, held_out: int | None = None) -> list[Task]:
    """Return the task to measure, and then the task on all recordings if the data set has one.

    At most `held_out` validation windows are used. They lie within the second task's training.
    """
    validation = dataset.validation.sample(held_out or len(dataset.validation.labels))
    parts = filter(None, (dataset.train, dataset.everything))
    return [Task(Examples(*part[:2]), Examples(*validation[:2])) for part in parts]


def as_fit(
    network: nn.Module, task: int, schedule: Schedule, outcome: Outcome, held_out: int
) -> Fit:
    """Return a member that was scored on `held_out` windows as a classifier with its curves."""
    steps = [schedule.step_at(checkpoint + 1) for checkpoint in range(len(outcome.errors))]
    accuracy = [1 - errors / held_out for errors in outcome.errors]
    return Fit(Classifier(network, outcome.variables), task, steps, accuracy, outcome.losses)


def train_networks(
    network: nn.Module, config: TrainingConfig, job: Job, starts: Sequence[Tree] = ()
) -> list[Fit]:
    """Train every run on every task, from random weights or from one of `starts` each."""
    members = job.members(Member(config.learning_rate))
    if starts:
        members = [replace(own, start=start) for own, start in zip(members, starts, strict=True)]
    schedule = config.schedule(job.tasks, job.seed)
    outcomes = job.train("networks", Family(network), members, schedule)
    fits = []
    for member, outcome in zip(members, outcomes, strict=True):
        held_out = len(job.tasks[member.task].held_out.labels)
        fit = as_fit(network, member.task, schedule, outcome, held_out)
        fits.append(replace(fit, rows=member.rows))
    return fits
