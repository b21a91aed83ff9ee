"""Means, intervals and paired tests, for runs that are not independent of each other.

The variance of a task's mean is a sum of terms, each with its own degrees of freedom:

    s²(seeds) (1 / S + r)  +  Σ s²(groups) / G

s²(seeds) is the variance between the S seeds' means. Seeds redraw their splits from the same
samples, so more of them cannot make a mean certain. r, the ratio of test samples to all others,
allows for that: C. Nadeau and Y. Bengio, "Inference for the generalization error", Machine Learning
52 (2003). Where whole groups are held out, r is 0, and each way to group the folds adds a term: the
variance between its G groups within a seed. Pairs of conditions have two, by target and by source.
The sum counts the runs' own scatter more than once, so it errs on the wide side.
"""

import statistics
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from bdx.core import metrics
from bdx.pipeline.splits import SHARES
from bdx.report.tables import Interval, Mean

type Values = Sequence[float] | np.ndarray  # one for each run
ByRun = Mapping[str, Values]  # by metric
Scores = Mapping[str, Mean]  # by metric

_TEST_TO_OTHERS = SHARES[-1] / (1 - SHARES[-1])
_NORMAL_QUANTILE = float(special.ndtri(0.975))


class Seed(NamedTuple):
    """One seed's figure in each fold, and each fold's `Fold.groups`."""

    values: np.ndarray
    groups: Sequence[tuple[str, ...]]


class Estimate(NamedTuple):
    """A mean, with its standard error. `freedom` is 0 if the runs are too few to give one."""

    mean: float
    error: float
    freedom: float

    @property
    def margin(self) -> float:
        """Half the width of Student's 95% interval."""
        return float(special.stdtrit(self.freedom, 0.975)) * self.error if self.error else 0.0


def over_runs(values: Values, *, percent: bool = True) -> Mean:
    """Return the mean of the runs' fractions, and their sample deviation if there are several.

    Example:
        >>> print(over_runs([0.4, 0.5, 0.6]))
        50.00% ± 10.00
    """
    spread = statistics.stdev(map(float, values)) if len(values) > 1 else None
    return Mean(float(np.mean(values)), spread, percent=percent)


def means(by_run: ByRun) -> Scores:
    """Apply `over_runs` to each metric."""
    return {name: over_runs(values) for name, values in by_run.items()}


def with_interval(values: Values) -> Mean:
    """Return `over_runs` of independent draws' fractions, with Student's 95% interval.

    Example:
        >>> print(with_interval([0.4, 0.5, 0.6]).interval)
        25.16% to 74.84%
    """
    mean = over_runs(values)
    if mean.spread is None:
        return mean
    margin = Estimate(mean.value, mean.spread / len(values) ** 0.5, len(values) - 1).margin
    interval = Interval(low=max(0.0, mean.value - margin), high=min(1.0, mean.value + margin))
    return mean._replace(interval=interval)


def estimate(seeds: Sequence[Seed]) -> Estimate:
    """Return the mean over the folds and then the seeds, with the error that this module states.

    Example:
        >>> found = estimate([Seed(np.array([value]), [()]) for value in (0.4, 0.5, 0.6)])
        >>> round(found.error**2 / 0.01, 3), found.freedom  # 1/3 + 1/4
        (0.583, 2.0)
    """
    seed_means = np.array([seed.values.mean() for seed in seeds])
    groupings = len(seeds[0].groups[0])
    terms = []  # of the variance, each with its degrees of freedom
    for grouping in range(groupings):
        by_seed = [_group_means(seed, grouping) for seed in seeds]
        count = min(map(len, by_seed))
        if count > 1:
            terms.append((np.mean([one.var(ddof=1) / len(one) for one in by_seed]), count - 1))
    if len(seeds) > 1:
        overlap = 0 if terms else _TEST_TO_OTHERS
        terms.append((seed_means.var(ddof=1) * (1 / len(seeds) + overlap), len(seeds) - 1))
    if not terms:
        return Estimate(float(seed_means.mean()), error=0.0, freedom=0.0)

    variances, freedoms = np.array(terms).T
    freedom = freedoms.min()
    if variances.sum() > 1e-24:  # Welch and Satterthwaite's
        freedom = variances.sum() ** 2 / (variances**2 / freedoms).sum()
    return Estimate(float(seed_means.mean()), float(variances.sum() ** 0.5), float(freedom))


def interval(accuracy: Estimate, *, windows: int) -> Interval | None:
    """Return Wilson's 95% interval, for as many windows as would scatter so much.

    That is at most the separate test `windows`, so runs that all agree still leave some doubt.

    Example:
        >>> print(interval(Estimate(1.0, error=0.0, freedom=2.0), windows=100))
        96.30% to 100.00%
    """
    if not accuracy.freedom:
        return None
    effective = float(windows)
    binomial = accuracy.mean * (1 - accuracy.mean)
    if accuracy.margin and binomial:
        effective = min(effective, binomial * (_NORMAL_QUANTILE / accuracy.margin) ** 2)
    return Interval(*metrics.wilson(accuracy.mean, effective))


def p_value(difference: Estimate, *, least_variance: float) -> float | None:
    """Return the two-sided p of the paired t-test that the mean difference is zero.

    Args:
        difference: The `estimate` of the differences between two rows, fold by fold.
        least_variance: What the test windows' own number leaves in doubt. Without it, two rows
            that are one window apart in every run would differ for certain.

    Example:
        >>> round(p_value(Estimate(4.303, error=1.0, freedom=2.0), least_variance=0.01), 3)
        0.05
    """
    if not difference.freedom:
        return None
    distance = abs(difference.mean)
    p = 2 * special.ndtr(-distance / least_variance**0.5)
    if difference.error:
        p = max(p, 2 * special.stdtr(difference.freedom, -distance / difference.error))
    return float(p)


def sampling_variance(accuracy: float, *, windows: int) -> float:
    """Return the binomial variance of an accuracy, as if one more window were right, and wrong.

    Example:
        >>> round(sampling_variance(0.5, windows=98), 6)
        0.0025
    """
    share = (accuracy * windows + 1) / (windows + 2)
    return share * (1 - share) / (windows + 2)


def holm(p_values: Values) -> np.ndarray:
    """Adjust p-values for their number, by Holm's step-down method.

    Example:
        >>> holm([0.04, 0.01, 0.03]).round(2).tolist()
        [0.06, 0.03, 0.06]
    """
    order = np.argsort(p_values)
    scaled = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(scaled).clip(max=1)
    return adjusted


def _group_means(seed: Seed, grouping: int) -> np.ndarray:
    _, numbers = np.unique([groups[grouping] for groups in seed.groups], return_inverse=True)
    return np.bincount(numbers, seed.values) / np.bincount(numbers)
