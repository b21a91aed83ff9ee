"""Running a benchmark in a workdir, from the recordings to the result."""

import json
import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from bdx.bench import report, rows, runs, standings, store
from bdx.bench.result import Benchmark, RowDetails, Run, Standing
from bdx.bench.rows import Row
from bdx.bench.runs import Wanted
from bdx.bench.standings import Folds
from bdx.bench.study import Study
from bdx.bench.tasks import TASKS
from bdx.core import files
from bdx.core.errors import BdxError, require, require_choice, require_seed
from bdx.core.settings import flatten
from bdx.methods import adaptation
from bdx.training.progress import Observer
from bdx.tuning import workdir as workdirs

NO_ADAPTATION = "none"
_MOST_SEEDS = 1000
_log = logging.getLogger(__name__)


class Request(NamedTuple):
    """What one call adds to a workdir.

    Attributes:
        rows: The models to compare.
        tasks: Keys of `TASKS`. Without any, all that the data supports are run.
        seeds: Each draws its own folds, initial weights and batches.
        techniques: In the task adapt, each row runs with each of these, or else with its usual one.
    """

    rows: Sequence[Row]
    tasks: Sequence[str]
    seeds: range
    techniques: Sequence[str]


def request(
    models: Sequence[Row], tasks: Sequence[str], techniques: Sequence[str], *, seed: int, seeds: int
) -> Request:
    """Check what is asked for, before any data is read. `seed` is the first of so many `seeds`."""
    for task in tasks:
        require_choice("--tasks", task, TASKS)
    for technique in techniques:
        require_choice("--adaptation", technique, (*adaptation.TECHNIQUES, NO_ADAPTATION))
    if techniques and tasks and "adapt" not in tasks:
        raise BdxError("--adaptation is for the task adapt. Add that to --tasks.")
    is_count = isinstance(seeds, int) and 1 <= seeds <= _MOST_SEEDS
    require(is_count, "--seeds", seeds, f"how many to run, from 1 to {_MOST_SEEDS}")
    first = require_seed(seed)
    return Request(
        rows=models,
        tasks=list(dict.fromkeys(tasks)),
        seeds=range(first, first + seeds),
        techniques=list(dict.fromkeys(techniques)),
    )


def run(
    study: Study,
    asked: Request,
    folder: Path | None,
    *,
    data: str,
    notes: Sequence[str] = (),
    observer: Observer = Observer(),
    started: float | None = None,
) -> Benchmark:
    """Make the runs that `folder` lacks, and report on all that it then holds.

    Args:
        study: The recordings and the shared settings.
        asked: The rows, tasks and seeds.
        folder: The workdir. By default it lies in runs/, and is named after the data.
        data: What to call the recordings.
        notes: What to keep in mind about them.
        observer: Hears how far each stage is, and may cancel the job.
        started: The `time.monotonic()` from which the result's `seconds` count.
    """
    started = started or time.monotonic()
    folds, left_out = _draw(study, asked)
    chosen = [rows.for_study(row, study) for row in asked.rows]
    details = {row.name: rows.details(row, study) for row in chosen}
    wanted = {row.name: _wanted(row, study, folds, asked.techniques, left_out) for row in chosen}
    for task in asked.tasks:
        if not any(one.task == task for of_row in wanted.values() for one in of_row):
            raise BdxError(f"--adaptation: {' '.join(left_out.values())}")
    for name, reason in left_out.items():
        _log.info("%s is left out: %s", name, reason)

    identity = _identity(study)
    folder = folder or Path("runs", f"benchmark-{workdirs.digest(identity)[:8]}")
    with workdirs.claim(folder, identity, study.config.placement) as placement:
        study = replace(study, config=replace(study.config, placement=placement))
        details = store.register(folder, details)
        for row in chosen:
            row_folder = store.folder_of(folder, details[row.name])
            runs.make(row, study, wanted[row.name], row_folder, observer)

        by_row = {name: _finished(folder, row) for name, row in details.items()}
        finished = [one for of_row in by_row.values() for one in of_row]
        for task, seed in dict.fromkeys((one.task, one.seed) for one in finished):
            if seed not in folds.setdefault(task, {}):  # An earlier call ran it.
                folds[task][seed] = TASKS[task].draw(study, seed)
        table = []
        for task in filter(folds.__contains__, TASKS):
            table += standings.of_task([one for one in finished if one.task == task], folds[task])
        result = Benchmark(
            data=data,
            labels=list(study.classes),
            healthy=study.healthy,
            methods={name: row for name, row in details.items() if by_row[name]},
            table=table,
            runs=finished,
            left_out=left_out,
            notes=[*_notes(study, table, left_out), *notes],
            config=flatten(study.config),
            seconds=0.0,
            workdir=folder,
        )
        report.write(result, study, folds)
        result = replace(result, seconds=round(time.monotonic() - started, 2))
        files.write_atomically(folder / "result.json", json.dumps(result, indent=1))
    return result


def _draw(study: Study, asked: Request) -> tuple[dict[str, Folds], dict[str, str]]:
    """Return the folds of each task, and why each of the other default tasks is left out."""
    folds = {}
    left_out = {}
    for task in asked.tasks or TASKS:
        try:
            folds[task] = {seed: TASKS[task].draw(study, seed) for seed in asked.seeds}
        except BdxError as error:
            if asked.tasks:
                raise BdxError(f"--tasks={task}: {error}") from None
            left_out[task] = str(error)
    if not folds:
        raise BdxError(f"The data supports no task. For blocks: {left_out['blocks']}")
    return folds, left_out


def _wanted(
    row: Row,
    study: Study,
    folds: Mapping[str, Folds],
    techniques: Sequence[str],
    left_out: dict[str, str],
) -> list[Wanted]:
    """List a row's runs, and add to `left_out` each technique that it cannot adapt by."""
    entries = [(row.name, task, "") for task in folds if task != "adapt"]
    # Under match, most answers are not the model's own. Nobody expects that of their estimator.
    usual = NO_ADAPTATION if row.kind == rows.ESTIMATOR else adaptation.MATCH
    for technique in (techniques or [usual]) if "adapt" in folds else ():
        name = row.name if technique == usual else f"{row.name}+{technique}"
        if technique == NO_ADAPTATION:
            entries.append((name, "adapt", ""))
        elif reason := _refusal(row, study, technique):
            left_out[f"{row.name}+{technique}"] = reason
        else:
            entries.append((name, "adapt", technique))
    wanted = []
    for name, task, technique in entries:
        for seed, of_seed in folds[task].items():
            wanted += [Wanted(name, task, seed, fold, technique) for fold in of_seed]
    return wanted


def _refusal(row: Row, study: Study, technique: str) -> str:
    if row.kind == rows.ESTIMATOR and technique != adaptation.MATCH:
        return f"{technique} needs a network. An estimator can adapt by {adaptation.MATCH}."
    window = row.window, len(study.pieces.recordings[0].channels)
    return adaptation.refusal(row.method, technique, window=window)


def _identity(study: Study) -> dict[str, Any]:
    """Return all that must stay the same for two runs to stand in one table."""
    data: list[object] = [study.pieces.digests]
    for piece in study.pieces.recordings:
        data.append((piece.sample_rate_hz, piece.label, piece.condition, piece.unit, piece.rpm))
    identity = {"job": "benchmark", **flatten(study.config), "span": study.span, "seed": "any"}
    identity["data"] = workdirs.digest({"": data})
    identity["healthy"] = study.healthy
    # The workdir settles the compute type, and the rest of the placement may change with the host.
    return {key: value for key, value in identity.items() if not key.startswith("placement.")}


def _finished(folder: Path, row: RowDetails) -> list[Run]:
    """Return a row's runs, in an order that does not depend on when each was made."""
    return sorted(
        store.runs_in(store.folder_of(folder, row)),
        key=lambda one: (one.method, list(TASKS).index(one.task), one.seed, one.fold),
    )


def _notes(study: Study, table: Sequence[Standing], left_out: Mapping[str, str]) -> list[str]:
    notes = [f"{name} is left out: {reason}" for name, reason in left_out.items()]
    if study.healthy is None:
        notes.append(
            "No label is known to be healthy, so no false alarms are given. See --healthy."
        )
    for task in dict.fromkeys(standing.task for standing in table):
        if len({tuple(standing.seeds) for standing in table if standing.task == task}) > 1:
            notes.append(
                f"The rows of {task} differ in their seeds. A test uses those that both have."
            )
    if any(standing.interval is None for standing in table):
        notes.append("A single run gives no interval and no test. Raise --seeds.")
    return [*notes, *study.pieces.notes]
