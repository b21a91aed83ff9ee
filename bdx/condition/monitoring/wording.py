"""A machine's evidence and its next step, in plain sentences."""

from datetime import datetime

from bdx.condition.monitoring.alarm import BEARING_FAULTS, Alarm, Rise
from bdx.condition.monitoring.baseline import LEARNING
from bdx.condition.monitoring.blame import Blamed
from bdx.condition.monitoring.indicators import Indicator
from bdx.core.recording import listed, spoken
from bdx.signal.velocity import ZONE_MEANINGS, is_motion, zone_of

NO_SPEED = (
    "The speed is not known, so only levels are watched, and no fault can be named. Give it with "
    "--rpm."
)
NO_UNIT = "The unit is not one of motion, or is not known, so there is no velocity and no zone."
NOT_SCREENED = (
    "The recordings are too short or too slow to show a bearing's lines, so a bearing that was "
    "bad from the start would pass for normal. Record at least 16 turns, and better 100."
)
MIXED_ZONES = "Some times have a time zone and some have none. Those without count as UTC."
NOTHING_READ = "It has no recording that can be used."
_ACTIONS = {
    "gear": "inspect the gears' teeth, and have the oil analysed",
    "unbalance": "clean and inspect the rotor, and balance it",
    "misalignment": "check the coupling and the feet, and align the shafts",
    "looseness": "check the bolts, the bearings' fits and the foundation",
}
_KINDS = {"gear": "sidebands", "unbalance": "order", "misalignment": "order", "looseness": "order"}


def when(moment: datetime) -> str:
    """Return a time for a sentence or a table.

    >>> when(datetime(2024, 3, 1, 10, 15, 30))
    '2024-03-01 10:15'
    """
    return moment.isoformat(" ", "minutes")


def shown_as(indicator: Indicator, unit: str) -> tuple[float, str]:
    """Return the factor and the unit with which people see an indicator of a sensor in `unit`."""
    if indicator.kind in ("line", "sidebands"):
        return 100, "%"
    if indicator.kind == "kurtosis":
        return 1, ""
    if indicator.kind in ("velocity", "order", "rotor") and is_motion(unit):
        return 1, "mm/s"
    return 1, unit


def evidence(blamed: Blamed, alarm: Alarm, *, machine_class: str) -> str:
    """Say what rose at a fault's sensor, what `screen` saw there, and how far it has spread."""
    unit = alarm.baseline.setting.unit
    risen = [
        _rose(indicator, alarm.rises[indicator], unit) for indicator in _telling(blamed, alarm)
    ]
    sentences = [f"On {spoken(blamed.source)}, {' and '.join(risen)}."] if risen else []
    if alarm.zone_mm_s:
        zone = zone_of(alarm.zone_mm_s, machine_class)
        reached = f"The velocity reached {alarm.zone_mm_s:.3g} mm/s"
        sentences.append(f"{reached}, in zone {zone}: {ZONE_MEANINGS[zone]}.")
    if blamed.fault in alarm.sightings:
        sentences.append(alarm.sightings[blamed.fault].evidence)
    if blamed.neighbours:
        sentences.append(f"It has reached {listed(list(map(spoken, blamed.neighbours)), most=6)}.")
    return " ".join(sentences)


def _telling(blamed: Blamed, alarm: Alarm) -> list[Indicator]:
    """Return the risen indicator that names the fault, and the one that says how bad it is."""
    ranked = sorted(alarm.rises, key=lambda indicator: -alarm.rises[indicator].decibels)
    kind = "line" if blamed.fault in BEARING_FAULTS else _KINDS.get(blamed.fault or "")
    naming = [indicator for indicator in ranked if indicator.kind == kind]
    naming.sort(key=lambda indicator: indicator.fault != blamed.fault)
    others = [indicator for indicator in ranked if indicator.kind != kind]
    others.sort(key=lambda indicator: indicator.kind != "overall")
    return [*naming[:1], *others][:2]


def _rose(indicator: Indicator, rise: Rise, unit: str) -> str:
    factor, shown_unit = shown_as(indicator, unit)
    before, after = (_rounded(factor * 10 ** (level / 20)) for level in (rise.centre, rise.level))
    if shown_unit == "%":
        return f"the {indicator.name} rose from {before}% to {after}%"
    return f"the {indicator.name} rose from {before} to {after} {shown_unit}".rstrip()


def _rounded(number: float) -> str:
    return f"{float(f'{number:.2g}'):g}"


def next_step(blamed: Blamed, *, is_stopped: bool) -> str:
    """Say what to do about a fault."""
    action = _ACTIONS.get(blamed.fault or "", f"inspect the machine at {spoken(blamed.source)}")
    if blamed.fault in BEARING_FAULTS:
        action = f"replace the bearing at {spoken(blamed.source)}"
    if is_stopped:
        return f"Before it runs again, {action}. Then mark the repair."
    if blamed.danger_since is not None:
        return f"Stop it as soon as you can, and {action}."
    if blamed.fault in BEARING_FAULTS:
        return f"Plan to {action}. Until then, check its lubrication, and record more often."
    if blamed.fault is None:
        return f"Check the load, the lubrication and the sensor's mount, and {action}."
    return f"At the next stop, {action}. Until then, record more often."


def time_left(shortest_hours: float, longest_hours: float) -> str:
    """Say how long a bearing may have left.

    >>> time_left(50, 610)
    'If its trend holds, it has 2.1 to 25 days left.'
    """
    unit, hours = "hours", 1.0
    if longest_hours >= 72:
        unit, hours = "days", 24.0
    elif longest_hours < 1:
        unit, hours = "minutes", 1 / 60
    shortest, longest = _rounded(shortest_hours / hours), _rounded(longest_hours / hours)
    return f"If its trend holds, it has {shortest} to {longest} {unit} left."


def learning(count: int) -> str:
    """Say how far a baseline is."""
    return f"Its baseline at this speed has {count} of {LEARNING} recordings."
