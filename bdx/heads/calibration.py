"""Temperature scaling: making a confidence match how often it is right.

    calibrated = softmax(log(probabilities) / temperature)

See C. Guo, G. Pleiss, Y. Sun and K. Q. Weinberger, "On calibration of modern neural networks",
ICML (2017).
"""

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
    """Calibrate `probabilities [row, class]`, whose logits the temperature `divisor` divides.

    >>> with_temperature(np.array([[0.9, 0.1]]), 2).round(2)
    array([[0.75, 0.25]])
    """
    return softmax(logits_of(probabilities) / divisor)


def temperature(logits: np.ndarray, labels: np.ndarray, independent: int) -> float:
    """Return the divisor of held-out `logits [row, class]` that gives the lowest log loss.

    As in Platt's method, rows without a mistake do not vouch for an error rate of zero. Under
    Jeffreys's prior, `independent` of them vouch for 0.5 / (independent + 1). That share goes to
    the likeliest wrong class.
    """
    rows = np.arange(len(labels))
    doubt = 0.5 / (independent + 1)
    is_right = np.arange(logits.shape[1]) == labels[:, None]
    rivals = np.where(is_right, -np.inf, logits).argmax(1)

    def loss(divisor: float) -> float:
        logs = np.log(softmax(logits / divisor) + 1e-300)
        return -float(((1 - doubt) * logs[rows, labels] + doubt * logs[rows, rivals]).mean())

    return float(min(_TEMPERATURES, key=loss))


def tally(probabilities: np.ndarray) -> np.ndarray:
    """Return how far the confidence of `probabilities [row, class]` exceeds their accuracy.

    The truth need not be known yet. For each class that may be the true one, and each bin of
    confidence, the result `[class, bin]` has the summed confidence less the number of right rows.
    """
    classes = probabilities.shape[1]
    confidence = probabilities.max(1)
    bins = np.minimum(confidence * _BINS, _BINS - 1).astype(int)
    summed = np.bincount(bins, weights=confidence, minlength=_BINS)
    chosen = np.bincount(probabilities.argmax(1) * _BINS + bins, minlength=classes * _BINS)
    return summed - chosen.reshape(classes, _BINS)


def expected_error(tallied: np.ndarray, rows: int) -> float:
    """Return the expected calibration error of the `rows` whose tallies add up to `tallied`."""
    return float(np.abs(tallied).sum() / rows)
