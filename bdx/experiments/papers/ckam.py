"""ckam: one model for each load, and the mean of its runs without the best and the worst."""

import numpy as np

from bdx import metrics
from bdx.experiments.papers import paper
from bdx.experiments.papers.paper import Findings, Paper, PaperConfig, PaperData, Setting
from bdx.methods import ckam
from bdx.report import plots
from bdx.report.page import Picture, Table


def trimmed(accuracy: np.ndarray) -> np.ndarray:
    """Return the indices of the runs without the best and the worst; of all, if too few."""
    order = np.argsort(accuracy, kind="stable")
    return order[1:-1] if len(order) > 2 else order


def run(setting: Setting) -> Findings:
    """Score every run on its own load."""
    config, by_load = setting.config, setting.by_load((0.8, 0.1, 0.1))
    loads, datasets, training = list(by_load), list(by_load.values()), config.method.training
    job = setting.job(datasets, config.runs)
    fits, labels = ckam.METHOD.complete(config.method, job), datasets[0].classes
    counts = np.array([paper.confusion(fit, datasets[fit.task].test) for fit in fits])
    counts = counts.reshape(len(loads), config.runs, *counts.shape[1:])
    right, kappa = (
        np.array([list(map(figure, runs)) for runs in counts])
        for figure in (metrics.accuracy, metrics.kappa)
    )
    kept = np.array([trimmed(runs) for runs in right])
    mean_right, mean_kappa = (np.take_along_axis(a, kept, 1).mean(1) for a in (right, kappa))
    rows = [
        (
            load,
            paper.percent(mean, paper.deviation(runs)),
            f"{runs.min():.2%}",
            f"{runs.max():.2%}",
            f"{k:.4f}",
        )
        for load, mean, runs, k in zip(loads, mean_right, right, mean_kappa, strict=True)
    ]

    firsts, schedule = fits[:: config.runs], training.schedule(job.tasks, setting.seed)
    losses = {f"load {loads[f.task]}": paper.by_epoch(f, f.loss, training.epochs) for f in firsts}
    steps = np.arange(schedule.steps)
    rates = training.epochs * steps / schedule.steps, training.learning_rate * schedule.rates(steps)
    test = datasets[0].test
    sections: list[Picture | Table] = [
        Table(
            "Accuracy by load",
            ("Load", "Trimmed mean", "Worst run", "Best run", "Cohen's kappa"),
            rows,
            "The best and the worst run are left out of the means, but not of the deviation.",
        ),
        Picture(
            "Training loss",
            "The first run on each load.",
            plots.curves(losses, "epoch", "loss", log=True),
        ),
        Picture("Learning rate", "", plots.curves({"": rates}, "epoch", "rate", ylim=(0, None))),
        *(
            Picture(
                f"Confusion at load {load}",
                "Summed over the runs.",
                plots.confusion_matrix(own.sum(0), labels),
            )
            for load, own in zip(loads, counts, strict=True)
        ),
        *(
            plots.tsne_picture(f"output of block {number}", features, test.labels, labels)
            for number, features in enumerate(fits[0].classifier.sown("blocks", test.windows), 1)
        ),
    ]
    return Findings(
        {"accuracy": right.mean(0), "kappa": kappa.mean(0)},
        *(datasets[0], fits[0], sections),
        facts={"accuracy_by_load": mean_right.tolist(), "kappa_by_load": mean_kappa.tolist()},
        means={"accuracy": mean_right.mean(), "kappa": mean_kappa.mean()},
    )


_DATA = PaperData(2048, 500)
PAPER = Paper(
    "A residual network with selective kernels",
    {"accuracy": 0.9981, "kappa": 0.995},
    {
        "quick": PaperConfig(ckam.Config(), _DATA, 4),
        "paper": PaperConfig(ckam.Config(), _DATA, 20, "paper"),
    },
    {"quick": 1, "paper": 4},
    paper.cwru_or_own,
    run,
)
