"""`bdx evaluate`."""

from collections.abc import Sequence

from bdx import evaluate
from bdx.cli import flags, output
from bdx.diagnosis.figures import ClassifierEvaluation, DetectorEvaluation, Evaluation

_FLAGS = {
    "data": str,
    "classes": str,
    "report": str,
    "snr_db": float,
    **flags.GIVEN,
    **flags.BEARING,
}


def run(arguments: Sequence[str], started: float) -> int:
    """Score a model, and return the exit status. A bad file is left out of the figures."""
    values, _, positional = flags.parse(arguments, _FLAGS)
    if values["data"]:
        positional.append(values["data"])
    model, data = flags.take(positional, "MODEL", "DATA")
    complaints = output.Complaints()
    figures = evaluate(
        model,
        data,
        classes=flags.path(values["classes"]),
        snr_db=values["snr_db"],
        report=values["report"],
        **flags.given(values)._asdict(),
        **flags.bearing(values),
        seed=values["seed"],
        on_error=complaints.add,
    )
    # The last notes repeat the errors, which are already printed.
    new_notes = len(figures.notes) - complaints.count
    output.tell(*figures.notes[:new_notes])
    if values["json"]:
        output.show_json(figures)
    else:
        _show_totals(figures)
        _show_classes(figures)
    return complaints.exit_status


def _show_totals(figures: Evaluation) -> None:
    if isinstance(figures, DetectorEvaluation):
        output.show(
            f"Accuracy: {figures.accuracy:.2%} of recordings",
            f"Faults flagged: {_percent(figures.detection_rate)}; "
            f"false alarms: {_percent(figures.false_alarm_rate)}",
        )
    elif isinstance(figures, ClassifierEvaluation):
        output.show(
            f"Accuracy: {figures.accuracy:.2%} of windows, {figures.recording_accuracy:.2%} "
            "of recordings",
            f"Macro F1: {figures.macro_f1:.3f}; kappa: {figures.kappa:.3f}; "
            f"calibration error: {figures.calibration_error:.1%}",
            f"Recordings that are wrong and not flagged: {_percent(figures.wrong_not_flagged)}; "
            f"right ones that are flagged: {_percent(figures.right_flagged)}",
        )


def _show_classes(figures: Evaluation) -> None:
    """Print each class's figures, and its row of the confusion matrix."""
    rows = []
    for label, counts in zip(figures.labels, figures.confusion, strict=True):
        if scores := figures.per_class.get(label):
            shares = map(_percent, (scores.precision, scores.recall, scores.f1))
            rows.append((label, *shares, *counts))
    predicted = [f"as {label}" for label in figures.labels]
    output.show_table(("class", "precision", "recall", "f1", *predicted), rows)


def _percent(share: float | None) -> str:
    return "not measured" if share is None else f"{share:.1%}"
