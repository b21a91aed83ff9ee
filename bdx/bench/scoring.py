"""Counting a fit's answers on test windows."""

from collections.abc import Sequence

import numpy as np

from bdx.bench.result import Figures
from bdx.core import metrics
from bdx.methods.recipe import Fit
from bdx.pipeline.windows import Part


def probabilities(fit: Fit, part: Part) -> np.ndarray:
    """Return a fit's answers `[window, class]`. It gets the speeds, if it has learnt with them."""
    classifier = fit.classifier
    is_known = part.speeds > 0
    if not (classifier.uses_speed and is_known.any()):
        return classifier.probabilities(part.windows)
    if is_known.all():
        return classifier.probabilities(part.windows, part.speeds)
    answers = classifier.probabilities(part.windows)
    answers[is_known] = classifier.probabilities(part.windows[is_known], part.speeds[is_known])
    return answers


def confusion(answers: np.ndarray, part: Part) -> np.ndarray:
    """Map the `probabilities` on a part to the counts `[true, predicted]`."""
    return metrics.confusion(part.labels, answers.argmax(1), answers.shape[1])


def confusions(fits: Sequence[Fit], tests: Sequence[Sequence[Part]]) -> np.ndarray:
    """Score each fit on every test of its task.

    Args:
        fits: Every run of the first task, then of the second, and so on.
        tests: For each task, equally many parts.

    Returns:
        The counts `[task, test, run, true, predicted]`.
    """
    counts = {}
    for fit in dict.fromkeys(fits):  # The runs of an SVM are one and the same fit.
        counts[fit] = [confusion(probabilities(fit, part), part) for part in tests[fit.task]]
    by_fit = np.array([counts[fit] for fit in fits])
    return by_fit.reshape(len(tests), -1, *by_fit.shape[1:]).swapaxes(1, 2)


def accuracies(counts: np.ndarray) -> np.ndarray:
    """Map the counts `[..., true, predicted]` to the accuracy `[...]`.

    Example:
        >>> accuracies(np.array([[[2, 0], [0, 2]], [[2, 0], [1, 1]]])).tolist()
        [1.0, 0.75]
    """
    return np.vectorize(metrics.accuracy, signature="(true,predicted)->()")(counts)


def figures(
    answers: np.ndarray, part: Part, labels: Sequence[str], *, healthy: int | None
) -> Figures:
    """Return what the `probabilities` on a part amount to. `healthy` is a class's index.

    Example:
        >>> places = np.array([[0, 0], [0, 9], [0, 18], [1, 0]])
        >>> part = Part(np.zeros((4, 9, 1)), np.array([0, 0, 0, 1]), np.zeros(4), places, 4)
        >>> worn = np.array([0.1, 0.2, 0.7, 0.6])
        >>> found = figures(np.stack([1 - worn, worn], axis=1), part, ["good", "worn"], healthy=0)
        >>> found.accuracy, found.recording_accuracy, round(found.auroc, 2)
        (0.75, 1.0, 0.67)
        >>> round(found.false_alarm_rate, 2), found.miss_rate
        (0.33, 0.0)
    """
    counts = confusion(answers, part)
    summary = metrics.summarize(counts, labels)
    false_alarm_rate, miss_rate = _alarm_rates(counts, healthy)
    pieces, first_windows = np.unique(part.places[:, 0], return_index=True)
    by_recording = np.array([answers[part.places[:, 0] == piece].mean(0) for piece in pieces])
    recording_labels = part.labels[first_windows]
    return Figures(
        accuracy=summary.accuracy,
        macro_f1=summary.macro_f1,
        auroc=_auroc(answers, part.labels),
        recording_accuracy=float(np.mean(by_recording.argmax(1) == recording_labels)),
        recording_auroc=_auroc(by_recording, recording_labels),
        false_alarm_rate=false_alarm_rate,
        miss_rate=miss_rate,
    )


def _alarm_rates(counts: np.ndarray, healthy: int | None) -> tuple[float | None, float | None]:
    """Return the share of false alarms, and of missed faults."""
    if healthy is None:
        return None, None
    good = counts[healthy]
    faulty = counts.sum(0) - good
    return (
        float(1 - good[healthy] / good.sum()) if good.any() else None,
        float(faulty[healthy] / faulty.sum()) if faulty.any() else None,
    )


def _auroc(answers: np.ndarray, labels: np.ndarray) -> float | None:
    """Return how often a class's own row outscores another, averaged over the tested classes."""
    tested = np.unique(labels)
    if len(tested) < 2:
        return None
    # scikit-learn's function takes longer than a small network takes to answer.
    areas = []
    for label in tested:
        own, others = answers[labels == label, label], np.sort(answers[labels != label, label])
        below = np.searchsorted(others, own, side="left")
        not_above = np.searchsorted(others, own, side="right")
        areas.append(np.mean(below + not_above) / 2 / len(others))  # A tie counts half.
    return float(np.mean(areas))
