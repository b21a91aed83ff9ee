"""A benchmark's page and tables."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from bdx.bench.config import BenchConfig
from bdx.bench.result import Benchmark, Figures, Standing
from bdx.bench.standings import Folds
from bdx.bench.study import Study
from bdx.bench.tasks import TASKS, Fold, noise_name
from bdx.core import files
from bdx.pipeline import splits
from bdx.pipeline.pieces import Pieces
from bdx.report import page, plots, tables
from bdx.report.page import Picture, Table
from bdx.report.tables import Interval, Mean

_HOW_TO_READ = (
    "Accuracy is the mean share of right windows, with the standard deviation between seeds. The "
    "interval and the paired t-test against the best row allow for seeds and folds that are not "
    "independent, and p is adjusted for all pairs of rows by Holm's method."
)
_FIGURES = tuple(field.name for field in fields(Figures))
_RUN_COLUMNS = ("method", "task", "fold", "seed", *_FIGURES, "windows", "seconds")


class Drawn(NamedTuple):
    """A fold of a task and a seed, with the pieces that its stretches lie in."""

    task: str
    seed: int
    fold: Fold
    pieces: Pieces


def publish(
    workdir: Path,
    title: str,
    *,
    headlines: Mapping[str, str],
    notes: Sequence[str],
    sections: Sequence[Picture | Table],
    settings: Mapping[str, Any],
) -> None:
    """Write report.html, and each of its tables into tables/ as CSV and LaTeX.

    `page.render` explains the arguments.
    """
    html = page.render(title, headlines, notes, sections, settings)
    files.write_atomically(workdir / "report.html", html)
    for section in sections:
        if isinstance(section, Table):
            path = workdir / "tables" / tables.file_name(section)
            _write_csv(path.with_suffix(".csv"), section)
            files.write_atomically(path.with_suffix(".tex"), tables.as_latex(section))


def write(result: Benchmark, study: Study, folds: Mapping[str, Folds]) -> None:
    """Write the page, the tables, and the lists of all runs and of the `folds` by task."""
    sections: list[Picture | Table] = [overview(result)]
    for task in tasks_of(result):
        sections.append(task_table(result, task))
        sections += _pictures(result, task, study)
        sections.append(_further_table(result, task))
        if len(_standings(result, task)[0].by_fold) > 1:
            sections.append(_fold_table(result, task))
    sections.append(_rows_table(result))
    settings = dict(result.config)
    for name, row in result.methods.items():
        settings |= {f"{name}.{key}": value for key, value in row.settings.items()}
    headlines = {
        "methods": len(result.methods),
        "tasks": len(tasks_of(result)),
        "seeds": len({run.seed for run in result.runs}),
        "runs": len(result.runs),
        "classes": len(result.labels),
    }
    publish(
        result.workdir,
        f"Benchmark on {result.data}",
        headlines={name: f"{count:,}" for name, count in headlines.items()},
        notes=result.notes,
        sections=sections,
        settings=settings,
    )
    listed = [[run[column] for column in _RUN_COLUMNS] for run in result.runs]
    _write_csv(result.workdir / "runs.csv", Table("", _RUN_COLUMNS, listed))
    drawn = []
    for task, by_seed in folds.items():
        for seed, of_seed in by_seed.items():
            drawn += [Drawn(task, seed, fold, study.pieces) for fold in of_seed]
    write_splits(result.workdir, drawn)


def write_splits(workdir: Path, drawn: Iterable[Drawn]) -> None:
    """Write splits.csv, with every stretch by its samples in the recording at the common rate."""
    rows = []
    for task, seed, fold, pieces in drawn:
        for part in (*splits.PARTS, "unlabelled"):
            for piece, start, stop in vars(fold)[part]:
                recording, first = pieces.recordings[piece], int(pieces.offsets[piece])
                place = recording.source, recording.label, first + start, first + stop
                rows.append((task, seed, fold.name, part, *place))
    header = ("task", "seed", "fold", "part", "source", "label", "start", "stop")
    _write_csv(workdir / "splits.csv", Table("", header, rows))


def tasks_of(result: Benchmark) -> list[str]:
    """Return the tasks that have a table."""
    return list(dict.fromkeys(standing.task for standing in result.table))


def overview(result: Benchmark) -> Table:
    """Return each row's accuracy in each task."""
    listed = {standing.method for standing in result.table}
    names = list(dict.fromkeys(run.method for run in result.runs if run.method in listed))
    columns: dict[str, list[Any]] = {"Method": names}
    for task in tasks_of(result):
        standings = _standings(result, task)
        cells = {standing.method: _accuracy(standing, standings) for standing in standings}
        columns[TASKS[task].title] = [cells.get(name, "") for name in names]
    caption = (
        f"On {result.data}: the mean share of right windows, with the standard deviation between "
        "seeds. The highest mean is bold, whether or not its lead is significant."
    )
    return tables.from_columns("Accuracy", columns, caption)


def task_table(result: Benchmark, task: str) -> Table:
    """Return the rows of one task, with their intervals and their tests against the best."""
    standings = _standings(result, task)
    columns: dict[str, Sequence[Any]] = {
        "Method": [standing.method for standing in standings],
        "Seeds": [len(standing.seeds) for standing in standings],
        "Accuracy": [_accuracy(standing, standings) for standing in standings],
        "95% interval": [Interval(*one.interval) if one.interval else "" for one in standings],
        "p": [
            "" if standing.p_value is None else tables.Probability(standing.p_value)
            for standing in standings
        ],
        "False alarms": _shares(standings, "false_alarm_rate"),
        "Missed faults": _shares(standings, "miss_rate"),
    }
    filled = {name: cells for name, cells in columns.items() if set(cells) != {""}}
    caption = f"On {result.data}. {TASKS[task].meaning} {_HOW_TO_READ}"
    return tables.from_columns(TASKS[task].title, filled, caption)


def _further_table(result: Benchmark, task: str) -> Table:
    standings = _standings(result, task)
    columns: dict[str, Sequence[Any]] = {
        "Method": [standing.method for standing in standings],
        "Behind the best": _shares(standings, "behind"),
        "Macro F1": _shares(standings, "macro_f1"),
        "AUROC": _shares(standings, "auroc"),
        "Right recordings": _shares(standings, "recording_accuracy"),
    }
    caption = f"On {result.data}. A recording is judged by the mean probabilities of its windows."
    return tables.from_columns(f"{TASKS[task].title}, further figures", columns, caption)


def _shares(standings: Sequence[Standing], key: str) -> list[Mean | str]:
    return ["" if standing[key] is None else Mean(standing[key]) for standing in standings]


def _standings(result: Benchmark, task: str) -> list[Standing]:
    return [standing for standing in result.table if standing.task == task]


def _accuracy(standing: Standing, standings: Sequence[Standing]) -> Mean:
    is_best = standing.accuracy == max(other.accuracy for other in standings)
    return Mean(standing.accuracy, standing.spread, is_bold=is_best)


def _fold_table(result: Benchmark, task: str) -> Table:
    standings = _standings(result, task)
    rows = []
    for fold in dict.fromkeys(name for standing in standings for name in standing.by_fold):
        values = [standing.by_fold.get(fold) for standing in standings]
        highest = max(value for value in values if value is not None)
        cells = ["" if one is None else Mean(one, is_bold=one == highest) for one in values]
        rows.append((fold, *cells))
    header = ("Fold", *(standing.method for standing in standings))
    caption = f"On {result.data}: the share of right windows, averaged over the seeds."
    return Table(f"{TASKS[task].title}, by fold", header, rows, caption)


def _rows_table(result: Benchmark) -> Table:
    rows = []
    for name, row in result.methods.items():
        runs = [run for run in result.runs if run.method.partition("+")[0] == name]
        seconds = round(sum(run.seconds for run in runs), 1)
        rows.append((name, row.kind, row.window, len(runs), seconds))
    caption = (
        "A longer window gives a method more evidence for each answer. The time is the wall time "
        "of all the row's runs, with their tuning, compilation and scoring."
    )
    return Table("Methods", ("Method", "Kind", "Window", "Runs", "Time (s)"), rows, caption)


def _pictures(result: Benchmark, task: str, study: Study) -> list[Picture]:
    standings = _standings(result, task)
    by_row = {}
    for standing in standings:
        runs = [run for run in result.runs if (run.method, run.task) == (standing.method, task)]
        by_row[standing.method] = plots.Scatter(
            standing.accuracy, standing.interval, [run.accuracy for run in runs]
        )
    title = TASKS[task].title
    caption = "Each row's mean and its 95% interval. A grey mark is a single run."
    pictures = [Picture(f"{title}: every run", caption, plots.intervals(by_row))]
    if task == "noise" and len(study.config.snr_db) > 1:
        for colour in study.config.noise:
            curves = _noise_curves(standings, study.config, colour=colour)
            pictures.append(Picture(f"Accuracy against {colour} noise", "", curves))
    return pictures


def _noise_curves(standings: Sequence[Standing], config: BenchConfig, *, colour: str) -> Figure:
    """Plot the task noise in one colour, with a line for each row."""
    levels = sorted(config.snr_db)
    lines = {}
    for standing in standings:
        accuracy = [standing.by_fold[noise_name(colour, snr_db)] for snr_db in levels]
        lines[standing.method] = (levels, 100 * np.array(accuracy))
    limits: dict[str, Any] = {"xlim": (levels[0] - 0.5, levels[-1] + 0.5), "ylim": (0, 102)}
    return plots.curves(lines, "signal-to-noise ratio (dB)", "accuracy (%)", **limits)


def _write_csv(path: Path, table: Table) -> None:
    # Excel needs the byte order mark to read UTF-8.
    files.write_atomically(path, tables.as_csv(table).encode("utf-8-sig", "replace"))
