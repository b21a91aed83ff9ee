"""Writing files so that a crash leaves the old content or the new, never a mixture."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs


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
    for draft in list(folder.rglob(".*.????????.partial")):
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


def walk(folder: Path) -> list[Path]:
    """Return every file below `folder`, through links too, in a fixed order."""
    tree = os.walk(folder, followlinks=True)
    return sorted(Path(root, name) for root, _, names in tree for name in names)


def sha256(path: Path) -> str:
    """Return a file's SHA-256 in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
