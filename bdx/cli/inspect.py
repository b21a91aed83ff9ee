"""`bdx inspect`."""

from collections.abc import Sequence

from bdx import inspect
from bdx.cli import flags, output
from bdx.cli.screen import MACHINE_FLAGS, machine_arguments
from bdx.condition.inspection import InspectedColumn, Inspection
from bdx.signal.statistics import STATISTICS

_MOST_LEFT_OUT = 40  # rows
_LINES = ("bearing", "geometry", "orders", "teeth")  # the flags that give the page its lines
_FLAGS = {"report": str, **dict.fromkeys(_LINES, str), **flags.GIVEN}


def run(arguments: Sequence[str], started: float) -> None:
    """Describe one file."""
    values, _, positional = flags.parse(arguments, _FLAGS)
    [file] = flags.take(positional, "FILE")
    machine = machine_arguments(dict.fromkeys(MACHINE_FLAGS) | values)
    lines = {name: machine[name] for name in _LINES}
    summary = inspect(file, report=values["report"], **lines, **flags.given(values)._asdict())
    if values["json"]:
        output.show_json(summary)
        return
    output.show(*_facts(summary), "")
    _show_channels(summary)
    _show_left_out([column for column in summary.columns if column.left_out])
    if summary.warnings:
        output.show("", *(f"Warning: {warning}" for warning in summary.warnings))


def _facts(summary: Inspection) -> list[str]:
    """Return the lines on the recording's length, rate, start and speed."""
    rate = summary.sample_rate_hz
    source = summary.sample_rate_source
    if rate:
        precision = summary.sample_rate_precision or 0
        uncertainty = f" ±{precision:.2%}" if precision >= 1e-4 else ""
        lines = [
            f"Samples: {summary.samples} ({summary.seconds:.4g} s)",
            f"Sample rate: {rate:g} Hz{uncertainty}, from {source}",
        ]
    else:
        lines = [f"Samples: {summary.samples}", f"Sample rate: {source}"]
    if summary.start_time:
        lines.append(f"Start: {summary.start_time}")
    if summary.rpm and summary.rpm_range:
        lowest, highest = summary.rpm_range
        lines.append(f"Speed: {summary.rpm:g} rpm, from {lowest:g} to {highest:g}")
    elif summary.rpm:
        lines.append(f"Speed: {summary.rpm:g} rpm")
    return lines


def _show_channels(summary: Inspection) -> None:
    roles = {column.name: column.role for column in summary.columns if not column.left_out}
    rows = []
    for index, name in enumerate(summary.channels):
        figures = (_cell(summary[statistic][index]) for statistic in STATISTICS)
        rows.append((name, roles[name], _cell(summary.units[index]), *figures))
    output.show_table(("channel", "role", "unit", *STATISTICS), rows)


def _show_left_out(columns: Sequence[InspectedColumn]) -> None:
    if not columns:
        return
    output.show("")
    rows = (
        (column.name, column.role, _cell(column.unit), column.left_out)
        for column in columns[:_MOST_LEFT_OUT]
    )
    output.show_table(("left out", "role", "unit", "because"), rows)
    if len(columns) > _MOST_LEFT_OUT:
        output.show(f"and {len(columns) - _MOST_LEFT_OUT} more, which --json lists")


def _cell(value: float | str | None) -> str:
    return f"{value:.4g}" if isinstance(value, float) else value or "-"
