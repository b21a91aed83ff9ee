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
_SEGMENT_S = 2.0
_MAIN_LOBE = 2  # lines on either side of a tone
_NOISE_BANDWIDTH = 1.5  # lines, of a Hann taper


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
    quantity, size_si = units.parse(unit) or ("", 0.0)
    if quantity not in _DERIVATIVES:
        return None
    size = fast_length(max(2, min(len(values), _SEGMENT_S * rate_hz)), at_most=True)
    count = 1 + round(2 * (len(values) / size - 1))
    power = segment_power(values, size=size, count=count).mean(0, dtype=float)
    line_hz = rate_hz / size
    hz = np.arange(len(power)) * line_hz / PADDING

    lowest_hz = _LOWEST_HZ_IF_SLOW if shaft_hz and shaft_hz < LOWEST_HZ else LOWEST_HZ
    # The taper spreads a tone at the band's edge over both sides of it.
    spread_hz = min(_MAIN_LOBE * line_hz, lowest_hz / 5)
    in_band = (hz >= lowest_hz - spread_hz) & (hz <= HIGHEST_HZ + spread_hz)
    mm_s = 1000 * size_si * (2 * np.pi * hz[in_band]) ** _DERIVATIVES[quantity]
    squares = power[in_band] * mm_s**2 / (2 * _NOISE_BANDWIDTH * PADDING)
    return Velocity(hz[in_band], squares, line_hz)


def zone_of(velocity_mm_s: float, machine_class: str = STRICTEST_CLASS) -> str:
    """Return "A" (as new), "B" (fit to run on), "C" (not for long) or "D" (damaging).

    Example:
        >>> zone_of(3.0), zone_of(3.0, "large_flexible")
        ('C', 'A')
    """
    return "ABCD"[bisect_right(ZONE_LIMITS[machine_class], velocity_mm_s)]
