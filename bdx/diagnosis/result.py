"""What a model says of one recording."""

from dataclasses import dataclass

import numpy as np

from bdx.core.results import Result, attribute_only, optional_key


@dataclass(frozen=True, kw_only=True)
class Segment(Result):
    """A stretch of a mixed recording, with its own verdict and its closest label."""

    start_s: float
    end_s: float
    verdict: str
    label: str


@dataclass(frozen=True, kw_only=True)
class Change(Result):
    """A line or band that differs from the most similar training recording."""

    channel: str
    frequency_hz: float
    change_db: float


@dataclass(frozen=True, kw_only=True)
class Diagnosis(Result):
    """A recording's verdict. It is also the dict that `bdx diagnose --json` prints for it.

    The last five attributes are no keys.

    Attributes:
        file: The recording's path or name.
        verdict: What to act on. A label if that can be trusted; `mixed` if stretches clearly
            differ; else `unfamiliar`, which a model of one label calls `abnormal`.
        reason: Why the verdict is no label, in a sentence; or nothing.
        label: The likeliest of the candidate labels.
        confidence: Its probability. For a model of one label, the share of time that looks normal.
        probabilities: Each label's, averaged over the windows.
        unfamiliar: The recording as a whole is not to be trusted to its label.
        novelty: How far it is from that. Above 1 is unfamiliar.
        rpm_missing: The model would have used the rpm, and the recording has none.
        segments: The stretches of a mixed recording, in order of time.
        changes: For an unfamiliar spectrum, the channels and frequencies that moved most.
        bearing_scores: Only if the bearing's lines decided: each fault's score, as in `screen`.
        in_angle: Only if the network's windows were resampled in angle to follow the speed: True.
        votes: How many windows chose each label. By the bearing's lines, how many stretches did.
        seconds: The length that was judged.
        timeline: `[moment, label]`, probabilities over equal stretches; NaN where all was flat.
        trend: The novelty of stretches that are spread evenly over the recording; NaN likewise.
        miscalibration: `[label, bin]`: the windows' `calibration.tally` if that label is the truth.

    Example:
        >>> import bdx
        >>> from bdx.datasets.simulate import Rig, simulate
        >>> rig = Rig(channels=1, noise=0.3)
        >>> model = bdx.train([simulate("healthy", 20_000, seed=run, rig=rig) for run in range(3)])
        >>> diagnosis = model.diagnose(simulate("outer", 20_000, seed=9, rig=rig))
        >>> diagnosis.verdict, diagnosis["label"], diagnosis.flagged
        ('abnormal', 'healthy', True)
    """

    file: str
    verdict: str
    reason: str
    label: str
    confidence: float
    probabilities: dict[str, float]
    unfamiliar: bool
    novelty: float
    rpm_missing: bool
    segments: list[Segment]
    changes: list[Change]
    bearing_scores: dict[str, float] = optional_key()
    in_angle: bool = optional_key()
    votes: dict[str, int] = attribute_only()
    seconds: float = attribute_only()
    timeline: np.ndarray = attribute_only()
    trend: np.ndarray = attribute_only()
    miscalibration: np.ndarray = attribute_only()

    @property
    def flagged(self) -> bool:
        """Whether the verdict is anything but a label."""
        return self.unfamiliar or bool(self.segments)

    @property
    def basis(self) -> str:
        """What it was judged by, in a sentence; or nothing for its windows as recorded."""
        if self.bearing_scores is not None:
            scores = [f"{fault} {score:.1f}" for fault, score in self.bearing_scores.items()]
            return f"Judged by the bearing's lines, where 1 is enough: {', '.join(scores)}."
        return "Its speed varies, so it was resampled in angle." if self.in_angle else ""

    @property
    def details(self) -> list[str]:
        """The segments, or else the changes, as lines of text."""
        if self.segments:
            return [
                f"{segment.start_s:.2f} to {segment.end_s:.2f} s: {segment.verdict}"
                for segment in self.segments
            ]
        return [
            f"channel {change.channel} at {change.frequency_hz:g} Hz: {change.change_db:+.1f} dB"
            for change in self.changes
        ]
