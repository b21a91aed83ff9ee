"""Figures that describe one channel, and the flaws of a measurement.

Each works through `[time]` in pieces, so that it needs little memory however long that is.
"""

from collections.abc import Iterable, Iterator

import numpy as np

STATISTICS = ("rms", "mean", "deviation", "peak", "crest_factor", "kurtosis")

_CLIPPED_AT_LEAST = 5  # samples
_PIECE = 2**16  # samples, whose float64 copies stay in the cache


def pieces(values: np.ndarray) -> Iterator[np.ndarray]:
    """Yield `[time]` in short contiguous pieces."""
    for start in range(0, len(values), _PIECE):
        yield np.ascontiguousarray(values[start : start + _PIECE])


def _known_pieces(values: np.ndarray) -> Iterator[np.ndarray]:
    for piece in pieces(values):
        known = np.isfinite(piece)
        if known.all():
            yield piece
        elif known.any():
            yield piece[known]


def describe(values: np.ndarray) -> dict[str, float | None]:
    """Return the statistics of `[time]`, without its missing samples. The RMS keeps the mean."""
    count, total, low, high = 0, 0.0, np.inf, -np.inf
    for piece in _known_pieces(values):
        count += len(piece)
        total += float(piece.sum(dtype=np.float64))
        low, high = min(low, float(piece.min())), max(high, float(piece.max()))
    if not count:
        return dict.fromkeys(STATISTICS)
    mean = total / count
    variance = fourth_moment = 0.0
    for piece in _known_pieces(values):
        squares = np.square(piece.astype(np.float64) - mean)
        variance += float(squares.sum()) / count
        fourth_moment += float(np.square(squares).sum()) / count
    peak = max(high - mean, mean - low)
    return {
        "rms": (variance + mean**2) ** 0.5,
        "mean": mean,
        "deviation": variance**0.5,
        "peak": peak,
        "crest_factor": None if low == high else peak / variance**0.5,
        "kurtosis": None if low == high else fourth_moment / variance**2,
    }


def clipped(values: np.ndarray) -> int:
    """Return how many samples of `[time]` pile up at its highest or lowest value."""
    extremes = [(piece.max(), piece.min()) for piece in _known_pieces(values)]
    if not extremes:
        return 0
    total = 0
    for extreme, limit in ((np.max, np.max(extremes)), (np.min, np.min(extremes))):
        count = _count(values, limit)
        if count < _CLIPPED_AT_LEAST:
            continue
        # A coarse or periodic signal repeats its extreme too, but as often as the next level.
        others = (piece[piece != limit] for piece in _known_pieces(values))
        next_levels = [extreme(piece) for piece in others if len(piece)]
        if next_levels and count >= 4 * _count(values, extreme(next_levels)):
            total += count
    return total


def _count(values: np.ndarray, level: float) -> int:
    return sum(int(np.count_nonzero(piece == level)) for piece in pieces(values))


def missing(values: np.ndarray) -> tuple[int, int]:
    """Return how many samples of `[time]` are missing, and the most of them in a row."""
    count = len(values) - sum(map(len, _known_pieces(values)))
    if not count:
        return 0, 0
    return count, _longest_run_over(~np.isfinite(piece) for piece in pieces(values))


def longest_repeat(values: np.ndarray) -> int:
    """Return the most equal samples in a row in `[time]`."""
    starts = range(0, len(values) - 1, _PIECE)
    overlapping = (values[start : start + _PIECE + 1] for start in starts)
    return 1 + _longest_run_over(piece[1:] == piece[:-1] for piece in overlapping)


def longest_run(flags: np.ndarray) -> int:
    """Return the most True values in a row in `[time]`."""
    return _longest_run_over(pieces(flags))


def _longest_run_over(flag_pieces: Iterable[np.ndarray]) -> int:
    longest = carried = 0  # the run that the last piece ended with
    for flags in flag_pieces:
        edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
        runs = edges[1::2] - edges[::2]
        if flags[0]:
            runs[0] += carried
        longest = max(longest, int(runs.max(initial=0)))
        carried = int(runs[-1]) if flags[-1] else 0
    return longest
