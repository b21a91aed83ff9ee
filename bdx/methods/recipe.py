"""What the methods share: their interface, and training one network on tasks and seeds."""

import contextlib
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, NamedTuple

import flax.linen as nn
import numpy as np
import optax

from bdx.core import threads
from bdx.core.errors import BdxError, require, require_choice
from bdx.heads.attributes import Classes
from bdx.heads.classifier import Classifier
from bdx.methods import storage
from bdx.methods.storage import Stored
from bdx.pipeline import augment
from bdx.pipeline.front_ends import FrontEnd, Unchanged
from bdx.pipeline.preprocessing import MAX_WINDOW
from bdx.pipeline.windows import Dataset
from bdx.training import trainer
from bdx.training.journal import Journal
from bdx.training.padding import Family, Member, Shape, Tree
from bdx.training.placement import Outcome, PlacementConfig, Population
from bdx.training.schedule import Schedule
from bdx.training.trainer import DIVERGED, Examples, Task

_CHECKPOINTS = 10


@dataclass(frozen=True)
class TrainingConfig:
    """How long and how fast a network trains.

    Attributes:
        epochs: The passes over the training windows.
        batch_size: The windows in each step.
        learning_rate: Adam's rate at the start.
        decay: With "cosine", the rate falls to zero along half a cosine. With "epochs" or
            "steps", it is multiplied by `factor` after `every` of those.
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
            value = vars(self)[name]
            require(0 < value < math.inf, f"training.{name}", value, "positive")

    def schedule(self, tasks: Sequence[Task], seed: int) -> Schedule:
        """Return the steps on `tasks`. An epoch is one pass over the largest of them."""
        largest = max(len(task.train.inputs) for task in tasks)
        steps_per_epoch = math.ceil(largest / self.batch_size)
        steps = self.epochs * steps_per_epoch
        if self.decay == "cosine":
            decay = optax.cosine_decay_schedule(1.0, steps)
        else:
            interval: Any = self.every * steps_per_epoch if self.decay == "epochs" else self.every
            decay = optax.exponential_decay(1.0, interval, self.factor, staircase=True)
        return Schedule(
            steps=steps,
            checkpoints=min(self.epochs, _CHECKPOINTS),
            batch_size=self.batch_size,
            seed=seed,
            decay=decay,
        )


class Facts(NamedTuple):
    """What is known of a task's windows beside their labels. Speeds are in turns per sample."""

    sample_rate_hz: float | None = None
    speeds: np.ndarray | None = None  # [training window]
    held_out_speeds: np.ndarray | None = None  # [held-out window]
    recordings: np.ndarray | None = None  # [training window], a number for each recording


@dataclass(frozen=True)
class Job:
    """The classifiers that a method is asked for.

    Attributes:
        tasks: The labelled windows to train on, each with its held-out windows.
        classes: How many labels there are.
        runs: How many classifiers are fitted on each task.
        seed: That of the first run. Each further run takes the next.
        choose_once: Settings chosen on the first task's held-out part serve every task.
        attributes: For each task, its classes' attributes, in the order of their indices.
        journal: Keeps finished work, and reports progress.
        placement: How the networks are spread over the machine.
        facts: For each task, what else is known of its windows.
        folds: For cross-validation, the `Member.rows` of each run. The runs then share one seed.
        seeds: One for each task, in the place of `seed`, which then only orders the batches. Such
            tasks are independent: one's test may be another's training, so no fit may depend on
            any task but its own.
        always_has_speed: Every window that the classifiers will be given comes with its speed.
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
    seeds: Sequence[int] = ()
    always_has_speed: bool = False

    def seed_of(self, task: int) -> int:
        """Return the seed of a task's first run."""
        return self.seeds[task] if self.seeds else self.seed

    def alone(self, task: int) -> "Job":
        """Return the job of one of the independent tasks, with a journal of its own."""
        return replace(
            self,
            tasks=[self.tasks[task]],
            seed=self.seed_of(task),
            seeds=(),
            attributes=self.attributes[task : task + 1],
            facts=self.facts[task : task + 1],
            journal=self.journal.within(f"task {task + 1}"),
        )

    def members(self, like: Member) -> list[Member]:
        """Return a member `like` this for every run of the first task, then of the second..."""
        members = []
        for task, run in np.ndindex(len(self.tasks), self.runs):
            seed = self.seed_of(task)
            if self.folds:
                member = replace(like, seed=seed, rows=self.folds[run], name=f"fold {run + 1}")
            else:
                member = replace(like, seed=seed + run, name=f"seed {seed + run}")
            if len(self.tasks) > 1:
                member = replace(member, name=f"task {task + 1} {member.name}")
            members.append(replace(member, task=task))
        return members

    def task_of(self, fit: "Fit | Member") -> Task:
        """Return the windows that a network trains on, and those that score it."""
        task = self.tasks[fit.task]
        return Task(trainer.select(task.train, fit.rows), task.held_out)

    def train(
        self, stage: str, family: Family, members: Sequence[Member], schedule: Schedule
    ) -> list[Outcome]:
        """Train members of `family` on the tasks, as one population that is shown as `stage`."""
        population = Population(family, self.tasks, self.placement)
        outcomes = self.journal.train(stage, population, members, schedule)
        if any(DIVERGED in outcome.errors for outcome in outcomes):
            raise BdxError("Training diverged. Lower the learning rate.")
        return outcomes


@dataclass(frozen=True, eq=False)
class Fit:
    """A trained classifier, and how it came about.

    Attributes:
        task: The index of the task that it trained on.
        steps: How many steps lie before each checkpoint.
        accuracy: On the held-out windows, at each checkpoint.
        loss: On the training windows, just before each checkpoint.
        chosen: The settings that were chosen for it.
        rows: The `Member.rows` of its fold.
        learns_features: False if its head reads the samples, so that the curves say nothing.
    """

    classifier: Classifier
    task: int
    steps: Sequence[int]
    accuracy: Sequence[float]
    loss: Sequence[float]
    chosen: Mapping[str, Any] = field(default_factory=dict)
    rows: np.ndarray | None = None
    learns_features: bool = True


@dataclass(frozen=True)
class Method:
    """A method as the commands see it. One with a head extends `store` and `restore`.

    Attributes:
        config: Its settings for a user's own recordings.
        fit: Trains the networks, and returns every run of the first task, then of the second...
        space: Its `Ranges`, or None if the swarm cannot tune it.
        window: Its default in samples, or a function of the rate and the shortest recording.
        min_window: The fewest samples that its network takes.
        network: The class of its network, whose first field is `classes`.
        front_end: The class of its front end.
        prepare: Changes the job before `complete` trains on it, as `augmented` does.
        add_heads: Completes trained networks, such as a search's winner.
        input_shape: Maps a window's length and channels to the shape that a search reports. It may
            refuse a length.
        learns_attributes: Whether it can name unseen classes.
        sees_level: Whether a window's offset and amplitude reach the network.
        chooses_settings: Whether it reads the held-out windows, which then cannot be tested on.
        most_folds: Of its cross-validation. Each costs as much as the model that is kept.
    """

    config: Any
    fit: Callable[[Any, Job], list[Fit]]
    space: Any
    window: int | Callable[[float, int], int]
    min_window: int
    _: KW_ONLY
    network: Callable[..., nn.Module]
    front_end: type[FrontEnd] = Unchanged
    prepare: Callable[[Any, Job], Job] = lambda config, job: job
    add_heads: Callable[[Any, Job, list[Fit]], list[Fit]] = lambda config, job, fits: fits
    input_shape: Callable[[int, int], Shape] = lambda window, channels: (window, channels)
    learns_attributes: bool = False
    sees_level: bool = True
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
        """Train the networks of `job` with the settings `config`, and add their heads."""
        job = self.prepare(config, job)
        return self.add_heads(config, job, self.fit(config, job))

    def store(self, classifier: Classifier) -> Stored:
        """Return one of this method's classifiers as JSON and arrays."""
        options = storage.options_of(classifier.network) | storage.options_of(classifier.front_end)
        return Stored(
            description={"network": options, "attributes": None},
            arrays={"network": classifier.variables},
        )

    def restore(self, stored: Stored, *, classes: int, window: Shape) -> Classifier:
        """Undo `store`. Parts that do not fit each other raise ValueError.

        Args:
            stored: What the model's folder holds.
            classes: How many labels the model has.
            window: The shape `(time, channel)` of its windows.
        """
        options = stored.description["network"]
        network = storage.built_from(self.network, options, classes=classes)
        front_end = storage.built_from(self.front_end, options)
        variables = stored.arrays["network"]
        storage.require_fitting(variables, network, window, front_end)
        return Classifier(network, variables, front_end=front_end)


def tasks_of(dataset: Dataset, held_out: int | None = None) -> list[Task]:
    """Return the task to measure, and then the task on all recordings if the data set has one.

    Args:
        dataset: The windows, split into parts.
        held_out: At most so many validation windows score a task. They lie within the second
            task's training windows.
    """
    validation = dataset.validation.sample(held_out or len(dataset.validation.labels))
    scoring = Examples(validation.windows, validation.labels)
    parts = [dataset.train]
    if dataset.everything is not None:
        parts.append(dataset.everything)
    return [Task(Examples(part.windows, part.labels), scoring) for part in parts]


def augmented(config: Any, job: Job) -> Job:
    """Return the job with its training windows varied. The held-out ones stay as they are.

    Args:
        config: A method's settings, whose field `augment` is an `AugmentConfig`.
        job: Its seed fixes the changes.

    >>> from bdx.methods import dscnn
    >>> ones = Examples(np.ones((2, 16, 1), np.float32), np.array([0, 1]))
    >>> [task] = augmented(dscnn.METHOD.config, Job([Task(ones, ones)], classes=2)).tasks
    >>> bool((task.train.inputs == 1).all()), bool((task.held_out.inputs == 1).all())
    (False, True)
    """
    shared_rng = np.random.default_rng(job.seed)

    def varied(index: int) -> Task:
        train, held_out = job.tasks[index]
        rng = np.random.default_rng(job.seeds[index]) if job.seeds else shared_rng
        windows = augment.varied(train.inputs, config.augment, rng)
        return Task(train._replace(inputs=windows), held_out)

    each = threads.on_all_cores if job.seeds else map  # One generator takes the tasks in turn.
    return replace(job, tasks=list(each(varied, range(len(job.tasks)))))


def as_fit(
    family: Family, member: Member, outcome: Outcome, schedule: Schedule, *, held_out: int
) -> Fit:
    """Return a trained member, which was scored on `held_out` windows, with its curves."""
    checkpoints = range(1, len(outcome.errors) + 1)
    return Fit(
        classifier=Classifier(family.narrow(member), outcome.variables, front_end=family.front_end),
        task=member.task,
        steps=[schedule.step_at(checkpoint) for checkpoint in checkpoints],
        accuracy=[1 - errors / held_out for errors in outcome.errors],
        loss=outcome.losses,
        rows=member.rows,
    )


def train_networks(
    network: nn.Module,
    config: TrainingConfig,
    job: Job,
    starts: Sequence[Tree] = (),
    *,
    front_end: FrontEnd = Unchanged(),
) -> list[Fit]:
    """Train a classifier with Adam, for every run on every task.

    Args:
        network: Maps the front end's output to logits.
        config: The epochs, the batches and the learning rate.
        job: The tasks and the runs.
        starts: The `Member.start` of each run on each task. By default the weights are random.
        front_end: Makes the network's input from standardised windows.
    """
    members = job.members(Member(config.learning_rate))
    if starts:
        pairs = zip(members, starts, strict=True)
        members = [replace(member, start=start) for member, start in pairs]
    family = Family(network, front_end=front_end)
    schedule = config.schedule(job.tasks, job.seed)
    outcomes = job.train("networks", family, members, schedule)
    fits = []
    for member, outcome in zip(members, outcomes, strict=True):
        held_out = len(job.tasks[member.task].held_out.labels)
        fits.append(as_fit(family, member, outcome, schedule, held_out=held_out))
    return fits
