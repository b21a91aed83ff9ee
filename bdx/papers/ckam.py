"""ckam: one model for each load, and the mean of its runs without the best and the worst."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from bdx.core import metrics
from bdx.methods import ckam
from bdx.methods.recipe import Fit
from bdx.nets.comparison import NarrowKernelCNN, Perceptron, Recurrent
from bdx.papers import comparison, paper
from bdx.papers.paper import Findings, Paper, PaperConfig, PaperData, Setting
from bdx.papers.rivals import networks, pipelines
from bdx.papers.rivals.contest import Budget, Rival, ablation
from bdx.pipeline.windows import Dataset
from bdx.report import plots
from bdx.report.page import Picture, Table
from bdx.report.tables import Mean
from bdx.signal import indicators, modes

_AVERAGE = (
    "the trimmed mean, which leaves out each load's best and worst run if it has more than two, "
    "and the standard deviation of all runs"
)
_BASELINES = {
    "statistics_mlp": Rival(
        "17 statistics, MLP",
        pipelines.with_network(indicators.seventeen, partial(Perceptron, widths=(64, 32))),
        {"accuracy": 0.855},
    ),
    "emd_svm": Rival(
        "EMD, SVM",
        pipelines.with_svm(modes.emd_statistics),
        {"accuracy": 0.9174},
        needs=["pysdkit", "joblib"],
    ),
    "mlp": Rival(
        "MLP", networks.tuned(partial(Perceptron, widths=(1024, 256))), {"accuracy": 0.811}
    ),
    "lstm": Rival(
        "LSTM",
        networks.tuned(partial(Recurrent, frame=256, widths=(128, 64))),
        {"accuracy": 0.8974},
        behind=["cnn", "resnet"],
    ),
    "cnn": Rival("1-D CNN", networks.tuned(NarrowKernelCNN), behind=["ckam", "resnet"]),
    "resnet": Rival(
        "1-D ResNet", networks.tuned(partial(NarrowKernelCNN, shortcuts=True)), behind=["ckam"]
    ),
    "ablation_a": Rival("Ablation A", ablation(ckam.METHOD, ablation_a=True), behind=["ckam"]),
    "ablation_b": Rival(
        "Ablation B", ablation(ckam.METHOD, ablation_a=False, ablation_b=True), behind=["ckam"]
    ),
}


def _ablations(method: ckam.Config) -> list[Rival]:
    if method.ablation_a:  # It includes B.
        return [_BASELINES["ablation_a"]]
    return [_BASELINES["ablation_b"]] if method.ablation_b else []


def trimmed(accuracy: np.ndarray) -> np.ndarray:
    """Return the indices of the runs without the best and the worst; of all, if too few."""
    order = np.argsort(accuracy, kind="stable")
    return order[1:-1] if len(order) > 2 else order


class _Scored:
    """Every run on its own load. The figures are `[load, run]`."""

    def __init__(self, fits: Sequence[Fit], datasets: Sequence[Dataset]) -> None:
        counts = paper.confusions(fits, [dataset.test for dataset in datasets])
        self.counts = counts.reshape(len(datasets), -1, *counts.shape[1:])
        self.right, self.kappa = (
            np.array([list(map(figure, runs)) for runs in self.counts])
            for figure in (metrics.accuracy, metrics.kappa)
        )

    def by_load(self, figures: np.ndarray) -> np.ndarray:
        """Return the trimmed means."""
        return np.take_along_axis(figures, np.array(list(map(trimmed, self.right))), 1).mean(1)

    def scores(self) -> comparison.Scores:
        """Return the trimmed means over the loads, with the deviation of all runs."""
        return {
            name: paper.over_runs(own.mean(0), percent=name != "kappa")._replace(
                value=float(self.by_load(own).mean())
            )
            for name, own in (("accuracy", self.right), ("kappa", self.kappa))
        }


def run(setting: Setting) -> Findings:
    """Score every run on its own load."""
    config, by_load = setting.config, setting.by_load((0.8, 0.1, 0.1))
    loads, datasets, training = list(by_load), list(by_load.values()), config.method.training
    job = setting.job(datasets, config.runs)
    fits, labels = ckam.METHOD.complete(config.method, job), datasets[0].classes
    contest = setting.contest(job, training, fits)
    rows = comparison.run(
        contest, "ckam", setting.rivals, lambda own: _Scored(own, datasets).scores()
    )
    scored = _Scored(fits, datasets)
    right, mean_right, mean_kappa = scored.right, *map(scored.by_load, (scored.right, scored.kappa))
    of_loads = [
        (
            load,
            Mean(mean, paper.over_runs(runs).spread),
            Mean(runs.min()),
            Mean(runs.max()),
            Mean(k, None, False),
        )
        for load, mean, runs, k in zip(loads, mean_right, right, mean_kappa, strict=True)
    ]

    schedule = training.schedule(job.tasks, setting.seed)
    steps = np.arange(schedule.steps)
    rates = training.epochs * steps / schedule.steps, training.learning_rate * schedule.rates(steps)
    test = datasets[0].test
    sections: list[Picture | Table] = [
        Table(
            "Accuracy by load",
            ("Load", "Trimmed mean", "Worst run", "Best run", "Cohen's kappa"),
            of_loads,
            f"Accuracy and kappa are {_AVERAGE}.",
        ),
        paper.learning(rows, training.epochs),
        paper.losses(rows, training.epochs, "Each network's first run."),
        Picture("Learning rate", "", plots.curves({"": rates}, "epoch", "rate", ylim=(0, None))),
        *(
            Picture(
                f"Confusion at load {load}",
                "Summed over the runs.",
                plots.confusion_matrix(own.sum(0), labels),
            )
            for load, own in zip(loads, scored.counts, strict=True)
        ),
        *(
            plots.tsne_picture(
                f"block {number} of {row.rival.title}", features, test.labels, labels
            )
            for row in filter(None, map(rows.get, ("ckam", "ablation_b", "ablation_a")))
            for number, features in enumerate(
                row.fits[0].classifier.sown("blocks", test.windows), 1
            )
        ),
    ]
    by_run = {"accuracy": right.mean(0), "kappa": scored.kappa.mean(0)}
    facts = {"accuracy_by_load": mean_right.tolist(), "kappa_by_load": mean_kappa.tolist()}
    return Findings(by_run, rows, datasets[0], sections, facts)


_DATA = PaperData(2048, 500)
PAPER = Paper(
    "A residual network with selective kernels",
    {"accuracy": 0.9981, "kappa": 0.995},
    {
        "quick": PaperConfig(ckam.Config(), _DATA, 4),
        "paper": PaperConfig(ckam.Config(), _DATA, 20, "paper", rivals=Budget(20, 7, 10, 50)),
    },
    {"quick": (1, 11), "paper": (4, 400)},
    paper.cwru_or_own,
    run,
    lambda config, own: paper.with_own(config, _BASELINES, own),
    ablations=_ablations,
    average=_AVERAGE,
)
