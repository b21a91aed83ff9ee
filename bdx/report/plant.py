"""The report of a plant: its machines, the worst first, and the charts of each."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from bdx.core.recording import spoken
from bdx.report import page
from bdx.report.page import (
    Badge,
    Download,
    Facts,
    Level,
    Link,
    Part,
    Prose,
    Section,
    Statement,
    Table,
)
from bdx.report.screening import FAULT_NAMES, ZONE_LEVELS
from bdx.report.viewer import Viewer

if TYPE_CHECKING:
    from bdx.condition.monitoring.results import Condition

_LEVELS: dict[str, Level] = {
    "danger": "danger",
    "alert": "warning",
    "normal": "good",
    "learning": "plain",
    "stopped": "plain",
}
_HEADER = ("Machine", "State", "Since", "Likely fault", "Velocity", "Evidence", "Next step")
_MOST_LEFT_OUT = 20  # that a machine's part lists


def render(
    plant: str, conditions: Sequence["Condition"], viewers: Sequence[Viewer | None], *, csv: bytes
) -> str:
    """Return the HTML page of what `monitor` returned.

    Args:
        plant: Its name.
        conditions: Its machines, the worst first.
        viewers: The charts of each.
        csv: The table, for a link that saves it.
    """
    rows = []
    parts = []
    for rank, (condition, viewer) in enumerate(zip(conditions, viewers, strict=True), 1):
        anchor = f"machine-{rank}"
        rows.append((Link(condition.machine, anchor), *_row(condition)))
        parts.append(Part(anchor, condition.machine, _sections(condition, viewer)))
    counts = Counter(condition.state_in_words for condition in conditions)
    headlines = {state: str(count) for state, count in counts.items()}
    if left_out := sum(len(condition.left_out) for condition in conditions):
        headlines["file left out" if left_out == 1 else "files left out"] = str(left_out)
    caption = "The worst come first. An alarm stands until the repair is marked."
    table = Table("Machines", _HEADER, rows, caption)
    download = Download("Save this table as CSV", file_name="machines ranked.csv", content=csv)
    latest = max(condition.history[-1].time for condition in conditions if condition.history)
    return page.render(
        f"Condition of {plant}, {_when(latest)}", headlines, [], [table, download, *parts]
    )


def _when(time: str | None) -> str:
    return (time or "")[: len("2024-03-01T10:15")].replace("T", " ")


def _fault(fault: str | None, channel: str) -> str:
    name = FAULT_NAMES.get(fault, fault.capitalize()) if fault else "Unknown cause"
    return f"{name}, at {spoken(channel)}"


def _row(condition: "Condition") -> tuple[object, ...]:
    velocity: object = ""
    if condition.zone:
        velocity = Badge(
            f"{condition.velocity_mm_s:.1f} mm/s, {condition.zone}", ZONE_LEVELS[condition.zone]
        )
    faults = [_fault(fault.fault, fault.channel) for fault in condition.faults]
    return (
        Badge(condition.state_in_words, _LEVELS[condition.alarm or condition.state]),
        _when(condition.since),
        Prose("; ".join(faults)),
        velocity,
        Prose(condition.evidence.partition(". ")[0].removesuffix(".") + ".", is_long=True),
        Prose(condition.next_step, is_long=True),
    )


def _sections(condition: "Condition", viewer: Viewer | None) -> list[Section]:
    sections: list[Section] = []
    for fault in condition.faults:
        heading = f"{_fault(fault.fault, fault.channel)}, since {_when(fault.since)}."
        sections.append(Statement(heading, fault.evidence, _LEVELS[fault.state]))
    if not condition.faults:
        heading = f"{condition.state.capitalize()}."
        sections.append(Statement(heading, condition.evidence, _LEVELS[condition.state]))
    sections.append(Statement("Next step.", condition.next_step))
    notes = []
    if history := condition.history:
        span = f"from {_when(history[0].time)} to {_when(history[-1].time)}"
        notes.append(
            f"It has {len(history)} recordings, {span}."
            if len(history) > 1
            else "It has one recording."
        )
    notes += condition.notes
    notes += [f"Left out: {item.reason}" for item in condition.left_out[:_MOST_LEFT_OUT]]
    if len(condition.left_out) > _MOST_LEFT_OUT:
        notes.append(f"{len(condition.left_out) - _MOST_LEFT_OUT} more files are left out.")
    sections.append(Facts({}, notes))
    return [*sections, viewer] if viewer else sections
