"""Applying a model to many recordings: diagnosing them, and scoring the verdicts."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bdx import metrics
from bdx.datasets.manifest import Entry, Given
from bdx.datasets.windows import digest
from bdx.errors import BdxError, nearest, require
from bdx.heads.attributes import Classes
from bdx.model import Diagnosis, Model
from bdx.recording import Recording

OnError = Callable[[BdxError], None]


class Verdict(NamedTuple):
    """One recording's diagnosis."""

    file: str
    diagnosis: Diagnosis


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
    """Return the figures over all windows of labelled recordings; none if every one is bad."""
    require(snr_db is None or abs(snr_db) <= 200, "--snr_db", snr_db, "from -200 to 200")
    labels, rng = model.candidates(classes)[0], np.random.default_rng(seed)
    counts, rows, seen = np.zeros((len(labels),) * 2, int), [], 0
    for item in items:
        try:
            recording = given.read(item)
            true = _place(recording, labels)
            own = model.preprocessing.select(recording)
            heard = own if snr_db is None else _with_noise(model, own, snr_db, rng)
            diagnosis = model.diagnose(heard, classes=classes)
        except BdxError as error:
            on_error(error)
            continue
        seen += digest(own) in model.trained_on
        counts[true] += list(diagnosis.votes.values())
        verdict = {"predicted": diagnosis.label, "confidence": diagnosis.confidence}
        rows.append({"file": recording.source, "label": labels[true], **verdict})
    if not rows:
        return {}
    leak = (
        f"The model was trained on {seen} of these {len(rows)} recordings, so the figures are too "
        "high. Its training report has the held-out accuracy."
    )
    return metrics.summarize(counts, labels) | {
        "recording_accuracy": float(np.mean([row["label"] == row["predicted"] for row in rows])),
        "recordings": rows,
        "snr_db": snr_db,
        "notes": [leak] * bool(seen),
    }


def _place(recording: Recording, labels: tuple[str, ...]) -> int:
    label = str(recording.label)
    for own, known in ((label, labels), (label.casefold(), [k.casefold() for k in labels])):
        if own in known:
            return list(known).index(own)
    raise BdxError(
        f"{recording.source}: its label {recording.label!r} is none of {', '.join(labels)}. "
        f"Correct it, or train a model that knows it.{nearest(label, labels)}"
    )


def _with_noise(
    model: Model, recording: Recording, snr_db: float, rng: np.random.Generator
) -> Recording:
    """Add white noise at the model's rate, `snr_db` below each channel's variance."""
    recording = model.preprocessing.prepare(recording)
    level = recording.signal.std(0, dtype=np.float64) * 10 ** (-snr_db / 20)
    noise = rng.standard_normal(recording.signal.shape, np.float32) * level.astype(np.float32)
    return replace(recording, signal=recording.signal + noise)
