"""Families of lines in the envelope spectra, and how much each one explains.

Every line is tried as the first of a family. Weights and scores are natural logs of power, or nats.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bdx.condition.evidence import HARMONICS, Evidence
from bdx.signal.peaks import Peaks

NUMBERS = np.arange(1, HARMONICS + 1)
_SIDEBANDS = np.array([[-1, 1], [-2, 2]])  # [pair, side]. Two load zones raise the second pair.
_LEADING_LINES = 32  # of a view, among which its clutter is sought
_MOST_OVER_FIRST = 1.5  # A family without its first line is part of another.
_LONE_LINE = 0.8  # of a verdict. Any two tones beat, so one line alone is never enough.
_CARRIED_SIDEBANDS = 0.7  # of the first line's weight
_FINEST_COMB = 0.12  # orders,
_FINEST_COMB_LINES = 6  # and lines of the spectrum
_COMB_CONTRAST = 2.0  # the power by which a family must exceed a comb that it is part of


@dataclass(frozen=True)
class Constants:
    """What was chosen on recordings. `benchmarks/screening.py` fits it with each rig left out.

    Attributes:
        enough: The nats that make a score of 1.
        halving_cost: The nats that each halving of the band costs. Narrow bands are many.
        clutter_share: How much of a whitened view's clutter is taken off each line. A levelled
            view still has the beats between tones, so all of its clutter is taken off.
        beat_level: The nats that are taken off there at the least.
    """

    enough: float = 3.8
    halving_cost: float = 0.5
    clutter_share: float = 0.25
    beat_level: float = 1.0


class Families(NamedTuple):
    """Candidates. Every field starts with the axis `[family]`."""

    view: np.ndarray
    order: np.ndarray  # of the first line, as all the harmonics tell it
    error: np.ndarray  # the standard deviation of `order`
    line: np.ndarray  # [family, harmonic], the index of the nearest line
    support: np.ndarray  # [family, harmonic], how much of that line's weight is explained

    def take(self, chosen: np.ndarray) -> "Families":
        """Return the families that an array of indices, or a mask, chooses."""
        return Families(*(field[chosen] for field in self))


class Weighed(NamedTuple):
    """What each family explains beyond the innocent lines and the clutter."""

    harmonics: np.ndarray  # [family, harmonic], nats
    sidebands: np.ndarray  # [family], the mean nats of the first line's stronger pair
    nats: np.ndarray  # [family], all of it together


def gather(lines: Peaks, *, lowest_order: float, highest_order: float) -> Families:
    """Return a family for each line within these orders, with the harmonics in its own view."""
    first = np.flatnonzero((lines.order > lowest_order) & (lines.order < highest_order))
    view, order, variance = lines.row[first], lines.order[first], lines.error[first] ** 2
    found = [first]
    support = [lines.weight[first]]
    for number in NUMBERS[1:]:
        index, explained = _lookup(lines, view, number * order, number * np.sqrt(variance))
        found.append(index)
        support.append(explained)
        # Each harmonic tells the order more closely, and so where to look for the next.
        gain = (explained > 0) * variance / (variance + (lines.error[index] / number) ** 2)
        order = order + gain * (lines.order[index] / number - order)
        variance = variance * (1 - gain)
    return Families(view, order, np.sqrt(variance), np.stack(found, 1), np.stack(support, 1))


def _lookup(
    lines: Peaks, view: np.ndarray, orders: np.ndarray, error: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the index of the line nearest to each order in its view, and the line's support."""
    index = lines.nearest(view, orders)
    nearest = lines.take(index)
    return index, nearest.support(orders, error=error) * (nearest.row == view)


def sidebands_of(
    lines: Peaks, families: Families, explained: np.ndarray, *, spacing: float | np.ndarray
) -> np.ndarray:
    """Return the nats `[family, pair, side]` of the first line's sidebands, less `explained`."""
    orders = families.order[:, None, None] + spacing * _SIDEBANDS
    error = lines.error[families.line[:, :1, None]]
    index, support = _lookup(lines, families.view[:, None, None], orders, error)
    return np.maximum(support - explained[index], 0)


def weigh(
    evidence: Evidence,
    families: Families,
    explained: np.ndarray,
    *,
    mains: np.ndarray,
    claimed: np.ndarray,
    spacing: float | None,
    sideband_share: float,
    constants: Constants,
) -> Weighed:
    """Score families by the weight of their lines that nothing else accounts for.

    Args:
        evidence: The lines and their views.
        families: Those to score.
        explained: `[line]`, the nats of each that other explanations already have.
        mains: `[line]`, those that the mains have.
        claimed: `[line]`, whether it belongs to a fault that was found before.
        spacing: The orders between the sidebands, if this kind of fault has any.
        sideband_share: How much a pair of sidebands counts, beside the first line.
        constants: The fitted ones.
    """
    is_whitened = evidence.is_whitened[families.view]
    clutter = _clutter(evidence, families, claimed=claimed, spacing=spacing)
    clutter = np.where(
        is_whitened, constants.clutter_share * clutter, np.maximum(clutter, constants.beat_level)
    )
    first = np.maximum(families.support[:, 0] - clutter, 0)
    with_mains = np.maximum(explained, mains)
    sidebands = np.zeros(len(first))
    if spacing:
        sides = sidebands_of(evidence.lines, families, with_mains, spacing=spacing)
        sidebands = np.maximum(sides - clutter[:, None, None], 0).mean(-1).max(-1)

    # Neither the shaft nor the cage carries the mains through a load zone.
    is_carried = is_whitened & (sidebands > _CARRIED_SIDEBANDS * first)
    taken = np.where(is_carried[:, None], explained[families.line], with_mains[families.line])
    harmonics = np.maximum(families.support - taken - clutter[:, None], 0)
    sidebands = np.minimum(sidebands, harmonics[:, 0])

    # A higher harmonic is sought over a wider range, so it counts for less.
    higher = np.minimum(harmonics[:, 1:], _MOST_OVER_FIRST * first[:, None]) @ NUMBERS[1:] ** -0.5
    others = higher + 2 * sideband_share * sidebands
    nats = np.minimum(harmonics[:, 0], _LONE_LINE * constants.enough + others) + others
    nats -= constants.halving_cost * evidence.halvings[families.view]
    return Weighed(harmonics, sidebands, nats)


def _clutter(
    evidence: Evidence, families: Families, *, claimed: np.ndarray, spacing: float | None
) -> np.ndarray:
    """Return `[family]`: the weight of the highest line in its view that is left unexplained."""
    lines = evidence.lines
    weights = np.where(claimed, 0, lines.weight)
    ranked = np.lexsort((-weights, lines.row))
    starts = np.searchsorted(lines.row, families.view)
    index = ranked.take(starts[:, None] + np.arange(_LEADING_LINES), mode="clip")
    leading = lines.take(index)
    left = weights[index] * (leading.row == families.view[:, None])

    own = is_member(leading, families.order[:, None], families.error[:, None], spacing=spacing)
    if spacing:  # The load zone makes a line of its own.
        own |= _is_near(leading, leading.order - spacing, leading.error)
    left[own] = 0
    # One other family, such as the shaft's or a second fault's, is no clutter yet.
    highest = lines.take(np.take_along_axis(index, left.argmax(1)[:, None], axis=1))
    for number in NUMBERS[-2:]:  # Its highest line may be any of its first four harmonics.
        left[is_member(leading, highest.order / number, highest.error / number, spacing=None)] = 0
    return left.max(1)


def is_member(
    lines: Peaks, order: np.ndarray | float, error: np.ndarray | float, *, spacing: float | None
) -> np.ndarray:
    """Tell which lines are harmonics of `order`, or their sidebands, within three deviations."""
    if not spacing:
        number = np.maximum(np.rint(lines.order / order), 1)
        return _is_near(lines, lines.order - number * order, number * error)
    is_sideband = np.zeros(np.broadcast(lines.order, order).shape, bool)
    below = np.maximum(np.floor(lines.order / order), 1)
    for number in (below, below + 1):
        miss = lines.order - number * order
        is_sideband |= _is_near(lines, miss - np.rint(miss / spacing) * spacing, number * error)
    return is_sideband


def _is_near(lines: Peaks, miss: np.ndarray, error: np.ndarray) -> np.ndarray:
    return miss**2 < 9 * (lines.error**2 + error**2)


def is_overtone(lines: Peaks, families: Families, explained: np.ndarray) -> np.ndarray:
    """Tell which families start at twice or three times a line that is about as strong."""
    orders = families.order[:, None] / np.array([2, 3])
    index, support = _lookup(lines, families.view[:, None], orders, families.error[:, None])
    below = (support - explained[index]).max(1, initial=0)
    return below > np.maximum(families.support[:, 0] - np.log(_COMB_CONTRAST), 0)


def level_of(evidence: Evidence, *, view: int, order: float) -> float:
    """Return the mean log power of the first two harmonics of an order, in one view."""
    return float(np.log(evidence.envelopes.at(view, order * NUMBERS[:2]) + 1e-30).mean())


def finer_comb(evidence: Evidence, *, view: int, order: float, spacing: float | None) -> bool:
    """Tell whether a family is only every n-th line of a comb, such as another shaft's.

    Args:
        evidence: The spectra.
        view: That of the family.
        order: That of its first line.
        spacing: That of its own sidebands, which are no such comb.
    """
    counts = np.arange(2, order / max(_FINEST_COMB, _FINEST_COMB_LINES * evidence.resolution))
    steps = order / counts
    if spacing:
        # Sidebands fade with their distance and a comb does not, if there is room to see it.
        is_own = np.abs(steps / spacing - 1) < 0.02
        steps = np.where(is_own, steps * (counts // 3), steps)[~is_own | (counts >= 9)]
    neighbours = order * NUMBERS[:2, None, None] + steps * np.array([[-1], [1]])
    own_level = level_of(evidence, view=view, order=order)
    comb_levels = np.log(evidence.envelopes.at(view, neighbours) + 1e-30).mean((0, 1))
    return bool(np.any(own_level - comb_levels < np.log(_COMB_CONTRAST)))
