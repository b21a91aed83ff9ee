"""TDMS files of National Instruments."""

import io
import logging
import struct
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import nptdms
import nptdms.log
import numpy as np

from bdx.core import units
from bdx.core.errors import BdxError
from bdx.readers import dates, rates, statements
from bdx.readers.columns import CUT_SHORT, Axis, Column, Table, from_vector

_LEAD_IN = 28  # bytes before each segment
_LEFT_OPEN = 2**64 - 1  # the length of a last segment whose writer never closed it
_BIG_ENDIAN = 1 << 6


def read(path: Path) -> Table:
    """Read every channel of every group, scaled as the file says."""
    _require_whole_segments(path)
    level = nptdms.log.log_manager.log_level
    nptdms.log.log_manager.set_level(logging.CRITICAL)  # It prints by itself.
    try:
        with path.open("rb") as file:  # By its name, a stale index beside it would be used.
            content = nptdms.TdmsFile.read(file)
    finally:
        nptdms.log.log_manager.set_level(level)
    statuses = (content.file_status.channel_statuses or {}).values()
    if any(status.read_length < status.expected_length for status in statuses):
        raise BdxError(CUT_SHORT)
    columns = []
    for group in content.groups():
        for channel in group.channels():
            properties = {**content.properties, **group.properties, **channel.properties}
            columns.append(_column(channel, properties))
    return Table(columns)


def _require_whole_segments(path: Path) -> None:
    """The library passes over a last segment that is cut in its header or between two chunks."""
    with path.open("rb") as file:
        end, place = file.seek(0, io.SEEK_END), 0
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


def _column(channel: nptdms.TdmsChannel, properties: Mapping[str, Any]) -> Column:
    unit = properties.get("unit_string") or properties.get("NI_UnitDescription", "")
    column = from_vector(channel.name, channel[:], str(unit), _axis(properties))
    return replace(column, group=channel.group_name)


def _axis(properties: Mapping[str, Any]) -> Axis:
    labels = [str(properties.get(key, "")) for key in ("wf_xunit_string", "wf_xname")]
    # Without a unit, LabVIEW means seconds. It writes a step of 1 for an array that has none.
    unit = units.bare(labels[0]) or units.split_name(labels[1])[1] or "s"
    seconds = units.size(unit, "time") or float(statements.domain_of(unit) == "time")
    step = properties.get("wf_increment", 0)
    axis = statements.axis(_settings(properties), labels)
    if axis.may_be_time and 0 < step * seconds != 1:
        rate = rates.from_step(step * seconds, "the header", rates.precision_of(str(step)))
        axis = Axis(axis.domain, rate, offset_s=properties.get("wf_start_offset", 0) * seconds)
    return replace(axis, start=_start(properties.get("wf_start_time")))


def _settings(properties: Mapping[str, Any]) -> list[statements.Setting]:
    """Return the rates that a program has stated in properties of its own."""
    settings = []
    for key, value in properties.items():
        name = statements.split_key(key)
        if name and not name.after and isinstance(value, int | float):
            settings.append(statements.Setting(name.key, value, name.unit, f"the property {key}"))
    return settings


def _start(stamp: object) -> datetime | None:
    moment = stamp.astype("datetime64[us]").item() if isinstance(stamp, np.datetime64) else None
    return dates.if_set(moment.replace(tzinfo=UTC)) if isinstance(moment, datetime) else None
