"""A job's folder: which job it belongs to, and who may write to it.

A job's identity is a dict of its settings, its seed and a fingerprint of its data. The folder keeps
it in workdir.json, so that only the same job resumes there.
"""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import filelock

from bdx.core import archives, files
from bdx.core.errors import BdxError
from bdx.core.recording import Recording
from bdx.diagnosis import store
from bdx.kernels.precision import FLOAT32
from bdx.readers.manifest import Inputs
from bdx.training.placement import PlacementConfig

FORMAT_VERSION = 2
_IDENTITY_FILE = "workdir.json"
_IN_EVERY_IDENTITY = {"seed", "data"}
_MOST_CHANGES_NAMED = 5
_OUTPUTS = (
    "checkpoints",
    "journal",
    "model",
    "tables",
    "report.html",
    "history.csv",
    "result.json",
)


def digest(identity: dict[str, Any]) -> str:
    """Return a hash of a job's settings and data."""
    return hashlib.sha256(json.dumps(identity).encode()).hexdigest()


def first_format_job(folder: Path | None) -> dict[str, Any] | None:
    """Return the identity of the job in a workdir of format 1, and None for any other folder.

    Such a job goes on as it began. It took a user's recordings as they were given: with their
    offsets and idle stretches, and a folder's files in the order of `in_first_format_order`.
    """
    return stored_job(folder, version=1)


def stored_job(folder: Path | None, *, version: int | None = None) -> dict[str, Any] | None:
    """Return the identity of the job in a workdir, if there is one of that format or of any."""
    if folder is None:
        return None
    with suppress(*archives.READ_ERRORS):  # `claim` says what is wrong with a damaged one.
        stored = json.loads((folder / _IDENTITY_FILE).read_bytes())
        if version in (None, stored["format_version"]):
            return dict(stored["job"])
    return None


def in_first_format_order(recordings: list[Recording], inputs: Inputs) -> list[Recording]:
    """Sort a folder's recordings by their paths' characters, so that m10 comes before m2."""
    data = inputs.data
    if isinstance(data, Path) and data.is_dir() and not (data / "manifest.csv").is_file():
        return sorted(recordings, key=lambda recording: Path(recording.source))
    return recordings


@contextmanager
def claim(
    folder: Path, identity: dict[str, Any], placement: PlacementConfig = PlacementConfig()
) -> Iterator[PlacementConfig]:
    """Lock `folder` for the job that `identity` describes, and create it if need be.

    Yields:
        `placement`, with the compute type that the job began with, on whatever machine that was.

    Raises:
        BdxError: Another job is running there, or the folder holds another job's files.

    Example:
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as name:
        ...     with claim(Path(name), {"seed": 0, "data": "a1b2"}):
        ...         (Path(name) / "workdir.json").exists()
        True
    """
    lock = filelock.FileLock(folder / store.LOCK, blocking=False)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout:
        raise BdxError(f"--workdir: another job is running in {folder}. Wait for it.") from None
    except OSError as error:
        raise BdxError(f"--workdir: cannot write to {folder} ({error}). Choose another.") from None
    try:
        if (folder / _IDENTITY_FILE).exists():
            as_stored = json.loads(json.dumps(identity))  # Tuples become lists.
            _require_same_job(folder, as_stored)
            placement = _as_begun(folder, placement)
        else:
            placement = replace(placement, compute_type=placement.chosen_type())
            _start_job(folder, identity, compute_type=placement.compute_type)
        files.remove_drafts(folder)
        yield placement
    finally:
        lock.release()


def _as_begun(folder: Path, placement: PlacementConfig) -> PlacementConfig:
    """Return the placement with the workdir's compute type. One that names none used float32."""
    begun_with = json.loads((folder / _IDENTITY_FILE).read_bytes()).get("compute_type", FLOAT32)
    if placement.compute_type not in ("auto", begun_with):
        raise BdxError(
            f"--workdir: {folder} holds a job that computes in {begun_with}. Leave out "
            "--config.placement.compute_type, or choose another folder."
        )
    return replace(placement, compute_type=begun_with)


def _start_job(folder: Path, identity: dict[str, Any], *, compute_type: str) -> None:
    for name in _OUTPUTS:
        if (folder / name).exists():
            raise BdxError(
                f"--workdir: {folder} is no job's folder, and its {name} would be "
                "overwritten. Choose another."
            )
    content = {"format_version": FORMAT_VERSION, "job": identity, "compute_type": compute_type}
    files.write_atomically(folder / _IDENTITY_FILE, json.dumps(content, indent=1))


def _require_same_job(folder: Path, identity: dict[str, Any]) -> None:
    changes = []
    for name, before in _stored_identity(folder).items():
        now = identity.get(name)
        if now == before:
            continue
        if name == "data":
            changes.append("the data differs")
        else:
            changes.append(f"{name} was {before}, and is {now}")
    if changes:
        named = "; ".join(changes[:_MOST_CHANGES_NAMED])
        raise BdxError(f"--workdir: {folder} holds another job: {named}. Choose another folder.")


def _stored_identity(folder: Path) -> dict[str, Any]:
    path = folder / _IDENTITY_FILE
    try:
        stored = json.loads(path.read_bytes())
        version = int(stored["format_version"])
        identity = dict(stored.get("job", {}))
    except archives.READ_ERRORS:
        version = 0
        identity = {}
    store.require_version(folder, version, FORMAT_VERSION)
    if not _IN_EVERY_IDENTITY.issubset(identity):
        raise BdxError(
            f"--workdir: {path} is damaged, or another program's. Choose another folder."
        )
    return identity
