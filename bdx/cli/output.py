"""Printing: results to standard output, and everything else to standard error."""

import json
import sys
from collections.abc import Iterable, Sequence


def printable(text: object) -> str:
    """Replace the control characters that a label or a file's name could send to a terminal."""
    return "".join(c if c.isprintable() else " " for c in str(text))


def tell(*messages: str) -> None:
    """Print notes and progress."""
    for message in messages:
        print(printable(message), file=sys.stderr, flush=True)


def complain(error: object) -> None:
    """Print an error."""
    tell(f"Error: {error}")


def show(*lines: str) -> None:
    """Print lines of a result."""
    print(*map(printable, lines), sep="\n", flush=True)


def show_json(value: object) -> None:
    """Print a result as one JSON value."""
    print(json.dumps(value, allow_nan=False))


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns."""
    from rich.cells import cell_len, set_cell_size  # Some scripts take two columns a letter.

    cells = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    show(*("  ".join(map(set_cell_size, row, widths)).rstrip() for row in cells))
