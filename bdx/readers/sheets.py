"""Spreadsheets. Each sheet is read as the text that it would be saved as."""

import csv
import io
import itertools
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import python_calamine

from bdx.readers import layout, limits, sheet_limits, text
from bdx.readers.columns import FileContents

Rows = list[list]

_NOTE_ROWS = 100


def read(path: Path) -> FileContents:
    """Read the columns of numbers of every sheet that has many. The others hold notes."""
    sheets = _load(path)
    long = _long_sheets(sheets)
    notes = [row for name, rows in sheets.items() if name not in long for row in rows[:_NOTE_ROWS]]
    parsed = {name: _parse(sheets[name], _as_text(notes)) for name in long}
    columns = []
    for name, contents in parsed.items():
        for column in contents.columns:
            group = f"{name}/{column.group}" if column.group else name
            columns.append(replace(column, group=group, take=group if column.take else ""))
    warnings = tuple(warning for contents in parsed.values() for warning in contents.warnings)
    return FileContents(columns, parsed[long[0]].rpm, warnings if len(parsed) == 1 else ())


def _load(path: Path) -> dict[str, Rows]:
    if zipfile.is_zipfile(path):
        limits.require_archive(path)
        sheet_limits.require(path)
    sheets = {}
    # An open file is told by its content. Excel's formats are often saved under each other's names.
    with path.open("rb") as file, python_calamine.load_workbook(file) as book:
        for name in book.sheet_names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            limits.require_cells(path, sheet.height, sheet.width)
            sheets[name] = sheet.to_python()
    return sheets


def _long_sheets(sheets: dict[str, Rows]) -> list[str]:
    """Return the sheets with many numbers, and those that carry such a sheet's table on."""
    if len(sheets) == 1:
        return list(sheets)
    sizes = {name: sum(map(_has_number, rows)) for name, rows in sheets.items()}
    longest = max(sizes, key=sizes.__getitem__)
    return [
        name
        for name, rows in sheets.items()
        if 10 * sizes[name] >= sizes[longest] or (sizes[name] and rows[0] == sheets[longest][0])
    ]


def _parse(rows: Rows, notes: str) -> FileContents:
    head, body = rows[: layout.SAMPLE_LINES], rows[layout.SAMPLE_LINES :]
    if set(map(type, itertools.chain.from_iterable(body))) != {float}:
        return text.parse(_as_stream(rows), notes=notes)
    # Printing plain numbers and parsing them again would take as long as loading them.
    numbers = np.fromiter(itertools.chain.from_iterable(body), float).reshape(len(body), -1)
    return text.parse(_as_stream(head), notes=notes, further_rows=numbers)


def _as_stream(rows: Rows) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(_as_text(rows).encode()), "utf_8")


def _as_text(rows: Rows) -> str:
    # A sheet of one column may be a text file that was opened with the wrong separator.
    if rows and all(len(row) == 1 for row in rows):
        return "".join(f"{cell}\n" for (cell,) in rows)
    buffer = io.StringIO()
    csv.writer(buffer, delimiter="\t", lineterminator="\n").writerows(map(_on_one_line, rows))
    return buffer.getvalue()


def _on_one_line(row: list) -> list:
    return [" ".join(cell.split()) if type(cell) is str else cell for cell in row]


def _has_number(row: list) -> bool:
    """Numbers may have been saved as text."""
    return any(type(cell) is not str or cell.lstrip(" +-")[:1].isdigit() for cell in row)
