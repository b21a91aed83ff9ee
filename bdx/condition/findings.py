"""What a screening returns."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bdx.condition.explanation import Explanation
from bdx.core.results import Result, attribute_only


@dataclass(frozen=True, kw_only=True)
class Finding(Result):
    """One fault.

    Attributes:
        fault: "inner", "outer", "ball", "cage", or "bearing" if it cannot be placed; or
            "unbalance", "misalignment" or "looseness".
        score: 1 is enough.
        channel: Where it shows best.
        frequency_hz: That of its first line, as measured.
        order: The same, as a multiple of the shaft's speed.
        evidence: What was seen, in a sentence.
    """

    fault: str
    score: float
    channel: str
    frequency_hz: float
    order: float
    evidence: str


@dataclass(frozen=True, kw_only=True)
class Sidebands(Result):
    """The lines beside a mesh that one of its two gears makes.

    Attributes:
        teeth: Those of that gear.
        spacing_hz: Its speed.
        count: How many of three on either side stand above the noise.
        level_db: Their power together, over the mesh's; None if there are none, or no mesh.
    """

    teeth: int
    spacing_hz: float
    count: int
    level_db: float | None


@dataclass(frozen=True, kw_only=True)
class Mesh(Result):
    """One stage of a gearbox.

    Attributes:
        frequency_hz: How often its teeth meet.
        channel: Where that line stands out most, or None if it does in none.
        amplitudes: Those of its first three harmonics in that channel's unit, with None for one
            that does not show.
        sidebands: Those of each gear.
        evidence: All that, in a sentence or two.
    """

    frequency_hz: float
    channel: str | None
    amplitudes: list[float | None]
    sidebands: list[Sidebands]
    evidence: str


class Line(NamedTuple):
    """A line of a spectrum, with what explains it."""

    frequency_hz: float
    amplitude: float
    source: str  # "shaft", "mains", "drive", "gear", a fault, or "" if nothing explains it
    label: str  # such as "2x shaft" or "inner - shaft"


class Spectrum(NamedTuple):
    """A spectrum that was judged. If the speed varied, its Hz are those at the mean speed."""

    step_hz: float  # from one cell to the next; the first is at 0
    amplitudes: np.ndarray  # [cell]
    floor: np.ndarray  # [cell], the amplitude of the noise
    band_hz: tuple[float, float]  # the part of the signal that it comes from
    lines: tuple[Line, ...]  # the strongest, in order of frequency

    @property
    def hz(self) -> np.ndarray:
        """The frequency of each cell."""
        return np.arange(len(self.amplitudes)) * self.step_hz


class ChannelSpectra(NamedTuple):
    """What one channel shows."""

    channel: str
    unit: str  # of `spectrum`, or ""
    spectrum: Spectrum
    envelope: Spectrum  # in the channel's best band, as a share of the mean squared envelope


@dataclass(frozen=True, kw_only=True)
class Screening(Result):
    """What `screen` found in one recording. It is also the dict that `bdx screen --json` prints.

    Attributes:
        verdict: The bearing's fault with the highest score, or "none" if that score is below 1.
        scores: Those of "inner", "outer", "cage" and "ball"; without a geometry also of "bearing".
        frequencies_hz: Where the geometry and `rpm` put each fault's first line. Without a
            geometry, it has only the faults that were found.
        rpm: The shaft's mean speed, as found. It is 0 if the machine is stopped.
        file: The recording's source.
        findings: Every fault: the bearing's, the strongest first, and then the rotor's.
        stated_rpm: What the file, the manifest or the caller says.
        rpm_source: "signal", "tachometer", "speed column", or "stated" if nothing confirms it.
        rpm_range: The lowest and highest speed, if it varied and was followed.
        stopped: Whether the machine stands still.
        velocity_mm_s: The highest RMS velocity of any channel, or None if no unit is known.
        zone: Its zone of ISO 20816-3, from "A" to "D".
        velocities_mm_s: That of each channel whose unit is known.
        gears: Each mesh with its sidebands, if tooth counts are given.
        seconds_needed: How long to record, if this is too short to part a race from the shaft.
        notes: What else to know, in sentences.
        spectra: Those of each channel, for a page. It is no key.
        envelopes: For each fault, the envelope spectrum in which it shows best. It is no key.
        explanation: The families of lines behind the scores. It is no key.
    """

    verdict: str
    scores: dict[str, float]
    frequencies_hz: dict[str, float]
    rpm: float
    file: str
    findings: list[Finding]
    stated_rpm: float | None
    rpm_source: str
    rpm_range: list[float] | None
    stopped: bool
    velocity_mm_s: float | None
    zone: str | None
    velocities_mm_s: dict[str, float]
    gears: list[Mesh]
    seconds_needed: float | None
    notes: list[str]
    spectra: tuple[ChannelSpectra, ...] = attribute_only()
    envelopes: dict[str, tuple[str, Spectrum]] = attribute_only()
    explanation: Explanation = attribute_only()
