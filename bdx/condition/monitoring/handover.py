"""Writing the page and the table that are handed over."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from bdx.condition.monitoring.memory import Memory
from bdx.condition.monitoring.results import Condition
from bdx.condition.monitoring.summary import Followed
from bdx.core import files
from bdx.core.errors import BdxError, require

COLUMNS = (
    *("rank", "machine", "state", "since", "alarm", "fault", "channel", "velocity_mm_s", "zone"),
    *("hours_left_from", "hours_left_to", "last_recording", "evidence", "next_step", "notes"),
)
_ENCODING = "utf-8-sig"  # by whose mark a spreadsheet knows UTF-8


def table_path(csv: str | PathLike[str] | None) -> Path | None:
    """Return where to write the table, if anywhere. It replaces no file but an earlier table."""
    if not csv:
        return None
    target = Path(csv)
    is_table = target.suffix.lower() == ".csv" and not target.is_dir()
    require(is_table, "--csv", str(csv), "a file whose name ends in .csv")
    if target.exists() and target.stat().st_size:
        with target.open(encoding=_ENCODING, errors="replace") as stream:
            if not stream.readline(1000).startswith(",".join(COLUMNS[:3])):
                raise BdxError(f"--csv: {target} is no table of monitor's. Choose another name.")
    return target


def write_table(path: Path, conditions: Sequence[Condition]) -> None:
    """Write a row for each machine, the worst first."""
    files.write_atomically(path, _as_csv(conditions))


def write_page(
    path: Path, plant: Path, ranked: Sequence[tuple[Followed, Condition]], memory: Memory
) -> None:
    """Write the ranking, with each machine's trends and spectra."""
    from bdx.condition.monitoring import charts  # Only a page needs Jinja.
    from bdx.report.plant import render

    conditions = [condition for _, condition in ranked]
    viewers = charts.viewers_of([followed for followed, _ in ranked], memory)
    name = plant.resolve().name
    files.write_atomically(path, render(name, conditions, viewers, csv=_as_csv(conditions)))


def _as_csv(conditions: Sequence[Condition]) -> bytes:
    from bdx.report import tables
    from bdx.report.page import Table

    rows = []
    for rank, condition in enumerate(conditions, 1):
        velocity = condition.velocity_mm_s
        hours = [tables.significant(end, digits=2) for end in condition.time_left_hours or ()]
        cells = condition | {
            "hours_left_from": hours[0] if hours else None,
            "hours_left_to": hours[1] if hours else None,
            "rank": rank,
            "velocity_mm_s": velocity and tables.significant(velocity, digits=3),
            "last_recording": condition.history[-1].time if condition.history else None,
            "notes": " ".join(condition.notes),
        }
        rows.append([cells[column] for column in COLUMNS])
    return tables.as_csv(Table("", COLUMNS, rows)).encode(_ENCODING, errors="replace")
