"""Tables as CSV and LaTeX, in which users' text stays text."""

import csv
import io
import re
import textwrap
from typing import NamedTuple

from bdx.report.page import Table

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[*"}  # `\\` before them would take them
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
    }
)


class Interval(NamedTuple):
    """The ends of a fraction's 95% confidence interval."""

    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.low:.2%} to {self.high:.2%}"


class Mean(NamedTuple):
    """A fraction over several runs, and its standard deviation. `interval` gets its own cell."""

    value: float
    spread: float | None = None
    percent: bool = True
    interval: Interval | None = None

    def __str__(self) -> str:
        if not self.percent:
            return f"{self.value:.4f}" + ("" if self.spread is None else f" ± {self.spread:.4f}")
        return f"{self.value:.2%}" + ("" if self.spread is None else f" ± {100 * self.spread:.2f}")


def file_name(table: Table) -> str:
    """Return the stem of a table's files."""
    return "_".join(re.findall("[a-z0-9]+", table.title.lower()))


def as_csv(table: Table) -> str:
    """Return the rows. A mean is a fraction, and its deviation gets the next column.

    An interval gets a column for each end.
    """
    columns: list[list[object]] = []
    for name, *cells in zip(table.header, *table.rows, strict=True):
        if any(isinstance(cell, Interval) for cell in cells):
            for end in Interval._fields:
                columns.append([f"{name}: {end}", *(getattr(cell, end, "") for cell in cells)])
            continue
        columns.append([name, *(c.value if isinstance(c, Mean) else c for c in cells)])
        spreads = [cell.spread if isinstance(cell, Mean) else None for cell in cells]
        if any(spread is not None for spread in spreads):
            columns.append([f"{name}: deviation", *spreads])
    text = io.StringIO()
    csv.writer(text).writerows(map(_inert, row) for row in zip(*columns, strict=True))
    return text.getvalue()


def as_latex(table: Table) -> str:
    """Return a `table` environment that needs no package."""
    titles = (
        "\\\\".join(map(_escaped, textwrap.wrap(own, 10, break_long_words=False)))
        for own in table.header
    )
    header = " & ".join(rf"\shortstack{{{title}}}" for title in titles) + r" \\"
    rows = (" & ".join(map(_escaped, row)) + r" \\" for row in table.rows)
    lines = [
        r"\begin{table}",
        rf"\caption{{{_escaped(f'{table.title}. {table.caption}'.strip())}}}",
        r"\centering" + r"\scriptsize\setlength{\tabcolsep}{4pt}" * (len(table.header) > 8),
        rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}",
        *(r"\hline", header, r"\hline", *rows, r"\hline"),
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _inert(cell: object) -> object:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    return f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+@-]", cell) else cell


def _escaped(cell: object) -> str:
    return "".join(c if c.isprintable() else " " for c in str(cell)).translate(_LATEX)
