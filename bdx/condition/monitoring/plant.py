"""A plant's machines, their files, and what the user says of them."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path, PurePath
from typing import NamedTuple

from bdx.condition.machine import Machine
from bdx.condition.shaft import Tach
from bdx.core import files
from bdx.core.errors import BdxError, nearest, require, require_choice
from bdx.readers import dates, folders, manifest, stamps
from bdx.readers.manifest import MANIFEST, Entry, Given, spelling_key
from bdx.signal.bearing import given_orders

FACTS_FILE = "machines.csv"
# The columns of a manifest that describe the machine, so that one row may give them for all.
_OF_THE_MACHINE = ("teeth", "machine_class", "tach", "date_order", "signal_unit")
_OF_THE_BEARING = ("bearing", "geometry", "orders")
_TIME_COLUMNS = ("time", "timestamp", "datetime", "date_time")
_YES = ("yes", "y", "true", "x", "1")
_NO = ("no", "n", "false", "0")


@dataclass(frozen=True)
class Facts:
    """What is said once of a machine. A file's own statements come first.

    Attributes:
        given: Its rate, speed, channels and unit.
        machine: Its bearing, gears and class.
        tach: Its tachometer.
        date_order: How its dates are written, as one of `dates.ORDERS`.
    """

    given: Given = Given()
    machine: Machine = Machine()
    tach: Tach | None = None
    date_order: str | None = None

    def __post_init__(self) -> None:
        if self.date_order:
            require_choice("--date_order", self.date_order, dates.ORDERS)


class Listed(NamedTuple):
    """One file of a machine."""

    entry: Entry
    name: PurePath  # its path below the machine's folder, or as the manifest gives it
    time: str = ""  # the manifest's cell
    is_after_repair: bool = False


class Watched(NamedTuple):
    """A machine and its files."""

    name: str
    facts: Facts
    files: Sequence[Listed]
    repairs: Sequence[datetime] = ()
    problems: Sequence[str] = ()  # why its files could not be listed


def machines_of(
    plant: Path,
    facts: Facts,
    *,
    table: Path | None = None,
    repaired: Sequence[str] = (),
    outputs: Sequence[Path] = (),
) -> list[Watched]:
    """List the machines of a manifest, of one machine's folder, or of a folder of such folders.

    Args:
        plant: The manifest or the folder.
        facts: Those of every machine that has none of its own.
        table: A CSV file with a row of facts for each machine; by default the plant's machines.csv.
        repaired: Repairs as "MACHINE@TIME", or as "TIME" if there is one machine.
        outputs: Files that bdx writes, which are no recordings.
    """
    if not plant.exists():
        raise BdxError(f"{plant} does not exist. Give a manifest or a folder of recordings.")
    usual_table = (plant if plant.is_dir() else plant.parent) / FACTS_FILE
    if table is None and usual_table.is_file() and usual_table != plant:
        table = usual_table
    if plant.is_file() or (plant / MANIFEST).is_file():
        found = _in_manifest(plant, facts)
    else:
        beside = [path.absolute() for path in (table, *outputs) if path]
        root = plant.absolute()
        besides = [plant / path.relative_to(root) for path in beside if path.is_relative_to(root)]
        found = _in_folders(plant, facts, besides=besides)
    machines = {spelling_key(machine.name): machine for machine in found}
    if table:
        machines |= _with_table(machines, table, facts)
    for repair in repaired:
        machine = _with_repair(machines, repair)
        machines[spelling_key(machine.name)] = machine
    return [_with_its_rows(machine) for machine in machines.values()]


def _in_manifest(path: Path, facts: Facts) -> list[Watched]:
    """Part a manifest's rows by their column `machine`."""
    usual_name = path.resolve().name if path.is_dir() else path.stem
    if path.name == MANIFEST:
        usual_name = path.resolve().parent.name
    rows = defaultdict[str, list[Listed]](list)
    for entry in manifest.entries(path, labelled=False):
        cells = entry.cells
        moment = next((cells[name] for name in _TIME_COLUMNS if cells.get(name)), "")
        if not dates.has_date(moment):  # The date may have a column of its own.
            moment = f"{cells.get('date', '')} {moment}".strip()
        repaired = cells.get("repaired", "").lower()
        is_known = repaired in (*_YES, *_NO) or not manifest.is_filled(repaired)
        require(is_known, f"{path}: the column repaired", repaired, "yes, no or blank")
        name = PurePath(cells["path"].replace("\\", "/"))
        listed = Listed(entry, name, moment if manifest.is_filled(moment) else "", repaired in _YES)
        rows[cells.get("machine", "")].append(listed)
    if "" in rows and len(rows) > 1:
        raise BdxError(f"{path}: the row of {rows[''][0].name} lacks its machine. Fill it in.")
    return [Watched(name or usual_name, facts, listed) for name, listed in rows.items()]


def _in_folders(plant: Path, facts: Facts, *, besides: Sequence[Path]) -> list[Watched]:
    """Make a machine of each sub-folder. Loose files, and folders named by date, are one more."""
    inner = [path for path in plant.iterdir() if path.is_dir()]
    inner = [path for path in inner if not folders.is_hidden_or_output(path)]
    inner.sort(key=files.natural_order)
    machines = []
    dated = []
    for folder in inner:
        if _is_date(folder):
            dated.append(folder)
        else:
            machines += _in_folder(folder, facts, besides=besides)
    others = [folder for folder in inner if folder not in dated]
    machines += _in_folder(plant, facts, besides=[*besides, *others])
    if not machines:
        raise BdxError(f"{plant} holds no recordings. Check the path, or give a manifest CSV.")
    return _named_apart(machines)


def _in_folder(folder: Path, facts: Facts, *, besides: Sequence[Path]) -> list[Watched]:
    name = folder.resolve().name if folder.name in ("", "..") else folder.name
    try:
        if (folder / MANIFEST).is_file():
            found = _in_manifest(folder, facts)
            return [found[0]._replace(name=name)] if len(found) == 1 else found
        paths = folders.recordings_in(folder, labelled=False, besides=besides)
    except folders.NoRecordingsError:
        return []
    except (BdxError, OSError) as error:
        return [Watched(name, facts, [], problems=[str(error)])]
    depth = len(folder.parts)
    listed = [Listed(Entry(path), PurePath(*path.parts[depth:])) for path in paths]
    return [Watched(name, facts, listed)]


def _named_apart(machines: Sequence[Watched]) -> list[Watched]:
    """Number the machines whose names are taken."""
    taken = set()
    renamed = []
    for machine in machines:
        name, number = machine.name, 1
        while spelling_key(name) in taken:
            number += 1
            name = f"{machine.name} ({number})"
        taken.add(spelling_key(name))
        renamed.append(machine._replace(name=name))
    return renamed


def _is_date(folder: Path) -> bool:
    """Tell whether a folder is named after a day, or after the month or the year of its files."""
    named = stamps.in_path(PurePath(folder.name))
    if named.stamp:
        return not re.search(r"[^\W_]", named.rest)
    found = re.fullmatch(r"((?:19|20)\d\d)([-_. ]?(?:0[1-9]|1[0-2]))?", folder.name)
    if not found:
        return False
    # A machine may be called 2024 too, but then its files are seldom all of that year.
    names = [PurePath(*path.parts[len(folder.parts) - 1 :]) for path in files.walk(folder)]
    moments = [moment for name in names for moment in stamps.in_path(name).stamp.values()]
    if not moments:
        return bool(found[2])
    return all(moment.year == int(found[1]) for moment in moments)


def _with_table(machines: Mapping[str, Watched], table: Path, usual: Facts) -> dict[str, Watched]:
    """Return the machines that a table of facts describes. Several rows may list their repairs."""
    described: dict[str, Watched] = {}
    try:
        for line, row in manifest.rows_of(table, ("machine",)):
            key = spelling_key(row["machine"])
            machine = described.get(key) or machines.get(key)
            if machine is None:
                problem = f"{table}: line {line}: {_no_such_machine(machines, row['machine'])}"
                machine = Watched(row["machine"], usual, [], problems=[problem])
            try:
                facts = _with_row(machine.facts, row)
                cells = filter(
                    manifest.is_filled, map(str.strip, row.get("repaired", "").split("|"))
                )
                repairs = [_repair(cell, facts) for cell in cells]
            except BdxError as error:
                raise BdxError(f"line {line}: {error}") from None
            described[key] = machine._replace(facts=facts, repairs=[*machine.repairs, *repairs])
    except (BdxError, OSError) as error:
        raise BdxError(f"{table}: {error}") from None
    return described


def _no_such_machine(machines: Mapping[str, Watched], name: str) -> str:
    hint = nearest(name, [machine.name for machine in machines.values()])
    return f"there are no recordings of a machine {name!r}. Check that name.{hint}"


def _with_row(facts: Facts, row: Mapping[str, str]) -> Facts:
    """Return the facts with those of a table's row in their place."""
    row = {name: cell for name, cell in row.items() if manifest.is_filled(cell)}
    try:
        entry = manifest.entry_of(Path(), {**row, "path": ""})
        bearing = None if entry.geometry or entry.orders else entry.bearing
        orders = given_orders(bearing, None if entry.orders else entry.geometry, entry.orders)
        return Facts(
            given=Given(
                sample_rate_hz=entry.sample_rate_hz or facts.given.sample_rate_hz,
                rpm=entry.rpm or facts.given.rpm,
                channels=entry.channels or facts.given.channels,
                signal_unit=entry.signal_unit or facts.given.signal_unit,
            ),
            machine=replace(facts.machine, orders=orders or facts.machine.orders).with_row(row),
            tach=Tach.parse(row["tach"]) if "tach" in row else facts.tach,
            date_order=row.get("date_order", "").lower() or facts.date_order,
        )
    except BdxError as error:
        raise BdxError(str(error).replace("--", "the column ")) from None


def _with_its_rows(machine: Watched) -> Watched:
    """Let what a manifest says once of a machine hold for all its rows."""
    stated = defaultdict[str, list[str]](list)
    for listed in machine.files:
        for name, cell in listed.entry.cells.items():
            if manifest.is_filled(cell):
                stated[name].append(cell)
    once = {name: stated[name][0] for name in _OF_THE_MACHINE if len(set(stated[name])) == 1}
    if all(len(set(stated[name])) <= 1 for name in _OF_THE_BEARING):
        once |= {name: stated[name][0] for name in _OF_THE_BEARING if stated[name]}
    if len(stated["rpm"]) == 1:  # Among several speeds, a blank is an unknown one.
        once["rpm"] = stated["rpm"][0]
    try:
        for name in ("teeth", "machine_class", "tach", "date_order"):
            if len(set(stated[name])) > 1:
                raise BdxError(f"its rows differ in the column {name}. Give it once.")
        return machine._replace(facts=_with_row(machine.facts, once))
    except BdxError as error:
        raise BdxError(f"The manifest of {machine.name}: {error}") from None


def _with_repair(machines: Mapping[str, Watched], repair: str) -> Watched:
    name, _, cell = repair.rpartition("@")
    try:
        if not name and len(machines) > 1:
            raise BdxError(f"say which machine it was, as in MACHINE@{cell}.")
        name = name.strip() or next(iter(machines))
        if spelling_key(name) not in machines:
            raise BdxError(_no_such_machine(machines, name))
        machine = machines[spelling_key(name)]
        return machine._replace(repairs=[*machine.repairs, _repair(cell.strip(), machine.facts)])
    except BdxError as error:
        raise BdxError(f"--repaired: {error}") from None


def _repair(cell: str, facts: Facts) -> datetime:
    orders = [facts.date_order] if facts.date_order else dates.ORDERS
    return stamps.moment_of(stamps.in_cell(cell), orders)
