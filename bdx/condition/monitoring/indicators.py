"""What is trended of each sensor, and how far each level must rise to count."""

import math
from itertools import pairwise
from typing import NamedTuple

from bdx.condition.explanation import FAULTS, UNPLACED
from bdx.condition.machine import Machine

BAND_EDGES_HZ = (10, 300, 1000, 2500, 5000, 10_000, math.inf)
VIEWS = (
    "",
    ", levelled",
)  # of the envelope: that of the signal, and that of its flattened spectrum


class Indicator(NamedTuple):
    """One trend.

    Attributes:
        name: What a sentence and a legend call it.
        kind: "overall", "velocity", "band", "kurtosis", "order", "line", "sidebands", or "rotor"
            for the sum of the shaft's orders, which raises no alarm of its own.
        least_db: The rise that counts, if the indicator is steady.
        whole: The name of the level that it is a part of. A small part must rise further.
        fault: What it speaks for.
    """

    name: str
    kind: str
    least_db: float
    whole: str = ""
    fault: str = ""


OVERALL = Indicator("overall level", "overall", least_db=4)
VELOCITY = Indicator("velocity", "velocity", least_db=6)
KURTOSIS = Indicator("kurtosis", "kurtosis", least_db=6)
ROTOR = Indicator("level up to 10 orders", "rotor", least_db=math.inf)
BANDS = tuple(
    Indicator(
        f"band from {lowest:,} to {highest:,} Hz"
        if highest < math.inf
        else f"band above {lowest:,} Hz",
        "band",
        least_db=6,
        whole=OVERALL.name,
    )
    for lowest, highest in pairwise(BAND_EDGES_HZ)
)
ORDERS = tuple(
    Indicator(name, "order", least_db=6, whole=ROTOR.name)
    for name in ("shaft's first order", "shaft's second order", "shaft's further orders")
)
_LINE_NAMES = {
    "inner": "inner race's line",
    "outer": "outer race's line",
    "cage": "cage's line",
    "ball": "balls' line",
    UNPLACED: "strongest line of impacts",
}
LINES = tuple(
    Indicator(_LINE_NAMES[fault] + view, "line", least_db=6, fault=fault)
    for view in VIEWS
    for fault in (*FAULTS, UNPLACED)
)
_OF_EVERY_MACHINE = (OVERALL, VELOCITY, KURTOSIS, ROTOR, *BANDS, *ORDERS, *LINES)
# The place of each among a sensor's values. The sidebands follow.
PLACES = {indicator: place for place, indicator in enumerate(_OF_EVERY_MACHINE)}


def strongest_beside(line: Indicator) -> Indicator:
    """Return the strongest line of impacts in the view of one of the `LINES`.

    >>> strongest_beside(LINES[-2]).name
    'strongest line of impacts, levelled'
    """
    return next(other for other in LINES[LINES.index(line) :] if other.fault == UNPLACED)


def indicators_of(machine: Machine) -> tuple[Indicator, ...]:
    """Return what is trended on a machine, in the order of a measurement's values.

    Example:
        >>> indicators_of(Machine(teeth=(19, 57)))[-1].name
        'sidebands of gear 2 (57 teeth)'
    """
    sidebands = [
        Indicator(f"sidebands of gear {number} ({teeth:g} teeth)", "sidebands", 6, fault="gear")
        for number, teeth in enumerate(machine.teeth, 1)
    ]
    return (*_OF_EVERY_MACHINE, *sidebands)
