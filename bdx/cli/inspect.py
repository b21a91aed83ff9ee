"""`bdx inspect`."""

from collections.abc import Mapping, Sequence
from typing import Any

from bdx import readers
from bdx.cli import flags, output
from bdx.condition import inspection
from bdx.core import files
from bdx.signal.statistics import STATISTICS

_MOST_LEFT_OUT = 40  # rows


def run(arguments: Sequence[str], started: float) -> None:
    """Describe one file."""
    values, _, positional = flags.parse(arguments, {"report": str, **flags.GIVEN})
    [file] = flags.take(positional, "FILE")
    report = flags.report(values)
    # The file's doubts are part of the result.
    recording = readers.read(file, **flags.given(values)._asdict(), warn=False)
    summary = inspection.inspect(recording)
    if report:
        from bdx.report.inspection import render

        files.write_atomically(report, render(recording, summary))
    if values["json"]:
        output.show_json(summary)
        return
    output.show(*_facts(summary), "")
    _show_channels(summary)
    _show_left_out([column for column in summary["columns"] if column["left_out"]])
    if summary["warnings"]:
        output.show("", *(f"Warning: {warning}" for warning in summary["warnings"]))


def _facts(summary: Mapping[str, Any]) -> list[str]:
    rate, source = summary["sample_rate_hz"], summary["sample_rate_source"]
    if rate:
        precision = summary["sample_rate_precision"]
        doubt = f" ±{precision:.2%}" if precision >= 1e-4 else ""
        lines = [
            f"Samples: {summary['samples']} ({summary['seconds']:.4g} s)",
            f"Sample rate: {rate:g} Hz{doubt}, from {source}",
        ]
    else:
        lines = [f"Samples: {summary['samples']}", f"Sample rate: {source}"]
    if summary["start_time"]:
        lines.append(f"Start: {summary['start_time']}")
    if summary["rpm"] and summary["rpm_range"]:
        lowest, highest = summary["rpm_range"]
        lines.append(f"Speed: {summary['rpm']:g} rpm, from {lowest:g} to {highest:g}")
    elif summary["rpm"]:
        lines.append(f"Speed: {summary['rpm']:g} rpm")
    return lines


def _show_channels(summary: Mapping[str, Any]) -> None:
    roles = {
        column["name"]: column["role"] for column in summary["columns"] if not column["left_out"]
    }
    rows = []
    for place, name in enumerate(summary["channels"]):
        figures = (_cell(summary[statistic][place]) for statistic in STATISTICS)
        rows.append((name, roles[name], _cell(summary["units"][place]), *figures))
    output.show_table(("channel", "role", "unit", *STATISTICS), rows)


def _show_left_out(columns: Sequence[Mapping[str, Any]]) -> None:
    if not columns:
        return
    output.show("")
    rows = (
        (column["name"], column["role"], _cell(column["unit"]), column["left_out"])
        for column in columns[:_MOST_LEFT_OUT]
    )
    output.show_table(("left out", "role", "unit", "because"), rows)
    if len(columns) > _MOST_LEFT_OUT:
        output.show(f"and {len(columns) - _MOST_LEFT_OUT} more, which --json lists")


def _cell(value: float | str | None) -> str:
    return f"{value:.4g}" if isinstance(value, float) else value or "-"
