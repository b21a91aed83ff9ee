"""Parquet tables."""

import contextlib
import json
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from bdx.core.recording import Role
from bdx.readers import limits
from bdx.readers.arrays import Variable, to_contents
from bdx.readers.columns import Column, FileContents

_LONGEST_SETTING = 40  # bytes


def read(path: Path) -> FileContents:
    """Read the columns of numbers and times. The metadata may state the rate and the unit."""
    table = _load(path)
    metadata = table.schema.metadata or {}
    facts = _facts(metadata) | json.loads(metadata.get(b"PANDAS_ATTRS", "{}"))
    variables = [Variable(key, np.array(fact)) for key, fact in facts.items() if np.isscalar(fact)]
    labels = []
    for field, values in zip(table.schema, table.columns, strict=True):
        if _holds_text(field.type):
            values = _as_moments(values)
        if _holds_text(values.type):
            labels.append(_label(field.name, values))
            continue
        if pa.types.is_decimal(field.type):
            values = values.cast(pa.float64())
        variables.append(Variable(field.name, values.to_numpy()))
        for key, fact in _facts(field.metadata or {}).items():
            variables.append(Variable(key, np.array(fact), field.name))
    contents = to_contents(variables)
    zoned = {field.name for field in table.schema if getattr(field.type, "tz", None)}
    columns = [_in_utc(column) if column.name in zoned else column for column in contents.columns]
    return replace(contents, columns=[*columns, *labels])


def _load(path: Path) -> pa.Table:
    with pyarrow.parquet.ParquetFile(path) as file:
        about = file.metadata
        limits.require_columns(about.num_columns)
        groups = map(about.row_group, range(about.num_row_groups))
        size = 0
        for group in groups:
            for part in map(group.column, range(group.num_columns)):
                size += max(4 * part.num_values, part.total_uncompressed_size)
        limits.require_unpacked(path, size)
        if about.num_row_groups < 2:
            return file.read()
    # This reads several row groups at once, but is slow to load.
    return pyarrow.parquet.read_table(path, partitioning=None)


def _facts(metadata: dict[bytes, bytes]) -> dict[str, str]:
    return {
        key.decode(errors="replace"): value.decode(errors="replace")
        for key, value in metadata.items()
        if len(value) < _LONGEST_SETTING
    }


def _holds_text(kind: pa.DataType) -> bool:
    if pa.types.is_dictionary(kind):
        return _holds_text(kind.value_type)
    return pa.types.is_string(kind) or pa.types.is_large_string(kind)


def _as_moments(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return a column of ISO 8601 time stamps as such, and any other text as it is."""
    if not len(texts) or ":" not in (texts[0].as_py() or ""):
        return texts
    for zone in (None, "UTC"):
        with contextlib.suppress(pa.ArrowException):
            return texts.cast(pa.timestamp("ns", zone))
    return texts


def _label(name: str, texts: pa.ChunkedArray) -> Column:
    coded = texts.cast(pa.large_string()).combine_chunks().dictionary_encode()
    if len(coded.dictionary) > limits.MAX_WORDS:
        return Column(name, np.empty(0), role=Role.LABEL)
    places = coded.indices.to_numpy(zero_copy_only=False)
    return Column(name, places, role=Role.LABEL, words=tuple(coded.dictionary.to_pylist()))


def _in_utc(clock: Column) -> Column:
    start = clock.axis.start
    return (
        clock.with_axis(start=start.replace(tzinfo=UTC)) if isinstance(start, datetime) else clock
    )
