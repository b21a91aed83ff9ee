"""From a prepared recording to its diagnosis: the windows, the evidence, the verdict in words."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from os import PathLike
from typing import TYPE_CHECKING

import numpy as np

from bdx.condition.assessment import usable
from bdx.core.errors import BdxError
from bdx.core.recording import Recording
from bdx.core.verdicts import MIXED
from bdx.diagnosis import segments, speed, verdict
from bdx.diagnosis.bearings import choice
from bdx.diagnosis.bearings import judge as line_judge
from bdx.diagnosis.result import Change, Diagnosis, Segment
from bdx.diagnosis.verdict import Assessment, Evidence
from bdx.heads import calibration
from bdx.pipeline.preprocessing import speed_of

if TYPE_CHECKING:
    from bdx.diagnosis.model import Model
    from bdx.heads.attributes import Classes

_BLOCK_VALUES = 2**21  # of windows in memory at once
_TIMELINE_ROWS = 300


def diagnose(
    model: Model,
    recording: Recording,
    classes: Classes | str | PathLike[str] | None = None,
    *,
    disturb: Callable[[Recording], Recording] = lambda recording: recording,
) -> Diagnosis:
    """Diagnose a recording as it was read, by the model's network or by the bearing's lines.

    Args:
        model, classes: As for `Model.diagnose`.
        recording: With any rate and channels.
        disturb: Changes the recording once it is prepared, as by adding noise.
    """
    model.candidates(classes)  # refuses them, if the model has no attributes
    head = model.bearing_head

    def by_network() -> Diagnosis:
        prepared = disturb(model.steps.prepare(recording))
        as_recorded = model.judge(prepared, classes)
        steady = speed.in_angle(prepared, band=model.steps.band) if model.follows_speed else None
        if steady is None:
            return as_recorded
        # Resampling holds the shaft's lines still, but moves the resonances. Either may matter.
        in_angle = replace(model.judge(steady, classes), in_angle=True)
        return min(as_recorded, in_angle, key=lambda found: (found.flagged, found.novelty))

    def by_lines() -> Diagnosis:
        assert head is not None
        return line_judge.diagnose(head, model.labels, disturb(usable(recording)))

    if head is None or classes is not None:
        return by_network()
    if model.classifier is None:
        return by_lines()
    return choice.choose(head, recording, by_network=by_network, by_lines=by_lines)


@dataclass(frozen=True, eq=False)
class Judge:
    """A model, and the labels that it chooses from.

    Attributes:
        codes: For zero-shot use, each label's attributes as `[label, value]`.
    """

    model: Model
    labels: tuple[str, ...]
    codes: np.ndarray | None

    def diagnose(self, recording: Recording) -> Diagnosis:
        """Diagnose a recording that the model's `preprocessing.prepare` has returned."""
        by_window = self._probabilities(recording)
        alive = by_window[by_window.any(1)]
        if not len(alive):
            raise BdxError(f"{recording.source}: it is flat. Check the sensor and the channels.")
        evidence, assessment = self._weigh(recording.signal, by_window)
        label = self.labels[evidence.probabilities.argmax()]
        novelty = float(assessment.novelty)
        rpm_missing = self.model.uses_rpm and self.codes is None and not recording.rpm
        votes = np.bincount(alive.argmax(1), minlength=len(self.labels))
        return Diagnosis(
            file=recording.source,
            verdict=self._verdict(label, assessment),
            reason=_reason(assessment, rpm_missing=rpm_missing),
            label=label,
            confidence=self._confidence(evidence, assessment),
            probabilities=dict(zip(self.labels, evidence.probabilities.tolist(), strict=True)),
            unfamiliar=novelty > 1,
            novelty=novelty,
            segments=self._segments(recording, assessment) if assessment.mixed else [],
            changes=self._changes(assessment),
            rpm_missing=rpm_missing,
            votes=dict(zip(self.labels, votes.tolist(), strict=True)),
            seconds=len(recording.signal) / self.model.steps.sample_rate_hz,
            timeline=_timeline(by_window),
            trend=np.where(assessment.alive, assessment.trend, np.nan),
            miscalibration=calibration.tally(alive),
        )

    def _verdict(self, label: str, assessment: Assessment) -> str:
        if assessment.mixed:
            return MIXED
        return self.model.alarm if assessment.novelty > 1 else label

    def _probabilities(self, recording: Recording) -> np.ndarray:
        """Return `[window, label]` for consecutive windows, with zeros for a flat one."""
        signal = recording.signal
        size = self.model.steps.window
        count = len(signal) // size
        block = max(1, _BLOCK_VALUES // signal[:size].size)
        by_window = np.zeros((count, len(self.labels)))
        for first in range(0, count, block):
            windows = signal[first * size : min(first + block, count) * size]
            windows = windows.reshape(-1, size, signal.shape[1])
            # A window in which nothing moves, as in a dropout, is evidence of nothing.
            alive = np.flatnonzero((windows[:, 1:] != windows[:, :-1]).any((1, 2)))
            if len(alive):
                by_window[first + alive] = self._classify(windows[alive], recording)
        if not np.isfinite(by_window).all():
            raise BdxError(f"{recording.source}: its values are too large. Check its unit.")
        return by_window

    def _classify(self, windows: np.ndarray, recording: Recording) -> np.ndarray:
        """Map raw `[window, time, channel]`, which may be overwritten, to `[window, label]`."""
        model = self.model
        if model.classifier is None:
            return np.ones((len(windows), 1))
        windows = model.steps.standardize(np.ascontiguousarray(windows))
        if self.codes is not None:
            return model.classifier.match(windows, self.codes)
        speeds = np.full(len(windows), speed_of(recording))
        temperature = model.temperature if recording.rpm else model.temperature_without_rpm
        return model.probabilities(windows, speeds, temperature)

    def _weigh(self, signal: np.ndarray, by_window: np.ndarray) -> tuple[Evidence, Assessment]:
        detector = self.model.detector
        seen = detector.look(signal)
        windows = np.array(len(by_window))
        moments = seen[detector.finest].count
        first, last = verdict.moment_windows(windows, moments, rows=int(moments))
        totals = np.vstack([np.zeros(len(self.labels)), by_window.cumsum(0)])
        evidence = verdict.evidence(
            seen,
            samples=np.array(len(signal)),
            windows=windows,
            total=totals[-1],
            by_moment=totals[last] - totals[first],
        )
        return evidence, verdict.assess(detector, evidence, trained_labels=self.codes is None)

    def _confidence(self, evidence: Evidence, assessment: Assessment) -> float:
        if self.model.classifier is not None:
            return float(evidence.probabilities.max())
        # The only label always has a probability of 1, so the time that looks normal stands in.
        if assessment.novelty > 1:
            return 0.0
        return float(np.mean(assessment.trend[assessment.alive] <= 1))

    def _segments(self, recording: Recording, whole: Assessment) -> list[Segment]:
        """Judge each run of like moments as a recording of its own."""
        signal = recording.signal
        size = self.model.steps.window
        moments = len(whole.alive)
        moment_s = len(signal) / moments / self.model.steps.sample_rate_hz
        found = []
        for run in segments.runs(whole, windows=len(signal) // size):
            start, stop = (moment * len(signal) // moments for moment in run.core(moments))
            # A run shorter than a window borrows the samples around it, for its label alone.
            centred = (start + stop - size) // 2
            first = int(np.clip(min(start, centred), 0, len(signal) - size))
            around = replace(recording, signal=signal[first : max(stop, first + size)])
            evidence, assessment = self._weigh(signal[start:stop], self._probabilities(around))
            index = evidence.probabilities.argmax()
            # What clearly differs from the rest cannot be trusted to the same label.
            distrusted = assessment.novelty > 1 or (run.odd and index == whole.main)
            found.append(
                Segment(
                    start_s=round(run.start * moment_s, 3),
                    end_s=round(run.stop * moment_s, 3),
                    verdict=self.model.alarm if distrusted else self.labels[index],
                    label=self.labels[index],
                )
            )
        return segments.merged(found)

    def _changes(self, assessment: Assessment) -> list[Change]:
        masks = self.model.detector.masks
        is_familiar = max(assessment.distance, assessment.lines) <= 1
        if masks is None or assessment.comparison is None or is_familiar:
            return []
        steps = self.model.steps
        return masks.changes(assessment.comparison, steps.channels, steps.sample_rate_hz)


def _reason(assessment: Assessment, *, rpm_missing: bool) -> str:
    if assessment.mixed:
        return "Stretches of the recording clearly differ."
    if assessment.distance > 1:
        return "Its spectrum, level or rhythm is unlike that of the training recordings."
    if assessment.lines > 1:
        return "Lines of its spectrum differ from those of the most similar training recording."
    if assessment.doubt > 1 and rpm_missing:
        return "Without the rpm, no label is likely enough. Give it with --rpm or in the manifest."
    if assessment.doubt > 1:
        return "No label is likely enough. Add training recordings under this condition."
    return ""


def _timeline(by_window: np.ndarray) -> np.ndarray:
    """Average `[window, label]` over equal stretches. Where all is flat, that gives NaN."""
    sums = np.zeros((min(len(by_window), _TIMELINE_ROWS), by_window.shape[1]))
    rows = np.arange(len(by_window)) * len(sums) // len(by_window)
    np.add.at(sums, rows, by_window)
    with np.errstate(invalid="ignore"):
        return sums / sums.sum(1, keepdims=True)
