"""A path in, a Recording out.

Each format's module turns a file into columns, with what the file states about each. `roles` then
decides what they hold, `axes` gives each its time axis, `takes` parts or joins blocks, and `choice`
picks the channels.
"""

import errno
import importlib
import logging
import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

from bdx.core import units
from bdx.core.errors import BdxError, require
from bdx.core.recording import Recording, Track
from bdx.readers import formats, limits, rates
from bdx.readers.assemble import to_recording
from bdx.readers.columns import FileContents, NoSignalError

_log = logging.getLogger(__name__)


def read(
    path: str | PathLike[str],
    *,
    channels: Sequence[str] = (),
    sample_rate_hz: float | None = None,
    rpm: float | None = None,
    signal_unit: str | None = None,
    warn: bool = True,
) -> Recording:
    """Read a text, spreadsheet, MAT, HDF5, WAV, FLAC, TDMS, UFF, NumPy or Parquet file.

    Args:
        path: The file. Its content decides the format, whatever its name.
        channels: The names to keep, in order, or the name of a take. By default, every signal.
        sample_rate_hz: For a file that neither states its rate nor has a time axis.
        rpm: For a file that does not state the shaft's speed.
        signal_unit: Such as "g", for channels that state no unit, or one that is not known.
        warn: Whether to log the file's `doubts`.

    Raises:
        BdxError: If the file cannot be read rightly. The message names the cause and the cure.

    Example:
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = Path(folder, "pump.csv")
        ...     _ = path.write_text("t (ms),x (g),rpm\\n0,0.1,1500\\n1,-0.2,1500\\n2,0.3,1500\\n")
        ...     recording = read(path)
        >>> recording.channels, recording.units, recording.sample_rate_hz, recording.rpm
        (('x',), ('g',), 1000.0, 1500.0)
    """
    path = Path(path)
    try:
        contents = _read_contents(path)
    except BdxError as error:
        raise type(error)(f"{path}: {error}") from error.__cause__
    if isinstance(channels, str):
        channels = [channels]
    with np.errstate(all="ignore"):  # A file may hold any number, however large.
        recording = to_recording(contents, channels, str(path))
    recording = supply(recording, sample_rate_hz, rpm, signal_unit)
    if warn:
        for doubt in doubts(recording):
            _log.warning("%s: %s", path, doubt)
    return recording


def _read_contents(path: Path) -> FileContents:
    if path.is_dir():
        raise BdxError("it is a folder. Give one of the files in it.")
    if not path.is_file():
        raise BdxError("there is no such file. Check the path.")
    if not path.stat().st_size:
        raise BdxError("the file is empty. Export the recording again.")
    limits.require_size(path.stat().st_size)
    try:
        found = formats.detect(path)
    except OSError as error:
        raise BdxError(f"the file cannot be opened ({error.strerror}). Check its rights.") from None
    if found is None:
        raise BdxError(_unreadable(None))
    with warnings.catch_warnings(action="ignore"):  # The libraries' warnings are not for users.
        contents = _read_as(found, path)
    limits.require_columns(sum(not column.take for column in contents.columns))
    return contents


def _read_as(found: formats.Format, path: Path) -> FileContents:
    # Modules load on first use, since each brings its own heavy library.
    reader = importlib.import_module(f"bdx.readers.{found.module}")
    claimed = formats.by_suffix(path)
    is_only_text_by_content = found is formats.TEXT and claimed is not found
    try:
        contents = reader.read(path)
    except NoSignalError:
        if is_only_text_by_content:
            raise BdxError(_unreadable(claimed)) from None
        raise
    except (BdxError, KeyboardInterrupt, SystemExit):
        raise
    except MemoryError:
        raise BdxError("it needs more memory than is free. Split it up.") from None
    except BaseException as error:  # Libraries raise any error on damaged files, or even panic.
        if isinstance(error, OSError) and error.errno == errno.ENOSPC:
            raise BdxError("the temporary folder is full. Free some room there.") from None
        raise BdxError(_unreadable(found)) from error
    # The first bytes of another format may pass for a line of numbers.
    if is_only_text_by_content and all(len(column.values) < 4 for column in contents.columns):
        raise BdxError(_unreadable(claimed))
    return contents


def _unreadable(found: formats.Format | None) -> str:
    if found is None:
        return f"this file type is not read. Save the recording as {formats.TITLES}."
    return (
        f"the file cannot be read as {found.title}: it is damaged or cut short. Copy it again, or "
        "export it again."
    )


def doubts(recording: Recording) -> list[str]:
    """Return what a user must know before trusting a file, in words.

    >>> recording = Recording(np.zeros((9, 1)), 1000, ("x",), units=("furlong",))
    >>> doubts(recording)[0].split(",")[0]
    "The unit 'furlong' is not known"
    """
    unknown = dict.fromkeys(filter(units.is_unknown, recording.units))
    return [
        *recording.warnings,
        *(
            f"The unit {unit!r} is not known, so the values are not converted. Say which unit it "
            "is with --signal_unit."
            for unit in unknown
        ),
    ]


def supply(
    recording: Recording,
    sample_rate_hz: float | None,
    rpm: float | None,
    signal_unit: str | None = None,
) -> Recording:
    """Fill in what the recording leaves out. A value that contradicts it is reported, not used.

    Args:
        recording: As it was read, or as the caller built it.
        sample_rate_hz: The user's rate, or None.
        rpm: The shaft's speed as the user gives it, or None.
        signal_unit: The unit of the channels that state none that is known.

    Example:
        >>> bare = Recording(np.zeros((9, 1)), None, ("x",))
        >>> filled = supply(bare, sample_rate_hz=12_000, rpm=1750, signal_unit="g")
        >>> filled.sample_rate_hz, filled.rpm, filled.units
        (12000, 1750, ('g',))
    """
    require_facts(sample_rate_hz, rpm, signal_unit)
    if sample_rate_hz and yields_to(recording, sample_rate_hz):
        recording = with_rate(recording, sample_rate_hz, "the user (--sample_rate_hz)")
    for flag, given, stated, unit in (
        ("--sample_rate_hz", sample_rate_hz, recording.sample_rate_hz, "Hz"),
        ("--rpm", rpm, recording.rpm, "rpm"),
    ):
        if given and stated and not rates.agree(stated, given):
            message = "%s is at %g %s, which contradicts %s=%g. Its own value is used."
            _log.warning(message, recording.source, stated, unit, flag, given)
    if signal_unit:
        recording = _with_unit(recording, signal_unit)
    return replace(recording, rpm=recording.rpm or rpm)


def yields_to(recording: Recording, hz: float) -> bool:
    """Return whether the user's rate stands: the file's is missing, unsure, or that one rounded."""
    if not recording.sample_rate_hz or recording.sample_rate_source == rates.GUESSED:
        return True
    stated = rates.Rate(recording.sample_rate_hz, recording.sample_rate_source)
    is_rounded = 0 < abs(hz / stated.hz - 1) <= recording.sample_rate_precision
    return is_rounded or rates.is_in_smaller_unit(stated, hz)


def with_rate(recording: Recording, hz: float, source: str) -> Recording:
    """Return the recording at a rate that the user gives, which holds for its whole table."""

    def retimed(track: Track | None) -> Track | None:
        if track is None or track.sample_rate_hz != recording.sample_rate_hz:
            return track
        is_in_table = track.sample_rate_hz or len(track.values) == len(recording.signal)
        return replace(track, sample_rate_hz=hz) if is_in_table else track

    return replace(
        recording,
        sample_rate_hz=hz,
        sample_rate_source=source,
        sample_rate_precision=0.0,
        speed=retimed(recording.speed),
        tachometer=retimed(recording.tachometer),
    )


def require_facts(sample_rate_hz: float | None, rpm: float | None, signal_unit: str | None) -> None:
    """Refuse a rate, a speed or a unit that the user gives, unless it is possible.

    >>> require_facts(12_000, None, "g")
    """
    for flag, given in (("--sample_rate_hz", sample_rate_hz), ("--rpm", rpm)):
        require(given is None or 0 < given < math.inf, flag, given, "positive")
    require_unit("--signal_unit", signal_unit)


def require_unit(name: str, unit: str | None) -> None:
    """Refuse the setting `name` unless it is blank or a unit that is known.

    >>> require_unit("--signal_unit", "mm/s")
    """
    is_known = not unit or units.parse(unit) is not None
    require(is_known, name, unit, "a unit such as g, mg, m/s2, mm/s, in/s, um or V")


def _with_unit(recording: Recording, unit: str) -> Recording:
    stated = recording.units or ("",) * len(recording.channels)
    filled = tuple(known if units.parse(known) else unit for known in stated)
    if units.parse(unit) not in map(units.parse, filled):
        message = "%s is in %s, which contradicts the signal_unit %s. Its own unit is used."
        _log.warning(message, recording.source, stated[0], unit)
    return replace(recording, units=filled)
