"""Delimited text: columns of numbers below any title, named by the header above them."""

import codecs
import csv
import io
import itertools
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO, TextIO

import numpy as np

from bdx.core.recording import Role
from bdx.readers import (
    cells,
    channel_settings,
    clocks,
    dates,
    endings,
    header,
    headings,
    limits,
    rows,
    segments,
)
from bdx.readers import layout as layouts
from bdx.readers.columns import LAST_ROW_IS_CUT, Axis, Column, FileContents, from_vector
from bdx.readers.header import Rows
from bdx.readers.headings import Headings
from bdx.readers.layout import Layout
from bdx.readers.lines import open_text, plain, split_line, with_whole_cells
from bdx.readers.rows import Body

_SIDE_ROWS = 100  # in which settings may stand beside the numbers


@dataclass(frozen=True)
class _Part:
    """A header with the rows below it."""

    header: Rows
    first_row: list[str]
    body: Body


def read(path: Path) -> FileContents:
    """Read a text file."""
    with open_text(path) as stream:
        return parse(stream, path=path)


def parse(
    stream: TextIO,
    *,
    notes: str = "",
    path: Path | None = None,
    further_rows: np.ndarray | None = None,
) -> FileContents:
    """Read a stream from its start.

    Args:
        notes: Further lines that may state the rate or the speed.
        path: The stream's file, if it has one.
        further_rows: Numbers `[row, cell]` that follow the stream's last row.
    """
    written = [stream.readline(limits.MAX_LINE + 1) for _ in range(layouts.SAMPLE_LINES)]
    written = [line.rstrip("\0") for line in written]
    lines = [plain(line).lstrip("\ufeff") for line in written]
    layout = layouts.find(with_whole_cells([line.removesuffix("\n") for line in lines if line]))
    layout = channel_settings.start_below(layout)
    headings.require_clean_first_row(layout)
    is_plain = lines[layout.start :] == written[layout.start :]
    content, encoding = _as_bytes(stream, is_plain=is_plain)
    # An open quote in a title would make pandas skip rows of numbers with it.
    titles = list(csv.reader(written[: layout.start + 1], delimiter=layout.separator))
    can_skip_header = content is stream.buffer and len(titles) > layout.start
    parts = _read_parts(content, encoding, layout, path if can_skip_header else None)
    content.seek(max(0, content.seek(0, io.SEEK_END) - endings.TAIL_BYTES))
    tail = content.read().decode(encoding, "replace")
    warnings = _drop_cut_row(parts[-1].body, tail, layout)
    if further_rows is not None:
        _extend(parts[-1].body, further_rows)
    beside = [*_side_rows(layout), *endings.footer(tail, layout)]
    beside += [split_line(line, "\t") for line in notes.splitlines()]
    stated = header.with_hidden_settings([*parts[0].header, *beside])
    warnings = warnings or _lacking_rows(parts[-1], beside)
    warnings += headings.doubts_about_units(stated)
    return FileContents(_columns(parts, layout, beside), header.rpm(stated, layout.mark), warnings)


def _as_bytes(stream: TextIO, *, is_plain: bool) -> tuple[BinaryIO, str]:
    """Return the text as bytes in which the separators and line ends are ASCII's."""
    ends = stream.newlines if isinstance(stream.newlines, tuple) else (stream.newlines,)
    stream.seek(0)
    if is_plain and "\r" not in ends and "16" not in stream.encoding:
        return stream.buffer, stream.encoding
    return io.BytesIO(plain(stream.read()).lstrip("\ufeff").encode()), "utf_8"


def _read_parts(content: BinaryIO, encoding: str, layout: Layout, path: Path | None) -> list[_Part]:
    """Return the rows of numbers: as one part, unless a header comes again."""
    above = layout.rows[: layout.start]
    first_row = layout.rows[layout.start]
    if path and (body := rows.read_whole(path, encoding, layout)):
        return [_Part(above, first_row, body)]
    lines = [content.readline() for _ in above]
    start = content.tell()
    try:
        return [_Part(above, first_row, rows.read(content, encoding, layout, layout.start))]
    except rows.StrayTextError:
        written = [line for line, row in zip(lines, above, strict=True) if any(row)]
        if not written:
            raise
        content.seek(start)
        last_heading = written[-1].removeprefix(codecs.BOM_UTF8)
        found = segments.split(content.read(), encoding, layout, last_heading)
        if len(found) < 2:
            raise
    parts = []
    for segment in found:
        if text := segment.body.lstrip(b"\r\n"):
            first = text[: limits.MAX_LINE].splitlines()[0].decode(encoding, "replace")
            body = rows.read(io.BytesIO(segment.body), encoding, layout, segment.first_line)
            parts.append(_Part(segment.header, layouts.split_row(first, layout.separator), body))
    return parts


def _drop_cut_row(body: Body, tail: str, layout: Layout) -> tuple[str, ...]:
    """Drop a last row that stops short, and return the warning."""
    kinds = endings.cut_row(tail, layout)
    if kinds is None:
        return ()
    if layout.is_plain(kinds):  # Otherwise it has been dropped as a footer.
        for place, values in body.values.items():
            body.values[place] = values[:-1]
    return (LAST_ROW_IS_CUT,)


def _lacking_rows(part: _Part, beside: Rows) -> tuple[str, ...]:
    """Return a warning if a part has fewer rows than its header states."""
    stated = header.sample_count(header.with_hidden_settings([*part.header, *beside]))
    length = len(next(iter(part.body.values.values())))
    if stated is None or stated <= length:
        return ()
    return (f"It states {stated:,} samples and holds {length:,}, so it may be cut short.",)


def _extend(body: Body, further_rows: np.ndarray) -> None:
    length = len(next(iter(body.values.values())))
    for place, values in enumerate(further_rows.T):
        earlier = body.values.get(place, np.full(length, np.nan))
        body.values[place] = np.concatenate([earlier, values])


def _side_rows(layout: Layout) -> list[list[str]]:
    """Return the cells that stand beside the first rows of numbers, a row for each list of them."""
    found = []
    for first in (place for place in layout.side if place - 1 not in layout.side):
        end = next(place for place in itertools.count(first) if place not in layout.side)
        found += [row[first:end] for row in layout.rows[: layout.start + _SIDE_ROWS]]
    return [row for row in found if any(row[1:])]


def _columns(parts: list[_Part], layout: Layout, beside: Rows) -> list[Column]:
    """Return every part's columns. A later header need not repeat all that the first states."""
    places = sorted({place for part in parts for place in part.body.values})
    numeric = [place for place in places if place not in (*layout.stamps, *layout.texts)]
    named = headings.read(parts[0].header, layout, places, beside)
    columns = []
    first_axes: dict[int, Axis] = {}
    for number, part in enumerate(parts, 1):
        stated = header.with_hidden_settings([*part.header, *beside])
        axes = header.axes(stated, layout.mark, numeric, named.names)
        first_axes = first_axes or axes
        take = f"take{number}" if len(parts) > 1 else ""
        for place, values in sorted(part.body.values.items()):
            if place in layout.stamps:
                column = _clock(named.names.get(place), values, part.first_row, place, layout)
            elif place in layout.texts:
                name = named.names.get(place) or f"text{place + 1}"
                is_named = place in named.names
                words = part.body.words[place]
                column = Column(name, values, role=Role.LABEL, is_named=is_named, words=words)
            else:
                axis = replace(axes[place], rate=axes[place].rate or first_axes[place].rate)
                column = _series(named, place, numeric.index(place) + 1, values, axis)
                column = replace(column, matrix=part.body.signals)
            columns.append(replace(column, group=take, take=take))
    return columns


def _series(named: Headings, place: int, number: int, values: np.ndarray, axis: Axis) -> Column:
    """Return the column of numbers at `place`, which is the file's `number`th."""
    heading, legend = named.names.get(place), named.legend.get(place)
    column = from_vector(heading or legend or str(number), values, named.units.get(place, ""), axis)
    column = replace(column, is_named=bool(heading or legend), shared_unit=named.shared_unit)
    if legend and not heading:
        return replace(column, aliases=(str(number),))
    if legend and named.name_counts[column.name] > 1:
        return replace(column, name=legend)
    return column


def _clock(
    name: str | None, seconds: np.ndarray, first_row: list[str], place: int, layout: Layout
) -> Column:
    """Return a column of clock times. Their date may stand in another column."""
    row = dict(enumerate(first_row))
    day = next(filter(cells.is_date, (row.get(text, "") for text in layout.texts)), "")
    start = dates.parse(f"{day} {row.get(place, '')}")
    return Column(name or "time", clocks.unwrapped(seconds), "s", Axis(start=start), role=Role.TIME)
