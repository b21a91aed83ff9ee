"""How strongly a channel's envelope spectra show each fault of a bearing.

Levels and costs are in decades of power. A fault's strength is the level of its harmonics and
sidebands. Its score is that strength, less what the band would show by chance, over `_ENOUGH`.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from bdx.signal.demodulation import EnvelopeSpectra

_SLIPS = np.linspace(0.98, 1.02, 81)  # which also cover a small error in the rpm
_ENOUGH = 0.62  # decades of evidence, which make a score of 1
_MOST_ABOVE_WEAKEST = 0.6  # One strong line is no family of harmonics, so it counts only this much.
_SIDEBAND_WEIGHT = 0.35
_USUAL_SIDEBAND = 0.6  # of the harmonics' level
_CLUTTER_WEIGHT = 0.5  # of the level that a tenth of all lines reach
_HALVING_COST = 0.12  # Narrow bands are many, so one of them stands out by chance more often.
_UNWHITENED_COST = 0.8  # Without whitening, tones beat with each other and make lines of their own.
_CAGE_WEIGHT = 0.5  # Other faults and looseness raise the cage's lines too.
_ABOVE_CAGE_COMB = 0.25
_SHAFT_SHOWS = 0.4  # the level from which the shaft's harmonics tell its true speed
_SHAFT_LINE_WIDTH = 4  # spectral lines on either side


class Evidence(NamedTuple):
    """Where one fault shows best."""

    score: float
    channel: str
    band_hz: tuple[float, float]
    slip: float  # the factor between the lines found and those computed
    orders: np.ndarray  # [line], the axis of `levels`
    levels: np.ndarray  # [line], log10 of the envelope spectrum over its floor


def weigh(
    spectra: EnvelopeSpectra, orders: Mapping[str, float], *, channel: str, whitened: bool
) -> dict[str, Evidence]:
    """Score each fault in its best band and at its best slip.

    Args:
        spectra: Those of one channel.
        orders: Each fault's rate, as a multiple of the shaft's.
        channel: The channel's name.
        whitened: Whether the spectra are those of the whitened signal.
    """
    chance = _chance_level(spectra, whitened=whitened)
    shaft_order = _shaft_order(spectra)
    found = {}
    for fault, order in orders.items():
        slipped = order * _SLIPS
        scores = (_strength(spectra, fault, orders) - chance) / _ENOUGH  # [band, slip]
        if shaft_order:
            scores = np.where(_is_clear_of_shaft(spectra, slipped / shaft_order), scores, 0)
        if fault == "outer":
            scores = np.where(_is_above_cage_comb(spectra, orders), scores, 0)
        band, slip = np.unravel_index(scores.argmax(), scores.shape)
        score = max(0.0, float(scores.max()))
        if fault == "cage":
            score *= _CAGE_WEIGHT
        found[fault] = Evidence(
            score=score,
            channel=channel,
            band_hz=tuple(spectra.bands_hz[band].tolist()),
            slip=float(_SLIPS[slip]),
            orders=spectra.orders,
            levels=spectra.levels[band],
        )
    return found


def _chance_level(spectra: EnvelopeSpectra, *, whitened: bool) -> np.ndarray:
    """Return the strength `[band, 1]` that is no evidence yet."""
    widths = np.diff(spectra.bands_hz)
    level = _HALVING_COST * np.log2(widths[0] / widths)
    if not whitened:
        level += _UNWHITENED_COST
    level += _CLUTTER_WEIGHT * np.percentile(spectra.levels, 90, axis=1, keepdims=True)
    level += 0.3 * max(0, spectra.averages**-0.5 - 0.3)  # A short record's lines are noisy.
    return level


def _strength(spectra: EnvelopeSpectra, fault: str, orders: Mapping[str, float]) -> np.ndarray:
    """Return the level `[band, slip]` of a fault's first harmonics and their sidebands."""
    harmonics = [1, 2, 3] if fault == "cage" else [1, 2]
    lines = orders[fault] * _SLIPS[:, None] * harmonics
    levels = spectra.at(lines)
    weakest = levels.min(-1, keepdims=True)
    strength = np.minimum(levels, weakest + _MOST_ABOVE_WEAKEST).mean(-1)

    # The shaft carries an inner defect through the load zone, and the cage a ball's.
    spacing = {"inner": 1, "ball": orders["cage"]}.get(fault)
    if spacing is None:
        return strength
    near_pair = spectra.at(lines + spacing) + spectra.at(lines - spacing)
    far_pair = spectra.at(lines + 2 * spacing) + spectra.at(lines - 2 * spacing)
    sidebands = np.maximum(near_pair, far_pair).mean(-1) / 2
    by_sidebands = np.minimum(sidebands, strength) / _USUAL_SIDEBAND
    return strength + _SIDEBAND_WEIGHT * (by_sidebands - strength)


def _shaft_order(spectra: EnvelopeSpectra) -> float | None:
    """Return the true speed as a multiple of the stated one, if the shaft's harmonics show."""
    # Higher harmonics would not do: an inner fault's sidebands can mimic them at another speed.
    comb = spectra.at(_SLIPS[:, None] * [1, 2]).mean(-1).max(0)
    if comb.max() > _SHAFT_SHOWS:
        return float(_SLIPS[comb == comb.max()].mean())
    return None


def _is_clear_of_shaft(spectra: EnvelopeSpectra, true_orders: np.ndarray) -> np.ndarray:
    """Tell which orders lie on none of the shaft's own harmonics and half harmonics."""
    distance = np.abs((true_orders + 0.25) % 0.5 - 0.25)
    return distance > _SHAFT_LINE_WIDTH * spectra.orders[1]


def _is_above_cage_comb(spectra: EnvelopeSpectra, orders: Mapping[str, float]) -> np.ndarray:
    """Tell where, `[band, slip]`, the outer race's line is more than a harmonic of the cage.

    It always is such a harmonic, so it must stand above the one before it or the one after it.
    """
    line = orders["outer"] * _SLIPS
    step = orders["cage"] * _SLIPS
    below = spectra.at(line - step, absolute=True)
    above = spectra.at(line + step, absolute=True)
    return spectra.at(line, absolute=True) > np.minimum(below, above) + _ABOVE_CAGE_COMB
