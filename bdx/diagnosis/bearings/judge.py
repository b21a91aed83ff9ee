"""A recording's verdict by its bearing's lines."""

from collections.abc import Sequence

import numpy as np

from bdx.core.recording import Recording
from bdx.core.verdicts import MIXED, UNFAMILIAR
from bdx.diagnosis import segments, verdict
from bdx.diagnosis.bearings import evidence
from bdx.diagnosis.bearings.head import BearingHead
from bdx.diagnosis.result import Diagnosis, Segment
from bdx.heads import calibration

_CLEAR_CHANGE = 0.6  # of a feature between stretches, as from a score of 0.8 to one of 1.3
_STOPPED_NOVELTY = 2.0


def diagnose(head: BearingHead, labels: Sequence[str], recording: Recording) -> Diagnosis:
    """Diagnose a recording of any rig, as it was read. It must have its bearing and its speed."""
    evidence.setup_of(recording)
    scores, is_running = evidence.measure(recording, head.constants)
    seconds = len(recording.signal) / (recording.sample_rate_hz or np.nan)
    features = evidence.features_of(scores)
    by_stretch = head.probabilities(features)
    chosen = by_stretch.argmax(1)
    distances = head.novelty(features, chosen)
    if is_stopped := not is_running.any():
        is_running = ~is_running
        distances[:] = _STOPPED_NOVELTY
    trend = np.maximum(distances, verdict.unsureness(by_stretch.max(1)))

    probabilities = by_stretch[is_running].mean(0)
    label = labels[probabilities.argmax()]
    distance = float(np.median(distances[is_running]))
    novelty = max(distance, float(verdict.unsureness(probabilities.max())))
    states = [
        UNFAMILIAR if far > 1 else labels[index] for index, far in zip(chosen, trend, strict=True)
    ]
    running = np.flatnonzero(is_running)
    is_mixed = len({states[index] for index in running}) > 1
    is_mixed &= bool(np.ptp(features[running], axis=0).max() > _CLEAR_CHANGE)

    found = []
    if is_mixed:
        # A stretch in which nothing runs joins the one before it.
        edges_s = (np.array([0, *running[1:], len(scores)]) * seconds / len(scores)).round(3)
        for index, start_s, end_s in zip(running, edges_s[:-1], edges_s[1:], strict=True):
            found.append(
                Segment(
                    start_s=float(start_s),
                    end_s=float(end_s),
                    verdict=states[index],
                    label=labels[chosen[index]],
                )
            )
    whole = UNFAMILIAR if novelty > 1 else label
    votes = np.bincount(chosen[running], minlength=len(labels))
    highest = scores[:, : len(evidence.FAULTS)].max(0)
    return Diagnosis(
        file=recording.source,
        verdict=MIXED if is_mixed else whole,
        reason=_reason(is_mixed=is_mixed, is_stopped=is_stopped, distance=distance, worst=novelty),
        label=label,
        confidence=float(probabilities.max()),
        probabilities=dict(zip(labels, probabilities.tolist(), strict=True)),
        unfamiliar=novelty > 1,
        novelty=novelty,
        rpm_missing=False,
        segments=segments.merged(found),
        changes=[],
        bearing_scores=dict(zip(evidence.FAULTS, highest.tolist(), strict=True)),
        votes=dict(zip(labels, votes.tolist(), strict=True)),
        seconds=seconds,
        timeline=np.where(is_running[:, None], by_stretch, np.nan),
        trend=np.where(is_running, trend, np.nan),
        miscalibration=calibration.tally(by_stretch[running]),
    )


def _reason(*, is_mixed: bool, is_stopped: bool, distance: float, worst: float) -> str:
    if is_mixed:
        return "Stretches of the recording clearly differ."
    if is_stopped:
        return "The machine seems to be stopped."
    if distance > 1:
        return (
            "It has a family of lines that no training recording of that label has. Check the "
            "geometry and the rpm, and see what bdx screen finds."
        )
    if worst > 1:
        return "By the bearing's lines, no label is likely enough."
    return ""
