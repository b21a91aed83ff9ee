"""The protocol of gcnn: train on one load, and test on each.

Every load gets its own models. `accuracy` is on the load that a model trained on. The other two
metrics are the mean and the worst over all pairs of different loads.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from bdx.bench import scoring, statistics
from bdx.heads.boosting import BoostingConfig
from bdx.methods import gcnn
from bdx.methods.recipe import Fit, TrainingConfig
from bdx.nets.comparison import ShallowCNN, WideKernelCNN
from bdx.papers import comparison, curves, paper
from bdx.papers.paper import Experiment, Findings, Minutes, Paper, PaperConfig, PaperData
from bdx.papers.rivals import networks, pipelines
from bdx.papers.rivals.contest import Budget, Rival, ablation
from bdx.report import plots, tables
from bdx.report.page import Picture, Table

_SHARES = (0.7, 0.2, 0.1)  # training, validation, test
# The paper gives the rivals' figures as differences from its method's.
_RIVALS = {
    "wdcnn": Rival("WDCNN", networks.tuned(WideKernelCNN), published={"cross_load_worst": 0.7836}),
    "cnn_lstm": Rival(
        "CNN-LSTM",
        networks.tuned(partial(ShallowCNN, recurrent=True)),
        published={"cross_load_worst": 0.6805},
    ),
    "cnn_svm": Rival(
        "CNN-SVM", pipelines.network_with_svm(ShallowCNN), published={"cross_load_worst": 0.7629}
    ),
    "dense": Rival(
        "Dense for pooling",
        ablation(gcnn.METHOD, dense=True, softmax=False, raw=False),
        published={"cross_load_mean": 0.9265},
    ),
    "softmax": Rival(
        "Softmax kept",
        ablation(gcnn.METHOD, softmax=True, dense=False, raw=False),
        published={"accuracy": 0.9871, "cross_load_mean": 0.9429},
    ),
    "raw": Rival(
        "LightGBM on raw windows",
        ablation(gcnn.METHOD, raw=True, dense=False, softmax=False),
        published={"cross_load_mean": 0.68},
        note="For LightGBM on raw windows, the paper says only: under 68% across loads.",
    ),
}


def run(experiment: Experiment) -> Findings:
    """Train on each load, and score every run on every load."""
    config = experiment.config
    training = config.method.training
    by_load = experiment.cut_by_load(_SHARES)
    loads = list(by_load)
    datasets = list(by_load.values())
    job = experiment.job(datasets, runs=config.runs)
    fits = gcnn.METHOD.complete(config.method, job)
    tests = [[target.test_for(source) for target in datasets] for source in datasets]
    rows = comparison.run(
        experiment.contest(job, training, fits),
        "gcnn",
        experiment.rivals,
        count=partial(scoring.confusions, tests=tests),
        average=lambda counts: statistics.means(_by_run(counts)),
    )
    counts = rows["gcnn"].counts  # [load trained on, load tested on, run, true, predicted]
    accuracy = scoring.accuracies(counts)

    sections: list[Picture | Table] = [_accuracy_table(accuracy, loads)]
    if fits[0].chosen:  # An ablation may have no trees.
        sections.append(_settings_table(fits[:: config.runs], loads))
    sections.append(curves.accuracy_picture(rows, training.epochs))
    labels = datasets[0].classes
    test = datasets[0].test
    features = fits[0].classifier.features(test.windows)
    sections.append(plots.tsne_picture("pooled features", features, test.labels, labels))
    sections += _confusion_pictures(counts, labels)
    return Findings(
        by_run=_by_run(counts),
        rows=rows,
        datasets=by_load,
        sections=sections,
        epochs=training.epochs,
        facts={"by_pair": accuracy.mean(2).tolist()},
    )


def _by_run(counts: np.ndarray) -> statistics.ByRun:
    accuracy = scoring.accuracies(counts)
    same_load = np.eye(len(counts), dtype=bool)
    by_run = {"accuracy": accuracy[same_load].mean(0)}
    if len(counts) > 1:
        across = accuracy[~same_load]  # [pair, run]
        by_run["cross_load_mean"] = across.mean(0)
        by_run["cross_load_worst"] = across[across.mean(1).argmin()]
    return by_run


def _accuracy_table(accuracy: np.ndarray, loads: Sequence[str]) -> Table:
    """Show the accuracy `[load trained on, load tested on, run]`."""
    header = ("Trained on", *(f"Tested on {load}" for load in loads))
    rows = []
    for load, by_target in zip(loads, accuracy, strict=True):
        rows.append((load, *map(statistics.over_runs, by_target)))
    return Table("Accuracy by pair of loads", header, rows)


def _settings_table(first_runs: Sequence[Fit], loads: Sequence[str]) -> Table:
    rows = []
    for fit in first_runs:
        cells = [
            value if isinstance(value, int) else tables.significant(value, digits=3)
            for value in fit.chosen.values()
        ]
        rows.append((loads[fit.task], *cells))
    return Table(
        "LightGBM's tuned settings",
        ("Load", *first_runs[0].chosen),
        rows,
        "Chosen by the log loss on the same load's validation part.",
    )


def _confusion_pictures(counts: np.ndarray, labels: Sequence[str]) -> list[Picture]:
    same_load = np.eye(len(counts), dtype=bool)
    figure = plots.confusion_matrix(counts[same_load].sum((0, 1)), labels)
    pictures = [Picture("Confusion on the same load", "Summed over the loads and runs.", figure)]
    if len(counts) > 1:
        figure = plots.confusion_matrix(counts[~same_load].sum((0, 1)), labels)
        caption = "Summed over the pairs and runs."
        pictures.append(Picture("Confusion across loads", caption, figure))
    return pictures


def _ablations(method: gcnn.Config) -> list[Rival]:
    switches = {"dense": method.dense, "softmax": method.softmax, "raw": method.raw}
    return [_RIVALS[key] for key, is_on in switches.items() if is_on]


PAPER = Paper(
    title="A small CNN with global pooling, then LightGBM",
    published={"accuracy": 0.9972, "cross_load_mean": 0.9504, "cross_load_worst": 0.8807},
    presets={
        "quick": PaperConfig(
            method=gcnn.Config(
                training=TrainingConfig(epochs=30, batch_size=64, learning_rate=1e-3),
                boosting=BoostingConfig(trials=8),
            ),
            data=PaperData(window=1024, windows_per_class=600),
            runs=10,
            rivals=Budget(runs=3),
        ),
        "paper": PaperConfig(
            method=gcnn.Config(
                training=TrainingConfig(epochs=10, batch_size=64, learning_rate=1e-3)
            ),
            data=PaperData(window=1024, windows_per_class=2000),
            runs=10,
            scale="paper",
            rivals=Budget(runs=10, rates=7, svm_rounds=10),
        ),
    },
    minutes={"quick": Minutes(alone=1, with_rivals=4), "paper": Minutes(alone=1, with_rivals=15)},
    recordings=paper.recordings,
    run=run,
    rivals=partial(paper.choose_rivals, published=_RIVALS),
    ablations=_ablations,
)
