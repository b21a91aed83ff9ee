"""Printing: results to standard output, and everything else to standard error."""

import io
import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TextIO

# Exit statuses
SUCCESS = 0
FAILURE = 1
MISTAKE = 2  # the user's, such as a bad flag or file
ABORTED = 130


class _Outlet(io.FileIO):
    """A stream that drops what is written once its reader, such as `head`, has left."""

    def write(self, content: Any) -> int:
        try:
            return super().write(content)
        except BrokenPipeError:
            return len(content)


def open_streams() -> None:
    """Let a command finish and write its files, whatever reads its output."""
    if sys.stdout is sys.__stdout__ and sys.stdout is not None:
        sys.stdout = _reopened(sys.stdout)
    if sys.stderr is sys.__stderr__ and sys.stderr is not None:
        sys.stderr = _reopened(sys.stderr)


def _reopened(stream: TextIO) -> TextIO:
    stream.flush()
    outlet = _Outlet(stream.fileno(), "w", closefd=False)
    return io.TextIOWrapper(
        io.BufferedWriter(outlet),
        encoding=stream.encoding,
        errors="backslashreplace",  # A terminal may lack a label's script.
        line_buffering=True,
    )


def printable(text: object) -> str:
    """Replace the control characters that a label or a file's name could send to a terminal."""
    return "".join(character if character.isprintable() else " " for character in str(text))


def tell(*messages: str) -> None:
    """Print notes and progress."""
    for message in messages:
        print(printable(message), file=sys.stderr, flush=True)


def complain(error: object) -> None:
    """Print an error."""
    tell(f"Error: {error}")


class Complaints:
    """Prints and counts the errors that a command goes on after."""

    def __init__(self) -> None:
        self.count = 0

    def add(self, error: object) -> None:
        """Print an error."""
        self.count += 1
        complain(error)

    @property
    def exit_status(self) -> int:
        """The status that the command should end with."""
        return MISTAKE if self.count else SUCCESS


def show(*lines: str) -> None:
    """Print lines of a result."""
    print(*map(printable, lines), sep="\n", flush=True)


def show_notes(names_by_note: Mapping[str, Sequence[str]]) -> None:
    """Print each note once, however many files or machines it is about."""
    lines = []
    for note, names in names_by_note.items():
        others = f" and {len(names) - 1} more" if len(names) > 1 else ""
        lines.append(f"Note on {names[0]}{others}: {note}")
    if lines:
        show("", *lines)


def show_json(value: object) -> None:
    """Print a result as one JSON value."""
    print(json.dumps(value, allow_nan=False))


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns."""
    from rich.cells import cell_len, set_cell_size  # Some scripts take two columns a letter.

    table = [list(map(printable, row)) for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    for row in table:
        padded = map(set_cell_size, row, widths)
        show("  ".join(padded).rstrip())
