"""A shaft's speed that varies: as one kind of column, and taken out of the signal."""

from dataclasses import replace

import numpy as np

from bdx.condition.shaft import Shaft, shaft_of, steadied
from bdx.core.errors import BdxError
from bdx.core.recording import Recording, Track
from bdx.pipeline.align import flat_channels

_COLUMN_POINTS_A_TURN = 4
_LEAST_CHANGE = 0.02  # of the speed. The spectral masks allow for a drift of this size.
_MOST_VALUES = 2**24  # Resampling holds the whole signal in memory, several times over.


def has_speed(recording: Recording) -> bool:
    """Tell whether a recording states its speed, or has a measurement of it."""
    return bool(recording.rpm or recording.speed or recording.tachometer)


def part_of(recording: Recording, shaft: Shaft, *, start: int, stop: int) -> Recording:
    """Return some samples of a recording, with any measured speed as their own speed column.

    Example:
        >>> from bdx.signal.angle import Speed
        >>> ramp = Shaft(20, "tachometer", Speed(np.array([0, 4]), np.array([10, 30])))
        >>> whole = Recording(np.zeros((4000, 1)), 1000, ("x",))
        >>> round(part_of(whole, ramp, start=2000, stop=4000).rpm)
        1500
    """
    part = replace(recording, signal=recording.signal[start:stop], tachometer=None, speed=None)
    if shaft.speed is None:
        return part
    rate_hz = recording.sample_rate_hz or np.nan
    seconds = (stop - start) / rate_hz
    points = 2 + round(_COLUMN_POINTS_A_TURN * seconds * shaft.hz)
    times_s = start / rate_hz + np.linspace(0, seconds, points)
    rpms = 60 * np.interp(times_s, shaft.speed.times_s, shaft.speed.hz)
    column = Track("speed", rpms.astype(np.float32), (points - 1) / seconds, unit="rpm")
    return replace(part, speed=column, rpm=float(rpms.mean()) or None)


def in_angle(recording: Recording, *, band: float = 1.0) -> Recording | None:
    """Return a recording as if its shaft had kept its mean speed, at the same rate and length.

    The speed comes from a tachometer, a speed column or the signal. The result is None if it
    hardly varies, or cannot be followed. `band` is the share of the Nyquist frequency that the
    recording fills.

    Example:
        >>> times_s = np.arange(8000) / 2000
        >>> rpms = 1080 + 60 * times_s
        >>> tone = np.sin(2 * np.pi * 5 * np.cumsum(rpms) / 60 / 2000)[:, None]
        >>> steady = in_angle(Recording(tone, 2000, ("x",), speed=Track("rpm", rpms, 2000)))
        >>> round(steady.rpm), float(abs(np.fft.rfft(steady.signal[:, 0])).argmax() / 4)
        (1200, 100.0)
    """
    if not has_speed(recording) or recording.signal.size > _MOST_VALUES:
        return None
    try:
        shaft = shaft_of(recording)
    except BdxError:  # Its only speed is a tachometer's that does not work.
        return None
    if not shaft.hz:
        return None
    is_alive = ~flat_channels(recording.signal)
    steady = steadied(recording.signal[:, is_alive], shaft, rate_hz=recording.sample_rate_hz or 0)
    if steady.variation is None or np.ptp(steady.variation) < _LEAST_CHANGE:
        return None

    # Near the band's edge, some moments have nothing to fill the spectrum with, and a model would
    # find that strange. So that part stays as it was recorded.
    lowest, highest = steady.variation
    signal = recording.signal.copy()
    lines = np.fft.rfft(signal[:, is_alive], axis=0, norm="forward")
    kept = int(len(lines) * band * min(lowest, 1 / highest))
    lines[:kept] = np.fft.rfft(steady.signal, axis=0, norm="forward")[:kept]
    signal[:, is_alive] = np.fft.irfft(lines, len(signal), axis=0, norm="forward")
    return replace(recording, signal=signal, rpm=60 * steady.shaft_hz, speed=None, tachometer=None)
