"""A model's folder: `model.json`, and the weights that it names by their hash.

Replacing `model.json` is the one step that switches from an old model to a new one, so the folder
holds a whole model at every moment. Only files that bdx wrote are ever replaced or deleted.
"""

import hashlib
import json
from pathlib import Path
from typing import Any, NamedTuple

import filelock

from bdx.core import files
from bdx.core.archives import READ_ERRORS, as_npz, read_arrays
from bdx.core.errors import BdxError

FORMAT_VERSION = 2
REPORT = "report.html"
LOCK = ".bdx.lock"
_DESCRIPTION = "model.json"
_MARKS = {"format_version", "weights_sha256"}  # the fields of model.json in every format
_MAX_DESCRIPTION_BYTES = 2**26
_MAX_REPORT_BYTES = 2**28
_MAX_WEIGHTS_BYTES = 2**31


class Content(NamedTuple):
    """What a model's folder holds."""

    description: dict[str, Any]  # as JSON
    arrays: dict[str, Any]  # nested
    report: str = ""


def save(folder: Path, content: Content, *, overwrite: bool) -> None:
    """Write a new folder, or replace the model in one."""
    require_free(folder, overwrite=overwrite)
    if not folder.exists():
        with files.writing(folder), files.staged(folder.resolve()) as draft:
            _write(draft, content)
        return
    # The folder itself stays: it may be a working folder, or have its owner's permissions.
    # Without the lock, two writers would each delete the other's weights as stale.
    with files.writing(folder), filelock.FileLock(folder / LOCK):
        require_free(folder, overwrite=overwrite)
        files.remove_drafts(folder)
        weights = _write(folder, content)
        for path in folder.iterdir():
            if overwrite and path != weights and _is_weights(path):
                path.unlink()


def load(folder: Path) -> Content:
    """Return what `save` was given."""
    if not (folder / _DESCRIPTION).is_file():
        raise BdxError(
            f"{folder} is no model, or a damaged one: it has no {_DESCRIPTION}. Give the folder "
            "that train wrote, or a search's model/."
        )
    try:
        _require_size(folder / _DESCRIPTION, _MAX_DESCRIPTION_BYTES)
        description = json.loads((folder / _DESCRIPTION).read_bytes())
        require_version(folder, description["format_version"], FORMAT_VERSION)
        weights, report = _weights_path(folder, description["weights_sha256"]), folder / REPORT
        _require_size(weights, _MAX_WEIGHTS_BYTES)
        _require_size(report, _MAX_REPORT_BYTES)
        if files.sha256(weights) != description["weights_sha256"]:
            raise ValueError("the weights have changed")
        page = report.read_text("utf-8", "replace") if report.is_file() else ""
        return Content(description, read_arrays(weights), page)
    except BdxError:
        raise
    except READ_ERRORS as error:
        raise BdxError(damaged(folder, error)) from error


def require_free(folder: Path, *, overwrite: bool) -> None:
    """Refuse a place that holds anything, unless that is a model and may be overwritten."""
    if not folder.exists():
        return
    description = _description(folder)
    if description is None:
        if not folder.is_dir() or not all(map(_is_left_over, folder.iterdir())):
            raise BdxError(
                f"{folder} already holds something that is no model of bdx, or a damaged one. "
                "Choose another folder, or empty this one."
            )
        return
    if not overwrite:
        raise BdxError(
            f"{folder} already holds a model. Choose another folder, or replace the model "
            "with --overwrite."
        )
    report = folder / REPORT
    # The first models did not record their report's hash.
    is_checked = report.exists() and "report_sha256" in description
    if is_checked and files.sha256(report) != description["report_sha256"]:
        raise BdxError(
            f"{report} is not the page that bdx saved with this model, and would be lost. Move it "
            "away, or choose another folder."
        )


def require_version(folder: Path, found: int, newest: int) -> None:
    """Refuse a folder in a format newer than this release knows."""
    if found > newest:
        raise BdxError(f"{folder} has format {found}, from a newer bdx. Upgrade bdx to open it.")


def damaged(folder: Path, cause: Exception) -> str:
    """Return the message for a model that cannot be opened."""
    return f"{folder}: the model is damaged ({cause}). Restore it from a copy, or train it again."


def _weights_path(folder: Path, digest: str) -> Path:
    return folder / f"weights-{bytes.fromhex(digest)[:8].hex()}.npz"


def _require_size(path: Path, most_bytes: int) -> None:
    if path.exists() and path.stat().st_size > most_bytes:
        raise ValueError(f"{path.name} is larger than any model's")


def _description(folder: Path) -> dict[str, Any] | None:
    """Return what the folder's model.json holds, or None unless bdx wrote that file."""
    path = folder / _DESCRIPTION
    if not path.is_file() or path.stat().st_size > _MAX_DESCRIPTION_BYTES:
        return None
    try:
        description = json.loads(path.read_bytes())
    except READ_ERRORS:
        return None
    if isinstance(description, dict) and description.keys() >= _MARKS:
        return description
    return None


def _is_weights(path: Path) -> bool:
    """Tell whether bdx wrote these weights, which it names by their own hash."""
    if not path.match("weights-*.npz") or not path.is_file():
        return False
    return path == _weights_path(path.parent, files.sha256(path))


def _is_left_over(path: Path) -> bool:
    """Tell whether a save that was cut short may have left this file."""
    return path.name == LOCK or path.match(files.DRAFT) or _is_weights(path)


def _write(folder: Path, content: Content) -> Path:
    """Write the model's files, and return the path of its weights."""
    archive = as_npz(content.arrays)
    digest = hashlib.sha256(archive).hexdigest()
    weights = _weights_path(folder, digest)
    page = content.report.encode()
    whole = {
        "format_version": FORMAT_VERSION,
        **content.description,
        "report_sha256": hashlib.sha256(page).hexdigest(),
        "weights_sha256": digest,
    }
    # All that needs room is written before the switch, so that a full disk leaves the old model.
    with files.staged(folder / REPORT) as report, files.staged(folder / _DESCRIPTION) as draft:
        report.write_bytes(page)
        files.write_atomically(weights, archive)
        files.write_atomically(draft, json.dumps(whole, indent=1))
        # A kill must not leave the new model beside the old one's report.
        (folder / REPORT).unlink(missing_ok=True)
    if not page:
        (folder / REPORT).unlink()
    return weights
