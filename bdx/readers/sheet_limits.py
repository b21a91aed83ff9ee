"""Checking a workbook's range before it is read.

The reader allots every cell up to the farthest one, and aborts the process if it cannot.
"""

import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO

from bdx.core import threads
from bdx.readers import limits

_PIECE = 2**20  # bytes
_STATED_RANGE = re.compile(rb'dimension ref="(?:\w+:)?([A-Z]{1,3})\d+"')
# A cell that closes at once has only a format.
_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\b[^>]*?\sr=["']([A-Z]*)(\d+)["'][^>]*(?<!/)>""", re.I)
_ROW_NUMBER = re.compile(rb"""row\b[^>]*?\sr=["']()(\d+)["'][^>]*(?<!/)>\s*<(?:\w+:)?c>""")
_ODS_CELL = re.compile(rb"<table:(?:covered-)?table-cell\b([^>]*)>")
_ODS_REPEATS = re.compile(rb"""number-(?:rows|columns)-repeated=["'](\d+)""")


def require(path: Path) -> None:
    """Refuse an XLSX or ODS workbook in which a sheet spans more cells than the limit."""
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            if name == "content.xml":
                with archive.open(name) as content:
                    _require_ods(path, content)
            elif re.fullmatch(r"xl/worksheets/[^/]+\.xml", name, re.I):
                with archive.open(name) as sheet:
                    _require_xlsx(path, sheet)


def _pieces(file: IO[bytes], boundary: bytes) -> Iterator[bytes]:
    """Yield a file in pieces, each of which ends just before a `boundary`."""
    rest = b""
    while more := file.read(max(_PIECE, len(rest))):
        piece, found, after = (rest + more).rpartition(boundary)
        rest = found + after
        yield piece
    yield rest


def _require_xlsx(path: Path, sheet: IO[bytes]) -> None:
    # The range that a sheet states may be wrong. It only says which cells need a closer look.
    stated = _STATED_RANGE.search(sheet.read(4096))
    last_column = stated[1] if stated else b"H"
    far = _far_reference(last_column, limits.most_cells(path) // _number_of(last_column))
    sheet.seek(0)
    if not any(threads.ahead(far.search, _pieces(sheet, b"<"))):
        return
    sheet.seek(0)
    rows = columns = 0
    for piece in _pieces(sheet, b"<row"):
        last_row, width = _extent([*_FILLED_CELL.findall(piece), *_ROW_NUMBER.findall(piece)])
        rows = max(rows, last_row)
        columns = max(columns, width)
        limits.require_cells(path, rows, columns)


def _far_reference(last_column: bytes, most_rows: int) -> re.Pattern[bytes]:
    """Return a pattern for references such as r="AB12" that may lie beyond this column or row."""
    first = last_column[:1].decode()
    others = len(last_column) - 1
    columns = f"[A-{first}]?+"
    if others:
        columns = f"(?:[A-Z]{{0,{others}}}+|[A-{first}][A-Z]{{{others}}})"
    digits = len(str(most_rows)) - 1
    return re.compile(rf'r=(?!"{columns}[0-9]{{0,{digits}}}+")(?<=\sr=)'.encode())


def _number_of(column: bytes) -> int:
    letters = column.upper()[::-1]
    return sum(26**power * (letter - ord("A") + 1) for power, letter in enumerate(letters))


def _extent(cells: Sequence[Sequence[bytes]]) -> tuple[int, int]:
    """Return the rows and columns that hold cells such as (b"AB", b"12")."""
    rows = max((int(row) for _, row in cells), default=0)
    return rows, max(map(_number_of, {column for column, _ in cells}), default=0)


def _require_ods(path: Path, content: IO[bytes]) -> None:
    """Count the rows and cells that are written once with a number of repeats."""
    place = rows = columns = 0
    for row in _ods_rows(content):
        opening, _, cells = row.partition(b">")
        place += _repeats(opening)
        if width := _ods_width(cells):
            rows = place
            columns = max(columns, width)
            limits.require_cells(path, rows, columns)
        if b"</table:table>" in cells:
            place = rows = columns = 0


def _ods_rows(content: IO[bytes]) -> Iterable[bytes]:
    for piece in _pieces(content, b"<table:table-row"):
        yield from re.split(rb"<table:table-row(?=[\s/>])", piece)[1:]


def _ods_width(cells: bytes) -> int:
    """Return the place of a row's last cell that has a value."""
    place = width = 0
    for attributes in _ODS_CELL.findall(cells):
        place += _repeats(attributes)
        if b"value" in attributes:
            width = place
    return width


def _repeats(attributes: bytes) -> int:
    found = _ODS_REPEATS.search(attributes)
    return int(found[1]) if found else 1
