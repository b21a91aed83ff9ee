"""When a recording was taken, as a file's name or a table's cell says it.

A stamp is the moment in each order of year, month and day that fits what is written. The other
stamps of its series, or the user, may then leave only one.
"""

import contextlib
import re
from collections.abc import Iterable, Iterator
from datetime import datetime, time, timedelta
from pathlib import PurePath
from typing import NamedTuple

from bdx.core.errors import BdxError
from bdx.readers import dates

Stamp = dict[str, datetime]

_GAP = r"[-_./ ]"
_YEAR = r"(?:19[7-9]\d|20\d\d)"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_CLOCK = (
    r"(?:(?:[-_./ T]{1,3}|[ _]at[ _])?(?P<hour>[01]\d|2[0-3]|\d(?=[-_.:h]))(?P<colon>[-_.: h]?)"
    r"(?P<minute>[0-5]\d)(?:(?:(?P=colon)|m)(?P<second>[0-5]\d)(?:\d{3}|\d{6})?)?"
    r"(?!\d|[-_ ]?(?:rpm|k?hz|sps))"
    r"(?:[-_ ]?(?P<half>[ap]m)(?![a-z]))?(?P<zone>(?:Z|[-_ ]?UTC)(?![a-z])|\+\d\d:?\d\d)?)"
)
_DATES = (
    rf"(?P<a>{_YEAR})(?P<gap>{_GAP})(?P<b>\d\d?)(?P=gap)(?P<c>\d\d?)",
    rf"(?P<a>{_YEAR})(?P<gap>)(?P<b>\d\d)(?P<c>\d\d)",
    rf"(?P<a>\d\d?)(?P<gap>[-_. ])(?P<b>\d\d?)(?P=gap)(?P<c>{_YEAR})",
    rf"(?P<a>\d\d)(?P<gap>)(?P<b>\d\d)(?P<c>{_YEAR})",
    rf"(?P<a>\d\d?)(?P<gap>{_GAP}?)(?P<b>{_MONTH}){_GAP}?(?P<c>{_YEAR})",
    rf"(?P<a>{_MONTH})(?P<gap>{_GAP}?)(?P<b>\d\d?),?{_GAP}(?P<c>{_YEAR})",
)
_WITH_CENTURY = [re.compile(rf"(?<!\d){day}{_CLOCK}?(?!\d)", re.I) for day in _DATES]
# Without separators, only a time of day tells six digits from a file's number.
_WITHOUT_CENTURY = [
    re.compile(
        rf"(?<!\d)(?P<a>\d\d)(?P<gap>[-_.])(?P<b>\d\d)(?P=gap)(?P<c>\d\d){_CLOCK}?(?!\d)", re.I
    ),
    re.compile(rf"(?<!\d)(?P<a>\d\d)(?P<gap>)(?P<b>\d\d)(?P<c>\d\d)(?=\D){_CLOCK}", re.I),
]
_UNIX_TIME = re.compile(r"(?<!\d)1\d{9}(?:\d{3}){0,3}(?!\d)")


class Named(NamedTuple):
    """What a path tells."""

    stamp: Stamp  # empty if it holds no date
    rest: str  # the path without its time and its ending


def certain(moment: datetime) -> Stamp:
    """Return the stamp of a moment that has only one reading."""
    return dict.fromkeys(dates.ORDERS, moment)


def in_path(path: PurePath) -> Named:
    """Return the last date and time in a relative path, whose folders may hold part of it.

    Example:
        >>> named = in_path(PurePath("fan_2024-03-01T10-15-00_DE.wav"))
        >>> print(named.stamp["ymd"], named.rest)
        2024-03-01 10:15:00 fan__DE
        >>> list(in_path(PurePath("03-04-2024.csv")).stamp)
        ['dmy', 'mdy']
    """
    has_ending = bool(re.fullmatch(r"\.[a-z]\w*", path.suffix, re.I))
    text = (path.with_suffix("") if has_ending else path).as_posix()
    for patterns in (_WITH_CENTURY, _WITHOUT_CENTURY):
        matches = [found for pattern in patterns for found in _overlapping(pattern, text)]
        # The numbers before a date may pass for another one, which then ends earlier.
        for found in sorted(matches, key=lambda found: (-found.end(), found.start())):
            if stamp := _stamp_of(found):
                return Named(stamp, text[: found.start()] + text[found.end() :])
    for found in _UNIX_TIME.finditer(text):
        if moment := dates.from_epoch(int(found[0])):
            return Named(certain(moment), text[: found.start()] + text[found.end() :])
    return Named({}, text)


def _overlapping(pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    """Yield every match, since one date's time of day may be the next date's year."""
    place = 0
    while found := pattern.search(text, place):
        yield found
        place = found.start() + 1


def _stamp_of(found: re.Match[str]) -> Stamp:
    gap = "." if found["gap"] == "." else "-"
    day = gap.join([found["a"], found["b"], found["c"]])
    if not (found["a"] + found["b"]).isdecimal():
        day = f"{found['a']} {found['b']} {found['c']}"
    if not found["hour"]:
        return _read(day)
    zone = (found["zone"] or "").strip("-_ ").upper()
    clock = f"{found['hour']}:{found['minute']}:{found['second'] or '00'} {found['half'] or ''}"
    return _read(f"{day} {clock}{zone}")


def _read(text: str) -> Stamp:
    # People who write slashes put a year of two digits last.
    orders = ("dmy", "mdy") if "/" in text else dates.ORDERS
    clock = dates.clock_in(text) or time()
    days = dates.days_in(text, orders)
    return {order: datetime.combine(day, clock) for order, day in days.items()}


def in_cell(cell: str) -> Stamp:
    """Return the time in a cell: ISO 8601, a Unix time, or as spreadsheets write or count it.

    Example:
        >>> print(in_cell("45352.5")["ymd"], in_cell("13/3/24 3:15 PM")["dmy"])
        2024-03-01 12:00:00 2024-03-13 15:15:00
    """
    with contextlib.suppress(ValueError):
        moment = datetime.fromisoformat(cell)
        if dates.if_set(moment):
            return certain(moment)
    if re.fullmatch(r"\d+([.,]\d+)?", cell):
        count = float(cell.replace(",", "."))
        if counted := dates.from_spreadsheet(count):
            return certain(datetime.min + _to_the_second(counted))
        if (counted := dates.from_epoch(count)) and cell.startswith("1"):
            return certain(counted)
    stamp = _read(cell) if ":" in cell or "/" in cell else {}
    is_clock_read = ":" not in cell or dates.clock_in(cell) is not None
    stamp = stamp or in_path(PurePath(cell)).stamp or _read(cell)
    if not stamp or not is_clock_read:
        raise BdxError(f"{cell!r} is no date and time. Write it as 2024-03-01 10:15.")
    return stamp


def _to_the_second(moment: datetime) -> timedelta:
    """Return the time since `datetime.min`, without the rounding of a fraction of a day."""
    return timedelta(seconds=round((moment - datetime.min).total_seconds()))


def fitting_orders(stamps: Iterable[Stamp]) -> list[str]:
    """Return the orders in which all stamps of a series can be read; all orders if none is.

    Example:
        >>> fitting_orders([in_cell("03/04/2024"), in_cell("13/04/2024")])
        ['dmy']
    """
    stamps = [stamp for stamp in stamps if stamp]
    fitting = [order for order in dates.ORDERS if all(order in stamp for stamp in stamps)]
    return fitting or list(dates.ORDERS)


def moment_of(stamp: Stamp, orders: Iterable[str]) -> datetime:
    """Return the one moment that a stamp stands for in these orders, or refuse it.

    Example:
        >>> moment_of(in_cell("03/04/2024"), ["dmy", "mdy"])
        Traceback (most recent call last):
        bdx.core.errors.BdxError: its date could be 2024-03-04 or 2024-04-03. Say which with ...
    """
    orders = list(orders)
    moments = sorted({stamp[order] for order in orders if order in stamp})
    if not moments:
        raise BdxError(f"its date cannot be read in the order {orders[0]}. Check --date_order.")
    if len(moments) > 1:
        days = " or ".join(str(moment.date()) for moment in moments)
        choices = "|".join(order for order in orders if order in stamp)
        raise BdxError(f"its date could be {days}. Say which with --date_order={choices}.")
    return moments[0]
