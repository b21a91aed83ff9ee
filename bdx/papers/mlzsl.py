"""The protocol of mlzsl: leave some classes unseen, train on the rest, and name the unseen ones.

Each run is another draw of the unseen classes, which are known only by their attributes.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from bdx.bench import scoring, statistics
from bdx.core import metrics
from bdx.core.errors import BdxError
from bdx.core.recording import Recording
from bdx.heads import attributes
from bdx.heads.attributes import Classes, Groups
from bdx.methods import mlzsl
from bdx.methods.recipe import Fit, Job, TrainingConfig
from bdx.papers import comparison, curves, mlzsl_rivals, paper
from bdx.papers.paper import Experiment, Findings, Minutes, Paper, PaperConfig, PaperData
from bdx.papers.rivals.contest import Budget
from bdx.pipeline import windows
from bdx.pipeline.splits import SHARES
from bdx.pipeline.windows import Dataset
from bdx.readers.manifest import Inputs
from bdx.report import plots
from bdx.report.page import Picture, Table
from bdx.report.tables import Mean
from bdx.signal.images import log_stft

_CWRU_SAMPLES = 102_912  # The paper uses so many of each recording.
_UNSEEN_SHARE = 6 / 27
_TRIES_FOR_A_DRAW = 200
_PAPER_DRAWS = 4
_QUICK_DRAWS = 24  # They differ by about ten points, so the mean of four may be off by as many.
_PLOTTED_WINDOWS = 400


class Draw(NamedTuple):
    """One choice of unseen classes, with the data set of the seen ones."""

    unseen: Classes
    seen: Classes
    dataset: Dataset


class _Counts(NamedTuple):
    """What one draw's classifier made of the seen and the unseen classes."""

    metrics: dict[str, float]
    unseen: dict[str, np.ndarray]  # by attribute, the counts [true value, predicted value]
    seen: dict[str, np.ndarray]


def draw_unseen(classes: Classes, rng: np.random.Generator) -> list[str]:
    """Draw the labels of the classes to leave unseen, about six in 27 and at least two.

    Only a class that has every attribute is drawn, and every value stays among the seen classes.

    Args:
        classes: Each label's attributes.
        rng: Makes the draw.

    Example:
        >>> classes = {a + b: {"place": a, "size": b} for a in "io" for b in "123"}
        >>> len(draw_unseen(classes, np.random.default_rng(0)))
        2
    """
    groups = attributes.groups_of(classes)
    pool = []
    for label, described in classes.items():
        if all(described.get(attribute) for attribute in groups):
            pool.append(label)
    count = max(2, round(_UNSEEN_SHARE * len(pool)))
    if len(pool) >= count + 2:
        for _ in range(_TRIES_FOR_A_DRAW):
            unseen = sorted(pool[index] for index in rng.choice(len(pool), count, replace=False))
            seen = {label: classes[label] for label in classes if label not in unseen}
            if attributes.groups_of(seen) == groups:
                return unseen
    raise BdxError(
        f"No {count} classes can be left unseen while the others show every attribute's value. "
        "Give the manifest attr_<name> columns, and more combinations of their values."
    )


def train(experiment: Experiment) -> tuple[list[Draw], Job, list[Fit]]:
    """Fit a classifier for each draw. The unseen classes' recordings play no part."""
    classes = attributes.describe(experiment.recordings)
    rng = np.random.default_rng(experiment.seed)
    draws = []
    for _ in range(experiment.config.runs):
        drawn = draw_unseen(classes, rng)
        unseen = {label: classes[label] for label in classes if label in drawn}
        seen = {label: classes[label] for label in classes if label not in drawn}
        recordings = [recording for recording in experiment.recordings if recording.label in seen]
        draws.append(Draw(unseen, seen, experiment.cut(recordings, SHARES)))
    # This refuses two classes with the same attributes, before any training.
    attributes.codes(attributes.groups_of(classes), classes)
    job = experiment.job(
        [draw.dataset for draw in draws], runs=1, attributes=[draw.seen for draw in draws]
    )
    return draws, job, mlzsl.METHOD.complete(experiment.config.method, job)


def run(experiment: Experiment) -> Findings:
    """Score each draw's classifier on its seen and its unseen classes."""
    method = experiment.config.method
    draws, job, fits = train(experiment)
    groups = attributes.groups_of(draws[0].seen)
    unseen_codes = attributes.one_hot(groups, draws[0].unseen)
    contest = experiment.contest(job, method.training, fits)
    rows = comparison.run(
        contest,
        "mlzsl",
        experiment.rivals,
        count=partial(_count, experiment=experiment, draws=draws),
        average=_average,
        diagnose=lambda fit, timed: fit.classifier.match(timed, unseen_codes),
    )
    rows = {key: mlzsl_rivals.with_extractor_costs(row, contest, key) for key, row in rows.items()}
    counts = rows["mlzsl"].counts

    sections: list[Picture | Table] = [
        _draws_table(draws, counts),
        _attributes_table(groups, counts, experiment),
        curves.accuracy_picture(rows, method.training.epochs),
        curves.loss_picture(rows, method.training.epochs, "Each extractor's first draw."),
        *_tsne_pictures(fits[0], draws[0].dataset, method.stft_window),
        *_confusion_pictures(groups, rows),
    ]
    return Findings(
        by_run=_by_draw(counts),
        rows=rows,
        datasets={f"draw {number}": draw.dataset for number, draw in enumerate(draws, start=1)},
        sections=sections,
        epochs=method.training.epochs,
        facts={"unseen": [list(draw.unseen) for draw in draws]},
    )


def _count(fits: Sequence[Fit], experiment: Experiment, draws: Sequence[Draw]) -> list[_Counts]:
    return [_count_draw(fit, draws[fit.task], experiment) for fit in fits]


def _count_draw(fit: Fit, draw: Draw, experiment: Experiment) -> _Counts:
    head: Any = fit.classifier.attributes  # The method's or a rival's; both have `predict`.
    unseen_windows, unseen_labels = _unseen_windows(draw, experiment)
    unseen_features = fit.classifier.features(unseen_windows)

    def accuracy_among(candidates: Classes) -> float:
        """The unseen classes come first among the `candidates`."""
        probabilities = head.match(unseen_features, attributes.codes(head.groups, candidates))
        return float(np.mean(probabilities.argmax(1) == unseen_labels))

    test = draw.dataset.test
    return _Counts(
        metrics={
            "accuracy": metrics.accuracy(scoring.confusion(scoring.probabilities(fit, test), test)),
            "unseen_accuracy": accuracy_among(draw.unseen),
            "generalized_accuracy": accuracy_among({**draw.unseen, **draw.seen}),
        },
        unseen=_count_attributes(head, draw.unseen, unseen_features, unseen_labels),
        seen=_count_attributes(head, draw.seen, fit.classifier.features(test.windows), test.labels),
    )


def _unseen_windows(draw: Draw, experiment: Experiment) -> tuple[np.ndarray, np.ndarray]:
    """Return windows from all of the unseen recordings, and their indices in `draw.unseen`."""
    count = experiment.config.data.windows_per_class
    by_class = []
    labels = []
    for index, label in enumerate(draw.unseen):
        recordings = [recording for recording in experiment.recordings if recording.label == label]
        covering = windows.cover(recordings, draw.dataset.preprocessing, count)
        by_class.append(covering)
        labels += [index] * len(covering)
    return np.concatenate(by_class), np.array(labels)


def _count_attributes(
    head: Any, classes: Classes, features: np.ndarray, labels: np.ndarray
) -> dict[str, np.ndarray]:
    """Return each attribute's counts `[true, predicted]`, over the windows whose class has it."""
    true_values = attributes.value_indices(head.groups, classes)[labels].T
    counts = {}
    for attribute, true, scores in zip(
        head.groups, true_values, head.predict(features), strict=True
    ):
        values = scores.shape[1]
        applies = true < values
        if applies.any():
            counts[attribute] = metrics.confusion(true[applies], scores.argmax(1)[applies], values)
    return counts


def _by_draw(counts: Sequence[_Counts]) -> statistics.ByRun:
    by_draw = {}
    for metric in counts[0].metrics:
        by_draw[metric] = [draw.metrics[metric] for draw in counts]
    return by_draw


def _average(counts: Sequence[_Counts]) -> statistics.Scores:
    """Return the means. Those on unseen classes depend on the draw, and get an interval."""
    by_draw = _by_draw(counts)
    return {
        "accuracy": statistics.over_runs(by_draw["accuracy"]),
        "unseen_accuracy": statistics.with_interval(by_draw["unseen_accuracy"]),
        "generalized_accuracy": statistics.with_interval(by_draw["generalized_accuracy"]),
    }


def _draws_table(draws: Sequence[Draw], counts: Sequence[_Counts]) -> Table:
    header = ("Unseen classes", "Seen, by softmax", "Unseen, among themselves", "Unseen, among all")
    rows = []
    for draw, counted in zip(draws, counts, strict=True):
        rows.append((", ".join(draw.unseen), *map(Mean, counted.metrics.values())))
    return Table("Accuracy by draw", header, rows)


def _attributes_table(groups: Groups, counts: Sequence[_Counts], experiment: Experiment) -> Table:
    rows = []
    for attribute in groups:
        unseen = [metrics.accuracy(draw.unseen[attribute]) for draw in counts]
        seen = [metrics.accuracy(draw.seen[attribute]) for draw in counts]
        rows.append((attribute, statistics.over_runs(unseen), statistics.over_runs(seen)))
    caption = experiment.quoting(
        "Published for one draw on CWRU, unseen and seen: size 64% and 96.8%, load 46.2% "
        "and 97.1%, location 79.5% and 97.5%."
    )
    header = ("Attribute", "Unseen classes", "Seen classes")
    return Table("Accuracy by attribute", header, rows, caption)


def _tsne_pictures(fit: Fit, dataset: Dataset, stft_window: int) -> list[Picture]:
    """Show the seen classes before and after the extractor."""
    test = dataset.test.sample(_PLOTTED_WINDOWS)
    images = np.asarray(log_stft(jnp.asarray(test.windows), stft_window))
    features = fit.classifier.features(test.windows)
    return [
        plots.tsne_picture("inputs", images.reshape(len(images), -1), test.labels, dataset.classes),
        plots.tsne_picture("features", features, test.labels, dataset.classes),
    ]


def _confusion_pictures(groups: Groups, rows: Mapping[str, comparison.Row]) -> list[Picture]:
    """Show each attribute's confusion, for the method and for the semantic autoencoder."""
    shown = [rows[key] for key in ("mlzsl", "sae") if key in rows]
    pictures = []
    for attribute, values in groups.items():
        for row in shown:
            total = np.sum([draw.unseen[attribute] for draw in row.counts], axis=0)
            picture = Picture(
                f"{row.rival.title}: confusion of the attribute {attribute}",
                "Unseen classes, summed over the draws.",
                plots.confusion_matrix(total, values),
            )
            pictures.append(picture)
    return pictures


def _recordings(config: PaperConfig, inputs: Inputs) -> list[Recording]:
    """Return recordings whose labels have attributes. On CWRU, the load is part of the label."""
    recordings = paper.recordings(config, inputs)
    if inputs.data is not None:
        return recordings
    from bdx.datasets.cwru import by_load

    return [
        by_load(replace(recording, signal=recording.signal[:_CWRU_SAMPLES]))
        for recording in recordings
    ]


_DATA = PaperData(window=1024, windows_per_class=200, loads=(0, 1, 2))
_QUICK_TRAINING = TrainingConfig(epochs=10, batch_size=32, learning_rate=5e-3)
_PAPER_TRAINING = TrainingConfig(
    epochs=200, batch_size=100, learning_rate=0.02, decay="steps", factor=0.97, every=40.0
)
PAPER = Paper(
    title="Zero-shot diagnosis from fault attributes",
    published={"accuracy": 0.9993, "unseen_accuracy": 0.803},
    presets={
        "quick": PaperConfig(
            method=mlzsl.Config(training=_QUICK_TRAINING, stft_window=1024),
            data=_DATA,
            runs=_QUICK_DRAWS,
        ),
        "paper": PaperConfig(
            method=mlzsl.Config(training=_PAPER_TRAINING, stft_window=1024),
            data=_DATA,
            runs=_PAPER_DRAWS,
            scale="paper",
            rivals=Budget(runs=1, rates=4, svm_rounds=10, large_epochs=200, train_huge=True),
        ),
    },
    minutes={
        "quick": Minutes(alone=12, with_rivals=20),
        "paper": Minutes(alone=55, with_rivals=3600),
    },
    recordings=_recordings,
    run=run,
    rivals=mlzsl_rivals.rivals,
    departure=(
        "The Hamming window has 1,024 samples, where the paper's has 120: too few to resolve the "
        "fine lines that tell loads apart."
    ),
    published_settings={"method.stft_window": 120},
    published_runs=_PAPER_DRAWS,
    average="the mean and the standard deviation over draws of the unseen classes",
)
