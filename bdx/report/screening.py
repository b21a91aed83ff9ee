"""The report of a screening."""

from typing import Any

from matplotlib.figure import Figure

from bdx.report import page, plots
from bdx.report.page import Picture, Table


def render(source: str, found: Any) -> str:
    """Return the page of a `Screening`, with the strongest evidence first."""
    ranked = sorted(found.scores, key=lambda fault: -found.scores[fault])
    rows = [
        (
            fault,
            f"{found.frequencies_hz[fault]:.2f}",
            f"{found.scores[fault]:.2f}",
            own.channel,
            "{:.0f} to {:.0f}".format(*own.band_hz),
            f"{own.slip - 1:+.2%}",
        )
        for fault, own in zip(ranked, map(found.evidence.get, ranked), strict=True)
    ]
    header = ("Fault", "Frequency (Hz)", "Score", "Channel", "Band (Hz)", "Slip")
    sections: list[Picture | Table] = [
        Table("Evidence", header, rows, "A score of 1 is enough for a verdict."),
        *(
            Picture(
                f"Envelope spectrum in the best band for the {fault} fault",
                "Lines mark three harmonics of each fault; those of this one are solid.",
                _spectrum(found, fault),
                wide=True,
            )
            for fault in ranked[:2]
        ),
    ]
    headlines = {"verdict": found.verdict, "rpm": f"{found.rpm:g}"}
    notes = ["A verdict of none means weak evidence, not a healthy bearing."] * (
        found.verdict == "none"
    )
    return page.render(f"Screening of {source}", headlines, notes, sections)


@page.styled
def _spectrum(found: Any, shown: str) -> Figure:
    own, figure = found.evidence[shown], Figure(figsize=(11.4, 3.2))
    axes = figure.add_subplot(xlabel="Hz", ylabel="amplitude over the noise floor")
    marks = []
    for index, (fault, hz) in enumerate(found.frequencies_hz.items()):
        style: Any = {"color": plots.colour(index), "ls": "-" if fault == shown else ":", "lw": 1.4}
        slip = own.slip if fault == shown else 1
        across = axes.get_xaxis_transform()
        marks.append(
            axes.vlines([n * hz * slip for n in (1, 2, 3)], 0, 1, transform=across, **style)
        )
    axes.plot(own.orders * found.rpm / 60, 10 ** (own.levels / 2), c="0.15", lw=0.7)
    axes.set(xlim=(0, 3.2 * max(found.frequencies_hz.values())), ylim=(0, None))
    plots.legend(figure, marks, list(found.frequencies_hz))
    return figure
