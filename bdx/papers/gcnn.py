"""gcnn: train on one load, and test on each."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from bdx.core import metrics
from bdx.heads.boosting import BoostingConfig
from bdx.methods import gcnn
from bdx.methods.recipe import Fit, TrainingConfig
from bdx.nets.comparison import ShallowCNN, WideKernelCNN
from bdx.papers import comparison, paper
from bdx.papers.paper import Findings, Paper, PaperConfig, PaperData, Setting
from bdx.papers.rivals import networks, pipelines
from bdx.papers.rivals.contest import Budget, Rival, ablation
from bdx.pipeline.windows import Dataset, Part
from bdx.report import plots
from bdx.report.page import Picture, Table

_PUBLISHED = {"accuracy": 0.9972, "cross_load_mean": 0.9504, "cross_load_worst": 0.8807}
# The paper gives these as differences from its method.
_BASELINES = {
    "wdcnn": Rival("WDCNN", networks.tuned(WideKernelCNN), {"cross_load_worst": 0.7836}),
    "cnn_lstm": Rival(
        "CNN-LSTM",
        networks.tuned(partial(ShallowCNN, recurrent=True)),
        {"cross_load_worst": 0.6805},
    ),
    "cnn_svm": Rival(
        "CNN-SVM", pipelines.network_with_svm(ShallowCNN), {"cross_load_worst": 0.7629}
    ),
    "dense": Rival(
        "Dense for pooling",
        ablation(gcnn.METHOD, dense=True, softmax=False, raw=False),
        {"cross_load_mean": 0.9265},
    ),
    "softmax": Rival(
        "Softmax kept",
        ablation(gcnn.METHOD, softmax=True, dense=False, raw=False),
        {"accuracy": 0.9871, "cross_load_mean": 0.9429},
    ),
    "raw": Rival(
        "LightGBM on raw windows",
        ablation(gcnn.METHOD, raw=True, dense=False, softmax=False),
        {"cross_load_mean": 0.68},
        note="For LightGBM on raw windows, the paper says only: under 68% across loads.",
    ),
}


def _ablations(method: gcnn.Config) -> list[Rival]:
    return [_BASELINES[flag] for flag in ("dense", "softmax", "raw") if getattr(method, flag)]


def _counts(fits: Sequence[Fit], tests: Sequence[Sequence[Part]]) -> np.ndarray:
    """Return `[fit, tested load, true, predicted]`."""
    return np.array([[paper.confusion(fit, test) for test in tests[fit.task]] for fit in fits])


def _by_pair(counts: np.ndarray) -> np.ndarray:
    """Return the accuracy `[trained on, tested on, run]`."""
    right, loads = np.array([list(map(metrics.accuracy, row)) for row in counts]), counts.shape[1]
    return right.reshape(loads, -1, loads).transpose(0, 2, 1)


def _by_run(right: np.ndarray) -> Mapping[str, np.ndarray]:
    same = np.eye(len(right), dtype=bool)
    scores = {"accuracy": right[same].mean(0)}
    if len(right) > 1:
        worst = right[~same][right[~same].mean(1).argmin()]
        scores |= {"cross_load_mean": right[~same].mean(0), "cross_load_worst": worst}
    return scores


def run(setting: Setting) -> Findings:
    """Score every run on every pair of loads."""
    config, by_load = setting.config, setting.by_load((0.7, 0.2, 0.1))
    loads, datasets, training = list(by_load), list(by_load.values()), config.method.training
    job = setting.job(datasets, config.runs)
    fits = gcnn.METHOD.complete(config.method, job)
    tests = [[_as_seen_by(source, target) for target in datasets] for source in datasets]
    rows = comparison.run(
        setting.contest(job, training, fits),
        "gcnn",
        setting.rivals,
        lambda fits: paper.means(_by_run(_by_pair(_counts(fits, tests)))),
    )
    counts, firsts = _counts(fits, tests), fits[:: config.runs]
    right = _by_pair(counts)
    own_load = np.sum([own[fit.task] for fit, own in zip(fits, counts, strict=True)], axis=0)
    labels, test = datasets[0].classes, datasets[0].test
    sections: list[Picture | Table] = [
        Table(
            "Accuracy by pair of loads",
            ("Trained on", *(f"Tested on {load}" for load in loads)),
            [(load, *map(paper.over_runs, row)) for load, row in zip(loads, right, strict=True)],
        ),
        paper.learning(rows, training.epochs),
        plots.tsne_picture(
            "pooled features", fits[0].classifier.features(test.windows), test.labels, labels
        ),
        Picture(
            "Confusion on the same load",
            "Summed over the loads and runs.",
            plots.confusion_matrix(own_load, labels),
        ),
    ]
    if firsts[0].chosen:  # An ablation may have no trees.
        tuned = Table(
            "LightGBM's tuned settings",
            ("Load", *firsts[0].chosen),
            [
                (loads[f.task], *(type(value)(f"{value:.3g}") for value in f.chosen.values()))
                for f in firsts
            ],
            "Chosen by the log loss on the same load's validation part.",
        )
        sections.insert(1, tuned)
    if len(loads) > 1:
        figure = plots.confusion_matrix(counts.sum((0, 1)) - own_load, labels)
        sections.append(
            Picture("Confusion across loads", "Summed over the pairs and runs.", figure)
        )
    return Findings(
        _by_run(right), rows, datasets[0], sections, {"by_pair": right.mean(2).tolist()}
    )


def _as_seen_by(source: Dataset, target: Dataset) -> Part:
    """Return the target's test part under the source's scaling, which is all its model knows."""
    steps = target.preprocessing
    raw = target.test.windows * np.array(steps.deviation, "f") + np.array(steps.mean, "f")
    return target.test._replace(windows=source.preprocessing.standardize(raw))


_QUICK = gcnn.Config(TrainingConfig(30, 64, 1e-3), BoostingConfig(trials=8))
_PAPER = gcnn.Config(TrainingConfig(10, 64, 1e-3))
PAPER = Paper(
    "A small CNN with global pooling, then LightGBM",
    _PUBLISHED,
    {
        "quick": PaperConfig(_QUICK, PaperData(1024, 600), 10, rivals=Budget(3)),
        "paper": PaperConfig(_PAPER, PaperData(1024, 2000), 10, "paper", rivals=Budget(10, 7, 10)),
    },
    {"quick": (1, 4), "paper": (1, 15)},
    paper.cwru_or_own,
    run,
    lambda config, own: paper.with_own(config, _BASELINES, own),
    ablations=_ablations,
)
