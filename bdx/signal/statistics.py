"""Figures that describe one channel, and the flaws of a measurement."""

import numpy as np

_CLIPPED_AT_LEAST = 5  # samples
_PIECE = 2**15  # samples, whose float64 copies stay in the cache


def finite(values: np.ndarray) -> np.ndarray:
    """Return `[time]` without its missing samples."""
    known = np.isfinite(values)
    return values if known.all() else values[known]


def describe(values: np.ndarray) -> dict[str, float | None]:
    """Return the statistics of `[time]`, without its missing samples. The RMS keeps the mean."""
    known = finite(values)
    if not len(known):
        return dict.fromkeys(("rms", "mean", "deviation", "peak", "crest_factor", "kurtosis"))
    mean, low, high = float(known.mean(dtype=np.float64)), float(known.min()), float(known.max())
    pieces = (known[i : i + _PIECE].astype(np.float64) - mean for i in range(0, len(known), _PIECE))
    sums = np.sum([(own.sum(), np.square(own).sum()) for own in map(np.square, pieces)], axis=0)
    (variance, fourth), peak = (sums / len(known)).tolist(), max(high - mean, mean - low)
    return {
        "rms": (variance + mean**2) ** 0.5,
        "mean": mean,
        "deviation": variance**0.5,
        "peak": peak,
        "crest_factor": None if low == high else peak / variance**0.5,
        "kurtosis": None if low == high else fourth / variance**2,
    }


def clipped(values: np.ndarray) -> int:
    """Return how many samples of `[time]` pile up at its highest or lowest value."""
    known, total = finite(values), 0
    for extreme in (np.max, np.min) if len(known) else ():
        at_limit = known == extreme(known)
        if _CLIPPED_AT_LEAST <= (count := int(np.count_nonzero(at_limit))) < len(known):
            # A coarse or periodic signal repeats its extreme too, but as often as the next level.
            others = known[~at_limit]
            total += count * bool(count >= 4 * np.count_nonzero(others == extreme(others)))
    return total


def longest_run(flags: np.ndarray) -> int:
    """Return the most True values in a row in `[time]`."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return int((edges[1::2] - edges[::2]).max(initial=0))
