"""What a finished search leaves: the model, the history, the summary and the report."""

import csv
import io
import json
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bdx import methods
from bdx.core import files, metrics
from bdx.core.results import Result, attribute_only
from bdx.core.settings import flatten
from bdx.diagnosis import held_out, notes
from bdx.diagnosis.model import Model
from bdx.pipeline import splits
from bdx.pipeline.windows import Dataset
from bdx.swarm.loop import Search
from bdx.swarm.trials import Progress, Trial
from bdx.training.trainer import DIVERGED
from bdx.tuning.config import SearchConfig
from bdx.tuning.final import UNTUNED, WINNER, Finalists
from bdx.tuning.job import Swarmed

if TYPE_CHECKING:
    from bdx.report.search import SwarmPictures

STOP_NOTES = {
    "zero_fitness": "A candidate reached a fitness of zero, which cannot be beaten, so the search "
    "stopped. The data is too easy to rank candidates.",
    "target": "A candidate reached the target fitness, so the search stopped.",
    "time_limit": "The time limit ended the search. Run the command again to go on.",
    "interrupted": "The search was interrupted. Run the command again to go on.",
}


# The dict's own `==` and `repr` serve, since they take in the widths.
@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class HistoryRow(Result):
    """One candidate, as a line of history.csv. Each width is a key of its own.

    Attributes:
        iteration: When the optimiser asked for it, counted from 1.
        widths: The network's widths, by name.
        learning_rate: Its constant learning rate.
        fitness: Lower is better. For a pruned candidate it is a lower bound.
        train_steps: How many steps were really run for it.
        pruned: 1 if its training was stopped early, else 0.
        reused: 1 if an earlier trial of the same candidate served, else 0.
        diverged: 1 if its training diverged, else 0.
    """

    iteration: int
    widths: dict[str, int] = attribute_only()
    learning_rate: float
    fitness: float
    train_steps: int
    pruned: int
    reused: int
    diverged: int

    def __post_init__(self) -> None:
        # The order of the keys is that of the file's columns.
        self.update({"iteration": self.iteration, **self.widths})
        super().__post_init__()


@dataclass(frozen=True, kw_only=True)
class SearchSummary(Result):
    """The contents of result.json.

    Attributes:
        best: The winner's widths and learning rate.
        fitness: The winner's fitness, on the validation part. Lower is better.
        kept: Which network became the model, as the better on validation: winner or untuned.
        test_accuracy: The share of the test windows that the kept network gets right.
        default_accuracy: The share that the untuned network gets right.
        split: What the test part was held out by.
        method: Whose network was tuned.
        candidates: How many rows the history has.
        pruned: How many of them were stopped early.
        iterations: How many iterations are complete.
        train_steps: The candidates' steps together, without the winner's last training.
        stop_reason: iterations, zero_fitness, target, time_limit or interrupted.
        input_shape: The shape of one input of the network.
        classes: How many labels there are.
        labels: Their names, in the order of `confusion`.
        confusion: Counts of test windows, `[true, predicted]`.
        fitness_windows: How many validation windows score each candidate.
        windows: How many windows each part has.
        windows_without_overlap: How many would fit into each part side by side.
        notes: What to keep in mind about the figures.
        seed: The search's seed.
        config: Every setting, by dotted name.
        seconds: The time that the job took, over all its runs.
    """

    best: dict[str, float]
    fitness: float
    kept: str
    test_accuracy: float
    default_accuracy: float
    split: str
    method: str
    candidates: int
    pruned: int
    iterations: int
    train_steps: int
    stop_reason: str
    input_shape: list[int]
    classes: int
    labels: list[str]
    confusion: list[list[int]]
    fitness_windows: int
    windows: dict[str, int]
    windows_without_overlap: dict[str, int]
    notes: list[str]
    seed: int
    config: dict[str, Any]
    seconds: float


class SearchResult(NamedTuple):
    """The kept model, the contents of result.json and history.csv, and their folder."""

    model: Model
    summary: SearchSummary
    history: Sequence[Result]  # `HistoryRow`s, or the default search's `CandidateRow`s
    workdir: Path


class Prepared(NamedTuple):
    """The parts of the outputs that need only the swarm and the data."""

    history: list[HistoryRow]
    pictures: "SwarmPictures"
    notes: list[str]


class FinishedSearch(NamedTuple):
    """A search whose winner is trained."""

    config: SearchConfig
    dataset: Dataset
    search: Search
    progress: Progress
    winner: Trial
    stop_reason: str
    finalists: Finalists
    prepared: Prepared


def history_of(search: Search, progress: Progress) -> list[HistoryRow]:
    """Return a row for each candidate, in the order they were asked for."""
    rows = []
    for trial in progress.trials:
        member = search.member(trial.position)
        row = HistoryRow(
            iteration=trial.iteration + 1,
            widths=dict(member.widths),
            learning_rate=member.learning_rate,
            fitness=search.fitness(trial.errors),
            train_steps=trial.steps,
            pruned=int(not search.fitness.is_final(trial.errors)),
            reused=int(trial.steps == 0),
            diverged=int(DIVERGED in trial.errors),
        )
        rows.append(row)
    return rows


def settings_of(search: Search, trial: Trial) -> dict[str, float]:
    """Return a candidate's widths and learning rate, by name."""
    member = search.member(trial.position)
    return {**member.widths, "learning_rate": member.learning_rate}


def publish[AnySummary: SearchSummary](
    folder: Path,
    model: Model,
    history: Sequence[Result],
    *,
    summarize: Callable[[], AnySummary],
    render: Callable[[AnySummary], str],
    clock: Callable[[], float],
) -> SearchResult:
    """Write the four outputs of any search: the model first, and result.json last.

    Args:
        folder: The workdir.
        model: What the search keeps.
        history: The rows of history.csv.
        summarize: Computes the figures.
        render: Makes the report of them.
        clock: Returns the seconds that the job has used so far.
    """
    model.save(folder / "model", overwrite=True)
    files.write_atomically(folder / "history.csv", as_csv(history))
    summary = summarize()
    files.write_atomically(folder / "report.html", render(summary))
    summary = replace(summary, seconds=round(clock(), 2))  # now with the time for the report
    files.write_atomically(folder / "result.json", json.dumps(summary, indent=1))
    return SearchResult(model, summary, history, folder)


def prepare(
    config: SearchConfig, dataset: Dataset, done: Swarmed[Search], winner: Trial
) -> Prepared:
    """Do all for the outputs that needs no trained network, as one may while the winner trains."""
    from bdx.report.search import swarm_pictures  # Matplotlib is slow to load.

    history = history_of(done.search, done.progress)
    return Prepared(
        history=history,
        pictures=swarm_pictures(history, settings_of(done.search, winner)),
        notes=notes.on_model(dataset, sees_level=methods.get(config.method).sees_level),
    )


def write(folder: Path, finished: FinishedSearch, clock: Callable[[], float]) -> SearchResult:
    """Score the kept network on the test part, and write every output.

    Args:
        folder: The workdir.
        finished: The search and its trained winner.
        clock: Returns the seconds that the job has used so far.
    """
    from bdx.report import plots
    from bdx.report import search as pages

    finalists = finished.finalists
    measured = finalists.fits[finalists.kept]
    test = finished.dataset.test
    with ThreadPoolExecutor(max_workers=1) as pool:
        features = measured.classifier.features(test.windows)
        labels = finished.dataset.classes
        embedding = pool.submit(
            plots.tsne_picture, "pooled features", features, test.labels, labels
        )
        fits = [measured, finalists.model]
        model, confusion = held_out.finish(finished.config.method, finished.dataset, fits)
        curves = {name: (fit.steps, fit.accuracy) for name, fit in finalists.fits.items()}

        def render(summary: SearchSummary) -> str:
            swarm = finished.prepared.pictures
            return pages.render(summary, swarm=swarm, curves=curves, embedding=embedding.result())

        return publish(
            folder,
            model,
            finished.prepared.history,
            summarize=lambda: _summarize(finished, confusion, seconds=clock()),
            render=render,
            clock=clock,
        )


def _summarize(finished: FinishedSearch, confusion: np.ndarray, *, seconds: float) -> SearchSummary:
    history = finished.prepared.history
    dataset = finished.dataset
    search = finished.search
    method = methods.get(finished.config.method)
    parts = dict(zip(splits.PARTS, (dataset.train, dataset.validation, dataset.test), strict=True))
    _, window, channels = dataset.test.windows.shape
    return SearchSummary(
        best=settings_of(search, finished.winner),
        fitness=search.fitness(finished.winner.errors),
        kept=finished.finalists.kept,
        test_accuracy=metrics.accuracy(confusion),
        default_accuracy=_default_accuracy(finished),
        split=dataset.split,
        method=finished.config.method,
        candidates=len(history),
        pruned=sum(row.pruned for row in history),
        iterations=finished.progress.iteration,
        train_steps=sum(row.train_steps for row in history),
        stop_reason=finished.stop_reason,
        input_shape=list(method.input_shape(window, channels)),
        classes=len(dataset.classes),
        labels=list(dataset.classes),
        confusion=confusion.tolist(),
        fitness_windows=search.fitness.windows,
        windows={name: len(part.labels) for name, part in parts.items()},
        windows_without_overlap={name: part.without_overlap for name, part in parts.items()},
        notes=_notes(finished),
        seed=search.schedule.seed,
        config=flatten(finished.config),
        seconds=seconds,
    )


def _default_accuracy(finished: FinishedSearch) -> float:
    test = finished.dataset.test
    probabilities = finished.finalists.fits[UNTUNED].classifier.probabilities(test.windows)
    classes = len(finished.dataset.classes)
    return metrics.accuracy(metrics.confusion(test.labels, probabilities.argmax(axis=1), classes))


def _choice_note(finalists: Finalists, *, windows: int) -> str:
    """Say which network was kept, and why."""
    if WINNER not in finalists.validation:
        return "The untuned network was kept, since the winner diverged in its last training."
    if finalists.kept == WINNER:
        choice, other = "The winner was kept, not the untuned network.", UNTUNED
    else:
        choice, other = "The untuned network was kept, not the winner.", WINNER
    better = finalists.validation[finalists.kept]
    worse = finalists.validation[other]
    return (
        f"{choice} It got {better.errors} of {windows} validation windows wrong against "
        f"{worse.errors}, with a loss of {better.loss:.2g} against {worse.loss:.2g}."
    )


def _notes(finished: FinishedSearch) -> list[str]:
    lines = []
    if finished.stop_reason in STOP_NOTES:
        lines.append(STOP_NOTES[finished.stop_reason])
    lines.append(_choice_note(finished.finalists, windows=len(finished.dataset.validation.labels)))
    if finished.config.data.source == "simulated":
        lines.append("The data is simulated.")
    return lines + finished.prepared.notes


def as_csv(rows: Sequence[Result]) -> str:
    """Return the text of history.csv. A value of None leaves its cell empty."""
    text = io.StringIO()
    writer = csv.DictWriter(text, fieldnames=list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()
