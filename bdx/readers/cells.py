"""What one cell of a text file holds."""

import re
from enum import Enum, auto
from functools import lru_cache

from bdx.readers import dates

MISSING = ["", "nan", "na", "n/a", "#n/a", "null", "none", "#div/0!", "#value!", "#num!", "#ref!"]
LONGEST = 1000  # characters that are looked at, which bounds the patterns' time


class Kind(Enum):
    """The kinds of cell."""

    BLANK = auto()
    GAP = auto()  # a word for a missing sample
    NUMBER = auto()
    STAMP = auto()  # a time of day, with or without a date
    TEXT = auto()


NO_VALUE = {Kind.BLANK, Kind.GAP}

_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}\.\d{3}")
_NUMBER = {
    mark: re.compile(rf"[+-]?(\d++[{mark}]?\d*+|[{mark}]\d+)(e[+-]?\d+)?|[+-]?inf", re.I)
    for mark in ".,"
}
_STAMP = re.compile(
    r"((\w{3,9},? ){0,2}\d[\w ,./-]{4,24}[ T_]+)?\d+:\d\d(:\d\d([.,:]\d+)?)?"
    r"\s*(Z|UTC|[+-][\d:]+|[AP]M)?",
    re.I,
)
_DATE = re.compile(dates.DATE, re.I)
_DRESSED = re.compile(
    r"\(?[+-]?\d+([ .,']\d{3})*([.,]\d+)?(e[+-]?\d+)?(\)|-| ?[a-z/%²^2]{1,6})?", re.I
)


@lru_cache(maxsize=2**14)  # The dialects see many of the same cells.
def kind(cell: str, mark: str) -> Kind:
    """Return what a cell holds in a file with this decimal mark."""
    if cell.lower() in MISSING:
        return Kind.GAP if cell else Kind.BLANK
    if _NUMBER[mark].fullmatch(cell):
        return Kind.NUMBER
    # A column may keep its points in a file of decimal commas, unless they could group thousands.
    if _NUMBER["."].fullmatch(cell) and not _GROUPED.fullmatch(cell):
        return Kind.NUMBER
    return Kind.STAMP if _STAMP.fullmatch(cell) else Kind.TEXT


def is_number(cell: str) -> bool:
    """Return whether a cell holds a number, with either decimal mark."""
    return any(pattern.fullmatch(cell) for pattern in _NUMBER.values())


def has_decimals(cell: str) -> bool:
    """Return whether a cell has a decimal mark between digits."""
    return bool(re.search(r"\d[.,]\d", cell))


def is_date(cell: str) -> bool:
    """Return whether a cell holds only a date, as a stamp at midnight often does."""
    return bool(_DATE.fullmatch(cell))


def is_dressed_number(cell: str) -> bool:
    """Return whether a cell is a number, even with grouping, brackets or a unit."""
    return bool(_DRESSED.fullmatch(cell))
