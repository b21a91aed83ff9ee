"""Vibration velocity, and the zone that ISO 20816-3 gives it."""

from bisect import bisect_right
from typing import NamedTuple

import numpy as np

from bdx.core import units
from bdx.signal.demodulation import PADDING, fast_length, segment_power

# The limits between the zones A, B, C and D in mm/s RMS. A medium machine has 15 to 300 kW, and a
# large one more. Its foundation is rigid or flexible.
ZONE_LIMITS = {
    "medium_rigid": (1.4, 2.8, 4.5),
    "medium_flexible": (2.3, 4.5, 7.1),
    "large_rigid": (2.3, 4.5, 7.1),
    "large_flexible": (3.5, 7.1, 11.0),
}
ZONE_MEANINGS = {
    "A": "the level of a new machine",
    "B": "low enough to run without limit",
    "C": "too high to run for long",
    "D": "high enough to do damage",
}
STRICTEST_CLASS = "medium_rigid"
LOWEST_HZ = 10.0
HIGHEST_HZ = 1000.0
_LOWEST_HZ_IF_SLOW = 2.0  # for a shaft whose own line the band would otherwise leave out
_DERIVATIVES = {"acceleration": -1, "velocity": 0, "displacement": 1}  # that lead to velocity
SEGMENT_S = 2.0
_MAIN_LOBE = 2  # lines on either side of a tone
_NOISE_BANDWIDTH = 1.5  # lines, of a Hann taper
POWER_OVER_SQUARES = 2 * _NOISE_BANDWIDTH * PADDING  # the sum of `segment_power` over a variance


class Velocity(NamedTuple):
    """The spectrum of one channel's velocity, within the standard's band."""

    hz: np.ndarray  # [cell]
    squares: np.ndarray  # [cell] in (mm/s)², which add up to the mean square
    line_hz: float  # the resolution

    @property
    def rms_mm_s(self) -> float:
        """The RMS of the whole band."""
        return float(np.sqrt(self.squares.sum()))

    def at(self, hz: float, *, tolerance: float = 0.0) -> float:
        """Return the RMS in mm/s of a tone, whose frequency is known to this share."""
        reach = _MAIN_LOBE * self.line_hz + tolerance * hz
        return float(np.sqrt(self.squares[np.abs(self.hz - hz) <= reach].sum()))


def velocity_of(
    values: np.ndarray, *, rate_hz: float, unit: str, shaft_hz: float | None = None
) -> Velocity | None:
    """Return the velocity from 10 to 1,000 Hz, or None unless the unit is one of motion.

    Args:
        values: `[time]`, without gaps.
        rate_hz: The sample rate.
        unit: That of an acceleration, a velocity or a displacement. It is never guessed.
        shaft_hz: The shaft's speed. Below 10 Hz, the band starts at 2 Hz.

    Example:
        >>> tone = np.sin(2 * np.pi * 50 * np.arange(5000) / 5000)
        >>> round(velocity_of(tone, rate_hz=5000, unit="g").rms_mm_s, 1)
        22.1
        >>> velocity_of(tone, rate_hz=5000, unit="V") is None
        True
    """
    if not is_motion(unit):
        return None
    power, line_hz = mean_squares(values, rate_hz=rate_hz)
    return velocity_in(power, line_hz=line_hz, unit=unit, shaft_hz=shaft_hz)


def mean_squares(
    values: np.ndarray, *, rate_hz: float, segment_s: float = SEGMENT_S
) -> tuple[np.ndarray, float]:
    """Return a spectrum `[..., cell]` of `[..., time]` that adds up to its variance.

    Also return its resolution in Hz, which is `PADDING` cells.

    Example:
        >>> tone = 2 * np.sin(2 * np.pi * 50 * np.arange(1000) / 1000)
        >>> squares, line_hz = mean_squares(tone, rate_hz=1000)
        >>> round(float(squares.sum()), 3), line_hz
        (2.0, 1.0)
    """
    samples = values.shape[-1]
    size = fast_length(max(2, min(samples, segment_s * rate_hz)), at_most=True)
    count = 1 + round(2 * (samples / size - 1))
    power = segment_power(values, size=size, count=count).mean(-2, dtype=float)
    return power / POWER_OVER_SQUARES, rate_hz / size


def velocity_in(
    squares: np.ndarray, *, line_hz: float, unit: str, shaft_hz: float | None = None
) -> Velocity | None:
    """Return what `velocity_of` does, from one channel's `mean_squares`."""
    if not is_motion(unit):
        return None
    lowest_hz = _LOWEST_HZ_IF_SLOW if shaft_hz and shaft_hz < LOWEST_HZ else LOWEST_HZ
    # The taper spreads a tone at the band's edge over both sides of it.
    spread_hz = min(_MAIN_LOBE * line_hz, lowest_hz / 5)
    hz = np.arange(len(squares)) * line_hz / PADDING
    in_band = (hz >= lowest_hz - spread_hz) & (hz <= HIGHEST_HZ + spread_hz)
    return Velocity(hz[in_band], squares[in_band] * to_mm_s(unit, hz[in_band]) ** 2, line_hz)


def is_motion(unit: str) -> bool:
    """Tell whether a unit is that of an acceleration, a velocity or a displacement."""
    return units.quantity_of(unit) in _DERIVATIVES


def to_mm_s(unit: str, hz: np.ndarray) -> np.ndarray:
    """Return the factors that turn amplitudes at these frequencies into velocities in mm/s.

    Example:
        >>> to_mm_s("g", np.array([50.0])).round(1).tolist()
        [31.2]
    """
    quantity, size_si = units.parse(unit) or ("", 0.0)
    return 1000 * size_si * (2 * np.pi * hz) ** _DERIVATIVES[quantity]


def zone_of(velocity_mm_s: float, machine_class: str = STRICTEST_CLASS) -> str:
    """Return "A" (as new), "B" (fit to run on), "C" (not for long) or "D" (damaging).

    Example:
        >>> zone_of(3.0), zone_of(3.0, "large_flexible")
        ('C', 'A')
    """
    return "ABCD"[bisect_right(ZONE_LIMITS[machine_class], velocity_mm_s)]
