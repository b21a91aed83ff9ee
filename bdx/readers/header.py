"""What the lines around a text file's numbers state: the rate, the speed, the start, the length."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from bdx.core import units
from bdx.readers import cells, dates, numbers, rates, statements
from bdx.readers.columns import Axis
from bdx.readers.statements import RATE_NAME, SPEED_NAME, STEP_NAME, Setting

Rows = Sequence[Sequence[str]]

_COUNT_NAME = (
    r"(?:(?:(?:number of|num\.?|no\.? of|total) )?(?:data )?(?:samples|points|rows)|record length)"
)
_SETTING = (
    # After an underscore, as in "acc_sample_rate", only a key that is no vague word counts.
    r"(?<![a-z])(?:(?<!_)|(?=sampl|odr))(?P<key>{})"
    r"(?:[\s_]*(?:[(\[](?P<bracketed>[^()\[\]]{{1,20}})[)\]]"
    r"|(?:in\s)?(?P<before>[kmuµμn]?(?:hz|s)|k?s(?:/|p)s|rpm)))?"
    r"(?P<link>[\s:=,;|>\"']+(?:(?:-|is|of) )?)"
    r"(?P<number>\+?\d+(?:[.,]\d+|[ \t']\d{{3}}(?![\d.,]))*(?:e[+-]?\d+)?)[\s,;]*"
    r"[(\[]?(?P<after>(?:1/)?[^\s\d,;()\[\]<\"'}}]*(?:\s*(?:/|per\s)\s*[a-z]+)?)"
)
_TIMING = re.compile(_SETTING.format(f"{RATE_NAME}|{STEP_NAME}"))
_SPEED = re.compile(_SETTING.format(SPEED_NAME))
_COUNT = re.compile(_SETTING.format(_COUNT_NAME))
_INLINE = re.compile(r"""([^\W\d][\w-]{0,30})["']?\s*[:=]\s*["']?([^\s,;"'}]+(?: \d+:[\d:.]+)?)""")
# "Rate: 25,6 kHz" is two cells where commas also separate.
_SPLIT_AT_COMMA = re.compile(r"([:= ]\d[\d.]*+)\t(?=\d+ ?(k?hz|[muµ]?s)\b)")
_LONGEST_LINE = 1000  # characters that are looked at


def axes(rows: Rows, mark: str, places: Sequence[int], names: Mapping[int, str]) -> dict[int, Axis]:
    """Return what lines such as "Sample rate: 12 kHz" or "Delta_X 0.001 0.002" state per column.

    `names` are the headings of the columns at `places`, which a line may start with.
    """
    labels = [
        values[0]
        for key, values in map(key_and_values, rows)
        if values and statements.AXIS_NAME.fullmatch(key)
    ]
    start = _start(rows)
    offset_s = _offset(rows)

    def axis_of(lines: Rows) -> Axis:
        stated = statements.axis(_timing(lines, mark), labels)
        return replace(stated, start=start, offset_s=offset_s)

    differing = [row for row in rows if _differs_by_column(row)]
    general = [row for row in rows if row not in differing]
    found = dict.fromkeys(places, axis_of(general))
    if any(axis.conflict for axis in found.values()):
        for place in found.keys() & names.keys():
            named_after = axis_of([row for row in general if _starts_with(row, names[place])])
            if named_after.rate:
                found[place] = named_after
    for row in differing:
        for place, cell in by_place(row, places).items():
            found[place] = axis_of([[key_of(row), cell]])
    return found


def _starts_with(row: Sequence[str], heading: str) -> bool:
    """Return whether a row starts with a column's name, as "vib sample rate: 10 kHz" does."""
    name = units.split_name(heading)[0].lower()
    return bool(re.match(rf"\W*{re.escape(name)}[\W_]", _as_line(row)))


def rpm(rows: Rows, mark: str) -> float | None:
    """Return the speed that a line such as "RPM: 1750" or "Shaft speed: 25 Hz" states."""
    for found in _statements(_SPEED, rows):
        factor = 1 if found["key"] == "rpm" else statements.rpm_per(_unit(found))
        if factor:
            speed = factor * numbers.positive(found["number"].lstrip("+"), mark=mark)
            return speed or None
    return None


def sample_count(rows: Rows) -> int | None:
    """Return the number of samples that a line such as "Record Length, 2500" states."""
    for found in _statements(_COUNT, rows):
        count = found["number"].split("\t")[0].replace(",", ".")
        is_whole = re.fullmatch(r"\d{1,12}|\d\.\d+e\+?0*\d", count)
        if is_whole and not found["after"].startswith(("/", "per")):
            return round(float(count))
    return None


def is_setting(row: Sequence[str]) -> bool:
    """Return whether a row states a setting, as "Gain: 10" or "Sample rate, 2000" does."""
    filled = [cell for cell in row if cell]
    if len(filled) > 1 and filled[0].endswith((":", "=")):
        return True
    line = _as_line(row)
    return any(pattern.match(line.lstrip("#%/ \t")) for pattern in (_TIMING, _SPEED, _COUNT))


def key_of(row: Sequence[str]) -> str:
    """Return what a row's first cell calls it."""
    return key_and_values(row)[0]


def key_and_values(row: Sequence[str]) -> tuple[str, list[str]]:
    """Split a row such as "Unit, g, g" or "# Unit: g" into its key and its filled cells."""
    if not row:
        return "", []
    # Above a single column, the separator is not known.
    key, *rest = re.split(r"[:=]" if len(row) > 1 else r"[:=,;]", row[0], maxsplit=1)
    values = (cell.strip(" :=,;") for cell in (*rest, *row[1:]))
    return key.strip("#%/ "), list(filter(None, values))


def by_place(row: Sequence[str], places: Sequence[int]) -> dict[int, str]:
    """Return the cells after a row's key, each for the column at one of `places`."""
    values = key_and_values(row)[1]
    if len(values) == len(places):  # Without a time column, the key shifts them to the right.
        return dict(zip(places, values, strict=True))
    return {place: row[place] for place in places if 0 < place < len(row) and row[place]}


def with_hidden_settings(rows: Rows) -> list[Sequence[str]]:
    """Add as rows of their own the settings that stand below their key, or after other cells."""
    found = list(rows)
    filled = [row for row in rows if any(row)]
    for row, below in itertools.pairwise(filled):
        for place, (key, value) in enumerate(zip(row, below, strict=False)):
            has_value = any(map(cells.is_number, row[place + 1 : place + 2]))
            if key and cells.is_number(value) and not has_value and not cells.is_number(key):
                found.append([key, value])
    for row in filled:
        runs = [list(run) for is_filled, run in itertools.groupby(row, bool) if is_filled]
        found += [run for run in runs[1:] if len(run) > 1]
        last_two = runs[-1][-2:]
        if len(runs[-1]) > 2 and cells.is_number(last_two[1]) and _TIMING.match(_as_line(last_two)):
            found.append(last_two)
        inline = _INLINE.findall(" ".join(row)[:_LONGEST_LINE])
        if len(inline) > 1:  # as in "fs=2000, unit=g"
            found += [[key, value] for key, value in inline if not cells.is_number(value)]
    return found


def _differs_by_column(row: Sequence[str]) -> bool:
    """Return whether a row states a rate or step for each column, and not the same for all."""
    values = key_and_values(row)[1]
    stated_units = {re.sub(r"^[\d.,eE+-]+\s*", "", value) for value in values}
    if len(set(values)) < 2 or len(stated_units) > 1:
        return False
    if not all(map(cells.is_dressed_number, values)):
        return False
    is_grouped = all(re.fullmatch(r"\d{3}", value) for value in values[1:]) and len(values[0]) < 3
    return not is_grouped and bool(_TIMING.match(_as_line([key_of(row), values[0]])))


def _timing(rows: Rows, mark: str) -> Iterator[Setting]:
    for found in _statements(_TIMING, rows):
        unit = _unit(found)
        printed = found["number"].lstrip("+")
        is_step = re.fullmatch(STEP_NAME, found["key"]) or units.size(unit, "time")
        # In a step, or before a prefix such as k, a comma can only mark decimals.
        has_decimals = bool(is_step) or unit.startswith(("k", "m"))
        value = numbers.positive(printed, mark=mark, has_decimals=has_decimals)
        if found["key"] == "sr" and not (statements.is_rate_unit(unit) or rates.is_usual(value)):
            continue  # It may as well be a serial number.
        is_rounded = has_decimals or not value.is_integer()
        precision = rates.precision_of(printed) if is_rounded else 0.0
        is_qualified = found.string[: found.start()].endswith("_")
        yield Setting(found["key"], value, unit, precision=precision, is_qualified=is_qualified)


def _statements(pattern: re.Pattern[str], rows: Rows) -> Iterator[re.Match[str]]:
    """Yield each match of a setting's pattern that is meant as one."""
    for row in rows:
        line = _as_line(row)
        for found in pattern.finditer(line):
            # In a title such as "1750 rpm 3 hp", the words only happen to stand together.
            is_first = not line[: found.start()].strip("#%/\t ")
            if is_first or re.search("[:=]", found["link"]) or _has_unit(found):
                yield found


def _has_unit(found: re.Match[str]) -> bool:
    return units.quantity_of(_unit(found)) in ("frequency", "time", "rotation")


def _as_line(row: Sequence[str]) -> str:
    # A setting is often repeated for each channel.
    line = "\t".join(dict.fromkeys(filter(None, row))).lower()[:_LONGEST_LINE]
    return _SPLIT_AT_COMMA.sub(r"\1,", line)


def _unit(found: re.Match[str]) -> str:
    return found["bracketed"] or found["before"] or found["after"]


def _start(rows: Rows) -> dates.Start:
    """Return the start from the last lines that give a date and a time: those are the channels'."""
    day = clock = ""
    unix_time = None
    for row in rows:
        line = " ".join(dict.fromkeys(filter(None, row)))[:200]
        key = re.match(r"\D*", line)
        if not key or not statements.START_NAME.fullmatch(key[0].strip()):
            continue
        if dates.has_date(line):
            day = line
        elif dates.parse(line):
            clock = line
        elif count := re.fullmatch(r"\D*(\d{10,19})([.,]\d+)?", line):
            unix_time = dates.from_epoch(float(count[1]))
    if not day:
        return unix_time
    return dates.merged(dates.parse(day), dates.parse(clock))


def _offset(rows: Rows) -> float | None:
    for key, values in map(key_and_values, rows):
        if values and statements.OFFSET_NAME.fullmatch(key) and cells.is_number(values[0]):
            return float(values[0].replace(",", "."))
    return None
