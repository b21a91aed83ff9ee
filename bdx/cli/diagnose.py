"""`bdx diagnose`."""

from collections.abc import Sequence

from bdx import Diagnosis, diagnose
from bdx.cli import flags, output
from bdx.core.errors import BdxError
from bdx.core.verdicts import UNFAMILIAR

_FLAGS = {"data": str, "classes": str, "report": str, **flags.GIVEN, **flags.BEARING}
_LABELS_SHOWN = 3


def run(arguments: Sequence[str], started: float) -> int:
    """Diagnose every file, and return the exit status. A bad file does not stop the others."""
    values, _, positional = flags.parse(arguments, _FLAGS)
    fewest_arguments = 1 if values["data"] else 2
    if len(positional) < fewest_arguments:
        raise BdxError("Give the model and the recordings: bdx diagnose MODEL FILE...")
    model, *recordings = positional
    complaints = output.Complaints()
    results = diagnose(
        model,
        *recordings,
        data=flags.path(values["data"]),
        classes=flags.path(values["classes"]),
        report=values["report"],
        **flags.given(values)._asdict(),
        **flags.bearing(values),
        on_result=None if values["json"] else _show,
        on_error=complaints.add,
    )
    if results and values["json"]:
        output.show_json(results)
    return complaints.exit_status


def _show(result: Diagnosis) -> None:
    lines = [f"{result.file}: {_verdict(result)} ({_figures(result)})"]
    if result.basis:
        lines.append(f"  {result.basis}")
    if result.flagged:
        lines += [f"  {line}" for line in (result.reason, *result.details)]
    output.show(*lines)


def _verdict(result: Diagnosis) -> str:
    """Return the verdict, in capitals if it is no label."""
    if not result.flagged:
        return result.verdict
    if result.verdict == UNFAMILIAR:
        return f"{result.verdict.upper()}, closest to {result.label}"
    return result.verdict.upper()


def _figures(result: Diagnosis) -> str:
    """Return the probabilities of the likeliest labels, if there are several, and the novelty."""
    figures = []
    if len(result.probabilities) > 1:
        ranked = sorted(result.probabilities.items(), key=lambda item: item[1], reverse=True)
        figures = [f"{label} {probability:.1%}" for label, probability in ranked[:_LABELS_SHOWN]]
    figures.append(f"novelty {result.novelty:.2f}")
    return ", ".join(figures)
