"""Copies of what a public set's builder returned, which open without importing TFDS.

An index lists the recordings of one request, with the hash of the file that each came from. Their
signals lie beside it under their own hashes, so that requests share them.
"""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from bdx.core import archives, files
from bdx.core.recording import Recording


def recalled(request: object, build: Callable[[], list[Recording]]) -> list[Recording]:
    """Return what `build` returned for this request before, or else call it and keep the result.

    Args:
        request: Its `repr` tells which files and channels `build` reads.
        build: Returns recordings whose `source` is the path of their file.
    """
    code = [files.sha256(path) for path in sorted(Path(__file__).parent.glob("*.*"))]
    index = _path_for(repr((request, code)).encode(), suffix=".json")
    with suppress(*archives.READ_ERRORS):  # A copy that is missing, stale or damaged is made anew.
        return [_read(entry) for entry in json.loads(index.read_bytes())]
    recordings = build()
    with suppress(OSError, TypeError):  # The cache is full, or JSON cannot hold some fact.
        files.write_atomically(index, json.dumps([_write(one) for one in recordings]))
    return recordings


def _write(recording: Recording) -> dict[str, Any]:
    facts = dict(vars(recording))
    content = archives.as_npz({"signal": facts.pop("signal")})
    copy = _path_for(content, suffix=".npz")
    files.write_atomically(copy, content)
    return {"facts": facts, "copy": copy.name, "sha256": files.sha256(Path(recording.source))}


def _read(entry: dict[str, Any]) -> Recording:
    facts: dict[str, Any] = {}
    for name, value in dict(entry["facts"]).items():
        facts[name] = tuple(value) if isinstance(value, list) else value
    if files.sha256(Path(facts["source"])) != entry["sha256"]:
        raise ValueError("the file has changed")
    signal = archives.read_arrays(_folder() / entry["copy"])["signal"]
    return Recording(signal=signal, **facts)


def _path_for(content: bytes, *, suffix: str) -> Path:
    return _folder() / f"{hashlib.sha256(content).hexdigest()[:32]}{suffix}"


def _folder() -> Path:
    return files.cache_dir() / "prepared"
