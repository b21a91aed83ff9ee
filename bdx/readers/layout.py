"""Finding the block of numbers in delimited text, with its separator and its decimal mark."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from operator import itemgetter

import numpy as np

from bdx.core.errors import BdxError
from bdx.readers import cells, header, limits
from bdx.readers.cells import NO_VALUE, Kind
from bdx.readers.columns import NoSignalError, swings
from bdx.readers.lines import split_line

SAMPLE_LINES = 500  # the numbers must start within these
_SAMPLE_CELLS = 20_000  # A wide file needs fewer lines.
_FEWEST_LINES = 8
_RUN = 4  # so many rows of numbers in a row are data; fewer may be settings in a header
_LATE_ROWS = 50  # at the sample's end, which show what each column usually holds
_LAST_ROWS = 10
_SEPARATORS = "\t;|, "  # the most telling first. A space stands for any run of blanks.


@dataclass(frozen=True)
class Layout:
    """Where a file's numbers are, and how they are written.

    Attributes:
        separator: Between cells.
        mark: The decimal mark.
        rows: The file's first lines, split.
        usual: What each column holds, by its place. One that is usually blank is missing.
        start: The first row of numbers.
        score: How much of the first lines this explains.
    """

    separator: str
    mark: str
    rows: list[list[str]]
    usual: Mapping[int, Kind]
    start: int = 0
    score: float = 0

    @cached_property
    def numeric(self) -> list[int]:
        """The columns of numbers."""
        return self._holding(Kind.NUMBER)

    @cached_property
    def stamps(self) -> list[int]:
        """The columns of clock times."""
        return self._holding(Kind.STAMP)

    @cached_property
    def texts(self) -> list[int]:
        """The columns of text."""
        return self._holding(Kind.TEXT)

    @cached_property
    def width(self) -> int:
        """The most cells in a row of numbers."""
        return max(*map(len, self.rows[self.start :]), max(self.usual) + 1)

    @cached_property
    def side(self) -> list[int]:
        """The columns of comments, or of settings and their values, beside the first rows."""
        found: list[int] = []
        for place in sorted({*range(self.width)} - self.usual.keys()):
            column = (row[place] for row in self.rows[self.start :] if place < len(row))
            counts = Counter(cells.kind(cell, self.mark) for cell in column)
            has_words = counts[Kind.TEXT] > counts[Kind.NUMBER]
            has_their_values = place - 1 in found and counts[Kind.NUMBER] > 0
            if has_words or has_their_values:
                found.append(place)
        return found

    @cached_property
    def swinging(self) -> set[int]:
        """The columns that go up and down from the start, and so need no axis's precision."""
        found = set()
        rows = self.rows[self.start : self.start + _LATE_ROWS]
        for place in self.numeric:
            column = (row[place] for row in rows if place < len(row))
            values = [float(cell.replace(",", ".")) for cell in column if cells.is_number(cell)]
            if swings(np.array(values)):
                found.add(place)
        return found

    def kinds(self, row: Sequence[str]) -> list[Kind]:
        """Return what a row's cells hold. Among clock times, a bare date is midnight."""
        found = [cells.kind(cell, self.mark) for cell in row]
        for place in self.stamps:
            if place < len(row) and found[place] is Kind.TEXT and cells.is_date(row[place]):
                found[place] = Kind.STAMP
        return found

    def is_plain(self, kinds: Sequence[Kind]) -> bool:
        """Return whether a row has numbers, and text only in the columns of text."""
        if any(kind is Kind.TEXT and place not in self.texts for place, kind in enumerate(kinds)):
            return False
        return any(kinds[place] is Kind.NUMBER for place in self.numeric if place < len(kinds))

    def is_whole(self, kinds: Sequence[Kind]) -> bool:
        """Return whether a row has all of a sample's numbers, whatever stands beside them."""
        places = (*self.numeric, *self.stamps)
        return all(place < len(kinds) and kinds[place] is self.usual[place] for place in places)

    def is_keyed(self, kinds: Sequence[Kind]) -> bool:
        """Return whether a row is one word and then numbers, as "Delta_X, 0.1, 0.1" is."""
        filled = [place for place, kind in enumerate(kinds) if kind is not Kind.BLANK]
        beside = [place for place in filled if place not in self.usual]
        is_one_word = beside == [0] and kinds[0] is Kind.TEXT
        return is_one_word and Kind.NUMBER in kinds

    def _holding(self, kind: Kind) -> list[int]:
        return sorted(place for place, usual in self.usual.items() if usual is kind)


def find(lines: list[str]) -> Layout:
    """Return the layout that explains a file's first lines best."""
    sample: list[str] = []
    count = 0
    for line in lines[:SAMPLE_LINES]:
        if count > _SAMPLE_CELLS and len(sample) >= _FEWEST_LINES:
            break
        limits.require_line(len(line))
        sample.append(line)
        count += len(re.findall(r"[^\s,;|]+", line))
    layouts = []
    for separator in _SEPARATORS:
        if separator == "\t" or any(separator in line for line in sample):
            rows = [split_row(line, separator) for line in sample]
            marks = ".," if any("," in cell for row in rows for cell in row) else "."
            layouts += [found for mark in marks if (found := _locate(rows, separator, mark))]
    layout = _choose(layouts)
    limits.require_columns(layout.width)
    _refuse_disguised(layout)
    return layout


def split_row(line: str, separator: str) -> list[str]:
    """Return a line's cells, as far as they are looked at."""
    return [cell[: cells.LONGEST] for cell in split_line(line, separator)]


def _locate(rows: list[list[str]], separator: str, mark: str) -> Layout | None:
    """Locate the numbers under one dialect, and score how much of the sample that explains."""
    every = [[cells.kind(cell, mark) for cell in row] for row in rows]
    late = [kinds for kinds in every if Kind.NUMBER in kinds][-_LATE_ROWS:]
    votes = Counter[tuple[int, Kind]]()
    for kinds in late:
        votes.update((place, kind) for place, kind in enumerate(kinds) if kind not in NO_VALUE)
    # The commonest kind of each column comes last, and so stays.
    usual = {place: kind for (place, kind), _ in reversed(votes.most_common())}
    if len(late) > 2 * _LAST_ROWS:  # In a short file, even the late rows have settings beside them.
        filled: set[int] = set()
        for kinds in late[-_LAST_ROWS:]:
            filled.update(place for place, kind in enumerate(kinds) if kind not in NO_VALUE)
        usual = {place: kind for place, kind in usual.items() if place in filled}
    layout = Layout(separator, mark, rows, usual)
    if layout.stamps:
        every = [layout.kinds(row) for row in rows]
    is_plain: dict[int, bool] = {}
    for kinds, alike in groupby(
        enumerate(every), key=itemgetter(1)
    ):  # Most rows are like the last.
        if set(kinds) - NO_VALUE:
            is_plain |= dict.fromkeys((row for row, _ in alike), layout.is_plain(kinds))
    start = _first_run(is_plain)
    if start is None:
        return None
    understood = sum(count for (_, kind), count in votes.items() if kind is not Kind.TEXT)
    score = sum(is_plain.values()) * understood / votes.total()
    layout = replace(layout, start=_earliest_start(layout, every[:start]), score=score)
    if _starts_with_column_numbers(layout):
        return replace(layout, start=layout.start + 1)
    return layout


def _starts_with_column_numbers(layout: Layout) -> bool:
    """Return whether the first row is "0, 1, 2", which pandas writes above unnamed columns."""
    first, *later = layout.rows[layout.start : layout.start + _LAST_ROWS]
    places = [place for place, cell in enumerate(first) if cell]
    if len(places) < 2 or [first[place] for place in places] != list(map(str, range(len(places)))):
        return False
    has_header = any(map(any, layout.rows[: layout.start]))
    if has_header or not any(cells.has_decimals(row[-1]) for row in later if row):
        return False
    # The row is a sample after all if the next two carry its 0 on, as an axis does.
    following = [row[0] for row in later[:2] if row and cells.is_number(row[0])]
    if not first[0] or len(following) < 2:
        return True
    second, third = (float(cell.replace(",", ".")) for cell in following)
    return not (second > 0 and math.isclose(third, 2 * second, rel_tol=0.1))


def _first_run(is_plain: Mapping[int, bool]) -> int | None:
    """Return the first of several rows of numbers in a row."""
    flags = list(is_plain.values())
    run = min(_RUN, sum(flags))
    for place, row in enumerate(is_plain):
        if run and sum(flags[place : place + run]) == run:
            return row
    return None


def _earliest_start(layout: Layout, above: Sequence[Sequence[Kind]]) -> int:
    """Take in the rows above the first run. A spoilt one must not pass for the end of a title."""
    start = len(above)
    for row, kinds in reversed(list(enumerate(above))):
        if set(kinds) <= {Kind.BLANK}:
            continue
        if start == len(above) and _ends_a_header(layout, above, row):
            break
        if set(kinds) <= NO_VALUE or layout.is_whole(kinds):
            start = row
        elif not any(kinds[place] is Kind.NUMBER for place in layout.numeric if place < len(kinds)):
            break
    return start


def _ends_a_header(layout: Layout, above: Sequence[Sequence[Kind]], row: int) -> bool:
    """Return whether a word before a row's numbers is a setting's key, rather than a comment."""
    if not layout.is_keyed(above[row]):
        return False
    is_one_of_several = row > 0 and layout.is_keyed(above[row - 1])
    return is_one_of_several or header.is_setting(layout.rows[row])


def _choose(layouts: list[Layout]) -> Layout:
    if not layouts:
        raise NoSignalError(
            f"no columns of numbers start in its first {SAMPLE_LINES} lines. Export the "
            "waveform with one row per sample."
        )
    best = _best(layouts)
    numbers = []
    for row in best.rows[best.start :]:
        numbers += [row[place] for place in best.numeric if place < len(row)]
    commas = [cell for cell in numbers if "," in cell]
    if best.mark == "." or not commas:
        return best
    is_mixed = len(commas) < len(numbers)
    if is_mixed and all(re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", cell) for cell in commas):
        raise BdxError(
            f"the comma in {commas[0]!r} may mark decimals or thousands. Save the numbers "
            "without thousands separators, or with decimal points."
        )
    as_two = next((found for found in layouts if (found.separator, found.mark) == (",", ".")), None)
    if as_two is None or as_two.score < best.score or len(best.numeric) > 1:
        return best
    # "12,5" is one number or two. A header, a lone "12", or a form such as "0,05" tells which.
    above = [row for row in as_two.rows[: as_two.start] if any(row)]
    if above and len(above[-1]) == 2:
        return as_two
    if above or is_mixed or any(re.search(r"^-0,|,0\d", cell) for cell in commas):
        return best
    raise BdxError(
        f"{commas[0]!r} may be two columns or one number with a decimal comma. Add a header "
        "row that names each column."
    )


def _best(layouts: list[Layout]) -> Layout:
    best = max(layouts, key=lambda layout: layout.score)
    marked = [layout for layout in layouts if layout.separator != " "]
    if best.separator == " ":  # Blanks also stand within texts such as "May 17, 2024".
        worded = [layout for layout in marked if _has_words(layout, _last_row(best))]
        return max(worded, key=lambda layout: layout.score, default=best)
    # In a single column, only a comment beside the first number shows the separator.
    tied = [layout for layout in marked if layout.score == best.score]
    return min(tied, key=lambda layout: layout.start)


def _last_row(layout: Layout) -> int:
    rows = reversed(list(enumerate(layout.rows)))
    return next(number for number, row in rows if layout.is_plain(layout.kinds(row)))


def _has_words(layout: Layout, number: int) -> bool:
    """Return whether a row has numbers and columns of text, with a word in each of those."""
    row = layout.rows[number]
    texts = [row[place] for place in layout.texts if place < len(row)]
    is_worded = bool(texts) and all(re.search(r"[^\W\d]{2}", text) for text in texts)
    return is_worded and layout.is_plain(layout.kinds(row))


def _refuse_disguised(layout: Layout) -> None:
    """Refuse a column of numbers that would pass for text, and so be lost."""
    rows = list(enumerate(layout.rows, 1))[layout.start :]
    for place in layout.texts:
        filled = [(line, row[place]) for line, row in rows if place < len(row) and row[place]]
        alike = [(line, cell) for line, cell in filled if cells.is_dressed_number(cell)]
        odd = [(line, cell) for line, cell in alike if cells.kind(cell, layout.mark) is Kind.TEXT]
        varies = len({cell for _, cell in alike}) > len(filled) / 20
        if odd and varies and 2 * len(alike) > len(filled):
            line, cell = odd[0]
            raise BdxError(
                f"line {line} has {cell!r} among its numbers. Save plain numbers, with one "
                "decimal mark, a leading minus and no grouping or unit."
            )
