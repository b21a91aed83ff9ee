"""A paper's method beside its rivals: fitting and scoring each, and their table."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bdx.bench.statistics import Scores
from bdx.methods.recipe import Fit
from bdx.papers import costs
from bdx.papers.costs import Costs
from bdx.papers.result import RivalDetails
from bdx.papers.rivals.contest import Contest, Rival
from bdx.report import tables
from bdx.report.page import Table
from bdx.report.tables import Mean

_METRIC_NAMES = {
    "cross_load_mean": "across loads, mean",
    "cross_load_worst": "across loads, worst pair",
    "unseen_accuracy": "unseen classes, among themselves",
    "generalized_accuracy": "unseen classes, among all",
}


@dataclass(frozen=True)
class Row:
    """One model's figures.

    Attributes:
        rival: The model. The paper's method is described in the same way.
        scores: Its metrics. A network that is too large to train has none.
        costs: Its size and times.
        fits: Every run of the first task, then of the second, and so on.
        counts: What the protocol counted of the fits, from which its pictures are drawn too.
    """

    rival: Rival
    scores: Scores
    costs: Costs
    fits: Sequence[Fit] = field(default=(), repr=False)
    counts: Any = field(default=None, repr=False)

    @property
    def metrics(self) -> dict[str, float]:
        """Each metric's average over the runs."""
        return {name: score.value for name, score in self.scores.items()}

    @property
    def spread(self) -> dict[str, float | None]:
        """Each metric's standard deviation between runs."""
        return {name: score.spread for name, score in self.scores.items()}

    @property
    def interval_ends(self) -> dict[str, list[float]]:
        """The ends of the 95% interval, for those metrics that have one."""
        return {name: list(score.interval) for name, score in self.scores.items() if score.interval}

    @property
    def chosen(self) -> dict[str, float]:
        """The numbers that the model's tuning chose on the first task."""
        if not self.fits:
            return {}
        chosen = self.fits[0].chosen
        return {name: value for name, value in chosen.items() if isinstance(value, int | float)}

    def details(self) -> RivalDetails:
        """Return what result.json holds of a rival, beside its metrics."""
        return RivalDetails(
            title=self.rival.title,
            spread=self.spread,
            intervals=self.interval_ends,
            published=dict(self.rival.published),
            **self.costs,
            chosen=self.chosen,
        )


def metric_name(key: str) -> str:
    """Return a metric's key in words."""
    return _METRIC_NAMES.get(key, key.replace("_", " "))


def _probabilities(fit: Fit, windows: np.ndarray) -> np.ndarray:
    return fit.classifier.probabilities(windows)


def run[Counts](
    contest: Contest,
    name: str,
    rivals: Mapping[str, Rival],
    *,
    count: Callable[[Sequence[Fit]], Counts],
    average: Callable[[Counts], Scores],
    diagnose: Callable[[Fit, np.ndarray], Any] = _probabilities,
) -> dict[str, Row]:
    """Score the method, and then fit and score each rival. Return their rows in that order.

    Args:
        contest: The method's job and its fits.
        name: The key of the method's row.
        rivals: The other models, by the keys of their rows.
        count: Runs one model's fits on the test windows. Its row keeps what this returns.
        average: Turns those counts into the model's metrics.
        diagnose: The work on some windows whose time counts as diagnosis.
    """

    def scored(rival: Rival, entry: Contest, fits: Sequence[Fit]) -> Row:
        counts = count(fits)
        spent = costs.of_fits(fits, entry.job, diagnose)
        return Row(rival, scores=average(counts), costs=spent, fits=fits, counts=counts)

    method = Rival(contest.title or name, fit=lambda contest: list(contest.fits))
    rows = {name: scored(method, contest, contest.fits)}
    for key, rival in rivals.items():
        journal = rival.journal(contest.job.journal, key)
        job = replace(contest.job, runs=contest.budget.runs, journal=journal)
        entry = contest._replace(job=job)
        if rival.huge_network and not contest.budget.train_huge:
            spent = costs.of_untrained(rival.huge_network(job.classes), rival.front_end, entry)
            rows[key] = Row(rival, scores={}, costs=spent)
        else:
            rows[key] = scored(rival, entry, rival.fit(entry))
    return rows


def table(rows: Mapping[str, Row], published: Mapping[str, float] | None, caption: str) -> Table:
    """Return the rows beside their published figures, without the columns that are empty.

    Args:
        rows: The method's, and then each rival's.
        published: The method's published figures. None leaves out the rivals' too.
        caption: Says what the figures are. The costs are explained after it.
    """
    method, *rivals = rows.values()
    columns: dict[str, list[Any]] = {"Model": [row.rival.title for row in rows.values()]}
    for key, method_score in method.scores.items():
        name = metric_name(key)
        scores = [row.scores.get(key) for row in rows.values()]
        columns[name.capitalize()] = [score or "" for score in scores]
        columns[f"95% interval: {name}"] = [
            score.interval if score and score.interval else "" for score in scores
        ]
        if published is not None:
            by_row = [published, *(row.rival.published for row in rivals)]
            columns[f"Published: {name}"] = [
                Mean(figures[key], percent=method_score.percent) if key in figures else ""
                for figures in by_row
            ]
    for key, heading in costs.HEADINGS.items():
        columns[heading] = [_cost_cell(row.costs.get(key)) for row in rows.values()]
    filled = {name: cells for name, cells in columns.items() if set(cells) != {""}}
    caption += (
        " A head is trees or an SVM, in place of the softmax layer, whose parameters then do not "
        "count. Tuning is on validation data, and counts once. Training is for one model, with its "
        "share of compilation. Diagnosis is for 1,000 windows."
    )
    return tables.from_columns("Comparison", filled, caption)


def choices(rows: Mapping[str, Row]) -> Table:
    """Return what each row's tuning chose, on the first task."""
    listed = []
    for row in rows.values():
        if row.chosen:
            settings = ", ".join(f"{name} {value:.3g}" for name, value in row.chosen.items())
            listed.append((row.rival.title, settings))
    return Table("Chosen settings", ("Model", "Settings"), listed)


def notes(rows: Mapping[str, Row]) -> list[str]:
    """Return the notes of those rivals that have one."""
    return [row.rival.note for row in rows.values() if row.rival.note]


def upsets(rows: Mapping[str, Row], published: Mapping[str, float]) -> list[str]:
    """Say where a model that the paper ranks lower comes out ahead.

    Args:
        rows: The method's, and then each rival's.
        published: The method's published figures.
    """
    figures = {name: row.rival.published for name, row in rows.items()}
    figures[next(iter(rows))] = published

    def paper_ranks_below(name: str, other: str, metric: str) -> bool:
        if metric == "accuracy" and other in rows[name].rival.ranked_below:
            return True
        return figures[name].get(metric, math.inf) < figures[other].get(metric, -math.inf)

    overtaken: dict[tuple[str, str], list[str]] = {}  # by the metric and the winner's title
    for (name, row), (other, other_row) in itertools.permutations(rows.items(), 2):
        for metric in row.scores.keys() & other_row.scores.keys():
            is_ahead = row.scores[metric].value > other_row.scores[metric].value
            if is_ahead and paper_ranks_below(name, other, metric):
                overtaken.setdefault((metric, row.rival.title), []).append(other_row.rival.title)
    return [
        f"Against the published order, {title} is ahead of {' and '.join(others)} "
        f"({metric_name(metric)})."
        for (metric, title), others in sorted(overtaken.items())
    ]


def _cost_cell(cost: float | None) -> float | str:
    if cost is None:
        return ""
    if isinstance(cost, int) or cost >= 100:
        return round(cost)
    return tables.significant(cost, digits=3)
