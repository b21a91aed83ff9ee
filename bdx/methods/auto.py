"""The default method: spectral, envelope and order features, under two experts and a gate.

1. The front end describes each training window, and several noisy copies of it.
2. A linear expert learns from the clean windows, and an expert with a hidden layer from all.
   A gate learns to tell which windows are noisy. The loss of a window with the label y is

       [clean] CE(linear, y) + CE(hidden, y) + BCE(gate, [noisy])

3. If the speed is known, a second network learns the same with the envelope in shaft orders.
4. If the classes have attributes, `heads.prototypes` learns to name unseen ones.

The gate follows R. A. Jacobs, M. I. Jordan, S. J. Nowlan and G. E. Hinton, "Adaptive mixtures of
local experts", Neural Computation 3 (1991).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from bdx.core import threads
from bdx.core.errors import require, require_choice
from bdx.heads import prototypes
from bdx.heads.classifier import Classifier
from bdx.heads.prototypes import Prototypes
from bdx.methods import storage
from bdx.methods.recipe import Facts, Fit, Job, Method, as_fit
from bdx.methods.storage import Stored
from bdx.nets.experts import Experts, Opinions
from bdx.pipeline import augment
from bdx.pipeline.front_ends import SpectralFeatures
from bdx.signal import features
from bdx.training import inference, objectives, padding, trainer
from bdx.training.objectives import Objective
from bdx.training.padding import Family, Member, Shape, Tree
from bdx.training.schedule import Schedule
from bdx.training.trainer import Examples, Task

_NOMINAL_HZ = 30  # of a shaft whose speed is not known
_NOMINAL_SAMPLE_RATE_HZ = 12_000  # for windows that come without one, as from scikit-learn
_HIGHEST_ORDER = 400
_LONGEST_S = 0.7  # of a window
_BATCH_SIZE = 128
_LEARNING_RATE = 3e-3
_CHANNELS_AT_ALL_STEPS = 4
_FEWEST_STEPS = 300  # however many channels there are, unless the config asks for fewer
_NOISE_VALUES = 10**8  # bounds the copies; a long window gains little from more
_KINDS = tuple(dict.fromkeys(features.KINDS.tolist()))
_SLOPES = (0, 0, 0, 1, 0, 0, 0, 2)  # of the noise in each copy: mostly white, also pink and brown


@dataclass(frozen=True)
class Config:
    """The training, and a switch for each part. `steps_for` says how `steps` applies."""

    steps: int = 6000
    noisy_copies: int = 16
    features: tuple[str, ...] = _KINDS
    use_rpm: bool = True

    def __post_init__(self) -> None:
        require(10 <= self.steps <= 10**6, "steps", self.steps, "from 10 to 1,000,000")
        require(0 <= self.noisy_copies <= 64, "noisy_copies", self.noisy_copies, "from 0 to 64")
        for kind in self.features or [""]:  # An empty list is refused too.
            require_choice("features", kind, _KINDS)


class NoisyExamples(NamedTuple):
    """The experts' training batch."""

    inputs: np.ndarray  # [example, feature]
    labels: np.ndarray  # [example]
    is_noisy: np.ndarray  # [example], whether noise was added to the window


@dataclass(frozen=True, eq=False, kw_only=True)
class SpectralClassifier(Classifier):
    """The experts. Their `variables` need no speed, and those `by_order` are for a known one."""

    front_end: SpectralFeatures
    by_order: Tree = None

    @property
    def uses_speed(self) -> bool:
        return self.by_order is not None

    @property
    def size(self) -> int:
        return padding.count((self.variables, self.by_order))

    def probabilities(self, windows: Any, speeds: Any = None) -> Any:
        if speeds is None or not self.uses_speed:
            return super().probabilities(windows)
        # An export traces this choice, so it cannot be an `if`.
        choose = partial(speeds.__array_namespace__().where, (speeds > 0).all())
        variables = jax.tree.map(choose, self.by_order, self.variables)
        chosen = Classifier(self.network, variables, front_end=self.front_end)
        return chosen.probabilities(windows, choose(speeds, 0))

    def features(self, windows: np.ndarray) -> np.ndarray:
        return inference.apply_front_end(self.front_end.for_attributes, windows)


def default_window(rate_hz: float, shortest: int) -> int:
    """Return a power of two that holds many turns, and that the shortest recording holds often.

    Args:
        rate_hz: The sample rate.
        shortest: The samples of the shortest recording.

    >>> default_window(12_000, 120_000)
    8192
    """
    ample = min(_LONGEST_S * rate_hz, shortest / 8, 2**15)
    least = min(1024, shortest / 3)
    wanted = max(ample, least, 1)
    return max(features.MIN_WINDOW, 2 ** int(np.log2(wanted)))


def steps_for(config: Config, *, channels: int) -> int:
    """Return the steps of a training, which do about the same work beyond four channels.

    A step costs more with each channel. But it also moves the logits further, and wide recordings
    are cut into fewer windows, so that fewer steps learn as much.

    >>> [steps_for(Config(), channels=channels) for channels in (1, 4, 8, 64, 256)]
    [6000, 6000, 3000, 375, 300]
    """
    affordable = config.steps * _CHANNELS_AT_ALL_STEPS // channels
    return min(config.steps, max(affordable, _FEWEST_STEPS))


def fit(config: Config, job: Job) -> list[Fit]:
    """Train every run on every task with the speed if known, and without it if it may lack."""
    facts = job.facts or [Facts()] * len(job.tasks)
    fastest = _fastest_speed(facts) if config.use_rpm else None
    uses_speed = fastest is not None
    front_ends = []
    for known_of_task in facts:
        if job.seeds and uses_speed:
            fastest = _fastest_speed([known_of_task])
        front_ends.append(front_end_for(facts[0].sample_rate_hz, fastest))

    # Each task of the job becomes one without the speed, one with it, or both.
    with_speed = [False]
    if uses_speed:
        with_speed = [True] if job.always_has_speed else [False, True]
    ways = len(with_speed)
    tasks = []
    for index, task in enumerate(job.tasks):
        job.journal.report("features", index / len(job.tasks))
        known = [facts[index] if is_given else Facts() for is_given in with_speed]
        tasks += _described(config, task, front_ends[index], known, seed=job.seed_of(index))
    job.journal.report("features", 1)

    runs = job.members(Member(_LEARNING_RATE))
    members = []
    for run in runs:
        for index in range(run.task * ways, (run.task + 1) * ways):
            name = f"{run.name} with rpm" if with_speed[index % ways] else run.name
            members.append(_member(config, replace(run, task=index, name=name), tasks[index].train))
    family = Family(Experts(job.classes), objective=_OBJECTIVE)
    steps = steps_for(config, channels=job.tasks[0].train.inputs.shape[2])
    schedule = Schedule(
        steps=steps,
        checkpoints=10,
        batch_size=_BATCH_SIZE,
        seed=job.seed,
        decay=optax.cosine_decay_schedule(1.0, steps),
    )
    outcomes = replace(job, tasks=tasks).train("experts", family, members, schedule)

    fits = []
    for number, run in enumerate(runs):
        of_run = outcomes[number * ways : (number + 1) * ways]
        classifier = SpectralClassifier(
            family.widest,
            of_run[0].variables,
            front_end=front_ends[run.task],
            by_order=of_run[-1].variables if uses_speed else None,
        )
        held_out = len(job.tasks[run.task].held_out.labels)
        curves = as_fit(family, run, of_run[-1], schedule, held_out=held_out)
        fits.append(replace(curves, classifier=classifier, chosen={"uses_rpm": uses_speed}))
    return fits


def add_prototypes(config: Config, job: Job, fits: list[Fit]) -> list[Fit]:
    """Learn the attributes of the last task, whose classifier is the one that is kept."""
    if not any(job.attributes):
        return fits
    *others, kept = fits
    train = job.tasks[kept.task].train
    head = prototypes.fit(kept.classifier.features(train.inputs), train.labels, job.attributes[-1])
    return [*others, replace(kept, classifier=replace(kept.classifier, attributes=head))]


def _losses(outputs: Opinions, batch: NoisyExamples) -> jax.Array:
    clean, noisy, gate = outputs
    is_noisy = jnp.asarray(batch.is_noisy, np.float32)
    wanted = jax.nn.one_hot(batch.labels, clean.shape[-1])
    clean_loss = -(jax.nn.log_softmax(clean) * wanted).sum(-1)
    noisy_loss = -(jax.nn.log_softmax(noisy) * wanted).sum(-1)
    gate_loss = jax.nn.softplus(gate) - is_noisy * gate
    return (1 - is_noisy) * clean_loss + noisy_loss + gate_loss


_OBJECTIVE = Objective(losses=_losses, errors=objectives.mistakes)


def _fastest_speed(facts: Sequence[Facts]) -> float | None:
    """Return the highest speed among the training windows, or None unless each has one."""
    speeds = np.hstack([np.nan if known.speeds is None else known.speeds for known in facts])
    return speeds.max() if np.isfinite(speeds).all() else None


def front_end_for(sample_rate_hz: float | None, fastest: float | None) -> SpectralFeatures:
    """Return the front end for a sample rate and the fastest speed, either of which may be unknown.

    >>> front_end_for(12_000, fastest=None)
    SpectralFeatures(nominal=0.0025, top_order=88.0)
    """
    nominal = _NOMINAL_HZ / (sample_rate_hz or _NOMINAL_SAMPLE_RATE_HZ)
    # The envelope reaches a quarter of the rate.
    top_order = min(_HIGHEST_ORDER, 0.22 / (fastest or nominal))
    return SpectralFeatures(nominal=nominal, top_order=float(f"{top_order:.2g}"))


def _described(
    config: Config, task: Task, front_end: SpectralFeatures, ways: Sequence[Facts], *, seed: int
) -> list[Task]:
    """Return a task as clean and noisy features, once for each of the `ways` to know it."""
    windows = task.train.inputs

    def describe_copy(number: int) -> list[np.ndarray]:
        copy = windows if number == 0 else _noisy_copy(windows, number, seed)
        return _features(front_end, copy, [facts.speeds for facts in ways])

    copies = 1 + min(config.noisy_copies, max(4, _NOISE_VALUES // windows.size))
    by_copy = threads.on_all_cores(describe_copy, range(copies))
    labels = np.tile(task.train.labels, copies)
    is_noisy = np.arange(len(labels)) >= len(windows)
    held_out = _features(front_end, task.held_out.inputs, [facts.held_out_speeds for facts in ways])
    tasks = []
    for way in range(len(ways)):
        train = NoisyExamples(np.vstack([copy[way] for copy in by_copy]), labels, is_noisy)
        tasks.append(Task(train, Examples(held_out[way], task.held_out.labels)))
    return tasks


def _features(
    front_end: SpectralFeatures, windows: np.ndarray, ways: Sequence[np.ndarray | None]
) -> list[np.ndarray]:
    """Return `[window, feature]` for each of the `ways` to know the speeds `[window]`."""
    # The front end treats each channel alone. A batch of single channels stays in the cache.
    count, time, channels = windows.shape
    single_channels = windows.swapaxes(1, 2).reshape(count * channels, time, 1)
    by_way = []
    for speeds in ways:
        repeated = None if speeds is None else speeds.repeat(channels)
        described = inference.apply_front_end(front_end, single_channels, repeated)
        by_way.append(described.reshape(count, -1))
    return by_way


def _noisy_copy(windows: np.ndarray, number: int, seed: int) -> np.ndarray:
    rng = np.random.default_rng([seed, number])
    # Three quarters get heavy noise, which is the hard part to learn.
    snr_db = np.interp(rng.random(len(windows)), (0, 0.75, 1), (-10, 4, 30))
    return augment.with_noise(windows, snr_db, rng, slope=_SLOPES[(number - 1) % len(_SLOPES)])


def _member(config: Config, run: Member, train: NoisyExamples) -> Member:
    """Return a run with the rows and the scaling that it has among the described windows."""
    rows = run.rows
    if rows is not None:  # A fold sees every noisy copy of its own windows, and no other.
        copy_starts = np.arange(0, len(train.labels), len(rows), dtype=np.int32)
        rows = (copy_starts[:, None] + rows).ravel()
    scaling = _scaling(config, trainer.select(train, rows))
    return replace(run, rows=rows, constants={"scaling": scaling})


def _scaling(config: Config, train: NoisyExamples) -> np.ndarray:
    """Return each expert's offsets and gains. A feature that is switched off gets a gain of 0."""
    kinds = np.resize(features.KINDS, train.inputs.shape[1])
    is_used = np.isin(kinds, config.features)
    scaling = []
    for seen in (train.inputs[~train.is_noisy], train.inputs):
        scaling.append((seen.mean(0), is_used / (seen.std(0) + 0.05)))
    return np.array(scaling, np.float32)


def _to_stored(variables: Tree) -> Tree:
    """A model's folder lists the scaling among the parameters."""
    return {"params": {**variables["params"], **variables["constants"]}}


def _from_stored(stored: Tree) -> Tree:
    params = dict(stored["params"])
    scaling = params.pop("scaling")
    return {"params": params, "constants": {"scaling": scaling}}


class _Auto(Method):
    def store(self, classifier: Classifier) -> Stored:
        assert isinstance(classifier, SpectralClassifier)
        description: dict[str, Any] = {
            "network": storage.options_of(classifier.network),
            "attributes": None,
            "axis": storage.options_of(classifier.front_end),
        }
        arrays = {"network": _to_stored(classifier.variables)}
        if isinstance(classifier.attributes, Prototypes):
            arrays["prototypes"] = classifier.attributes._asdict()
            description["attributes"] = arrays["prototypes"].pop("groups")
        if classifier.uses_speed:
            arrays["by_order"] = _to_stored(classifier.by_order)
        return Stored(description, arrays)

    def restore(self, stored: Stored, *, classes: int, window: Shape) -> Classifier:
        description, arrays = stored
        network = Experts(classes, **description["network"])
        variables = _from_stored(arrays["network"])
        _, channels = window
        storage.require_fitting(variables, network, (len(features.KINDS) * channels,))
        storage.require_order_axis(description["axis"].values())
        groups = description["attributes"]
        return SpectralClassifier(
            network,
            variables,
            attributes=Prototypes(groups, **arrays["prototypes"]) if groups else None,
            front_end=SpectralFeatures(**description["axis"]),
            by_order=_from_stored(arrays["by_order"]) if "by_order" in arrays else None,
        )


METHOD = _Auto(
    Config(),
    fit,
    space=None,
    window=default_window,
    min_window=features.MIN_WINDOW,
    network=Experts,
    front_end=SpectralFeatures,
    add_heads=add_prototypes,
    learns_attributes=True,
    sees_level=False,
    most_folds=5,
)
