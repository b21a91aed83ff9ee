"""gcnn: train on one load, and test on each."""

import numpy as np

from bdx import metrics
from bdx.datasets.windows import Dataset, Part
from bdx.experiments.papers import paper
from bdx.experiments.papers.paper import Findings, Paper, PaperConfig, PaperData, Setting
from bdx.heads.boosting import BoostingConfig
from bdx.methods import gcnn
from bdx.methods.recipe import TrainingConfig
from bdx.report import plots
from bdx.report.page import Picture, Table


def run(setting: Setting) -> Findings:
    """Score every run on every pair of loads."""
    config, by_load = setting.config, setting.by_load((0.7, 0.2, 0.1))
    loads, datasets = list(by_load), list(by_load.values())
    fits = gcnn.METHOD.complete(config.method, setting.job(datasets, config.runs))
    tests = [[_as_seen_by(source, target) for target in datasets] for source in datasets]
    counts = np.array([[paper.confusion(fit, test) for test in tests[fit.task]] for fit in fits])
    right = np.array([list(map(metrics.accuracy, row)) for row in counts])
    right = right.reshape(len(loads), config.runs, len(loads)).transpose(0, 2, 1)  # from, to, run

    same = np.eye(len(loads), dtype=bool)
    scores = {"accuracy": right[same].mean(0)}
    if len(loads) > 1:
        worst = right[~same][right[~same].mean(1).argmin()]
        scores |= {"cross_load_mean": right[~same].mean(0), "cross_load_worst": worst}
    firsts, epochs = fits[:: config.runs], config.method.training.epochs
    curves = {f"load {loads[f.task]}": paper.by_epoch(f, f.accuracy, epochs) for f in firsts}
    own_load = np.sum([own[fit.task] for fit, own in zip(fits, counts, strict=True)], axis=0)
    labels, test = datasets[0].classes, datasets[0].test
    sections: list[Picture | Table] = [
        Table(
            "Accuracy by pair of loads",
            ("Trained on", *(f"Tested on {load}" for load in loads)),
            [(load, *map(paper.over_runs, row)) for load, row in zip(loads, right, strict=True)],
        ),
        Table(
            "LightGBM's tuned settings",
            ("Load", *firsts[0].chosen),
            [(loads[f.task], *(f"{value:.3g}" for value in f.chosen.values())) for f in firsts],
            "Chosen by the log loss on the same load's validation part.",
        ),
        Picture(
            "Accuracy by epoch",
            "The first run's network, under its softmax layer.",
            plots.accuracy_curves(curves, "epoch"),
        ),
        plots.tsne_picture(
            "pooled features", fits[0].classifier.features(test.windows), test.labels, labels
        ),
        Picture(
            "Confusion on the same load",
            "Summed over the loads and runs.",
            plots.confusion_matrix(own_load, labels),
        ),
    ]
    if len(loads) > 1:
        figure = plots.confusion_matrix(counts.sum((0, 1)) - own_load, labels)
        sections.append(
            Picture("Confusion across loads", "Summed over the pairs and runs.", figure)
        )
    return Findings(scores, datasets[0], fits[0], sections, {"by_pair": right.mean(2).tolist()})


def _as_seen_by(source: Dataset, target: Dataset) -> Part:
    """Return the target's test part under the source's scaling, which is all its model knows."""
    steps = target.preprocessing
    raw = target.test.windows * np.array(steps.deviation, "f") + np.array(steps.mean, "f")
    return target.test._replace(windows=source.preprocessing.standardize(raw))


_QUICK = gcnn.Config(TrainingConfig(30, 64, 1e-3), BoostingConfig(trials=8))
_PAPER = gcnn.Config(TrainingConfig(10, 64, 1e-3))
PAPER = Paper(
    "A small CNN with global pooling, then LightGBM",
    {"accuracy": 0.9972, "cross_load_mean": 0.9504, "cross_load_worst": 0.8807},
    {
        "quick": PaperConfig(_QUICK, PaperData(1024, 600), 10),
        "paper": PaperConfig(_PAPER, PaperData(1024, 2000), 10, "paper"),
    },
    {"quick": 1, "paper": 1},
    paper.cwru_or_own,
    run,
)
