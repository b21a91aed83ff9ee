"""TDMS files of National Instruments."""

import io
import logging
import struct
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import nptdms
import nptdms.log
import numpy as np
from nptdms import TdmsChannel

from bdx.core import units
from bdx.core.errors import BdxError
from bdx.readers import dates, narrow, numbers, rates, statements
from bdx.readers.columns import CUT_SHORT, Axis, Column, FileContents, from_vector

_LEAD_IN = 28  # bytes before each segment
_LEFT_OPEN = 2**64 - 1  # the length of a last segment whose writer never closed it
_BIG_ENDIAN = 1 << 6
_MOST_STREAMED = 32  # channels. In each chunk, the library spends time on every one of the file's.


class _Series(NamedTuple):
    values: np.ndarray  # [time]
    matrix: np.ndarray | None = None  # of which they are a column


def read(path: Path) -> FileContents:
    """Read every channel of every group, scaled as the file says."""
    _require_whole_segments(path)
    level = nptdms.log.log_manager.log_level
    nptdms.log.log_manager.set_level(logging.CRITICAL)  # It prints by itself.
    try:
        with path.open("rb") as file:  # By its name, a stale index beside it would be used.
            opened = nptdms.TdmsFile.open(file)
            statuses = (opened.file_status.channel_statuses or {}).values()
            if any(status.read_length < status.expected_length for status in statuses):
                raise BdxError(CUT_SHORT)
            if len(_channels(opened)) <= _MOST_STREAMED:
                return _contents(opened, _stream(opened))
            file.seek(0)
            whole = nptdms.TdmsFile.read(file)
            return _contents(whole, {channel: _Series(channel[:]) for channel in _channels(whole)})
    finally:
        nptdms.log.log_manager.set_level(level)


def _channels(file: nptdms.TdmsFile) -> list[TdmsChannel]:
    return [channel for group in file.groups() for channel in group.channels()]


def _contents(file: nptdms.TdmsFile, series: Mapping[TdmsChannel, _Series]) -> FileContents:
    columns = []
    speeds: set[float] = set()
    for group in file.groups():
        for channel in group.channels():
            properties = {**file.properties, **group.properties, **channel.properties}
            values, matrix = series[channel]
            columns.append(replace(_column(channel, values, properties), matrix=matrix))
            speeds.update(_speeds(properties))
    return FileContents(columns, rpm=speeds.pop() if len(speeds) == 1 else None)


def _stream(file: nptdms.TdmsFile) -> dict[TdmsChannel, _Series]:
    """Read a chunk at a time. Long channels go straight into a matrix, which spares a copy."""
    channels = _channels(file)
    by_length: dict[int, list[TdmsChannel]] = {}
    for channel in channels:
        if len(channel) >= narrow.FEWEST_VALUES and channel.dtype.kind == "f":
            by_length.setdefault(len(channel), []).append(channel)
    places: dict[TdmsChannel, tuple[narrow.Collector, int]] = {}
    for length, alike in by_length.items():
        collector = narrow.Collector(length, len(alike))
        places |= {channel: (collector, column) for column, channel in enumerate(alike)}
    pieces = {channel: [np.empty(0, channel.dtype)] for channel in channels}
    for chunk in file.data_chunks():
        for channel in channels:
            piece = chunk[channel.group_name][channel.name]
            if len(piece) and channel in places:
                collector, column = places[channel]
                collector.add(piece[:][:, None], row=piece.offset, column=column)
            elif len(piece):
                pieces[channel].append(piece[:])
    series = {}
    for channel in channels:
        if channel in places:
            collector, column = places[channel]
            matrix = collector.narrowed.values
            series[channel] = _Series(
                collector.narrowed.exact.get(column, matrix[:, column]), matrix
            )
        else:
            series[channel] = _Series(np.concatenate(pieces.pop(channel)))
    return series


def _require_whole_segments(path: Path) -> None:
    """The library passes over a last segment that is cut in its header or between two chunks."""
    with path.open("rb") as file:
        end = file.seek(0, io.SEEK_END)
        place = 0
        while place + _LEAD_IN <= end:
            file.seek(place)
            tag, contents, lengths = struct.unpack("<4sI4x16s", file.read(_LEAD_IN))
            if tag != b"TDSm":
                raise ValueError("a segment does not start where it should")
            order = ">" if contents & _BIG_ENDIAN else "<"
            length, header_length = struct.unpack(f"{order}QQ", lengths)
            if length == _LEFT_OPEN and place + _LEAD_IN + header_length <= end:
                return
            place += _LEAD_IN + length
    if place != end:
        raise BdxError(CUT_SHORT)


def _column(channel: TdmsChannel, values: np.ndarray, properties: Mapping[str, Any]) -> Column:
    unit = properties.get("unit_string") or properties.get("NI_UnitDescription")
    if not unit:
        stated = (value for key, value in properties.items() if statements.UNIT_NAME.fullmatch(key))
        unit = next((value for value in stated if units.parse(str(value))), "")
    column = from_vector(channel.name, values, str(unit), _axis(properties))
    return replace(column, group=channel.group_name)


def _axis(properties: Mapping[str, Any]) -> Axis:
    labels = [str(properties.get(key, "")) for key in ("wf_xunit_string", "wf_xname")]
    # Without a unit, LabVIEW means seconds. It writes a step of 1 for an array that has none.
    unit = units.bare(labels[0]) or units.split_name(labels[1])[1] or "s"
    seconds = units.size(unit, "time") or 0
    if not seconds and statements.domain_of(unit) == "time":
        seconds = 1
    step = properties.get("wf_increment", 0)
    axis = statements.axis(_settings(properties), labels)
    if axis.may_be_time and 0 < step * seconds != 1:
        rate = rates.from_step(step * seconds, "the header", rates.precision_of(str(step)))
        axis = Axis(axis.domain, rate, offset_s=properties.get("wf_start_offset", 0) * seconds)
    return replace(axis, start=_start(properties.get("wf_start_time")))


def _settings(properties: Mapping[str, Any]) -> Iterator[statements.Setting]:
    """Yield the rates that a program has stated in properties that it named itself."""
    for key, number, unit in _numbers(properties):
        name = statements.split_key(key)
        if name and not name.after:
            yield statements.Setting(
                name.key,
                number,
                name.unit or unit,
                source=f"the property {key}",
                is_qualified=name.is_qualified,
            )


def _speeds(properties: Mapping[str, Any]) -> Iterator[float]:
    for key, number, unit in _numbers(properties):
        if rpm := statements.rpm_of(key, number, unit):
            yield rpm


def _numbers(properties: Mapping[str, Any]) -> Iterator[tuple[str, float, str]]:
    """Yield the key, number and unit of each property that is a number, or one written as text."""
    for key, value in properties.items():
        if isinstance(value, int | float):
            yield key, value, ""
        elif isinstance(value, str) and (found := numbers.with_unit(value)):
            yield key, *found


def _start(stamp: object) -> datetime | None:
    moment = stamp.astype("datetime64[us]").item() if isinstance(stamp, np.datetime64) else None
    return dates.if_set(moment.replace(tzinfo=UTC)) if isinstance(moment, datetime) else None
