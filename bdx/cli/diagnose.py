"""`bdx diagnose`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from bdx import files
from bdx.cli import flags, output
from bdx.datasets import manifest
from bdx.datasets.manifest import Entry
from bdx.errors import BdxError
from bdx.experiments import batch
from bdx.model import load

_FLAGS = {**dict.fromkeys(("data", "classes", "report"), str), **flags.GIVEN}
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
        verdicts.append(
            batch.Verdict(file, found if report else replace(found, timeline=np.empty(0)))
        )
        if not values["json"]:
            ranked = sorted(found.probabilities.items(), key=lambda item: -item[1])[:_SHOWN]
            output.show(f"{file}: {found.label} ({', '.join(f'{k} {p:.1%}' for k, p in ranked)})")
    if verdicts and report:
        from bdx.report import models

        files.write_atomically(report, models.diagnoses(verdicts, errors))
    if verdicts and values["json"]:
        shown = ("label", "confidence", "probabilities")
        output.show_json([{"file": f, **{k: getattr(d, k) for k in shown}} for f, d in verdicts])
    return 2 * bool(errors)
