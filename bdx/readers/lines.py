"""A text file's lines and cells."""

import csv
from pathlib import Path

import charset_normalizer

from bdx.errors import BdxError


def decode(path: Path) -> str:
    """Return a file's text, with Unix line ends and no byte-order mark."""
    match = charset_normalizer.from_path(
        path, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0
    ).best()
    if match is None:
        raise BdxError("the file is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return str(match).replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff")


def split_line(line: str, separator: str) -> list[str]:
    """Return one line's cells, unquoted and trimmed."""
    line = " ".join(line.split()) if separator == " " else line
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]
