"""What is normal for one sensor at one speed. Levels are in dB."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bdx.condition.monitoring.indicators import BANDS, OVERALL, PLACES, Indicator

LEARNING = 10  # recordings, whose median is the baseline
_SETTLING = 40  # Until this many, the baseline may still fall. It never rises.
_FIRST_JUDGED = 3  # From this many, a large rise counts.
_LEAST_WHILE_LEARNING_DB = 10.0
_DEVIATIONS = 4.5
_MATTERS = 0.5  # the share of the whole's power that a part must add,
LARGE_DB = 12.0  # unless it rises this far
_SAME_SPEED = 0.05
_SAME_RATE = 0.02
_SAME_LENGTH = 2.0
_QUIET_DB = 10.0  # the fall at which a sensor without tones is silent,
_SILENT_DB = 16.0  # and one with tones, which may be a neighbouring machine's
_BANDS = slice(PLACES[BANDS[0]], PLACES[BANDS[-1]] + 1)
_OVERALL = PLACES[OVERALL]


class Setting(NamedTuple):
    """All that two recordings must share for their levels to compare."""

    rpm: float | None
    rate_hz: float
    seconds: float
    unit: str

    def is_like(self, other: "Setting") -> bool:
        """Tell whether one baseline serves both.

        Example:
            >>> first = Setting(1500, 5000, 1, "g")
            >>> first.is_like(first._replace(rpm=1470)), first.is_like(first._replace(rpm=1200))
            (True, False)
        """
        if self.rpm and other.rpm:
            is_same_speed = abs(other.rpm / self.rpm - 1) <= _SAME_SPEED
        else:
            is_same_speed = self.rpm == other.rpm
        return (
            is_same_speed
            and self.unit == other.unit
            and abs(other.rate_hz - self.rate_hz) <= _SAME_RATE * self.rate_hz
            and self.seconds / _SAME_LENGTH <= other.seconds <= self.seconds * _SAME_LENGTH
        )


class Sample(NamedTuple):
    """One sensor in one recording."""

    event: int  # the recording's place in time
    channel: int
    setting: Setting
    levels: np.ndarray  # [indicator]
    stands_out: np.ndarray  # [indicator]
    has_tones: bool


class Baseline:
    """The usual levels and their limits, learnt from the first samples that it is given.

    Attributes:
        setting: That of its first sample.
        learnt: The samples that it rests on.
        centre, limit: `[indicator]`. The limit is infinite until there are enough samples.
    """

    def __init__(self, setting: Setting, indicators: Sequence[Indicator]) -> None:
        self.setting = setting
        self.learnt: list[Sample] = []
        self.centre = np.full(len(indicators), np.nan)
        self.limit = np.full(len(indicators), np.inf)
        names = [indicator.name for indicator in indicators]
        self._least = np.array([indicator.least_db for indicator in indicators])
        self._parts = [place for place, indicator in enumerate(indicators) if indicator.whole]
        self._wholes = [names.index(indicators[place].whole) for place in self._parts]
        self._had_tones = False

    @property
    def is_learning(self) -> bool:
        """Whether it has too few samples to call one normal."""
        return len(self.learnt) < LEARNING

    def learn(self, sample: Sample) -> None:
        """Take in a sample that is within the limits, unless the baseline has settled."""
        if len(self.learnt) >= _SETTLING:
            return
        self.learnt.append(sample)
        count = len(self.learnt)
        if count > LEARNING and count % LEARNING:
            return
        levels = np.array([learnt.levels for learnt in self.learnt])
        self._had_tones = 2 * sum(learnt.has_tones for learnt in self.learnt) >= count
        # Running-in starts high, and would hide a fault. A rise must never become the norm.
        self.centre = np.median(levels[:LEARNING], axis=0)
        if count > LEARNING:
            self.centre = np.minimum(self.centre, np.median(levels[LEARNING:], axis=0))
        if count >= _FIRST_JUDGED:
            self.limit = self.centre + self._allowed_rise(levels)

    def _allowed_rise(self, levels: np.ndarray) -> np.ndarray:
        # Steps from one sample to the next measure the scatter, whatever the trend.
        deviation = np.median(np.abs(np.diff(levels, axis=0)), axis=0) / 0.954
        rise = np.maximum(self._least, _DEVIATIONS * deviation)
        whole_over_part = 10 ** ((self.centre[self._wholes] - self.centre[self._parts]) / 10)
        matters = np.minimum(10 * np.log10(1 + _MATTERS * whole_over_part), LARGE_DB)
        rise[self._parts] = np.maximum(rise[self._parts], matters)
        return np.maximum(rise, _LEAST_WHILE_LEARNING_DB) if self.is_learning else rise

    def hears_nothing_in(self, sample: Sample, *, is_same_speed: bool) -> bool:
        """Tell whether a sample is that of a stopped machine or a dead sensor.

        The median of the bands decides, since a broken cable may hum louder than the machine did.
        """
        differences = self.centre[_BANDS] - sample.levels[_BANDS]
        falls = sorted(filter(math.isfinite, differences.tolist()))
        if not falls:
            return False
        fall = falls[len(falls) // 2]
        has_lost_tones = self._had_tones and not sample.has_tones
        if len(self.learnt) < _FIRST_JUDGED or not is_same_speed:
            return fall >= _QUIET_DB and has_lost_tones
        return fall >= (_SILENT_DB if sample.has_tones else _QUIET_DB)

    def was_at_rest_before(self, sample: Sample) -> bool:
        """Tell whether it has learnt mere noise, and the machine or sensor now comes to life."""
        rise = sample.levels[_OVERALL] - self.centre[_OVERALL]
        return not self._had_tones and sample.has_tones and bool(rise >= _SILENT_DB)
