"""The rows of a text file whose layout is known, a block at a time."""

import array
import io
from collections.abc import Iterator
from typing import Any, NamedTuple, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from bdx.errors import BdxError
from bdx.readers import limits
from bdx.readers.layout import MISSING, Layout
from bdx.readers.lines import plain

_BLOCK = 2**23  # characters
_CLOCK = r"(?P<h>\d{1,9}):(?P<m>\d\d):(?P<s>\d\d(?:[.,:]\d+)?)"


class _Block(NamedTuple):
    """One row for each line. A clock time is in seconds."""

    values: dict[int, np.ndarray]
    empty: np.ndarray  # no value, and no NaN written in its place
    stray: np.ndarray  # text among the numbers


def read(stream: TextIO, layout: Layout) -> dict[int, np.ndarray]:
    """Return the columns of numbers and clock times, from a stream at the first row of numbers.

    Empty rows and a footer are dropped; other text among the numbers is an error.
    """
    columns = {i: array.array("d") for i in layout.numeric + layout.stamps}  # These grow in place.
    line, kept, end, complaint = layout.start, 0, 0, ""
    for text in _blocks(stream):
        numeric = [i for i in columns if i not in layout.stamps]
        block = _regular(text, layout) or _irregular(text, layout, numeric)
        numeric = [i for i in block.values if i not in layout.stamps]
        filled = np.any([~np.isnan(block.values[i]) for i in numeric], axis=0) & ~block.stray
        last = len(filled) - int(filled[::-1].argmax()) if filled.any() else 0
        if complaint and last:
            raise BdxError(complaint)
        if block.stray.any() and not complaint:
            place = int(block.stray.argmax())
            shown = text.split("\n", place + 1)[place][:60]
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
        end = kept + int((~block.empty[:last]).sum()) if last else end
        line, kept = line + len(filled), kept + int((~block.empty).sum())
    return {i: np.frombuffer(columns[i])[:end] for i in sorted(columns)}


def _blocks(stream: TextIO) -> Iterator[str]:
    while text := stream.read(_BLOCK):
        rest = stream.readline(limits.MAX_LINE + 1)
        limits.require_line(len(rest))
        yield text + rest


def _regular(text: str, layout: Layout) -> _Block | None:
    """Parse on every core. Return None unless each row is whole, and each number a plain one."""
    names = [str(i) for i in range(layout.width)]
    wanted = [i for i in range(layout.width) if i not in layout.others]
    types = {names[i]: pa.string() if i in layout.stamps else pa.float64() for i in wanted}
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(text.encode()),
            pyarrow.csv.ReadOptions(column_names=names),
            pyarrow.csv.ParseOptions(delimiter=layout.separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                null_values=[""],
                strings_can_be_null=True,
                decimal_point=layout.mark,
            ),
        )
    except pa.ArrowInvalid:
        return None
    found = dict(zip(wanted, table.columns, strict=True))
    used = [i for i in wanted if i in layout.numeric or found[i].null_count < len(table)]
    values = {i: (_seconds if i in layout.stamps else _numbers)(found[i]) for i in used}
    nothing = np.zeros(len(table), bool)
    if not all(column.null_count for column in table.columns):
        return _Block(values, nothing, nothing)
    return _Block(values, np.all([c.is_null().to_numpy() for c in table.columns], axis=0), nothing)


def _irregular(text: str, layout: Layout, numeric: list[int]) -> _Block:
    import pandas as pd  # takes a quarter of a second

    frame = pd.read_csv(
        io.StringIO(text),
        sep=r"\s+" if layout.separator == " " else layout.separator,
        decimal=layout.mark,
        names=range(layout.width),
        index_col=False,
        skipinitialspace=True,
        skip_blank_lines=False,  # keeps the index in step with the line numbers
        low_memory=False,
        keep_default_na=False,  # a written NaN is a missing sample, where an empty row is nothing
        na_values=[""],
    )
    values = {i: _seconds(pa.array(frame[i].astype("string"))) for i in layout.stamps}
    stray, gap = np.zeros((2, len(frame)), bool)
    for i in frame.columns.difference(layout.others + layout.stamps):
        numbers, words, missing = frame[i], np.zeros_like(stray), np.zeros_like(stray)
        if numbers.dtype.kind not in "iuf":
            cells = numbers.astype("string").fillna("").str.strip().str.lower()
            cells = cells if cells.str.isascii().all() else cells.map(plain)
            numbers = pd.to_numeric(cells.str.replace(layout.mark, "."), errors="coerce")
            words, missing = numbers.isna() & ~cells.isin(MISSING), cells.isin(MISSING[1:])
        # A column that is blank throughout the sample may hold a channel, comments or nothing.
        if i in numeric or numbers.count() > words.sum():
            values[i] = numbers.to_numpy(float, na_value=np.nan)
            stray, gap = stray | np.asarray(words), gap | np.asarray(missing)
    # A row that keeps its clock time but has no values is a gap, not an empty row.
    return _Block(values, np.all([np.isnan(own) for own in values.values()], axis=0) & ~gap, stray)


def _numbers(column: Any) -> np.ndarray:
    # Arrow's own conversion would import pandas.
    return (
        column.to_numpy()
        if column.null_count
        else np.hstack(list(map(np.from_dlpack, column.chunks)))
    )


def _seconds(stamps: Any) -> np.ndarray:
    """Only differences matter, so the time of day serves, however the date is spelt."""
    import pyarrow.compute as pc

    parts = pc.extract_regex(stamps, _CLOCK)
    hours, minutes, seconds = (pc.struct_field(parts, name) for name in "hms")
    for mark in ",:":
        seconds = pc.replace_substring(seconds, mark, ".")
    numbers = [
        own.cast(pa.float64()).to_numpy(zero_copy_only=False) for own in (hours, minutes, seconds)
    ]
    return 3600 * numbers[0] + 60 * numbers[1] + numbers[2]
