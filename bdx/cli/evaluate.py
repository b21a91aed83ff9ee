"""`bdx evaluate`."""

from collections.abc import Sequence
from pathlib import Path

from bdx.cli import flags, output
from bdx.core import files
from bdx.core.errors import BdxError
from bdx.diagnosis import batch
from bdx.diagnosis.model import load
from bdx.readers import manifest

_FLAGS = {**dict.fromkeys(("data", "classes", "report"), str), "snr_db": float, **flags.GIVEN}


def run(arguments: Sequence[str], started: float) -> int:
    """Score a model. Return 2 if any file had to be left out."""
    values, _, positional = flags.parse(arguments, _FLAGS)
    folder, data = flags.take([*positional, *filter(None, [values["data"]])], "MODEL", "DATA")
    report, model, errors = flags.report(values), load(folder), list[str]()
    classes = manifest.classes(Path(values["classes"])) if values["classes"] else None

    def on_error(error: BdxError) -> None:
        errors.append(f"Left out of the figures: {error}")
        output.complain(error)

    options = flags.given(values), classes, values["snr_db"], values["seed"], on_error
    summary = batch.evaluate(model, manifest.entries(Path(data)), *options)
    if not summary:
        return 2
    output.tell(*summary["notes"])
    summary["notes"] += errors
    if report:
        from bdx.report import models

        files.write_atomically(report, models.evaluation(summary))
    if values["json"]:
        output.show_json(summary)
    else:
        _show(summary)
    return 2 * bool(errors)


def _show(summary: dict) -> None:
    if "detection_rate" in summary:
        output.show(
            f"Accuracy: {summary['accuracy']:.2%} of recordings",
            f"Faults flagged: {_percent(summary['detection_rate'])}; "
            f"false alarms: {_percent(summary['false_alarm_rate'])}",
        )
    else:
        output.show(
            f"Accuracy: {summary['accuracy']:.2%} of windows, {summary['recording_accuracy']:.2%} "
            "of recordings",
            f"Macro F1: {summary['macro_f1']:.3f}; kappa: {summary['kappa']:.3f}; "
            f"calibration error: {summary['calibration_error']:.1%}",
            f"Recordings that are wrong and not flagged: {_percent(summary['wrong_not_flagged'])}; "
            f"right ones that are flagged: {_percent(summary['right_flagged'])}",
        )
    rows = (
        (label, *(f"{own[name]:.1%}" for name in ("precision", "recall", "f1")), *counts)
        for label, counts in zip(summary["labels"], summary["confusion"], strict=True)
        if (own := summary["per_class"].get(label))
    )
    predicted = (f"as {label}" for label in summary["labels"])
    output.show_table(("class", "precision", "recall", "f1", *predicted), rows)


def _percent(share: float | None) -> str:
    return "not measured" if share is None else f"{share:.1%}"
