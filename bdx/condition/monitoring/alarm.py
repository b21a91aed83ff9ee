"""The evidence that gathers against a sensor from its alert on."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from bdx.condition.explanation import UNPLACED
from bdx.condition.monitoring.baseline import Baseline
from bdx.condition.monitoring.indicators import Indicator
from bdx.condition.monitoring.reading import Sighting
from bdx.condition.wording import PARTS

BEARING_FAULTS = (*PARTS, UNPLACED)


class Rise(NamedTuple):
    """The highest level that an indicator has held over its limit, and its baseline, in dB."""

    level: float
    centre: float

    @property
    def decibels(self) -> float:
        """How far it rose."""
        return self.level - self.centre

    @property
    def added(self) -> float:
        """The RMS of what was added to the baseline."""
        return math.sqrt(max(10 ** (self.level / 10) - 10 ** (self.centre / 10), 0))


@dataclass
class Alarm:
    """All that has spoken against a sensor since its alert. Nothing is ever taken back.

    Attributes:
        since, danger_since: The places of the recordings at which each state began.
        baseline: That of the speed at which it began.
        rises: By indicator.
        risen_parts: The races and balls whose own line has risen.
        is_line_first: Whether that was before the overall level rose.
        strength: The RMS that the fault has added, in the sensor's unit.
        zone_mm_s: The highest velocity that it has held in zone C or D, or 0.
        votes: The sum of `screen`'s scores for each fault.
        sightings: The clearest one of each fault.
    """

    since: int
    baseline: Baseline
    danger_since: int | None = None
    rises: dict[Indicator, Rise] = field(default_factory=dict)
    risen_parts: set[str] = field(default_factory=set)
    is_line_first: bool = False
    strength: float = 0.0
    zone_mm_s: float = 0.0
    votes: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    sightings: dict[str, Sighting] = field(default_factory=dict)
    samples: int = 0  # since it began
    screened_at_db: float = 0.0

    @property
    def growth_db(self) -> float:
        """The largest rise."""
        return max((rise.decibels for rise in self.rises.values()), default=0.0)

    @property
    def bearing_fault(self) -> str | None:
        """The part that `screen` has named most, or else the one whose line rose before all else.

        A baseline shows a young fault sooner than `screen` can. A loud one that `screen` cannot
        place has lines everywhere.
        """
        if placed := [fault for fault in PARTS if self.votes[fault]]:
            return max(placed, key=self.votes.__getitem__)
        if len(self.risen_parts) == 1 and self.is_line_first:
            return next(iter(self.risen_parts))
        return UNPLACED if self.votes[UNPLACED] else None

    def add(self, sightings: Sequence[Sighting]) -> None:
        """Count what `screen` has found."""
        for sighting in sightings:
            self.votes[sighting.fault] += sighting.score
            if sighting.score >= self.sightings.get(sighting.fault, sighting).score:
                self.sightings[sighting.fault] = sighting
