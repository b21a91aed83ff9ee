"""A model's folder: `model.json`, and the weights that it names by their hash.

Replacing `model.json` is the one step that switches from an old model to a new one, so the folder
holds a whole model at every moment.
"""

import hashlib
import io
import json
import zipfile
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import numpy as np
from flax import traverse_util

from bdx import files
from bdx.errors import BdxError

FORMAT_VERSION = 1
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
REPORT = "report.html"
_DESCRIPTION = "model.json"
_MAX_BYTES = {_DESCRIPTION: 2**26, REPORT: 2**28, "weights-*.npz": 2**31}


class Content(NamedTuple):
    """What a model's folder holds."""

    description: dict[str, Any]  # as JSON
    arrays: dict[str, Any]  # nested
    report: str = ""


def save(folder: Path, content: Content, *, overwrite: bool) -> None:
    """Write a new folder, or replace the model in one."""
    require_free(folder, overwrite=overwrite)
    if (folder / _DESCRIPTION).is_file():
        # Two writers would each delete the other's weights as stale.
        with files.writing(folder), filelock.FileLock(folder / ".lock"):
            files.remove_drafts(folder)
            _write(folder, content)
    else:
        with files.writing(folder), files.staged(folder.resolve()) as draft:
            _write(draft, content)


def load(folder: Path) -> Content:
    """Return what `save` was given."""
    if not (folder / _DESCRIPTION).is_file():
        raise BdxError(
            f"{folder} is no model, or a damaged one: it has no {_DESCRIPTION}. Give the folder "
            "that train wrote, or a search's model/."
        )
    try:
        if any(
            own.stat().st_size > most
            for pattern, most in _MAX_BYTES.items()
            for own in folder.glob(pattern)
        ):
            raise ValueError("a file is larger than any model's")
        description = json.loads((folder / _DESCRIPTION).read_bytes())
        require_version(folder, description["format_version"], FORMAT_VERSION)
        weights, report = _weights_path(folder, description["weights_sha256"]), folder / REPORT
        if files.sha256(weights) != description["weights_sha256"]:
            raise ValueError("the weights have changed")
        page = report.read_text("utf-8", "replace") if report.is_file() else ""
        return Content(description, read_arrays(weights), page)
    except BdxError:
        raise
    except READ_ERRORS as error:
        raise BdxError(damaged(folder, error)) from error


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


def require_free(folder: Path, *, overwrite: bool) -> None:
    """Refuse a place that holds anything, unless that is a model and may be overwritten."""
    if (folder / _DESCRIPTION).is_file():
        if not overwrite:
            raise BdxError(
                f"{folder} already holds a model. Choose another folder, or replace the model "
                "with --overwrite."
            )
    elif folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BdxError(f"{folder} already holds something that is no model. Choose another folder.")


def require_version(folder: Path, found: int, newest: int) -> None:
    """Refuse a folder in a format newer than this release knows."""
    if found > newest:
        raise BdxError(f"{folder} has format {found}, from a newer bdx. Upgrade bdx to open it.")


def damaged(folder: Path, cause: Exception) -> str:
    """Return the message for a model that cannot be opened."""
    return f"{folder}: the model is damaged ({cause}). Restore it from a copy, or train it again."


def _weights_path(folder: Path, digest: str) -> Path:
    return folder / f"weights-{bytes.fromhex(digest)[:8].hex()}.npz"


def _write(folder: Path, content: Content) -> None:
    archive = as_npz(content.arrays)
    digest = hashlib.sha256(archive).hexdigest()
    weights = _weights_path(folder, digest)
    whole = {"format_version": FORMAT_VERSION, **content.description, "weights_sha256": digest}
    # All that needs room is written before the switch, so that a full disk leaves the old model.
    with files.staged(folder / REPORT) as report:
        report.write_text(content.report, "utf-8")
        files.write_atomically(weights, archive)
        files.write_atomically(folder / _DESCRIPTION, json.dumps(whole, indent=1))
    for stale in set(folder.glob("weights-*.npz")) - {weights}:
        stale.unlink(missing_ok=True)
    if not content.report:
        (folder / REPORT).unlink()
