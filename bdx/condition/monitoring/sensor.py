"""One sensor through time: when it raises an alarm, and when that becomes danger."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from bdx.condition.monitoring.alarm import Alarm, Rise
from bdx.condition.monitoring.baseline import LARGE_DB, Baseline, Sample
from bdx.condition.monitoring.indicators import (
    OVERALL,
    PLACES,
    VELOCITY,
    Indicator,
    strongest_beside,
)
from bdx.condition.monitoring.reading import Seen
from bdx.signal.velocity import ZONE_LIMITS

_TRENDED_PARTS = ("inner", "outer", "ball")  # Any other fault raises the cage's line too.
_RUNNING = 3  # recordings in a row over a limit make an alarm,
_RUNNING_IF_CLEAR = 2  # or this many, if the rise is large or is that of a line
_DOUBLED_DB = 6.0
_SAME_LINE_DB = 0.5
_STEADY_DB = 3.0
_SURE = 3.0  # the sum of `screen`'s scores, from which a fault's name stands
_OVERALL = PLACES[OVERALL]
_VELOCITY = PLACES[VELOCITY]

Screen = Callable[[], Seen]  # of the sample that is being judged


@dataclass
class Course:
    """A sensor at one speed, since the last repair."""

    baseline: Baseline
    running: np.ndarray  # [indicator], how many samples in a row were over the limit
    samples: list[Sample] = field(default_factory=list)
    is_in_doubt: bool = False  # whether the last is over a limit, or in zone C or D


class Sensor:
    """Follows the samples of one sensor, in order of time.

    Attributes:
        courses: One for each speed at which it has been seen.
        alarm: None until it raises one.
        silent_since: The place of the first of the last recordings, if it alone heard nothing.
    """

    def __init__(self, indicators: Sequence[Indicator], machine_class: str) -> None:
        self.courses: list[Course] = []
        self.alarm: Alarm | None = None
        self.silent_since: int | None = None
        self._indicators = indicators
        self._is_line = np.array([indicator.kind == "line" for indicator in indicators])
        self._is_level = np.array([item.kind not in ("line", "kurtosis") for item in indicators])
        self._zone_c_db, self._zone_d_db = 20 * np.log10(ZONE_LIMITS[machine_class][1:])

    def course_of(self, sample: Sample) -> Course | None:
        """Return the course that a sample belongs to, if its speed has been seen before."""
        alike = [
            course for course in self.courses if course.baseline.setting.is_like(sample.setting)
        ]
        rpm = sample.setting.rpm or 0
        return min(
            alike, key=lambda course: abs((course.baseline.setting.rpm or 0) - rpm), default=None
        )

    def is_silent(self, sample: Sample) -> bool:
        """Tell whether a sample is flat, or far below what it hears of the running machine."""
        if not math.isfinite(sample.levels[_OVERALL]):
            return True
        if course := self.course_of(sample):
            return course.baseline.hears_nothing_in(sample, is_same_speed=True)
        others = [course.baseline for course in self.courses]
        others = [other for other in others if other.setting.unit == sample.setting.unit]
        is_unknown = sample.setting.rpm is None
        return bool(others) and all(
            other.hears_nothing_in(sample, is_same_speed=is_unknown) for other in others
        )

    def take(self, sample: Sample, screen: Screen, *, is_blamed: bool) -> Course:
        """Judge a sample of the running machine, and return the course that it joined.

        `is_blamed` tells whether a standing fault began at this sensor, and not at a neighbour.
        """
        course = self._course_for(sample)
        baseline = course.baseline
        course.samples.append(sample)
        is_over = (sample.levels > baseline.limit) & sample.stands_out
        course.running = (course.running + 1) * is_over
        course.is_in_doubt = bool(is_over.any())
        if not course.is_in_doubt:
            baseline.learn(sample)
        course.is_in_doubt |= bool(sample.levels[_VELOCITY] >= self._zone_c_db)
        if course.is_in_doubt or self.alarm:
            self._weigh(course, screen, is_blamed=is_blamed)
        return course

    def _course_for(self, sample: Sample) -> Course:
        course = self.course_of(sample)
        if course and not self.alarm:
            last_two = (course.samples[-1], sample)
            if all(map(course.baseline.was_at_rest_before, last_two)):
                self.courses.remove(course)
                course = None
        if course is None:
            baseline = Baseline(sample.setting, self._indicators)
            course = Course(baseline, running=np.zeros(len(self._indicators), int))
            self.courses.append(course)
        return course

    def raise_alarm(self, course: Course) -> Alarm:
        """Return the alarm, which begins with the course's last sample if there was none."""
        self.alarm = self.alarm or Alarm(course.samples[-1].event, course.baseline)
        return self.alarm

    def _weigh(self, course: Course, screen: Screen, *, is_blamed: bool) -> None:
        """Raise the alarm, or add to it, by what the last samples have in common."""
        sample, baseline = course.samples[-1], course.baseline
        if len(course.samples) < _RUNNING_IF_CLEAR:
            return
        held = _held(course, _RUNNING_IF_CLEAR)
        is_repeated = course.running >= _RUNNING_IF_CLEAR
        is_large = is_repeated & self._is_level & (held - baseline.centre >= LARGE_DB)
        counts = (course.running >= _RUNNING) | is_large | (is_repeated & self._is_line)
        is_in_zone_c = held[_VELOCITY] >= self._zone_c_db
        if not (self.alarm or counts.any() or is_in_zone_c):
            return

        alarm = self.raise_alarm(course)
        lines_before = len(alarm.risen_parts)
        for place in np.flatnonzero(counts).tolist():
            indicator = self._indicators[place]
            rise = Rise(float(held[place]), float(baseline.centre[place]))
            if rise.decibels > alarm.rises.get(indicator, Rise(0, 0)).decibels:
                alarm.rises[indicator] = rise
                alarm.strength = max(alarm.strength, _strength(indicator, rise, held))
            if indicator.fault in _TRENDED_PARTS and _leads(indicator, held, baseline):
                alarm.risen_parts.add(indicator.fault)
                alarm.is_line_first |= not course.running[_OVERALL]
        if is_in_zone_c:
            alarm.zone_mm_s = max(alarm.zone_mm_s, 10 ** (float(held[_VELOCITY]) / 20))
        has_new_line = len(alarm.risen_parts) > lines_before
        _name(alarm, screen, is_blamed=is_blamed, has_new_line=has_new_line)
        is_new = alarm.since == sample.event
        if alarm.danger_since is None and not is_new and self._is_dangerous(course, alarm):
            alarm.danger_since = sample.event

    def _is_dangerous(self, course: Course, alarm: Alarm) -> bool:
        if len(course.samples) < _RUNNING:
            return False
        held = _held(course, _RUNNING)
        if held[_VELOCITY] >= self._zone_d_db:
            return True
        rise = held[_OVERALL] - course.baseline.centre[_OVERALL]
        enough = _DOUBLED_DB if alarm.bearing_fault else LARGE_DB
        return bool(course.running[_OVERALL] >= _RUNNING and rise >= enough)


def _held(course: Course, count: int) -> np.ndarray:
    """Return the levels `[indicator]` that each of the last samples has reached."""
    return np.min([sample.levels for sample in course.samples[-count:]], axis=0)


def _leads(line: Indicator, levels: np.ndarray, baseline: Baseline) -> bool:
    """Tell whether a line may be a fault's own, and is no mere sideband of a stronger new one."""
    strongest = PLACES[strongest_beside(line)]
    is_strongest = levels[PLACES[line]] > levels[strongest] - _SAME_LINE_DB
    return bool(is_strongest or levels[strongest] < baseline.centre[strongest] + _STEADY_DB)


def _strength(indicator: Indicator, rise: Rise, levels: np.ndarray) -> float:
    """Return about the RMS that a rise adds to the signal, to compare one sensor with another."""
    if indicator.kind in ("overall", "band"):
        return rise.added
    if indicator.kind in ("line", "sidebands"):
        return min(rise.added, 1) * 10 ** (float(levels[_OVERALL]) / 20) / 2
    return 0.0


def _name(alarm: Alarm, screen: Screen, *, is_blamed: bool, has_new_line: bool) -> None:
    """Ask `screen`, which is slow: ever more seldom and as the fault grows, until it is sure."""
    alarm.samples += 1
    is_sure = max(alarm.votes.values(), default=0) >= _SURE
    if is_blamed:
        is_due = alarm.samples == 2 or math.isqrt(alarm.samples) ** 2 == alarm.samples
    else:  # It matters only if it has a fault of its own.
        is_due = alarm.samples == 1 or math.log2(alarm.samples) % 2 == 1
    is_due |= alarm.growth_db >= alarm.screened_at_db + LARGE_DB
    if has_new_line or (is_due and not is_sure):
        alarm.screened_at_db = alarm.growth_db
        alarm.add(screen().sightings)
