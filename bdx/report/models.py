"""The reports of training, evaluation and diagnosis."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from bdx.datasets.preprocessing import Preprocessing
from bdx.model import Diagnosis
from bdx.report import page, plots
from bdx.report.page import Picture, Table

_MOST_TIMELINES = 40
_LIMIT = "Above the dashed line is unfamiliar."


def class_table(summary: Mapping[str, Any]) -> Table:
    """Tabulate the per-class figures of `metrics.summarize`."""
    rows = [
        (label, own["windows"], *(f"{own[name]:.1%}" for name in ("precision", "recall", "f1")))
        for label, own in summary["per_class"].items()
    ]
    return Table("Classes", ("Class", "Windows", "Precision", "Recall", "F1"), rows)


def _confusion(summary: Mapping[str, Any], caption: str) -> Picture:
    figure = plots.confusion_matrix(np.array(summary["confusion"]), summary["labels"])
    return Picture("Confusion matrix", caption, figure)


def _headlines(summary: Mapping[str, Any]) -> dict[str, str]:
    return {"macro F1": f"{summary['macro_f1']:.3f}", "Cohen's kappa": f"{summary['kappa']:.3f}"}


def _expects(steps: Preprocessing) -> Table:
    channels = zip(steps.channels, steps.units, strict=True)
    row = (
        ", ".join(f"{name} ({unit})" if unit else name for name, unit in channels),
        f"{steps.sample_rate_hz:g} Hz or more",
        f"{steps.window} samples, {steps.window / steps.sample_rate_hz:.3g} s",
    )
    return Table("What the model expects", ("Channels", "Sample rate", "Window"), [row])


def training(summary: Mapping[str, Any], steps: Preprocessing, curve: plots.Curve) -> str:
    """Return a model's own page. `curve` is the validation accuracy by step."""
    headlines = {f"accuracy on held-out {summary['split']}": f"{summary['accuracy']:.2%}"}
    headlines |= _headlines(summary) | {"recordings": str(summary["recordings"])}
    sections: list[Picture | Table] = [
        _confusion(summary, "Held-out windows; each class has about as many."),
        Picture(
            "The network's learning curve",
            "On blocks of time that were set aside in the training recordings.",
            plots.accuracy_curves({"": curve}),
        ),
        class_table(summary),
        _expects(steps),
    ]
    settings = {"seed": summary["seed"], **summary["config"], **summary["chosen"]}
    title = f"Training with the method {summary['method']}"
    return page.render(title, headlines, summary["notes"], sections, settings)


def baseline(summary: Mapping[str, Any], steps: Preprocessing, novelty: np.ndarray) -> str:
    """Return the page of a model of one class, with the `novelty` of its held-out stretches."""
    headlines = {"of held-out stretches not flagged": f"{summary['accuracy']:.2%}"}
    picture = Picture("Novelty of the held-out stretches", _LIMIT, _trend(novelty, "stretch"), True)
    title = f"A model of what is {summary['labels'][0]}"
    return page.render(title, headlines, summary["notes"], [picture, _expects(steps)])


def evaluation(summary: Mapping[str, Any]) -> str:
    """Return the page of an evaluation."""
    headlines = {
        "of windows right": f"{summary['accuracy']:.2%}",
        "of recordings right": f"{summary['recording_accuracy']:.2%}",
        **_headlines(summary),
        "calibration error": f"{summary['calibration_error']:.1%}",
    }
    rows = [
        (
            row["file"],
            row["label"],
            row["predicted"],
            f"{row['confidence']:.1%}",
            _flag(row["novelty"]),
        )
        for row in sorted(summary["recordings"], key=lambda row: row["label"] == row["predicted"])
    ]
    notes, header = list(summary["notes"]), ("File", "Label", "Verdict", "Confidence", "Novelty")
    if summary["snr_db"] is not None:
        notes.append(f"White noise was added at {summary['snr_db']:g} dB.")
    sections: list[Picture | Table] = [
        _confusion(summary, "Consecutive windows of every recording."),
        class_table(summary),
        Table("Recordings", header, rows, "Wrong ones first."),
    ]
    return page.render("Evaluation", headlines, notes, sections)


def diagnoses(verdicts: Sequence[tuple[str, Diagnosis]], errors: Sequence[str]) -> str:
    """Return the page of a batch of files: the trend, and each one's verdict over time."""
    rows = [
        (file, _verdict(own), f"{own.confidence:.1%}" * (len(own.votes) > 1), f"{own.novelty:.2f}")
        for file, own in verdicts
    ]
    header = ("", "File", "Verdict", "Confidence", "Novelty")
    sections: list[Picture | Table] = []
    if len(verdicts) > 1:
        figure = _trend(np.array([own.novelty for _, own in verdicts]), "file")
        sections.append(Picture("Novelty by file, in the order given", _LIMIT, figure, True))
    sections.append(Table("Verdicts", header, [(n, *row) for n, row in enumerate(rows, 1)]))
    sections += [
        Picture(f"{file}: {_verdict(own)}", "", _timeline(own), True)
        for file, own in verdicts[:_MOST_TIMELINES]
    ]
    notes = ["A verdict is the closest label. Do not trust it for a file that is unfamiliar."]
    if len(verdicts) > _MOST_TIMELINES:
        notes.append(f"Only the first {_MOST_TIMELINES} files are plotted over time.")
    return page.render("Diagnosis", {}, [*errors, *notes], sections)


def _verdict(diagnosis: Diagnosis) -> str:
    return f"{'unfamiliar, closest to ' * diagnosis.unfamiliar}{diagnosis.label}"


def _flag(novelty: float) -> str:
    return f"{novelty:.2f}{', unfamiliar' * (novelty > 1)}"


def _draw_novelty(axes: Any, x: np.ndarray, novelty: np.ndarray) -> None:
    axes.axhline(1, c="tab:red", ls="--", lw=1)
    axes.plot(x, novelty, c="0.2", lw=1, marker="o" * (len(x) <= 60), ms=3)
    axes.set(
        ylabel="novelty",
        yscale="log",
        ylim=(min(0.1, novelty.min()) / 2 or 0.01, 3 * max(1, novelty.max())),
    )
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter("")


@page.styled
def _trend(novelty: np.ndarray, xlabel: str) -> Figure:
    figure = Figure(figsize=(11.4, 2.6))
    axes = figure.add_subplot(xlabel=xlabel)
    axes.locator_params("x", integer=True)
    _draw_novelty(axes, np.arange(1, len(novelty) + 1), novelty)
    return figure


@page.styled
def _timeline(diagnosis: Diagnosis) -> Figure:
    labels, moments = list(diagnosis.probabilities), len(diagnosis.trend)
    figure = Figure(figsize=(11.4, 3.4 if len(labels) > 1 else 2))
    *upper, lower = figure.subplots(min(2, len(labels)), sharex=True, squeeze=False)[:, 0]
    lower.set(xlabel="time (s)", xlim=(0, diagnosis.seconds))
    _draw_novelty(lower, (np.arange(moments) + 0.5) * diagnosis.seconds / moments, diagnosis.trend)
    for axes in upper:
        edges = np.linspace(0, diagnosis.seconds, len(diagnosis.timeline) + 1)
        shares = np.nan_to_num(np.vstack([diagnosis.timeline, diagnosis.timeline[-1:]])).T
        colours = [plots.colour(i) for i in range(len(shares))]
        bands = axes.stackplot(edges, shares, step="post", colors=colours, lw=0, rasterized=True)
        axes.set(ylabel="probability", ylim=(0, 1))
        shown = np.sort(np.argsort(-shares.mean(1))[:10])
        plots.legend(figure, [bands[i] for i in shown], [labels[i] for i in shown])
    return figure
