"""What a paper's experiment is made of: its settings, its inputs, its protocol and its findings."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from bdx import methods
from bdx.bench.runs import job_on
from bdx.bench.statistics import ByRun
from bdx.core.errors import BdxError, require, require_choice
from bdx.core.recording import Recording
from bdx.core.settings import override
from bdx.heads.attributes import Classes
from bdx.methods.recipe import Fit, Job, TrainingConfig
from bdx.papers.comparison import Row
from bdx.papers.rivals import networks
from bdx.papers.rivals.contest import Budget, Contest, Fitter, Network, Rival
from bdx.pipeline import protocols, sources, windows
from bdx.pipeline.pieces import Pieces
from bdx.pipeline.protocols import Plan
from bdx.pipeline.sources import DataConfig
from bdx.pipeline.windows import Dataset
from bdx.readers.manifest import Inputs
from bdx.report.page import Picture, Table
from bdx.training.journal import Journal
from bdx.training.placement import PlacementConfig

MAX_RUNS = 1000


@dataclass(frozen=True)
class PaperData:
    """Which recordings to use, and how to cut them.

    Attributes:
        window: Samples per window.
        windows_per_class: In the three parts together; for each load, if each has its own model.
        loads: CWRU's loads, in hp.
    """

    window: int
    windows_per_class: int
    loads: tuple[int, ...] = (1, 2, 3)

    def __post_init__(self) -> None:
        known = set(self.loads) & {0, 1, 2, 3}
        require(0 < len(known) == len(self.loads), "data.loads", self.loads, "some of 0, 1, 2, 3")
        count = self.windows_per_class
        require(count >= 10, "data.windows_per_class", count, "at least 10")


@dataclass(frozen=True)
class PaperConfig:
    """All settings of a reproduction.

    Attributes:
        method: The method's config.
        data: The recordings and their windows.
        runs: Repeats with other initial weights; for mlzsl, draws of the unseen classes.
        scale: The preset that these settings started from: "quick" or "paper".
        protocol: How to split: "blocked", or "paper", which leaks.
        as_published: Also run the paper's own variant, where `method` departs from it.
        baselines: Also run the paper's rivals, its ablations among them.
        rivals: What each rival may spend.
        placement: How the networks are spread over the machine.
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


class Experiment(NamedTuple):
    """All that a protocol needs in order to run one variant of its method.

    Attributes:
        config: The settings.
        recordings: The labelled recordings.
        seed: Fixes the split, the initial weights and the batches.
        journal: Keeps finished work, and reports progress.
        rivals: The models to compare the method with, by their keys in result.json.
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
        """Split recordings into training, validation and test windows, by their three `shares`."""
        pieces = self._pieces(recordings, by_load=False)
        return self._dataset(pieces, self._plan(pieces, range(len(pieces.recordings)), shares))

    def cut_by_load(self, shares: Sequence[float]) -> dict[str, Dataset]:
        """Return a data set for each operating condition. They share their pieces."""
        pieces = self._pieces(self.recordings, by_load=True)
        loads = list(map(_load_of, pieces.recordings))
        plans = {}
        for load in dict.fromkeys(loads):
            at_load = [piece for piece, other in enumerate(loads) if other == load]
            plans[load] = self._plan(pieces, at_load, shares)
        if len({protocols.labels_of(pieces, plan.stretches.train) for plan in plans.values()}) > 1:
            raise BdxError(
                "The conditions differ in their labels. Give each the same ones, or drop the "
                "manifest's condition column."
            )

        # A model may be scored at every load, and recordings at two loads may share samples.
        tests = [stretch for plan in plans.values() for stretch in plan.stretches.test]
        datasets = {}
        for load, plan in plans.items():
            if plan.kind != "shuffled":
                window = self.config.data.window
                apart = protocols.kept_apart(
                    pieces, plan.stretches, window=window, other_tests=tests
                )
                plan = plan._replace(stretches=apart)
            datasets[load] = self._dataset(pieces, plan)
        return datasets

    def job(
        self, datasets: Sequence[Dataset], *, runs: int, attributes: Sequence[Classes] = ()
    ) -> Job:
        """Return the job of training `runs` classifiers on each data set."""
        classes = len(datasets[0].classes)
        job = job_on(
            datasets, classes=classes, journal=self.journal, placement=self.config.placement
        )
        return replace(job, runs=runs, seed=self.seed, attributes=attributes)

    def contest(self, job: Job, training: TrainingConfig, fits: Sequence[Fit]) -> Contest:
        """Return what the rivals need to know of the method's `job` and its `fits`."""
        return Contest(
            job=job,
            budget=self.config.rivals,
            config=self.config.method,
            training=training,
            fits=fits,
            title=self.title,
        )

    def _pieces(self, recordings: Sequence[Recording], *, by_load: bool) -> Pieces:
        return windows.pieces_of(
            recordings,
            window=self.config.data.window,
            windows_per_class=self.config.data.windows_per_class,
            vet=self.vet,
            once_per_condition=by_load,
        )

    def _plan(self, pieces: Pieces, among: Iterable[int], shares: Sequence[float]) -> Plan:
        return protocols.plan(
            self.config.protocol,
            pieces,
            among,
            window=self.config.data.window,
            windows_per_class=self.config.data.windows_per_class,
            seed=self.seed,
            shares=shares,
        )

    def _dataset(self, pieces: Pieces, plan: Plan) -> Dataset:
        scaling = "centred" if self.vet else "dataset"
        return windows.as_planned(pieces, plan, window=self.config.data.window, scaling=scaling)


@dataclass(frozen=True, kw_only=True)
class Findings:
    """What a protocol found for one variant of its method.

    Attributes:
        by_run: Each metric's value in each of the method's runs.
        rows: The method's row of the comparison, and then each rival's.
        datasets: Those that the models trained on, by the name of their load or draw.
        sections: The paper's own tables and pictures.
        epochs: How long the method's networks trained.
        facts: Those fields of `result.Details` that only this paper has.
    """

    by_run: ByRun
    rows: Mapping[str, Row]
    datasets: Mapping[str, Dataset]
    sections: Sequence[Picture | Table]
    epochs: float
    facts: Mapping[str, Any] = field(default_factory=dict)

    @property
    def method(self) -> Row:
        """The row of the paper's own method."""
        return next(iter(self.rows.values()))

    @property
    def first_dataset(self) -> Dataset:
        """It stands for all in the notes on the split."""
        return next(iter(self.datasets.values()))


class Minutes(NamedTuple):
    """How long an experiment takes on two cores."""

    alone: float
    with_rivals: float


class Paper(NamedTuple):
    """A paper's experiment. Each paper's module has one, called `PAPER`.

    Attributes:
        title: Heads the report.
        published: The method's published figures, by metric.
        presets: The settings at each scale.
        minutes: How long each scale takes.
        recordings: Returns the recordings to use.
        run: The protocol, which trains, scores and draws.
        rivals: Returns the paper's rivals if the config asks for them, and the user's networks.
        departure: How the presets depart from the paper, in words.
        published_settings: The changes that give the paper's own variant.
        published_runs: That variant runs at most so often.
        ablations: Returns the rivals that stand for the ablations which a method's config sets.
        uses_its_data: Tells whether these inputs give the data set that the paper used.
        average: How the runs become one figure, in words.
    """

    title: str
    published: Mapping[str, float]
    presets: Mapping[str, PaperConfig]
    minutes: Mapping[str, Minutes]
    recordings: Callable[[PaperConfig, Inputs], list[Recording]]
    run: Callable[[Experiment], Findings]
    rivals: Callable[[PaperConfig, Mapping[str, Network]], Mapping[str, Rival]]
    departure: str = ""
    published_settings: Mapping[str, Any] = {}
    published_runs: int = MAX_RUNS
    ablations: Callable[[Any], Sequence[Rival]] = lambda method: ()
    uses_its_data: Callable[[PaperConfig, Inputs], bool] = lambda _, inputs: inputs.data is None
    average: str = "the mean and the standard deviation of the runs"

    def departs(self, config: PaperConfig) -> bool:
        """Tell whether `config` differs from the paper's own variant."""
        return override(config, self.published_settings) != config


def recordings(
    config: PaperConfig, inputs: Inputs, *, source: str = "cwru", labels: Sequence[str] = ()
) -> list[Recording]:
    """Return the user's recordings, or else the classes `labels` of the data set `source`."""
    data = DataConfig(source, cwru_loads=config.data.loads)
    return sources.recordings(data, inputs, labels=labels)


def loads_of(recordings: Sequence[Recording]) -> list[str]:
    """Return the operating conditions, in the order of their first recordings."""
    return list(dict.fromkeys(map(_load_of, recordings)))


def choose_rivals(
    config: PaperConfig,
    user_networks: Mapping[str, Network],
    *,
    published: Mapping[str, Rival],
    fitter_of: Callable[[Network], Fitter] = networks.tuned,
) -> dict[str, Rival]:
    """Return the rivals of one run, by their keys in result.json.

    Args:
        config: Its `baselines` says whether the paper's rivals take part.
        user_networks: These always take part, after the paper's.
        published: The paper's rivals.
        fitter_of: Says how a user's network is trained.
    """
    taken = user_networks.keys() & {*published, *methods.NAMES}
    if taken:
        raise BdxError(f"networks: the name {min(taken)!r} is one of the paper's. Choose another.")
    rivals = dict(published) if config.baselines else {}
    for name, build in user_networks.items():
        rivals[name] = Rival(name, fitter_of(build), resumable=False)
    return rivals


def _load_of(recording: Recording) -> str:
    return recording.condition or "all"
