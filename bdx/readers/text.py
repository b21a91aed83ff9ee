"""Delimited text: columns of numbers below any title, named by the header above them."""

import csv
import io
from pathlib import Path
from typing import TextIO

import numpy as np

from bdx.readers import header, layout, limits, rows, table
from bdx.readers.lines import open_text, plain, split_line
from bdx.readers.table import Column, Table

_HALF_DAY = 43_200  # s, which also serves a clock of twelve hours


def read(path: Path) -> Table:
    """Read a text file."""
    with open_text(path) as stream:
        return parse(stream, path=path)


def parse(stream: TextIO, notes: str = "", path: Path | None = None) -> Table:
    """Read a stream from its start. `notes` are further lines that may state the rate or speed."""
    written = [stream.readline(limits.MAX_LINE + 1) for _ in range(layout.SAMPLE_LINES)]
    lines = [plain(line).lstrip("\ufeff") for line in written]
    found = layout.find([line.removesuffix("\n") for line in lines if line])
    odd_ends = "\r" in (
        stream.newlines if isinstance(stream.newlines, tuple) else [stream.newlines]
    )
    stream.seek(0)
    # The rows are parsed as bytes, in which the separators and line ends must be ASCII's.
    body, encoding = stream.buffer, stream.encoding
    if odd_ends or "16" in encoding or lines[found.start :] != written[found.start :]:
        path, body, encoding = (
            None,
            io.BytesIO(plain(stream.read()).lstrip("\ufeff").encode()),
            "utf_8",
        )
    for _ in range(found.start):
        body.readline()
    # An open quote in a title would make pandas skip rows of numbers with it.
    titles = csv.reader(written[: found.start + 1], delimiter=found.separator)
    whole = path and len(list(titles)) > found.start and rows.read_whole(path, encoding, found)
    values, above = whole or rows.read(body, encoding, found), found.rows[: found.start]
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
        if np.fmax.reduce(seconds) - np.fmin.reduce(seconds) > _HALF_DAY / 2:  # across midnight
            known = np.isfinite(seconds)
            seconds[known] = np.unwrap(seconds[known], period=_HALF_DAY)
        columns.append(Column("time", seconds, "s"))
    return Table(columns, header.rpm(above, found.mark))
