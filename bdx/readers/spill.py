"""Keeping a very long column of float64 on disk.

A time column takes twice the memory of the signal beside it, and is only measured once.
"""

import array
import contextlib
import mmap
import tempfile
from typing import BinaryIO

import numpy as np


class GrowingColumn:
    """A column of float64, which moves to a temporary file beyond `most_in_memory` values.

    >>> column = GrowingColumn(most_in_memory=2)
    >>> column.extend(np.arange(3.0))
    >>> column.finish().tolist()
    [0.0, 1.0, 2.0]
    """

    def __init__(self, *, most_in_memory: int) -> None:
        self._most_in_memory = most_in_memory
        self._held = array.array("d")
        self._file: BinaryIO | None = None

    def extend(self, values: np.ndarray) -> None:
        """Add `values` `[time]` at the end."""
        values = np.ascontiguousarray(values, np.float64)
        if self._file is not None:
            self._file.write(values.data)
            return
        self._held.frombytes(values.tobytes())
        if len(self._held) > self._most_in_memory:
            with contextlib.suppress(OSError):  # Without a temporary folder, it stays in memory.
                self._file = tempfile.TemporaryFile()  # noqa: SIM115 (`finish` closes it)
        if self._file is not None:
            self._file.write(self._held)
            self._held = array.array("d")

    def finish(self) -> np.ndarray:
        """Return all the values. Those on disk are loaded as they are used."""
        if self._file is None:
            return np.frombuffer(self._held)
        with self._file as file:
            file.flush()
            return np.ndarray(file.tell() // 8, np.float64, mmap.mmap(file.fileno(), 0))


def unload(values: np.ndarray) -> None:
    """Free the memory that a column on disk has taken by being used. Others are left alone."""
    holder: object = values
    while isinstance(holder, np.ndarray):
        holder = holder.base
    if isinstance(holder, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        holder.madvise(mmap.MADV_DONTNEED)
