"""dscnn: the four optimisers at equal budgets, and the network that the improved PSO finds."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from bdx.core import files, metrics
from bdx.core.errors import require_choice
from bdx.core.recording import Recording
from bdx.methods.dscnn import SpaceConfig
from bdx.methods.recipe import Fit, TrainingConfig
from bdx.nets.comparison import Perceptron, Recurrent
from bdx.papers import comparison, paper
from bdx.papers.paper import Findings, Paper, PaperConfig, PaperData, Setting
from bdx.papers.rivals import networks, pipelines
from bdx.papers.rivals.contest import Budget, Rival
from bdx.pipeline import sources
from bdx.pipeline.sources import DataConfig
from bdx.pipeline.splits import SHARES
from bdx.pipeline.windows import Dataset
from bdx.readers.manifest import Inputs
from bdx.report import plots
from bdx.report.page import Picture, Table
from bdx.signal import modes
from bdx.swarm import trials
from bdx.swarm.loop import Search
from bdx.swarm.swarm import OPTIMIZERS, SwarmConfig
from bdx.swarm.trials import Progress
from bdx.tuning import checkpoints, search
from bdx.tuning.config import PRESETS, SearchConfig, TrainConfig

_SETTLED = {"improved_pso": "40", "pso": "73"}  # the published iterations
_WIDTHS, _REST = (1536, 768, 384, 96), ("dscnn", "lstm")
_BASELINES = {
    "dense": Rival(
        "Dense network", networks.tuned(partial(Perceptron, widths=_WIDTHS)), behind=_REST
    ),
    "dbn": Rival("Deep belief network", networks.belief_network(_WIDTHS), behind=_REST),
    "lstm": Rival(
        "LSTM",
        networks.tuned(partial(Recurrent, frame=32, widths=(64, 64, 64), dense_widths=(64,))),
        behind=["dscnn"],
    ),
    "vmd_svm": Rival(
        "VMD entropy, PSO-SVM",
        pipelines.with_svm(modes.vmd_entropies),
        behind=_REST,
        needs=["pysdkit", "joblib"],
    ),
}
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Config:
    """The improved PSO's search. `source` is seu, cwru, or auto for whichever --data_dir holds."""

    swarm: SwarmConfig
    train: TrainConfig
    fitness_windows: int
    space: SpaceConfig = SpaceConfig()
    source: str = "auto"

    def __post_init__(self) -> None:
        require_choice("method.source", self.source, ("auto", "seu", "cwru"))


def _source(config: PaperConfig, inputs: Inputs) -> str:
    if config.method.source != "auto":
        return config.method.source
    return "cwru" if inputs.data_dir and _holds_cwru_only(inputs.data_dir) else "seu"


def recordings(config: PaperConfig, inputs: Inputs) -> list[Recording]:
    """Return the user's own recordings, or SEU's as in the paper, or CWRU's."""
    source = _source(config, inputs)
    if inputs.data is None:
        _log.info("The data set is %s.", source.upper())
    return sources.recordings(DataConfig(source, cwru_loads=config.data.loads), inputs)


def _holds_cwru_only(folder: Path) -> bool:
    from bdx.datasets.cwru import Cwru
    from bdx.datasets.seu import Seu

    present = {path.name.lower() for path in files.walk(folder)}
    cwru, seu = (present & {Path(name).name.lower() for name in d.SOURCES} for d in (Cwru, Seu))
    return bool(cwru and not seu)


def _search(setting: Setting, dataset: Dataset, optimizer: str) -> tuple[Search, Progress]:
    """Run or resume one optimiser, with as many evaluations an iteration as the improved PSO."""
    method, journal = setting.config.method, setting.journal
    swarm = replace(method.swarm, optimizer="improved_pso")
    if optimizer != swarm.optimizer:
        swarm = replace(swarm, optimizer=optimizer, size=swarm.per_iteration)
    data = DataConfig(window=setting.config.data.window, fitness_windows=method.fitness_windows)
    config = SearchConfig(data, method.space, swarm, method.train, setting.config.placement)
    # Only the improved PSO's time is the method's.
    own = journal.within(optimizer) if optimizer == "improved_pso" else journal.apart(optimizer)
    found, folder = search.build(config, dataset, setting.seed), own.folder
    progress = checkpoints.restore(folder) if folder else Progress()
    for iteration in range(1, progress.iteration + 1):
        own.for_tuning().mark(f"tuning {iteration}")
    for progress in found.run(progress):  # noqa: B020
        own.for_tuning().mark(f"tuning {progress.iteration}")
        if folder:
            checkpoints.save(folder, progress)
        journal.report(optimizer, progress.iteration / swarm.iterations)
    journal.report(optimizer, 1)
    return found, progress


def run(setting: Setting) -> Findings:
    """Search with each optimiser, then train and score the improved PSO's winner."""
    config, dataset = setting.config, setting.cut(setting.recordings, SHARES)
    searches = {name: _search(setting, dataset, name) for name in OPTIMIZERS}
    results, curves, winners = [], {}, {}
    for name, (found, progress) in searches.items():
        rounds = range(1, progress.trials[-1].iteration + 2)
        bests = [
            trials.best([t for t in progress.trials if t.iteration < n], found.fitness)
            for n in rounds
        ]
        fitness = np.array([found.fitness(best.errors) for best in bests if best])
        assert bests[-1] is not None
        winners[name], curves[name] = bests[-1], (rounds, fitness)
        settled = 1 + int(np.argmax(fitness - fitness[-1] <= 0.01 * (fitness[0] - fitness[-1])))
        member = found.member(bests[-1].position)
        values = (
            *member.widths.values(),
            float(f"{member.learning_rate:.3g}"),
            float(f"{fitness[-1]:.4g}"),
        )
        results.append([name, *values, settled])

    found, steps, test = searches["improved_pso"][0], config.method.train.final_steps, dataset.test
    winner, job = winners["improved_pso"], setting.job([dataset], config.runs)
    fits = search.train_winner(found, winner, steps, job)
    counts = paper.confusions(fits, [test])
    batch_size = config.method.train.batch_size
    epochs = steps * batch_size / len(dataset.train.labels)

    def by_run(fits: Sequence[Fit]) -> dict[str, list[float]]:
        parts = {"accuracy": test, "validation_accuracy": dataset.validation}
        return {
            name: list(map(metrics.accuracy, paper.confusions(fits, [part])))
            for name, part in parts.items()
        }

    contest = setting.contest(job, TrainingConfig(math.ceil(epochs), batch_size, 1e-3), fits)
    rows = comparison.run(contest, "dscnn", setting.rivals, lambda own: paper.means(by_run(own)))
    header = ["Optimiser", "Stem", "Block", "Learning rate", "Best fitness", "Settled at"]
    if setting.on_paper_data:
        header.append("Published")
        for name, result in zip(searches, results, strict=True):
            result.append(_SETTLED.get(name, ""))
    sections: list[Picture | Table] = [
        Table(
            "The optimisers",
            header,
            results,
            "One search each. It has settled at the iteration by which 99% of its improvement is "
            "made."
            + setting.quoting(" The paper finds widths of 24 and 46, and a rate of 0.000135."),
        ),
        Picture(
            "Best fitness by iteration",
            "Every optimiser has as many evaluations in an iteration.",
            plots.curves(curves, "iteration", "fitness (lower is better)"),
        ),
        paper.learning(rows, epochs),
        plots.tsne_picture(
            "pooled features",
            fits[0].classifier.features(test.windows),
            test.labels,
            dataset.classes,
            3,
        ),
        Picture(
            "Confusion matrix",
            "Summed over the runs.",
            plots.confusion_matrix(counts.sum(0), dataset.classes),
        ),
    ]
    best = found.member(winner.position)
    facts = {
        "epochs": round(epochs, 2),
        "best": {**best.widths, "learning_rate": best.learning_rate},
    }
    return Findings(by_run(fits), rows, dataset, sections, facts)


_SEU = PRESETS["seu"]
PAPER = Paper(
    "A dual-scale CNN, tuned by an improved particle swarm",
    {},
    {
        "quick": PaperConfig(
            Config(SwarmConfig(3, 5), TrainConfig(100, 5, 1800), 256), PaperData(1024, 600), 2
        ),
        "paper": PaperConfig(
            Config(_SEU.swarm, _SEU.train, 1025),
            PaperData(1024, 1024),
            2,
            "paper",
            rivals=Budget(2, 7, 10, 20),
        ),
    },
    {"quick": (1, 4), "paper": (900, 915)},
    recordings,
    run,
    lambda config, own: paper.with_own(config, _BASELINES, own),
    is_its_data=lambda config, inputs: inputs.data is None and _source(config, inputs) == "seu",
)
