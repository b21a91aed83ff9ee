"""NumPy's files: one array, or an archive of named ones."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bdx.readers import limits
from bdx.readers.arrays import Variable, to_table
from bdx.readers.table import Table


def read(path: Path) -> Table:
    """Read vectors, matrices or arrays of records. Pickled objects are refused."""
    if path.suffix.lower() == ".npy":
        return to_table(_variables("", np.lib.format.open_memmap(path, mode="r")))
    limits.require_archive(path)
    with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        limits.require_columns(len(archive))
        return to_table(v for name, array in archive.items() for v in _variables(name, array))


def _variables(name: str, array: np.ndarray) -> Iterator[Variable]:
    for field in array.dtype.names or ():
        yield Variable(field, array[field], name)
    if not array.dtype.names:
        yield Variable(name, array)
