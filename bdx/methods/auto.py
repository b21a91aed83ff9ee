"""The default method: spectral, envelope and order features, under two experts and a gate."""

from dataclasses import dataclass, replace

import numpy as np

from bdx.core import threads
from bdx.core.errors import require, require_choice
from bdx.heads import prototypes
from bdx.heads.classifier import OrderAxis, SpectralClassifier
from bdx.methods.recipe import Facts, Fit, Job, Method, as_fit
from bdx.nets.experts import Experts
from bdx.pipeline import augment
from bdx.signal import features
from bdx.training.padding import Family, Member
from bdx.training.schedule import Schedule
from bdx.training.trainer import Examples, Task

_NOMINAL_HZ = 30
_LONGEST_S = 0.7
_BATCH, _RATE = 128, 3e-3
_NOISE_VALUES = 10**8  # bounds the copies; a long window gains little from more
_KINDS = tuple(dict.fromkeys(features.KINDS.tolist()))
_SLOPES = (0, 0, 0, 1, 0, 0, 0, 2)  # of the noise in each copy: mostly white, also pink and brown


@dataclass(frozen=True)
class Config:
    """The training, and a switch for each part."""

    steps: int = 6000
    noisy_copies: int = 16
    features: tuple[str, ...] = _KINDS
    use_rpm: bool = True

    def __post_init__(self) -> None:
        require(10 <= self.steps <= 10**6, "steps", self.steps, "from 10 to 1,000,000")
        require(0 <= self.noisy_copies <= 64, "noisy_copies", self.noisy_copies, "from 0 to 64")
        for kind in self.features or [""]:
            require_choice("features", kind, _KINDS)


def default_window(rate_hz: float, shortest: int) -> int:
    """Return a power of two that holds many turns, and that the shortest recording holds often."""
    wanted = max(min(_LONGEST_S * rate_hz, shortest / 8, 2**15), min(1024, shortest / 3))
    return max(features.MIN_WINDOW, 2 ** int(np.log2(max(wanted, 1))))


def fit(config: Config, job: Job) -> list[Fit]:
    """Train every run on every task without the speed, and again with it if that is known."""
    facts = job.facts or [Facts()] * len(job.tasks)
    nominal = _NOMINAL_HZ / (facts[0].sample_rate_hz or 12_000)
    speeds = np.hstack([np.nan if own.speeds is None else own.speeds for own in facts])
    known = config.use_rpm and bool(np.isfinite(speeds).all())
    # The envelope reaches a quarter of the rate.
    axis = OrderAxis(nominal, float(f"{min(400, 0.22 / (speeds.max() if known else nominal)):.2g}"))
    tasks = []
    for index, (task, own) in enumerate(zip(job.tasks, facts, strict=True)):
        job.journal.report("features", index / len(facts))
        tasks += _describe(config, job, task, own, axis, known)
    job.journal.report("features", 1)

    def member(run: Member, way: int) -> Member:
        """Return a run on its task's features: without the speed, or as way 1 with it."""
        task = run.task * ways + way
        train, rows = tasks[task].train, run.rows
        if rows is not None:  # A fold sees every noisy copy of its own windows, and no other.
            copies = np.arange(0, len(train.labels), len(rows), dtype=np.int32)
            rows = (copies[:, None] + rows).ravel()
        start = {"scaling": _scaling(config, train.take(rows), job.classes)}
        return replace(run, task=task, start=start, rows=rows)

    network, runs, ways = Experts(job.classes), job.members(Member(_RATE)), 1 + known
    members = [member(run, way) for run in runs for way in range(ways)]
    schedule = Schedule(config.steps, 10, _BATCH, job.seed, cosine=True)
    outcomes = iter(replace(job, tasks=tasks).train("experts", Family(network), members, schedule))
    fits = []
    for run in runs:
        blind = next(outcomes)
        best = next(outcomes) if known else blind
        by_order = best.variables if known else None
        classifier = SpectralClassifier(network, blind.variables, axis=axis, by_order=by_order)
        found = as_fit(network, run.task, schedule, best, len(job.tasks[run.task].held_out.labels))
        chosen = {"uses_rpm": known}
        fits.append(replace(found, classifier=classifier, chosen=chosen, rows=run.rows))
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
) -> list[Task]:
    """Return a task as clean and noisy features: without the speed, then with it if `known`."""
    windows, ways = task.train.windows, [None, facts.speeds][: 1 + known]

    def copy(number: int) -> list[np.ndarray]:
        rng, slope = np.random.default_rng([job.seed, number]), _SLOPES[(number - 1) % len(_SLOPES)]
        # Three quarters get heavy noise, which is the hard part to learn.
        snr_db = np.interp(rng.random(len(windows)), (0, 0.75, 1), (-10, 4, 30))
        own = augment.with_noise(windows, snr_db, rng, slope) if number else windows
        return [axis.describe(own, speeds) for speeds in ways]

    count = 1 + min(config.noisy_copies, max(4, _NOISE_VALUES // windows.size))
    copies = zip(*threads.on_all_cores(copy, range(count)), strict=True)
    labels = np.hstack([task.train.labels + job.classes * bool(number) for number in range(count)])
    held_out = (axis.describe(task.held_out.windows, own) for own in (None, facts.held_out_speeds))
    return [
        Task(Examples(np.vstack(own), labels), Examples(held, task.held_out.labels))
        for own, held in zip(copies, held_out, strict=False)
    ]


def _scaling(config: Config, train: Examples, classes: int) -> np.ndarray:
    """Return each expert's offsets and gains. A feature that is switched off gets a gain of 0."""
    kinds = np.resize(features.KINDS, train.windows.shape[1])
    used = np.isin(kinds, config.features)
    seen = train.windows[train.labels < classes], train.windows
    return np.array([(own.mean(0), used / (own.std(0) + 0.05)) for own in seen], np.float32)


METHOD = Method(
    Config(),
    fit,
    None,
    default_window,
    features.MIN_WINDOW,
    add_prototypes,
    learns_attributes=True,
    sees_level=False,
    most_folds=5,
)
