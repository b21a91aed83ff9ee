"""`bdx screen`."""

from collections.abc import Mapping, Sequence
from typing import Any

from bdx import screen
from bdx.cli import flags, output
from bdx.condition.findings import Screening
from bdx.condition.screening import is_one_recording
from bdx.condition.wording import NO_CLEAN_BILL
from bdx.core.errors import BdxError
from bdx.core.recording import spoken
from bdx.signal.velocity import STRICTEST_CLASS, ZONE_MEANINGS

# What describes a machine, for every command that screens.
MACHINE_FLAGS = {**flags.BEARING, "teeth": str, "machine_class": str}
_FLAGS = {"data": str, "report": str, **MACHINE_FLAGS, **flags.GIVEN}
_SOURCES = {
    "signal": "found in the signal",
    "tachometer": "by the tachometer",
    "speed column": "by the speed column",
    "stated": "as stated",
}


def run(arguments: Sequence[str], started: float) -> int:
    """Screen every file, and return the exit status. A bad file does not stop the others."""
    values, _, positional = flags.parse(arguments, _FLAGS)
    if not positional and not values["data"]:
        raise BdxError("FILE is missing. See --help.")
    is_single = len(positional) == 1 and not values["data"] and is_one_recording(positional[0])
    complaints = output.Complaints()
    told: dict[str, list[str]] = {}

    def show_one_of_many(result: Screening) -> None:
        _show_briefly(result)
        for note in result.notes:
            told.setdefault(note, []).append(result.file)

    found = screen(
        positional[0] if is_single else positional,
        data=values["data"],
        report=values["report"],
        **machine_arguments(values),
        **flags.given(values)._asdict(),
        on_result=None if values["json"] or is_single else show_one_of_many,
        on_error=complaints.add,
    )
    if values["json"]:
        if found:
            output.show_json(found)
    elif is_single:
        _show(found, machine_class=values["machine_class"] or STRICTEST_CLASS)
    else:
        output.show_notes(told)
    return complaints.exit_status


def machine_arguments(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the arguments of `screen` that the flags in `MACHINE_FLAGS` stand for."""
    return {
        **flags.bearing(values),
        "teeth": flags.numbers(values, "teeth") or (),
        "machine_class": values["machine_class"] or STRICTEST_CLASS,
    }


def _show(result: Screening, *, machine_class: str) -> None:
    lines = [f"Verdict: {result.verdict}"]
    if NO_CLEAN_BILL in result.notes:
        lines.append(f"  {NO_CLEAN_BILL}")
    lines += [*_findings(result), f"Speed: {_speed(result)}"]
    if result.zone:
        meaning = (
            f"{ZONE_MEANINGS[result.zone]} by ISO 20816-3, for --machine_class={machine_class}"
        )
        lines.append(f"Velocity: {_velocity(result)} ({meaning})")
    lines += [f"Gears: {mesh.evidence}" for mesh in result.gears]
    output.show(*lines, "")
    rows = []
    for fault, score in result.scores.items():
        hz = result.frequencies_hz.get(fault)
        rows.append((fault, f"{hz:.2f}" if hz else "-", f"{score:.2f}"))
    output.show_table(("fault", "Hz", "score (1 is enough)"), rows)
    if notes := [f"Note: {note}" for note in result.notes if note != NO_CLEAN_BILL]:
        output.show("", *notes)


def _show_briefly(result: Screening) -> None:
    figures = ["stopped" if result.stopped else f"{result.rpm:.0f} rpm"]
    if result.zone:
        figures.append(_velocity(result))
    gears = [f"  {mesh.evidence}" for mesh in result.gears]
    output.show(
        f"{result.file}: {result.verdict} ({', '.join(figures)})", *_findings(result), *gears
    )


def _findings(result: Screening) -> list[str]:
    return [
        f"  {finding.fault} (score {finding.score:.2f}): {finding.evidence}"
        for finding in result.findings
    ]


def _speed(result: Screening) -> str:
    if result.stopped:
        return "stopped"
    text = f"{result.rpm:.0f} rpm, {_SOURCES[result.rpm_source]}"
    if result.rpm_range:
        text += f", and followed from {result.rpm_range[0]:.0f} to {result.rpm_range[1]:.0f}"
    if result.stated_rpm and round(result.stated_rpm) != round(result.rpm):
        text += f" ({result.stated_rpm:.0f} stated)"
    return text


def _velocity(result: Screening) -> str:
    channel = max(result.velocities_mm_s, key=result.velocities_mm_s.__getitem__)
    return f"{result.velocity_mm_s:.3g} mm/s on {spoken(channel)}, zone {result.zone}"
