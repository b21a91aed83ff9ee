"""Whether the network or the bearing's lines judge a recording, in a model that has both.

The network knows its own rig far better: it tells sizes apart, and sees faults that have no lines.
So the lines only take over where the network is out of its depth.
"""

from collections.abc import Callable
from dataclasses import replace

from bdx.core.errors import BdxError
from bdx.core.recording import Recording
from bdx.diagnosis.bearings import evidence
from bdx.diagnosis.bearings.evidence import Setup
from bdx.diagnosis.bearings.head import BearingHead
from bdx.diagnosis.result import Diagnosis
from bdx.signal.resample import same_rate

_SURE = 0.8  # Labels that share their lines, such as two sizes of one fault, stay far below this.
_CURE = "If it is from another machine, give its bearing and its rpm."


def choose(
    head: BearingHead,
    recording: Recording,
    *,
    by_network: Callable[[], Diagnosis],
    by_lines: Callable[[], Diagnosis],
) -> Diagnosis:
    """Return one of the two diagnoses of `recording`. Each is computed only if it is needed."""
    try:
        setup = evidence.setup_of(recording)
    except BdxError:
        return _without_lines(by_network)
    alike = [trained for trained in head.setups if trained.has_bearing_of(setup)]
    if not alike:
        return by_lines()
    if any(_has_sensors_of(setup, trained) for trained in alike):
        return _on_own_rig(head, by_network(), by_lines)
    try:
        diagnosis = by_network()
    except BdxError:  # It has other channels or units, or a lower rate.
        return by_lines()
    return (_attempt(by_lines) or diagnosis) if diagnosis.unfamiliar else diagnosis


def _has_sensors_of(setup: Setup, trained: Setup) -> bool:
    has_channels = set(trained.channels) <= set(setup.channels)
    return has_channels and same_rate(setup.sample_rate_hz, trained.sample_rate_hz)


def _without_lines(by_network: Callable[[], Diagnosis]) -> Diagnosis:
    try:
        diagnosis = by_network()
    except BdxError as error:
        raise BdxError(f"{error} {_CURE}") from None
    if diagnosis.unfamiliar:
        return replace(diagnosis, reason=f"{diagnosis.reason} {_CURE}")
    return diagnosis


def _on_own_rig(
    head: BearingHead, diagnosis: Diagnosis, by_lines: Callable[[], Diagnosis]
) -> Diagnosis:
    """Let the lines name a fault that the network finds unfamiliar, but never clear it.

    What has changed may be a fault that has no such lines, such as unbalance.
    """
    second = _attempt(by_lines) if diagnosis.unfamiliar else None
    if second is None:
        return diagnosis
    has_lines = max(second.bearing_scores.values()) >= 1
    if has_lines and not second.flagged and (head.rivals_network or second.confidence >= _SURE):
        return second
    if not head.rivals_network:
        return diagnosis
    return replace(
        second,
        verdict=diagnosis.verdict,
        reason=diagnosis.reason,
        unfamiliar=True,
        novelty=diagnosis.novelty,
        segments=diagnosis.segments,
        changes=diagnosis.changes,
        trend=diagnosis.trend,
    )


def _attempt(by_lines: Callable[[], Diagnosis]) -> Diagnosis | None:
    """The network can judge a recording that has too few turns for any lines."""
    try:
        return by_lines()
    except BdxError:
        return None
