"""`bdx inspect`."""

from collections.abc import Sequence
from pathlib import Path

from bdx import files
from bdx.cli import flags, output
from bdx.datasets.manifest import Entry
from bdx.experiments import inspection

_COLUMNS = ("units", "rms", "mean", "deviation", "peak", "crest_factor", "kurtosis")


def run(arguments: Sequence[str], started: float) -> None:
    """Describe one file."""
    values, _, positional = flags.parse(arguments, {"report": str, **flags.GIVEN})
    [file], report = flags.take(positional, "FILE"), flags.report(values)
    recording = flags.given(values).read(Entry(Path(file)))
    summary = inspection.inspect(recording)
    if report:
        from bdx.report.inspection import render

        files.write_atomically(report, render(recording, summary))
    if values["json"]:
        output.show_json(summary)
        return
    rate, source = summary["sample_rate_hz"], summary["sample_rate_source"]
    output.show(
        f"Samples: {summary['samples']}" + (f" ({summary['seconds']:.4g} s)" if rate else ""),
        f"Sample rate: {f'{rate:g} Hz, from {source}' if rate else source}",
        *([f"Speed: {summary['rpm']:g} rpm"] if summary["rpm"] else []),
    )
    rows = zip(summary["channels"], *(map(_cell, summary[name]) for name in _COLUMNS), strict=True)
    output.show_table(("channel", "unit", *_COLUMNS[1:]), rows)
    for warning in summary["warnings"]:
        output.show(f"Warning: {warning}")


def _cell(value: float | str | None) -> str:
    return f"{value:.4g}" if isinstance(value, float) else value or "-"
