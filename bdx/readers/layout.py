"""Finding the block of numbers in delimited text, with its separator and its decimal mark."""

import re
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

from bdx.errors import BdxError
from bdx.readers import limits
from bdx.readers.lines import split_line

SAMPLE_LINES = 500  # the numbers must start within these
_SAMPLE_CELLS, _FEWEST_LINES = 20_000, 8  # A wide file needs fewer lines.
_LONGEST_CELL = 1000  # characters that are looked at, which bounds the patterns' time
_RUN = 4  # so many rows of numbers in a row are data; fewer may be settings in a header
# Separator and decimal mark, most telling first. A space stands for any run of blanks.
_DIALECTS = [(sep, mark) for sep in "\t;|, " for mark in ".,"]
MISSING = ["", "nan", "na", "n/a", "#n/a", "null", "none", "#div/0!", "#value!", "#num!", "#ref!"]
_DRESSED = re.compile(
    r"\(?[+-]?\d+([ .,']\d{3})*([.,]\d+)?(e[+-]?\d+)?(\)|-| ?[a-z/%²^2]{1,6})?", re.I
)
_NO_VALUE = {"blank", "gap"}
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}\.\d{3}")
_STAMP = re.compile(
    r"((\w{3,9},? ){0,2}\d[\w ,./-]{4,24}[ T_]+)?\d+:\d\d(:\d\d([.,:]\d+)?)?"
    r"\s*(Z|UTC|[+-][\d:]+|[AP]M)?",
    re.I,
)
_NUMBER = {
    mark: re.compile(rf"[+-]?(\d++[{mark}]?\d*+|[{mark}]\d+)(e[+-]?\d+)?|[+-]?inf", re.I)
    for mark in ".,"
}


class Layout(NamedTuple):
    """Where a file's numbers are, and how they are written."""

    separator: str
    mark: str
    rows: list[list[str]]  # the sample, split
    start: int  # the first row of numbers
    numeric: list[int]  # the columns of numbers
    stamps: list[int]  # the columns of clock times
    others: list[int]  # the columns of text
    score: float

    @property
    def width(self) -> int:
        """The most cells in a row of numbers."""
        return max(len(row) for row in self.rows[self.start :])


def find(lines: list[str]) -> Layout:
    """Return the layout that explains a file's first lines best."""
    sample, cells = list[str](), 0
    for line in lines[:SAMPLE_LINES]:
        if cells > _SAMPLE_CELLS and len(sample) >= _FEWEST_LINES:
            break
        limits.require_line(len(line))
        sample.append(line)
        cells += len(re.findall(r"[^\s,;|]+", line))
    separators = {mark for mark in "\t;|, " if any(mark in line for line in sample)} | {"\t"}
    dialects = [dialect for dialect in _DIALECTS if dialect[0] in separators]
    layout = _choose([found for d in dialects if (found := _find_layout(sample, *d))])
    limits.require_columns(layout.width)
    _refuse_disguised(layout)
    return layout


@lru_cache(maxsize=2**14)  # The dialects see many of the same cells.
def _kind(cell: str, mark: str) -> str:
    if cell.lower() in MISSING:
        return "gap" if cell else "blank"
    # A column may keep its points in a file of decimal commas, unless they could group thousands.
    if _NUMBER[mark].fullmatch(cell) or (
        _NUMBER["."].fullmatch(cell) and not _GROUPED.fullmatch(cell)
    ):
        return "number"
    return "stamp" if _STAMP.fullmatch(cell) else "text"


def _find_layout(lines: list[str], separator: str, mark: str) -> Layout | None:
    """Locate the numbers under one dialect, and score how much of the sample that explains."""
    rows = [[cell[:_LONGEST_CELL] for cell in split_line(line, separator)] for line in lines]
    kinds = [dict(enumerate(_kind(cell, mark) for cell in row)) for row in rows]
    filled = [i for i, row in enumerate(kinds) if set(row.values()) - {"blank"}]
    late = [i for i in filled if "number" in kinds[i].values()][-50:]
    votes = Counter(cell for i in late for cell in kinds[i].items() if cell[1] not in _NO_VALUE)
    usual = {column: kind for (column, kind), _ in reversed(votes.most_common())}
    numeric = sorted(column for column, kind in usual.items() if kind == "number")

    def is_data(i: int) -> bool:
        cells = kinds[i].items()
        stray = any(kind == "text" and usual.get(column) != "text" for column, kind in cells)
        return not stray and any(kinds[i].get(column) == "number" for column in numeric)

    written, filled = filled, [i for i in filled if set(kinds[i].values()) - _NO_VALUE]
    data = [is_data(i) for i in filled]
    run = min(_RUN, sum(data))
    starts = [i for place, i in enumerate(filled) if data[place : place + run] == [True] * run]
    if not run or not starts:
        return None
    # A spoilt row near the top must be reported, not taken for the end of a title.
    start = starts[0]
    for i in reversed(written[: written.index(start)]):
        numbers = [kinds[i].get(column) == "number" for column in numeric]
        if set(kinds[i].values()) <= _NO_VALUE:
            start = i
        elif not any(numbers):
            break
        elif all(numbers) and is_data(i):
            start = i
    understood = sum(count for (_, kind), count in votes.items() if kind != "text") / votes.total()
    stamps, others = ([i for i, kind in usual.items() if kind == k] for k in ("stamp", "text"))
    return Layout(separator, mark, rows, start, numeric, stamps, others, sum(data) * understood)


def _choose(layouts: list[Layout]) -> Layout:
    if not layouts:
        raise BdxError(
            f"no columns of numbers start in its first {SAMPLE_LINES} lines. Export the "
            "waveform with one row per sample."
        )
    best = max(layouts, key=lambda layout: layout.score)
    as_two = next((found for found in layouts if found[:2] == (",", ".")), None)
    cells = [row[i] for row in best.rows[best.start :] for i in best.numeric if i < len(row)]
    commas = [cell for cell in cells if "," in cell]
    if best.mark == "." or not commas:
        return best
    if len(commas) < len(cells) and all(re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", c) for c in commas):
        raise BdxError(
            f"the comma in {commas[0]!r} may mark decimals or thousands. Save the numbers "
            "without thousands separators, or with decimal points."
        )
    if as_two is None or as_two.score < best.score or len(best.numeric) > 1:
        return best
    # "12,5" is one number or two. A header, a lone "12", or a form such as "0,05" tells which.
    above = [row for row in as_two.rows[: as_two.start] if any(row)]
    if above and len(above[-1]) == 2:
        return as_two
    if above or len(commas) < len(cells) or any(re.search(r"^-0,|,0\d", c) for c in commas):
        return best
    raise BdxError(
        f"{commas[0]!r} may be two columns or one number with a decimal comma. Add a header "
        "row that names each column."
    )


def _refuse_disguised(layout: Layout) -> None:
    """Refuse numbers that would pass for text: a column would be lost, or a row taken as names."""
    rows = list(enumerate(layout.rows, 1))
    for i in layout.others:
        cells = [(line, row[i]) for line, row in rows[layout.start :] if i < len(row) and row[i]]
        alike = [(line, cell) for line, cell in cells if _DRESSED.fullmatch(cell)]
        odd = [(line, cell) for line, cell in alike if _kind(cell, layout.mark) == "text"]
        if (
            odd
            and 2 * len(alike) > len(cells)
            and len({cell for _, cell in alike}) > len(cells) / 20
        ):
            raise BdxError(
                f"line {odd[0][0]} has {odd[0][1]!r} among its numbers. Save plain numbers, "
                "with one decimal mark, a leading minus and no grouping or unit."
            )
    for line, row in [(line, row) for line, row in rows[: layout.start] if any(row)][-1:]:
        own = [row[i] for i in layout.numeric if i < len(row)]
        decimals = [cell for cell in own if re.search(r"\d[.,]\d", cell)]
        kinds = {_kind(cell, layout.mark) for cell in decimals}
        if kinds == {"number", "text"} or (
            len(own) == 1 and decimals and _DRESSED.fullmatch(own[0])
        ):
            raise BdxError(f"line {line} has text among the numbers: {decimals}. Mend that line.")
