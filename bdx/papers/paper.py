"""What the papers' protocols share."""

import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from bdx import methods
from bdx.core import metrics
from bdx.core.errors import BdxError, require, require_choice
from bdx.core.recording import Recording
from bdx.methods.recipe import Fit, Job, TrainingConfig, tasks_of
from bdx.papers.comparison import Row, Scores
from bdx.papers.rivals import networks
from bdx.papers.rivals.contest import Budget, Contest, Network, Rival
from bdx.pipeline import windows
from bdx.pipeline.windows import Dataset, Part
from bdx.readers import manifest
from bdx.readers.manifest import Inputs
from bdx.report import plots
from bdx.report.page import Picture, Table
from bdx.report.tables import Interval, Mean
from bdx.training.journal import Journal
from bdx.training.placement import PlacementConfig

MAX_RUNS = 1000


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
        baselines: Also run the paper's comparison models and ablations, on the budget `rivals`.
    """

    method: Any
    data: PaperData
    runs: int
    scale: str = "quick"
    protocol: str = "blocked"
    as_published: bool = True
    baselines: bool = False
    rivals: Budget = Budget()
    placement: PlacementConfig = PlacementConfig()

    def __post_init__(self) -> None:
        require(1 <= self.runs <= MAX_RUNS, "runs", self.runs, f"from 1 to {MAX_RUNS}")
        require_choice("protocol", self.protocol, ("blocked", "paper"))


class Setting(NamedTuple):
    """One variant of an experiment, ready to run.

    Attributes:
        title: What to call the method, if the config makes an ablation of it.
        on_paper_data: Only then may published figures stand beside the results.
        vet: The recordings are a user's own. They lose their offsets and idle stretches, and
            samples that they share stay within one part.
    """

    config: PaperConfig
    recordings: Sequence[Recording]
    seed: int
    journal: Journal
    rivals: Mapping[str, Rival] = {}
    title: str = ""
    on_paper_data: bool = False
    vet: bool = False

    def quoting(self, published: str) -> str:
        """Return a caption's sentence about the paper's results, or nothing on other data."""
        return published if self.on_paper_data else ""

    def cut(self, recordings: Sequence[Recording], shares: Sequence[float]) -> Dataset:
        """Split recordings into training, validation and test windows."""
        return windows.build(
            recordings,
            protocol=self.config.protocol,
            window=self.config.data.window,
            windows_per_class=self.config.data.windows_per_class,
            scaling="centred" if self.vet else "dataset",
            vet=self.vet,
            seed=self.seed,
            shares=shares,
        )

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

    def contest(self, job: Job, training: TrainingConfig, fits: Sequence[Fit]) -> Contest:
        """Return what the rivals need to know of the method's `job` and its `fits`."""
        return Contest(job, self.config.rivals, self.config.method, training, fits, self.title)


@dataclass(frozen=True)
class Findings:
    """What one variant gave.

    Attributes:
        scores: Each metric's value in each of the method's runs.
        rows: The method's, and then each rival's.
        dataset: One of those used, for the notes on the split.
        facts: Further entries of result.json.
    """

    scores: Mapping[str, Any]
    rows: Mapping[str, Row]
    dataset: Dataset
    sections: Sequence[Picture | Table]
    facts: Mapping[str, Any] = field(default_factory=dict)

    @property
    def method(self) -> Row:
        """The row of the paper's own method."""
        return next(iter(self.rows.values()))


class Paper(NamedTuple):
    """A paper's experiment.

    Attributes:
        minutes: How long each scale takes on two cores: alone, and with the baselines.
        rivals: Returns the comparison models, if the config asks for them, and the user's own.
        departure: How the presets depart from the paper, in words.
        undo: The settings that give the paper's own variant.
        variant_runs: That variant runs at most so often.
        ablations: Returns the rows of the ablations that the method's config switches on.
        is_its_data: Tells whether these inputs give the paper's own data set.
        average: How the runs become one figure, in words.
    """

    title: str
    published: Mapping[str, float]
    presets: Mapping[str, PaperConfig]
    minutes: Mapping[str, tuple[float, float]]
    recordings: Callable[[PaperConfig, Inputs], list[Recording]]
    run: Callable[[Setting], Findings]
    rivals: Callable[[PaperConfig, Mapping[str, Network]], Mapping[str, Rival]]
    departure: str = ""
    undo: Mapping[str, Any] = {}
    variant_runs: int = MAX_RUNS
    ablations: Callable[[Any], Sequence[Rival]] = lambda method: ()
    is_its_data: Callable[[PaperConfig, Inputs], bool] = lambda config, inputs: inputs.data is None
    average: str = "the mean and the standard deviation of the runs"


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


def confusions(fits: Sequence[Fit], parts: Sequence[Part]) -> np.ndarray:
    """Return `[fit, true, predicted]`, each on its own task's part."""
    distinct = {id(fit): fit for fit in fits}  # An SVM's runs are one fit.
    found = {key: confusion(fit, parts[fit.task]) for key, fit in distinct.items()}
    return np.array([found[id(fit)] for fit in fits])


def over_runs(values: Any, *, percent: bool = True) -> Mean:
    """Return the mean of some runs' fractions, and their sample deviation if there are several."""
    spread = statistics.stdev(map(float, values)) if len(values) > 1 else None
    return Mean(float(np.mean(values)), spread, percent)


def with_interval(values: Sequence[float]) -> Mean:
    """Return `over_runs` of independent draws' fractions, with Student's 95% interval."""
    mean = over_runs(values)
    if mean.spread is None:
        return mean
    margin = float(stats.t.ppf(0.975, len(values) - 1)) * mean.spread / len(values) ** 0.5
    interval = Interval(max(0.0, mean.value - margin), min(1.0, mean.value + margin))
    return mean._replace(interval=interval)


def means(by_run: Mapping[str, Any]) -> Scores:
    """Apply `over_runs` to each metric."""
    return {name: over_runs(values) for name, values in by_run.items()}


def with_own(
    config: PaperConfig,
    baselines: Mapping[str, Rival],
    own: Mapping[str, Network],
    fitting: Callable[[Network], Callable[[Contest], list[Fit]]] = networks.tuned,
) -> dict[str, Rival]:
    """Return the baselines if the config asks for them, and then the user's networks."""
    if taken := own.keys() & {*baselines, *methods.NAMES}:
        raise BdxError(f"networks: the name {min(taken)!r} is one of the paper's. Choose another.")
    added = {name: Rival(name, fitting(build), kept=False) for name, build in own.items()}
    return {**(baselines if config.baselines else {}), **added}


def _curves(rows: Mapping[str, Row], what: str, epochs: float) -> dict[str, plots.Curve]:
    """Return the `accuracy` or the `loss` of each model's first run, if it has a network."""
    firsts: dict[object, tuple[str, Fit]] = {}
    for row in (row for row in rows.values() if row.fits):
        # An ablation of the head has the method's own network, whose curve it would hide.
        firsts.setdefault(tuple(row.fits[0].loss), (row.rival.title, row.fits[0]))
    return {
        title: by_epoch(fit, getattr(fit, what), fit.chosen.get("epochs", epochs))
        for title, fit in firsts.values()
        if fit.steps and fit.learns_features
    }


def losses(rows: Mapping[str, Row], epochs: float, caption: str) -> Picture:
    """Show each network's training loss."""
    figure = plots.curves(_curves(rows, "loss", epochs), "epoch", "loss", log=True)
    return Picture("Training loss", caption, figure)


def learning(rows: Mapping[str, Row], epochs: float) -> Picture:
    """Show each network's validation accuracy."""
    figure = plots.accuracy_curves(_curves(rows, "accuracy", epochs), "epoch")
    return Picture("Accuracy by epoch", "Each network's first run, under a softmax layer.", figure)


def by_epoch(fit: Fit, values: Sequence[float], epochs: float) -> tuple[list[float], list[float]]:
    """Return one of a fit's curves over epochs, of which it trained `epochs`."""
    return [epochs * step / fit.steps[-1] for step in fit.steps], list(values)
