"""Walking once through a machine's recordings. Each state follows from the past alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from bdx.condition.machine import Machine
from bdx.condition.monitoring import blame
from bdx.condition.monitoring.alarm import BEARING_FAULTS
from bdx.condition.monitoring.baseline import Sample, Setting
from bdx.condition.monitoring.blame import Blamed
from bdx.condition.monitoring.indicators import OVERALL, PLACES, indicators_of
from bdx.condition.monitoring.reading import Measured, Seen, Sighting
from bdx.condition.monitoring.sensor import Course, Sensor
from bdx.condition.monitoring.timeline import Event

LEARNING, NORMAL, ALERT, DANGER, STOPPED = "learning", "normal", "alert", "danger", "stopped"
_MOST_FIRST_LOOKS = 6  # recordings of each new speed that are screened,
_SUSPICIOUS = 0.7  # for as long as some fault scores this much
_AS_AT_REST_DB = 6.0
_OVERALL = PLACES[OVERALL]

Screener = Callable[[Measured, str], Seen]  # of one channel, or of all for ""


class Step(NamedTuple):
    """A machine's state at one recording, and the faults that stand then, the worst first."""

    state: str
    faults: Sequence[Blamed]


@dataclass
class _FirstLook:
    """The screening of the first recordings at one speed, which no baseline can judge."""

    count: int = 0
    is_over: bool = False
    sightings: list[Sighting] = field(default_factory=list)


class Watch:
    """Follows one machine.

    Attributes:
        steps: One for each recording so far.
        sensors: By name, as they are since the last repair.
        repaired_at: The place of the first recording after that repair, if there was one.
        is_screened: Whether `screen` could judge any of the first recordings.
        is_in_doubt: Whether the last recording would be an alarm, if the next ones were like it.
    """

    def __init__(self, machine: Machine, screener: Screener) -> None:
        self.steps: list[Step] = []
        self.sensors: dict[str, Sensor] = {}
        self.repaired_at: int | None = None
        self.is_screened = False
        self.is_in_doubt = False
        self._machine = machine
        self._indicators = indicators_of(machine)
        self._screener = screener
        self._first_looks: list[tuple[tuple[str, ...], Setting, _FirstLook]] = []
        self._sets: list[set[str]] = []  # of the sensors that share a file
        # The first and the last of the silent recordings in a row, by their sensors.
        self._unheard: dict[tuple[str, ...], tuple[int, int]] = {}
        self._at_rest_db: dict[str, float] = {}

    def take(self, event: Event) -> None:
        """Judge the next recording."""
        place = len(self.steps)
        faults = self.steps[-1].faults if self.steps else ()
        if event.is_after_repair:
            self._start_anew(place)
            faults = ()
        samples = _samples(event, place)
        for name in samples:
            if name not in self.sensors:
                self.sensors[name] = Sensor(self._indicators, self._machine.machine_class)
        heard = {
            name: sample
            for name, sample in samples.items()
            if not self.sensors[name].is_silent(sample)
        }
        if event.measured.measurement.rpm == 0 or not heard or self._is_at_rest(event, heard):
            self.steps.append(self._without_a_sound(event, faults))
            return

        self._unheard.pop(event.sensors, None)
        # A reader leaves out a channel that has no values.
        together = [names for names in self._sets if names >= samples.keys()]
        if not together:
            self._sets.append(set(samples))
        for name in set(samples).union(*together):
            sensor = self.sensors[name]
            if name in heard:
                sensor.silent_since = None
            elif sensor.silent_since is None:
                sensor.silent_since = place
        courses = {name: self._judge(event, name, sample, faults) for name, sample in heard.items()}
        self.is_in_doubt = any(course.is_in_doubt for course in courses.values())
        self._look_first(event, courses)
        alarms = {name: sensor.alarm for name, sensor in self.sensors.items() if sensor.alarm}
        if alarms:
            faults = blame.faults_of(alarms)
            state = ALERT if faults[0].danger_since is None else DANGER
        elif all(course.baseline.is_learning for course in courses.values()):
            state = LEARNING
        else:
            state = NORMAL
        self.steps.append(Step(state, faults))

    def _without_a_sound(self, event: Event, faults: Sequence[Blamed]) -> Step:
        """Return a stop, unless other files show that only this file's sensors hear nothing."""
        first, last = self._unheard.get(event.sensors, (len(self.steps),) * 2)
        self._unheard[event.sensors] = (first, len(self.steps))
        running = [step for step in self.steps[last + 1 :] if step.state != STOPPED]
        if not running:
            return Step(STOPPED, faults)
        for name in event.sensors:
            self.sensors[name].silent_since = first
        return running[-1]

    def _start_anew(self, place: int) -> None:
        self.repaired_at = place
        self.sensors.clear()
        self._sets.clear()
        self._unheard.clear()
        self._first_looks.clear()

    def _judge(self, event: Event, name: str, sample: Sample, faults: Sequence[Blamed]) -> Course:
        channel = event.measured.measurement.channels[sample.channel]
        is_blamed = any(fault.source == name for fault in faults)
        return self.sensors[name].take(
            sample, lambda: self._screener(event.measured, channel), is_blamed=is_blamed
        )

    def _first_look_at(self, event: Event, sample: Sample) -> _FirstLook:
        for sensors, setting, look in self._first_looks:
            if sensors == event.sensors and setting.is_like(sample.setting):
                return look
        self._first_looks.append((event.sensors, sample.setting, _FirstLook()))
        return self._first_looks[-1][2]

    def _is_at_rest(self, event: Event, heard: dict[str, Sample]) -> bool:
        """Tell whether a machine that has no baseline yet stands still, as `screen` sees it."""
        levels_db = {name: float(sample.levels[_OVERALL]) for name, sample in heard.items()}
        rises = [level - self._at_rest_db.get(name, -np.inf) for name, level in levels_db.items()]
        has_tones = any(sample.has_tones for sample in heard.values())
        if max(rises) < _AS_AT_REST_DB and not has_tones:
            return True
        if self._first_look_at(event, next(iter(heard.values()))).is_over:
            return False
        if not self._screener(event.measured, "").is_stopped:
            return False
        self._at_rest_db |= levels_db
        return True

    def _look_first(self, event: Event, courses: dict[str, Course]) -> None:
        """Raise an alarm for a bearing's fault that `screen` finds twice at the start."""
        look = self._first_look_at(event, next(iter(courses.values())).samples[-1])
        if any(len(course.samples) == 1 for course in courses.values()):  # It has come to life.
            look.count, look.is_over = 0, False
        if look.is_over:
            return
        seen = self._screener(event.measured, "")
        self.is_screened |= not seen.is_refused
        self.is_in_doubt |= bool(seen.sightings)
        look.count += 1
        look.is_over = look.count >= _MOST_FIRST_LOOKS or (
            seen.highest_score < _SUSPICIOUS and not look.sightings
        )
        channels = event.measured.measurement.channels
        for sighting in seen.sightings:
            earlier = [other for other in look.sightings if other.fault == sighting.fault]
            name = event.sensors[channels.index(sighting.channel)]
            if earlier and name in courses:
                self.sensors[name].raise_alarm(courses[name]).add([*earlier, sighting])
                look.is_over = True
        look.sightings += [found for found in seen.sightings if found.fault in BEARING_FAULTS]


def _samples(event: Event, place: int) -> dict[str, Sample]:
    measurement = event.measured.measurement
    seconds = measurement.samples / measurement.rate_hz if measurement.rate_hz else 0
    levels = 20 * np.log10(measurement.values.astype(float) + 1e-45)
    samples = {}
    for channel, name in enumerate(event.sensors):
        samples[name] = Sample(
            event=place,
            channel=channel,
            setting=Setting(
                measurement.rpm, measurement.rate_hz, seconds, measurement.units[channel]
            ),
            levels=levels[channel],
            stands_out=measurement.stands_out[channel],
            has_tones=bool(measurement.has_tones[channel]),
        )
    return samples
