"""`bdx screen`."""

from collections.abc import Sequence
from pathlib import Path

from bdx.cli import flags, output
from bdx.condition import screening
from bdx.core import files
from bdx.core.errors import BdxError
from bdx.readers.manifest import Entry

_FLAGS = {**dict.fromkeys(("bearing", "geometry", "report"), str), **flags.GIVEN}


def run(arguments: Sequence[str], started: float) -> None:
    """Screen one file."""
    values, _, positional = flags.parse(arguments, _FLAGS)
    [file], report = flags.take(positional, "FILE"), flags.report(values)
    try:
        geometry = values["geometry"] and tuple(map(float, values["geometry"].split(",")))
    except ValueError:
        raise BdxError(
            "--geometry must be numbers with commas between, as in 9,7.94,39.04."
        ) from None
    recording = flags.given(values).read(Entry(Path(file)))
    found = screening.screen(recording, bearing=values["bearing"], geometry=geometry or None)
    if report:
        from bdx.report.screening import render

        files.write_atomically(report, render(recording.source, found))
    if values["json"]:
        output.show_json({name: value for name, value in vars(found).items() if name != "evidence"})
        return
    output.show(f"Verdict: {found.verdict}")
    rows = (
        (k, f"{found.frequencies_hz[k]:.2f}", f"{score:.2f}") for k, score in found.scores.items()
    )
    output.show_table(("fault", "Hz", "score (1 is enough)"), rows)
