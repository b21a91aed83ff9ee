"""What a model says of one recording."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from bdx.diagnosis.lines import Change


@dataclass(frozen=True)
class Segment:
    """A stretch of a mixed recording, with its own verdict and its closest label."""

    start_s: float
    end_s: float
    verdict: str
    label: str


@dataclass(frozen=True)
class Diagnosis:
    """A recording's verdict.

    Attributes:
        verdict: What to act on. A label if that can be trusted; `mixed` if stretches clearly
            differ; else `unfamiliar`, which a model of one label calls `abnormal`.
        reason: Why the verdict is no label, in a sentence; or nothing.
        label: The likeliest of the candidate labels.
        confidence: Its probability. For a model of one label, the share of time that looks normal.
        probabilities: Each label's, averaged over the windows.
        unfamiliar: The recording as a whole is not to be trusted to its label.
        novelty: How far it is from that. Above 1 is unfamiliar.
        segments: The stretches of a mixed recording, in order of time.
        changes: For an unfamiliar spectrum, the channels and frequencies that moved most.
        rpm_missing: The model would have used the rpm, and the recording has none.
        votes: How many windows chose each label.
        seconds: The length that was judged.
        timeline: `[moment, label]`, probabilities over equal stretches; NaN where all was flat.
        trend: The novelty of stretches that are spread evenly over the recording; NaN likewise.
        miscalibration: `[label, bin]`: the windows' `calibration.tally` if that label is the truth.
    """

    verdict: str
    reason: str
    label: str
    confidence: float
    probabilities: dict[str, float]
    unfamiliar: bool
    novelty: float
    segments: tuple[Segment, ...]
    changes: tuple[Change, ...]
    rpm_missing: bool
    votes: dict[str, int] = field(repr=False)
    seconds: float = field(repr=False)
    timeline: np.ndarray = field(repr=False, compare=False)
    trend: np.ndarray = field(repr=False, compare=False)
    miscalibration: np.ndarray = field(repr=False, compare=False)

    @property
    def flagged(self) -> bool:
        """Whether the verdict is anything but a label."""
        return self.unfamiliar or bool(self.segments)

    def as_json(self) -> dict[str, Any]:
        """Return what `bdx diagnose --json` prints for the recording."""
        plain = ("verdict", "reason", "label", "confidence", "probabilities", "unfamiliar")
        return {
            **{name: getattr(self, name) for name in (*plain, "novelty", "rpm_missing")},
            "segments": list(map(asdict, self.segments)),
            "changes": list(map(asdict, self.changes)),
        }

    def details(self) -> list[str]:
        """Return the segments, or else the changes, as lines of text."""
        if self.segments:
            return [f"{s.start_s:.2f} to {s.end_s:.2f} s: {s.verdict}" for s in self.segments]
        return [
            f"channel {change.channel} at {change.frequency_hz:g} Hz: {change.change_db:+.1f} dB"
            for change in self.changes
        ]
