"""WAV files. Whole numbers are scaled so that full scale is 1."""

import io
import re
import struct
from pathlib import Path
from typing import BinaryIO

import numpy as np
import soundfile

from bdx.core.errors import BdxError
from bdx.core.recording import Role
from bdx.readers import limits
from bdx.readers.columns import CUT_SHORT, TIME, Axis, Column, FileContents
from bdx.readers.rates import Rate

_UNKNOWN_SIZE = 0x7FFF_0000  # A recorder that streams states this size or more, whatever follows.
_MOST_PADDING = 4096  # bytes
_MOST_CHUNKS = 1000


def read(path: Path) -> FileContents:
    """Read every channel, and the rate from the header."""
    with path.open("rb") as file, soundfile.SoundFile(_with_true_size(file)) as sound:
        limits.require_unpacked(path, 2 * sound.frames * sound.channels)  # It may be compressed.
        return to_contents(sound.read(dtype="float32", always_2d=True), sound.samplerate)


def to_contents(signal: np.ndarray, rate_hz: float) -> FileContents:
    """Return sound `[time, channel]` as numbered columns."""
    axis = Axis(TIME, Rate(rate_hz, "the header"))
    return FileContents(
        [
            Column(str(number), values, axis=axis, role=Role.SIGNAL, matrix=signal)
            for number, values in enumerate(signal.T, 1)
        ]
    )


def _with_true_size(file: BinaryIO) -> BinaryIO:
    """Refuse a file that is cut short, and fill in the sizes of one that was never closed."""
    end = file.seek(0, io.SEEK_END)
    file.seek(0)
    kind = file.read(4)
    order = ">" if kind == b"RIFX" else "<"
    start, stated = _find_samples(file, order)
    present = end - start
    if present < stated < _UNKNOWN_SIZE:
        raise BdxError(CUT_SHORT)
    file.seek(min(end, start + stated + stated % 2))
    has_more_samples = _are_samples(file.read(_MOST_PADDING), present - stated, order)
    file.seek(0)
    if not has_more_samples or (kind == b"RF64" and stated):
        return file
    mended = bytearray(file.read())
    if kind == b"RF64":
        struct.pack_into("<QQ", mended, 20, end - 8, present)
    else:
        struct.pack_into(f"{order}I", mended, 4, end - 8)
        struct.pack_into(f"{order}I", mended, start - 4, present)
    return io.BytesIO(mended)


def _are_samples(following: bytes, size: int, order: str) -> bool:
    """Return whether the `size` bytes after the stated samples are no chunk, tag or padding."""
    if size < 8 or (size < _MOST_PADDING and not any(following)):
        return False
    name, chunk_size = struct.unpack_from(f"{order}4sI", following.ljust(8))
    is_chunk = re.fullmatch(rb"[\w ]{4}", name) and chunk_size < size
    return not is_chunk and not name.startswith((b"ID3", b"TAG"))


def _find_samples(file: BinaryIO, order: str) -> tuple[int, int]:
    """Return where the samples start, and how many bytes of them the header states."""
    place = 12  # after the file's first header
    long_size = None
    for _ in range(_MOST_CHUNKS):
        file.seek(place)
        name, size = struct.unpack(f"{order}4sI", file.read(8))
        if name == b"ds64":
            long_size = struct.unpack("<8xQ", file.read(16))[0]
        if name == b"data":
            return place + 8, size if long_size is None else long_size
        place += 8 + size + size % 2
    raise ValueError("no chunk holds samples")
