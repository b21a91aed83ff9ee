"""`bdx monitor`."""

import time
from collections.abc import Callable, Sequence

from bdx import monitor
from bdx.cli import flags, output
from bdx.cli.screen import MACHINE_FLAGS, machine_arguments
from bdx.condition.monitoring.results import Condition
from bdx.core.errors import require_choice

ALARM_STATUSES = {"alert": 3, "danger": 4}
_FLAGS = {
    **dict.fromkeys(("report", "csv", "machines", "date_order", "fail_on"), str),
    "repaired": list,
    **MACHINE_FLAGS,
    **flags.GIVEN,
}
_MOST_LEFT_OUT = 10  # that are printed for one machine
_TELL_EVERY_S = 5


def run(arguments: Sequence[str], started: float) -> int:
    """Rank a plant's machines, and return the exit status. A bad file does not stop the others."""
    values, _, positional = flags.parse(arguments, _FLAGS)
    [plant] = flags.take(positional, "PLANT")
    if values["fail_on"] is not None:
        require_choice("--fail_on", values["fail_on"], ALARM_STATUSES)
    conditions = monitor(
        plant,
        report=values["report"],
        csv=values["csv"],
        machines=values["machines"],
        repaired=values["repaired"] or (),
        date_order=values["date_order"],
        **machine_arguments(values),
        **flags.given(values)._asdict(),
        on_progress=_progress(started),
    )
    for condition in conditions:
        output.tell(*(f"Left out: {item.reason}" for item in condition.left_out[:_MOST_LEFT_OUT]))
        if (more := len(condition.left_out) - _MOST_LEFT_OUT) > 0:
            output.tell(f"Left out: {more} more files of {condition.machine}. --json lists all.")
    if values["json"]:
        output.show_json(conditions)
    else:
        _show(conditions)
    status = ALARM_STATUSES.get(conditions[0].alarm or "", output.SUCCESS)
    if values["fail_on"] and status >= ALARM_STATUSES[values["fail_on"]]:
        return status
    is_each_watched = all(condition.history for condition in conditions)
    return output.SUCCESS if is_each_watched else output.MISTAKE


def _progress(started: float) -> Callable[[int, int], None]:
    """Return a function that tells how far a slow run is, and then that all files are read."""
    told = started

    def tell(done: int, total: int) -> None:
        nonlocal told
        is_due = time.monotonic() - told > _TELL_EVERY_S
        is_last_of_slow_run = done == total and told > started
        if is_due or is_last_of_slow_run:
            told = time.monotonic()
            output.tell(f"Read {done:,} of {total:,} files.")

    return tell


def _show(conditions: Sequence[Condition]) -> None:
    rows = []
    for condition in conditions:
        row = (
            condition.machine,
            condition.state_in_words,
            (condition.since or "-").replace("T", " "),
            condition.fault or ("unknown" if condition.alarm else "-"),
            condition.channel or "-",
            f"{condition.velocity_mm_s:.1f} ({condition.zone})" if condition.zone else "-",
        )
        rows.append(row)
    output.show_table(("machine", "state", "since", "fault", "sensor", "mm/s (zone)"), rows)
    machines_by_note: dict[str, list[str]] = {}
    for condition in conditions:
        for note in condition.notes:
            machines_by_note.setdefault(note, []).append(condition.machine)
        if condition.faults:
            evidence = [
                f"  {fault.fault or 'unknown'}: {fault.evidence}" for fault in condition.faults
            ]
            output.show("", condition.machine, *evidence, f"  Next step: {condition.next_step}")
    output.show_notes(machines_by_note)
