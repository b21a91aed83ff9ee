"""The lines that stand out of spectra: where each lies, how surely, and how much it weighs."""

from typing import NamedTuple

import numpy as np

from bdx.signal.demodulation import PADDING, Spectra

_NOISE_DEVIATIONS = 1.645  # Noise exceeds this in one cell of twenty.
_SKIRT_LINES = 4  # A strong line has side lobes and a skirt this far to either side,
_SKIRT_SHARE = 0.01  # which stay below this share of its power.
_TONE_LINES = 1.5  # the width of a pure tone under a Hann taper
_NOISE_ERROR = 0.6  # lines, at a power equal to the floor: the Cramér-Rao bound, for a Hann taper
_LEAST_ERROR = 0.1  # lines, since neighbours pull at a peak
_WANDER = 0.001  # The share by which even a steady machine's lines move.


class Peaks(NamedTuple):
    """Lines, sorted by row and then by order. Every field is `[peak]`."""

    row: np.ndarray  # the spectrum that it is in
    order: np.ndarray
    error: np.ndarray  # the standard deviation of `order`
    weight: np.ndarray  # the natural log of its power over the highest that is usual for noise
    power: np.ndarray

    def support(self, orders: np.ndarray, *, error: np.ndarray | float = 0.0) -> np.ndarray:
        """Return how much of each peak's weight is explained by a line expected at `orders`.

        That is the weight less the log-likelihood that the miss costs, and at least 0.

        Args:
            orders: `[..., peak]`, the nearest expected line for each peak.
            error: The standard deviation of those.

        Example:
            >>> peak = Peaks(*np.array([[0], [3.0], [0.01], [5.0], [1.0]]))
            >>> peak.support(np.array([[3.0], [3.02], [3.1]])).round(3).ravel().tolist()
            [5.0, 3.0, 0.0]
        """
        cost = (self.order - orders) ** 2 / (2 * (self.error**2 + np.square(error)))
        return np.maximum(self.weight - cost, 0)

    def comb_support(self, spacing: np.ndarray | float, *, tolerance: float = 0.0) -> np.ndarray:
        """Return the `support` by all multiples of a `spacing` that is unsure by this share."""
        orders = np.maximum(np.rint(self.order / spacing), 1) * spacing
        return self.support(orders, error=tolerance * orders)

    def nearest(self, rows: np.ndarray, orders: np.ndarray) -> np.ndarray:
        """Return the index of the peak nearest to each order in its row, if the row has any."""
        span = 2 * max(self.order.max(), orders.max(initial=0)) + 1
        keys = self.row * span + self.order
        return np.searchsorted((keys[1:] + keys[:-1]) / 2, rows * span + orders)

    def take(self, chosen: np.ndarray) -> "Peaks":
        """Return the peaks that an array of indices, or a mask, chooses."""
        return Peaks(*(field[chosen] for field in self))


def noise_ceiling(averages: float) -> float:
    """Return the power, over the median, that noise exceeds in one cell of twenty.

    A mean of `averages` spectra is a gamma variable, whose cube root is nearly normal.

    Example:
        >>> round(noise_ceiling(1), 1), round(noise_ceiling(10), 1)
        (4.2, 1.6)
    """
    variance = 1 / (9 * averages)
    return (1 + _NOISE_DEVIATIONS * variance**0.5 / (1 - variance)) ** 3


def find_peaks(spectra: Spectra) -> Peaks:
    """Return the local maxima that are higher than is usual for noise.

    Example:
        >>> power = np.ones((1, 30))
        >>> power[0, 19:22] = 50, 100, 50
        >>> find_peaks(Spectra(0.1, power, np.ones((1, 30)), averages=1)).order.tolist()
        [2.0]
    """
    power = spectra.power
    ceiling = noise_ceiling(spectra.averages) * spectra.floor
    is_peak = power > ceiling
    # A side lobe is the highest within half a line, but never within a whole one.
    for shift in range(1, PADDING + 1):
        is_peak[:, shift:] &= power[:, shift:] > power[:, :-shift]
        is_peak[:, :-shift] &= power[:, :-shift] >= power[:, shift:]
    is_peak[:, : 2 * PADDING] = False  # the taper's own line at 0
    is_peak[:, -1] = False
    row, cell = np.nonzero(is_peak)

    reach = _SKIRT_LINES * PADDING
    around = np.clip(cell[:, None] + np.arange(-reach, reach + 1), 0, power.shape[1] - 1)
    nearby = power[row[:, None], around].astype(float) + 1e-300
    before, top, after = np.log(nearby[:, reach - 1 : reach + 2]).T
    # A Hann taper's main lobe is close to a parabola in the log of the power.
    offset = (after - before) / (2 * (2 * top - before - after))
    height = np.exp(top + offset * (after - before) / 4)
    order = (cell + offset) * spectra.step

    floor = spectra.floor[row, cell]
    skirt = _SKIRT_SHARE * nearby.max(1) * (nearby.argmax(1) != reach)
    prominence = height / (noise_ceiling(spectra.averages) * (floor + skirt))
    # Slip spreads a line's power, which must count all the same.
    breadth = _breadth(nearby > (height + floor)[:, None] / 2)
    weight = np.log(prominence) + np.minimum(np.log(breadth), np.log(prominence))

    lines = breadth * np.hypot(_NOISE_ERROR * np.sqrt(floor / height), _LEAST_ERROR)
    error = np.hypot(lines * PADDING * spectra.step, _WANDER * order)
    return Peaks(row, order, error, weight, height).take(weight > 0)


def _breadth(is_high: np.ndarray) -> np.ndarray:
    """Return the run of high cells about the middle of `[peak, cell]`, over that of a pure tone."""
    middle = is_high.shape[1] // 2
    above = np.logical_and.accumulate(is_high[:, middle:], axis=1).sum(1)
    below = np.logical_and.accumulate(is_high[:, middle::-1], axis=1).sum(1)
    return np.maximum((above + below - 1) / (_TONE_LINES * PADDING), 1)
