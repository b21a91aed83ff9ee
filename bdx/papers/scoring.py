"""Counting a fit's answers, and averaging a metric over runs."""

import statistics
from collections.abc import Mapping, Sequence

import numpy as np
from scipy import stats

from bdx.core import metrics
from bdx.methods.recipe import Fit
from bdx.pipeline.windows import Part
from bdx.report.tables import Interval, Mean

Values = Sequence[float] | np.ndarray  # one for each run
ByRun = Mapping[str, Values]  # by metric
Scores = Mapping[str, Mean]  # by metric


def confusion(fit: Fit, part: Part) -> np.ndarray:
    """Return a fit's counts `[true, predicted]` on a part's windows."""
    probabilities = fit.classifier.probabilities(part.windows)
    return metrics.confusion(part.labels, probabilities.argmax(1), probabilities.shape[1])


def confusions(fits: Sequence[Fit], parts: Sequence[Part]) -> np.ndarray:
    """Return the counts `[fit, true, predicted]`. `parts` has one part for each task."""
    # The runs of an SVM are one and the same fit, which is scored once.
    counts = {fit: confusion(fit, parts[fit.task]) for fit in dict.fromkeys(fits)}
    return np.array([counts[fit] for fit in fits])


def accuracies(counts: np.ndarray) -> np.ndarray:
    """Map the counts `[..., true, predicted]` to the accuracy `[...]`.

    Example:
        >>> accuracies(np.array([[[2, 0], [0, 2]], [[2, 0], [1, 1]]])).tolist()
        [1.0, 0.75]
    """
    return np.vectorize(metrics.accuracy, signature="(true,predicted)->()")(counts)


def over_runs(values: Values, *, percent: bool = True) -> Mean:
    """Return the mean of the runs' fractions, and their sample deviation if there are several.

    Example:
        >>> print(over_runs([0.4, 0.5, 0.6]))
        50.00% ± 10.00
    """
    spread = statistics.stdev(map(float, values)) if len(values) > 1 else None
    return Mean(float(np.mean(values)), spread, percent=percent)


def with_interval(values: Values) -> Mean:
    """Return `over_runs` of independent draws' fractions, with Student's 95% interval.

    Example:
        >>> print(with_interval([0.4, 0.5, 0.6]).interval)
        25.16% to 74.84%
    """
    mean = over_runs(values)
    if mean.spread is None:
        return mean
    margin = float(stats.t.ppf(0.975, len(values) - 1)) * mean.spread / len(values) ** 0.5
    interval = Interval(low=max(0.0, mean.value - margin), high=min(1.0, mean.value + margin))
    return mean._replace(interval=interval)


def means(by_run: ByRun) -> Scores:
    """Apply `over_runs` to each metric."""
    return {name: over_runs(values) for name, values in by_run.items()}
