"""Plain HDF5 files: data sets, with their attributes and those of their groups."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from bdx.readers import limits, narrow
from bdx.readers.arrays import Variable, to_contents, with_fields
from bdx.readers.columns import FileContents
from bdx.readers.hdf5_checks import open_checked
from bdx.readers.lines import decode


def read(path: Path) -> FileContents:
    """Read the data sets as series, and scalars and attributes such as `fs` as settings."""
    variables: list[Variable] = []
    with open_checked(path) as items:
        for name, item in items.items():
            variables += _attributes(name, item)
            if isinstance(item, h5py.Dataset):
                variables += _variables(name, item)
    return to_contents(variables)


def _variables(path: str, data_set: h5py.Dataset) -> Iterable[Variable]:
    group, _, name = path.rpartition("/")
    if narrow.pays(data_set.dtype, data_set.shape or ()):
        narrowed = narrow.from_data_set(data_set)
        return [Variable(name, narrowed.values, group, exact=narrowed.exact)]
    values = _as_array(data_set[()])
    if values.dtype.kind in "iu" and "scale_factor" in data_set.attrs:
        # By netCDF's convention, these two turn whole numbers into values in the stated unit.
        values = values * np.squeeze(data_set.attrs["scale_factor"])
        values += np.squeeze(data_set.attrs.get("add_offset", 0))
    return with_fields(name, values, group)


def _attributes(path: str, item: Any) -> Iterator[Variable]:
    for name, value in item.attrs.items():
        array = _as_array(value)
        if array.size == 1 or array.dtype.kind == "U":  # A list of gains is no series.
            yield Variable(name, array, path)


def _as_array(value: Any) -> np.ndarray:
    """Return a value as an array, with any strings of bytes as text."""
    array = np.asarray(value)
    if array.dtype.kind not in "OS" or array.size > limits.MAX_COLUMNS:
        return array
    texts = [decode(item) if isinstance(item, bytes) else item for item in array.flat]
    return np.array(texts) if all(isinstance(text, str) for text in texts) else array
