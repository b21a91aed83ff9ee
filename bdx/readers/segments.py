"""Text in which a header comes again before each block of rows."""

import re
from dataclasses import dataclass

from bdx.readers import limits
from bdx.readers.layout import Layout, split_row
from bdx.readers.lines import plain


@dataclass(frozen=True)
class Segment:
    """One block of a file."""

    header: list[list[str]]  # the rows above it, split
    body: bytes  # its rows of numbers
    first_line: int  # of those, from 0


def split(body: bytes, encoding: str, layout: Layout, last_heading: bytes) -> list[Segment]:
    """Cut a file's text after its first header wherever that header's last line comes again.

    Numbers in that line may change, as in "Take 2".
    """
    words = re.split(rb"\d+", last_heading.strip())
    pattern = rb"(?m)^[ \t]*" + rb"\d+".join(map(re.escape, words)) + rb"[ \t\r]*(\n|\Z)"
    has_letters = re.search(rb"[^\W\d]|[\x80-\xff]", last_heading)
    repeats = list(re.finditer(pattern, body)) if has_letters else []
    limits.require_takes(len(repeats) + 1)
    segments = []
    header = layout.rows[: layout.start]
    start = 0  # in bytes
    line = layout.start
    for repeat in repeats:
        lines = body[start : repeat.end()].splitlines(keepends=True)
        next_header = _header_at_end(lines, encoding, layout)
        segments.append(Segment(header, b"".join(lines[: -len(next_header)]), line))
        header = next_header
        start = repeat.end()
        line += len(lines)
    return [*segments, Segment(header, body[start:], line)]


def _header_at_end(lines: list[bytes], encoding: str, layout: Layout) -> list[list[str]]:
    """Return the rows after the last row of numbers."""
    header: list[list[str]] = []
    for line in reversed(lines):
        text = plain(line.decode(encoding, "replace")).rstrip("\r\n")[: limits.MAX_LINE]
        row = split_row(text, layout.separator)
        kinds = layout.kinds(row)
        is_sample = layout.is_whole(kinds) and not layout.is_keyed(kinds)
        if header and (is_sample or layout.is_plain(kinds)):
            break
        header.append(row)
    return header[::-1]
