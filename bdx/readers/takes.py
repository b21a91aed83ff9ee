"""Parts of a file that were not measured together: successive blocks, and sensors in turn."""

import contextlib
import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

import numpy as np

from bdx.core.recording import Role
from bdx.readers import limits, rates, roles
from bdx.readers.columns import MEASURED, TIME, Column, by_group

Block = list[Column]

_STAMP_S = 1e-3  # the error of a block's stated start
_SAME_MOMENT_S = 2  # An export may stamp each channel as it writes it.


def split(columns: Sequence[Column]) -> list[Column]:
    """Give each sensor or take its own columns, where a label says whose each row is."""
    replaced: dict[Column, list[Column]] = {}
    for group in by_group(columns).values():
        key = next((column for column in group if _is_key(column, group)), None)
        if key is not None:
            table = [column for column in group if len(column.values) == len(key.values)]
            replaced |= {column: [] for column in table}
            # A time that went back and forth may show itself only now.
            undecided = [
                replace(column, role=None) if column.role is Role.SIGNAL else column
                for column in table
            ]
            replaced[table[0]] = roles.assign(_split_by(key, undecided))
    return [part for column in columns for part in replaced.get(column, [column])]


def _is_key(column: Column, group: Block) -> bool:
    """Return whether a column says to which sensor or take each row belongs."""
    if column.role is not Role.LABEL or column.length < 4:
        return False
    if roles.BLOCK_NAME.fullmatch(column.name):
        return False
    changes = np.flatnonzero(np.abs(np.diff(column.values)) > 0)
    if not len(changes):
        return False
    if roles.SENSOR_NAME.fullmatch(column.name) or roles.TAKE_NAME.fullmatch(column.name):
        return True
    head = column.head
    comes_round = 4 * len(np.unique(head)) <= len(head)  # unlike a serial number
    if comes_round and len(changes) > 0.6 * len(column.values):
        return True
    # A class or a status changes while time goes on. With the sensor, time goes back.
    for clock in group:
        is_time = clock.role is Role.TIME or roles.named_axis(clock) == TIME
        if is_time and clock.role is not Role.LABEL and len(clock.values) == len(column.values):
            goes_back = clock.values[1:] < clock.values[:-1]
            return bool(goes_back[changes].mean() > 0.4 and goes_back.mean() < 0.2)
    return False


def _split_by(key: Column, table: Block) -> list[Column]:
    known = key.values[np.isfinite(key.values)]
    values, first_rows = np.unique(known, return_index=True)
    limits.require_takes(len(values))
    order = np.argsort(key.values, kind="stable")
    starts, ends = (np.searchsorted(key.values[order], values, side) for side in ("left", "right"))
    parts = []
    for place in np.argsort(first_rows):
        rows = order[starts[place] : ends[place]]
        take = f"{key.group}/{_name_of(key, values[place])}".lstrip("/")
        for column in table:
            part = replace(column, values=column.values[rows], group=take, take=take, matrix=None)
            # A stamp says when the table starts, which is not when this part does.
            parts.append(part.with_axis(start=None) if rows[0] else part)
    return parts


def _name_of(key: Column, value: float) -> str:
    if key.words:
        return re.sub(r"[,|]", " ", key.words[int(value)]).strip(" :=")
    return f"{key.name if key.is_named else 'sensor'}{value:g}"


def join(columns: Sequence[Column]) -> list[Column]:
    """Join the blocks that follow on. Mark as takes those that repeat at other times."""
    chains: dict[tuple[tuple[str, str], ...], list[list[Block]]] = {}
    for block in by_group(columns).values():
        if _leader(block):
            identity = tuple((column.point or column.name, column.unit) for column in block)
            alike = chains.setdefault(identity, [])
            if alike and _follows(alike[-1][-1], block):
                alike[-1].append(block)
            else:
                alike.append([block])
    replaced: dict[Column, Column | None] = {}
    for alike in chains.values():
        are_takes = any(_is_apart(alike[0][0], chain[0]) for chain in alike[1:])
        for number, chain in enumerate(alike, 1):
            # Where each column is a numbered group of its own, several make one take.
            group = chain[0][0].group
            take = f"take{number}" if group.isdecimal() or not group else group
            for first, *later in zip(*chain, strict=True):
                whole = _concatenate([first, *later]) if later else first
                replaced[first] = replace(whole, take=take) if are_takes else whole
                replaced |= dict.fromkeys(later)
    kept = (replaced.get(column, column) for column in columns)
    return [column for column in kept if column is not None]


def gap_s(first: Column, second: Column) -> float | None:
    """Return how far apart two series start, if one is over before the other begins."""
    duration = first.length / first.axis.rate.hz if first.axis.rate else 0
    for delay, error in _delays(first, second):
        shortest = max(duration, _SAME_MOMENT_S) if error else 0.99 * duration
        if abs(delay) > shortest:
            return abs(delay)
    return None


def _leader(block: Block) -> Column | None:
    """Return the longest signal of a block."""
    signals = [column for column in block if column.role is Role.SIGNAL and column.length]
    return max(signals, key=lambda column: column.length, default=None)


def _delays(earlier: Column, later: Column) -> list[tuple[float, float]]:
    """Return each statement of how much later a series starts, with its error, in seconds."""
    delays = []
    if earlier.axis.offset_s is not None and later.axis.offset_s is not None:
        delays.append((later.axis.offset_s - earlier.axis.offset_s, 0.0))
    first, second = earlier.axis.start, later.axis.start
    if isinstance(first, datetime) and isinstance(second, datetime):
        with contextlib.suppress(TypeError):  # Only one of them has a time zone.
            delays.append(((second - first).total_seconds(), _STAMP_S))
    return delays


def _follows(previous: Block, block: Block) -> bool:
    earlier, later = _leader(previous), _leader(block)
    if not earlier or not later or not earlier.axis.rate:
        return False
    if any(roles.SENSOR_NAME.fullmatch(column.name) and column.take for column in block):
        return False
    rate, later_rate = earlier.axis.rate, later.axis.rate
    if later_rate and not rates.agree(rate.hz, later_rate.hz, later_rate.precision):
        return False
    duration = earlier.length / rate.hz
    slack = 1.5 / rate.hz + duration * min(rate.precision, rates.TOLERANCE)
    return any(
        delay > duration / 2 and abs(delay - duration) <= slack + error
        for delay, error in _delays(earlier, later)
    )


def _is_apart(first: Block, second: Block) -> bool:
    one, other = _leader(first), _leader(second)
    if not one or not other:
        return False
    if _is_named_as_take(one.group) and _is_named_as_take(other.group):
        return True
    duration = one.length / one.axis.rate.hz if one.axis.rate else 0
    return any(abs(delay) > duration / 2 for delay, _ in _delays(one, other))


def _is_named_as_take(group: str) -> bool:
    """Return whether a sheet, struct or group has a name such as "Run 2"."""
    numbered = re.fullmatch(r"(.*?)[\s_#-]*\d+", group.rpartition("/")[2])
    return bool(numbered and roles.TAKE_NAME.fullmatch(numbered[1]))


def _concatenate(parts: Sequence[Column]) -> Column:
    first = parts[0]
    if first.role not in MEASURED:
        return first
    pauses: list[int] = []
    length = 0
    for part in parts:
        pauses += [length + pause for pause in part.axis.pauses]
        length += part.length
    values = np.concatenate([part.values[: part.length] for part in parts])
    return replace(first, values=values, matrix=None).with_axis(pauses=tuple(pauses))
