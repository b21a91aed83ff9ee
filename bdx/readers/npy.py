"""NumPy's files: one array, or an archive of named ones."""

import zipfile
from pathlib import Path

import numpy as np

from bdx.core.errors import BdxError
from bdx.readers import limits
from bdx.readers.arrays import to_table, with_fields
from bdx.readers.columns import Table


def read(path: Path) -> Table:
    """Read vectors, matrices or arrays of records. Pickled objects are refused."""
    try:
        return _read_archive(path) if _is_archive(path) else _read_array(path)
    except ValueError as error:
        if isinstance(error, BdxError) or "object" not in str(error).casefold():
            raise
        raise BdxError(
            "it holds pickled Python objects, which are never loaded. Save plain arrays of numbers."
        ) from None


def _is_archive(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"PK" and zipfile.is_zipfile(path)


def _read_array(path: Path) -> Table:
    # Mapping checks the stated size, and lets another type be converted without a second copy.
    array: np.ndarray = np.lib.format.open_memmap(path, mode="r")
    if array.dtype == np.float32:
        array = np.load(path, allow_pickle=False)
    return to_table(with_fields("", array))


def _read_archive(path: Path) -> Table:
    limits.require_archive(path)
    with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        limits.require_columns(len(archive))
        return to_table(part for name in archive for part in with_fields(name, archive[name]))
