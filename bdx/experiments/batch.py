"""Applying a model to many recordings: diagnosing them, and scoring the verdicts."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bdx import metrics
from bdx.datasets.manifest import Entry, Given
from bdx.datasets.windows import digest
from bdx.errors import BdxError, nearest, require
from bdx.heads import calibration
from bdx.heads.attributes import Classes
from bdx.model import Diagnosis, Model
from bdx.recording import Recording
from bdx.signal import augment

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
    """Return the figures over all windows of labelled recordings; none if every one is bad.

    Recordings with a label that is no candidate count only towards `unknown_flagged`.
    """
    require(snr_db is None or abs(snr_db) <= 200, "--snr_db", snr_db, "from -200 to 200")
    labels, rng = model.candidates(classes)[0], np.random.default_rng(seed)
    counts, rows, tallies, seen = np.zeros((len(labels),) * 2, int), [], [], 0
    for item in items:
        try:
            own = model.preprocessing.select(given.read(item))
            heard = model.preprocessing.prepare(own)
            if snr_db is not None:  # at the model's rate, below each channel's variance
                heard = replace(heard, signal=augment.with_noise(heard.signal, snr_db, rng))
            found = model.judge(heard, classes)
        except BdxError as error:
            on_error(error)
            continue
        seen += digest(own) in model.trained_on
        label = _spelt_as(str(own.label), labels)
        if label in labels:
            counts[labels.index(label)] += list(found.votes.values())
            tallies.append(found.miscalibration[labels.index(label)])
        verdict = {name: getattr(found, name) for name in ("confidence", "unfamiliar", "novelty")}
        rows.append({"file": own.source, "label": label, "predicted": found.label, **verdict})
    known, unknown = ([row for row in rows if (row["label"] in labels) == k] for k in (1, 0))
    strangers = sorted({row["label"] for row in unknown})
    if strangers and not known:
        raise BdxError(
            f"No recording has one of the labels {', '.join(labels)}; they have "
            f"{', '.join(strangers)}.{nearest(strangers[0], labels) or ' Use diagnose on them.'}"
        )
    if not rows:
        return {}
    leak = (
        f"The model was trained on {seen} of these {len(rows)} recordings, so the figures are too "
        "high. Its training report has the held-out accuracy."
    )
    left_out = (
        f"{len(unknown)} recordings are in no accuracy, since the model lacks their labels: "
        f"{', '.join(strangers)}. It flags {sum(r['unfamiliar'] for r in unknown)} of them."
    )
    return metrics.summarize(counts, labels) | {
        "recording_accuracy": _share(row["label"] == row["predicted"] for row in known),
        "calibration_error": calibration.error(np.sum(tallies, 0), int(counts.sum())),
        "known_flagged": _share(row["unfamiliar"] for row in known),
        "unknown_flagged": _share(row["unfamiliar"] for row in unknown) if unknown else None,
        "recordings": rows,
        "snr_db": snr_db,
        "notes": [leak] * bool(seen) + [left_out] * bool(unknown),
    }


def _share(flags: Iterable[object]) -> float:
    return float(np.mean(list(map(bool, flags))))


def _spelt_as(label: str, labels: tuple[str, ...]) -> str:
    """Return the candidate that differs from `label` only in case, or else `label`."""
    alike = [known for known in labels if known.casefold() == label.casefold()]
    return alike[0] if alike and label not in alike else label
