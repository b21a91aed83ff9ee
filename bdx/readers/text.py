"""Delimited text: columns of numbers below any title, named by the header above them."""

import io
from pathlib import Path
from typing import TextIO

import numpy as np

from bdx.readers import header, layout, limits, rows, table
from bdx.readers.lines import open_text, plain, split_line
from bdx.readers.table import Column, Table


def read(path: Path) -> Table:
    """Read a text file."""
    with open_text(path) as stream:
        return parse(stream)


def parse(stream: TextIO, notes: str = "") -> Table:
    """Read a stream from its start. `notes` are further lines that may state the rate or speed."""
    written = [stream.readline(limits.MAX_LINE + 1) for _ in range(layout.SAMPLE_LINES)]
    lines = [plain(line).lstrip("\ufeff") for line in written]
    found = layout.find([line.removesuffix("\n") for line in lines if line])
    stream.seek(0)
    if lines[found.start :] != written[found.start :]:  # The separators may be dressed up too.
        stream = io.StringIO(plain(stream.read()).lstrip("\ufeff"))
    for _ in range(found.start):
        stream.readline()
    values, above = rows.read(stream, found), found.rows[: found.start]
    numeric = [i for i in values if i not in found.stamps]
    names, units = header.names_and_units(above, numeric)
    above += [split_line(line, "\t") for line in notes.splitlines()]
    rate = header.sample_rate(above, found.mark)
    columns = [
        own._replace(rate=rate)
        for place, i in enumerate(numeric, 1)
        for own in table.column(names.get(i) or str(place), values[i], units.get(i, ""))
    ]
    for seconds in map(values.__getitem__, found.stamps):
        known = np.isfinite(seconds)
        seconds[known] = np.unwrap(seconds[known], period=43200)
        columns.append(Column("time", seconds, "s"))
    return Table(columns, header.rpm(above, found.mark))
