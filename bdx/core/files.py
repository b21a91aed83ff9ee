"""Listing files, and writing them so that a crash leaves the old content or the new."""

import errno
import hashlib
import logging
import os
import re
import shutil
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

_log = logging.getLogger(__name__)

DRAFT = f".*.{'[0-9a-f]' * 8}.partial"  # matches the names that `staged` gives


class WriteError(OSError):
    """A file could not be written, as on a full disk. What was there before still is."""


def cache_dir() -> Path:
    """Return the folder for downloads, prepared data sets and compiled programs."""
    return Path(os.environ.get("BDX_CACHE_DIR") or platformdirs.user_cache_dir("bdx")).absolute()


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yield an unused path to make a file or folder at; on success it becomes `target`."""
    draft = target.with_name(f".{target.name[:40]}.{uuid.uuid4().hex[:8]}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        draft.replace(target)
    finally:
        _remove(draft)


def remove_drafts(folder: Path) -> None:
    """Delete what `staged` left in a folder when a process was killed. None may be writing."""
    for draft in list(folder.rglob(DRAFT)):
        _remove(draft)


def _remove(draft: Path) -> None:
    shutil.rmtree(draft, ignore_errors=True)
    with suppress(OSError):
        draft.unlink()


@contextmanager
def writing(target: Path, kind: type[Exception] = OSError) -> Iterator[None]:
    """Turn a failure to write into an OSError that names `target`, the cause and the cure."""
    try:
        yield
    except (OSError, kind) as error:
        first = error.__cause__ if isinstance(error, WriteError) else error
        cause = getattr(first, "strerror", None) or str(first)[:200]
        raise WriteError(
            f"cannot write {target} ({cause}). Make room or choose another place, and run again."
        ) from first


def write_atomically(target: Path, content: str | bytes) -> None:
    """Replace `target` with `content`; text is written as UTF-8."""
    with writing(target), staged(target) as draft, draft.open("wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
        file.flush()
        os.fsync(file.fileno())


def natural_order(path: Path) -> tuple[list[list[str | int]], Path]:
    """Return the key that sorts paths as people count: m1, m2, m10, in any letter case."""
    parts = []
    for part in path.parts:
        pieces = re.split(r"([0-9]+)", part.casefold())
        parts.append([int(piece) if i % 2 else piece for i, piece in enumerate(pieces)])
    return parts, path


def walk(folder: Path, *, skip: Callable[[Path], bool] = lambda path: False) -> list[Path]:
    """Return every file below `folder`, in natural order, except where `skip` holds.

    Links are followed, but each folder is entered once, by the path with the fewest links.
    """
    found = []
    entered = {_identity(parent) for parent in folder.resolve().parents}
    waiting = deque([folder])
    while waiting:
        current = waiting.popleft()
        if _identity(current) in entered:
            continue
        entered.add(_identity(current))
        for path in _children(current):
            if skip(path):
                continue
            if not path.is_dir():
                found.append(path)
            elif not path.is_symlink():
                waiting.appendleft(path)
            elif path.resolve() not in current.resolve().parents:
                waiting.append(path)
    return sorted(found, key=natural_order)


def distinct(paths: Sequence[Path]) -> list[Path]:
    """Return one path to each file: the first that is no link, or else the first."""
    chosen: dict[object, Path] = {}
    for path in sorted(paths, key=Path.is_symlink):
        try:
            chosen.setdefault(_identity(path), path)
        except OSError as error:
            # Links in a circle stand for nothing. A broken one stands for a file that is missing.
            if error.errno != errno.ELOOP:
                chosen[path] = path
    kept = set(chosen.values())
    return [path for path in paths if path in kept]


def _identity(path: Path) -> object:
    status = path.stat()
    if not status.st_ino:  # Some network drives number no files.
        return path.resolve()
    return status.st_dev, status.st_ino


def _children(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir(), key=natural_order)
    except PermissionError:
        _log.warning("Left out the folder %s, which you have no permission to read.", folder)
        return []


def sha256(path: Path) -> str:
    """Return a file's SHA-256 in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
