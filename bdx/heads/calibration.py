"""Temperature scaling: making a confidence match how often it is right."""

from typing import Any

import numpy as np

_TEMPERATURES = np.geomspace(0.2, 200, 61)
_BINS = 15


def softmax(logits: Any) -> Any:
    """Map `[row, class]` to probabilities, in NumPy or in JAX."""
    odds = logits.__array_namespace__().exp(logits - logits.max(1, keepdims=True))
    return odds / odds.sum(1, keepdims=True)


def logits_of(probabilities: Any) -> Any:
    """Undo `softmax`, up to a constant."""
    return probabilities.__array_namespace__().log(probabilities.astype(float) + 1e-30)


def with_temperature(probabilities: Any, divisor: float) -> Any:
    """Apply a temperature to `[row, class]`."""
    return softmax(logits_of(probabilities) / divisor)


def temperature(logits: np.ndarray, labels: np.ndarray, independent: int) -> float:
    """Return the divisor of held-out `logits [row, class]` that gives the lowest log loss.

    As in Platt's method, rows without a mistake do not vouch for an error rate of zero. Under
    Jeffreys's prior, `independent` of them vouch for 0.5 / (independent + 1). That share goes to
    the likeliest wrong class.
    """
    rows, doubt = np.arange(len(labels)), 0.5 / (independent + 1)
    rivals = np.where(np.arange(logits.shape[1]) == labels[:, None], -np.inf, logits).argmax(1)

    def loss(divisor: float) -> float:
        logs = np.log(softmax(logits / divisor) + 1e-300)
        return -float(((1 - doubt) * logs[rows, labels] + doubt * logs[rows, rivals]).mean())

    return float(min(_TEMPERATURES, key=loss))


def tally(probabilities: np.ndarray) -> np.ndarray:
    """Return `[true class, bin]`: within bins of confidence, its sum less the number right."""
    confidence, classes = probabilities.max(1), probabilities.shape[1]
    bins = np.minimum(confidence * _BINS, _BINS - 1).astype(int)
    right = np.bincount(probabilities.argmax(1) * _BINS + bins, minlength=classes * _BINS)
    return np.bincount(bins, confidence, _BINS) - right.reshape(classes, _BINS)


def expected_error(tallied: np.ndarray, rows: int) -> float:
    """Return the expected calibration error of the `rows` whose tallies add up to `tallied`."""
    return float(np.abs(tallied).sum() / rows)
