"""Where a recording's speed comes from, and its signal as it would be at a steady speed."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bdx.condition.explanation import SPEED_RANGE
from bdx.core.errors import BdxError, require
from bdx.core.recording import Recording, Role, Track, find_channel
from bdx.signal.angle import Speed, pulse_times, resample_in_angle, speed_from_pulses
from bdx.signal.tracking import is_steady, track_speed

STATED, COLUMN, TACHOMETER, SIGNAL = "stated", "speed column", "tachometer", "signal"
_FEWEST_TURNS = 4  # that a tachometer must cover
_REGULAR_SHARE = 0.8  # of a tachometer's turns, which must be like the one before,
_REGULAR_CHANGE = 0.1  # to within this share
_AGREEMENT = 0.1  # the share by which a tachometer may differ from the stated speed
_WIDEST_RANGE = (0.87, 1.12)  # In a wider one, one fault's lines could pass for another's.
_SWEPT = 0.02  # a change of speed that sweeps the lines of the mains across the orders
_SPEED_POINTS_A_TURN = 4


class Tach(NamedTuple):
    """The tachometer that the user names.

    Example:
        >>> Tach.parse("key:2"), Tach.parse("ch:a")
        (Tach(channel='key', pulses=2), Tach(channel='ch:a', pulses=None))
    """

    channel: str
    pulses: int | None = None  # a turn

    @classmethod
    def parse(cls, text: str) -> "Tach":
        """Read `CHANNEL[:PULSES]`."""
        found = re.fullmatch(r"(.*):\s*([-+]?[\d.]+)", text.strip())
        channel, pulses = found.groups() if found else (text.strip(), None)
        is_valid = bool(channel) and (pulses is None or (pulses.isdecimal() and int(pulses) > 0))
        require(is_valid, "--tach", text, "CHANNEL, or CHANNEL:PULSES with the pulses of one turn")
        return cls(channel, int(pulses) if pulses else None)


class Shaft(NamedTuple):
    """What is known of the speed before the signal is looked at."""

    hz: float  # its mean, which is 0 if the shaft stands still
    source: str  # STATED, COLUMN or TACHOMETER
    speed: Speed | None = None  # over time, if it was measured
    note: str = ""
    reads_zero: bool = False  # whether a speed column holds only zeros, whatever is stated


class Steady(NamedTuple):
    """A signal in which the shaft turns at one speed."""

    signal: np.ndarray  # [time, channel]
    rate_hz: float
    shaft_hz: float  # nominal
    speed_range: tuple[float, float]  # where the true speed lies, as multiples of `shaft_hz`
    variation: tuple[float, float] | None  # the lowest and highest speed, over their mean

    @property
    def is_swept(self) -> bool:
        """Whether the resampling has blurred whatever keeps its own frequency, as the mains do."""
        return self.variation is not None and self.variation[1] - self.variation[0] > _SWEPT


def with_tachometer(recording: Recording, tach: Tach) -> Recording:
    """Return the recording with the named channel or column as its tachometer, or as its speed."""
    tracks = {
        column.name: Track(column.name, column.values, column.sample_rate_hz, column.unit)
        for column in recording.columns
        if column.values is not None and column.role is not Role.CLOCK_PART
    }
    for track in filter(None, (recording.tachometer, recording.speed)):
        tracks[track.name] = track
    for name, values in zip(recording.channels, recording.signal.T, strict=True):
        tracks[name] = Track(name, values, recording.sample_rate_hz)
    names = list(tracks)
    name = names[
        find_channel(names, tach.channel, f"--tach: {recording.source}", recording.aliases)
    ]
    if name in recording.channels:
        others = [channel for channel in recording.channels if channel != name]
        if not others:
            raise BdxError(f"{recording.source}: {name} is its only channel, so it is no --tach.")
        recording = recording.select(others)
    if recording.speed and name == recording.speed.name:
        return replace(recording, tachometer=None)
    return replace(recording, tachometer=tracks[name])


def shaft_of(recording: Recording, tach: Tach | None = None) -> Shaft:
    """Return the speed by the tachometer, else by the speed column, else as it is stated.

    Args:
        recording: Its sample rate must be known.
        tach: The tachometer that the user names, which must work. One that the file merely has is
            passed over, with a note, if it is irregular or contradicts the stated speed.

    Example:
        >>> pulses = Track("tach", np.arange(1000) % 50 < 5, 1000)
        >>> recording = Recording(np.zeros((1000, 1)), 1000, ("x",), tachometer=pulses)
        >>> round(shaft_of(recording).hz), round(shaft_of(recording, Tach("tach", 2)).hz)
        (20, 10)
    """
    note = ""
    if recording.tachometer:
        try:
            return _by_tachometer(recording, recording.tachometer, tach)
        except BdxError as error:
            if tach or not (recording.rpm or recording.speed):
                raise BdxError(f"{recording.source}: {error}") from None
            note = f"The tachometer is not used: {error}"
    if recording.speed and (speed := _by_column(recording, recording.speed)):
        mean_hz = float(speed.hz.mean())
        if recording.rpm and mean_hz:  # A manifest's rpm comes before the file's.
            speed = speed._replace(hz=speed.hz * (recording.rpm / 60 / mean_hz))
        if mean_hz or not recording.rpm:
            return Shaft(float(speed.hz.mean()), COLUMN, speed, note, reads_zero=not mean_hz)
        note = f"The column {recording.speed.name} holds only zeros, though the machine runs."
        return Shaft(recording.rpm / 60, STATED, note=note, reads_zero=True)
    if not recording.rpm:
        raise BdxError(f"{recording.source}: its shaft speed is not known. Give it with --rpm.")
    return Shaft(recording.rpm / 60, STATED, note=note)


def _by_tachometer(recording: Recording, track: Track, tach: Tach | None) -> Shaft:
    times_s = _pulse_times(recording, track)
    stated_hz = (recording.rpm or 0) / 60
    pulses = tach.pulses if tach else None
    if len(times_s) > 1 and stated_hz and not pulses:
        pulses = max(1, round((len(times_s) - 1) / np.ptp(times_s) / stated_hz))
    intervals = np.diff(times_s[:: pulses or 1])
    if len(intervals) < _FEWEST_TURNS:
        raise BdxError(
            f"{track.name} has {len(times_s)} pulses within the signal, which are too few. Check "
            "the tachometer, and that pulse times are in seconds."
        )
    if np.mean(np.abs(np.diff(np.log(intervals))) < _REGULAR_CHANGE) < _REGULAR_SHARE:
        raise BdxError(f"{track.name} has no regular pulses. Check the tachometer.")

    speed = speed_from_pulses(times_s, pulses_per_turn=pulses or 1)
    mean_hz = len(speed.hz) / float(np.sum(1 / np.maximum(speed.hz, 1e-9)))
    lowest, highest = speed.hz.min() / (1 + _AGREEMENT), speed.hz.max() * (1 + _AGREEMENT)
    note = ""
    if stated_hz and not lowest < stated_hz < highest:
        cause = f"{track.name} gives {60 * mean_hz:.0f} rpm, where {recording.rpm:g} are stated."
        if not tach:
            raise BdxError(f"{cause} Name it with --tach=CHANNEL:PULSES if it is right.")
        note = f"The tachometer {cause} Check its pulses a turn."
    elif not (tach and tach.pulses) and pulses != 1:
        note = (
            f"The tachometer's pulses are taken to be {pulses or 1} a turn. If they are not, give "
            f"their number with --tach={track.name}:PULSES."
        )
    return Shaft(mean_hz, TACHOMETER, speed, note)


def _pulse_times(recording: Recording, track: Track) -> np.ndarray:
    """Return the seconds of the pulses within the signal. Values that only rise are such times."""
    rate_hz = recording.sample_rate_hz or 1
    values = track.values.astype(float)
    known = np.trim_zeros(values[np.isfinite(values)], "b")  # A table pads a short column.
    if len(known) < len(recording.signal) / 2 and np.all(np.diff(known) > 0):
        times_s = known
    else:
        times_s = pulse_times(values, rate_hz=_rate_of(track, recording))
    return times_s[(times_s >= 0) & (times_s <= len(recording.signal) / rate_hz)]


def _rate_of(track: Track, recording: Recording) -> float:
    """Return a track's rate. One without any is taken to last as long as the signal."""
    rate_hz = recording.sample_rate_hz or 1
    return track.sample_rate_hz or rate_hz * len(track.values) / len(recording.signal)


def _by_column(recording: Recording, track: Track) -> Speed | None:
    """Return a speed column, averaged over short stretches. Zeros among speeds are dropouts."""
    is_known = np.isfinite(track.values)
    if np.mean(track.values[is_known] > 0 if is_known.any() else 0) > 0.5:
        is_known &= track.values > 0
    places = np.flatnonzero(is_known)
    if not len(places):
        return None
    times_s = places / _rate_of(track, recording)
    hz = track.values[places].astype(float) / 60
    points = max(1, round(_SPEED_POINTS_A_TURN * hz.mean() * times_s[-1]))
    starts = np.arange(0, len(hz), max(1, len(hz) // points))
    sizes = np.diff(starts, append=len(hz))
    return Speed(np.add.reduceat(times_s, starts) / sizes, np.add.reduceat(hz, starts) / sizes)


def steadied(signal: np.ndarray, shaft: Shaft, *, rate_hz: float) -> Steady:
    """Resample `[time, channel]` in angle if its speed varies, as measured or as it shows itself.

    Example:
        >>> noise = np.random.default_rng(0).normal(size=(8000, 1))
        >>> ramp = Shaft(20, TACHOMETER, Speed(np.array([0, 4]), np.array([18, 22])))
        >>> np.round(steadied(noise, ramp, rate_hz=2000).variation, 2).tolist()
        [0.9, 1.1]
    """
    is_exact = shaft.source == TACHOMETER
    steady = Steady(signal, rate_hz, shaft.hz, (1.0, 1.0) if is_exact else SPEED_RANGE, None)
    if shaft.speed and not is_steady(shaft.speed):
        steady = _resampled(steady, shaft.speed)
    if is_exact:
        return steady
    # A speed column may lag, or hold only what the drive was asked for.
    tracked = track_speed(steady.signal, rate_hz=steady.rate_hz, shaft_hz=steady.shaft_hz)
    if tracked is None:
        return steady
    followed = _resampled(steady, tracked)
    if steady.variation or not followed.variation:
        return followed._replace(variation=steady.variation)
    # The stated speed may be that of any moment.
    lowest, highest = followed.variation
    speed_range = (
        max(SPEED_RANGE[0] / highest, _WIDEST_RANGE[0]),
        min(SPEED_RANGE[1] / lowest, _WIDEST_RANGE[1]),
    )
    return followed._replace(speed_range=speed_range)


def _resampled(steady: Steady, speed: Speed) -> Steady:
    turns = speed.turns(len(steady.signal), rate_hz=steady.rate_hz)
    if turns[-1] < _FEWEST_TURNS:  # The shaft starts only after the part that is used.
        return steady
    signal, samples_per_turn = resample_in_angle(steady.signal, turns)
    steps = np.diff(turns)
    mean_hz = float(steps.mean() * steady.rate_hz)
    return steady._replace(
        signal=signal,
        rate_hz=samples_per_turn * mean_hz,
        shaft_hz=mean_hz,
        variation=(float(steps.min() / steps.mean()), float(steps.max() / steps.mean())),
    )
