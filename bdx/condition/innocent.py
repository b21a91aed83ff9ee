"""The lines that a sound machine has: those of its shafts, of the mains and of a drive."""

from collections.abc import Sequence

import numpy as np

from bdx.condition.evidence import Evidence
from bdx.signal.peaks import Peaks
from bdx.signal.tracking import HUM_HARMONICS, MAINS_HZ, MAINS_TOLERANCE

SEEN = 3.5  # nats of `shaft_support`, which noise seldom reaches
_MAINS_PULSES = (2, 6)  # a cycle: those of the magnetic force, and of a three-phase rectifier
_SHAFT_HARMONICS = 6
_WIDE_HALVINGS = 1  # Narrower bands are too many for their best line to mean anything.
_HUM_SHARE = 1 / 3  # of the power, from which the mains are all that there is
_OTHER_TONES = 0.2  # of the hum's power, from which something else must be running
_DRIFT_HZ = 10  # A sensor's drift lies below.
_DRIVE_ORDERS = (2, 4, 6, 12)  # twice or six times the supply of a motor with 2, 4 or 6 poles
_MOTOR_SLIP = 0.05
_IMPACT_DEPTH = 0.2  # of the whole whitened band. A drive's whine fills too little of it for that.


def mains_tones(evidence: Evidence) -> np.ndarray:
    """Return the support `[tone]` by the harmonics of the mains."""
    return np.max([_mains_tones(evidence, hz) for hz in MAINS_HZ], axis=0)


def _mains_tones(evidence: Evidence, hz: float) -> np.ndarray:
    return _shown_comb(evidence.tones, hz / evidence.shaft_hz, first=3, tolerance=MAINS_TOLERANCE)


def mains_lines(evidence: Evidence) -> np.ndarray:
    """Return the support `[line]` by the mains, in the envelopes."""
    combs = []
    for hz in MAINS_HZ:
        # Without a tone of the mains, only a line right on their frequency is taken for theirs.
        has_tone = np.any(_mains_tones(evidence, hz) > SEEN / 2)
        tolerance = MAINS_TOLERANCE if has_tone else 0.0
        is_hum = _hum_share(evidence, hz).max() > _HUM_SHARE  # All its harmonics beat then.
        for pulses in (1,) if is_hum else _MAINS_PULSES:
            order = pulses * hz / evidence.shaft_hz
            first = HUM_HARMONICS if is_hum else 1
            combs.append(_shown_comb(evidence.lines, order, first=first, tolerance=tolerance))
    return np.max(combs, axis=0)


def _shown_comb(peaks: Peaks, order: float, *, first: int, tolerance: float) -> np.ndarray:
    """Return the support by the multiples of `order`, in rows that have one of the `first`."""
    nominal = np.maximum(np.rint(peaks.order / order), 1) * order
    expected = np.clip(peaks.order, (1 - tolerance) * nominal, (1 + tolerance) * nominal)
    support = peaks.support(expected)
    is_first = (support > 0) & (peaks.order < (first + 0.5) * order)
    return support * np.isin(peaks.row, peaks.row[is_first])


def is_near_mains(hz: float) -> bool:
    """Tell whether a line of an envelope spectrum would be put down to the mains.

    Example:
        >>> is_near_mains(100.2), is_near_mains(107.5)
        (True, False)
    """
    lines_hz = np.outer(MAINS_HZ, _MAINS_PULSES)
    return bool(np.any(np.abs(hz / lines_hz - 1) < 2 * MAINS_TOLERANCE))


def hum_hz(evidence: Evidence) -> float | None:
    """Return the frequency of the mains, if their hum is the chief content of every channel."""
    tones = evidence.tones
    for hz in MAINS_HZ:
        is_hum = _mains_tones(evidence, hz) > 0
        is_other = ~is_hum & (tones.weight > SEEN) & (tones.order * evidence.shaft_hz > _DRIFT_HZ)
        is_alone = tones.power[is_other].sum() < _OTHER_TONES * tones.power[is_hum].sum()
        if is_alone and _hum_share(evidence, hz).min() > _HUM_SHARE:
            return hz
    return None


def _hum_share(evidence: Evidence, hz: float) -> np.ndarray:
    """Return for each channel the share of its power that is in tones of these mains."""
    spectra = evidence.spectra
    step_hz = spectra.step * evidence.shaft_hz
    cells_hz = (
        step_hz * np.arange(spectra.power.shape[1])[: round((HUM_HARMONICS + 1) * hz / step_hz)]
    )
    nominal_hz = np.clip(np.rint(cells_hz / hz), 1, HUM_HARMONICS) * hz
    reach_hz = 1.5 * evidence.resolution * evidence.shaft_hz + MAINS_TOLERANCE * nominal_hz
    cells = np.flatnonzero(np.abs(cells_hz - nominal_hz) <= reach_hz)
    hum = (spectra.power[:, cells] - spectra.floor[:, cells]).sum(1)
    return hum / np.maximum(spectra.power[:, round(_DRIFT_HZ / step_hz) :].sum(1), 1e-300)


def shaft_support(
    evidence: Evidence, speeds: np.ndarray, *, mains_share: float, meshes: Sequence[float] = ()
) -> np.ndarray:
    """Return how well the shaft's comb fits each speed, in nats for each channel.

    Harmonic k counts 1/k, since it is met by chance k times as often. The second counts at most
    twice the first, and the rest no more than those two, or a bearing's lines could pass for the
    shaft's.

    Args:
        evidence: Both its tones and the lines of its widest envelopes are used.
        speeds: `[speed]`, as multiples of the nominal one.
        mains_share: How much of a line counts, if the mains explain it too.
        meshes: The orders at which gears mesh. Each counts like the second harmonic.
    """
    tones, lines = evidence.tones, evidence.lines
    is_wide = evidence.halvings[lines.row] < _WIDE_HALVINGS + 0.5
    tone_discounts = (1 - mains_share) * mains_tones(evidence)
    line_discounts = (1 - mains_share) * mains_lines(evidence)[is_wide]
    wide_lines = lines.take(is_wide)
    wide_lines = wide_lines._replace(row=evidence.channel[wide_lines.row])

    def support_of(order: float) -> np.ndarray:
        in_tones = _best_of_rows(tones, tone_discounts, order * speeds)
        return in_tones + _best_of_rows(wide_lines, line_discounts, order * speeds)

    first, second, *rest = (support_of(k) / k for k in range(1, _SHAFT_HARMONICS + 1))
    low = first + np.minimum(second, 2 * first) + sum(support_of(order) / 2 for order in meshes)
    return (low + np.minimum(sum(rest), low)) / len(evidence.spectra.power)


def _best_of_rows(peaks: Peaks, discounts: np.ndarray, orders: np.ndarray) -> np.ndarray:
    """Return for each of the rising `orders` the best support in each row, summed over the rows."""
    reach = 5 * peaks.error
    is_near = (peaks.order > orders[0] - reach) & (peaks.order < orders[-1] + reach)
    near = peaks.take(is_near)
    support = np.maximum(near.support(orders[:, None]) - discounts[is_near], 0)
    total = np.zeros(len(orders))
    for row in np.unique(near.row):
        total += support[:, near.row == row].max(1)
    return total


def may_be_drive(order: float) -> bool:
    """Tell whether a motor's supply can make a line at this order, just above an even harmonic.

    Example:
        >>> may_be_drive(6.08), may_be_drive(5.42)
        (True, False)
    """
    return any(0 < order / pulses - 1 < _MOTOR_SLIP for pulses in _DRIVE_ORDERS)


def is_broadband(evidence: Evidence, *, views: np.ndarray, orders: np.ndarray) -> np.ndarray:
    """Tell which lines modulate the whole band of their channel, as impacts do."""
    whole_views = np.searchsorted(evidence.channel, evidence.channel[views])
    return evidence.envelopes.at(whole_views, orders) > _IMPACT_DEPTH**2


def has_supply_tone(evidence: Evidence, *, order: float, speed: float) -> bool:
    """Tell whether the spectrum has the supply of a line at `order`, or its double."""
    tones = evidence.tones
    supply = np.max([tones.support(np.array(order / pulses)) for pulses in (2, 3, 6)], axis=0)
    return bool(np.any(supply - tones.comb_support(speed) > SEEN / 2))
