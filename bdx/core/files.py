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

from bdx.core.errors import require

_log = logging.getLogger(__name__)

DRAFT = f".*.{'[0-9a-f]' * 8}.partial"  # matches the names that `staged` gives
_USUAL_WRITE_FAILURES = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES, errno.EROFS)


class WriteError(OSError):
    """A file could not be written, as on a full disk. What was there before still is."""


def cache_dir() -> Path:
    """Return the folder for downloads, prepared data sets and compiled programs."""
    import platformdirs  # Training in Python needs no cache, and so runs on a bare JAX image.

    return Path(os.environ.get("BDX_CACHE_DIR") or platformdirs.user_cache_dir("bdx")).absolute()


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yield an unused path at which to make a file or a folder. On success it becomes `target`.

    Example:
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     with staged(Path(folder, "model")) as draft:
        ...         draft.mkdir()
        ...     os.listdir(folder)
        ['model']
    """
    draft = target.with_name(f".{target.name[:40]}.{uuid.uuid4().hex[:8]}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        draft.replace(target)
    finally:
        _remove(draft)


def remove_drafts(folder: Path) -> None:
    """Delete what `staged` left in a folder when a process was killed.

    No process may be writing to the folder meanwhile.

    Example:
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     for name in ("model.json", ".model.json.0123abcd.partial"):
        ...         Path(folder, name).touch()
        ...     remove_drafts(Path(folder))
        ...     os.listdir(folder)
        ['model.json']
    """
    for draft in list(folder.rglob(DRAFT)):
        _remove(draft)


def _remove(draft: Path) -> None:
    shutil.rmtree(draft, ignore_errors=True)
    with suppress(OSError):
        draft.unlink()


@contextmanager
def writing(target: Path, kind: type[Exception] = OSError) -> Iterator[None]:
    """Turn a failure to write into a WriteError that names the file, the cause and the cure.

    Args:
        target: The file or folder that the user knows of.
        kind: A further kind of error, by which a library reports that it could not write.

    Example:
        >>> with writing(Path("model")):
        ...     raise OSError(errno.ENOSPC, "a library's words")
        Traceback (most recent call last):
        bdx.core.files.WriteError: cannot write model (No space left on device). Make room or ...
    """
    try:
        yield
    except (OSError, kind) as error:
        # Where these blocks are nested, the outermost names the target.
        original = error.__cause__ if isinstance(error, WriteError) else error
        raise WriteError(
            f"cannot write {target} ({_system_cause(original)}). Make room or choose another "
            "place, and run again."
        ) from original


def _system_cause(error: BaseException | None) -> str:
    """Return the operating system's words for a failure, without those of a library around them."""
    for code in _USUAL_WRITE_FAILURES:
        if os.strerror(code) in str(error):
            return os.strerror(code)
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno)
    return "the write failed"


def write_atomically(target: Path, content: str | bytes) -> None:
    """Replace `target` with `content`; text is written as UTF-8.

    Example:
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     target = Path(folder, "new", "notes.txt")
        ...     write_atomically(target, "5 µm")
        ...     target.read_bytes().decode()
        '5 µm'
    """
    with writing(target), staged(target) as draft, draft.open("wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
        file.flush()
        os.fsync(file.fileno())


def page_path(report: str | os.PathLike[str] | None) -> Path | None:
    """Return where to write a report, if anywhere. No slip of the user may replace a recording.

    Example:
        >>> page_path("pump.csv")
        Traceback (most recent call last):
        bdx.core.errors.BdxError: --report is 'pump.csv', but must be a file whose name ends in ...
    """
    if not report:
        return None
    target = Path(report)
    is_page = target.suffix.lower() in (".html", ".htm") and not target.is_dir()
    require(is_page, "--report", str(report), "a file whose name ends in .html")
    return target


def natural_order(path: Path) -> tuple[list[list[str | int]], Path]:
    """Return the key that sorts paths as people count, in any letter case.

    Example:
        >>> [path.name for path in sorted(map(Path, ["m10", "M2", "m1"]), key=natural_order)]
        ['m1', 'M2', 'm10']
    """
    parts = []
    for part in path.parts:
        pieces = re.split(r"([0-9]+)", part.casefold())  # Every second piece is a number.
        parts.append([int(piece) if place % 2 else piece for place, piece in enumerate(pieces)])
    return parts, path


def walk(folder: Path, *, skip: Callable[[Path], bool] = lambda path: False) -> list[Path]:
    """Return every file below `folder`, in natural order, except where `skip` holds.

    Links are followed, but each folder is entered once, by the path with the fewest links.

    Args:
        folder: Where to start.
        skip: Tells which files and folders to leave out.

    Example:
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     for name in ("run10.csv", "run2.csv", "notes.md"):
        ...         Path(folder, name).touch()
        ...     found = walk(Path(folder), skip=lambda path: path.suffix == ".md")
        >>> [path.name for path in found]
        ['run2.csv', 'run10.csv']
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
    """Return one path to each file: the first that is no link, or else the first.

    Example:
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     link, file = Path(folder, "latest.csv"), Path(folder, "run1.csv")
        ...     file.touch()
        ...     link.symlink_to(file)
        ...     [path.name for path in distinct([link, file])]
        ['run1.csv']
    """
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
    """Return a file's SHA-256 in hexadecimal.

    Example:
        >>> sha256(Path(os.devnull))[:16]  # of no bytes
        'e3b0c44298fc1c14'
    """
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
