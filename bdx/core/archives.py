"""Nested arrays as NPZ files, which hold no pickle."""

import io
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from flax import traverse_util

# All that reading a damaged file can raise.
READ_ERRORS = (
    OSError,
    EOFError,
    KeyError,
    TypeError,
    ValueError,
    RuntimeError,
    zipfile.BadZipFile,
    zlib.error,
)


def as_npz(arrays: dict[str, Any]) -> bytes:
    """Return a nested dict of arrays as the content of an NPZ file."""
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **traverse_util.flatten_dict(arrays, sep="/"))
    return buffer.getvalue()


def read_arrays(path: Path) -> dict[str, Any]:
    """Undo `as_npz`."""
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > path.stat().st_size:
            raise ValueError("the arrays are packed, which bdx never does")
    with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
        return traverse_util.unflatten_dict(dict(arrays), sep="/")
