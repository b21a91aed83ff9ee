"""The protocol of ckam: models for each load, averaged without the best and the worst run."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from bdx.bench import scoring, statistics
from bdx.core import metrics
from bdx.methods import ckam
from bdx.methods.recipe import Fit, Job, TrainingConfig
from bdx.nets.comparison import MultilayerPerceptron, NarrowKernelCNN, Recurrent
from bdx.papers import comparison, curves, paper
from bdx.papers.paper import Experiment, Findings, Minutes, Paper, PaperConfig, PaperData
from bdx.papers.rivals import networks, pipelines
from bdx.papers.rivals.contest import Budget, Rival, ablation
from bdx.pipeline.windows import Dataset
from bdx.report import plots
from bdx.report.page import Picture, Table
from bdx.report.tables import Mean
from bdx.signal import indicators, modes

_SHARES = (0.8, 0.1, 0.1)  # training, validation, test
_AVERAGE = (
    "the trimmed mean, which leaves out each load's best and worst run if it has more than two, "
    "and the standard deviation of all runs"
)
_RIVALS = {
    "statistics_mlp": Rival(
        "17 statistics, MLP",
        pipelines.with_network(
            indicators.all_statistics, partial(MultilayerPerceptron, widths=(64, 32))
        ),
        published={"accuracy": 0.855},
    ),
    "emd_svm": Rival(
        "EMD, SVM",
        pipelines.with_svm(modes.emd_statistics),
        published={"accuracy": 0.9174},
        needs=["pysdkit", "joblib"],
    ),
    "mlp": Rival(
        "MLP",
        networks.tuned(partial(MultilayerPerceptron, widths=(1024, 256))),
        published={"accuracy": 0.811},
    ),
    "lstm": Rival(
        "LSTM",
        networks.tuned(partial(Recurrent, frame=256, widths=(128, 64))),
        published={"accuracy": 0.8974},
        ranked_below=["cnn", "resnet"],
    ),
    "cnn": Rival("1-D CNN", networks.tuned(NarrowKernelCNN), ranked_below=["ckam", "resnet"]),
    "resnet": Rival(
        "1-D ResNet",
        networks.tuned(partial(NarrowKernelCNN, shortcuts=True)),
        ranked_below=["ckam"],
    ),
    "ablation_a": Rival(
        "Ablation A", ablation(ckam.METHOD, ablation_a=True), ranked_below=["ckam"]
    ),
    "ablation_b": Rival(
        "Ablation B",
        ablation(ckam.METHOD, ablation_a=False, ablation_b=True),
        ranked_below=["ckam"],
    ),
}


def trimmed(accuracy: np.ndarray) -> np.ndarray:
    """Return the indices of the runs without the best and the worst, or of all if they are few.

    Example:
        >>> trimmed(np.array([0.9, 0.2, 1.0, 0.8])).tolist()
        [3, 0]
    """
    order = np.argsort(accuracy, kind="stable")
    return order[1:-1] if len(order) > 2 else order


class _Counts(NamedTuple):
    """How each run of one model did on the load that it trained on."""

    confusions: np.ndarray  # [load, run, true, predicted]
    accuracy: np.ndarray  # [load, run]
    kappa: np.ndarray  # [load, run]

    def trimmed_means(self, figures: np.ndarray) -> np.ndarray:
        """Map `[load, run]` to `[load]`. The accuracy decides which runs are left out."""
        kept = np.array([trimmed(runs) for runs in self.accuracy])
        return np.take_along_axis(figures, kept, axis=1).mean(1)


def run(experiment: Experiment) -> Findings:
    """Train on each load, and score every run on that load."""
    config = experiment.config
    training = config.method.training
    by_load = experiment.cut_by_load(_SHARES)
    datasets = list(by_load.values())
    job = experiment.job(datasets, runs=config.runs)
    fits = ckam.METHOD.complete(config.method, job)
    rows = comparison.run(
        experiment.contest(job, training, fits),
        "ckam",
        experiment.rivals,
        count=partial(_count, datasets=datasets),
        average=_average,
    )
    counts = rows["ckam"].counts

    sections: list[Picture | Table] = [
        _accuracy_table(counts, list(by_load)),
        curves.accuracy_picture(rows, training.epochs),
        curves.loss_picture(rows, training.epochs, "Each network's first run."),
        _learning_rate_picture(training, job),
    ]
    for load, confusions in zip(by_load, counts.confusions, strict=True):
        figure = plots.confusion_matrix(confusions.sum(0), datasets[0].classes)
        sections.append(Picture(f"Confusion at load {load}", "Summed over the runs.", figure))
    sections += _block_pictures(rows, datasets[0])
    return Findings(
        by_run={"accuracy": counts.accuracy.mean(0), "kappa": counts.kappa.mean(0)},
        rows=rows,
        datasets=by_load,
        sections=sections,
        epochs=training.epochs,
        facts={
            "accuracy_by_load": counts.trimmed_means(counts.accuracy).tolist(),
            "kappa_by_load": counts.trimmed_means(counts.kappa).tolist(),
        },
    )


def _count(fits: Sequence[Fit], datasets: Sequence[Dataset]) -> _Counts:
    confusions = scoring.confusions(fits, [[dataset.test] for dataset in datasets])[:, 0]
    kappa = np.array([list(map(metrics.kappa, of_load)) for of_load in confusions])
    return _Counts(confusions, scoring.accuracies(confusions), kappa)


def _average(counts: _Counts) -> statistics.Scores:
    """Return the mean of the loads' trimmed means, with the deviation of all runs."""

    def average(figures: np.ndarray, *, percent: bool) -> Mean:
        value = float(counts.trimmed_means(figures).mean())
        return Mean(value, statistics.over_runs(figures.mean(0)).spread, percent=percent)

    return {
        "accuracy": average(counts.accuracy, percent=True),
        "kappa": average(counts.kappa, percent=False),
    }


def _accuracy_table(counts: _Counts, loads: Sequence[str]) -> Table:
    accuracy = counts.trimmed_means(counts.accuracy)
    kappa = counts.trimmed_means(counts.kappa)
    rows = []
    for index, load in enumerate(loads):
        runs = counts.accuracy[index]
        mean = Mean(accuracy[index], statistics.over_runs(runs).spread)
        rows.append(
            (load, mean, Mean(runs.min()), Mean(runs.max()), Mean(kappa[index], percent=False))
        )
    header = ("Load", "Trimmed mean", "Worst run", "Best run", "Cohen's kappa")
    return Table("Accuracy by load", header, rows, f"Accuracy and kappa are {_AVERAGE}.")


def _learning_rate_picture(training: TrainingConfig, job: Job) -> Picture:
    schedule = training.schedule(job.tasks, job.seed)
    steps = np.arange(schedule.steps)
    epochs = training.epochs * steps / schedule.steps
    rates = training.learning_rate * schedule.rates(steps)
    figure = plots.curves({"": (epochs, rates)}, "epoch", "rate", ylim=(0, None))
    return Picture("Learning rate", "", figure)


def _block_pictures(rows: Mapping[str, comparison.Row], dataset: Dataset) -> list[Picture]:
    """Show how well each block parts the classes, in the method and in its ablations."""
    test = dataset.test
    pictures = []
    for key in ("ckam", "ablation_b", "ablation_a"):
        if key not in rows:
            continue
        blocks = rows[key].fits[0].classifier.sown("blocks", test.windows)
        for number, features in enumerate(blocks, start=1):
            what = f"block {number} of {rows[key].rival.title}"
            pictures.append(plots.tsne_picture(what, features, test.labels, dataset.classes))
    return pictures


def _ablations(method: ckam.Config) -> list[Rival]:
    if method.ablation_a:  # It includes B.
        return [_RIVALS["ablation_a"]]
    if method.ablation_b:
        return [_RIVALS["ablation_b"]]
    return []


_DATA = PaperData(window=2048, windows_per_class=500)
PAPER = Paper(
    title="A residual network with selective kernels",
    published={"accuracy": 0.9981, "kappa": 0.995},
    presets={
        "quick": PaperConfig(method=ckam.Config(), data=_DATA, runs=4),
        "paper": PaperConfig(
            method=ckam.Config(),
            data=_DATA,
            runs=20,
            scale="paper",
            rivals=Budget(runs=20, rates=7, svm_rounds=10, large_epochs=50),
        ),
    },
    minutes={"quick": Minutes(alone=1, with_rivals=11), "paper": Minutes(alone=4, with_rivals=400)},
    recordings=paper.recordings,
    run=run,
    rivals=partial(paper.choose_rivals, published=_RIVALS),
    ablations=_ablations,
    average=_AVERAGE,
)
