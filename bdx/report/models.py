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


def training(summary: Mapping[str, Any], steps: Preprocessing, *curve: Sequence[float]) -> str:
    """Return a model's own page. `curve` is the steps, and the validation accuracy at each."""
    headlines = {f"accuracy on held-out {summary['split']}": f"{summary['accuracy']:.2%}"}
    headlines |= _headlines(summary) | {"recordings": str(summary["recordings"])}
    channels = zip(steps.channels, steps.units, strict=True)
    expects = (
        ", ".join(f"{name} ({unit})" if unit else name for name, unit in channels),
        f"{steps.sample_rate_hz:g} Hz or more",
        f"{steps.window} samples, {steps.window / steps.sample_rate_hz:.3g} s",
    )
    sections: list[Picture | Table] = [
        _confusion(summary, "Held-out windows; each class has about as many."),
        Picture(
            "The network's learning curve",
            "On blocks of time that were set aside in the training recordings.",
            plots.accuracy_curves({"": (curve[0], curve[1])}),
        ),
        class_table(summary),
        Table("What the model expects", ("Channels", "Sample rate", "Window"), [expects]),
    ]
    settings = {"seed": summary["seed"], **summary["config"], **summary["chosen"]}
    title = f"Training of a {summary['method']} model"
    return page.render(title, headlines, summary["notes"], sections, settings)


def evaluation(summary: Mapping[str, Any]) -> str:
    """Return the page of an evaluation."""
    headlines = {
        "of windows right": f"{summary['accuracy']:.2%}",
        "of recordings right": f"{summary['recording_accuracy']:.2%}",
        **_headlines(summary),
    }
    rows = [
        (row["file"], row["label"], row["predicted"], f"{row['confidence']:.1%}")
        for row in sorted(summary["recordings"], key=lambda row: row["label"] == row["predicted"])
    ]
    noise = summary["snr_db"] is not None and f"White noise was added at {summary['snr_db']:g} dB."
    sections: list[Picture | Table] = [
        _confusion(summary, "Consecutive windows of every recording."),
        class_table(summary),
        Table("Recordings", ("File", "Label", "Verdict", "Confidence"), rows, "Wrong ones first."),
    ]
    return page.render(
        "Evaluation", headlines, [*summary["notes"], *filter(None, [noise])], sections
    )


def diagnoses(verdicts: Sequence[tuple[str, Diagnosis]], errors: Sequence[str]) -> str:
    """Return the page of a batch of files, with each one's verdict over time."""
    rows = [
        (
            file,
            own.label,
            f"{own.confidence:.1%}",
            f"{own.votes[own.label]} of {sum(own.votes.values())}",
        )
        for file, own in verdicts
    ]
    pictures = [
        Picture(f"{file}: {own.label}", "Each label's probability over time.", _timeline(own), True)
        for file, own in verdicts[:_MOST_TIMELINES]
    ]
    notes = ["The verdict is always one of the model's labels, even for a fault that it never saw."]
    if len(verdicts) > _MOST_TIMELINES:
        notes.append(f"Only the first {_MOST_TIMELINES} files are plotted.")
    table = Table("Verdicts", ("File", "Verdict", "Confidence", "Windows that agree"), rows)
    return page.render("Diagnosis", {}, [*errors, *notes], [table, *pictures])


@page.styled
def _timeline(diagnosis: Diagnosis) -> Figure:
    figure = Figure(figsize=(11.4, 2.4))
    axes = figure.add_subplot(xlabel="time (s)", ylabel="probability")
    edges = np.linspace(0, diagnosis.seconds, len(diagnosis.timeline) + 1)
    shares = np.nan_to_num(np.vstack([diagnosis.timeline, diagnosis.timeline[-1:]])).T
    colours = [plots.colour(i) for i in range(len(shares))]
    bands = axes.stackplot(edges, shares, step="post", colors=colours, lw=0, rasterized=True)
    axes.set(xlim=(0, diagnosis.seconds), ylim=(0, 1))
    shown = np.sort(np.argsort(-shares.mean(1))[:10])
    plots.legend(figure, [bands[i] for i in shown], [[*diagnosis.probabilities][i] for i in shown])
    return figure
