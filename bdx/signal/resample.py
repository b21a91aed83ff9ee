"""Changing the sample rate."""

from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache

import numpy as np

from bdx.core.threads import on_all_cores

_RELATIVE_TOLERANCE = 1e-3
_PIECE_VALUES = 2**18


def same_rate(a_hz: float, b_hz: float) -> bool:
    """Return whether two rates differ by no more than a rounded time axis explains."""
    return abs(a_hz - b_hz) <= _RELATIVE_TOLERANCE * min(a_hz, b_hz)


def resample(signal: np.ndarray, *, from_hz: float, to_hz: float) -> np.ndarray:
    """Resample `[time, channel]`, flat to 90% of the lower Nyquist frequency."""
    if same_rate(from_hz, to_hz):
        return signal
    import scipy.signal  # takes half a second, and most runs never resample

    up, down = Fraction(to_hz / from_hz).limit_denominator(2000).as_integer_ratio()
    taps = _low_pass(64 * max(up, down) + 1, 1 / max(up, down), 8)
    margin = down * -(-len(taps) // (2 * up * down))  # whole periods, so that the pieces align
    mean = signal.mean(0, np.float64).astype(np.float32)

    def convert(piece: np.ndarray) -> np.ndarray:
        return scipy.signal.resample_poly(piece - mean, up, down, window=taps) + mean

    return _in_pieces(convert, signal, margin, up, down)


def band_taps(share: float) -> np.ndarray:
    """Return the filter of `keep_band`."""
    return _low_pass(257, share - 0.03, 10)


def keep_band(signal: np.ndarray, *, share: float) -> np.ndarray:
    """Remove from `[time, channel]` what lies above `share` of the Nyquist frequency."""
    import scipy.signal

    taps = band_taps(share)

    def convert(piece: np.ndarray) -> np.ndarray:
        padded = np.pad(piece.T, ((0, 0), (len(taps) // 2,) * 2), mode="reflect")
        return scipy.signal.oaconvolve(padded.astype(float), taps[None], "valid", axes=1).T

    return _in_pieces(convert, signal, len(taps) // 2)


@lru_cache(maxsize=8)
def _low_pass(length: int, cutoff: float, beta: float) -> np.ndarray:
    import scipy.signal

    return scipy.signal.firwin(length, cutoff, window=("kaiser", beta))


def _in_pieces(
    convert: Callable[[np.ndarray], np.ndarray],
    signal: np.ndarray,
    margin: int,
    up: int = 1,
    down: int = 1,
) -> np.ndarray:
    """Filter overlapping pieces on every core, so that the float64 copies stay small."""
    result = np.empty((-(-len(signal) * up // down), signal.shape[1]), np.float32)
    size = down * -(-max(_PIECE_VALUES // signal.shape[1], 8 * margin) // down)

    def fill(start: int) -> None:
        before = min(start, margin)
        own = convert(signal[start - before : start + size + margin])[before * up // down :]
        place = result[start * up // down : (start + size) * up // down]
        place[:] = own[: len(place)]

    on_all_cores(fill, range(0, len(signal), size))
    return result
