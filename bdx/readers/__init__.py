"""A path in, a Recording out. Each file family has a module with `read(path) -> Table`."""

import importlib
import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from bdx.errors import BdxError, require
from bdx.readers import limits
from bdx.readers.table import same_stated_rate, to_recording, yields_to
from bdx.recording import Recording

# Modules load on first use, since each brings its own heavy library.
FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".txt", ".lvm"), "text"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), "sheets"),
    **dict.fromkeys((".npy", ".npz"), "npy"),
    **dict.fromkeys((".uff", ".unv", ".uff58"), "uff"),
    **{f".{name}": name for name in ("mat", "wav", "tdms", "parquet")},
}
_log = logging.getLogger(__name__)


def read(
    path: str | PathLike[str],
    *,
    channels: Sequence[str] = (),
    sample_rate_hz: float | None = None,
    rpm: float | None = None,
) -> Recording:
    """Read a text, spreadsheet, MAT, WAV, TDMS, UFF, NumPy or Parquet file.

    Args:
        path: The file.
        channels: The names to keep, in order. By default, all but time axes and counters.
        sample_rate_hz: For a file that neither states its rate nor has a time axis.
        rpm: For a file that does not state the shaft's speed.
    """
    path = Path(path)
    if not path.is_file():
        raise BdxError(f"{path}: there is no such file. Check the path.")
    if path.suffix.lower() not in FORMATS:
        raise BdxError(f"{path}: this file type is not read. Save it as {', '.join(FORMATS)}.")
    if not path.stat().st_size:
        raise BdxError(f"{path}: the file is empty. Export the recording again.")
    try:
        limits.require_size(path.stat().st_size)
        reader = importlib.import_module(f"bdx.readers.{FORMATS[path.suffix.lower()]}")
        table = reader.read(path)
        limits.require_columns(len(table.columns))
    except BdxError as error:
        raise BdxError(f"{path}: {error}") from None
    except MemoryError:
        raise BdxError(f"{path}: it needs more memory than is free. Split it up.") from None
    except Exception as error:  # The libraries raise every kind of error on damaged files.
        raise BdxError(
            f"{path}: the file cannot be read ({str(error).strip() or type(error).__name__}). "
            "Check that it is whole and readable, or export it again."
        ) from error
    channels = [channels] if isinstance(channels, str) else channels
    return supply(to_recording(table, channels, str(path)), sample_rate_hz, rpm)


def supply(recording: Recording, sample_rate_hz: float | None, rpm: float | None) -> Recording:
    """Fill in what the recording leaves out. A value that contradicts it is reported, not used."""
    for flag, given in (("--sample_rate_hz", sample_rate_hz), ("--rpm", rpm)):
        require(given is None or 0 < given < math.inf, flag, given, "positive")
    if sample_rate_hz and yields_to(recording, sample_rate_hz):
        source = "the user (--sample_rate_hz)"
        recording = replace(recording, sample_rate_hz=sample_rate_hz, sample_rate_source=source)
    for flag, given, own, unit in (
        ("--sample_rate_hz", sample_rate_hz, recording.sample_rate_hz, "Hz"),
        ("--rpm", rpm, recording.rpm, "rpm"),
    ):
        if given and own and not same_stated_rate(own, given):
            message = "%s is at %g %s, which contradicts %s=%g. Its own value is used."
            _log.warning(message, recording.source, own, unit, flag, given)
    return replace(recording, rpm=recording.rpm or rpm)
