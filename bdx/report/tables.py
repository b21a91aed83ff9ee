"""Tables as CSV and LaTeX, in which users' text stays text."""

import csv
import io
import re
import textwrap
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from bdx.report.page import Table

_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    # At the start of a row, these would be read as options of the line break before it.
    | {"[": "{[}", "*": "{*}"}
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
_HEADING_WIDTH = 10  # characters, at which LaTeX's headings wrap
_TEXT_WIDTH = 66  # characters at full size, on a page of the class article
_SMALL_TEXT_WIDTH = 92


class Interval(NamedTuple):
    """The ends of a fraction's 95% confidence interval.

    Example:
        >>> print(Interval(0.25, 0.5))
        25.00% to 50.00%
    """

    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.low:.2%} to {self.high:.2%}"


class Mean(NamedTuple):
    """A fraction's average over several runs, as a table's cell.

    Attributes:
        value: The average.
        spread: The standard deviation between the runs.
        percent: Whether to print it in per cent.
        interval: Is not printed here, since it gets a cell to itself.
        is_bold: Whether a page and LaTeX stress it.

    Example:
        >>> print(Mean(0.5, 0.01), Mean(0.5, percent=False), sep=", ")
        50.00% ± 1.00, 0.5000
    """

    value: float
    spread: float | None = None
    percent: bool = True
    interval: Interval | None = None
    is_bold: bool = False

    def __str__(self) -> str:
        value = f"{self.value:.2%}" if self.percent else f"{self.value:.4f}"
        if self.spread is None:
            return value
        spread = f"{100 * self.spread:.2f}" if self.percent else f"{self.spread:.4f}"
        return f"{value} ± {spread}"

    def __html__(self) -> str:
        return f"<b>{self}</b>" if self.is_bold else str(self)


class Probability(NamedTuple):
    """A p-value as a table's cell. CSV gets all its digits.

    Example:
        >>> print(Probability(0.04567), Probability(1e-9))
        0.046 <0.001
    """

    value: float

    def __str__(self) -> str:
        return "<0.001" if self.value < 0.001 else f"{self.value:.3f}"


def significant(number: float, *, digits: int) -> float:
    """Round `number` to so many significant `digits`.

    Example:
        >>> significant(0.012345, digits=3)
        0.0123
    """
    return float(f"{number:.{digits}g}")


def from_columns(title: str, columns: Mapping[str, Sequence[object]], caption: str = "") -> Table:
    """Return a table from its `columns`, which map each heading to its cells.

    Example:
        >>> from_columns("Runs", {"Model": ["a", "b"], "Runs": [2, 3]}).rows
        [('a', 2), ('b', 3)]
    """
    rows = list(zip(*columns.values(), strict=True))
    return Table(title, list(columns), rows, caption)


def file_name(table: Table) -> str:
    """Return the stem of a table's files, which comes from its title.

    Example:
        >>> file_name(Table("As published: Depth and width", (), ()))
        'as_published_depth_and_width'
    """
    return "_".join(re.findall("[a-z0-9]+", table.title.lower()))


def as_csv(table: Table) -> str:
    """Return a table's heading and rows as CSV, with one number in each cell.

    A mean is a fraction, and its deviation gets the next column. An interval gets one for each end.

    Example:
        >>> as_csv(Table("", ("Model", "Accuracy"), [("=a", Mean(0.5, 0.01))])).splitlines()
        ['Model,Accuracy,Accuracy: deviation', "'=a,0.5,0.01"]
    """
    columns = []
    for heading, *cells in zip(table.header, *table.rows, strict=True):
        columns += _csv_columns(heading, cells)
    text = io.StringIO()
    writer = csv.writer(text)
    for row in zip(*columns, strict=True):
        writer.writerow(map(_without_formula, row))
    return text.getvalue()


def as_latex(table: Table) -> str:
    r"""Return a table as a LaTeX `table` environment that needs no package.

    Example:
        >>> latex = as_latex(Table("Results", ("Model", "Accuracy"), [("a_1", Mean(0.5))]))
        >>> print(latex.splitlines()[7])
        a\_1 & 50.00\% \\
    """
    caption = _escaped(f"{table.title}. {table.caption}".strip())
    style = r"\centering"
    if _width(table) > _TEXT_WIDTH:
        style += r"\scriptsize\setlength{\tabcolsep}{3pt}"
    opening = closing = ""
    if _width(table) > _SMALL_TEXT_WIDTH:  # It shrinks further, if the document has graphicx.
        style += r"\providecommand{\resizebox}[3]{#3}"
        opening, closing = r"\resizebox{\linewidth}{!}{", "}"
    alignment = "l" + "r" * (len(table.header) - 1)
    lines = [
        r"\begin{table}",
        rf"\caption{{{caption}}}",
        style,
        rf"{opening}\begin{{tabular}}{{{alignment}}}",
        r"\hline",
        " & ".join(map(_latex_heading, table.header)) + r" \\",
        r"\hline",
    ]
    for row in table.rows:
        lines.append(" & ".join(map(_latex_cell, row)) + r" \\")
    lines += [r"\hline", rf"\end{{tabular}}{closing}", r"\end{table}"]
    return "\n".join(lines) + "\n"


def _csv_columns(heading: object, cells: Sequence[object]) -> list[list[object]]:
    """Return the one or two columns of the CSV for a table's column, each with its heading."""
    if any(isinstance(cell, Interval) for cell in cells):
        lows = [cell.low if isinstance(cell, Interval) else "" for cell in cells]
        highs = [cell.high if isinstance(cell, Interval) else "" for cell in cells]
        return [[f"{heading}: low", *lows], [f"{heading}: high", *highs]]
    values = [cell.value if isinstance(cell, Mean | Probability) else cell for cell in cells]
    spreads = [cell.spread if isinstance(cell, Mean) else None for cell in cells]
    if all(spread is None for spread in spreads):
        return [[heading, *values]]
    return [[heading, *values], [f"{heading}: deviation", *spreads]]


def _without_formula(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if isinstance(cell, str) and re.match(r"\s*[=+@-]", cell):
        return f"'{cell}"
    return cell


def _width(table: Table) -> int:
    """Return about how many characters wide a table is in LaTeX."""
    width = 0
    for heading, *cells in zip(table.header, *table.rows, strict=True):
        width += 2 + max(map(len, [*_heading_lines(heading), *map(str, cells), ""]))
    return width


def _heading_lines(heading: str) -> list[str]:
    return textwrap.wrap(heading, _HEADING_WIDTH, break_long_words=False)


def _latex_cell(cell: object) -> str:
    if isinstance(cell, Mean) and cell.is_bold:
        return rf"\textbf{{{_escaped(cell)}}}"
    return _escaped(cell)


def _latex_heading(heading: str) -> str:
    stacked = r"\\".join(map(_escaped, _heading_lines(heading)))
    return rf"\shortstack{{{stacked}}}"


def _escaped(cell: object) -> str:
    printable = "".join(character if character.isprintable() else " " for character in str(cell))
    return printable.translate(_LATEX_ESCAPES)
