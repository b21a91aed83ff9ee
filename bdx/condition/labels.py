"""The spectra that were judged, with a name on each of their strongest lines."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bdx.condition.evidence import Evidence
from bdx.condition.explanation import Explanation
from bdx.condition.findings import ChannelSpectra, Line, Spectrum
from bdx.condition.gears import MESH_HARMONICS
from bdx.condition.machine import Machine
from bdx.signal.demodulation import Spectra
from bdx.signal.peaks import Peaks
from bdx.signal.tracking import MAINS_HZ

_MOST_LINES = 40  # of one spectrum
_LEAST_WEIGHT = 1.0  # nats
_MOST_HARMONICS = 12  # Beyond, a comb is wide enough to meet any line.
_MOST_SIDEBANDS = 3


class _Pattern(NamedTuple):
    """Harmonics of an order, with or without sidebands."""

    source: str
    name: str
    order: float
    harmonics: int = _MOST_HARMONICS
    spacing: float | None = None
    spacing_name: str = ""


def channel_spectra(
    evidence: Evidence,
    explanation: Explanation,
    machine: Machine,
    *,
    channels: Sequence[str],
    units: Sequence[str],
) -> tuple[ChannelSpectra, ...]:
    """Return each channel's spectrum, and its envelope spectrum in the band that tells most."""
    patterns = list(_patterns(evidence, explanation, machine))
    nyquist_hz = float(evidence.band_hz[0, 1])
    described = []
    for place, (channel, unit) in enumerate(zip(channels, units, strict=True)):
        tones = evidence.tones.take(evidence.tones.row == place)
        spectrum = _spectrum(evidence, evidence.spectra, place, tones, patterns, (0.0, nyquist_hz))
        view = _best_view(evidence, explanation, place)
        envelope = envelope_spectrum(evidence, explanation, machine, view=view)
        described.append(ChannelSpectra(channel, unit, spectrum, envelope))
    return tuple(described)


def envelope_spectrum(
    evidence: Evidence, explanation: Explanation, machine: Machine, *, view: int
) -> Spectrum:
    """Return one view, with its lines named."""
    patterns = list(_patterns(evidence, explanation, machine))
    lines = evidence.lines.take(evidence.lines.row == view)
    lowest_hz, highest_hz = evidence.band_hz[view].tolist()
    return _spectrum(evidence, evidence.envelopes, view, lines, patterns, (lowest_hz, highest_hz))


def _best_view(evidence: Evidence, explanation: Explanation, channel: int) -> int:
    """Return the channel's view that shows the strongest fault best, or else its whole band."""
    views = np.flatnonzero(evidence.channel == channel)
    if not explanation.faults:
        return int(views[0])
    for fault in explanation.faults:
        if fault.view in views:
            return fault.view
    support = evidence.lines.support(np.array(explanation.faults[0].order))
    return int(
        views[np.bincount(evidence.lines.row, support, len(evidence.channel))[views].argmax()]
    )


def _patterns(evidence: Evidence, explanation: Explanation, machine: Machine) -> Iterator[_Pattern]:
    """Yield the explanations. Of two that fit a line equally well, the earlier names it."""
    speed = explanation.speed
    for stage, mesh in enumerate(machine.meshes):
        name = f"mesh {stage + 1}" if len(machine.meshes) > 1 else "mesh"
        for place, ratio in enumerate(machine.shafts[stage : stage + 2], stage):
            spacing_name = f"shaft {place + 1}" if place else "shaft"
            harmonics = len(MESH_HARMONICS)
            yield _Pattern("gear", name, speed * mesh, harmonics, speed * ratio, spacing_name)
    yield _Pattern("shaft", "shaft", speed)
    for place, ratio in enumerate(machine.shafts[1:], 2):
        yield _Pattern("shaft", f"shaft {place}", speed * ratio)
    for family in (*explanation.faults, *explanation.others):
        is_by_cage = family.fault == "ball"
        yield _Pattern(
            family.fault,
            family.fault,
            family.order,
            spacing=family.spacing if is_by_cage else speed,
            spacing_name="cage" if is_by_cage else "shaft",
        )
    for hz in MAINS_HZ:
        yield _Pattern("mains", f"{hz:g} Hz mains", hz / evidence.shaft_hz, harmonics=7)


def _spectrum(
    evidence: Evidence,
    spectra: Spectra,
    row: int,
    peaks: Peaks,
    patterns: Sequence[_Pattern],
    band_hz: tuple[float, float],
) -> Spectrum:
    peaks = peaks.take(peaks.weight > _LEAST_WEIGHT)
    peaks = peaks.take(np.sort(np.argsort(-peaks.power)[:_MOST_LINES]))
    fits = [_fit(peaks, pattern) for pattern in patterns]
    costs = np.array([cost for cost, _, _ in fits])
    lines = []
    for place, best in enumerate(costs.argmin(0)):
        _, numbers, sidebands = fits[best]
        pattern = patterns[best]
        is_explained = np.isfinite(costs[best, place])
        lines.append(
            Line(
                frequency_hz=float(peaks.order[place] * evidence.shaft_hz),
                amplitude=float(np.sqrt(peaks.power[place])),
                source=pattern.source if is_explained else "",
                label=_label(pattern, numbers[place], sidebands[place]) if is_explained else "",
            )
        )
    return Spectrum(
        step_hz=spectra.step * evidence.shaft_hz,
        amplitudes=np.sqrt(spectra.power[row]).astype(np.float32),
        floor=np.sqrt(spectra.floor[row]).astype(np.float32),
        band_hz=band_hz,
        lines=tuple(lines),
    )


def _fit(peaks: Peaks, pattern: _Pattern) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return for each peak the cost of its miss, or infinity, and its harmonic and sideband."""
    numbers = np.clip(np.rint(peaks.order / pattern.order), 1, pattern.harmonics)
    miss = peaks.order - numbers * pattern.order
    sidebands = np.zeros_like(miss)
    if pattern.spacing:
        sidebands = np.clip(np.rint(miss / pattern.spacing), -_MOST_SIDEBANDS, _MOST_SIDEBANDS)
        miss -= sidebands * pattern.spacing
    deviations = np.abs(miss) / peaks.error
    # A main line is likelier than a sideband, and any miss within one deviation is as good as none.
    is_doubtful = (sidebands != 0) & (pattern.source != "gear")
    costs = np.where(deviations < 3, np.maximum(deviations, 1) + is_doubtful, np.inf)
    return costs, numbers.astype(int), sidebands.astype(int)


def _label(pattern: _Pattern, number: int, sideband: int) -> str:
    """Return a name such as "2x inner - shaft"."""
    label = f"{number}x {pattern.name}" if number > 1 else pattern.name
    if not sideband:
        return label
    times = f"{abs(sideband)}x " if abs(sideband) > 1 else ""
    return f"{label} {'+' if sideband > 0 else '-'} {times}{pattern.spacing_name}"
