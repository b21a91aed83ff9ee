"""Training on a user's own recordings: folds to measure, and a model of everything to keep."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from bdx import methods
from bdx.core.errors import BdxError, require, require_choice, require_seed
from bdx.core.recording import Recording
from bdx.core.settings import flatten
from bdx.diagnosis import adapting, notes, one_label, validation
from bdx.diagnosis.bearings import models as bearing_models
from bdx.diagnosis.model import Model
from bdx.heads import attributes
from bdx.methods import AnyMethod
from bdx.methods.adaptation import AdaptationConfig
from bdx.methods.recipe import Fit, Job, Method
from bdx.pipeline import align, windows
from bdx.pipeline.preprocessing import SCALINGS
from bdx.training.journal import Journal
from bdx.training.placement import PlacementConfig

_VALUES = 2**24  # in all windows together, unless that leaves a class too few
_MOST_WINDOWS = 8000
_FEWEST_PER_CLASS = 100  # windows


@dataclass(frozen=True)
class WindowsConfig:
    """How the recordings are cut. A `window` or a count of 0 is chosen to suit them."""

    window: int = 0  # samples
    windows_per_class: int = 0
    scaling: str = "centred"

    def __post_init__(self) -> None:
        count = self.windows_per_class
        require(count == 0 or count >= 5, "data.windows_per_class", count, "at least 5")
        require_choice("data.scaling", self.scaling, SCALINGS)


@dataclass(frozen=True)
class TrainConfig:
    """All settings of a training.

    Attributes:
        method: The method's own config.
        bearing_lines: Whether `auto` learns from the lines of a bearing that is known. With "auto"
            it does so beside its network, or alone if the rigs differ too much for one. With
            "only" it trains no network.
        follow_speed: Whether the model also tries a recording in angle, if its speed varies. With
            "auto" it does if the method is `auto`, and it learns from such lines.
        adaptation: How it adapts to unlabelled recordings, if it is given any.
    """

    method: Any
    data: WindowsConfig = WindowsConfig()
    placement: PlacementConfig = PlacementConfig()
    bearing_lines: str = "auto"
    follow_speed: str = "auto"
    adaptation: AdaptationConfig = AdaptationConfig()

    def __post_init__(self) -> None:
        require_choice("bearing_lines", self.bearing_lines, ("auto", "only", "never"))
        require_choice("follow_speed", self.follow_speed, ("auto", "always", "never"))


def preset(method: AnyMethod) -> TrainConfig:
    """Return the default settings of a method."""
    return TrainConfig(methods.get(method).config)


def run(
    name: AnyMethod,
    config: TrainConfig,
    recordings: Sequence[Recording],
    seed: int = 0,
    journal: Journal = Journal(),
    started: float | None = None,
    *,
    adapt_to: Sequence[Recording] = (),
) -> Model:
    """Return the model of all `recordings`. Its summary has the figures of its cross-validation.

    Args:
        name: The method's, or the class of a user's Flax module.
        journal: Hears of the progress, and may cancel.
        started: The `time.monotonic()` from which the summary's seconds count; by default, now.
        adapt_to: Recordings of new operating conditions. Their labels are never read.
    """
    started = started or time.monotonic()
    seed = require_seed(seed)
    has_one_label = name == methods.DEFAULT and _has_one_label(recordings)
    tries_lines = _tries_lines(name, config, recordings)
    mismatch = align.mismatch(recordings) if tries_lines else ""
    has_lines_only = bool(mismatch) or config.bearing_lines == "only"
    if adapt_to:
        adapting.require_network(has_one_label=has_one_label, has_lines_only=has_lines_only)
    curve = None
    if has_lines_only:
        model = bearing_models.alone(recordings, journal, mismatch=mismatch)
    else:
        window = config.data.window
        if not window:
            window = one_label.WINDOW if has_one_label else default_window(name, recordings)
        methods.get(name).check_window(window)
        config = replace(config, data=replace(config.data, window=window))
        if has_one_label:
            model, novelties = one_label.train(recordings, window)
        else:
            model, first_fold = _classify(name, config, recordings, seed, journal, adapt_to)
            curve = first_fold.steps, first_fold.accuracy
        if tries_lines:
            model = bearing_models.beside_network(model, recordings, journal)
        follows = {"auto": tries_lines, "always": True, "never": False}[config.follow_speed]
        model = replace(model, follows_speed=follows)
    summary = replace(
        model.summary,
        method=methods.stored_name(name),
        recordings=len(recordings),
        seed=seed,
        config=flatten(config),
    )

    from bdx.report import models  # Matplotlib is slow to load, and bad input needs none.

    if has_one_label:
        report = models.one_label(summary, model.steps, novelties)
    else:
        report = models.training(summary, model.preprocessing, curve)
    summary = replace(summary, seconds=round(time.monotonic() - started, 2))
    return replace(model, summary=summary, report=report)


def _tries_lines(name: AnyMethod, config: TrainConfig, recordings: Sequence[Recording]) -> bool:
    """Tell whether to learn from the bearings' lines. Refuse a demand that cannot be met."""
    is_possible = name == methods.DEFAULT and not _has_one_label(recordings)
    is_possible = is_possible and config.method.use_rpm
    if config.bearing_lines == "only" and not is_possible:
        raise BdxError(
            "--config.bearing_lines=only needs the method auto, the rpm and at least two labels."
        )
    is_wanted = config.bearing_lines != "never" and any(map(align.names_bearing, recordings))
    return is_possible and is_wanted


def _has_one_label(recordings: Sequence[Recording]) -> bool:
    labels = {recording.label for recording in recordings}
    return len(labels) == 1 and isinstance(labels.pop(), str)


def _classify(
    name: AnyMethod,
    config: TrainConfig,
    recordings: Sequence[Recording],
    seed: int,
    journal: Journal,
    adapt_to: Sequence[Recording],
) -> tuple[Model, Fit]:
    """Return the model, and the fit of its first fold."""
    method, data = methods.get(name), config.data
    pool = windows.pool(
        recordings,
        window=data.window,
        windows_per_class=data.windows_per_class or default_count(recordings, data.window),
        scaling=data.scaling,
    )
    like = Job(
        tasks=[],
        classes=len(pool.classes),
        seed=seed,
        attributes=[attributes.describe(recordings) if method.learns_attributes else {}],
        journal=journal,
        placement=config.placement,
    )
    new = None
    if adapt_to:
        uses_rpm = name != methods.DEFAULT or config.method.use_rpm
        new = adapting.prepared(adapt_to, pool, method, config.adaptation, uses_rpm=uses_rpm)
    complete = new.complete if new else Method.complete
    validated = validation.run(name, config.method, pool, like, complete=complete)
    chosen = validated.fits[-1].chosen
    summary = replace(
        validated.model.summary,
        chosen={key: value for key, value in chosen.items() if isinstance(value, int | float)},
        notes=notes.on_folds(pool, validated, sees_level=method.sees_level),
    )
    model = replace(validated.model, summary=summary)
    if new:
        model = adapting.adapted(model, pool, new, journal)
    return model, validated.fits[0]


def default_window(name: AnyMethod, recordings: Sequence[Recording]) -> int:
    """Return the method's default window for these recordings, in samples."""
    window = methods.get(name).window
    if isinstance(window, int):
        return window
    # A recording without a rate is refused later, by name.
    timed = [
        (recording.sample_rate_hz, len(recording.signal))
        for recording in recordings
        if recording.sample_rate_hz
    ] or [(1, 1)]
    lowest_hz = min(rate_hz for rate_hz, _ in timed)
    shortest = min(samples * lowest_hz / rate_hz for rate_hz, samples in timed)
    wanted = window(lowest_hz, int(shortest))
    # With many channels or classes, a shorter window leaves room for enough of them.
    fewest = _classes(recordings) * _channels(recordings) * _FEWEST_PER_CLASS
    while wanted > 1024 and wanted * fewest > 4 * _VALUES:
        wanted //= 2
    return wanted


def default_count(recordings: Sequence[Recording], window: int) -> int:
    """Give every class as many windows, and about the same work to any number of channels."""
    values = window * _classes(recordings) * _channels(recordings)  # in one window of each class
    affordable = min(_MOST_WINDOWS // _classes(recordings), _VALUES // values)
    wanted = max(_FEWEST_PER_CLASS, affordable)
    return max(5, min(wanted, windows.MAX_VALUES // 2 // values))


def _classes(recordings: Sequence[Recording]) -> int:
    return max(1, len({recording.label for recording in recordings}))


def _channels(recordings: Sequence[Recording]) -> int:
    return max((len(recording.channels) for recording in recordings), default=1)
