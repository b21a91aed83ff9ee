"""Naming a bearing's fault from its geometry and speed alone, with no training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from typing import NamedTuple

import numpy as np

from bdx import readers
from bdx.core.errors import BdxError, require
from bdx.core.recording import Recording
from bdx.pipeline.align import conform, flat_channels
from bdx.signal.bearing import orders_of
from bdx.signal.demodulation import EnvelopeSpectra, envelope_spectra

THRESHOLD = 1.0
_SLIPS = np.linspace(0.98, 1.02, 81)  # which also cover a small error in the rpm
_FEWEST_TURNS, _MOST_TURNS = 16, 1000
_SIDEBAND_WEIGHT = 0.35
_USUAL_SIDEBAND = 0.6  # of the harmonics' level
_CLUTTER_WEIGHT = 0.5  # of the level that a tenth of all lines reach
_HALVING_COST = 0.12  # Narrow bands are many, so one of them stands out by chance more often.
_PLAIN_COST = 0.8  # Without whitening, tones beat with each other and make lines of their own.
_CAGE_WEIGHT = 0.5  # Other faults and looseness raise the cage's lines too.
_ENOUGH = 0.62  # decades of evidence, which make a score of 1


class Evidence(NamedTuple):
    """Where one fault shows best."""

    score: float
    channel: str
    band_hz: tuple[float, float]
    slip: float  # the factor between the lines found and those computed
    orders: np.ndarray  # [line], the axis of the next
    levels: np.ndarray  # [line], log10 of the envelope spectrum over its floor


@dataclass(frozen=True)
class Screening:
    """The verdict is the fault with the highest score, or "none" if that is below 1."""

    verdict: str
    scores: dict[str, float]
    frequencies_hz: dict[str, float]
    rpm: float
    evidence: Mapping[str, Evidence] = field(repr=False, compare=False)


def screen(
    recording: Recording | str | PathLike[str],
    *,
    rpm: float | None = None,
    bearing: str | int | None = None,
    geometry: Sequence[float] | None = None,
    signal_unit: str | None = None,
) -> Screening:
    """Look for the lines of each fault in the envelope spectra of every channel.

    Args:
        recording: A recording, or a file that states its sample rate.
        rpm: The shaft's speed, unless the recording states it. The outer race must stand still.
        bearing: The name of a bearing that bdx knows, such as "6205".
        geometry: Or the balls' count and diameter, the pitch diameter and any contact angle in °.
        signal_unit: Such as "g", for a recording that states no unit.
    """
    orders = orders_of(bearing, geometry)
    if isinstance(recording, Recording):
        recording = readers.supply(recording, None, rpm, signal_unit)
    else:
        recording = readers.read(recording, rpm=rpm, signal_unit=signal_unit)
    if not recording.rpm:
        raise BdxError(f"{recording.source}: its shaft speed is not known. Give it with --rpm.")
    rate, shaft_hz = recording.sample_rate_hz or 0, recording.rpm / 60
    signal = conform(recording, rate, recording.channels, 1, ()).signal
    highest = 3.1 * max(orders.values()) + 2
    wanted = f"at least {2 * highest * shaft_hz:.0f} Hz for this bearing and speed"
    require(rate >= 2 * highest * shaft_hz, f"{recording.source}: its rate", rate, wanted)
    if len(signal) / rate * shaft_hz < _FEWEST_TURNS:
        raise BdxError(
            f"{recording.source}: it is too short, with {len(signal) / rate * shaft_hz:.1f} turns "
            f"of the shaft. Record at least {_FEWEST_TURNS}, and better 100."
        )
    signal = signal[: round(_MOST_TURNS * rate / shaft_hz)]
    found = [
        _weigh(
            envelope_spectra(
                values, rate_hz=rate, shaft_hz=shaft_hz, highest_order=highest, whiten=whiten
            ),
            orders,
            name,
            cost,
        )
        for name, values, flat in zip(
            recording.channels, signal.T, flat_channels(signal), strict=True
        )
        for whiten, cost in ((True, 0), (False, _PLAIN_COST))
        if not flat
    ]
    if not found:
        raise BdxError(f"{recording.source}: it starts with a long flat stretch. Cut that off.")
    evidence = {
        fault: max((own[fault] for own in found), key=lambda e: e.score) for fault in orders
    }
    scores = {fault: own.score for fault, own in evidence.items()}
    # The cage's lines must not outvote a fault that they accompany.
    if (rival := max(scores[fault] for fault in scores if fault != "cage")) >= THRESHOLD:
        scores["cage"] = min(scores["cage"], 0.9 * rival)
    best = max(scores, key=scores.__getitem__)
    frequencies = {fault: order * shaft_hz for fault, order in orders.items()}
    verdict = best if scores[best] >= THRESHOLD else "none"
    return Screening(verdict, scores, frequencies, recording.rpm, evidence)


def _weigh(
    spectra: EnvelopeSpectra, orders: Mapping[str, float], channel: str, cost: float
) -> dict[str, Evidence]:
    """Score each fault in its best band and at its best slip. `cost` is in decades."""
    widths = np.diff(spectra.bands_hz)
    handicap = cost + _HALVING_COST * np.log2(widths[0] / widths)
    handicap += _CLUTTER_WEIGHT * np.percentile(spectra.levels, 90, axis=1, keepdims=True)
    handicap += 0.3 * max(0, spectra.averages**-0.5 - 0.3)  # A short record's lines are noisy.
    shaft, found = _shaft_order(spectra), {}
    for fault, order in orders.items():
        lines = order * _SLIPS[:, None] * np.arange(1, 4 if fault == "cage" else 3)
        levels = spectra.at(lines)
        # One strong line is no family of harmonics, so it counts little above the weakest.
        strength = np.minimum(levels, levels.min(-1, keepdims=True) + 0.6).mean(-1)
        # The shaft carries an inner defect through the load zone, and the cage a ball's.
        if spacing := {"inner": 1, "ball": orders["cage"]}.get(fault):
            pairs = [
                spectra.at(lines + k * spacing) + spectra.at(lines - k * spacing) for k in (1, 2)
            ]
            sidebands = np.minimum(np.maximum(*pairs).mean(-1) / 2, strength) / _USUAL_SIDEBAND
            strength += _SIDEBAND_WEIGHT * (sidebands - strength)
        scores = (strength - handicap) / _ENOUGH
        if shaft:  # Lines on its harmonics or half harmonics are the shaft's own.
            apart = np.abs((lines[:, 0] / shaft + 0.25) % 0.5 - 0.25)
            scores = np.where(apart > 4 * spectra.orders[1], scores, 0)
        if fault == "outer":
            # It is a harmonic of the cage, so it must stand above that comb's neighbouring teeth.
            steps = orders["cage"] * _SLIPS[:, None] * [-1, 0, 1]
            below, own, above = np.moveaxis(spectra.at(lines[:, :1] + steps, absolute=True), -1, 0)
            scores = np.where(own > np.minimum(below, above) + 0.25, scores, 0)
        band, slip = np.unravel_index(scores.argmax(), scores.shape)
        score = max(0.0, float(scores.max())) * (_CAGE_WEIGHT if fault == "cage" else 1)
        where = channel, tuple(spectra.bands_hz[band].tolist()), float(_SLIPS[slip])
        found[fault] = Evidence(score, *where, spectra.orders, spectra.levels[band])
    return found


def _shaft_order(spectra: EnvelopeSpectra) -> float | None:
    """Return the true speed as a multiple of the stated one, if the shaft's harmonics show."""
    # Higher ones would not do: an inner fault's sidebands can mimic them at another speed.
    comb = spectra.at(_SLIPS[:, None] * [1, 2]).mean(-1).max(0)
    return float(_SLIPS[comb == comb.max()].mean()) if comb.max() > 0.4 else None
