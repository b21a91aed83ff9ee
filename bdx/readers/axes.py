"""Columns that count time, samples or frequency, and the rate that a time axis implies."""

import re

import numpy as np

from bdx import units

TIME = "time"
_TIME_NAME = re.compile(r"t|x_value|.*(time|zeit|temps|tiempo|seconds|date).*", re.I)
_COUNTER_NAME = re.compile(r"index|idx|n|no\.?|#|row|count(er)?|(sample|seq)s?\b.*|sample_.*", re.I)
_FREQUENCY_NAME = re.compile(r"f|hz|cpm|orders?|.*(freq|fréq|frecuencia).*", re.I)
_SLOWEST_HZ = 50  # A slower axis without a unit may well be in milliseconds.
_PAUSE = 2.5  # usual steps
_PIECE = 2**16  # samples


def kind(name: str, values: np.ndarray, unit: str) -> str | None:
    """Return "time", "counter" or "frequency", or None for a signal. No vibration only rises."""
    named = (
        "frequency"
        if units.size(unit, "frequency") or _FREQUENCY_NAME.fullmatch(name)
        else TIME
        if units.size(unit, TIME) or _TIME_NAME.fullmatch(name)
        else "counter"
        if _COUNTER_NAME.fullmatch(name)
        else None
    )
    head = values[: _PIECE // 2].astype(np.float64)  # enough to tell, however long the file is
    steps = np.diff(head[np.isfinite(head)])
    if not (steps > 0).any():
        return TIME if named == TIME and not steps.any() else None
    if named:
        return named if np.mean(steps < 0) < 0.01 or np.mean(steps == 1) > 0.9 else None
    if len(steps) < 15:
        return None
    if np.mean(steps == 1) > 0.9:  # it may wrap round
        return "counter"
    rises = (steps > 0).mean()
    return TIME if (steps < 0).mean() < 1e-4 and (rises > 0.9 or _is_stairs(steps)) else None


def _is_stairs(steps: np.ndarray) -> bool:
    """A time axis that is printed too coarsely repeats each value, and rises in equal steps."""
    rises = steps[steps > 0]
    return len(rises) >= 8 and bool(np.allclose(rises, rises[0], rtol=1e-3))


def timing(name: str, values: np.ndarray, unit: str) -> tuple[float | None, tuple[int, ...]]:
    """Return a time axis's rate, or None if that is in doubt, and the samples after a pause."""
    step = _even_step(values)
    step, pauses = (step, ()) if step else _uneven_step(values)
    if step is None:
        return None, ()
    if seconds := units.size(unit, TIME):
        return float(1 / (step * seconds)), pauses
    first = values[np.isfinite(values[:_PIECE]).argmax()]
    if not unit and step < 1e-6 and 20_000 < first < 80_000:  # a spreadsheet's count of days
        step *= 86_400
    in_doubt = unit or re.search(r"[(\[]", name) or step * _SLOWEST_HZ > 1
    return (None if in_doubt else float(1 / step)), pauses


def _even_step(values: np.ndarray) -> float | None:
    """Return the step of an axis that only rises and never pauses, without copying it whole."""
    starts = range(0, len(values) - 1, _PIECE)
    steps = (np.diff(values[i : i + _PIECE + 1].astype(np.float64, copy=False)) for i in starts)
    ends = np.array([(own.min(), own.max()) for own in steps] or [(0, 0)])
    if not 0 < ends.max() <= _PAUSE * ends.min() < np.inf:
        return None
    return (float(values[-1]) - float(values[0])) / (len(values) - 1)


def _uneven_step(values: np.ndarray) -> tuple[float | None, tuple[int, ...]]:
    places = np.flatnonzero(np.isfinite(values))
    times = values[places].astype(np.float64)
    moved = np.diff(times, prepend=np.nan) != 0
    if not moved.all():  # Of coarse stamps, only the moments at which they change are exact.
        moved[0] = False
    places, times = places[moved], times[moved]
    if len(places) < 2:
        return None, ()
    spans, counts = np.diff(times), np.diff(places)
    long = spans > _PAUSE * np.median(np.abs(spans))
    # Many long steps are no pauses: the samples were stamped as they arrived, in bursts.
    paused = (spans < 0) | (long & (long.sum() <= max(1, 0.001 * len(values))))
    if paused.all():
        return None, ()
    return spans[~paused].sum() / counts[~paused].sum(), tuple(places[1:][paused].tolist())
