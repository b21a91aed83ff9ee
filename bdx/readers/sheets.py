"""Spreadsheets. Each sheet is read as the text that it would be saved as."""

import csv
import fnmatch
import io
import itertools
import math
import re
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow.csv
import python_calamine

from bdx.readers import layout, limits, text
from bdx.readers.table import Table


def read(path: Path) -> Table:
    """Read the columns of numbers of every sheet that has many. The others hold notes."""
    if zipfile.is_zipfile(path):
        limits.require_archive(path)
        _require_dense(path)
    sheets = {}
    # An open file is told by its content. Excel's formats are often saved under each other's names.
    by_name = path.suffix.lower() == ".ods"
    with path.open("rb") as file, python_calamine.load_workbook(path if by_name else file) as book:
        for name in book.sheet_names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            limits.require_cells(path, sheet.height, sheet.width)
            sheets[name] = sheet.to_python()
    sizes = {
        name: sum(map(_has_number, rows)) if len(sheets) > 1 else 1 for name, rows in sheets.items()
    }
    long = {name: rows for name, rows in sheets.items() if 10 * sizes[name] >= max(sizes.values())}
    notes = [row for name, rows in sheets.items() if name not in long for row in rows[:100]]
    tables = {name: text.parse(_as_file(rows), _as_text(notes)) for name, rows in long.items()}
    columns = [c._replace(group=name) for name, table in tables.items() for c in table.columns]
    return Table(columns, next(iter(tables.values())).rpm)


def _require_dense(path: Path) -> None:
    """The library allots every cell up to the farthest, and aborts the process if it cannot."""
    with zipfile.ZipFile(path) as archive:
        for name in fnmatch.filter(archive.namelist(), "xl/worksheets/*.xml"):
            with archive.open(name) as sheet:
                start = sheet.read(4096)
                stated = re.findall(rb'dimension ref="\w+:([A-Z]{1,3})(\d+)"', start)
                if not stated or math.prod(_extent(stated)) > limits.most_cells(path):
                    # That range also counts cells which only have a format.
                    filled = re.finditer(rb'<c r="([A-Z]{1,3})(\d+)"[^>/]*>', start + sheet.read())
                    limits.require_cells(path, *_extent(cell.groups() for cell in filled))


def _extent(cells: Iterable[Sequence[bytes]]) -> tuple[int, int]:
    """Return the rows and columns that hold cells such as (b"AB", b"12"), which come in order."""
    last_rows = {column: row for column, row in cells}  # noqa: C416
    places = [sum(26**i * (c - 64) for i, c in enumerate(name[::-1])) for name in last_rows]
    return max(map(int, last_rows.values()), default=0), max(places, default=0)


def _as_file(rows: list[list]) -> TextIO:
    content, body = io.BytesIO(), rows[layout.SAMPLE_LINES :]
    if set(map(type, itertools.chain.from_iterable(body))) == {float}:
        content.write(_as_text(rows[: layout.SAMPLE_LINES]).encode())
        numbers = np.fromiter(itertools.chain.from_iterable(body), float).reshape(len(body), -1)
        table = pyarrow.table({str(i): column for i, column in enumerate(numbers.T)})
        # Python prints numbers five times more slowly.
        pyarrow.csv.write_csv(
            table, content, pyarrow.csv.WriteOptions(include_header=False, delimiter="\t")
        )
    else:
        content.write(_as_text(rows).encode())
    content.seek(0)
    return io.TextIOWrapper(content, "utf_8")


def _as_text(rows: list[list]) -> str:
    # A sheet of one column may be a text file that was opened with the wrong separator.
    if rows and len(rows[0]) == 1:
        return "".join(f"{cell}\n" for (cell,) in rows)
    buffer = io.StringIO()
    cleaned = ([" ".join(c.split()) if type(c) is str else c for c in row] for row in rows)
    csv.writer(buffer, delimiter="\t", lineterminator="\n").writerows(cleaned)
    return buffer.getvalue()


def _has_number(row: list) -> bool:
    """Numbers may have been saved as text."""
    return any(type(c) is not str or c.lstrip(" +-")[:1].isdigit() for c in row)
