"""What a file holds, and what is wrong with the measurement."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike

import numpy as np

from bdx import readers
from bdx.condition.machine import Machine
from bdx.core import files
from bdx.core.recording import FileColumn, Recording, Role
from bdx.core.results import Result
from bdx.signal import statistics
from bdx.signal.bearing import given_orders
from bdx.signal.statistics import Statistics

_STUCK = 256  # equal samples in a row


@dataclass(frozen=True, kw_only=True)
class InspectedColumn(Result):
    """One of a file's columns or arrays.

    Attributes:
        name: What `--channels` calls it.
        role: What it holds, such as "signal", "time" or "speed".
        unit: None where it is not known.
        sample_rate_hz: None where it is not known.
        left_out: Why it is no channel, or None if it is one.
    """

    name: str
    role: str
    unit: str | None
    sample_rate_hz: float | None
    left_out: str | None


@dataclass(frozen=True, kw_only=True)
class Inspection(Result):
    """What `inspect` found. It is also the dict that `bdx inspect --json` prints.

    `units` and the six statistics have one entry for each channel. None stands for what is not
    known, or not defined.

    Attributes:
        file: The recording's path or name.
        channels: Their names.
        units: Such as "g".
        samples: In each channel.
        sample_rate_hz: The rate.
        sample_rate_source: Where the rate comes from, in words.
        sample_rate_precision: The share by which the true rate may differ, since the file rounds.
        seconds: The length.
        start_time: When the first sample was taken, in ISO 8601.
        rpm: The shaft's speed, or its mean.
        rpm_range: The lowest and the highest speed, where the file logs it.
        rms: The root mean square, which includes the mean.
        mean: The offset.
        deviation: The standard deviation.
        peak: The largest distance from the mean.
        crest_factor: The peak over the deviation.
        kurtosis: 3 for Gaussian noise, and more where there are impacts.
        columns: Everything that the file holds.
        warnings: The flaws of the measurement and of the file, in words.
    """

    file: str
    channels: list[str]
    units: list[str | None]
    samples: int
    sample_rate_hz: float | None
    sample_rate_source: str
    sample_rate_precision: float | None
    seconds: float | None
    start_time: str | None
    rpm: float | None
    rpm_range: list[float] | None
    rms: list[float | None]
    mean: list[float | None]
    deviation: list[float | None]
    peak: list[float | None]
    crest_factor: list[float | None]
    kurtosis: list[float | None]
    columns: list[InspectedColumn]
    warnings: list[str]


def inspect(
    recording: Recording | str | PathLike[str],
    *,
    report: str | PathLike[str] | None = None,
    channels: Sequence[str] = (),
    sample_rate_hz: float | None = None,
    rpm: float | None = None,
    signal_unit: str | None = None,
    bearing: str | int | None = None,
    geometry: Sequence[float] | None = None,
    orders: Sequence[float] | None = None,
    teeth: Sequence[float] = (),
) -> Inspection:
    """Describe a recording, and warn of clipping, gaps and dead channels, as `bdx inspect` does.

    Args:
        recording: A recording, or a file.
        report: An HTML file to write, with each channel's waveform and spectra.
        channels: The channels to describe; all by default.
        sample_rate_hz: For a recording that does not state its rate.
        rpm: For a recording that does not state the shaft's speed.
        signal_unit: Such as "g", for a recording that states no unit.
        bearing, geometry, orders, teeth: As for `screen`. They give the page its lines.

    Example:
        >>> signal = np.stack([np.sin(np.arange(2000)), np.zeros(2000)], axis=1)
        >>> found = inspect(Recording(signal, sample_rate_hz=1000, channels=("x", "y")))
        >>> found.seconds, round(found.crest_factor[0], 2)
        (2.0, 1.41)
        >>> found["warnings"]
        ['Channel y is dead: it is flat.']
    """
    page = files.page_path(report)
    machine = Machine(given_orders(bearing, geometry, orders), tuple(teeth))
    if isinstance(recording, Recording):
        recording = recording.select(channels)
    else:
        # The reader's warnings are part of the result, so it need not log them.
        recording = readers.read(recording, channels=channels, warn=False)
    recording = readers.supply(recording, sample_rate_hz, rpm, signal_unit)
    inspection = _describe(recording)
    if page:
        from bdx.report.inspection import render  # Only a page needs Jinja.

        files.write_atomically(page, render(recording, inspection, machine.of(recording)))
    return inspection


def _describe(recording: Recording) -> Inspection:
    rate_hz = recording.sample_rate_hz
    units = recording.units or ("",) * len(recording.channels)
    by_channel = [statistics.describe(values) for values in recording.signal.T]
    return Inspection(
        file=recording.source,
        channels=list(recording.channels),
        units=[unit or None for unit in units],
        samples=len(recording.signal),
        sample_rate_hz=rate_hz,
        sample_rate_source=recording.sample_rate_source,
        sample_rate_precision=recording.sample_rate_precision if rate_hz else None,
        seconds=len(recording.signal) / rate_hz if rate_hz else None,
        start_time=recording.start_time.isoformat() if recording.start_time else None,
        rpm=recording.rpm,
        rpm_range=_speed_range(recording),
        rms=[figures.rms for figures in by_channel],
        mean=[figures.mean for figures in by_channel],
        deviation=[figures.deviation for figures in by_channel],
        peak=[figures.peak for figures in by_channel],
        crest_factor=[figures.crest_factor for figures in by_channel],
        kurtosis=[figures.kurtosis for figures in by_channel],
        columns=_columns(recording, dict(zip(recording.channels, units, strict=True))),
        warnings=_warnings(recording, by_channel),
    )


def _speed_range(recording: Recording) -> list[float] | None:
    if recording.speed is None:
        return None
    known = recording.speed.values[np.isfinite(recording.speed.values)]
    if not len(known):
        return None
    # float32 holds seven digits, and JSON would show its rounding in the further ones.
    return [float(f"{end:.7g}") for end in (known.min(), known.max())]


def _columns(recording: Recording, channel_units: Mapping[str, str]) -> list[InspectedColumn]:
    columns = recording.columns or [FileColumn(name, Role.SIGNAL) for name in recording.channels]
    inspected = []
    for column in columns:
        if column.name in channel_units and not column.left_out:
            unit = channel_units[column.name]
            rate_hz = recording.sample_rate_hz
            left_out = None
        else:
            unit = column.unit
            rate_hz = column.sample_rate_hz
            left_out = column.left_out or "it was not chosen"
        inspected.append(
            InspectedColumn(
                name=column.name,
                role=column.role.value,
                unit=unit or None,
                sample_rate_hz=rate_hz,
                left_out=left_out,
            )
        )
    return inspected


def _warnings(recording: Recording, by_channel: Sequence[Statistics]) -> list[str]:
    warnings = []
    for place, name in enumerate(recording.channels):
        flaws = _flaws(recording.signal[:, place], by_channel[place])
        warnings += [f"Channel {name} {flaw}" for flaw in flaws]
    if pauses := recording.pauses:
        count = "1 gap or restart" if len(pauses) == 1 else f"{len(pauses)} gaps or restarts"
        warnings.append(
            f"The time axis has {count}, the first before sample {pauses[0] + 1}. The pieces are "
            "read as one signal."
        )
    if not recording.sample_rate_hz:
        warnings.append("The file does not state its sample rate. Give it with --sample_rate_hz.")
    return [*warnings, *readers.doubts(recording)]


def _flaws(values: np.ndarray, figures: Statistics) -> list[str]:
    """Return what is wrong with `[time]`, each as the rest of a sentence about the channel."""
    if figures.mean is None:
        return ["is dead: it has no values."]
    if figures.kurtosis is None:
        return ["is dead: it is flat."]
    flaws = []
    missing, in_a_row = statistics.missing(values)
    if clipped := statistics.clipped(values):
        share = clipped / (len(values) - missing)
        flaws.append(f"is clipped: {clipped} samples ({share:.2%}) lie at a limit.")
    if missing:
        flaws.append(f"has gaps: it lacks {missing} of its values, up to {in_a_row} in a row.")
    repeats = statistics.longest_repeat(values)
    if repeats >= _STUCK:
        flaws.append(f"has a gap or is stuck: one value repeats for {repeats} samples.")
    return flaws
