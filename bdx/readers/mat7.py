"""MAT files of version 7.3, which are HDF5 within."""

from pathlib import Path
from typing import Any

import h5py
import numpy as np
from matio.v7.matreader7 import MatRead7, read_subsystem

from bdx.readers import narrow
from bdx.readers.hdf5_checks import open_checked
from bdx.readers.narrow import Narrowed


def load(path: Path, byte_order: str) -> tuple[dict[str, Any], dict[str, Narrowed]]:
    """Return the variables by their names, and the large arrays for which a text stands there."""
    with open_checked(path) as items:
        for item in items.values():
            item.attrs.get("MATLAB_fields")  # This checks the heap that holds a struct's names.
    with h5py.File(path) as file:
        subsystem = read_subsystem(file, byte_order, raw_data=False, add_table_attrs=True)
        reader = _NarrowingReader(file, subsystem)
        variables = reader.get_variables(None)
    del variables["__globals__"]  # mat-io lists the global variables here.
    return variables, reader.large


class _NarrowingReader(MatRead7):
    """mat-io's reader, which here takes each large array of float64 in pieces."""

    def __init__(self, file: h5py.File, subsystem: Any) -> None:
        super().__init__(file, subsystem)
        self.large: dict[str, Narrowed] = {}

    def read_numeric(self, data_set: h5py.Dataset, is_empty: int = 0) -> np.ndarray:
        if is_empty or not narrow.pays(data_set.dtype, data_set.shape):
            return super().read_numeric(data_set, is_empty)
        key = f"<large array {len(self.large)}>"
        self.large[key] = narrow.from_data_set(data_set)
        return np.array([key])
