"""The moment at which a recording starts, as files write it."""

import contextlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, timezone

DATE = (
    r"(?<![\d:.])(?:\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}|\d{4}[-/.]\d{1,2}[-/.]\d"
    r"|\d{1,2}\.?[- /][a-z]{3,9}[- /,]+\d{2,4}|[a-z]{3,9} \d{1,2},? \d{4})(?![\d:])"
)
_DATE = re.compile(DATE, re.I)
_CLOCK = re.compile(
    r"(?<![\d:])(?P<hour>\d{1,2}):(?P<minute>\d\d)(:(?P<second>\d\d)([.,:](?P<fraction>\d+))?)?"
    r"(?![\d/])\s*(?P<half>[AP]M)?\s*(?P<zone>Z\b|UTC|[+-]\d\d:?\d\d)?",
    re.I,
)
ORDERS = ("ymd", "dmy", "mdy")  # of a date's year, month and day
_PLAIN = ("%Y-%m-%d", "%d-%b-%Y", "%d-%b-%y", "%d-%B-%Y", "%b-%d-%Y", "%B-%d-%Y")
_PATTERNS = {
    "ymd": ("%y-%m-%d",),
    "dmy": ("%d-%m-%Y", "%d-%m-%y"),
    "mdy": ("%m-%d-%Y", "%m-%d-%y"),
}
_FIRST_YEAR = 1971  # A clock that was never set shows 1904 or 1970.
_EPOCH_S = (1e9, 4e9)  # from 2001 to 2096
_SPREADSHEET_DAYS = (20_000, 80_000)
_MATLAB_DAYS_BEFORE = 693_960  # a spreadsheet's first day


@dataclass(frozen=True)
class Unsure:
    """A start whose date could be read in two ways: its day in each of `ORDERS` that fits."""

    days: dict[str, date]
    clock: time | None

    @property
    def moments(self) -> dict[str, datetime]:
        """The start in each of those orders."""
        clock = self.clock or time()
        return {order: datetime.combine(day, clock) for order, day in self.days.items()}


Start = datetime | time | Unsure | None


def parse(text: str) -> Start:
    """Return the date and time in `text`; only the time if the date is missing.

    >>> print(parse("Start: 14.03.2024 10:15"))
    2024-03-14 10:15:00
    >>> print(parse("05/06/2024 10:15").moments["mdy"])
    2024-05-06 10:15:00
    """
    days = days_in(text)
    clock = clock_in(text)
    if not days:
        return clock
    if len(set(days.values())) > 1:
        return Unsure(days, clock)
    return if_set(datetime.combine(next(iter(days.values())), clock or time()))


def completed(first_stamp: Start, stated: Start) -> Start:
    """Return the start, from the first sample's own stamp and from what a header states."""
    if isinstance(first_stamp, Unsure) and isinstance(stated, datetime):
        first_stamp = first_stamp.clock
    if not isinstance(first_stamp, time):
        return first_stamp or stated
    if isinstance(stated, Unsure):
        counts_from_start = first_stamp.hour == 0 and stated.clock and stated.clock.hour > 0
        return stated if counts_from_start else Unsure(stated.days, first_stamp)
    if isinstance(stated, datetime):
        counts_from_start = first_stamp.hour == 0 and stated.hour > 0
        return stated if counts_from_start else datetime.combine(stated.date(), first_stamp)
    return first_stamp


def merged(earlier: Start, later: Start) -> Start:
    """Return the start from two statements, of which one may be the date and one the time."""
    for day, clock in ((earlier, later), (later, earlier)):
        if isinstance(day, datetime) and day.time() == time() and isinstance(clock, time):
            return datetime.combine(day.date(), clock)
        if isinstance(day, Unsure) and day.clock is None and isinstance(clock, time):
            return Unsure(day.days, clock)
    if isinstance(earlier, Unsure) and isinstance(later, datetime):
        return later
    return earlier or later


def has_date(text: str) -> bool:
    """Return whether `text` holds something that is written like a date."""
    return bool(_DATE.search(text[:200]))


def if_set(moment: datetime) -> datetime | None:
    """Return a moment, unless it is where some clock starts counting."""
    return moment if moment.year >= _FIRST_YEAR else None


def epoch_unit(count: float) -> float | None:
    """Return the seconds in one count of a Unix time in s, ms, µs or ns, which its size tells."""
    for seconds in (1, 1e-3, 1e-6, 1e-9):
        if _EPOCH_S[0] <= count * seconds <= _EPOCH_S[1]:
            return seconds
    return None


def from_epoch(count: float) -> datetime | None:
    """Return the moment of a Unix time in s, ms, µs or ns."""
    seconds = epoch_unit(count)
    return datetime.fromtimestamp(count * seconds, UTC) if seconds else None


def from_spreadsheet(days: float) -> datetime | None:
    """Return the moment of a spreadsheet's or MATLAB's count of days, if it is a recent one."""
    if days > _MATLAB_DAYS_BEFORE:
        days -= _MATLAB_DAYS_BEFORE
    if _SPREADSHEET_DAYS[0] < days < _SPREADSHEET_DAYS[1]:
        return datetime(1899, 12, 30) + timedelta(days=days)
    return None


def days_in(text: str, orders: Sequence[str] = ("dmy", "mdy")) -> dict[str, date]:
    """Return the date in `text` in each of these orders that fits. A plain date fits all `ORDERS`.

    >>> list(days_in("13/06/2024")), list(days_in("2024-06-05"))
    (['dmy'], ['ymd', 'dmy', 'mdy'])
    """
    found = _DATE.search(text[:200])
    if not found:
        return {}
    written = re.sub(r"[\s/.,-]+", "-", found[0])
    if day := _day(written, _PLAIN):
        return dict.fromkeys(ORDERS, day)
    days = {}
    for order in orders:
        if order == "mdy" and "." in found[0]:  # With points, the day always comes first.
            continue
        if day := _day(written, _PATTERNS[order]):
            days[order] = day
    return days


def _day(written: str, patterns: Sequence[str]) -> date | None:
    for pattern in patterns:
        with contextlib.suppress(ValueError):
            return datetime.strptime(written, pattern).date()
    return None


def clock_in(text: str) -> time | None:
    """Return the time of day in `text`, with its zone if it has one.

    >>> print(clock_in("5/6/2024 3:15 PM"))
    15:15:00
    """
    found = _CLOCK.search(_DATE.sub(" ", text[:200]))
    if not found:
        return None
    hour = int(found["hour"])
    if found["half"]:
        hour = hour % 12 + (12 if found["half"].upper() == "PM" else 0)
    microsecond = int((found["fraction"] or "").ljust(6, "0")[:6])
    try:
        zone = _zone(found["zone"])
        return time(hour, int(found["minute"]), int(found["second"] or 0), microsecond, zone)
    except ValueError:
        return None


def _zone(text: str | None) -> timezone | None:
    if text is None:
        return None
    if text[0] not in "+-":
        return UTC
    offset = timedelta(hours=int(text[1:3]), minutes=int(text[-2:]))
    return timezone(offset if text[0] == "+" else -offset)
