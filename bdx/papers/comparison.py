"""A paper's method beside its rivals: fitting each, and their table."""

import itertools
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import jax
import numpy as np

from bdx.methods.recipe import Fit, Job
from bdx.papers.rivals.contest import Contest, Rival
from bdx.report.page import Table
from bdx.report.tables import Interval, Mean
from bdx.training import padding
from bdx.training.journal import Journal
from bdx.training.padding import Family
from bdx.training.placement import Population

Scores = Mapping[str, Mean]
METRICS = {
    "cross_load_mean": "across loads, mean",
    "cross_load_worst": "across loads, worst pair",
    "unseen_accuracy": "unseen classes, among themselves",
    "generalized_accuracy": "unseen classes, among all",
}
_COSTS = {
    "layers": "Layers",
    "parameters": "Parameters",
    "head_size": "Numbers in the head",
    "tuning_s": "Tuning (s)",
    "training_s": "Training (s)",
    "diagnosis_ms": "Diagnosis (ms)",
    "step_ms": "Step (ms)",
    "settled_epoch": "Settles at epoch",
}
_TIMED_WINDOWS = 256


@dataclass(frozen=True)
class Row:
    """One model's figures. `costs` has some keys of `_COSTS`."""

    rival: Rival
    scores: Scores
    costs: Mapping[str, float | None]
    fits: Sequence[Fit] = field(default=(), repr=False)

    def details(self) -> dict[str, Any]:
        """Return what result.json holds beside the metrics."""
        return {
            "title": self.rival.title,
            "spread": self.spread,
            "intervals": {name: list(ends) for name, ends in self.intervals.items()},
            "published": dict(self.rival.published),
            **self.costs,
            "chosen": self.chosen,
        }

    @property
    def spread(self) -> dict[str, float | None]:
        """Each metric's standard deviation between runs."""
        return {name: score.spread for name, score in self.scores.items()}

    @property
    def intervals(self) -> dict[str, Interval]:
        """The 95% intervals of those metrics that have one."""
        return {name: score.interval for name, score in self.scores.items() if score.interval}

    @property
    def chosen(self) -> dict[str, float]:
        """The numbers that its tuning chose."""
        listed = self.fits[0].chosen.items() if self.fits else ()
        return {name: value for name, value in listed if isinstance(value, int | float)}


def metric_name(key: str) -> str:
    """Return a metric in words."""
    return METRICS.get(key, key.replace("_", " "))


def run(
    contest: Contest,
    name: str,
    rivals: Mapping[str, Rival],
    score: Callable[[Sequence[Fit]], Scores],
    diagnose: Callable[[Fit, np.ndarray], Any] = lambda fit, x: fit.classifier.probabilities(x),
) -> dict[str, Row]:
    """Return the row of the method, called `name`, and then fit and score each rival."""
    job = contest.job
    method = Rival(contest.title or name, lambda contest: list(contest.fits))
    windows = job.tasks[0].held_out.inputs[:_TIMED_WINDOWS]

    def row(rival: Rival, own: Job, fits: Sequence[Fit]) -> Row:
        tuning, training = own.journal.seconds()
        classifier, scores = fits[0].classifier, score(fits)
        costs = _size(classifier.variables["params"], classifier.head_size()) | {
            "tuning_s": tuning,
            "training_s": training / len(set(map(id, fits))),
            "diagnosis_ms": 1e6 * _best_of_two(lambda: diagnose(fits[0], windows)) / len(windows),
        }
        return Row(rival, scores, costs, fits)

    rows = {name: row(method, job, contest.fits)}
    for key, rival in rivals.items():
        own = replace(job, runs=contest.budget.runs, journal=journal_of(job, key, rival))
        if rival.huge and not contest.budget.train_huge:
            family = Family(rival.huge(job.classes), front_end=rival.front_end)
            shapes = family.shapes(family.widest, windows.shape[1:])["params"]
            costs = _size(shapes) | {"step_ms": step_ms(family, contest._replace(job=own))}
            rows[key] = Row(rival, {}, costs)
        else:
            rows[key] = row(rival, own, rival.fit(contest._replace(job=own)))
    return rows


def journal_of(job: Job, name: str, rival: Rival) -> Journal:
    """Return a journal that counts a rival's time by itself."""
    journal = job.journal.apart(name)
    return journal if rival.kept else replace(journal, folder=None)


def step_ms(family: Family, contest: Contest) -> float:
    """Return the time of one training step of one network, on the method's batches."""
    job, batch = contest.job, contest.training.batch_size

    def measure() -> dict[str, Any]:
        job.journal.report("timing a step", 0)
        return {"ms": 1e3 * Population(family, job.tasks[:1]).step_seconds(batch)}

    found = float(job.journal.once("step", measure)["ms"])
    job.journal.report("timing a step", 1)
    return found


def table(rows: Mapping[str, Row], published: Mapping[str, float] | None, caption: str) -> Table:
    """Return the rows beside their published figures.

    Args:
        published: Those of the first row. None leaves out every row's.
        caption: Says what the figures are. The costs are explained after it.
    """
    listed = list(rows.values())
    columns: dict[str, list[Any]] = {"Model": [row.rival.title for row in listed]}
    for key, score in listed[0].scores.items():
        name = metric_name(key)
        columns[name.capitalize()] = [row.scores.get(key, "") for row in listed]
        columns[f"95% interval: {name}"] = [row.intervals.get(key, "") for row in listed]
        if published is not None:
            by_row = [published, *(row.rival.published for row in listed[1:])]
            columns[f"Published: {name}"] = [
                Mean(figures[key], percent=score.percent) if key in figures else ""
                for figures in by_row
            ]
    for key, name in _COSTS.items():
        columns[name] = [_rounded(row.costs.get(key)) for row in listed]
    columns = {name: cells for name, cells in columns.items() if any(c != "" for c in cells)}
    caption += (
        " A head is trees or an SVM, in place of the softmax layer, whose parameters then do not "
        "count. Tuning is on validation data, and counts once. Training is for one model, with its "
        "share of compilation. Diagnosis is for 1,000 windows."
    )
    return Table("Comparison", list(columns), list(zip(*columns.values(), strict=True)), caption)


def choices(rows: Mapping[str, Row]) -> Table:
    """Return what each row's tuning chose, on the first task."""
    listed = [
        (row.rival.title, ", ".join(f"{name} {value:.3g}" for name, value in row.chosen.items()))
        for row in rows.values()
        if row.chosen
    ]
    return Table("Chosen settings", ("Model", "Settings"), listed)


def upsets(rows: Mapping[str, Row], published: Mapping[str, float]) -> list[str]:
    """Say where a model that the paper ranks lower comes out ahead."""
    theirs = {name: row.rival.published for name, row in rows.items()} | {
        next(iter(rows)): published
    }
    ahead: dict[tuple[str, str], list[str]] = {}
    for (low, lower), (high, higher) in itertools.permutations(rows.items(), 2):
        for key in lower.scores.keys() & higher.scores.keys():
            ranked = theirs[low].get(key, np.inf) < theirs[high].get(key, -np.inf)
            ranked |= key == "accuracy" and high in lower.rival.behind
            if ranked and lower.scores[key].value > higher.scores[key].value:
                ahead.setdefault((key, lower.rival.title), []).append(higher.rival.title)
    return [
        f"Against the published order, {title} is ahead of {' and '.join(others)} "
        f"({metric_name(key)})."
        for (key, title), others in sorted(ahead.items())
    ]


def _size(params: padding.Tree, head: int | None = None) -> dict[str, float | None]:
    """A head replaces the softmax layer. An LSTM's gates count as one layer."""
    used = {name: own for name, own in params.items() if head is None or name != "head"}
    paths = [
        [key.key for key in path] for path, own in jax.tree.leaves_with_path(used) if own.ndim > 1
    ]
    layers = {tuple(path[:1] if "LSTM" in path[0] else path) for path in paths}
    return {"layers": len(layers), "parameters": padding.count(used), "head_size": head}


def _best_of_two(work: Callable[[], Any]) -> float:
    seconds = []
    for _ in range(2):  # The first may compile.
        started = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - started)
    return min(seconds)


def _rounded(value: float | None) -> object:
    if value is None or isinstance(value, int):
        return "" if value is None else value
    return round(value) if value >= 100 else float(f"{value:.3g}")
