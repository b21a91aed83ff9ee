"""A shaft's speed over time, and signals resampled to even steps of its angle."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bdx.signal.demodulation import fast_length

_OVERSAMPLING = 4  # Cubic interpolation then errs by under 1%, even at the Nyquist frequency.
_NEIGHBOURS = 4  # intervals on either side, which tell whether a pulse is missing or spurious
_SMOOTHING_TURNS = 1.5  # An edge is timed to about one sample, which must not pass for speed.


class Speed(NamedTuple):
    """A shaft's speed at some times. It changes evenly between them, and stays put beyond them."""

    times_s: np.ndarray  # [point], rising
    hz: np.ndarray  # [point], turns per second

    def turns(self, samples: int, *, rate_hz: float) -> np.ndarray:
        """Return the shaft's angle `[samples]` in turns, from 0 at the first sample.

        Example:
            >>> Speed(np.array([0.0, 2.0]), np.array([10.0, 20.0])).turns(3, rate_hz=1).tolist()
            [0.0, 12.5, 30.0]
        """
        steps = np.interp((np.arange(samples - 1) + 0.5) / rate_hz, self.times_s, self.hz)
        return np.concatenate([[0], np.cumsum(steps)]) / rate_hz


def pulse_times(values: np.ndarray, *, rate_hz: float) -> np.ndarray:
    """Return the seconds at which a tachometer's waveform `[time]` rises through its middle.

    It must go from its lowest third to its highest, so that noise on an edge counts only once.

    Example:
        >>> pulse_times(np.array([0, 0, 5, 5, 0, 2.6, 2.4, 5.0]), rate_hz=10).round(2).tolist()
        [0.15, 0.6]
    """
    known = np.flatnonzero(np.isfinite(values))
    if not len(known) or not np.ptp(values[known]):
        return np.zeros(0)
    levels = values[known].astype(float)
    heights = (levels - levels.min()) / np.ptp(levels)
    settled = np.flatnonzero(np.abs(heights - 0.5) > 1 / 6)
    rises = settled[1:][np.diff((heights[settled] > 0.5).astype(int)) > 0]
    crossings = np.flatnonzero((heights[:-1] <= 0.5) & (heights[1:] > 0.5))
    before = crossings[np.searchsorted(crossings, rises) - 1]
    share = (0.5 - heights[before]) / (heights[before + 1] - heights[before])
    return (known[before] + share) / rate_hz


def speed_from_pulses(times_s: np.ndarray, *, pulses_per_turn: int = 1) -> Speed:
    """Return the speed over each turn. A pulse that is missing or spurious does no harm.

    Args:
        times_s: `[pulse]`, rising, over at least two turns.
        pulses_per_turn: They need not be evenly spaced.

    Example:
        >>> speed_from_pulses(np.array([0, 1, 2, 4, 5, 5.1, 6, 7]) / 10).hz.round(6).tolist()
        [10.0, 10.0, 10.0, 10.0, 10.0, 10.0, 10.0]
    """
    is_spurious = _relative_intervals(times_s) < 0.5
    times_s = times_s[np.concatenate([[True], ~is_spurious])]
    steps = np.maximum(np.rint(_relative_intervals(times_s)), 1)
    counts = np.concatenate([[0], np.cumsum(steps)])
    turn_times = np.interp(np.arange(0, counts[-1] + 1, pulses_per_turn), counts, times_s)
    hz = smoothed(1 / np.diff(turn_times), width=_SMOOTHING_TURNS)
    return Speed((turn_times[1:] + turn_times[:-1]) / 2, np.maximum(hz, 0))


def _relative_intervals(times_s: np.ndarray) -> np.ndarray:
    intervals = np.diff(times_s)
    return intervals / running_median(intervals, reach=_NEIGHBOURS)


def running_median(values: np.ndarray, *, reach: int) -> np.ndarray:
    """Return the median of each value of `[point]` and the `reach` on either side.

    Example:
        >>> running_median(np.array([1, 1, 9, 1, 1]), reach=1).tolist()
        [1.0, 1.0, 1.0, 1.0, 1.0]
    """
    padded = np.pad(values, reach, mode="reflect")
    return np.median(sliding_window_view(padded, 2 * reach + 1), axis=-1)


def smoothed(values: np.ndarray, *, width: float) -> np.ndarray:
    """Smooth `[point]` with a Gaussian of this deviation. A ramp stays as it is, ends included.

    Example:
        >>> smoothed(np.arange(4.0), width=1).round(6).tolist()
        [0.0, 1.0, 2.0, 3.0]
    """
    reach = round(3 * width)
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / width) ** 2)
    padded = np.pad(values, reach, mode="reflect", reflect_type="odd")
    return np.convolve(padded, kernel / kernel.sum(), mode="valid")


def resample_in_angle(
    signal: np.ndarray, turns: np.ndarray, *, samples_per_turn: float | None = None
) -> tuple[np.ndarray, float]:
    """Return the signal at even steps of the shaft's angle, in which its lines stand still.

    What the new rate cannot carry is filtered out first. That holds down to half the mean speed.

    Args:
        signal: `[time, channel]`.
        turns: `[time]`, the shaft's angle, which never falls.
        samples_per_turn: By default as many as the slowest turn has, so that nothing is lost.

    Returns:
        float32 `[angle, channel]` from the first sample on, and its samples per turn.

    Example:
        >>> turns = Speed(np.array([0, 1]), np.array([20, 30])).turns(1000, rate_hz=1000)
        >>> chirp = np.sin(2 * np.pi * turns)[:, None]
        >>> even, _ = resample_in_angle(chirp, turns, samples_per_turn=4)
        >>> even[41:48:2, 0].round(1).tolist()
        [1.0, -1.0, 1.0, -1.0]
    """
    steps = np.diff(turns)
    slowest_step = max(steps.min(), steps.mean() / 2)
    samples_per_turn = samples_per_turn or float(1 / slowest_step)
    angles = np.arange(turns[0], turns[-1], 1 / samples_per_turn)
    places = _OVERSAMPLING * np.interp(angles, turns, np.arange(len(turns)))
    before = places.astype(int)
    weights = _cubic_weights((places - before).astype(np.float32))

    size = fast_length(len(signal))
    kept = round(size // 2 * min(1, samples_per_turn * slowest_step))
    resampled = np.empty((signal.shape[1], len(angles)), np.float32)
    for channel, values in enumerate(signal.T):
        mean = values.mean(dtype=np.float64)
        lines = np.fft.rfft((values - mean).astype(np.float32), size, norm="forward")
        fine = np.fft.irfft(lines[:kept], _OVERSAMPLING * size) * (_OVERSAMPLING * size)
        terms = (weight * fine[before + shift] for shift, weight in enumerate(weights, -1))
        resampled[channel] = sum(terms) + mean
    return resampled.T, samples_per_turn


def _cubic_weights(share: np.ndarray) -> list[np.ndarray]:
    """Return Lagrange's weights of the samples at -1, 0, 1 and 2, for places from 0 to 1."""
    return [
        -share * (share - 1) * (share - 2) / 6,
        (share + 1) * (share - 1) * (share - 2) / 2,
        -(share + 1) * share * (share - 2) / 2,
        (share + 1) * share * (share - 1) / 6,
    ]
