"""The report of a screening."""

from typing import TYPE_CHECKING

from matplotlib.figure import Figure

from bdx.report import canvas, page, plots
from bdx.report.page import Picture, Table

if TYPE_CHECKING:
    from bdx.condition.findings import Screening

_PLOTTED_FAULTS = 2
_HARMONICS = (1, 2, 3)


def render(source: str, found: "Screening") -> str:
    """Return the HTML page of a screening, with the strongest evidence first.

    Args:
        source: What to call the recording.
        found: What `screen` returned for it.
    """
    ranked = sorted(found.envelopes, key=lambda fault: -found.scores[fault])
    header = ("Fault", "Frequency (Hz)", "Score", "Channel", "Band (Hz)")
    rows = [_row(found, fault) for fault in ranked]
    sections: list[Picture | Table] = [
        Table("Evidence", header, rows, "A score of 1 is enough for a verdict.")
    ]
    caption = "Lines mark three harmonics of each fault; those of this one are solid."
    for fault in ranked[:_PLOTTED_FAULTS]:
        title = f"Envelope spectrum in the best band for the {fault} fault"
        sections.append(Picture(title, caption, _spectrum(found, fault), wide=True))
    headlines = {"verdict": found.verdict, "rpm": f"{found.rpm:g}"}
    notes = [*(finding.evidence for finding in found.findings), *found.notes]
    return page.render(f"Screening of {source}", headlines, notes, sections)


def _row(found: "Screening", fault: str) -> tuple[str, ...]:
    channel, envelope = found.envelopes[fault]
    lowest_hz, highest_hz = envelope.band_hz
    return (
        fault,
        f"{found.frequencies_hz[fault]:.2f}" if fault in found.frequencies_hz else "-",
        f"{found.scores[fault]:.2f}",
        channel,
        f"{lowest_hz:.0f} to {highest_hz:.0f}",
    )


def _spectrum(found: "Screening", shown: str) -> Figure:
    """Draw the envelope spectrum in which the fault `shown` is strongest."""
    _, envelope = found.envelopes[shown]
    figure = canvas.new_figure(width=canvas.FULL_WIDTH, height=3.2)
    axes = figure.add_subplot(xlabel="Hz", ylabel="amplitude over the noise floor")
    marks = []
    for index, (fault, hz) in enumerate(found.frequencies_hz.items()):
        lines = axes.vlines(
            [harmonic * hz for harmonic in _HARMONICS],
            ymin=0,
            ymax=1,
            transform=axes.get_xaxis_transform(),
            color=plots.colour(index),
            linestyle="-" if fault == shown else ":",
            linewidth=1.4,
        )
        marks.append(lines)
    axes.plot(envelope.hz, envelope.amplitudes / envelope.floor, color="0.15", linewidth=0.7)
    axes.set(xlim=(0, envelope.hz[-1]), ylim=(0, None))
    if marks:
        plots.legend(figure, marks, list(found.frequencies_hz))
    return figure
