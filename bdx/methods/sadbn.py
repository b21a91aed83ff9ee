"""A deep belief network that picks its own structure.

1. The front end scales each window's spectrum, or the window itself, to run from 0 to 1.
2. For every width, a stack of RBMs is pre-trained to the greatest depth, which holds each shallower
   stack too. An RBM is judged by its entropy error: the cross-entropy between the training data
   and its reconstruction from sampled hidden units.
3. A structure is kept if the entropy errors of its first and top RBMs fall fast and steadily.
4. The kept ones are fine-tuned under a softmax layer. The most accurate on validation data wins,
   and of equals the cheapest.
5. The winner is pre-trained and fine-tuned afresh.

Yang Yu, Luo Peng, Gan Lei and Cheng Junsheng, on SADBN for rolling-bearing fault identification.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np

from bdx.core import threads
from bdx.core.errors import require
from bdx.heads.classifier import Classifier
from bdx.methods import storage
from bdx.methods.recipe import Fit, Job, Method, TrainingConfig, augmented, train_networks
from bdx.methods.storage import Stored
from bdx.nets.dbn import DeepBeliefNetwork
from bdx.pipeline.augment import AugmentConfig
from bdx.pipeline.front_ends import VisibleUnits
from bdx.swarm.space import MAX_WIDTH, Ranges
from bdx.training import boltzmann, trainer
from bdx.training.boltzmann import Layer, Stack
from bdx.training.padding import Family, Member, Shape

_UNSTEADY = 0.01  # a rise between checkpoints, as a share of the removable error
_NEAREST = 12  # structures to keep if none reaches the threshold
_WAVE = 12  # structures fine-tuned at once


@dataclass(frozen=True)
class Config:
    """The search, and the final training. An epoch is what the paper calls an iteration."""

    spectrum: bool = True  # False gives the paper's input, the raw window
    max_depth: int = 3
    max_width: int = 100
    width_step: int = 20
    approximation: float = 0.95
    # Of each RBM, and of each fine-tuning.
    search: TrainingConfig = TrainingConfig(epochs=10, batch_size=50, learning_rate=1e-2)
    training: TrainingConfig = TrainingConfig(epochs=30, batch_size=50, learning_rate=1e-2)
    structure: str = ""  # such as 60-60-60, in place of the search
    augment: AugmentConfig = AugmentConfig()  # The paper has none, and `METHOD` has some.

    def __post_init__(self) -> None:
        require(2 <= self.max_depth <= 12, "max_depth", self.max_depth, "from 2 to 12")
        require(self.width_step >= 1, "width_step", self.width_step, "positive")
        fits = self.width_step <= self.max_width <= MAX_WIDTH
        require(fits, "max_width", self.max_width, f"from width_step to {MAX_WIDTH}")
        require(0 < self.approximation < 1, "approximation", self.approximation, "from 0 to 1")
        fixed = re.fullmatch(r"(([1-9]\d{0,2})(-\2){0,11})?", self.structure, re.ASCII)
        require(bool(fixed), "structure", self.structure, "equal widths, such as 60-60-60")


@dataclass(frozen=True)
class SpaceConfig(Ranges):
    """The lowest and the highest value of each variable, for two layers without pre-training."""

    OPTIONS: ClassVar = Config()
    HONOURED: ClassVar = ("spectrum",)
    VIEW_GRID: ClassVar = ()
    WIDTH_STEPS: ClassVar = {"width": boltzmann.WIDTH_STEP}

    width: tuple[int, ...] = (5, 128)
    learning_rate: tuple[float, ...] = (1e-4, 1e-1)

    @staticmethod
    def network(classes: int, options: Config) -> DeepBeliefNetwork:
        return DeepBeliefNetwork(classes)

    @staticmethod
    def front_end(options: Config) -> VisibleUnits:
        return VisibleUnits(options.spectrum)


class Structure(NamedTuple):
    """One depth and width, and how it fared."""

    width: int
    layers: Sequence[Layer]
    kept: bool = False
    errors: int | None = None  # on the validation part; None if it was not fine-tuned

    @property
    def depth(self) -> int:
        """The number of hidden layers."""
        return len(self.layers)

    @property
    def approximation(self) -> np.ndarray:
        """At each checkpoint, that of the top RBM, or of the first if that is worse."""
        return np.minimum(self.layers[0].approximation, self.layers[-1].approximation)

    @property
    def cost(self) -> int:
        """The multiplications for one window, which stand for the paper's compute time."""
        return sum(layer.params["kernel"].size for layer in self.layers)


def is_kept(approximation: np.ndarray, threshold: float) -> bool:
    """Return whether a curve reaches the threshold within the search, and never falls back much.

    Args:
        approximation: `[checkpoint]`, the share of the removable error that training has removed.
        threshold: The share that the last checkpoint must reach.

    >>> is_kept(np.array([0.5, 0.9, 0.96]), 0.95), is_kept(np.array([0.9, 0.5, 0.96]), 0.95)
    (True, False)
    """
    return bool(approximation[-1] >= threshold and np.all(np.diff(approximation) > -_UNSTEADY))


def fit(config: Config, job: Job) -> list[Fit]:
    """Choose the structure on the first task, then pre-train and fine-tune it for every run.

    Args:
        config: The search, or a fixed `structure`, and the final training.
        job: The held-out windows of its first task choose the structure.

    >>> both = trainer.Examples(np.eye(2, 16, dtype=np.float32)[..., None], np.array([0, 1]))
    >>> config = Config(spectrum=False, structure="8")
    >>> [trained] = fit(config, Job([trainer.Task(both, both)], classes=2))
    >>> trained.chosen["width"], trained.chosen["depth"], trained.accuracy[-1]
    (8, 1, 1.0)
    """
    if job.seeds:  # Independent tasks each choose a structure, and so share no network.
        indices = range(len(job.tasks))
        by_task = threads.on_all_cores(lambda task: fit(config, job.alone(task)), indices)
        return [replace(one, task=task) for task in indices for one in by_task[task]]
    front_end = SpaceConfig.front_end(config)
    units = [np.asarray(front_end(task.train.inputs)) for task in job.tasks]
    members = job.members(Member(config.training.learning_rate))
    inputs = [trainer.select(units[member.task], member.rows) for member in members]
    if config.structure:
        structures = []
        widths = [int(width) for width in config.structure.split("-")]
    else:
        journal = job.journal.within("tuning").for_tuning()
        tuning = replace(job, tasks=[job.task_of(members[0])], journal=journal)
        structures = _compare(config, tuning, _scan(config, tuning, inputs[0]))
        fine_tuned = [structure for structure in structures if structure.errors is not None]
        best = min(fine_tuned, key=lambda structure: (structure.errors, structure.cost))
        widths = [best.width] * best.depth

    stacks = [
        Stack(seen, widths, member.seed) for seen, member in zip(inputs, members, strict=True)
    ]
    starts = [boltzmann.as_start(layers) for layers in _pretrain(config.training, job, stacks)]
    network = DeepBeliefNetwork(job.classes, width=widths[0], depth=len(widths))
    fits = train_networks(network, config.training, job, starts, front_end=front_end)
    chosen = {"depth": len(widths), "width": widths[0], "structures": structures}
    return [replace(fit, chosen=chosen) for fit in fits]


def _pretrain(config: TrainingConfig, job: Job, stacks: Sequence[Stack]) -> list[list[Layer]]:
    schedule = config.schedule(job.tasks, job.seed)
    return boltzmann.pretrain(stacks, config.learning_rate, schedule, job.journal, job.placement)


def _scan(config: Config, job: Job, units: np.ndarray) -> list[Structure]:
    """Return every structure from depth 2 on, cheapest first, with those to be kept marked."""
    widths = range(config.width_step, config.max_width + 1, config.width_step)
    stacks = [Stack(units, [width] * config.max_depth, job.seed) for width in widths]
    structures = []
    for width, layers in zip(widths, _pretrain(config.search, job, stacks), strict=True):
        for depth in range(2, config.max_depth + 1):
            structure = Structure(width, layers[:depth])
            kept = is_kept(structure.approximation, config.approximation)
            structures.append(structure._replace(kept=kept))
    if not any(structure.kept for structure in structures):
        structures.sort(key=lambda structure: -structure.approximation[-1])
        structures[:_NEAREST] = [nearest._replace(kept=True) for nearest in structures[:_NEAREST]]
    return sorted(structures, key=lambda structure: structure.cost)


def _compare(config: Config, job: Job, structures: list[Structure]) -> list[Structure]:
    """Fine-tune the kept structures, cheapest first. Once one makes no error, none can beat it."""
    structures = list(structures)
    kept = [index for index, structure in enumerate(structures) if structure.kept]
    for number, first in enumerate(range(0, len(kept), _WAVE), start=1):
        wave = kept[first : first + _WAVE]
        for depth in sorted({structures[index].depth for index in wave}):
            alike = [index for index in wave if structures[index].depth == depth]
            stage = f"round {number} at depth {depth}"
            errors = _fine_tune(config, job, stage, [structures[index] for index in alike])
            for index, count in zip(alike, errors, strict=True):
                structures[index] = structures[index]._replace(errors=count)
        if any(structure.errors == 0 for structure in structures):
            break
    return structures


def _fine_tune(config: Config, job: Job, stage: str, structures: list[Structure]) -> list[int]:
    """Return the validation errors of structures of one depth, which train as one population."""
    family = Family(
        DeepBeliefNetwork(job.classes, width=config.max_width, depth=structures[0].depth),
        width_steps=SpaceConfig.WIDTH_STEPS,
        front_end=SpaceConfig.front_end(config),
    )
    members = [
        Member(
            config.search.learning_rate,
            widths={"width": structure.width},
            seed=job.seed,
            start=boltzmann.as_start(structure.layers),
        )
        for structure in structures
    ]
    outcomes = job.train(stage, family, members, config.search.schedule(job.tasks, job.seed))
    return [outcome.errors[-1] for outcome in outcomes]


class _WithAnyDepth(Method):
    def restore(self, stored: Stored, *, classes: int, window: Shape) -> Classifier:
        # A layer is traced for each unit of depth, so the weights must vouch for it first.
        if stored.description["network"]["depth"] > len(stored.arrays["network"]["params"]):
            raise ValueError(storage.MISFIT)
        return super().restore(stored, classes=classes, window=window)


METHOD = _WithAnyDepth(
    Config(augment=AugmentConfig(stretch=0.02, noisy_share=0.15)),
    fit,
    SpaceConfig(),
    window=1024,
    min_window=16,
    network=DeepBeliefNetwork,
    front_end=VisibleUnits,
    prepare=augmented,
    sees_level=False,
    chooses_settings=True,
)
