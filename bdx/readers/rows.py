"""The rows of a text file whose layout is known."""

import array
import contextlib
import io
import statistics
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bdx import threads
from bdx.errors import BdxError
from bdx.readers import limits
from bdx.readers.layout import MISSING, Layout
from bdx.readers.lines import plain

_BLOCK = 2**23  # bytes
_SHORT = 2**16  # bytes or rows
_MOST_CELLS = 6 * 10**7  # to read whole, which holds 16 bytes of each at its peak
_DAY_NS = 86_400 * 10**9
_CLOCK = r"(?P<h>\d{1,9}):(?P<m>\d\d):(?P<s>\d\d(?:[.,:]\d+)?)"


class _Block(NamedTuple):
    """One row for each line. A clock time is in seconds."""

    text: bytes
    values: dict[int, np.ndarray]
    filled: np.ndarray  # a number, and no stray text
    empty: np.ndarray  # no value, and no NaN written in its place
    stray: np.ndarray  # text among the numbers


def read_whole(path: Path, encoding: str, layout: Layout) -> dict[int, np.ndarray] | None:
    """Return what `read` does, at pandas' full speed. None unless the file is long and regular."""
    size, sample = path.stat().st_size, layout.rows[layout.start :]
    cells = size / statistics.fmean(len(cell) + 1 for row in sample for cell in row)
    if size <= _BLOCK or cells > _MOST_CELLS:
        return None
    types = dict.fromkeys({*range(layout.width)} - {*layout.others, *layout.stamps}, "float64")
    options = {"skiprows": layout.start, "dtype": types, "encoding": encoding.replace("_", "-")}
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame = _frame(path.absolute(), layout, **options)
    except ValueError:
        return None
    block = _block(b"", frame, layout)
    if not block.filled[-1]:
        block.empty[len(frame) - int(block.filled[::-1].argmax()) :] = True
    rows = ~block.empty if block.empty.any() else slice(None)
    return {i: block.values[i][rows] for i in sorted(block.values)}


def read(stream: BinaryIO, encoding: str, layout: Layout) -> dict[int, np.ndarray]:
    """Return the columns of numbers and clock times, from a stream at the first row of numbers.

    It works a block at a time. Empty rows and a footer are dropped; other text among the numbers
    is an error.
    """
    columns = {i: array.array("d") for i in layout.numeric + layout.stamps}  # These grow in place.
    line, kept, end, complaint = layout.start, 0, 0, ""
    for block in threads.ahead(partial(_parse, encoding=encoding, layout=layout), _blocks(stream)):
        filled = block.filled
        last = len(filled) - int(filled[::-1].argmax()) if filled.any() else 0
        if complaint and last:
            raise BdxError(complaint)
        if block.stray.any() and not complaint:
            place = int(block.stray.argmax())
            shown = block.text.splitlines()[place].decode(encoding, "replace")[:60]
            complaint = (
                f"line {line + place + 1} has text among the numbers: {shown!r}. Mend that line."
            )
            if place < last:
                raise BdxError(complaint)
        rows = ~block.empty if block.empty.any() else slice(None)
        for i in {*columns, *block.values}:
            values = block.values[i] if i in block.values else np.full(len(filled), np.nan)
            if i not in columns:
                columns[i] = array.array("d", [np.nan]) * kept
            columns[i].frombytes(np.ascontiguousarray(values[rows]).view(np.uint8).data)
        end = kept + last - int(np.count_nonzero(block.empty[:last])) if last else end
        line, kept = line + len(filled), kept + int(np.count_nonzero(~block.empty))
    return {i: np.frombuffer(columns[i])[:end] for i in sorted(columns)}


def _blocks(stream: BinaryIO) -> Iterator[bytes]:
    while text := stream.read(_BLOCK):
        rest = stream.readline(limits.MAX_LINE + 1)
        limits.require_line(len(rest))
        yield text + rest


def _parse(text: bytes, encoding: str, layout: Layout) -> _Block:
    # Lenient decoding and skipping blanks slow the parser down, so they wait for a reason.
    frame = _frame(
        io.BytesIO(text),
        layout,
        encoding=encoding.removesuffix("_sig"),
        encoding_errors="strict" if text.isascii() else "replace",
        skipinitialspace=f"{layout.separator} ".encode() in text[:_SHORT],
        low_memory=False,
    )
    return _block(text, frame, layout)


def _frame(source: Path | BinaryIO, layout: Layout, **options: Any) -> pd.DataFrame:
    return pd.read_csv(
        source,
        sep=r"\s+" if layout.separator == " " else layout.separator,
        decimal=layout.mark,
        names=range(layout.width),
        index_col=False,
        skip_blank_lines=False,  # keeps the index in step with the line numbers
        keep_default_na=False,  # a written NaN is a missing sample, where an empty row is nothing
        na_values=[""],
        **options,
    )


def _block(text: bytes, frame: pd.DataFrame, layout: Layout) -> _Block:
    values = {}
    for i in layout.stamps:
        stamps = pa.array(frame[i].astype("string"))
        pieces = (stamps[start : start + _SHORT] for start in range(0, len(stamps), _SHORT))
        values[i] = np.concatenate(threads.on_all_cores(_seconds, pieces))
    stray, gap = np.zeros((2, len(frame)), bool)
    for i in sorted({*range(layout.width)} - {*layout.others, *layout.stamps}):
        numbers, words, missing = frame[i], np.False_, np.False_
        if numbers.dtype.kind not in "iuf":
            cells = numbers.astype("string").fillna("").str.strip().str.lower()
            cells = cells if cells.str.isascii().all() else cells.map(plain)
            numbers = pd.to_numeric(cells.str.replace(layout.mark, "."), errors="coerce")
            words, missing = numbers.isna() & ~cells.isin(MISSING), cells.isin(MISSING[1:])
        # A column that is blank throughout the sample may hold a channel, comments or nothing.
        if i in layout.numeric or numbers.count() > np.sum(words):
            values[i] = numbers.to_numpy(float)
            stray |= np.asarray(words)
            gap |= np.asarray(missing)
    blank, untimed = np.ones((2, len(frame)), bool)
    for i, own in values.items():
        mask = untimed if i in layout.stamps else blank
        mask &= np.isnan(own)
    # A row that keeps its clock time but has no values is a gap, not an empty row.
    return _Block(text, values, ~blank & ~stray, blank & untimed & ~gap, stray)


def _seconds(text: Any) -> np.ndarray:
    """Only differences matter, so the time of day serves, however the date is spelt."""
    with contextlib.suppress(pa.ArrowInvalid):  # ISO 8601 parses many times faster.
        moments = _array(text.cast(pa.timestamp("ns")).cast(pa.int64()))
        return (moments - moments // _DAY_NS * _DAY_NS) / 1e9  # faster than a remainder
    parts = pc.extract_regex(text, _CLOCK)
    hours, minutes, seconds = (pc.struct_field(parts, name) for name in "hms")
    for mark in ",:":
        seconds = pc.replace_substring(seconds, mark, ".")
    return [3600, 60, 1] @ np.array(
        [_array(own.cast(pa.float64())) for own in (hours, minutes, seconds)]
    )


def _array(column: Any) -> np.ndarray:
    return column.to_numpy(zero_copy_only=False)  # with NaN for what is missing
