"""Applying a model to many recordings: diagnosing them, and scoring the verdicts."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from bdx.core import metrics
from bdx.core.errors import BdxError, nearest, plain, require
from bdx.core.recording import Recording
from bdx.diagnosis import judge
from bdx.diagnosis.figures import (
    ClassifierEvaluation,
    DetectorEvaluation,
    Evaluation,
    ScoredRecording,
)
from bdx.diagnosis.model import Model
from bdx.diagnosis.reading import Reader
from bdx.diagnosis.result import Diagnosis
from bdx.heads import calibration
from bdx.heads.attributes import Classes
from bdx.pipeline import augment
from bdx.pipeline.pieces import digest
from bdx.readers.manifest import Entry

OnError = Callable[[BdxError], None]


def refuse(error: BdxError) -> None:
    """Let the first bad recording end the batch."""
    raise error


def diagnose(
    model: Model,
    items: Iterable[Entry | Recording],
    reader: Reader = Reader(),
    classes: Classes | None = None,
    *,
    on_error: OnError = refuse,
) -> Iterator[Diagnosis]:
    """Diagnose one recording at a time. Each bad one goes to `on_error`.

    Args:
        model: Gives the verdicts.
        items: Files as their entries describe them, or recordings in memory.
        reader: Adds what the user supplies for recordings that leave it out.
        classes: For zero-shot use, each candidate's attributes.
        on_error: Receives the error of each bad recording.

    Example:
        >>> import bdx
        >>> from bdx.datasets.simulate import simulate
        >>> model = bdx.train([simulate("healthy", 10_000, seed=0)])
        >>> runs = [simulate("healthy", samples, seed=1) for samples in (100, 4096)]
        >>> [diagnosis.seconds for diagnosis in diagnose(model, runs, on_error=print)]
        simulated healthy: it is too short, ...
        [0.8]
    """
    model.candidates(classes)  # a mistake here is not any one file's
    for item in items:
        try:
            yield model.diagnose(reader.read(item), classes=classes)
        except BdxError as error:
            on_error(error)


def evaluate(
    model: Model,
    items: Iterable[Entry | Recording],
    reader: Reader = Reader(),
    classes: Classes | None = None,
    *,
    snr_db: float | None = None,
    seed: int = 0,
    on_error: OnError = refuse,
) -> Evaluation:
    """Return the figures of labelled recordings. Each bad one goes to `on_error`.

    A classifier is scored on all windows, and recordings with a label that is no candidate count
    only towards `unknown_flagged`. A model of one label is scored on which recordings it flags.

    `bdx.evaluate` explains the arguments, and has an example.
    """
    snr_db = plain(snr_db)
    require(snr_db is None or abs(snr_db) <= 200, "--snr_db", snr_db, "from -200 to 200")
    labels, _ = model.candidates(classes)
    rng = np.random.default_rng(seed)
    counts = np.zeros((len(labels), len(labels)), int)
    rows: list[ScoredRecording] = []
    tallies = []
    trained_on = without_rpm = by_lines = 0

    def with_noise(prepared: Recording) -> Recording:
        """Add it at the rate that is judged, below each channel's variance."""
        if snr_db is None:
            return prepared
        return replace(prepared, signal=augment.with_noise(prepared.signal, snr_db, rng))

    for item in items:
        try:
            recording = reader.read(item)
            diagnosis = judge.diagnose(model, recording, classes, disturb=with_noise)
        except BdxError as error:
            on_error(error)
            continue
        if model.preprocessing:
            recording = model.preprocessing.select(recording)
        by_lines += diagnosis.bearing_scores is not None
        trained_on += digest(recording) in model.trained_on
        without_rpm += diagnosis.rpm_missing
        label = _spelt_as(str(recording.label), labels)
        if label in labels:
            counts[labels.index(label)] += list(diagnosis.votes.values())
            tallies.append(diagnosis.miscalibration[labels.index(label)])
        rows.append(
            ScoredRecording(
                file=recording.source,
                label=label,
                verdict=diagnosis.verdict,
                predicted=diagnosis.label,
                confidence=diagnosis.confidence,
                unfamiliar=diagnosis.unfamiliar,
                novelty=diagnosis.novelty,
                flagged=diagnosis.flagged,
            )
        )
    if not rows:
        raise BdxError(
            "No recording could be evaluated. Give labelled ones that the model can read."
        )
    if len(model.labels) == 1:
        figures: Evaluation = _detection(labels[0], rows)
    else:
        figures = _classification(labels, rows, counts, tallies)
    notes = figures.notes + cautions(model, without_rpm=without_rpm)
    if by_lines:
        notes.append(
            f"{by_lines} of the {len(rows)} recordings were judged by the bearing's lines. There a "
            "window is a stretch of some hundred turns, or the whole recording."
        )
    if trained_on:
        notes.insert(
            0,
            f"The model was trained on {trained_on} of these {len(rows)} recordings, so the "
            "figures are too high. Its training report has the held-out accuracy.",
        )
    return replace(figures, snr_db=snr_db, notes=notes)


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
    rows: list[ScoredRecording],
    counts: np.ndarray,
    tallies: Sequence[np.ndarray],
) -> ClassifierEvaluation:
    """Return the figures of the windows' confusion `counts`, and those of the recordings."""
    known = [row for row in rows if row.label in labels]
    unknown = [row for row in rows if row.label not in labels]
    unknown_labels = sorted({row.label for row in unknown})
    if not known:
        hint = nearest(unknown_labels[0], labels) or " Use diagnose on them."
        raise BdxError(
            f"No recording has one of the labels {', '.join(labels)}; they have "
            f"{', '.join(unknown_labels)}.{hint}"
        )
    notes = []
    if unknown:
        notes.append(
            f"{len(unknown)} recordings are in no accuracy, since the model lacks their labels: "
            f"{', '.join(unknown_labels)}. It flags {sum(row.flagged for row in unknown)} of them."
        )
    return ClassifierEvaluation(
        **metrics.summarize(counts, labels),
        recording_accuracy=_share([row.label == row.predicted for row in known]),
        calibration_error=calibration.expected_error(np.sum(tallies, 0), int(counts.sum())),
        known_flagged=_share([row.flagged for row in known]),
        unknown_flagged=_share([row.flagged for row in unknown]),
        wrong_not_flagged=_share([row.label != row.predicted and not row.flagged for row in known]),
        right_flagged=_share([row.flagged for row in known if row.label == row.predicted]),
        recordings=rows,
        snr_db=None,
        notes=notes,
    )


def _detection(label: str, rows: list[ScoredRecording]) -> DetectorEvaluation:
    """Count recordings. A flag is right for any label but the model's one."""
    is_faulty = np.array([row.label != label for row in rows], int)
    flagged = np.array([row.flagged for row in rows], int)
    counts = metrics.confusion(is_faulty, flagged, classes=2)
    notes = [
        f"The model has one label, so these figures count recordings: one that is {label} should "
        "pass, and any other should be flagged."
    ]
    if not is_faulty.any():
        notes.append(f"All are {label}, so the figures do not show whether a fault is flagged.")
    if is_faulty.all():
        others = sorted({row.label for row in rows})
        notes.append(f"None is {label}, so false alarms are not measured.{nearest(label, others)}")
    false_alarm_rate = _share([row.flagged for row in rows if row.label == label])
    detection_rate = _share([row.flagged for row in rows if row.label != label])
    return DetectorEvaluation(
        **metrics.summarize(counts, (label, f"not {label}")),
        recording_accuracy=metrics.accuracy(counts),
        calibration_error=None,
        known_flagged=false_alarm_rate,
        unknown_flagged=detection_rate,
        detection_rate=detection_rate,
        false_alarm_rate=false_alarm_rate,
        recordings=rows,
        snr_db=None,
        notes=notes,
    )


def _share(flags: Sequence[bool]) -> float | None:
    return float(np.mean(flags)) if flags else None


def _spelt_as(label: str, labels: tuple[str, ...]) -> str:
    """Return the candidate that differs from `label` only in case, or else `label`."""
    alike = [known for known in labels if known.casefold() == label.casefold()]
    return alike[0] if alike and label not in alike else label
