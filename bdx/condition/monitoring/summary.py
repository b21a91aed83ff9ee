"""From a machine's history to what is said of it."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from bdx.condition.monitoring import time_left, wording
from bdx.condition.monitoring.baseline import Sample
from bdx.condition.monitoring.history import ALERT, DANGER, LEARNING, NORMAL, STOPPED, Step, Watch
from bdx.condition.monitoring.indicators import PLACES, VELOCITY
from bdx.condition.monitoring.plant import Watched
from bdx.condition.monitoring.reading import Skipped
from bdx.condition.monitoring.results import Condition, Fault, LeftOut, Moment
from bdx.condition.monitoring.sensor import Course
from bdx.condition.monitoring.timeline import Event, seconds_of
from bdx.signal.velocity import zone_of

_OVERDUE = 3  # times its longest pause so far


class Followed(NamedTuple):
    """A machine that was followed to its last recording."""

    machine: Watched
    events: Sequence[Event]
    skipped: Sequence[Skipped]
    watch: Watch


def condition_of(followed: Followed, *, now_s: float) -> Condition:
    """Return what is said of a machine. `now_s` is the `seconds_of` the plant's last recording."""
    machine, events, skipped, watch = followed
    last = watch.steps[-1] if events else Step(LEARNING, ())
    faults = _faults(followed, last)
    worst = faults[0] if faults else None
    velocities = [10 ** (sample.levels[PLACES[VELOCITY]] / 20) for sample in _last_running(watch)]
    velocity_mm_s = max(filter(math.isfinite, map(float, velocities)), default=None)
    machine_class = machine.facts.machine.machine_class
    evidence, next_step = _without_fault(followed, last.state)
    if worst:
        evidence = worst.evidence
        next_step = wording.next_step(last.faults[0], is_stopped=last.state == STOPPED)
    hours_left = time_left.hours_left(watch, events)
    if hours_left:
        next_step = f"{next_step} {wording.time_left(*hours_left)}"
    left_out = [LeftOut(file=None, reason=problem) for problem in machine.problems]
    left_out += [LeftOut(file=str(item.listed.entry.path), reason=item.reason) for item in skipped]
    return Condition(
        machine=machine.name,
        state=last.state,
        since=events[_since(watch)].moment.isoformat() if events else None,
        channel=worst.channel if worst else None,
        fault=worst.fault if worst else None,
        velocity_mm_s=velocity_mm_s,
        zone=None if velocity_mm_s is None else zone_of(velocity_mm_s, machine_class),
        alarm=worst.state if worst else None,
        time_left_hours=hours_left,
        evidence=evidence,
        next_step=next_step,
        faults=faults,
        notes=_overdue(events, now_s) + _notes(followed, has_velocity=velocity_mm_s is not None),
        left_out=left_out,
        history=list(map(_moment, events, watch.steps)),
    )


def urgency(followed: Followed, condition: Condition) -> tuple[object, ...]:
    """Rank by the alarm, then a running machine first, then by the zone and by the largest rise."""
    sensors = followed.watch.sensors.values()
    growth_db = max((sensor.alarm.growth_db for sensor in sensors if sensor.alarm), default=0)
    return (
        [None, ALERT, DANGER].index(condition.alarm),
        condition.state != STOPPED,
        condition.zone == "D",
        condition.zone == "C",
        growth_db,
        not followed.events or any(sensor.silent_since is not None for sensor in sensors),
        condition.state == LEARNING,
    )


def _moment(event: Event, step: Step) -> Moment:
    return Moment(
        file=str(event.measured.listed.entry.path),
        time=event.moment.isoformat(),
        state=step.state,
        channel=step.faults[0].source if step.faults else None,
        fault=step.faults[0].fault if step.faults else None,
    )


def _faults(followed: Followed, last: Step) -> list[Fault]:
    machine_class = followed.machine.facts.machine.machine_class
    faults = []
    for blamed in last.faults:
        alarm = followed.watch.sensors[blamed.source].alarm
        assert alarm is not None
        fault = Fault(
            fault=blamed.fault,
            channel=blamed.source,
            also_on=list(blamed.neighbours),
            state=ALERT if blamed.danger_since is None else DANGER,
            since=followed.events[blamed.since].moment.isoformat(),
            evidence=wording.evidence(blamed, alarm, machine_class=machine_class),
        )
        faults.append(fault)
    return faults


def _since(watch: Watch) -> int:
    """Return the place at which the last state began. A stop in between does not end a state."""
    state = watch.steps[-1].state
    since = len(watch.steps) - 1
    for place in range(since, (watch.repaired_at or 0) - 1, -1):
        if watch.steps[place].state == state:
            since = place
        elif watch.steps[place].state != STOPPED:
            break
    return since


def _last_courses(watch: Watch) -> list[Course]:
    """Return the course in which each sensor that still hears something was last."""
    sensors = [sensor for sensor in watch.sensors.values() if sensor.silent_since is None]
    return [
        max(sensor.courses, key=lambda course: course.samples[-1].event)
        for sensor in sensors
        if sensor.courses
    ]


def _last_running(watch: Watch) -> list[Sample]:
    return [course.samples[-1] for course in _last_courses(watch)]


def _without_fault(followed: Followed, state: str) -> tuple[str, str]:
    """Return the evidence and the next step of a machine that has no alarm."""
    if not followed.events:
        return wording.NOTHING_READ, "See why its files were left out."
    sensors = followed.watch.sensors
    silent = [name for name, sensor in sensors.items() if sensor.silent_since is not None]
    next_step = f"Check the sensor {silent[0]} and its cable." if silent else "Keep recording."
    courses = _last_courses(followed.watch)
    if state == STOPPED:
        return "No sensor hears it run.", "If it should be running, check the sensors."
    if followed.watch.is_in_doubt:
        return "Its last recording is unusual, but one alone is no alarm.", "Record it again soon."
    if state == NORMAL:
        return "No trend stays above its limit.", next_step
    return wording.learning(min(len(course.baseline.learnt) for course in courses)), next_step


def _overdue(events: Sequence[Event], now_s: float) -> list[str]:
    """Return a note if a machine's recordings have ceased, while the plant's go on."""
    seconds = [seconds_of(event.moment) for event in events]
    longest_gap = max((later - earlier for earlier, later in pairwise(seconds)), default=0)
    if not longest_gap or now_s - seconds[-1] <= _OVERDUE * longest_gap:
        return []
    return [f"It has had no recording since {wording.when(events[-1].moment)}."]


def _notes(followed: Followed, *, has_velocity: bool) -> list[str]:
    _, events, _, watch = followed
    notes = []
    for name, sensor in watch.sensors.items():
        if sensor.silent_since is not None:
            since = wording.when(events[sensor.silent_since].moment)
            notes.append(
                f"The sensor {name} has heard nothing since {since}. Check it and its cable."
            )
    if watch.repaired_at is not None:
        since = wording.when(events[watch.repaired_at].moment)
        notes.append(f"Its baselines start anew at {since}, after a repair.")
    if len({event.moment.tzinfo is None for event in events}) > 1:
        notes.append(wording.MIXED_ZONES)
    samples = _last_running(watch)
    if any(sample.setting.rpm is None for sample in samples):
        notes.append(wording.NO_SPEED)
    elif samples and not watch.is_screened:
        notes.append(wording.NOT_SCREENED)
    if samples and not has_velocity:
        notes.append(wording.NO_UNIT)
    return notes
