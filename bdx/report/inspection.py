"""The report of one recording."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bdx.core.recording import Recording, Track
from bdx.report import page, plots
from bdx.report.page import Picture, Table
from bdx.signal import spectra
from bdx.signal.statistics import STATISTICS

_MOST_CHANNELS = 12
_MOST_LEFT_OUT = 40
_MOST_SAMPLES = 2**21  # for the spectra
_FEWEST_SAMPLES = 32
_COLUMNS = 1500  # of a drawn waveform


def render(recording: Recording, summary: Mapping[str, Any]) -> str:
    """Return the page for a recording and what `inspect` found in it."""
    notes = list(summary["warnings"])
    sections: list[Picture | Table] = [_statistics(summary)]
    if left_out := [column for column in summary["columns"] if column["left_out"]]:
        rows = [
            (column["name"], column["role"], column["unit"] or "", column["left_out"])
            for column in left_out[:_MOST_LEFT_OUT]
        ]
        sections.append(Table("Left out", ("Column", "Role", "Unit", "Because"), rows))
    if recording.speed is not None:
        caption = f"From the column {recording.speed.name}."
        sections.append(Picture("Speed", caption, _speed(recording.speed), wide=True))
    caption = "The envelope is that of the band above an eighth of the sample rate."
    for place, name in enumerate(recording.channels[:_MOST_CHANNELS]):
        unit = summary["units"][place] or "value"
        figure = _channel(recording.signal[:, place], recording.sample_rate_hz, unit)
        sections.append(Picture(f"Channel {name}", caption, figure, wide=True))
    if len(recording.channels) > _MOST_CHANNELS:
        notes.append(f"{_MOST_CHANNELS} channels are plotted. Choose others with --channels.")
    if len(recording.signal) > _MOST_SAMPLES:
        notes.append(f"The spectra are those of the first {_MOST_SAMPLES:,} samples.")
    return page.render(recording.source, _headlines(recording), notes, sections)


def _headlines(recording: Recording) -> dict[str, str]:
    rate, start = recording.sample_rate_hz, recording.start_time
    headlines = {
        "channels": str(len(recording.channels)),
        "samples": f"{len(recording.signal):,}",
        f"rate: {recording.sample_rate_source}": f"{rate:g} Hz" if rate else "unknown",
    }
    if rate:
        headlines["length"] = f"{len(recording.signal) / rate:.4g} s"
    if recording.rpm:
        headlines["speed"] = f"{recording.rpm:.5g} rpm"
    if start:
        day = f"{start:%Y-%m-%d} " if isinstance(start, datetime) else ""
        headlines["start"] = f"{day}{start:%H:%M:%S %Z}"
    return headlines


def _statistics(summary: Mapping[str, Any]) -> Table:
    rows = [
        (name, summary["units"][place] or "", *(_cell(summary[key][place]) for key in STATISTICS))
        for place, name in enumerate(summary["channels"])
    ]
    header = ("Channel", "Unit", "RMS", "Mean", "Deviation", "Peak", "Crest factor", "Kurtosis")
    return Table("Statistics", header, rows)


def _cell(value: float | None) -> str:
    return "" if value is None else f"{value:.4g}"


@page.styled
def _speed(speed: Track) -> Figure:
    figure = Figure(figsize=(11.4, 2.2))
    axes = figure.add_subplot(xlabel="time (s)" if speed.sample_rate_hz else "sample", ylabel="rpm")
    axes.margins(x=0)
    axes.ticklabel_format(useOffset=False)
    places = np.flatnonzero(np.isfinite(speed.values))  # A speed is often logged in few rows.
    places = places[:: max(1, len(places) // _COLUMNS)]
    axes.plot(places / (speed.sample_rate_hz or 1), speed.values[places], lw=0.8)
    return figure


@page.styled
def _channel(values: np.ndarray, rate_hz: float | None, unit: str) -> Figure:
    time, frequency = ("time (s)", "Hz") if rate_hz else ("sample", "cycles per sample")
    rate = rate_hz or 1.0
    unit = plots.short(unit)
    figure = Figure(figsize=(11.4, 5.6))
    wave, lines, frames, envelope = figure.subplots(2, 2).ravel()
    for axes, title, x, y in (
        (wave, "Waveform", time, unit),
        (lines, "Spectrum", frequency, unit),
        (frames, "Spectrogram", time, frequency),
        (envelope, "Envelope spectrum", frequency, unit),
    ):
        axes.set(title=title, xlabel=x, ylabel=y)
        axes.margins(x=0)
    _draw_waveform(wave, values, rate)
    start = _without_gaps(values[:_MOST_SAMPLES])
    if start is None:
        for axes in (lines, frames, envelope):
            axes.remove()
        return figure

    hz, amplitude = spectra.spectrum(start, rate)
    lines.plot(hz[1:], amplitude[1:].clip(1e-7 * amplitude.max()), lw=0.6, rasterized=True)
    lines.set_yscale("log")
    lines.yaxis.set_major_formatter("{x:g}")
    lines.yaxis.set_minor_formatter("")

    decibels = spectra.spectrogram(start).astype(np.float32)
    low = max(np.percentile(decibels, 2), decibels.max() - 80)
    extent = (0, len(start) / rate, 0, rate / 2)
    image = frames.imshow(decibels, origin="lower", aspect="auto", extent=extent, vmin=low)
    figure.colorbar(image, ax=frames, label="dB", pad=0.01)

    hz, amplitude = spectra.envelope_spectrum(start, rate, (rate / 8, rate / 2))
    near = (hz > 0) & (hz <= (min(1000, rate / 8) if rate_hz else rate / 8))
    envelope.plot(hz[near], amplitude[near], lw=0.7, rasterized=True)
    return figure


def _draw_waveform(axes: Axes, values: np.ndarray, rate_hz: float) -> None:
    """The lowest and highest sample of each stretch keep every impact visible."""
    edges = np.unique(np.linspace(0, len(values), _COLUMNS + 1).astype(int))
    ends = []
    for stretch in np.split(values, edges[1:-1]):
        known = stretch[np.isfinite(stretch)]
        ends += [known.min(), known.max()] if len(known) else [np.nan, np.nan]
    axes.plot(edges[:-1].repeat(2) / rate_hz, ends, lw=0.6, rasterized=True)


def _without_gaps(values: np.ndarray) -> np.ndarray | None:
    """Return `[time]` with its mean in place of missing samples; None if it has no spectrum."""
    is_known = np.isfinite(values)
    known = values if is_known.all() else values[is_known]
    if len(known) < _FEWEST_SAMPLES or known.min() == known.max():
        return None
    return values if known is values else np.where(is_known, values, known.mean())
