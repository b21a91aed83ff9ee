"""How a text file ends: with a footer, or in the middle of a row."""

import re
from collections.abc import Sequence

from bdx.readers import cells
from bdx.readers.cells import Kind
from bdx.readers.layout import Layout, split_row

TAIL_BYTES = 2**13
_ROWS = 30  # before the last, which show what a whole row looks like


def footer(tail: str, layout: Layout) -> list[list[str]]:
    """Return the rows below the last row of numbers, given the file's last characters."""
    rows: list[list[str]] = []
    for line in reversed(tail.rstrip("\0").splitlines()):
        row = split_row(line, layout.separator)
        if layout.is_plain(layout.kinds(row)):
            return rows[::-1]
        rows.append(row)
    return []


def cut_row(tail: str, layout: Layout) -> list[Kind] | None:
    """Return what the last row's cells hold if it stops short, given the file's last characters."""
    lines = re.split(r"\r\n?|\n", tail.rstrip("\0"))[1:]  # The first may have lost its start.
    if not lines or not lines[-1].strip():
        return None
    *earlier, last = (split_row(line, layout.separator) for line in lines[-_ROWS:])
    earlier = [_trimmed(row) for row in earlier if layout.is_plain(layout.kinds(row))]
    last = _trimmed(last)
    if len(earlier) < 3 or not last or not _starts_like_a_row(last, layout):
        return None
    lacks_cells = len(last) < min(map(len, earlier))
    if lacks_cells or _lacks_digits(last[-1], [row[-1] for row in earlier], layout.mark):
        return layout.kinds(last)
    return None


def _trimmed(row: list[str]) -> list[str]:
    while row and not row[-1]:
        row = row[:-1]
    return row


def _starts_like_a_row(row: Sequence[str], layout: Layout) -> bool:
    """A footer starts with a word."""
    return layout.usual.get(0) is Kind.TEXT or not re.match(r"[^\W\d]|[#*]", row[0])


def _lacks_digits(last: str, earlier: Sequence[str], mark: str) -> bool:
    """Return whether a number is shorter than its column's fixed format, or is only a start."""
    if not all(map(cells.is_number, earlier)):
        return False
    if cells.kind(last, mark) is Kind.TEXT:
        return cells.is_number(f"{last}0")
    endings = {len(cell.partition(mark)[2]) for cell in earlier}
    # Only a fixed format writes zeros at the end of the decimals.
    is_fixed = len(endings) == 1 and any(
        re.search(r"[.,]\d+0(e|$)", cell, re.I) for cell in earlier
    )
    return is_fixed and cells.is_number(last) and len(last.partition(mark)[2]) < min(endings)
