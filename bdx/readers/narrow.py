"""Reading a large array of float64 in pieces, so that only its time axes keep that precision."""

import math
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from bdx.core.errors import BdxError
from bdx.readers.columns import CUT_SHORT, swings
from bdx.readers.limits import MAX_CHANNELS
from bdx.readers.spill import GrowingColumn

FEWEST_VALUES = 2**16  # A smaller array is read whole.

_PIECE = 2**17  # values
_MOST_IN_MEMORY = 2**22  # values of an axis. A longer one is kept on disk.
_FEWEST_ROWS = 4096  # in a piece. The first ones tell a signal from an axis.


class Stream(Protocol):
    """A source of bytes, which gives fewer than are asked for only at its end."""

    def read(self, size: int, /) -> bytes:
        """Return the next `size` bytes."""


@dataclass(frozen=True, eq=False)
class Narrowed:
    """An array whose signals have been turned into float32.

    Attributes:
        values: `[time, series]`.
        exact: float64 `[time]` of each series that may be an axis, by its column. That column of
            `values` is never written, and so takes no memory.
    """

    values: np.ndarray
    exact: dict[int, np.ndarray] = field(default_factory=dict)


def pays(dtype: np.dtype, shape: tuple[int, ...]) -> bool:
    """Return whether an array is a large vector or matrix of float64."""
    is_float64 = dtype.kind == "f" and dtype.itemsize == 8
    is_large = math.prod(shape) >= FEWEST_VALUES
    has_few_series = len(shape) == 1 or (len(shape) == 2 and min(shape) <= MAX_CHANNELS)
    return is_float64 and is_large and has_few_series


def from_stream(stream: Stream, dtype: np.dtype, shape: tuple[int, ...]) -> Narrowed:
    """Read an array that is stored row by row, and for which narrowing `pays`.

    >>> import io
    >>> stored = np.array([np.arange(10**5) / 1000, np.sin(np.arange(10**5))])
    >>> narrowed = from_stream(io.BytesIO(stored.tobytes()), stored.dtype, stored.shape)
    >>> narrowed.values.shape, list(narrowed.exact)
    ((100000, 2), [0])
    """
    length, count = _length_and_count(shape)
    is_time_first = shape[0] == length
    width = count if is_time_first else 1
    step = max(_FEWEST_ROWS, _PIECE // width)
    collector = Collector(length, count)
    for column in range(0, count, width):
        for row in range(0, length, step):
            content = read_exactly(stream, min(step, length - row) * width * dtype.itemsize)
            collector.add(np.frombuffer(content, dtype).reshape(-1, width), row=row, column=column)
    return collector.narrowed


def from_data_set(data_set: Any) -> Narrowed:
    """Read a data set of HDF5, for which narrowing `pays`."""
    length, count = _length_and_count(data_set.shape)
    time_axis = data_set.shape.index(length)
    # Each chunk is unpacked once if no piece ends within it.
    chunk = data_set.chunks[time_axis] if data_set.chunks else 1
    step = chunk * math.ceil(max(_FEWEST_ROWS, 8 * _PIECE // count) / chunk)
    collector = Collector(length, count)
    for row in range(0, length, step):
        if time_axis == 0:
            values = data_set[row : row + step].reshape(-1, count)
        else:
            values = data_set[:, row : row + step].T
        collector.add(values, row=row, column=0)
    return collector.narrowed


def read_exactly(stream: Stream, size: int) -> bytes:
    """Return the next `size` bytes, or refuse a file that ends before them."""
    content = stream.read(size)
    if len(content) < size:
        raise BdxError(CUT_SHORT)
    return content


def _length_and_count(shape: tuple[int, ...]) -> tuple[int, int]:
    return max(shape), math.prod(shape) // max(shape)


class Collector:
    """Joins the pieces of `count` series of one `length`, each series' in the order of time."""

    def __init__(self, length: int, count: int) -> None:
        self.narrowed = Narrowed(np.empty((length, count), np.float32, order="F"))
        self._on_disk: dict[int, GrowingColumn] = {}

    def add(self, values: np.ndarray, *, row: int, column: int) -> None:
        """Store `values` `[time, series]`, with the first of them at this place."""
        matrix = self.narrowed.values
        exact = self.narrowed.exact
        end = row + len(values)
        for place, series in enumerate(values.T, column):
            if row == 0 and series.itemsize > 4 and not swings(series[:_FEWEST_ROWS]):
                if len(matrix) > _MOST_IN_MEMORY:
                    self._on_disk[place] = GrowingColumn(most_in_memory=0)
                else:
                    exact[place] = np.empty(len(matrix))
            if place in self._on_disk:
                self._on_disk[place].extend(series)
                if end == len(matrix):
                    exact[place] = self._on_disk.pop(place).finish()
            elif place in exact:
                exact[place][row:end] = series
            else:
                matrix[row:end, place] = series
