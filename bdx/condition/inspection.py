"""What a file holds, and what is wrong with the measurement."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

import numpy as np

from bdx import readers
from bdx.core.recording import FileColumn, Recording, Role
from bdx.signal import statistics

_STUCK = 256  # equal samples in a row


def inspect(
    recording: Recording | str | PathLike[str],
    *,
    channels: Sequence[str] = (),
    sample_rate_hz: float | None = None,
    rpm: float | None = None,
    signal_unit: str | None = None,
) -> dict[str, Any]:
    """Return a recording's channels, rate, length and statistics, and `warnings` in words.

    Each statistic is a list with one value per channel. `columns` lists all that the file holds,
    each with its `role`, and with the reason if it is `left_out`. See `read` for the keywords.
    """
    if not isinstance(recording, Recording):
        recording = readers.read(recording, channels=channels, warn=False)
    else:
        recording = recording.select(channels)
    recording = readers.supply(recording, sample_rate_hz, rpm, signal_unit)
    rate, start = recording.sample_rate_hz, recording.start_time
    units = recording.units or ("",) * len(recording.channels)
    described = [statistics.describe(values) for values in recording.signal.T]
    return {
        "file": recording.source,
        "channels": list(recording.channels),
        "units": [unit or None for unit in units],
        "samples": len(recording.signal),
        "sample_rate_hz": rate,
        "sample_rate_source": recording.sample_rate_source,
        "sample_rate_precision": recording.sample_rate_precision if rate else None,
        "seconds": len(recording.signal) / rate if rate else None,
        "start_time": start.isoformat() if start else None,
        "rpm": recording.rpm,
        "rpm_range": _speed_range(recording),
        **{name: [figures[name] for figures in described] for name in statistics.STATISTICS},
        "columns": _columns(recording, dict(zip(recording.channels, units, strict=True))),
        "warnings": _warnings(recording, described),
    }


def _speed_range(recording: Recording) -> list[float] | None:
    if recording.speed is None:
        return None
    known = recording.speed.values[np.isfinite(recording.speed.values)]
    return [float(f"{end:.7g}") for end in (known.min(), known.max())] if len(known) else None


def _columns(recording: Recording, channel_units: dict[str, str]) -> list[dict[str, Any]]:
    columns = recording.columns or [FileColumn(name, Role.SIGNAL) for name in recording.channels]
    described = []
    for column in columns:
        is_channel = not column.left_out and column.name in channel_units
        unit = channel_units[column.name] if is_channel else column.unit
        described.append(
            {
                "name": column.name,
                "role": column.role.value,
                "unit": unit or None,
                "sample_rate_hz": recording.sample_rate_hz if is_channel else column.sample_rate_hz,
                "left_out": None if is_channel else column.left_out or "it was not chosen",
            }
        )
    return described


def _warnings(recording: Recording, described: Sequence[dict[str, float | None]]) -> list[str]:
    warnings = []
    for name, values, figures in zip(
        recording.channels, recording.signal.T, described, strict=True
    ):
        warnings += [f"Channel {name} {flaw}" for flaw in _flaws(values, figures)]
    if pauses := recording.pauses:
        count = "1 gap or restart" if len(pauses) == 1 else f"{len(pauses)} gaps or restarts"
        warnings.append(
            f"The time axis has {count}, the first before sample {pauses[0] + 1}. The pieces are "
            "read as one signal."
        )
    if not recording.sample_rate_hz:
        warnings.append("The file does not state its sample rate. Give it with --sample_rate_hz.")
    return [*warnings, *readers.doubts(recording)]


def _flaws(values: np.ndarray, figures: dict[str, float | None]) -> list[str]:
    if figures["mean"] is None:
        return ["is dead: it has no values."]
    if figures["kurtosis"] is None:
        return ["is dead: it is flat."]
    flaws = []
    missing, in_a_row = statistics.missing(values)
    if count := statistics.clipped(values):
        share = count / (len(values) - missing)
        flaws.append(f"is clipped: {count} samples ({share:.2%}) lie at a limit.")
    if missing:
        flaws.append(f"has gaps: it lacks {missing} of its values, up to {in_a_row} in a row.")
    if (run := statistics.longest_repeat(values)) >= _STUCK:
        flaws.append(f"has a gap or is stuck: one value repeats for {run} samples.")
    return flaws
