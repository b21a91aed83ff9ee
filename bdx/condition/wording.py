"""A screening's evidence and limits, in plain sentences."""

import math
from collections.abc import Iterator, Mapping

from bdx.condition import innocent
from bdx.condition.evidence import PARTING_LINES, RACES, Evidence, is_partable, turns_to_part
from bdx.condition.explanation import DRIVE, UNPLACED, Explanation, Family
from bdx.core.recording import spoken

NO_CLEAN_BILL = (
    "A verdict of none is no clean bill of health: a fault can be too young, too smooth or too "
    "far from the sensor to show."
)
NO_UNIT = (
    "The velocity needs the signal's unit, which is never guessed. Give it with --signal_unit."
)
NO_SHAFT = (
    "No line of the shaft shows near the stated speed, so that speed is not confirmed, nor that "
    "the machine runs."
)
PARTS = {"inner": "inner race", "outer": "outer race", "ball": "balls", "cage": "cage"}
_SHOWS = 0.5  # nats
_USUAL_GAP = 0.05  # orders from the shaft's harmonics, as for a common bearing with eight balls


def bearing_evidence(
    family: Family,
    evidence: Evidence,
    *,
    channel: str,
    speed: float,
    orders: Mapping[str, float] | None,
) -> str:
    """Say what speaks for a bearing's fault."""
    order = family.order / speed
    lowest_hz, highest_hz = evidence.band_hz[family.view]
    count = sum(nats > _SHOWS for nats in family.harmonics)
    seen = (
        f"Impacts on {spoken(channel)} repeat at {family.order * evidence.shaft_hz:.1f} Hz, or "
        f"{order:.2f} times a turn, in the band from {lowest_hz:.0f} to {highest_hz:.0f} Hz, with "
        f"{count} of {len(family.harmonics)} harmonics"
    )
    if family.sidebands > _SHOWS and family.fault != UNPLACED:
        seen += f" and sidebands of the {'cage' if family.fault == 'ball' else 'shaft'}"
    if orders:
        return (
            f"{seen}; the geometry gives {orders[family.fault]:.2f} for the {PARTS[family.fault]}."
        )
    if family.fault == UNPLACED:
        return f"{seen}; that is out of step with the shaft, but only a geometry can tell the part."
    return (
        f"{seen}; that is out of step with the shaft, in the pattern of the {PARTS[family.fault]}."
    )


def other_families(explanation: Explanation, shaft_hz: float) -> Iterator[str]:
    """Say which strong lines were not held against the bearing. `shaft_hz` is the nominal speed."""
    for family in explanation.others[:1]:
        lines = (
            f"The lines at {family.order * shaft_hz:.1f} Hz, or "
            f"{family.order / explanation.speed:.2f} times a turn, and its multiples"
        )
        if family.fault == DRIVE:
            yield f"{lines} lie where a motor's supply puts them, and are taken for the drive's."
        elif not explanation.faults:
            yield (
                f"{lines} fit no fault of this bearing. They may be another bearing's, or the "
                "geometry or the speed may be wrong."
            )


def seconds_needed(
    orders: Mapping[str, float] | None, *, turns: float, shaft_hz: float
) -> float | None:
    """Return how long to record, if `turns` are too few to part a race's line from the shaft's.

    Example:
        >>> seconds_needed({"inner": 4.95, "outer": 3.05}, turns=20, shaft_hz=10)
        7
    """
    needed = (
        [turns_to_part(orders[race]) for race in RACES] if orders else [PARTING_LINES / _USUAL_GAP]
    )
    most = max(filter(is_partable, needed), default=0)
    return math.ceil(1.05 * most / shaft_hz) if turns < 0.95 * most else None


def too_short(seconds: float, orders: Mapping[str, float] | None) -> str:
    """Say how long to record."""
    line = "this bearing's lines" if orders else "a bearing's line that lies close to them"
    return (
        f"The recording is too short to tell the shaft's harmonics surely from {line}. Record for "
        f"at least {seconds:g} s."
    )


def blind_spots(orders: Mapping[str, float] | None, shaft_hz: float) -> Iterator[str]:
    """Say which of a bearing's races share their line with the shaft or the mains."""
    for race in RACES if orders else ():
        order = orders[race] if orders else 0
        if not is_partable(turns_to_part(order)):
            yield (
                f"The {PARTS[race]} strikes {order:.3f} times a turn, which no length of recording "
                "parts from the shaft's harmonic. It counts only where it stands above "
                "the harmonics beside it."
            )
        elif innocent.is_near_mains(order * shaft_hz):
            yield (
                f"At this speed the line of the {PARTS[race]}, {order * shaft_hz:.1f} Hz, lies on "
                "one of the mains, which can hide it. Record at another speed too."
            )
