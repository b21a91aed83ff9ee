"""The finished runs of a workdir. A row's runs are filed under its fingerprint.

journal/rows.json               each row's latest details, in the order of the tables
journal/FINGERPRINT/ID.json     the runs of one finished population
journal/FINGERPRINT/ID/         the finished networks and trees of one that is still training
"""

import json
import logging
import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from bdx.bench.result import RowDetails, Run
from bdx.core import archives, files
from bdx.core.errors import BdxError

_log = logging.getLogger(__name__)


def register(workdir: Path, rows: Mapping[str, RowDetails]) -> dict[str, RowDetails]:
    """Add rows to a workdir, in the place of any with the same names, and return all its rows."""
    path = workdir / "journal" / "rows.json"
    known = {}
    if path.exists():
        known = _read(path, lambda stored: {name: RowDetails(**stored[name]) for name in stored})
    for name, row in rows.items():
        if name in known and known[name].fingerprint != row.fingerprint:
            _log.info("%s has other settings or code now, so its earlier runs are set aside.", name)
    known |= rows
    files.write_atomically(path, json.dumps(known, indent=1))
    return known


def folder_of(workdir: Path, row: RowDetails) -> Path:
    """Return the folder with a row's runs."""
    return workdir / "journal" / row.fingerprint


def runs_in(folder: Path) -> list[Run]:
    """Return the runs that a row's folder holds."""
    runs = []
    for path in sorted(folder.glob("*.json")):
        runs += _read(path, lambda stored: [Run(**run) for run in stored])
    return runs


def keep(journal: Path, runs: Sequence[Run]) -> None:
    """File a population's runs, all at once, in the place of the `journal` that it trained with."""
    files.write_atomically(journal.with_suffix(".json"), json.dumps(runs))
    shutil.rmtree(journal, ignore_errors=True)


def _read[Content](path: Path, parse: Callable[[Any], Content]) -> Content:
    try:
        return parse(json.loads(path.read_bytes()))
    except archives.READ_ERRORS as error:
        raise BdxError(f"--workdir: {path} is damaged. Delete it to compute it anew.") from error
