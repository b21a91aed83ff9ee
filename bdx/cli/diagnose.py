"""`bdx diagnose`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from bdx.cli import flags, output
from bdx.core import files
from bdx.core.errors import BdxError
from bdx.core.verdicts import UNFAMILIAR
from bdx.diagnosis import batch
from bdx.diagnosis.model import load
from bdx.diagnosis.result import Diagnosis
from bdx.readers import manifest
from bdx.readers.manifest import Entry

_FLAGS = {**dict.fromkeys(("data", "classes", "report"), str), **flags.GIVEN}
_UNDRAWN: dict[str, Any] = dict.fromkeys(("timeline", "trend", "miscalibration"))
_SHOWN = 3  # probabilities on a line


def run(arguments: Sequence[str], started: float) -> int:
    """Diagnose every file. Return 2 if any could not be."""
    values, _, positional = flags.parse(arguments, _FLAGS)
    if len(positional) < 2 - bool(values["data"]):
        raise BdxError("Give the model and the recordings: bdx diagnose MODEL FILE...")
    report, model = flags.report(values), load(positional[0])
    classes = manifest.classes(Path(values["classes"])) if values["classes"] else None
    errors, verdicts = list[str](), list[batch.Verdict]()

    def on_error(error: BdxError) -> None:
        errors.append(str(error))
        output.complain(error)

    def entries() -> Iterator[Entry]:
        lists = [(Path(name), Path(name).is_dir()) for name in positional[1:]]
        for path, is_list in lists + [(Path(name), True) for name in [values["data"]] if name]:
            try:
                yield from manifest.entries(path, labelled=False) if is_list else [Entry(path)]
            except BdxError as error:
                on_error(error)

    for file, found in batch.diagnose(model, entries(), flags.given(values), classes, on_error):
        verdicts.append(batch.Verdict(file, found if report else replace(found, **_UNDRAWN)))
        if not values["json"]:
            output.show(f"{file}: {_in_words(found)}", *(f"  {line}" for line in _explained(found)))
    if not verdicts:
        return 2 * bool(errors)
    notes = batch.cautions(model, without_rpm=sum(found.rpm_missing for _, found in verdicts))
    output.tell(*notes)
    if report:
        from bdx.report import models

        files.write_atomically(report, models.diagnoses(verdicts, [*errors, *notes]))
    if values["json"]:
        output.show_json([{"file": file, **found.as_json()} for file, found in verdicts])
    return 2 * bool(errors)


def _in_words(found: Diagnosis) -> str:
    """Return the verdict, in capitals if it is no label, and the figures behind it."""
    ranked = sorted(found.probabilities.items(), key=lambda item: -item[1])[:_SHOWN]
    figures = [f"{label} {chance:.1%}" for label, chance in ranked if len(ranked) > 1]
    figures.append(f"novelty {found.novelty:.2f}")
    word = found.verdict.upper() if found.flagged else found.verdict
    if found.verdict == UNFAMILIAR and found.flagged:
        word += f", closest to {found.label}"
    return f"{word} ({', '.join(figures)})"


def _explained(found: Diagnosis) -> list[str]:
    if not found.flagged:
        return []
    return [found.reason, *found.details()]
