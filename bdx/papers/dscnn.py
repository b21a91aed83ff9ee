"""The protocol of dscnn: four optimisers at equal budgets, then the improved PSO's network."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from bdx import datasets
from bdx.bench import scoring, statistics
from bdx.core.errors import require_choice
from bdx.core.recording import Recording
from bdx.methods.dscnn import SpaceConfig
from bdx.methods.recipe import Fit, TrainingConfig
from bdx.nets.comparison import MultilayerPerceptron, Recurrent
from bdx.papers import comparison, curves, paper
from bdx.papers.paper import Experiment, Findings, Minutes, Paper, PaperConfig, PaperData
from bdx.papers.rivals import networks, pipelines
from bdx.papers.rivals.contest import Budget, Rival
from bdx.pipeline.sources import DataConfig
from bdx.pipeline.splits import SHARES
from bdx.pipeline.windows import Dataset
from bdx.readers.manifest import Inputs
from bdx.report import plots, tables
from bdx.report.page import Picture, Table
from bdx.signal import modes
from bdx.swarm import trials
from bdx.swarm.loop import Search
from bdx.swarm.swarm import SwarmConfig
from bdx.swarm.trials import Progress, Trial
from bdx.tuning import search as search_job
from bdx.tuning import snapshots
from bdx.tuning.config import PRESETS, SearchConfig, StepsConfig

_METHODS_OPTIMIZER = "improved_pso"
_OPTIMIZERS = (_METHODS_OPTIMIZER, "pso", "ga", "firefly")  # those that the paper compares
_PUBLISHED_SETTLING = {"improved_pso": "40", "pso": "73"}  # iterations
_DENSE_WIDTHS = (1536, 768, 384, 96)
_RIVALS = {
    "dense": Rival(
        "Dense network",
        networks.tuned(partial(MultilayerPerceptron, widths=_DENSE_WIDTHS)),
        ranked_below=["dscnn", "lstm"],
    ),
    "dbn": Rival(
        "Deep belief network",
        networks.belief_network(_DENSE_WIDTHS),
        ranked_below=["dscnn", "lstm"],
    ),
    "lstm": Rival(
        "LSTM",
        networks.tuned(partial(Recurrent, frame=32, widths=(64, 64, 64), dense_widths=(64,))),
        ranked_below=["dscnn"],
    ),
    "vmd_svm": Rival(
        "VMD entropy, PSO-SVM",
        pipelines.with_svm(modes.vmd_entropies),
        ranked_below=["dscnn", "lstm"],
        needs=["pysdkit", "joblib"],
    ),
}
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Config:
    """The improved PSO's search, whose budget the other optimisers get too.

    Attributes:
        swarm: Its size and its iterations.
        train: How long each candidate and the winner train.
        fitness_windows: At most this many validation windows score a candidate.
        space: The ranges of the widths and of the learning rate.
        source: "seu", "cwru", or "auto" for whichever of them `--data_dir` holds.
    """

    swarm: SwarmConfig
    train: StepsConfig
    fitness_windows: int
    space: SpaceConfig = SpaceConfig()
    source: str = "auto"

    def __post_init__(self) -> None:
        require_choice("method.source", self.source, ("auto", "seu", "cwru"))


class _Searched(NamedTuple):
    """One optimiser's finished search."""

    search: Search
    winner: Trial
    best_fitness: np.ndarray  # [iteration], the best so far

    def settled_at(self) -> int:
        """Return the iteration by which 99% of the improvement is made."""
        remaining = self.best_fitness - self.best_fitness[-1]
        return 1 + int(np.argmax(remaining <= 0.01 * remaining[0]))


class _Counts(NamedTuple):
    """One model's counts `[run, true, predicted]` on two parts."""

    test: np.ndarray
    validation: np.ndarray

    def by_run(self) -> statistics.ByRun:
        return {
            "accuracy": scoring.accuracies(self.test),
            "validation_accuracy": scoring.accuracies(self.validation),
        }


def run(experiment: Experiment) -> Findings:
    """Search with each optimiser, then train and score the improved PSO's winner."""
    config = experiment.config
    dataset = experiment.cut(experiment.recordings, SHARES)
    searches = {optimizer: _search(experiment, dataset, optimizer) for optimizer in _OPTIMIZERS}

    search, winner, _ = searches[_METHODS_OPTIMIZER]
    train = config.method.train
    job = experiment.job([dataset], runs=config.runs)
    fits = search_job.train_winner(search, winner, train.final_steps, job)
    epochs = train.final_steps * train.batch_size / len(dataset.train.labels)
    training = TrainingConfig(
        epochs=math.ceil(epochs), batch_size=train.batch_size, learning_rate=1e-3
    )
    rows = comparison.run(
        experiment.contest(job, training, fits),
        "dscnn",
        experiment.rivals,
        count=partial(_count, dataset=dataset),
        average=lambda counts: statistics.means(counts.by_run()),
    )
    counts = rows["dscnn"].counts

    test = dataset.test
    features = fits[0].classifier.features(test.windows)
    confusion = plots.confusion_matrix(counts.test.sum(0), dataset.classes)
    sections: list[Picture | Table] = [
        _optimizers_table(searches, experiment),
        _fitness_picture(searches),
        curves.accuracy_picture(rows, epochs),
        plots.tsne_picture("pooled features", features, test.labels, dataset.classes, dimensions=3),
        Picture("Confusion matrix", "Summed over the runs.", confusion),
    ]
    best = search.member(winner.position)
    return Findings(
        by_run=counts.by_run(),
        rows=rows,
        datasets={"all": dataset},
        sections=sections,
        epochs=round(epochs, 2),
        facts={"best": {**best.widths, "learning_rate": best.learning_rate}},
    )


def _search(experiment: Experiment, dataset: Dataset, optimizer: str) -> _Searched:
    """Run or resume one optimiser, with as many evaluations an iteration as the improved PSO."""
    method = experiment.config.method
    swarm = replace(method.swarm, optimizer=_METHODS_OPTIMIZER)
    if optimizer == _METHODS_OPTIMIZER:
        journal = experiment.journal.within(optimizer)
    else:
        swarm = replace(swarm, optimizer=optimizer, size=swarm.per_iteration)
        journal = experiment.journal.apart(optimizer)  # Its time is not the method's.
    config = SearchConfig(
        data=DataConfig(
            window=experiment.config.data.window, fitness_windows=method.fitness_windows
        ),
        space=method.space,
        swarm=swarm,
        train=method.train,
        placement=experiment.config.placement,
    )
    search = search_job.build(config, dataset, experiment.seed)

    resumed = snapshots.restore(journal.folder) if journal.folder else Progress()
    for iteration in range(1, resumed.iteration + 1):
        journal.for_tuning().mark(f"tuning {iteration}")  # This recalls the time that it took.
    progress = resumed
    for progress in search.run(resumed):
        journal.for_tuning().mark(f"tuning {progress.iteration}")
        if journal.folder:
            snapshots.save(journal.folder, progress)
        experiment.journal.report(optimizer, progress.iteration / swarm.iterations)
    experiment.journal.report(optimizer, 1)

    leaders = []
    for iteration in range(progress.trials[-1].iteration + 1):
        so_far = [trial for trial in progress.trials if trial.iteration <= iteration]
        leader = trials.best(so_far, search.fitness)
        if leader:
            leaders.append(leader)
    best_fitness = np.array([search.fitness(leader.errors) for leader in leaders])
    return _Searched(search, winner=leaders[-1], best_fitness=best_fitness)


def _count(fits: Sequence[Fit], dataset: Dataset) -> _Counts:
    [[test, validation]] = scoring.confusions(fits, [[dataset.test, dataset.validation]])
    return _Counts(test, validation)


def _optimizers_table(searches: Mapping[str, _Searched], experiment: Experiment) -> Table:
    header = ["Optimiser", "Stem", "Block", "Learning rate", "Best fitness", "Settled at"]
    if experiment.on_paper_data:
        header.append("Published")
    rows = []
    for optimizer, searched in searches.items():
        member = searched.search.member(searched.winner.position)
        row = [
            optimizer,
            *member.widths.values(),
            tables.significant(member.learning_rate, digits=3),
            tables.significant(searched.best_fitness[-1], digits=4),
            searched.settled_at(),
        ]
        if experiment.on_paper_data:
            row.append(_PUBLISHED_SETTLING.get(optimizer, ""))
        rows.append(row)
    caption = (
        "One search each. It has settled at the iteration by which 99% of its improvement is made."
    )
    caption += experiment.quoting(" The paper finds widths of 24 and 46, and a rate of 0.000135.")
    return Table("The optimisers", header, rows, caption)


def _fitness_picture(searches: Mapping[str, _Searched]) -> Picture:
    lines = {}
    for optimizer, searched in searches.items():
        iterations = range(1, len(searched.best_fitness) + 1)
        lines[optimizer] = (iterations, searched.best_fitness)
    return Picture(
        "Best fitness by iteration",
        "Every optimiser has as many evaluations in an iteration.",
        plots.curves(lines, "iteration", "fitness (lower is better)"),
    )


def _source(config: PaperConfig, inputs: Inputs) -> str:
    """Return the public data set to use. It is SEU, as in the paper, unless CWRU replaces it."""
    if config.method.source != "auto":
        return config.method.source
    found = datasets.found_in(inputs.data_dir) if inputs.data_dir else []
    if "cwru" in found and "seu" not in found:
        return "cwru"
    return "seu"


def _recordings(config: PaperConfig, inputs: Inputs) -> list[Recording]:
    source = _source(config, inputs)
    if inputs.data is None:
        _log.info("The data set is %s.", source.upper())
    return paper.recordings(config, inputs, source=source)


def _uses_seu(config: PaperConfig, inputs: Inputs) -> bool:
    return inputs.data is None and _source(config, inputs) == "seu"


PAPER = Paper(
    title="A dual-scale CNN, tuned by an improved particle swarm",
    published={},
    presets={
        "quick": PaperConfig(
            method=Config(
                swarm=SwarmConfig(size=3, iterations=5),
                train=StepsConfig(steps=100, checkpoints=5, final_steps=1800),
                fitness_windows=256,
            ),
            data=PaperData(window=1024, windows_per_class=600),
            runs=2,
        ),
        "paper": PaperConfig(
            method=Config(
                swarm=PRESETS["seu"].swarm, train=PRESETS["seu"].train, fitness_windows=1025
            ),
            data=PaperData(window=1024, windows_per_class=1024),
            runs=2,
            scale="paper",
            rivals=Budget(runs=2, rates=7, svm_rounds=10, large_epochs=20),
        ),
    },
    minutes={
        "quick": Minutes(alone=1, with_rivals=4),
        "paper": Minutes(alone=900, with_rivals=915),
    },
    recordings=_recordings,
    run=run,
    rivals=partial(paper.choose_rivals, published=_RIVALS),
    uses_its_data=_uses_seu,
)
