"""TDMS files of National Instruments."""

from pathlib import Path

import nptdms

from bdx import units
from bdx.errors import BdxError
from bdx.readers.table import SPECTRUM, Column, Rate, Table, column


def read(path: Path) -> Table:
    """Read every channel of every group, scaled as the file says."""
    file = nptdms.TdmsFile.read(path)
    if file.file_status.incomplete_final_segment:
        raise BdxError("the file is cut short. Copy it again, or export it once it is closed.")
    channels = [channel for group in file.groups() for channel in group.channels()]
    waveforms = [channel for channel in channels if not _is_spectrum(channel)]
    if channels and not waveforms:
        raise BdxError(SPECTRUM)
    return Table([c for channel in waveforms for c in _columns(channel)])


def _is_spectrum(channel: nptdms.TdmsChannel) -> bool:
    name, unit = (str(channel.properties.get(key, "")) for key in ("wf_xname", "wf_xunit_string"))
    return "freq" in name.lower() or bool(units.size(unit, "frequency"))


def _columns(channel: nptdms.TdmsChannel) -> list[Column]:
    facts = channel.properties
    seconds = units.size(facts.get("wf_xunit_string") or "s", "time") or 0
    step = facts.get("wf_increment", 0) * seconds
    # LabVIEW writes a step of 1 for an array that was never given one.
    rate = Rate(1 / step, "the header") if 0 < step != 1 else None
    unit = facts.get("unit_string") or facts.get("NI_UnitDescription", "")
    found = column(channel.name, channel[:], unit)
    return [c._replace(rate=rate, group=channel.group_name) for c in found]
