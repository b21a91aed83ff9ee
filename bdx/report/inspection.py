"""The report of one recording."""

import math
from datetime import datetime
from typing import TYPE_CHECKING

import numpy as np

from bdx.core.recording import Recording, Track
from bdx.report import page
from bdx.report.combs import machine_combs
from bdx.report.page import Facts, Section, Table
from bdx.report.viewer import FREQUENCY, Axis, Chart, Image, Trace, View, Viewer
from bdx.signal import spectra
from bdx.signal.statistics import STATISTICS

if TYPE_CHECKING:
    from bdx.condition.inspection import Inspection
    from bdx.condition.machine import Machine

_MOST_CHANNELS = 64
_MOST_LEFT_OUT = 40
_MOST_SAMPLES = 2**21  # of one channel, for the spectra
_MOST_VALUES = 2**25  # of all channels, for the spectra
_FEWEST_SAMPLES = 32
_FRAME_SECONDS = 4  # at least, which gives lines 0.25 Hz apart
_FRAME_SAMPLES = (2**13, 2**17)  # the fewest and the most
_HIGHEST_ENVELOPE_HZ = 1000  # unless the bearing's harmonics lie higher
_ENVELOPE_HARMONICS = 4.5  # leave room for the sidebands of the fourth
_SPECTROGRAM_DB = 80  # from its brightest colour to its darkest


def render(recording: Recording, found: "Inspection", machine: "Machine") -> str:
    """Return the HTML page of a recording, with each channel's charts and its statistics.

    Args:
        recording: The recording.
        found: What `inspect` returned for it.
        machine: Its bearing and gears, as far as they are known.
    """
    notes = list(found.warnings)
    if len(recording.channels) > _MOST_CHANNELS:
        notes.append(f"{_MOST_CHANNELS} channels are plotted. Choose others with --channels.")
    sections: list[Section] = [_viewer(recording, found, machine)]
    if recording.sample_rate_hz and not machine.orders:
        hint = "For the lines of a bearing's faults, give --bearing, --geometry or --orders."
        sections.append(Facts({}, notes=[hint]))
    sections.append(_statistics(found))
    if left_out := [column for column in found.columns if column.left_out]:
        rows = [
            (column.name, column.role, column.unit or "", str(column.left_out))
            for column in left_out[:_MOST_LEFT_OUT]
        ]
        sections.append(Table("Left out", ("Column", "Role", "Unit", "Because"), rows))
    return page.render(recording.source, _headlines(recording), notes, sections)


def _headlines(recording: Recording) -> dict[str, str]:
    rate = recording.sample_rate_hz
    headlines = {
        "channels": str(len(recording.channels)),
        "samples": f"{len(recording.signal):,}",
        f"rate: {recording.sample_rate_source}": f"{rate:g} Hz" if rate else "unknown",
    }
    if rate:
        headlines["length"] = f"{len(recording.signal) / rate:.4g} s"
    if recording.rpm:
        headlines["speed"] = f"{recording.rpm:.5g} rpm"
    if start := recording.start_time:
        day = f"{start:%Y-%m-%d} " if isinstance(start, datetime) else ""
        headlines["start"] = f"{day}{start:%H:%M:%S %Z}"
    return headlines


def _statistics(found: "Inspection") -> Table:
    rows = []
    for place, name in enumerate(found.channels):
        figures = [_cell(found[statistic][place]) for statistic in STATISTICS]
        rows.append((name, found.units[place] or "", *figures))
    header = ("Channel", "Unit", "RMS", "Mean", "Deviation", "Peak", "Crest factor", "Kurtosis")
    return Table("Statistics", header, rows)


def _cell(value: float | None) -> str:
    return "" if value is None else f"{value:.4g}"


def _viewer(recording: Recording, found: "Inspection", machine: "Machine") -> Viewer:
    rate_hz = recording.sample_rate_hz
    shaft_hz = recording.rpm / 60 if recording.rpm else None
    faults = machine.orders or {}
    highest_fault_hz = max(faults.values(), default=0) * (shaft_hz or 0)
    envelope_hz = max(_HIGHEST_ENVELOPE_HZ, _ENVELOPE_HARMONICS * highest_fault_hz)
    names = recording.channels[:_MOST_CHANNELS]
    samples = min(_MOST_SAMPLES, _MOST_VALUES // len(names))
    views = []
    for place, name in enumerate(names):
        values = recording.signal[:, place]
        unit = found.units[place] or ""
        waveform = Trace(values, step=1 / (rate_hz or 1))
        charts = [Chart("Waveform", x=_time_axis(rate_hz), y=Axis(unit), traces=[waveform])]
        charts += _spectra(values, rate_hz, unit, samples=samples, envelope_hz=envelope_hz)
        views.append(View(name, charts))
    common = [] if recording.speed is None else [_speed(recording.speed)]
    if not rate_hz:
        return Viewer(views, common=common)
    combs = machine_combs(
        faults, shafts=machine.shafts, meshes=machine.meshes, switched_on=("inner", "outer")
    )
    return Viewer(views, shaft_hz=shaft_hz, combs=combs, common=common)


def _time_axis(rate_hz: float | None) -> Axis:
    return Axis("s" if rate_hz else "samples", quantity="time")


def _speed(speed: Track) -> Chart:
    # A speed is often logged in few rows.
    trace = Trace(speed.values, step=1 / (speed.sample_rate_hz or 1), joins_gaps=True)
    time = _time_axis(speed.sample_rate_hz)
    caption = f"From the column {speed.name}."
    return Chart("Speed", x=time, y=Axis("rpm"), traces=[trace], caption=caption)


def _spectra(
    values: np.ndarray, rate_hz: float | None, unit: str, *, samples: int, envelope_hz: float
) -> list[Chart]:
    """Return the spectrum, the envelope spectrum and the spectrogram of the first `samples`."""
    beginning = _without_gaps(values[:samples])
    if beginning is None:
        return []
    rate = rate_hz or 1.0
    frequency = FREQUENCY if rate_hz else Axis("cycles per sample", "frequency")
    amplitude = Axis(unit, "amplitude")
    span = ""
    if len(values) > samples:
        span = f"From the first {samples / rate:.6g} {_time_axis(rate_hz).label}. "
    size = int(np.clip(2 ** math.ceil(math.log2(_FRAME_SECONDS * rate)), *_FRAME_SAMPLES))

    hz, amplitudes = spectra.spectrum(beginning, rate, size)
    spectrum = Chart(
        "Spectrum",
        x=frequency,
        y=amplitude,
        traces=[Trace(amplitudes.astype(np.float32), step=hz[1])],
        caption=f"{span}Peak amplitudes, in lines {hz[1]:.3g} {frequency.label} apart.",
    )
    hz, amplitudes = spectra.envelope_spectrum(beginning, rate, (rate / 8, rate / 2), size)
    shown = amplitudes[hz <= min(envelope_hz, rate / 4)]
    envelope = Chart(
        "Envelope spectrum",
        x=frequency,
        y=amplitude,
        traces=[Trace(shown.astype(np.float32), step=hz[1])],
        caption=f"{span}Of the band from {rate / 8:g} to {rate / 2:g} {frequency.label}.",
    )
    image = _spectrogram(beginning, rate)
    spectrogram = Chart(
        "Spectrogram", x=_time_axis(rate_hz), y=frequency, image=image, caption=span
    )
    return [spectrum, envelope, spectrogram]


def _spectrogram(values: np.ndarray, rate: float) -> Image:
    decibels = spectra.spectrogram(values).astype(np.float32)
    rows, columns = decibels.shape
    brightest = float(decibels.max())
    darkest = max(float(np.percentile(decibels, 2)), brightest - _SPECTROGRAM_DB)
    return Image(
        decibels,
        x=(np.arange(columns) + 0.5) * len(values) / rate / columns,
        y=np.linspace(0, rate / 2, rows),
        label="dB",
        colour_range=(darkest, brightest),
    )


def _without_gaps(values: np.ndarray) -> np.ndarray | None:
    """Return `[time]` with its mean in place of missing samples; None if it has no spectrum."""
    is_known = np.isfinite(values)
    is_whole = is_known.all()
    known = values if is_whole else values[is_known]
    if len(known) < _FEWEST_SAMPLES or known.min() == known.max():
        return None
    return values if is_whole else np.where(is_known, values, known.mean())
