"""Figures that follow from a confusion matrix `[true, predicted]`."""

from collections.abc import Sequence
from typing import Any

import numpy as np


def confusion(true: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """Count the pairs of class indices."""
    return np.bincount(true * classes + predicted, minlength=classes**2).reshape(classes, classes)


def accuracy(counts: np.ndarray) -> float:
    """Return the share that is right."""
    return float(counts.trace() / counts.sum())


def interval(
    right: np.ndarray, *, independent: int, clusterings: Sequence[np.ndarray] = ()
) -> tuple[float, float]:
    """Return a 95% interval for the share of `right [window]` that is True.

    It is Wilson's interval, for the effective number of windows (Korn and Graubard, 1998). That is
    at most `independent`, and less where whole clusters of windows tend to be right or wrong.

    Args:
        clusterings: Each numbers the windows' clusters, such as their folds or their recordings.
    """
    from scipy.special import ndtri, stdtrit  # slow to load, and only training needs it

    share, normal = float(right.mean()), float(ndtri(0.975))
    effective = float(independent)
    for clusters in clusterings:
        _, numbers = np.unique(clusters, return_inverse=True)
        residuals = np.bincount(numbers, right - share) / len(right)
        count, spread = len(residuals), float(np.square(residuals).sum())
        if count > 1 and spread > 0:
            variance = spread * count / (count - 1) * (stdtrit(count - 1, 0.975) / normal) ** 2
            effective = min(effective, share * (1 - share) / float(variance))
    weight = normal**2 / effective
    middle = (share + weight / 2) / (1 + weight)
    half = (weight * share * (1 - share) + weight**2 / 4) ** 0.5 / (1 + weight)
    return max(0.0, min(share, middle - half)), min(1.0, max(share, middle + half))


def kappa(counts: np.ndarray) -> float:
    """Return Cohen's kappa. It is 1 when all is right, even if only one class occurs."""
    chance = float((counts.sum(0) / counts.sum()) @ (counts.sum(1) / counts.sum()))
    return (accuracy(counts) - chance) / (1 - chance) if chance < 1 else 1.0


def summarize(counts: np.ndarray, labels: Sequence[str]) -> dict[str, Any]:
    """Return the overall figures, and those of each class that occurs or is predicted."""
    right, true, predicted = counts.diagonal(), counts.sum(1), counts.sum(0)
    per_class = {
        labels[i]: {
            "precision": float(right[i] / max(predicted[i], 1)),
            "recall": float(right[i] / max(true[i], 1)),
            "f1": float(2 * right[i] / (true[i] + predicted[i])),
            "windows": int(true[i]),
        }
        for i in np.flatnonzero(true + predicted).tolist()
    }
    return {
        "accuracy": accuracy(counts),
        "macro_f1": float(np.mean([own["f1"] for own in per_class.values()])),
        "kappa": kappa(counts),
        "labels": list(labels),
        "confusion": counts.tolist(),
        "per_class": per_class,
    }
