"""Checking a MAT file's unpacked size and nesting first. The reader would crash on either."""

import struct
import zlib
from pathlib import Path
from typing import BinaryIO

from bdx.readers import limits

_HEADER, _MATRIX, _COMPRESSED = 128, 14, 15  # bytes; two types of data element
_DATA_TYPES = {*range(1, 8), 9, *range(12, 19)}
_LOOKED_AT = 2**20  # bytes of each variable, which hold many times the nesting that is allowed


def require(path: Path) -> None:
    """Refuse a file that is over the limits."""
    with path.open("rb") as file:
        ending = file.read(_HEADER)[-4:]  # the version and the byte order
        if order := {b"\0\1IM": "<", b"\1\0MI": ">"}.get(ending):
            limits.require_unpacked(path, _version_5(file, order))
    if ending in (b"\0\2IM", b"\2\0MI"):
        _require_version_7_3(path)


def _version_5(file: BinaryIO, order: str) -> int:
    total = 0
    while len(tag := file.read(8)) == 8:
        kind, size = struct.unpack(f"{order}II", tag)
        end, start = file.tell() + size, file.read(min(size, _LOOKED_AT // 16))
        start = (
            zlib.decompressobj().decompress(start, _LOOKED_AT)
            if kind == _COMPRESSED
            else tag + start
        )
        total += struct.unpack_from(f"{order}II", start)[1] + _cells(start, order)
        file.seek(end)
    return total


def _cells(elements: bytes, order: str) -> int:
    """Check the nesting, and return the bytes that the arrays' stated shapes call for at least."""
    place, ends, stated = 0, list[int](), 0
    while place + 8 <= len(elements):
        kind, size = struct.unpack_from(f"{order}II", elements, place)
        if kind & 0xFFFF not in _DATA_TYPES:
            raise ValueError("an element has no known type")
        while ends and ends[-1] <= place:
            ends.pop()
        if kind == _MATRIX:
            ends.append(place + 8 + size)
            limits.require_nesting(len(ends) - 1)
            if size and place + 40 <= len(elements):
                flags, _, _, _, rows, columns = struct.unpack_from(
                    f"{order}6I", elements, place + 16
                )
                stated += 8 * rows * columns * (flags & 0xFF in (1, 2))  # cells and structs
        # A small element keeps its size in the type's upper half, and its data in the size's place.
        place += 8 if kind == _MATRIX or kind >> 16 else 8 + size + -size % 8
    return stated


def _require_version_7_3(path: Path) -> None:
    import h5py  # Older versions do without it.

    from bdx.readers import hdf5

    with h5py.File(path) as file:
        hdf5.checked_items(path, file)
