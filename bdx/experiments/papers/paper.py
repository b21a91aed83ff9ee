"""What the papers' protocols share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import numpy as np

from bdx import metrics
from bdx.datasets import manifest, windows
from bdx.datasets.manifest import Inputs
from bdx.datasets.windows import Dataset, Part
from bdx.errors import BdxError, require, require_choice
from bdx.methods.recipe import Fit, Job, tasks_of
from bdx.recording import Recording
from bdx.report.page import Picture, Table
from bdx.training.journal import Journal
from bdx.training.placement import PlacementConfig


@dataclass(frozen=True)
class PaperData:
    """Which recordings to use, and how to cut them. `loads` are CWRU's, in hp."""

    window: int  # samples
    windows_per_class: int  # and load
    loads: tuple[int, ...] = (1, 2, 3)

    def __post_init__(self) -> None:
        distinct = 0 < len(set(self.loads) & {0, 1, 2, 3}) == len(self.loads)
        require(distinct, "data.loads", self.loads, "some of 0, 1, 2, 3")
        count = self.windows_per_class
        require(count >= 10, "data.windows_per_class", count, "at least 10")


@dataclass(frozen=True)
class PaperConfig:
    """All settings of a reproduction.

    Attributes:
        method: The method's own config.
        runs: Repeats with other initial weights; for mlzsl, draws of the unseen classes.
        as_published: Also run the paper's own variant, where `method` departs from it.
    """

    method: Any
    data: PaperData
    runs: int
    scale: str = "quick"
    protocol: str = "blocked"
    as_published: bool = True
    placement: PlacementConfig = PlacementConfig()

    def __post_init__(self) -> None:
        require(1 <= self.runs <= 1000, "runs", self.runs, "from 1 to 1000")
        require_choice("protocol", self.protocol, ("blocked", "paper"))


class Setting(NamedTuple):
    """One variant of an experiment, ready to run."""

    config: PaperConfig
    recordings: Sequence[Recording]
    seed: int
    journal: Journal

    def cut(self, recordings: Sequence[Recording], shares: Sequence[float]) -> Dataset:
        """Split recordings into training, validation and test windows."""
        data, protocol = self.config.data, self.config.protocol
        sizes: dict[str, Any] = {"window": data.window, "windows_per_class": data.windows_per_class}
        return windows.build(recordings, protocol=protocol, seed=self.seed, shares=shares, **sizes)

    def by_load(self, shares: Sequence[float]) -> dict[str, Dataset]:
        """Return a data set for each operating condition."""
        datasets = {
            load: self.cut([r for r in self.recordings if (r.condition or "all") == load], shares)
            for load in loads(self.recordings)
        }
        kinds = {
            (d.classes, d.train.windows.shape[1:], round(d.preprocessing.sample_rate_hz))
            for d in datasets.values()
        }
        if len(kinds) > 1:
            raise BdxError(
                "The conditions differ in their labels, channels or sample rates. Give each the "
                "same ones, or drop the manifest's condition column."
            )
        return datasets

    def job(self, datasets: Sequence[Dataset], runs: int, **options: Any) -> Job:
        """Return the job of training `runs` classifiers on each data set."""
        tasks, classes = [tasks_of(dataset)[0] for dataset in datasets], len(datasets[0].classes)
        shared = {"journal": self.journal, "placement": self.config.placement, **options}
        return Job(tasks, classes, runs, self.seed, **shared)


@dataclass(frozen=True)
class Findings:
    """What one variant gave.

    Attributes:
        scores: Each metric's value in each run.
        dataset: One of those used, for the notes on the split.
        fit: One of the classifiers, for its size.
        facts: Further entries of result.json.
        means: Metrics that are not the plain mean of their scores.
    """

    scores: Mapping[str, Any]
    dataset: Dataset
    fit: Fit
    sections: Sequence[Picture | Table]
    facts: Mapping[str, Any] = field(default_factory=dict)
    means: Mapping[str, float] = field(default_factory=dict)

    @property
    def metrics(self) -> dict[str, float]:
        """Each metric over all runs."""
        return {k: float(self.means.get(k, np.mean(runs))) for k, runs in self.scores.items()}

    @property
    def spread(self) -> dict[str, float | None]:
        """Each metric's standard deviation between runs."""
        return {name: deviation(runs) for name, runs in self.scores.items()}

    @property
    def parameters(self) -> int:
        """How many the network trains."""
        return sum(map(np.size, jax.tree.leaves(self.fit.classifier.variables["params"])))


class Paper(NamedTuple):
    """A paper's experiment.

    Attributes:
        minutes: How long each scale takes on two cores.
        departure: How the presets depart from the paper, in words.
        undo: The settings that give the paper's own variant.
    """

    title: str
    published: Mapping[str, float]
    presets: Mapping[str, PaperConfig]
    minutes: Mapping[str, float]
    recordings: Callable[[PaperConfig, Inputs], list[Recording]]
    run: Callable[[Setting], Findings]
    departure: str = ""
    undo: Mapping[str, Any] = {}


def cwru_or_own(config: PaperConfig, inputs: Inputs, labels: Sequence[str] = ()) -> list[Recording]:
    """Return the user's own recordings, or else these of CWRU's ten classes; all by default."""
    if inputs.data is not None:
        return manifest.load(inputs.data, inputs.given)
    from bdx.datasets import cwru

    names = cwru.file_names(config.data.loads, labels or cwru.TEN_CLASSES)
    return cwru.Cwru.load(names, inputs.data_dir, inputs.given.channels)


def loads(recordings: Sequence[Recording]) -> list[str]:
    """Return the operating conditions, in the order of their first recordings."""
    return list(dict.fromkeys(recording.condition or "all" for recording in recordings))


def confusion(fit: Fit, test: Part) -> np.ndarray:
    """Return a classifier's counts `[true, predicted]` on a part."""
    probabilities = fit.classifier.probabilities(test.windows)
    return metrics.confusion(test.labels, probabilities.argmax(1), probabilities.shape[1])


def deviation(values: Any) -> float | None:
    """Return the sample standard deviation; None of one value."""
    return float(np.std(values, ddof=1)) if len(values) > 1 else None


def percent(mean: float, spread: float | None = None) -> str:
    """Write fractions as "99.50% ± 0.20"."""
    return f"{mean:.2%}" + ("" if spread is None else f" ± {100 * spread:.2f}")


def over_runs(values: Any) -> str:
    """Write the mean and the deviation of some runs' fractions."""
    return percent(float(np.mean(values)), deviation(values))


def by_epoch(fit: Fit, values: Sequence[float], epochs: float) -> tuple[list[float], list[float]]:
    """Return one of a fit's curves over epochs, of which it trained `epochs`."""
    return [epochs * step / fit.steps[-1] for step in fit.steps], list(values)
