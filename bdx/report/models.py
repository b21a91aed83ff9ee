"""The reports of training, evaluation and diagnosis."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bdx.core.verdicts import UNFAMILIAR
from bdx.pipeline.preprocessing import Preprocessing
from bdx.report import canvas, page, plots
from bdx.report.page import Picture, Table

if TYPE_CHECKING:
    from bdx.core.metrics import ConfusionSummary
    from bdx.diagnosis.figures import Evaluation, ScoredRecording, TrainingSummary
    from bdx.diagnosis.result import Diagnosis

_MOST_TIMELINES = 40
_MOST_MARKED_POINTS = 60  # on a curve of novelty
_MOST_NAMED_LABELS = 10  # beside a timeline
_LIMIT = "Above the dashed line is flagged."
# The shares that head an evaluation, by their keys, where it has them.
_EVALUATION_HEADLINES = {
    "recording_accuracy": "of recordings right",
    "detection_rate": "of faults flagged",
    "false_alarm_rate": "false alarms",
    "wrong_not_flagged": "wrong and not flagged",
    "right_flagged": "of right ones flagged",
    "calibration_error": "calibration error",
}


def class_table(summary: ConfusionSummary | TrainingSummary, *, counted: str = "Windows") -> Table:
    """Tabulate the per-class figures of `metrics.summarize`.

    Args:
        summary: Its `per_class` has the rows.
        counted: What the confusion matrix counted, as a heading.

    Example:
        >>> from bdx.core.metrics import summarize
        >>> class_table(summarize(np.array([[1, 1], [0, 2]]), ["good", "worn"])).rows[0]
        ('good', 2, '100.0%', '50.0%', '66.7%')
    """
    rows = []
    for label, figures in summary.per_class.items():
        shares = (f"{figures[name]:.1%}" for name in ("precision", "recall", "f1"))
        rows.append((label, figures["windows"], *shares))
    return Table("Classes", ("Class", counted, "Precision", "Recall", "F1"), rows)


def _confusion(summary: ConfusionSummary | TrainingSummary, caption: str) -> Picture:
    figure = plots.confusion_matrix(np.array(summary.confusion), summary.labels)
    return Picture("Confusion matrix", caption, figure)


def _headlines(summary: ConfusionSummary | TrainingSummary) -> dict[str, str]:
    return {"macro F1": f"{summary.macro_f1:.3f}", "Cohen's kappa": f"{summary.kappa:.3f}"}


def _interval(summary: TrainingSummary) -> dict[str, str]:
    low, high = summary.accuracy_interval
    return {"its 95% interval": f"{low:.1%} to {high:.1%}"}


def _expects(preprocessing: Preprocessing) -> Table:
    window_s = preprocessing.window / preprocessing.sample_rate_hz
    channels = zip(preprocessing.channels, preprocessing.units, strict=True)
    row = (
        ", ".join(f"{name} ({unit})" if unit else name for name, unit in channels),
        f"{preprocessing.sample_rate_hz:g} Hz or more",
        f"{preprocessing.window} samples, {window_s:.3g} s",
    )
    return Table("What the model expects", ("Channels", "Sample rate", "Window"), [row])


def training(
    summary: TrainingSummary, preprocessing: Preprocessing | None, curve: plots.Curve | None
) -> str:
    """Return a model's own page. `curve` is the validation accuracy by step.

    A model that judges by the bearing's lines alone has no `preprocessing` and no `curve`.
    """
    headlines = {
        f"accuracy on held-out {summary.split}": f"{summary.accuracy:.2%}",
        **_interval(summary),
        **_headlines(summary),
        "recordings": str(summary.recordings),
    }
    sections: list[Picture | Table]
    if preprocessing is None or curve is None:
        sections = [
            _confusion(summary, "The held-out stretches of all folds."),
            class_table(summary, counted="Stretches"),
        ]
    else:
        sections = [
            _confusion(summary, "The held-out windows of all folds; each class has about as many."),
            Picture(
                "The network's learning curve",
                "Of the first fold, on windows that it did not train on.",
                plots.accuracy_curves({"": curve}),
            ),
            class_table(summary),
            _expects(preprocessing),
        ]
    if summary.adaptation:
        rows = list(summary.adaptation["matched"].items())
        rows.append(("No label", summary.adaptation["unmatched"]))
        sections.append(Table("The new recordings", ("Matched with", "Recordings"), rows))
    settings = {"seed": summary.seed, **summary.config, **summary.chosen}
    title = f"Training with the method {summary.method}"
    return page.render(title, headlines, summary.notes, sections, settings)


def one_label(summary: TrainingSummary, preprocessing: Preprocessing, novelty: np.ndarray) -> str:
    """Return the page of a model of one class, with the `novelty` of all that was held out."""
    split = summary.split
    headlines = {f"of held-out {split} not flagged": f"{summary.accuracy:.2%}"}
    headlines |= _interval(summary)
    trend = _trend(novelty, f"held-out {split}, fold by fold")
    picture = Picture("Novelty when held out", _LIMIT, trend, wide=True)
    title = f"A model of what is {summary.labels[0]}"
    return page.render(title, headlines, summary.notes, [picture, _expects(preprocessing)])


def evaluation(summary: Evaluation) -> str:
    """Return the page of an evaluation."""
    is_detector = "detection_rate" in summary
    headlines = {} if is_detector else {"of windows right": f"{summary.accuracy:.1%}"}
    for key, name in _EVALUATION_HEADLINES.items():
        if summary.get(key) is not None:
            headlines[name] = f"{summary[key]:.1%}"
    notes = list(summary.notes)
    if summary.snr_db is not None:
        notes.append(f"White noise was added at {summary.snr_db:g} dB.")
    counted = "Recordings" if is_detector else "Windows"
    sections: list[Picture | Table] = [
        _confusion(summary, f"{counted}, by their true and their predicted class."),
        class_table(summary, counted=counted),
        _recordings_table(summary.recordings, is_detector=is_detector),
    ]
    return page.render("Evaluation", headlines | _headlines(summary), notes, sections)


def _recordings_table(recordings: Sequence[ScoredRecording], *, is_detector: bool) -> Table:
    def is_right(recording: ScoredRecording) -> bool:
        if is_detector:  # It should flag every label but its one.
            return recording.flagged == (recording.label != recording.predicted)
        return recording.label == recording.verdict

    rows = []
    for recording in sorted(recordings, key=is_right):
        verdict = _verdict(recording.verdict, recording.predicted)
        confidence = "" if is_detector else f"{recording.confidence:.1%}"
        novelty = f"{recording.novelty:.2f}"
        rows.append((recording.file, recording.label, verdict, confidence, novelty))
    header = ("File", "Label", "Verdict", "Confidence", "Novelty")
    return Table("Recordings", header, rows, "Those whose verdict is not the right one come first.")


def diagnoses(verdicts: Sequence[Diagnosis], notes: Sequence[str]) -> str:
    """Return the page of a batch of files: the trend, and each one's verdict over time."""
    rows = []
    for number, diagnosis in enumerate(verdicts, start=1):
        verdict = _verdict(diagnosis.verdict, diagnosis.label)
        has_confidence = len(diagnosis.probabilities) > 1 and not diagnosis.segments
        confidence = f"{diagnosis.confidence:.1%}" if has_confidence else ""
        rows.append((number, diagnosis.file, verdict, confidence, f"{diagnosis.novelty:.2f}"))
    sections: list[Picture | Table] = []
    if len(verdicts) > 1:
        figure = _trend(np.array([diagnosis.novelty for diagnosis in verdicts]), "file")
        sections.append(Picture("Novelty by file, in the order given", _LIMIT, figure, wide=True))
    sections.append(Table("Verdicts", ("", "File", "Verdict", "Confidence", "Novelty"), rows))
    for diagnosis in verdicts[:_MOST_TIMELINES]:
        caption = f"{diagnosis.basis} {diagnosis.reason} {'; '.join(diagnosis.details)}".strip()
        title = f"{diagnosis.file}: {_verdict(diagnosis.verdict, diagnosis.label)}"
        sections.append(Picture(title, caption, _timeline(diagnosis), wide=True))
    notes = list(notes)
    if len(verdicts) > _MOST_TIMELINES:
        notes.append(f"Only the first {_MOST_TIMELINES} files are plotted over time.")
    return page.render("Diagnosis", {}, notes, sections)


def _verdict(verdict: str, label: str) -> str:
    return f"{verdict}, closest to {label}" if verdict == UNFAMILIAR else verdict


def _draw_novelty(axes: Axes, x: np.ndarray, novelty: np.ndarray) -> None:
    axes.axhline(1, color="tab:red", linestyle="--", linewidth=1)
    marker = "o" if len(x) <= _MOST_MARKED_POINTS else ""
    axes.plot(x, novelty, color="0.2", linewidth=1, marker=marker, markersize=3)
    bottom = min(0.1, np.nanmin(novelty)) / 2
    if bottom == 0:  # which has no place on a logarithmic axis
        bottom = 0.01
    top = 3 * max(1, np.nanmax(novelty))
    axes.set(ylabel="novelty", yscale="log", ylim=(bottom, top))
    plots.label_as_decimals(axes.yaxis)


def _trend(novelty: np.ndarray, xlabel: str) -> Figure:
    figure = canvas.new_figure(width=canvas.FULL_WIDTH, height=2.6)
    axes = figure.add_subplot(xlabel=xlabel)
    axes.locator_params("x", integer=True)
    _draw_novelty(axes, np.arange(1, len(novelty) + 1), novelty)
    return figure


def _timeline(diagnosis: Diagnosis) -> Figure:
    """Plot the novelty over time, below the probabilities if there are several labels."""
    if len(diagnosis.probabilities) > 1:
        figure = canvas.new_figure(width=canvas.FULL_WIDTH, height=3.4)
        upper, lower = figure.subplots(nrows=2, sharex=True)
        _draw_probabilities(figure, upper, diagnosis)
    else:
        figure = canvas.new_figure(width=canvas.FULL_WIDTH, height=2)
        lower = figure.add_subplot()
    lower.set(xlabel="time (s)", xlim=(0, diagnosis.seconds))
    moments = len(diagnosis.trend)
    middles_s = (np.arange(moments) + 0.5) * diagnosis.seconds / moments
    _draw_novelty(lower, middles_s, diagnosis.trend)
    lower.axhline(diagnosis.novelty, color="tab:blue", linestyle=":", linewidth=1.2)
    lower.set_ylim(top=max(lower.get_ylim()[1], 3 * diagnosis.novelty))
    lower.set_title("The dotted line is the whole recording's novelty.", loc="right", fontsize=8)
    for segment in diagnosis.segments[1:]:
        for axes in figure.axes:
            axes.axvline(segment.start_s, color="0.2", linewidth=1)
    return figure


def _draw_probabilities(figure: Figure, axes: Axes, diagnosis: Diagnosis) -> None:
    labels = list(diagnosis.probabilities)
    edges_s = np.linspace(0, diagnosis.seconds, len(diagnosis.timeline) + 1)
    # The last step is drawn only if its value also stands at its end.
    shares = np.nan_to_num(np.vstack([diagnosis.timeline, diagnosis.timeline[-1:]])).T
    colours = [plots.colour(index) for index in range(len(labels))]
    bands = axes.stackplot(
        edges_s, shares, step="post", colors=colours, linewidth=0, rasterized=True
    )
    axes.set(ylabel="probability", ylim=(0, 1))
    named = np.sort(np.argsort(-shares.mean(1))[:_MOST_NAMED_LABELS])
    plots.legend(figure, [bands[index] for index in named], [labels[index] for index in named])
