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
