"""A first pass through a MAT file of version 5 to 7, before mat-io sees any of it.

mat-io's compiled reader crashes on an element that is out of place, and holds each array whole as
float64. So this pass checks every element, takes out the large arrays, and writes what remains as
a small file that is sound. The layout is that of MathWorks' "MAT-File Format".
"""

import io
import math
import struct
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from bdx.readers import limits, narrow
from bdx.readers.narrow import Narrowed, Stream, read_exactly

HEADER_BYTES = 128
BYTE_ORDERS = {b"\0\1IM": "<", b"\1\0MI": ">"}  # by the header's last bytes

_OBJECTS_OFFSET_AT = 116  # where the header says which variable holds the objects, such as tables
# The types of element.
_INT8, _INT32, _UINT32, _MATRIX, _COMPRESSED, _UTF8 = 1, 5, 6, 14, 15, 16
_NUMBERS = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8"}
_NUMBERS |= {12: "i8", 13: "u8"}
_TEXTS = (16, 17, 18)
# The classes of array. Those between sparse and function hold numbers.
_CELL, _STRUCT, _OBJECT, _CHAR, _SPARSE, _FUNCTION, _OPAQUE = 1, 2, 3, 4, 5, 16, 17
_COMPLEX_FLAG, _LOGICAL_FLAG = 0x800, 0x200
_BYTES_PER_CELL = 64  # at least, once it is loaded
_PACKED_PIECE = 2**16  # bytes


@dataclass(frozen=True)
class Parted:
    """A MAT file, and the large arrays for which it now holds only a text, by that text."""

    rest: bytes
    arrays: dict[str, Narrowed]


@dataclass(frozen=True)
class _Tag:
    """What precedes an element's data. A small element has its data in the tag."""

    kind: int
    size: int
    small_data: bytes | None = None


def part(path: Path, file: BinaryIO, byte_order: str) -> Parted:
    """Check a file and take out its large arrays. `byte_order` is one of `BYTE_ORDERS`."""
    walker = _Walker(path, byte_order)
    rest = bytearray(read_exactly(file, HEADER_BYTES))
    (objects_at,) = struct.unpack_from(f"{byte_order}Q", rest, _OBJECTS_OFFSET_AT)
    start = HEADER_BYTES
    while tag := file.read(8):
        kind, size = struct.unpack(f"{byte_order}II", tag)
        if kind == _COMPRESSED:
            stream: Stream = _Unpacker(file, size)
        else:
            file.seek(start)
            stream = file
        if start == objects_at:
            struct.pack_into(f"{byte_order}Q", rest, _OBJECTS_OFFSET_AT, len(rest))
            rest += walker.objects(stream)
        else:
            rest += walker.matrix(stream, depth=0, takes_out=True)
        # zlib compares the checksum only once it meets the end.
        if kind == _COMPRESSED and stream.read(1):
            raise ValueError("a compressed element holds more than its array")
        start = file.seek(start + 8 + size)
    return Parted(bytes(rest), walker.arrays)


class _Unpacker:
    """A stream of what a compressed element holds."""

    def __init__(self, file: BinaryIO, size: int) -> None:
        self._file = file
        self._left = size
        self._zlib = zlib.decompressobj()

    def read(self, size: int, /) -> bytes:
        pieces = []
        while size and not self._zlib.eof:
            packed = self._zlib.unconsumed_tail
            if not packed:
                packed = self._file.read(min(self._left, _PACKED_PIECE))
                self._left -= len(packed)
            piece = self._zlib.decompress(packed, size)
            if not packed and not piece:
                break
            pieces.append(piece)
            size -= len(piece)
        return b"".join(pieces)


class _Walker:
    """Reads arrays, and returns each as it is to be written again.

    Like mat-io, it goes by what an array's class calls for. Some programs misstate the sizes.
    """

    def __init__(self, path: Path, byte_order: str) -> None:
        self.arrays: dict[str, Narrowed] = {}
        self._path = path
        self._order = byte_order
        self._unpacked = 0
        self._most_unpacked = limits.most_unpacked(path)

    def matrix(self, stream: Stream, *, depth: int, takes_out: bool) -> bytes:
        """Read one array, with all that is nested in it."""
        limits.require_nesting(depth)
        tag = self._tag(stream)
        if tag.kind != _MATRIX:
            raise ValueError("an array is missing")
        self._require_room(tag.size)
        if not tag.size:
            return self._element(_MATRIX, b"")
        flag_bytes = self._data(stream, self._tag(stream))
        flags, _ = struct.unpack(f"{self._order}II", flag_bytes)
        array_class = flags & 0xFF
        written = [self._element(_UINT32, flag_bytes)]
        if array_class == _OPAQUE:  # It has three names, no shape, and one array.
            written += [self._copy(stream) for _ in range(3)]
            written.append(self.matrix(stream, depth=depth + 1, takes_out=False))
            return self._element(_MATRIX, b"".join(written))
        shape_bytes = self._data(stream, self._tag(stream))
        shape = tuple(np.frombuffer(shape_bytes, f"{self._order}u4").tolist())
        name = self._copy(stream)
        written += [self._element(_INT32, shape_bytes), name]
        if array_class in (_CELL, _STRUCT, _OBJECT, _FUNCTION):
            count, names = self._members(stream, array_class, shape)
            written += names
            for _ in range(count):
                written.append(self.matrix(stream, depth=depth + 1, takes_out=takes_out))
            return self._element(_MATRIX, b"".join(written))
        tag = self._tag(stream)
        is_real = _SPARSE < array_class < _FUNCTION and not flags & (_COMPLEX_FLAG | _LOGICAL_FLAG)
        if is_real and takes_out and math.prod(shape) >= narrow.FEWEST_VALUES:
            return self._text_array(name, self._take_out(stream, tag, shape))
        written += self._values(stream, tag, flags, shape)
        return self._element(_MATRIX, b"".join(written))

    def objects(self, stream: Stream) -> bytes:
        """Read the array of bytes that holds the objects. Those bytes are arrays in their turn."""
        written = self.matrix(stream, depth=0, takes_out=False)
        inner = io.BytesIO(written)
        self._tag(inner)
        for _ in ("flags", "shape", "name"):
            self._copy(inner)
        self._tag(inner)
        inner.read(8)  # the version and the byte order
        self._unpacked -= len(written)  # They are about to be counted again.
        self.matrix(inner, depth=0, takes_out=False)
        return written

    def _members(
        self, stream: Stream, array_class: int, shape: tuple[int, ...]
    ) -> tuple[int, list[bytes]]:
        """Return how many arrays a container holds, and the elements that name them."""
        if array_class == _FUNCTION:
            return 1, []
        names = []
        fields = 1
        if array_class == _OBJECT:
            names.append(self._copy(stream))
        if array_class != _CELL:
            width = self._data(stream, self._tag(stream))
            field_names = self._data(stream, self._tag(stream))
            fields = len(field_names) // struct.unpack(f"{self._order}I", width)[0]
            names += [self._element(_INT32, width), self._element(_INT8, field_names)]
        self._spend(_BYTES_PER_CELL * math.prod(shape) * max(fields, 1))
        return math.prod(shape) * fields, names

    def _values(self, stream: Stream, tag: _Tag, flags: int, shape: tuple[int, ...]) -> list[bytes]:
        """Read the elements that hold an array's numbers or letters, from the first one's `tag`."""
        array_class = flags & 0xFF
        if not _CHAR <= array_class < _FUNCTION:
            raise ValueError("an array has no known class")
        if array_class == _CHAR and not tag.size:
            self._spend(math.prod(shape))  # mat-io fills it with blanks.
        written = [self._element(tag.kind, self._data(stream, tag))]
        if array_class == _SPARSE:
            written += [self._copy(stream), self._copy(stream)]
        if flags & _COMPLEX_FLAG and array_class != _CHAR:
            written.append(self._copy(stream))
        return written

    def _take_out(self, stream: Stream, tag: _Tag, shape: tuple[int, ...]) -> str:
        """Read a large array's numbers, and return the text that is to stand for it."""
        dtype = np.dtype(self._order + _NUMBERS[tag.kind])
        if tag.size != math.prod(shape) * dtype.itemsize:
            raise ValueError("an array's size contradicts its shape")
        self._spend(tag.size)
        # MATLAB stores an array column by column, which is its transpose row by row.
        if narrow.pays(dtype, shape):
            array = narrow.from_stream(stream, dtype, shape[::-1])
        else:
            values = np.frombuffer(read_exactly(stream, tag.size), dtype)
            array = Narrowed(values.reshape(shape[::-1]).T)
        stream.read(-tag.size % 8)
        text = f"<large array {len(self.arrays)}>"
        self.arrays[text] = array
        return text

    def _text_array(self, name: bytes, text: str) -> bytes:
        flags = self._element(_UINT32, struct.pack(f"{self._order}II", _CHAR, 0))
        shape = self._element(_INT32, struct.pack(f"{self._order}II", 1, len(text)))
        return self._element(_MATRIX, flags + shape + name + self._element(_UTF8, text.encode()))

    def _tag(self, stream: Stream) -> _Tag:
        written = read_exactly(stream, 8)
        kind, size = struct.unpack(f"{self._order}II", written)
        if small_size := kind >> 16:
            return _Tag(kind & 0xFFFF, small_size, written[4 : 4 + small_size])
        return _Tag(kind, size)

    def _data(self, stream: Stream, tag: _Tag) -> bytes:
        if tag.kind not in _NUMBERS and tag.kind not in _TEXTS:
            raise ValueError("an element holds neither numbers nor text")
        if tag.small_data is not None:
            return tag.small_data
        self._spend(tag.size)
        data = read_exactly(stream, tag.size)
        stream.read(-tag.size % 8)
        return data

    def _copy(self, stream: Stream) -> bytes:
        tag = self._tag(stream)
        return self._element(tag.kind, self._data(stream, tag))

    def _element(self, kind: int, data: bytes) -> bytes:
        return struct.pack(f"{self._order}II", kind, len(data)) + data + bytes(-len(data) % 8)

    def _require_room(self, size: int) -> None:
        if self._unpacked + size > self._most_unpacked:
            limits.require_unpacked(self._path, self._unpacked + size)

    def _spend(self, size: int) -> None:
        self._require_room(size)
        self._unpacked += size
