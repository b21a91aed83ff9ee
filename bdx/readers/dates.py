"""The moment at which a recording starts, as files write it."""

import contextlib
import re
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
_DAY_FIRST = ("%Y-%m-%d", "%d-%m-%Y", "%d-%m-%y")
_MONTH_FIRST = ("%m-%d-%Y", "%m-%d-%y")
_MONTH_IN_WORDS = ("%d-%b-%Y", "%d-%b-%y", "%d-%B-%Y", "%b-%d-%Y", "%B-%d-%Y")
_FIRST_YEAR = 1971  # A clock that was never set shows 1904 or 1970.
_EPOCH_S = (1e9, 4e9)  # from 2001 to 2096
_SPREADSHEET_DAYS = (20_000, 80_000)
_MATLAB_DAYS_BEFORE = 693_960  # a spreadsheet's first day


def parse(text: str) -> datetime | time | None:
    """Return the date and time in `text`; only the time if the date is missing or in doubt.

    >>> print(parse("Start: 14.03.2024 10:15"))
    2024-03-14 10:15:00
    >>> print(parse("05/06/2024 10:15"))
    10:15:00
    """
    text = text[:200]
    day = _day(text)
    clock = _clock(_DATE.sub(" ", text))
    if day is None:
        return clock
    return if_set(datetime.combine(day, clock or time()))


def completed(
    first_stamp: datetime | time | None, stated: datetime | time | None
) -> datetime | time | None:
    """Return the start, from the first sample's own stamp and from what a header states."""
    if isinstance(first_stamp, time) and isinstance(stated, datetime):
        if first_stamp.hour == 0 and stated.hour > 0:  # The stamps count from the start.
            return stated
        return datetime.combine(stated.date(), first_stamp)
    return first_stamp or stated


def merged(
    earlier: datetime | time | None, later: datetime | time | None
) -> datetime | time | None:
    """Return the start from two statements, of which one may be the date and one the time."""
    for day, clock in ((earlier, later), (later, earlier)):
        if isinstance(day, datetime) and day.time() == time() and isinstance(clock, time):
            return datetime.combine(day.date(), clock)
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


def _day(text: str) -> date | None:
    found = _DATE.search(text)
    if not found:
        return None
    patterns = [*_DAY_FIRST, *_MONTH_IN_WORDS]
    if "." not in found[0]:  # With points, the day always comes before the month.
        patterns += _MONTH_FIRST
    days = set()
    for pattern in patterns:
        with contextlib.suppress(ValueError):
            days.add(datetime.strptime(re.sub(r"[\s/.,-]+", "-", found[0]), pattern).date())
    return days.pop() if len(days) == 1 else None


def _clock(text: str) -> time | None:
    found = _CLOCK.search(text)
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
