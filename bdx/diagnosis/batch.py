"""Applying a model to many recordings: diagnosing them, and scoring the verdicts."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bdx.core import metrics
from bdx.core.errors import BdxError, nearest, plain, require
from bdx.core.recording import Recording
from bdx.diagnosis.model import Model
from bdx.diagnosis.result import Diagnosis
from bdx.heads import calibration
from bdx.heads.attributes import Classes
from bdx.pipeline import augment
from bdx.pipeline.pieces import digest
from bdx.readers.manifest import Entry, Given

OnError = Callable[[BdxError], None]


class Verdict(NamedTuple):
    """One recording's diagnosis."""

    file: str
    diagnosis: Diagnosis


class _Scored(NamedTuple):
    """One labelled recording's diagnosis, without what only a report needs."""

    file: str
    label: str
    verdict: str
    predicted: str
    confidence: float
    unfamiliar: bool
    novelty: float
    flagged: bool


def refuse(error: BdxError) -> None:
    """Let the first bad recording end the batch."""
    raise error


def diagnose(
    model: Model,
    items: Iterable[Entry | Recording],
    given: Given = Given(),
    classes: Classes | None = None,
    on_error: OnError = refuse,
) -> Iterator[Verdict]:
    """Diagnose one recording at a time. Each bad one goes to `on_error`."""
    model.candidates(classes)  # a mistake here is not any one file's
    for item in items:
        try:
            recording = given.read(item)
            yield Verdict(recording.source, model.diagnose(recording, classes=classes))
        except BdxError as error:
            on_error(error)


def evaluate(
    model: Model,
    items: Iterable[Entry | Recording],
    given: Given = Given(),
    classes: Classes | None = None,
    snr_db: float | None = None,
    seed: int = 0,
    on_error: OnError = refuse,
) -> dict[str, Any]:
    """Return the figures of labelled recordings; none if every one is bad.

    A classifier is scored on all windows, and recordings with a label that is no candidate count
    only towards `unknown_flagged`. A model of one label is scored on which recordings it flags.
    """
    snr_db = plain(snr_db)
    require(snr_db is None or abs(snr_db) <= 200, "--snr_db", snr_db, "from -200 to 200")
    labels, rng = model.candidates(classes)[0], np.random.default_rng(seed)
    counts = np.zeros((len(labels), len(labels)), int)
    rows, tallies, trained_on, without_rpm = list[_Scored](), [], 0, 0
    for item in items:
        try:
            recording = model.preprocessing.select(given.read(item))
            heard = model.preprocessing.prepare(recording)
            if snr_db is not None:  # at the model's rate, below each channel's variance
                heard = replace(heard, signal=augment.with_noise(heard.signal, snr_db, rng))
            found = model.judge(heard, classes)
        except BdxError as error:
            on_error(error)
            continue
        trained_on += digest(recording) in model.trained_on
        without_rpm += found.rpm_missing
        label = _spelt_as(str(recording.label), labels)
        if label in labels:
            counts[labels.index(label)] += list(found.votes.values())
            tallies.append(found.miscalibration[labels.index(label)])
        shown = found.confidence, found.unfamiliar, found.novelty, found.flagged
        rows.append(_Scored(recording.source, label, found.verdict, found.label, *shown))
    if not rows:
        return {}
    known = [row for row in rows if row.label in labels]
    unknown = [row for row in rows if row.label not in labels]
    if model.classifier is None:
        figures = _detection(model, known, unknown)
    else:
        figures = _classification(labels, known, unknown, counts, tallies)
    if trained_on:
        figures["notes"].insert(
            0,
            f"The model was trained on {trained_on} of these {len(rows)} recordings, so the "
            "figures are too high. Its training report has the held-out accuracy.",
        )
    return figures | {
        "known_flagged": _share([row.flagged for row in known]),
        "unknown_flagged": _share([row.flagged for row in unknown]),
        "recordings": [row._asdict() for row in rows],
        "snr_db": snr_db,
        "notes": figures["notes"] + cautions(model, without_rpm=without_rpm),
    }


def cautions(model: Model, *, without_rpm: int) -> list[str]:
    """Return what to keep in mind about a batch, of which so many recordings lacked the rpm."""
    notes = [model.caution] if model.caution else []
    if without_rpm:
        notes.append(
            f"The model was trained with the rpm, which {without_rpm} of the recordings lack. It "
            "judged those without, which is less sure at a new speed. Give it with --rpm or in "
            "the manifest."
        )
    return notes


def _classification(
    labels: Sequence[str],
    known: Sequence[_Scored],
    unknown: Sequence[_Scored],
    counts: np.ndarray,
    tallies: Sequence[np.ndarray],
) -> dict[str, Any]:
    strangers, notes = sorted({row.label for row in unknown}), []
    if not known:
        raise BdxError(
            f"No recording has one of the labels {', '.join(labels)}; they have "
            f"{', '.join(strangers)}.{nearest(strangers[0], labels) or ' Use diagnose on them.'}"
        )
    if unknown:
        notes.append(
            f"{len(unknown)} recordings are in no accuracy, since the model lacks their labels: "
            f"{', '.join(strangers)}. It flags {sum(row.flagged for row in unknown)} of them."
        )
    wrong = [row.label != row.predicted and not row.flagged for row in known]
    return metrics.summarize(counts, labels) | {
        "recording_accuracy": _share([row.label == row.predicted for row in known]),
        "wrong_not_flagged": _share(wrong),
        "right_flagged": _share([row.flagged for row in known if row.label == row.predicted]),
        "calibration_error": calibration.expected_error(np.sum(tallies, 0), int(counts.sum())),
        "notes": notes,
    }


def _detection(
    model: Model, normal: Sequence[_Scored], faulty: Sequence[_Scored]
) -> dict[str, Any]:
    """Count recordings. A flag is right for any label but the model's own."""
    [label] = model.labels
    is_faulty = np.repeat([0, 1], [len(normal), len(faulty)])
    flagged = np.array([row.flagged for row in (*normal, *faulty)], int)
    figures = metrics.summarize(metrics.confusion(is_faulty, flagged, 2), (label, f"not {label}"))
    notes = [
        f"The model has one label, so these figures count recordings: one that is {label} should "
        "pass, and any other should be flagged."
    ]
    if not faulty:
        notes.append(
            f"All are {label}, so the figures do not show whether a fault would be flagged."
        )
    if not normal:
        others = sorted({row.label for row in faulty})
        notes.append(f"None is {label}, so false alarms are not measured.{nearest(label, others)}")
    return figures | {
        "recording_accuracy": figures["accuracy"],
        "detection_rate": _share([row.flagged for row in faulty]),
        "false_alarm_rate": _share([row.flagged for row in normal]),
        "calibration_error": None,
        "notes": notes,
    }


def _share(flags: Sequence[bool]) -> float | None:
    return float(np.mean(flags)) if flags else None


def _spelt_as(label: str, labels: tuple[str, ...]) -> str:
    """Return the candidate that differs from `label` only in case, or else `label`."""
    alike = [known for known in labels if known.casefold() == label.casefold()]
    return alike[0] if alike and label not in alike else label
