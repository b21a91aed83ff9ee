"""Learning labels from the bearings' lines, and scoring that on recordings that were held out."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bdx.condition.assessment import usable
from bdx.condition.families import Constants
from bdx.core import metrics
from bdx.core.errors import BdxError
from bdx.core.recording import Recording
from bdx.diagnosis.bearings import evidence
from bdx.diagnosis.bearings.evidence import FAULTS, Setup
from bdx.diagnosis.bearings.head import BearingHead
from bdx.diagnosis.figures import TrainingSummary
from bdx.heads import calibration
from bdx.heads.discriminant import Linear
from bdx.pipeline import folds, overlap, pieces, splits, windows
from bdx.training.journal import Journal

_MOST_FOLDS = 5
_MOST_STRETCHES = 4  # of one recording
_BLOCKS = 2
_WEIGHT_OF_DATA = 1000  # against half the squared weights, however many recordings there are


class Learnt(NamedTuple):
    """The head of all recordings, and what its folds scored."""

    head: BearingHead
    summary: TrainingSummary
    digests: tuple[str, ...]

    @property
    def accuracy(self) -> float:
        """The held-out accuracy with every label counting alike, as in the network's windows."""
        return float(np.mean([of_label.recall for of_label in self.summary.per_class.values()]))


class _Rows(NamedTuple):
    """The training stretches."""

    features: np.ndarray  # [stretch, feature]
    labels: np.ndarray  # [stretch]
    recordings: np.ndarray  # [stretch], the index of each one's recording
    folds: np.ndarray  # [stretch]

    def take(self, chosen: np.ndarray) -> "_Rows":
        return _Rows(*(field[chosen] for field in self))


def learn(recordings: Sequence[Recording], journal: Journal, *, by_rig: bool) -> Learnt:
    """Fit a head to labelled recordings of any rigs, each with its bearing and its speed.

    Args:
        recordings: As they were read.
        journal: Hears of the progress, and may cancel.
        by_rig: Hold out whole rigs where that is possible. Otherwise the folds hold out what the
            network's do, so that the two can be compared.
    """
    classes = windows.classes_of(recordings)
    setups = [evidence.setup_of(recording) for recording in recordings]
    split, fold_of_recording = _deal(recordings, setups, by_rig=by_rig)
    constants = Constants()
    rows = _measure(recordings, classes, fold_of_recording, constants, journal)

    logits = np.zeros((len(rows.labels), len(classes)))
    for fold in np.unique(rows.folds):
        is_held = rows.folds == fold
        layer = _fit(rows.take(~is_held), classes)
        logits[is_held] = rows.features[is_held, : len(FAULTS)] @ layer.kernel + layer.bias
    temperature = calibration.temperature(logits, rows.labels, independent=len(recordings))
    layer = _fit(rows, classes)
    examples = np.unique(np.column_stack([rows.features.round(2), rows.labels]), axis=0)
    head = BearingHead(
        kernel=layer.kernel / temperature,
        bias=layer.bias / temperature,
        examples=examples[:, :-1],
        example_labels=examples[:, -1].astype(int),
        constants=constants,
        setups=tuple(dict.fromkeys(setups)),
    )
    summary = replace(_summary(rows, logits.argmax(1), classes), split=split)
    return Learnt(head, summary, tuple(map(pieces.digest, recordings)))


def _deal(
    recordings: Sequence[Recording], setups: Sequence[Setup], *, by_rig: bool
) -> tuple[str, np.ndarray | None]:
    """Return what the folds hold out, and each recording's fold unless that is blocks of time."""
    pieces.refuse_copies(recordings)
    groups = _sharing_samples(recordings, setups)
    if by_rig:
        rigs = [(setup.orders, setup.channels) for setup in setups]
        labels = [recording.label for recording in recordings]
        dealt = folds.deal_groups(labels, splits.joined(groups, rigs), _MOST_FOLDS)
        if dealt is not None:
            return "rigs", dealt
    return folds.deal_recordings(recordings, groups, most=_MOST_FOLDS)


def _sharing_samples(recordings: Sequence[Recording], setups: Sequence[Setup]) -> np.ndarray:
    """Number the recordings, so that those which share samples have one number."""
    groups = np.arange(len(recordings))
    for setup in dict.fromkeys(setups):
        indices = [index for index, other in enumerate(setups) if other == setup]
        for found in overlap.find([usable(recordings[index]).signal for index in indices]):
            groups[groups == groups[indices[found.second]]] = groups[indices[found.first]]
    return groups


def _measure(
    recordings: Sequence[Recording],
    classes: Sequence[str],
    fold_of_recording: np.ndarray | None,
    constants: Constants,
    journal: Journal,
) -> _Rows:
    fewest = _BLOCKS if fold_of_recording is None else 1
    by_recording = []
    for index, recording in enumerate(recordings):
        journal.report("bearing lines", index / len(recordings))
        found = evidence.measure(recording, constants, fewest=fewest, most=_MOST_STRETCHES)
        count = len(found.scores)
        if fold_of_recording is None:
            fold_of_stretch = np.arange(count) * _BLOCKS // count
        else:
            fold_of_stretch = np.full(count, fold_of_recording[index])
        rows = _Rows(
            features=evidence.features_of(found.scores),
            labels=np.full(count, classes.index(str(recording.label))),
            recordings=np.full(count, index),
            folds=fold_of_stretch,
        )
        by_recording.append(rows.take(found.is_running))
    journal.report("bearing lines", 1)
    return _Rows(*map(np.concatenate, zip(*by_recording, strict=True)))


def _fit(rows: _Rows, classes: Sequence[str]) -> Linear:
    """Fit a softmax layer, in which each label weighs alike, and so does each of its recordings."""
    from sklearn.linear_model import LogisticRegression  # It is slow to load.

    if missing := set(range(len(classes))) - set(rows.labels.tolist()):
        raise BdxError(
            f"Class {classes[min(missing)]!r}: the machine seems to be stopped in too many of its "
            "recordings. Give at least two in which it runs, and check their rpm."
        )
    weights = 1 / np.bincount(rows.recordings)[rows.recordings]
    weights /= len(classes) * np.bincount(rows.labels, weights)[rows.labels]
    regression = LogisticRegression(alpha=1 / _WEIGHT_OF_DATA, max_iter=1000)
    regression.fit(rows.features[:, : len(FAULTS)], rows.labels, sample_weight=weights)
    kernel, bias = regression.coef_.T, regression.intercept_
    if len(classes) == 2:  # scikit-learn then has one logit, that of the second label.
        return Linear(kernel * [0, 1], bias * [0, 1])
    return Linear(kernel, bias)


def _summary(rows: _Rows, predicted: np.ndarray, classes: Sequence[str]) -> TrainingSummary:
    right = predicted == rows.labels
    interval = metrics.interval(
        right, independent=len(right), clusterings=(rows.folds, rows.recordings)
    )
    return TrainingSummary(
        **metrics.summarize(metrics.confusion(rows.labels, predicted, len(classes)), classes),
        accuracy_interval=list(interval),
        fold_accuracies=[float(right[rows.folds == fold].mean()) for fold in np.unique(rows.folds)],
    )
