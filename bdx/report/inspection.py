"""The report of one recording."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from bdx.recording import Recording
from bdx.report import page, plots
from bdx.report.page import Picture, Table
from bdx.signal import spectra

_STATISTICS = ("rms", "mean", "deviation", "peak", "crest_factor", "kurtosis")
_MOST_CHANNELS = 12
_MOST_SAMPLES = 2**21  # for the spectra
_FEWEST_SAMPLES = 32
_COLUMNS = 1500  # of a drawn waveform


def render(recording: Recording, summary: Mapping[str, Any]) -> str:
    """Return the page for a recording and what `inspect` found in it."""
    rate, notes = recording.sample_rate_hz, list(summary["warnings"])
    headlines = {
        "channels": str(len(recording.channels)),
        "samples": f"{summary['samples']:,}",
        f"rate: {summary['sample_rate_source']}": f"{rate:g} Hz" if rate else "unknown",
    }
    if rate:
        headlines["length"] = f"{summary['seconds']:.4g} s"
    rows = [
        (name, summary["units"][i] or "", *(_cell(summary[key][i]) for key in _STATISTICS))
        for i, name in enumerate(recording.channels)
    ]
    header = ("Channel", "Unit", "RMS", "Mean", "Deviation", "Peak", "Crest factor", "Kurtosis")
    caption = "The envelope is that of the band above an eighth of the sample rate."
    pictures = [
        Picture(f"Channel {name}", caption, _channel(values, rate, unit or "value"), wide=True)
        for name, values, unit, _ in zip(
            recording.channels,
            recording.signal.T,
            summary["units"],
            range(_MOST_CHANNELS),
            strict=False,
        )
    ]
    if len(recording.channels) > _MOST_CHANNELS:
        notes.append(f"{_MOST_CHANNELS} channels are plotted. Choose others with --channels.")
    if len(recording.signal) > _MOST_SAMPLES:
        notes.append(f"The spectra are those of the first {_MOST_SAMPLES:,} samples.")
    sections: list[Picture | Table] = [Table("Statistics", header, rows), *pictures]
    return page.render(recording.source, headlines, notes, sections)


def _cell(value: float | None) -> str:
    return "" if value is None else f"{value:.4g}"


@page.styled
def _channel(values: np.ndarray, rate_hz: float | None, unit: str) -> Figure:
    time, frequency = ("time (s)", "Hz") if rate_hz else ("sample", "cycles per sample")
    rate, unit, known = rate_hz or 1.0, plots.short(unit), np.isfinite(values)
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
    # The lowest and highest sample of each stretch keep every impact visible.
    starts = np.unique(np.linspace(0, len(values), _COLUMNS, endpoint=False).astype(int))
    shown = np.where(known, values, np.nan)
    ends = np.stack([end.reduceat(shown, starts) for end in (np.fmin, np.fmax)], axis=1)
    wave.plot(starts.repeat(2) / rate, ends.ravel(), lw=0.6, rasterized=True)
    if known.sum() < _FEWEST_SAMPLES or not np.ptp(values[known]):
        for axes in (lines, frames, envelope):
            axes.remove()
        return figure

    values = np.where(known, values - values[known].mean(), 0)[:_MOST_SAMPLES]
    hz, amplitude = spectra.spectrum(values, rate)
    lines.plot(hz[1:], amplitude[1:].clip(1e-7 * amplitude.max()), lw=0.6, rasterized=True)
    lines.set_yscale("log")
    lines.yaxis.set_major_formatter("{x:g}")
    lines.yaxis.set_minor_formatter("")
    decibels, extent = spectra.spectrogram(values), (0, len(values) / rate, 0, rate / 2)
    low = max(np.percentile(decibels, 2), decibels.max() - 80)
    image = frames.imshow(decibels, origin="lower", aspect="auto", extent=extent, vmin=low)
    figure.colorbar(image, ax=frames, label="dB", pad=0.01)
    hz, amplitude = spectra.spectrum(
        spectra.envelope(values, rate, (rate / 8, rate / 2)), rate, 2**16
    )
    near = (hz > 0) & (hz <= (min(1000, rate / 8) if rate_hz else rate / 8))
    envelope.plot(hz[near], amplitude[near], lw=0.7, rasterized=True)
    return figure
