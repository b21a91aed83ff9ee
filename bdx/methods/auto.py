"""The default method: spectral, envelope and order features under two experts, with noisy training."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bdx.datasets import splits
from bdx.errors import require
from bdx.heads import prototypes
from bdx.heads.classifier import OrderAxis, SpectralClassifier
from bdx.methods.recipe import Facts, Fit, Job, Method, as_fit
from bdx.nets.experts import Experts
from bdx.signal import augment, features
from bdx.training import runtime
from bdx.training.padding import Family, Member
from bdx.training.placement import Outcome
from bdx.training.schedule import Schedule
from bdx.training.trainer import Examples, Task

_NOMINAL_HZ = 30
_LONGEST_S = 0.7
_BATCH, _RATE = 128, 3e-3
_SLOPES = (0, 0, 0, 1, 0, 0, 0, 2)  # of the noise in each copy: mostly white, also pink and brown
_DRAWS = 3  # of units to hold out


@dataclass(frozen=True)
class Config:
    """The training, and a switch for each part."""

    steps: int = 4000
    noisy_copies: int = 8
    input_dropout: float = 0.5
    envelope: bool = True
    use_rpm: bool = True
    choose_features: bool = True

    def __post_init__(self) -> None:
        require(10 <= self.steps <= 10**6, "steps", self.steps, "from 10 to 1,000,000")
        require(0 <= self.noisy_copies <= 64, "noisy_copies", self.noisy_copies, "from 0 to 64")
        require(0 <= self.input_dropout < 1, "input_dropout", self.input_dropout, "from 0 to 1")


class Rows(NamedTuple):
    """Features `[copy, window, feature]`; the first copy is clean. `used [feature]` is a mask."""

    features: np.ndarray
    labels: np.ndarray
    held_out: Examples
    used: np.ndarray


def default_window(rate_hz: float, shortest: int) -> int:
    """Return a power of two that holds many turns, and that the shortest recording holds often."""
    wanted = max(min(_LONGEST_S * rate_hz, shortest / 8, 2**15), min(1024, shortest / 3))
    return max(features.MIN_WINDOW, 2 ** int(np.log2(max(wanted, 1))))


def fit(config: Config, job: Job) -> list[Fit]:
    """Train on each task without the speed, and again with it if every recording has one."""
    facts = job.facts or [Facts()] * len(job.tasks)
    nominal = _NOMINAL_HZ / (facts[0].sample_rate_hz or 12_000)
    known = config.use_rpm and all(
        f.speeds is not None and np.isfinite(f.speeds).all() for f in facts
    )
    fastest = max(nominal, *(np.max(f.speeds) for f in facts if known and f.speeds is not None), 0)
    axis = OrderAxis(nominal, float(f"{min(400, 0.22 / fastest):.2g}"))
    job.journal.report("features", 0)
    rows = [
        _describe(config, job, task, own, axis, known)
        for task, own in zip(job.tasks, facts, strict=True)
    ]
    job.journal.report("features", 1)

    masks = [_choose(config, job, own[-1], f.units) for own, f in zip(rows, facts, strict=True)]
    chosen = [
        own._replace(used=mask) for ways, mask in zip(rows, masks, strict=True) for own in ways
    ]
    schedule = Schedule(config.steps, 10, _BATCH, job.seed, cosine=True)
    outcomes = iter(_train(config, job, "experts", chosen, schedule))
    network, fits = Experts(job.classes, input_dropout=config.input_dropout), []
    for index, (task, mask) in enumerate(zip(job.tasks, masks, strict=True)):
        blind = next(outcomes)
        best = next(outcomes) if known else blind
        by_order = best.variables if known else None
        classifier = SpectralClassifier(network, blind.variables, axis=axis, by_order=by_order)
        found = as_fit(network, index, schedule, best, len(task.held_out.labels))
        choices = {"uses_rpm": known, "uses_spectrum": bool(mask[0])}
        fits.append(replace(found, classifier=classifier, chosen=choices))
    return fits


def add_prototypes(config: Config, job: Job, fits: list[Fit]) -> list[Fit]:
    """Learn the attributes of the last task, whose classifier is the one that is kept."""
    if not any(job.attributes):
        return fits
    *others, kept = fits
    train = job.tasks[kept.task].train
    head = prototypes.fit(kept.classifier.features(train.windows), train.labels, job.attributes[-1])
    return [*others, replace(kept, classifier=replace(kept.classifier, attributes=head))]


def _describe(
    config: Config, job: Job, task: Task, facts: Facts, axis: OrderAxis, known: bool
) -> list[Rows]:
    """Return a task's features without the speed, and then with it if it is `known`."""
    windows, ways = task.train.windows, [None, facts.speeds][: 1 + known]

    def copy(number: int) -> list[np.ndarray]:
        rng, count = np.random.default_rng([job.seed, number]), len(windows)
        snr_db = np.where(
            rng.random(count) < 0.75, rng.uniform(-10, 4, count), rng.uniform(4, 30, count)
        )
        slope = _SLOPES[(number - 1) % len(_SLOPES)]
        own = augment.with_noise(windows, snr_db, rng, slope) if number else windows
        return [axis.describe(own, speeds) for speeds in ways]

    copies = np.stack(runtime.on_all_cores(copy, range(1 + config.noisy_copies)), axis=1)
    used = np.arange(copies.shape[-1]) < (
        np.inf if config.envelope else features.BANDS * windows.shape[2]
    )
    held_out = (axis.describe(task.held_out.windows, own) for own in (None, facts.held_out_speeds))
    return [
        Rows(own, task.train.labels, Examples(held, task.held_out.labels), used)
        for own, held in zip(copies, held_out, strict=False)
    ]


def _choose(config: Config, job: Job, rows: Rows, units: np.ndarray | None) -> np.ndarray:
    """Return which features to use.

    A spectrum tells one bearing from another better than it tells their faults. Where each label
    has several units, it is dropped if the envelope alone does better on units that are held out.
    """
    if not config.choose_features or not config.envelope or units is None or not all(units):
        return rows.used
    channels = job.tasks[0].train.windows.shape[2]
    masks = rows.used, np.arange(len(rows.used)) >= features.BANDS * channels
    rng, trials = np.random.default_rng(job.seed), []
    for _ in range(_DRAWS):
        held = splits.draw_groups(rows.labels.tolist(), units.tolist(), rng)
        if held:
            out = np.isin(units, list(held))
            tested = Examples(rows.features[0, out], rows.labels[out])
            trials += [Rows(rows.features[:1, ~out], rows.labels[~out], tested, m) for m in masks]
    if not trials:
        return rows.used
    schedule = Schedule(max(1, config.steps // 10), 1, _BATCH, job.seed, cosine=True)
    stage = f"choosing features for {len(set(units.tolist()))} units"
    outcomes = _train(config, job, stage, trials, schedule)
    errors = [o.errors[-1] / len(t.held_out.labels) for o, t in zip(outcomes, trials, strict=True)]
    return masks[int(np.reshape(errors, (-1, 2)).mean(0).argmin())]


def _train(
    config: Config, job: Job, stage: str, variants: Sequence[Rows], schedule: Schedule
) -> list[Outcome]:
    tasks, members = [], []
    for index, rows in enumerate(variants):
        flat = rows.features.reshape(-1, rows.features.shape[-1])
        noisy = np.arange(len(rows.features), dtype=np.int32).clip(max=1)[:, None]
        tasks.append(
            Task(Examples(flat, (rows.labels + job.classes * noisy).ravel()), rows.held_out)
        )
        scaling = [
            (own.mean(0), rows.used / (own.std(0) + 0.05)) for own in (rows.features[0], flat)
        ]
        members.append(Member(_RATE, {}, job.seed, index, {"scaling": np.float32(scaling)}))
    family = Family(Experts(job.classes, input_dropout=config.input_dropout))
    return replace(job, tasks=tasks).train(stage, family, members, schedule)


METHOD = Method(
    Config(), fit, None, default_window, features.MIN_WINDOW, add_prototypes, learns_attributes=True
)
