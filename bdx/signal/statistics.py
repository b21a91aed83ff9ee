"""Figures that describe one channel, and the flaws of a measurement."""

import numpy as np

_CLIPPED_AT_LEAST = 5  # samples


def describe(values: np.ndarray) -> dict[str, float | None]:
    """Return the statistics of `[time]`, without its missing samples. The RMS keeps the mean."""
    known = values[np.isfinite(values)].astype(np.float64)
    if not len(known):
        return dict.fromkeys(("rms", "mean", "deviation", "peak", "crest_factor", "kurtosis"))
    mean, flat = float(known.mean()), known.min() == known.max()
    known -= mean
    peak, squares = float(np.abs(known).max()), np.square(known, out=known)
    variance = float(squares.mean())
    return {
        "rms": (variance + mean**2) ** 0.5,
        "mean": mean,
        "deviation": variance**0.5,
        "peak": peak,
        "crest_factor": None if flat else peak / variance**0.5,
        "kurtosis": None if flat else float(squares @ squares) / len(squares) / variance**2,
    }


def clipped(values: np.ndarray) -> int:
    """Return how many samples of `[time]` pile up at its highest or lowest value."""
    known, total = values[np.isfinite(values)], 0
    for side in (known, -known) if len(known) else ():
        below = side[side < side.max()]
        at_limit = len(side) - len(below)
        # A coarse or periodic signal repeats its extreme too, but about as often as the next level.
        if len(below) and at_limit >= max(_CLIPPED_AT_LEAST, 4 * np.sum(below == below.max())):
            total += at_limit
    return total


def longest_run(flags: np.ndarray) -> int:
    """Return the most True values in a row in `[time]`."""
    return int(np.diff(np.flatnonzero(~flags), prepend=-1, append=len(flags)).max()) - 1
