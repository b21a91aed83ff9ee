"""From a file's columns to a Recording."""

import math
import re
from collections.abc import Sequence

import numpy as np

from bdx.core.errors import BdxError
from bdx.core.recording import FileColumn, Recording, Role, Track, listed
from bdx.readers import axes, choice, rates, roles, statements, takes
from bdx.readers.columns import MEASURED, Column, FileContents
from bdx.readers.dates import Unsure
from bdx.readers.limits import MAX_CHANNELS

_SETPOINT = re.compile(r"set|soll|ref|target|command|cmd|demand|nominal", re.I)
_KEPT_ROLES = (Role.SPEED, Role.TACHOMETER, Role.CLOCK_PART)


def to_recording(contents: FileContents, channels: Sequence[str], source: str) -> Recording:
    """Return the `channels` asked for, or else every waveform, with what the other columns say."""
    columns = roles.assign(contents.columns)
    columns = takes.split(columns)
    columns = axes.attach(columns)
    columns = takes.join(columns)
    left_out = choice.reasons(columns)
    columns = choice.with_distinct_names(columns, left_out)
    chosen = choice.choose(columns, left_out, channels, source)
    _require_alike(chosen, source)
    axis = chosen[0].axis
    start = axis.start
    beside = _beside(chosen[0], columns)
    speed = _speed(beside)
    samples = len(chosen[0].values)
    described = []
    for column, why in zip(columns, left_out, strict=True):
        if column in chosen:
            described.append(_described(column, left_out="", samples=samples))
        else:
            described.append(
                _described(column, left_out=why or "it was not chosen", samples=samples)
            )
    return Recording(
        signal=_joined(chosen),
        sample_rate_hz=_hz(chosen[0]),
        channels=tuple(column.name for column in chosen),
        source=source,
        units=tuple(column.unit for column in chosen),
        sample_rate_source=axis.rate.source if axis.rate else "not stated",
        sample_rate_precision=axis.rate.precision if axis.rate else 0.0,
        rpm=_mean_rpm(speed) or contents.rpm,
        pauses=axis.pauses,
        start_time=start.clock if isinstance(start, Unsure) else start,
        possible_starts=start.moments if isinstance(start, Unsure) else {},
        speed=speed,
        tachometer=_tachometer(beside),
        aliases=choice.aliases_of(chosen),
        columns=tuple(described),
        warnings=contents.warnings,
    )


def _hz(column: Column) -> float | None:
    return float(f"{column.axis.rate.hz:.10g}") if column.axis.rate else None


def _require_alike(chosen: Sequence[Column], source: str) -> None:
    if len(chosen) > MAX_CHANNELS:
        raise BdxError(
            f"{source}: it has {len(chosen)} columns, and the limit is {MAX_CHANNELS} channels. "
            "Save one column per channel and one row per sample."
        )
    for column in chosen:
        if column.axis.conflict:
            raise BdxError(f"{source}: {column.axis.conflict}")
    hz = [_hz(column) or 0 for column in chosen]
    if not all(map(math.isfinite, hz)):
        raise BdxError(f"{source}: it states a sample rate of {max(hz):g} Hz. Correct the file.")
    if not rates.agree(min(hz), max(hz)):
        what = "sample rate"
        values = [f"{rate:g} Hz" if rate else "not stated" for rate in hz]
    elif max(column.length for column in chosen) > min(len(column.values) for column in chosen):
        what = "length"
        values = [str(column.length) for column in chosen]
    else:
        return
    each = [f"{column.name} ({value})" for column, value in zip(chosen, values, strict=True)]
    raise BdxError(
        f"{source}: its channels differ in {what}: {listed(each)}. Name ones of one {what} with "
        "--channels or the manifest's channels column."
    )


def _joined(chosen: Sequence[Column]) -> np.ndarray:
    """Return float32 `[time, channel]` in whichever memory order needs no transposing."""
    length = max(column.length for column in chosen)
    if not length:  # No sample is known.
        length = min(len(column.values) for column in chosen)
    matrix = chosen[0].values[:, None] if len(chosen) == 1 else _whole_matrix(chosen)
    if matrix is None:
        return np.stack([column.values[:length] for column in chosen], dtype=np.float32).T
    # A mapped file may change or vanish, and one column of many must not keep them all in memory.
    is_small_part = chosen[0].matrix is not None and 2 * matrix.size < chosen[0].matrix.size
    is_shared = is_small_part or not matrix.flags.writeable or not matrix.flags.forc
    return np.array(matrix[:length], np.float32, copy=True if is_shared else None)


def _whole_matrix(chosen: Sequence[Column]) -> np.ndarray | None:
    """Return the part of a matrix that these columns are, if they lie side by side in one."""
    matrix = chosen[0].matrix
    if matrix is None:
        return None
    held = [values.__array_interface__ for values in matrix.T]
    wanted = [column.values.__array_interface__ for column in chosen]
    if wanted[0] not in held:
        return None
    first = held.index(wanted[0])
    if held[first : first + len(wanted)] != wanted:
        return None
    return matrix[:, first : first + len(wanted)]


def _beside(channel: Column, columns: Sequence[Column]) -> list[Column]:
    """Return the columns that were measured with a channel, those of its own group first."""
    together = [column for column in columns if column.take in ("", channel.take)]
    together = [column for column in together if column.axis.may_be_time and column.length]
    for place, column in enumerate(together):
        # A rate that the file states once for all is not that of a shorter series.
        if _hz(column) == _hz(channel) and not rates.agree(len(column.values), len(channel.values)):
            together[place] = column.with_axis(rate=None)
    return sorted(together, key=lambda column: column.group != channel.group)


def _rpm_per_count(column: Column) -> float | None:
    """Return the rpm that a speed column's value of 1 stands for, unless that is in doubt."""
    if column.unit:
        return statements.rpm_per(column.unit)
    is_fast = np.nanmax(np.abs(column.values), initial=0) >= statements.SLOWEST_BARE_RPM
    return 1 if is_fast or re.search("rpm|/min|/мин", column.name, re.I) else None


def _speed(columns: Sequence[Column]) -> Track | None:
    """Return the speed that was measured, or else the one that was asked for."""
    for column in sorted(columns, key=lambda column: bool(_SETPOINT.search(column.name))):
        if column.role is Role.SPEED and (factor := _rpm_per_count(column)):
            return Track(column.name, np.abs(_as_float32(column)) * factor, _hz(column), "rpm")
    return None


def _tachometer(columns: Sequence[Column]) -> Track | None:
    for column in columns:
        if column.role is Role.TACHOMETER:
            return Track(column.name, _as_float32(column), _hz(column), column.unit)
    return None


def _mean_rpm(speed: Track | None) -> float | None:
    if speed is None or not (known := np.isfinite(speed.values)).any():
        return None
    return float(f"{speed.values.mean(dtype=np.float64, where=known):.7g}") or None


def _as_float32(column: Column) -> np.ndarray:
    return np.array(column.values[: column.length], np.float32)


def _described(column: Column, *, left_out: str, samples: int) -> FileColumn:
    role = column.role or Role.SETTING
    if left_out and role is Role.SPEED and not _rpm_per_count(column):
        left_out = "it is a speed, but not clearly in rpm or Hz, so give --rpm"
    # A few rising values may be the times of a tachometer's pulses.
    may_be_pulses = role in (Role.TIME, Role.OTHER_AXIS) and 2 * column.count < samples
    values = _as_float32(column) if left_out and (role in _KEPT_ROLES or may_be_pulses) else None
    hz = _hz(column) if role in MEASURED else None
    return FileColumn(
        column.name, role, unit=column.unit, sample_rate_hz=hz, left_out=left_out, values=values
    )
