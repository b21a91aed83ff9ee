"""Training on a user's own recordings: one model to measure, and one on everything to keep."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from bdx import methods, metrics
from bdx.datasets import windows
from bdx.datasets.preprocessing import SCALINGS
from bdx.errors import require, require_choice, require_seed
from bdx.experiments import notes
from bdx.experiments.settings import flatten
from bdx.heads import attributes
from bdx.methods.recipe import Job, tasks_of
from bdx.model import Model
from bdx.recording import Recording
from bdx.training import runtime
from bdx.training.journal import Journal
from bdx.training.placement import PlacementConfig

_VALUES = 2**24  # in all windows together, unless that leaves a class too few
_MOST, _FEWEST_PER_CLASS = 8000, 100  # windows


@dataclass(frozen=True)
class WindowsConfig:
    """How the recordings are cut. A `window` or a count of 0 is chosen to suit them."""

    window: int = 0  # samples
    windows_per_class: int = 0
    scaling: str = "dataset"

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
    """Return the model of all `recordings`. Its summary has the held-out figures of its twin."""
    started, method = started or time.monotonic(), methods.get(name)
    require_seed(seed)
    window = config.data.window or method.window
    method.check_window(window)
    dataset = windows.build(
        recordings,
        protocol="grouped",
        window=window,
        windows_per_class=config.data.windows_per_class or _count(recordings, window),
        scaling=config.data.scaling,
        seed=seed,
    )
    runtime.cache_compilations()
    tasks, classes = tasks_of(dataset), len(dataset.classes)
    described = [attributes.describe(recordings) if method.learns_attributes else {}] * len(tasks)
    job = Job(tasks, classes, 1, seed, True, described, journal, config.placement)
    measured, kept = method.complete(config.method, job)

    predicted = measured.classifier.probabilities(dataset.test.windows).argmax(1)
    counts = metrics.confusion(dataset.test.labels, predicted, classes)
    summary = metrics.summarize(counts, dataset.classes) | {
        "method": name,
        "split": dataset.split,
        "recordings": len(recordings),
        "chosen": {k: v for k, v in kept.chosen.items() if isinstance(v, int | float)},
        "notes": notes.on_model(dataset),
        "seed": seed,
        "config": flatten(replace(config, data=replace(config.data, window=window))),
    }
    from bdx.report import models  # Matplotlib is slow to load, and bad input needs none.

    report = models.training(summary, dataset.preprocessing, measured.steps, measured.accuracy)
    summary["seconds"] = round(time.monotonic() - started, 2)
    facts = dataset.classes, dataset.preprocessing, dataset.digests, summary, report
    return Model(name, kept.classifier, *facts)


def _count(recordings: Sequence[Recording], window: int) -> int:
    """Give every class as many windows, and about the same work to any number of channels."""
    per_label = Counter(recording.label for recording in recordings)
    channels = max((len(recording.channels) for recording in recordings), default=1)
    total = min(_MOST, _VALUES // (window * channels))
    return max(_FEWEST_PER_CLASS, total // max(len(per_label), 1))
