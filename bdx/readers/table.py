"""From a file's named columns to a Recording: which are channels, and what the rate is."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bdx import units
from bdx.errors import BdxError
from bdx.readers import axes
from bdx.readers.limits import MAX_CHANNELS
from bdx.recording import Recording, find_channel

RATE_TOLERANCE = 0.01
# A bare "rate" is left out: some data sets use it for the shaft's speed.
RATE_NAME = r"(?:f_?s|sr|abtast(?:rate|frequenz)|(?:sampl(?:e|ing)|scan)[\s_-]*(?:rate|freq\w*?))"
SPECTRUM = "it holds a spectrum, not a waveform. Export the signal over time."

_ASSUMED = "the time axis, taken as seconds"
_SPECTRAL_NAME = re.compile(r"(?<![a-z])(psd|fft|frf|spectr(um|a|al)|spektrum)(?![a-z])|/hz", re.I)
_LABEL_NAME = re.compile(r"(fault.?)?(label|class|target|type|id)|fault|condition|state", re.I)


class Rate(NamedTuple):
    """A sample rate that a file states. One that follows from a printed step is `rounded`."""

    hz: float
    source: str
    rounded: bool = False


class Column(NamedTuple):
    """One series, as the file holds it. `group` is its sheet, struct or the like."""

    name: str
    values: np.ndarray  # [time], numbers
    unit: str = ""
    rate: Rate | None = None
    group: str = ""
    matrix: np.ndarray | None = None  # [time, series], if it is a column of one


class Table(NamedTuple):
    """A file's series, which may differ in length."""

    columns: list[Column]
    rpm: float | None = None


def column(name: str, values: np.ndarray, unit: str = "") -> list[Column]:
    """Return an array of numbers, dates or durations as a column. Other arrays give none."""
    if values.dtype.kind in "mM" and len(values):
        return [Column(axes.TIME, (values - values[0]) / np.timedelta64(1, "s"), "s")]
    if values.dtype.kind == "c":
        return [Column(name, np.abs(values), "1/Hz")]
    name, named_unit = units.split_name(name)
    return [Column(name, values, unit or named_unit)] * (values.dtype.kind in "iuf")


def split_matrix(name: str, array: np.ndarray, unit: str = "") -> list[Column]:
    """Return the series of a vector or matrix, whose longer axis is time."""
    array = np.squeeze(array)
    if array.ndim == 1:
        return column(name or "1", array, unit)
    if array.ndim != 2 or min(array.shape) > MAX_CHANNELS:
        raise BdxError(
            f"the array {name or 'in it'} has shape {array.shape}. Save one recording per file, "
            f"as [time] or [time, channel] with at most {MAX_CHANNELS} channels."
        )
    matrix = array.T if array.shape[0] < array.shape[1] else array
    return [
        own._replace(matrix=matrix)
        for i, values in enumerate(matrix.T, 1)
        for own in column(f"{name}{'_' * bool(name)}{i}", values, unit)
    ]


def same_stated_rate(a_hz: float, b_hz: float) -> bool:
    """Return whether two statements of a rate differ by no more than rounding."""
    return math.isclose(a_hz, b_hz, rel_tol=RATE_TOLERANCE)


def yields_to(recording: Recording, hz: float) -> bool:
    """Return whether the user's rate stands: the file has none, or a bare axis in ms or µs."""
    own, assumed = recording.sample_rate_hz, recording.sample_rate_source == _ASSUMED
    return not own or (assumed and any(same_stated_rate(own * k, hz) for k in (1e3, 1e6)))


def to_recording(table: Table, channels: Sequence[str], source: str) -> Recording:
    """Keep the `channels` asked for, or else every waveform."""
    columns = [c._replace(unit=units.stated(c.name, c.unit)) for c in table.columns]
    kinds = [axes.kind(c.name, c.values, c.unit) for c in columns]
    clocks = [c for c, kind in zip(columns, kinds, strict=True) if kind == "time"]
    signals = _waveforms(columns, kinds, source)
    if channels:
        names = [c.name for c in signals]
        signals = [signals[find_channel(names, name, source)] for name in channels]
    elif len({len(c.values) for c in signals}) > 1:
        # Beside waveforms with a time axis, other lengths are results computed from them.
        timed = {len(c.values) for c in clocks}
        signals = [c for c in signals if len(c.values) in timed] or signals
    if len(signals) > MAX_CHANNELS:
        raise BdxError(
            f"{source}: it has {len(signals)} columns, and the limit is {MAX_CHANNELS} channels. "
            "Save one column per channel and one row per sample."
        )
    timings = [_timing(c, clocks, source) for c in signals]
    _require_alike(signals, [rate for rate, _ in timings], source)
    rate, pauses = timings[0]
    return Recording(
        _joined(signals, in_order=not channels),
        rate and float(f"{rate.hz:.10g}"),
        tuple(c.name for c in signals),
        source=source,
        units=tuple(c.unit for c in signals),
        sample_rate_source=rate.source if rate else "not stated",
        rpm=table.rpm,
        pauses=pauses,
    )


def _joined(signals: list[Column], *, in_order: bool) -> np.ndarray:
    """Return float32 `[time, channel]` in whichever memory order needs no transposing."""
    matrix = signals[0].matrix
    if (
        matrix is None
        or not in_order
        or [c.matrix is matrix for c in signals] != [True] * matrix.shape[1]
    ):
        matrix = signals[0].values[:, None] if len(signals) == 1 else None
    with np.errstate(over="ignore", invalid="ignore"):
        if matrix is None:
            return np.stack([own.values for own in signals], dtype=np.float32).T
        # A mapped file, which is read-only, is copied: it may change or vanish.
        return np.array(matrix, np.float32, copy=None if matrix.flags.writeable else True)


def _waveforms(columns: list[Column], kinds: list[str | None], source: str) -> list[Column]:
    """Return the columns that are no axis, spectrum or label, under names that differ."""
    pairs = list(zip(columns, kinds, strict=True))
    over_frequency = {(c.group, len(c.values)) for c, kind in pairs if kind == "frequency"}
    over_frequency -= {(c.group, len(c.values)) for c, kind in pairs if kind == "time"}
    series = [c for c, kind in pairs if kind is None and len(c.values) and not _is_label(c)]
    signals = [
        c
        for c in series
        if (c.group, len(c.values)) not in over_frequency
        and not _SPECTRAL_NAME.search(f"{c.name} {c.unit}")
    ]
    if not signals:
        cause = SPECTRUM if series else "the file holds no signal. Export the waveform as numbers."
        raise BdxError(f"{source}: {cause}")
    counts = Counter(c.name for c in signals)
    return [
        c._replace(name=f"{c.group}/{c.name}") if c.group and counts[c.name] > 1 else c
        for c in signals
    ]


def _is_label(column: Column) -> bool:
    """A column of class numbers would hand a model the answer."""
    return bool(_LABEL_NAME.fullmatch(column.name) and not np.any(column.values % 1 > 0))


def _timing(
    signal: Column, clocks: list[Column], source: str
) -> tuple[Rate | None, tuple[int, ...]]:
    """Return a signal's rate and pauses, from what the file states and from its time axis."""
    fitting = [c for c in clocks if len(c.values) == len(signal.values)]
    own = [c for c in fitting if c.group == signal.group] or fitting
    for axis in sorted(own, key=lambda c: not c.unit):
        hz, pauses = axes.timing(axis.name, axis.values, axis.unit)
        if hz is None:
            continue
        stated, measured = signal.rate, Rate(hz, "the time axis" if axis.unit else _ASSUMED)
        if stated is None or same_stated_rate(stated.hz, hz):
            return (measured if stated is None or stated.rounded else stated), pauses
        if axis.unit and not stated.rounded:
            raise BdxError(
                f"{source}: {stated.source} says {stated.hz:g} Hz, but its time axis runs at "
                f"{hz:g} Hz. Correct or remove one of the two."
            )
        return (measured if stated.rounded else stated), pauses
    return signal.rate, ()


def _require_alike(signals: list[Column], rates: list[Rate | None], source: str) -> None:
    hz = [rate.hz if rate else 0 for rate in rates]
    for what, values, differ in (
        ("length", [len(c.values) for c in signals], len({len(c.values) for c in signals}) > 1),
        ("sample rate", hz, not same_stated_rate(min(hz), max(hz))),
    ):
        if differ:
            listed = ", ".join(f"{c.name} ({v:.9g})" for c, v in zip(signals, values, strict=True))
            raise BdxError(
                f"{source}: its arrays differ in {what}: {listed}. Name the ones to use with "
                "--channels or the manifest's channels column."
            )
    if not all(0 <= value < math.inf for value in hz):
        raise BdxError(f"{source}: it states a sample rate of {hz[0]:g} Hz. Correct the file.")
