"""Training on a user's own recordings: folds to measure, and a model of everything to keep."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from bdx import methods
from bdx.core.errors import require, require_choice, require_seed
from bdx.core.recording import Recording
from bdx.core.settings import flatten
from bdx.diagnosis import notes, validation
from bdx.diagnosis import one_label as baseline
from bdx.diagnosis.model import Model
from bdx.heads import attributes
from bdx.methods.recipe import Fit, Job
from bdx.pipeline import windows
from bdx.pipeline.preprocessing import SCALINGS
from bdx.training.journal import Journal
from bdx.training.placement import PlacementConfig

_VALUES = 2**24  # in all windows together, unless that leaves a class too few
_MOST, _FEWEST_PER_CLASS = 8000, 100  # windows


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
    """All settings of a training. `method` is the method's own config."""

    method: Any
    data: WindowsConfig = WindowsConfig()
    placement: PlacementConfig = PlacementConfig()


def preset(method: str) -> TrainConfig:
    """Return the default settings of a method."""
    return TrainConfig(methods.get(method).config)


def run(
    name: str,
    config: TrainConfig,
    recordings: Sequence[Recording],
    seed: int = 0,
    journal: Journal = Journal(),
    started: float | None = None,
) -> Model:
    """Return the model of all `recordings`. Its summary has the figures of its cross-validation."""
    started = started or time.monotonic()
    seed = require_seed(seed)
    one_class = name == methods.DEFAULT and {type(r.label) for r in recordings} == {str}
    one_class = one_class and len({recording.label for recording in recordings}) == 1
    window = config.data.window or (baseline.WINDOW if one_class else _window(name, recordings))
    methods.get(name).check_window(window)
    config = replace(config, data=replace(config.data, window=window))
    facts = {"method": name, "recordings": len(recordings), "seed": seed, "config": flatten(config)}
    if one_class:
        model, scores = baseline.train(recordings, window)
    else:
        model, measured = _classify(name, config, recordings, seed, journal)
    from bdx.report import models  # Matplotlib is slow to load, and bad input needs none.

    summary, steps = {**model.summary, **facts}, model.preprocessing
    if one_class:
        report = models.baseline(summary, steps, scores)
    else:
        report = models.training(summary, steps, (measured.steps, measured.accuracy))
    summary["seconds"] = round(time.monotonic() - started, 2)
    return replace(model, summary=summary, report=report)


def _classify(
    name: str, config: TrainConfig, recordings: Sequence[Recording], seed: int, journal: Journal
) -> tuple[Model, Fit]:
    """Return the model, and the fit of its first fold."""
    method, data = methods.get(name), config.data
    pool = windows.pool(
        recordings,
        window=data.window,
        windows_per_class=data.windows_per_class or _count(recordings, data.window),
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
    found = validation.run(name, config.method, pool, like)
    kept = found.fits[-1]
    summary = found.figures | {
        "chosen": {k: v for k, v in kept.chosen.items() if isinstance(v, int | float)},
        "notes": notes.on_folds(pool, found, sees_level=method.sees_level),
    }
    return replace(found.model, summary=summary), found.fits[0]


def _window(name: str, recordings: Sequence[Recording]) -> int:
    window = methods.get(name).window
    if isinstance(window, int):
        return window
    # A recording without a rate is refused later, by name.
    timed = [(r.sample_rate_hz, len(r.signal)) for r in recordings if r.sample_rate_hz] or [(1, 1)]
    lowest = min(rate for rate, _ in timed)
    wanted = window(lowest, int(min(samples * lowest / rate for rate, samples in timed)))
    # With many channels or classes, a shorter window leaves room for enough of them.
    fewest = _series(recordings) * _FEWEST_PER_CLASS
    while wanted > 1024 and wanted * fewest > 4 * _VALUES:
        wanted //= 2
    return wanted


def _series(recordings: Sequence[Recording]) -> int:
    """Return the number of classes times that of the channels."""
    channels = max((len(recording.channels) for recording in recordings), default=1)
    return channels * max(1, len({recording.label for recording in recordings}))


def _count(recordings: Sequence[Recording], window: int) -> int:
    """Give every class as many windows, and about the same work to any number of channels."""
    classes, values = len({r.label for r in recordings}) or 1, window * _series(recordings)
    wanted = max(_FEWEST_PER_CLASS, min(_MOST // classes, _VALUES // values))
    return max(5, min(wanted, windows.MAX_VALUES // 2 // values))
