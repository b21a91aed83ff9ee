"""The kinds of argument that the public functions share."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from bdx.core.recording import Recording
from bdx.readers.manifest import Given, Inputs

AnyPath = str | PathLike[str]
Data = AnyPath | Sequence[Recording]  # a manifest, a folder, or recordings in memory


def as_data(data: Data) -> Path | Sequence[Recording]:
    """Return a path as a `Path`, and recordings as a list."""
    if isinstance(data, str | PathLike):
        return Path(data)
    return list(data)


def optional_path(path: AnyPath | None) -> Path | None:
    """Return the path, or None for a missing or empty one."""
    return Path(path) if path else None


def as_inputs(data: Data | None, data_dir: AnyPath | None, given: Given) -> Inputs:
    """Return where a job's recordings come from: the user's `data`, or else a public set."""
    recordings = None if data is None else as_data(data)
    return Inputs(data=recordings, data_dir=optional_path(data_dir), given=given)
