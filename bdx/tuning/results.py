"""What a finished search leaves: the model, the history, the figures and the report."""

import csv
import importlib
import io
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from bdx import methods
from bdx.core import files, metrics
from bdx.core.settings import flatten
from bdx.diagnosis import held_out as trust
from bdx.diagnosis import notes
from bdx.diagnosis.model import Model
from bdx.methods.recipe import Fit
from bdx.pipeline import splits
from bdx.pipeline.windows import Dataset
from bdx.swarm.loop import Search
from bdx.swarm.trials import Progress, Trial
from bdx.training.trainer import DIVERGED
from bdx.tuning.config import SearchConfig

_STOP_NOTES = {
    "zero_fitness": "A candidate reached a fitness of zero, which cannot be beaten, so the search "
    "stopped. The data is too easy to rank candidates.",
    "target": "A candidate reached the target fitness, so the search stopped.",
    "time_limit": "The time limit ended the search. Run the command again to go on.",
    "interrupted": "The search was interrupted. Run the command again to go on.",
}


class Finished(NamedTuple):
    """A search whose winner is trained."""

    config: SearchConfig
    dataset: Dataset
    search: Search
    progress: Progress
    winner: Trial
    stop_reason: str
    fits: list[Fit]  # the winner to measure, and last the one to keep


class SearchResult(NamedTuple):
    """The trained winner, the contents of result.json and history.csv, and their folder."""

    model: Model
    summary: dict[str, Any]
    history: list[dict[str, Any]]
    workdir: Path


def preload() -> Any:
    """Import and return the report's module."""
    return importlib.import_module("bdx.report.search")


def write(folder: Path, done: Finished, clock: Callable[[], float]) -> SearchResult:
    """Score the winner on the test part, and write every output. `clock` gives the seconds used."""
    dataset, search, test = done.dataset, done.search, done.dataset.test
    method, measured = done.config.method, done.fits[0]
    model, confusion = trust.finish(method, dataset, done.fits)
    model.save(folder / "model", overwrite=True)
    history = [row(search, trial) for trial in done.progress.trials]
    files.write_atomically(folder / "history.csv", _as_csv(history))

    best = search.member(done.winner.position)
    parts = dict(zip(splits.PARTS, (dataset.train, dataset.validation, test), strict=True))
    summary = {
        "best": {**best.widths, "learning_rate": best.learning_rate},
        "fitness": search.fitness(done.winner.errors),
        "test_accuracy": metrics.accuracy(confusion),
        "split": dataset.split,
        "method": method,
        "candidates": len(history),
        "pruned": sum(row["pruned"] for row in history),
        "iterations": done.progress.iteration,
        "train_steps": sum(row["train_steps"] for row in history),
        "stop_reason": done.stop_reason,
        "input_shape": list(methods.get(method).input_shape(*test.windows.shape[1:])),
        "classes": len(dataset.classes),
        "labels": list(dataset.classes),
        "confusion": confusion.tolist(),
        "fitness_windows": search.fitness.windows,
        "windows": {name: len(part.labels) for name, part in parts.items()},
        "windows_without_overlap": {name: part.without_overlap for name, part in parts.items()},
        "notes": _notes(done),
        "seed": search.schedule.seed,
        "config": flatten(done.config),
    }
    curve, features = (
        (measured.steps, measured.accuracy),
        measured.classifier.features(test.windows),
    )
    page = preload().render(summary | {"seconds": clock()}, history, curve, features, test.labels)
    files.write_atomically(folder / "report.html", page)
    summary["seconds"] = round(clock(), 2)
    files.write_atomically(folder / "result.json", json.dumps(summary, indent=1))
    return SearchResult(model, summary, history, folder)


def _notes(done: Finished) -> list[str]:
    simulated = "The data is simulated." * (done.config.data.source == "simulated")
    return [
        *filter(None, (_STOP_NOTES.get(done.stop_reason), simulated)),
        *notes.on_model(done.dataset, sees_level=methods.get(done.config.method).sees_level),
    ]


def row(search: Search, trial: Trial) -> dict[str, Any]:
    """Return a candidate's line of the history."""
    member = search.member(trial.position)
    return {
        "iteration": trial.iteration + 1,
        **member.widths,
        "learning_rate": member.learning_rate,
        "fitness": search.fitness(trial.errors),
        "train_steps": trial.steps,
        "pruned": int(not search.fitness.is_final(trial.errors)),
        "reused": int(not trial.steps),
        "diverged": int(DIVERGED in trial.errors),
    }


def _as_csv(rows: list[dict[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()
