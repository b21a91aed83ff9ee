"""Parquet tables."""

import json
from pathlib import Path

import numpy as np
import pyarrow.parquet

from bdx.readers import limits
from bdx.readers.arrays import Variable, to_table
from bdx.readers.table import Table


def read(path: Path) -> Table:
    """Read the columns of numbers and times. The metadata may state the rate and the unit."""
    with pyarrow.parquet.ParquetFile(path) as file:
        about = file.metadata
        limits.require_columns(about.num_columns)
        groups = map(about.row_group, range(about.num_row_groups))
        parts = (group.column(i) for group in groups for i in range(group.num_columns))
        limits.require_unpacked(
            path, sum(max(4 * p.num_values, p.total_uncompressed_size) for p in parts)
        )
        # The second reads several row groups at once, but is slow to load.
        table = (
            file.read()
            if about.num_row_groups < 2
            else pyarrow.parquet.read_table(path, partitioning=None)
        )
    metadata = {k.decode(): v for k, v in (table.schema.metadata or {}).items()}
    facts = {key: _value(value) for key, value in metadata.items() if len(value) < 40}
    facts |= json.loads(metadata.get("PANDAS_ATTRS", "{}"))
    series = zip(table.column_names, table.columns, strict=True)
    return to_table(
        [
            *(Variable(name, values.to_numpy()) for name, values in series),
            *(Variable(k, np.array(v)) for k, v in facts.items() if np.isscalar(v)),
        ]
    )


def _value(text: bytes) -> float | str:
    return float(text) if text.replace(b".", b"", 1).isdigit() else text.decode(errors="replace")
