"""Spreadsheets. Each sheet is read as the text that it would be saved as."""

import csv
import io
from pathlib import Path

import python_calamine

from bdx.readers import text
from bdx.readers.table import Table


def read(path: Path) -> Table:
    """Read the columns of numbers of every sheet that has many. The others hold notes."""
    with python_calamine.CalamineWorkbook.from_path(path) as book:
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python()
            for name in book.sheet_names
        }
    sizes = {name: sum(map(_has_number, rows)) for name, rows in sheets.items()}
    long = {name: rows for name, rows in sheets.items() if 10 * sizes[name] >= max(sizes.values())}
    notes = [row for name, rows in sheets.items() if name not in long for row in rows[:100]]
    tables = {name: text.parse(_as_text(rows), _as_text(notes)) for name, rows in long.items()}
    columns = [c._replace(group=name) for name, table in tables.items() for c in table.columns]
    return Table(columns, next(iter(tables.values())).rpm)


def _as_text(rows: list[list]) -> str:
    # A sheet of one column may be a text file that was opened with the wrong separator.
    if rows and len(rows[0]) == 1:
        return "\n".join(str(cell) for (cell,) in rows)
    buffer = io.StringIO()
    cleaned = ([" ".join(c.split()) if type(c) is str else c for c in row] for row in rows)
    csv.writer(buffer, delimiter="\t", lineterminator="\n").writerows(cleaned)
    return buffer.getvalue()


def _has_number(row: list) -> bool:
    """Numbers may have been saved as text."""
    return any(type(c) is not str or c.lstrip(" +-")[:1].isdigit() for c in row)
