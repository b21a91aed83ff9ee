"""Nested arrays as NPZ files, which hold no pickle."""

import io
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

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
    """Return a nested dict of arrays as the content of an NPZ file.

    Example:
        >>> content = as_npz({"layer": {"bias": np.zeros(3)}})
        >>> np.load(io.BytesIO(content)).files
        ['layer/bias']
    """
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **_flattened(arrays))
    return buffer.getvalue()


def read_arrays(path: Path) -> dict[str, Any]:
    """Return the nested dict of arrays in a file of `as_npz`, or raise one of `READ_ERRORS`.

    Example:
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = Path(folder, "weights.npz")
        ...     _ = path.write_bytes(as_npz({"layer": {"bias": np.ones(2)}}))
        ...     read_arrays(path)
        {'layer': {'bias': array([1., 1.])}}
    """
    with zipfile.ZipFile(path) as archive:
        unpacked_bytes = sum(member.file_size for member in archive.infolist())
    # A small compressed file could unpack to more than the memory holds.
    if unpacked_bytes > path.stat().st_size:
        raise ValueError("the arrays are packed, which bdx never does")
    with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
        return _nested(dict(arrays))


# Flax has these two, but importing it takes longer than the diagnosis of a model without a network.
def _flattened(nested: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    by_path: dict[str, Any] = {}
    for name, value in nested.items():
        if isinstance(value, Mapping):
            by_path |= _flattened(value, f"{prefix}{name}/")
        else:
            by_path[prefix + name] = value
    return by_path


def _nested(by_path: Mapping[str, Any]) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for path, array in by_path.items():
        *parents, name = path.split("/")
        branch = nested
        for parent in parents:
            branch = branch.setdefault(parent, {})
            if not isinstance(branch, dict):
                raise ValueError(f"{parent} is both an array and a group of arrays")
        branch[name] = array
    return nested
