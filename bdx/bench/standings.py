"""From the runs of one task to each row's mean, its interval, and its test against the best."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from bdx.bench import statistics
from bdx.bench.result import Figures, Run, Standing
from bdx.bench.statistics import Estimate, Seed
from bdx.bench.tasks import Fold

Folds = dict[int, list[Fold]]  # by seed
_Runs = dict[int, list[Run]]  # of one row: by seed, one for each fold


def of_task(runs: Sequence[Run], folds: Folds) -> list[Standing]:
    """Return the standing of each row that has a run in every fold of at least one seed."""
    by_row = _complete(runs, folds)
    if not by_row:
        return []
    accuracy = {name: _estimate(_accuracies(of_row), folds) for name, of_row in by_row.items()}
    best = max(by_row, key=lambda name: accuracy[name].mean)
    p_values = _adjusted_p_values(by_row, folds)

    standings = []
    for name, of_row in by_row.items():
        interval = statistics.interval(accuracy[name], windows=_windows(of_row, folds))
        difference = _difference(by_row[best], of_row, folds)
        flat = [run for of_seed in of_row.values() for run in of_seed]
        by_fold: dict[str, list[float]] = {}
        for run in flat:
            by_fold.setdefault(run.fold, []).append(run.accuracy)
        standing = Standing(
            method=name,
            task=flat[0].task,
            **_mean_figures(of_row),
            seeds=list(of_row),
            spread=statistics.over_runs(
                [one.mean() for one in _accuracies(of_row).values()]
            ).spread,
            interval=list(interval) if interval else None,
            by_fold={fold: float(np.mean(values)) for fold, values in by_fold.items()},
            best=best,
            behind=difference.mean if difference else None,
            p_value=p_values.get(frozenset((best, name))),
            seconds=round(sum(run.seconds for run in flat), 2),
        )
        standings.append(standing)
    return standings


def _complete(runs: Sequence[Run], folds: Folds) -> dict[str, _Runs]:
    """Sort the runs by row and seed. A seed that lacks a fold would not compare with others."""
    found = {(run.method, run.seed, run.fold): run for run in runs}
    by_row: dict[str, _Runs] = {}
    for name, seed in itertools.product(dict.fromkeys(run.method for run in runs), sorted(folds)):
        keys = [(name, seed, fold.name) for fold in folds[seed]]
        if all(key in found for key in keys):
            by_row.setdefault(name, {})[seed] = [found[key] for key in keys]
    return by_row


def _accuracies(runs: _Runs) -> dict[int, np.ndarray]:
    return {seed: np.array([run.accuracy for run in of_seed]) for seed, of_seed in runs.items()}


def _estimate(by_seed: Mapping[int, np.ndarray], folds: Folds) -> Estimate:
    seeds = [Seed(by_seed[seed], [fold.groups for fold in folds[seed]]) for seed in by_seed]
    return statistics.estimate(seeds)


def _difference(first: _Runs, second: _Runs, folds: Folds) -> Estimate | None:
    """Estimate how far the first row leads, under the seeds that both have."""
    ours, theirs = _accuracies(first), _accuracies(second)
    leads = {seed: ours[seed] - theirs[seed] for seed in ours if seed in theirs}
    return _estimate(leads, folds) if leads else None


def _adjusted_p_values(by_row: Mapping[str, _Runs], folds: Folds) -> dict[frozenset[str], float]:
    """Test every pair of rows, since any of them could have come out as the best."""
    doubt = {}
    for name, runs in by_row.items():
        accuracy = _estimate(_accuracies(runs), folds).mean
        doubt[name] = statistics.sampling_variance(accuracy, windows=_windows(runs, folds))
    raw = {}
    for first, second in itertools.combinations(by_row, 2):
        if difference := _difference(by_row[first], by_row[second], folds):
            p_value = statistics.p_value(difference, least_variance=doubt[first] + doubt[second])
            if p_value is not None:
                raw[frozenset((first, second))] = p_value
    return dict(zip(raw, statistics.holm(list(raw.values())).tolist(), strict=True))


def _windows(runs: _Runs, folds: Folds) -> int:
    """Return the separate test windows of one seed. Folds that test the same samples count once."""
    seed, of_seed = next(iter(runs.items()))
    by_test = {fold.test: run.windows for fold, run in zip(folds[seed], of_seed, strict=True)}
    return sum(by_test.values())


def _mean_figures(runs: _Runs) -> Figures:
    """Average each figure over the folds that have it, and then over the seeds."""

    def mean(values: Sequence[float | None]) -> float | None:
        known = [value for value in values if value is not None]
        return float(np.mean(known)) if known else None

    means: dict[str, Any] = {}
    for field in fields(Figures):
        by_seed = [mean([run[field.name] for run in of_seed]) for of_seed in runs.values()]
        means[field.name] = mean(by_seed)
    return Figures(**means)
