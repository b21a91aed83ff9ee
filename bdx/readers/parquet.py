"""Parquet tables."""

import json
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from bdx.core.recording import Role
from bdx.readers import limits
from bdx.readers.arrays import Variable, to_table
from bdx.readers.columns import Column, Table

_LONGEST_SETTING = 40  # bytes


def read(path: Path) -> Table:
    """Read the columns of numbers and times. The metadata may state the rate and the unit."""
    content = _load(path)
    metadata = content.schema.metadata or {}
    facts = _facts(metadata) | json.loads(metadata.get(b"PANDAS_ATTRS", "{}"))
    variables = [Variable(key, np.array(fact)) for key, fact in facts.items() if np.isscalar(fact)]
    labels = []
    for field, values in zip(content.schema, content.columns, strict=True):
        if _holds_text(field.type):
            labels.append(_label(field.name, values))
            continue
        if pa.types.is_decimal(field.type):
            values = values.cast(pa.float64())
        variables.append(Variable(field.name, values.to_numpy()))
        for key, fact in _facts(field.metadata or {}).items():
            variables.append(Variable(key, np.array(fact), field.name))
    table = to_table(variables)
    zoned = {field.name for field in content.schema if getattr(field.type, "tz", None)}
    columns = [_in_utc(column) if column.name in zoned else column for column in table.columns]
    return replace(table, columns=[*columns, *labels])


def _load(path: Path) -> pa.Table:
    with pyarrow.parquet.ParquetFile(path) as file:
        about = file.metadata
        limits.require_columns(about.num_columns)
        groups = map(about.row_group, range(about.num_row_groups))
        parts = (group.column(i) for group in groups for i in range(group.num_columns))
        sizes = (max(4 * part.num_values, part.total_uncompressed_size) for part in parts)
        limits.require_unpacked(path, sum(sizes))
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
