"""NumPy's files: one array, or an archive of named ones."""

import math
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import IO

import numpy as np

from bdx.core.errors import BdxError
from bdx.readers import limits, narrow
from bdx.readers.arrays import Variable, to_contents, with_fields
from bdx.readers.columns import FileContents


def read(path: Path) -> FileContents:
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


def _read_array(path: Path) -> FileContents:
    # Mapping checks the stated size, and lets another type be converted without a second copy.
    array: np.ndarray = np.lib.format.open_memmap(path, mode="r")
    if array.dtype == np.float32 or narrow.pays(array.dtype, array.shape):
        with path.open("rb") as file:
            return to_contents(_variables("", file))
    return to_contents(with_fields("", array))


def _read_archive(path: Path) -> FileContents:
    limits.require_archive(path)
    variables: list[Variable] = []
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if name.endswith(".npy")]
        limits.require_columns(len(names))
        for name in names:
            with archive.open(name) as member:
                variables += _variables(name.removesuffix(".npy"), member)
    return to_contents(variables)


def _variables(name: str, file: IO[bytes]) -> Iterable[Variable]:
    """Read one array from the start of a file."""
    if np.lib.format.read_magic(file) == (1, 0):  # Later versions serve only long lists of fields.
        shape, is_by_column, dtype = np.lib.format.read_array_header_1_0(file)
        if narrow.pays(dtype, shape):
            limits.require_size(math.prod(shape) * dtype.itemsize)
            narrowed = narrow.from_stream(file, dtype, shape[::-1] if is_by_column else shape)
            return [Variable(name, narrowed.values, exact=narrowed.exact)]
    file.seek(0)
    return with_fields(name, np.lib.format.read_array(file, allow_pickle=False))
