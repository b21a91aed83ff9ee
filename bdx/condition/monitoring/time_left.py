"""How long a failing bearing has left, where its trend says anything about that."""

from collections.abc import Sequence

import numpy as np

from bdx.condition.monitoring.alarm import BEARING_FAULTS
from bdx.condition.monitoring.history import STOPPED, Watch
from bdx.condition.monitoring.indicators import OVERALL, PLACES
from bdx.condition.monitoring.timeline import Event, seconds_of

# The true time over the extrapolated one lay between these, four times in five, in the lives that
# `benchmarks/monitoring.py` replays.
FACTORS = (0.2, 2.7)
_FAILED_DB = 20.0  # over the baseline
_NEARLY_FAILED_DB = 19.0  # From there on, the scatter is larger than what is left.
_FEWEST_RECORDINGS = 8
_LEAST_CORRELATION = 0.7


def extrapolated_hours(hours: np.ndarray, rises_db: np.ndarray) -> float | None:
    """Return how long a level takes to reach ten times its baseline, if it grows steadily.

    Args:
        hours: `[recording]`, ascending. The answer counts from the last.
        rises_db: `[recording]`, the overall level over its baseline.

    Example:
        >>> round(extrapolated_hours(np.arange(10.0), rises_db=np.arange(10.0) / 2))
        31
        >>> extrapolated_hours(np.arange(10.0), rises_db=np.tile([6.0, 9.0], 5)) is None
        True
    """
    if len(hours) < _FEWEST_RECORDINGS or not np.ptp(hours) or not np.ptp(rises_db):
        return None
    slope, now_db = np.polyfit(hours - hours[-1], rises_db, deg=1)
    if np.corrcoef(hours, rises_db)[0, 1] < _LEAST_CORRELATION or now_db >= _NEARLY_FAILED_DB:
        return None
    return float((_FAILED_DB - now_db) / slope)


def extrapolated(watch: Watch, events: Sequence[Event]) -> float | None:
    """Return the `extrapolated_hours` of a machine's worst fault, if that may be a bearing's."""
    last = watch.steps[-1]
    if last.state == STOPPED or not last.faults:
        return None
    blamed = last.faults[0]
    if blamed.fault not in (*BEARING_FAULTS, None):
        return None
    rises_db: dict[int, float] = {}  # the highest of its sensors, by the recording's place
    for name in (blamed.source, *blamed.neighbours):
        for course in watch.sensors[name].courses:
            for sample in course.samples:
                rise = sample.levels[PLACES[OVERALL]] - course.baseline.centre[PLACES[OVERALL]]
                rises_db[sample.event] = max(rise, rises_db.get(sample.event, -np.inf))
    places = sorted(rises_db)
    in_alarm = sum(place >= blamed.since for place in places)
    places = places[-max(in_alarm, _FEWEST_RECORDINGS) :]
    hours = np.array([seconds_of(events[place].moment) for place in places]) / 3600
    return extrapolated_hours(hours, np.array([rises_db[place] for place in places]))


def hours_left(watch: Watch, events: Sequence[Event]) -> list[float] | None:
    """Return the range of the hours from a machine's last recording to its failure, or None."""
    hours = extrapolated(watch, events) if events else None
    return None if hours is None else [factor * hours for factor in FACTORS]
