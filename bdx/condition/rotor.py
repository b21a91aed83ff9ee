"""Unbalance, misalignment and looseness, from the harmonics of the shaft in the velocity.

A sound rotor's first order dominates too, so a pattern counts only at a high velocity.
"""

from collections.abc import Mapping

import numpy as np

from bdx.condition.findings import Finding
from bdx.core.recording import spoken
from bdx.signal.velocity import ZONE_LIMITS, Velocity

_IN_STEP = 0.5  # the share of the mean square that the shaft's lines must hold
_SECOND_ORDER = 0.5  # of the first order's velocity, from which the second speaks of misalignment
FURTHER_ORDERS = np.array([0.5, 1.5, 2.5, 3, 3.5, 4, 4.5, 5, 6, 7, 8, 9, 10])
_FURTHER_LEVEL = 0.2  # of the higher of the first two orders
FURTHER_LINES = 3  # at that level make looseness. One or two may be a fan's or a pump's.
_SPEED_TOLERANCE = 0.005


def rotor_findings(
    velocities: Mapping[str, Velocity], *, shaft_hz: float, machine_class: str
) -> list[Finding]:
    """Return each pattern that a channel in zone C or D shows, from the channel that is highest.

    A score is that channel's velocity, over the limit of zone C.

    Example:
        >>> from bdx.signal.velocity import velocity_of
        >>> tone = 8 * np.sin(2 * np.pi * 25 * np.arange(5000) / 5000)
        >>> velocities = {"x": velocity_of(tone, rate_hz=5000, unit="mm/s")}
        >>> [found] = rotor_findings(velocities, shaft_hz=25, machine_class="medium_rigid")
        >>> found.fault, round(found.score, 1)
        ('unbalance', 2.0)
    """
    limit_mm_s = ZONE_LIMITS[machine_class][1]
    found: dict[str, Finding] = {}
    for channel, velocity in sorted(velocities.items(), key=lambda item: -item[1].rms_mm_s):
        pattern = _pattern(velocity, shaft_hz) if velocity.rms_mm_s >= limit_mm_s else None
        if pattern is None:
            continue
        fault, order, seen = pattern
        level = f"the velocity is a high {velocity.rms_mm_s:.3g} mm/s"
        finding = Finding(
            fault=fault,
            score=velocity.rms_mm_s / limit_mm_s,
            channel=channel,
            frequency_hz=order * shaft_hz,
            order=order,
            evidence=f"On {spoken(channel)}, {level}, and {seen}.",
        )
        found.setdefault(fault, finding)
    return list(found.values())


def rotor_fault(*, first: float, second: float, further: float) -> str:
    """Name the fault that raises the shaft's lines to these velocities.

    Args:
        first, second: Those at the shaft's speed and at twice that.
        further: The velocity that `FURTHER_LINES` of the `FURTHER_ORDERS` reach.

    Example:
        >>> rotor_fault(first=4, second=3, further=0.1)
        'misalignment'
    """
    if further > _FURTHER_LEVEL * max(first, second):
        return "looseness"
    if second > _SECOND_ORDER * first:
        return "misalignment"
    return "unbalance"


def _pattern(velocity: Velocity, shaft_hz: float) -> tuple[str, float, str] | None:
    """Return the fault, its order and what was seen, unless the velocity is not the rotor's."""
    first, second, *further = (
        velocity.at(order * shaft_hz, tolerance=_SPEED_TOLERANCE)
        for order in (1, 2, *FURTHER_ORDERS)
    )
    fault = rotor_fault(first=first, second=second, further=sorted(further)[-FURTHER_LINES])
    raised = [level for level in further if level > _FURTHER_LEVEL * max(first, second)]
    is_loose = fault == "looseness"
    in_step = first**2 + second**2 + is_loose * sum(level**2 for level in raised)
    if in_step < _IN_STEP * velocity.rms_mm_s**2:
        return None
    if is_loose:
        seen = f"it is spread over {len(raised)} harmonics or half harmonics of the shaft"
        return "looseness", 1.0, f"{seen}, besides the first two"
    if fault == "misalignment":
        seen = f"{second:.3g} mm/s are at twice the shaft's speed, against {first:.3g} at its own"
        return "misalignment", 2.0, seen
    return "unbalance", 1.0, f"{first:.3g} mm/s are at the shaft's own speed"
