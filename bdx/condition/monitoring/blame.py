"""Joining the alarms of a machine's sensors into faults, each at the sensor where it began."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from bdx.condition.explanation import UNPLACED
from bdx.condition.monitoring.alarm import BEARING_FAULTS, Alarm
from bdx.condition.monitoring.indicators import BANDS, ORDERS, Indicator
from bdx.condition.rotor import rotor_fault
from bdx.condition.wording import PARTS

_ROTOR = "rotor"
_ROTOR_FAULTS = ("unbalance", "misalignment", "looseness")
_WEAKER = 0.5  # of another sensor's strength,
_BEHIND_DB = 3.0  # and this far behind its rise, a sensor only hears that one's fault


class Blamed(NamedTuple):
    """One fault of a machine."""

    fault: str | None  # None if the vibration has risen in no pattern that is known
    source: str  # the sensor
    neighbours: Sequence[str]  # the others that it has reached
    since: int  # the place of the recording at which its alert began
    danger_since: int | None


def faults_of(alarms: Mapping[str, Alarm]) -> list[Blamed]:
    """Return the faults that explain the alarms of these sensors, the worst first."""
    groups = _by_cause(alarms)
    unnamed = groups.pop(None, [])
    sources = {cause: _source(cause, sensors, alarms) for cause, sensors in groups.items()}
    earliest_first = sorted(sources, key=lambda cause: alarms[sources[cause]].since)
    for sensor in unnamed:
        explaining = [
            cause
            for cause in earliest_first
            if cause == _ROTOR or not _overshadows(alarms[sensor], alarms[sources[cause]])
        ]
        groups[explaining[0] if explaining else None].append(sensor)
    if None in groups:
        sources[None] = _source(None, groups[None], alarms)

    faults = [_blamed(cause, groups[cause], alarms, source=sources[cause]) for cause in groups]
    first = _source(None, list(sources.values()), alarms)
    return sorted(
        faults, key=lambda fault: (fault.danger_since is None, fault.source != first, fault.since)
    )


def _by_cause(alarms: Mapping[str, Alarm]) -> defaultdict[str | None, list[str]]:
    """Group the sensors by what their alarms point to."""
    causes = {sensor: _cause(alarm) for sensor, alarm in alarms.items()}
    on_bearings = [sensor for sensor, cause in causes.items() if cause in BEARING_FAULTS]
    first_on_bearing = min((alarms[sensor].since for sensor in on_bearings), default=math.inf)
    parts = [part for part in PARTS if part in causes.values()]
    groups = defaultdict[str | None, list[str]](list)
    for sensor, cause in causes.items():
        if cause == UNPLACED and parts:
            cause = parts[0]
        elif sensor not in on_bearings and alarms[sensor].since >= first_on_bearing:
            cause = None  # A broken bearing shakes the rotor and the gears too.
        groups[cause].append(sensor)
    return groups


def _cause(alarm: Alarm) -> str | None:
    """Return the bearing's part, "gear", the rotor, or None, by the sensor's own evidence."""

    def highest_db(indicators: Sequence[Indicator]) -> float:
        rises = [rise.decibels for item, rise in alarm.rises.items() if item in indicators]
        return max(rises, default=-math.inf)

    # The lowest band holds the orders themselves.
    do_orders_lead = highest_db(ORDERS) > highest_db(BANDS[1:]) + _BEHIND_DB
    fault = alarm.bearing_fault
    # A rotor that shakes hard makes lines in the envelope too, so both signs are needed then.
    if fault and (not do_orders_lead or (alarm.votes[fault] and fault in alarm.risen_parts)):
        return fault
    if any(indicator.kind == "sidebands" for indicator in alarm.rises):
        return "gear"
    if do_orders_lead or any(alarm.votes[name] for name in _ROTOR_FAULTS):
        return _ROTOR
    return None


def _overshadows(alarm: Alarm, other: Alarm) -> bool:
    """Tell whether a sensor hears a fault so much better than another that it must be nearer."""
    is_comparable = alarm.baseline.setting.unit == other.baseline.setting.unit
    is_stronger = not is_comparable or other.strength < _WEAKER * alarm.strength
    return is_stronger and other.growth_db < alarm.growth_db - _BEHIND_DB


def _source(cause: str | None, sensors: Sequence[str], alarms: Mapping[str, Alarm]) -> str:
    """Return the sensor at which a fault began. A rotor's is where its orders rose most."""
    if cause == _ROTOR:
        return max(
            sensors, key=lambda sensor: (max(_added(alarms[sensor])), alarms[sensor].zone_mm_s)
        )
    near = [
        sensor
        for sensor in sensors
        if not any(_overshadows(alarms[other], alarms[sensor]) for other in sensors)
    ]
    return min(near, key=lambda sensor: (alarms[sensor].since, -alarms[sensor].strength))


def _added(alarm: Alarm) -> list[float]:
    """Return the velocity that each of the `ORDERS` has gained."""
    return [alarm.rises[order].added if order in alarm.rises else 0.0 for order in ORDERS]


def _blamed(
    cause: str | None, sensors: Sequence[str], alarms: Mapping[str, Alarm], *, source: str
) -> Blamed:
    fault = cause
    if cause == _ROTOR:
        first, second, further = _added(alarms[source])
        fault = max(_ROTOR_FAULTS, key=alarms[source].votes.__getitem__)
        if first or second or further:
            fault = rotor_fault(first=first, second=second, further=further)
    dangers = [alarms[sensor].danger_since for sensor in sensors]
    return Blamed(
        fault=fault,
        source=source,
        neighbours=[sensor for sensor in alarms if sensor in sensors and sensor != source],
        since=min(alarms[sensor].since for sensor in sensors),
        danger_since=min((place for place in dangers if place is not None), default=None),
    )
