"""A job's folder: what it belongs to, and who may write to it."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock

from bdx.core import archives, files
from bdx.core.errors import BdxError
from bdx.core.recording import Recording
from bdx.diagnosis import store
from bdx.readers.manifest import Inputs

FORMAT_VERSION = 2
_IDENTITY = "workdir.json"
_MARKS = {"seed", "data"}  # in the identity of every job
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
    if folder is None:
        return None
    with suppress(*archives.READ_ERRORS):  # `claim` says what is wrong with a damaged one.
        stored = json.loads((folder / _IDENTITY).read_bytes())
        if stored["format_version"] == 1:
            return dict(stored["job"])
    return None


def in_first_format_order(recordings: list[Recording], inputs: Inputs) -> list[Recording]:
    """Sort a folder's recordings by their paths' characters, so that m10 comes before m2."""
    data = inputs.data
    if isinstance(data, Path) and data.is_dir() and not (data / "manifest.csv").is_file():
        return sorted(recordings, key=lambda recording: Path(recording.source))
    return recordings


@contextmanager
def claim(folder: Path, identity: dict[str, Any]) -> Iterator[None]:
    """Hold `folder` for the job that `identity` describes. Another job's is refused."""
    lock = filelock.FileLock(folder / store.LOCK, blocking=False)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout:
        raise BdxError(f"--workdir: another job is running in {folder}. Wait for it.") from None
    except OSError as error:
        raise BdxError(f"--workdir: cannot write to {folder} ({error}). Choose another.") from None
    try:
        _check(folder, json.loads(json.dumps(identity)))
        files.remove_drafts(folder)
        yield
    finally:
        lock.release()


def _check(folder: Path, identity: dict[str, Any]) -> None:
    path = folder / _IDENTITY
    if not path.exists():
        if taken := [name for name in _OUTPUTS if (folder / name).exists()]:
            raise BdxError(
                f"--workdir: {folder} is no job's folder, and its {taken[0]} would be "
                "overwritten. Choose another."
            )
        whole = {"format_version": FORMAT_VERSION, "job": identity}
        files.write_atomically(path, json.dumps(whole, indent=1))
        return
    try:
        stored = json.loads(path.read_bytes())
        version = int(stored["format_version"])
        before = dict(stored.get("job", {}))
    except archives.READ_ERRORS:
        version, before = 0, {}
    store.require_version(folder, version, FORMAT_VERSION)
    if not before.keys() >= _MARKS:
        raise BdxError(
            f"--workdir: {path} is damaged, or another program's. Choose another folder."
        )
    changes = [
        "the data differs" if name == "data" else f"{name} was {value}, and is {identity.get(name)}"
        for name, value in before.items()
        if identity.get(name) != value
    ]
    if changes:
        raise BdxError(
            f"--workdir: {folder} holds another job: {'; '.join(changes[:5])}. Choose another "
            "folder."
        )
