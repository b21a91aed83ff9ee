"""Figures that follow from a confusion matrix `[true, predicted]`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bdx.core.results import Result


@dataclass(frozen=True, kw_only=True)
class ClassSummary(Result):
    """The figures of one class, and how many `windows` truly have it."""

    precision: float
    recall: float
    f1: float
    windows: int


@dataclass(frozen=True, kw_only=True)
class ConfusionSummary(Result):
    """The figures of a confusion matrix.

    Attributes:
        accuracy: The share that is right.
        macro_f1: The mean F1 of the classes in `per_class`.
        kappa: Cohen's kappa.
        labels: The name of each row of `confusion`.
        confusion: The counts `[true, predicted]`.
        per_class: The figures of each class that occurs or is predicted, by its label.
    """

    accuracy: float
    macro_f1: float
    kappa: float
    labels: list[str]
    confusion: list[list[int]]
    per_class: dict[str, ClassSummary]


def confusion(true: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """Return the counts `[true, predicted]` of windows.

    Args:
        true: `[window]`, class indices.
        predicted: The same.
        classes: How many classes there are.

    Example:
        >>> confusion(np.array([0, 0, 1]), np.array([0, 1, 1]), classes=2).tolist()
        [[1, 1], [0, 1]]
    """
    return np.bincount(true * classes + predicted, minlength=classes**2).reshape(classes, classes)


def accuracy(counts: np.ndarray) -> float:
    """Return the share of windows that is right.

    Example:
        >>> accuracy(np.array([[2, 1], [0, 1]]))
        0.75
    """
    return float(counts.trace() / counts.sum())


def interval(
    right: np.ndarray, *, independent: int, clusterings: Sequence[np.ndarray] = ()
) -> tuple[float, float]:
    """Return a 95% interval for the accuracy.

    It is Wilson's interval, for the effective number of windows. That is at most `independent`,
    and less where whole clusters of windows tend to be right or wrong. See E. L. Korn and B. I.
    Graubard, "Confidence intervals for proportions with small expected number of positive counts
    estimated from survey data", Survey Methodology (1998).

    Args:
        right: `[window]`, whether each is classified rightly.
        independent: How many windows the test would hold without overlap.
        clusterings: Each numbers the windows' clusters, such as their folds or their recordings.

    Example:
        >>> [round(end, 3) for end in interval(np.arange(100) < 90, independent=100)]
        [0.826, 0.945]
    """
    from scipy.special import ndtri, stdtrit  # slow to load, and only training needs it

    share = float(right.mean())
    normal_quantile = float(ndtri(0.975))
    effective = float(independent)
    for clusters in clusterings:
        _, cluster_of_window = np.unique(clusters, return_inverse=True)
        residuals = np.bincount(cluster_of_window, weights=right - share) / len(right)
        count = len(residuals)
        spread = float(np.square(residuals).sum())
        if count > 1 and spread > 0:
            # Few clusters tell their variance only roughly, which Student's t allows for.
            widening = (stdtrit(count - 1, 0.975) / normal_quantile) ** 2
            variance = spread * count / (count - 1) * widening
            effective = min(effective, share * (1 - share) / float(variance))
    return wilson(share, effective)


def wilson(share: float, count: float) -> tuple[float, float]:
    """Return Wilson's 95% interval for a `share` of `count` independent trials.

    Example:
        >>> [round(end, 3) for end in wilson(0.9, 100)]
        [0.826, 0.945]
    """
    from scipy.special import ndtri

    weight = float(ndtri(0.975)) ** 2 / count
    middle = (share + weight / 2) / (1 + weight)
    half_width = (weight * share * (1 - share) + weight**2 / 4) ** 0.5 / (1 + weight)
    lowest = max(0.0, min(share, middle - half_width))
    highest = min(1.0, max(share, middle + half_width))
    return lowest, highest


def kappa(counts: np.ndarray) -> float:
    """Return Cohen's kappa. It is 1 when all is right, even if only one class occurs.

    Example:
        >>> kappa(np.array([[2, 1], [0, 1]]))
        0.5
    """
    predicted_shares = counts.sum(0) / counts.sum()
    true_shares = counts.sum(1) / counts.sum()
    by_chance = float(predicted_shares @ true_shares)
    if by_chance < 1:
        return (accuracy(counts) - by_chance) / (1 - by_chance)
    return 1.0


def summarize(counts: np.ndarray, labels: Sequence[str]) -> ConfusionSummary:
    """Return the overall figures, and those of each class that occurs or is predicted.

    Args:
        counts: The `confusion` matrix.
        labels: The name of each of its rows.

    Example:
        >>> summarize(np.array([[1, 1], [0, 1]]), ["good", "worn"]).per_class["good"].recall
        0.5
    """
    right = counts.diagonal()
    true = counts.sum(1)
    predicted = counts.sum(0)
    per_class = {}
    for index in np.flatnonzero(true + predicted).tolist():
        per_class[labels[index]] = ClassSummary(
            precision=float(right[index] / max(predicted[index], 1)),
            recall=float(right[index] / max(true[index], 1)),
            f1=float(2 * right[index] / (true[index] + predicted[index])),
            windows=int(true[index]),
        )
    return ConfusionSummary(
        accuracy=accuracy(counts),
        macro_f1=float(np.mean([of_class.f1 for of_class in per_class.values()])),
        kappa=kappa(counts),
        labels=list(labels),
        confusion=counts.tolist(),
        per_class=per_class,
    )
