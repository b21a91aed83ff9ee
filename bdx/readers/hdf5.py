"""Plain HDF5 files: data sets, with their attributes and those of their groups."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from bdx.core.errors import BdxError
from bdx.readers import limits
from bdx.readers.arrays import Variable, to_table, with_fields
from bdx.readers.columns import Table


def read(path: Path) -> Table:
    """Read the data sets as series, and scalars and attributes such as `fs` as settings."""
    with h5py.File(path, locking=False) as file:  # A logger may still hold the lock.
        items = checked_items(path, file)
        variables = list(_attributes("", file))
        for name, item in items.items():
            variables += _attributes(name, item)
            if isinstance(item, h5py.Dataset):
                group, _, own_name = name.rpartition("/")
                variables += with_fields(own_name, _as_array(item[()]), group)
    return to_table(variables)


def checked_items(path: Path, file: h5py.File) -> dict[str, Any]:
    """Return a file's groups and data sets by their paths, if they are within the limits."""
    items = {}

    def visit(name: str, item: Any) -> None:
        limits.require_nesting(name.count("/"))
        if isinstance(item, h5py.Dataset) and (item.external or item.is_virtual):
            raise BdxError(f"its data set {name} lies in other files. Save it within this one.")
        items[name] = item

    file.visititems(visit)
    limits.require_unpacked(path, sum(getattr(item, "nbytes", 0) for item in items.values()))
    return items


def _attributes(path: str, item: Any) -> Iterator[Variable]:
    for name, value in item.attrs.items():
        array = _as_array(value)
        if array.size == 1 or array.dtype.kind == "U":  # A list of gains is no series.
            yield Variable(name, array, path)


def _as_array(value: Any) -> np.ndarray:
    array = np.asarray(value)
    if array.dtype.kind not in "OS" or array.size > limits.MAX_COLUMNS:
        return array
    texts = [
        item.decode(errors="replace") if isinstance(item, bytes) else item for item in array.flat
    ]
    return np.array(texts) if all(isinstance(text, str) for text in texts) else array
