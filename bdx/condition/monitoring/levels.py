"""The indicators of one signal, as pure functions. A signal has the axes `[channel, time]`."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bdx.condition import gears, rotor
from bdx.condition.assessment import FEWEST_TURNS
from bdx.condition.evidence import HIGHEST_UNKNOWN_ORDER
from bdx.condition.explanation import FAULTS, SLIP, SPEED_RANGE
from bdx.condition.machine import Machine
from bdx.condition.monitoring.indicators import BAND_EDGES_HZ, LINES, ORDERS, VIEWS
from bdx.signal import demodulation, velocity
from bdx.signal.demodulation import PADDING, Spectra
from bdx.signal.peaks import noise_ceiling
from bdx.signal.tracking import HUM_HARMONICS, MAINS_HZ, MAINS_TOLERANCE

_FRAMES = 8  # A level is their median, so that a knock or an electrical spike leaves it alone.
_FEWEST_ORDER_TURNS = 3.9  # from which the shaft's first two orders are seen apart
_ROTOR_ORDERS = (0.4, 10.5)
_SPEEDS = np.arange(SPEED_RANGE[0], SPEED_RANGE[1], 0.001)
_SHAFT_HARMONICS = np.arange(1, 7)
_MAIN_LOBE = np.arange(-PADDING - 1, PADDING + 2)  # the cells that hold a tone's power
_TONE = 10.0  # the power over the floor from which a line is more than noise
_CLEAR_TONE = 40.0  # the same, for a line that is sought anywhere in the spectrum
_TONE_BLOCK = 128  # cells that share a floor
_LINE_HARMONICS = np.arange(1, 4)
_LINE_CONTRAST = 2.0  # the power by which a bearing's lines exceed what noise seldom reaches
_LINE_TURNS = 64  # in a segment of the envelope
_LOWEST_IMPACT_ORDER = 0.9
_RINGING_HZ = 1000.0  # Impacts are sought above this, or above an eighth of the whole band.


class Levels(NamedTuple):
    """Some indicators. Both fields are `[channel, indicator]`."""

    values: np.ndarray  # NaN where one cannot be measured
    stands_out: np.ndarray  # whether a line is more than the noise around it


class Spectrum(NamedTuple):
    """A signal's `velocity.mean_squares`."""

    squares: np.ndarray  # [channel, cell]
    line_hz: float

    @property
    def step_hz(self) -> float:
        """The distance between two cells."""
        return self.line_hz / PADDING

    def tones(self, hz: np.ndarray) -> np.ndarray:
        """Return the mean square `[channel, ...]` of tones at `hz [...]`; 0 beyond the band."""
        cells = np.rint(hz / self.step_hz).astype(int)[..., None] + _MAIN_LOBE
        is_within = (cells > 0) & (cells < self.squares.shape[1])
        return (self.squares.take(cells, axis=1, mode="clip") * is_within).sum(-1)

    def floor(self, lowest_hz: float, highest_hz: float) -> np.ndarray:
        """Return what noise alone makes of `tones` between two frequencies, `[channel]`."""
        last = min(math.ceil(highest_hz / self.step_hz) + 1, self.squares.shape[1])
        first = min(max(1, int(lowest_hz / self.step_hz)), last - 1)
        return len(_MAIN_LOBE) * _median(self.squares[:, first:last]) + 1e-300


def unknown(channels: int, count: int) -> Levels:
    """Return `count` indicators that cannot be measured."""
    return Levels(np.full((channels, count), np.nan), np.zeros((channels, count), bool))


def _median(values: np.ndarray) -> np.ndarray:
    """Return the lower median of the last axis, in a fraction of the time of `np.median`."""
    return np.sort(values, axis=-1)[..., (values.shape[-1] - 1) // 2]


def framed(signal: np.ndarray, *, rate_hz: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the RMS `[channel]`, the kurtosis `[channel]` and the bands' RMS `[channel, band]`.

    Example:
        >>> tone = 2 * np.sin(2 * np.pi * 400 * np.arange(8000, dtype=np.float32) / 8000)
        >>> tone[100] = 500  # a knock
        >>> rms, kurtosis, bands = framed(tone[None], rate_hz=8000)
        >>> [round(float(value), 2) for value in (rms[0], kurtosis[0], *bands[0])]
        [1.41, 1.5, 0.0, 1.41, 0.0, 0.0, nan, nan]
    """
    size = demodulation.fast_length(signal.shape[1] / _FRAMES, at_most=True)
    frames = signal[:, : _FRAMES * size].reshape(len(signal), _FRAMES, size)
    squares = np.square(frames - frames.mean(-1, keepdims=True))
    variances = squares.mean(-1)
    kurtosis = np.square(squares).mean(-1) / np.maximum(variances**2, 1e-30)

    power = demodulation.segment_power(signal, size=size, count=_FRAMES)
    step_hz = rate_hz / size / PADDING
    bands = np.full((len(signal), len(BAND_EDGES_HZ) - 1), np.nan)
    for place, lowest_hz in enumerate(BAND_EDGES_HZ[:-1]):
        # The last tenth of the band holds little but the edge of the recorder's filter.
        if lowest_hz < 0.45 * rate_hz:
            highest_hz = min(BAND_EDGES_HZ[place + 1], rate_hz / 2)
            cells = slice(math.ceil(lowest_hz / step_hz), math.ceil(highest_hz / step_hz))
            bands[:, place] = _median(power[..., cells].sum(-1)) / velocity.POWER_OVER_SQUARES
    return np.sqrt(_median(variances)), _median(kurtosis), np.sqrt(bands)


def has_tones(spectrum: Spectrum) -> np.ndarray:
    """Tell for each channel whether it has a clear tone that is not of the mains.

    A running machine has one, and a stopped machine or a dead sensor only noise and hum.
    """
    first = max(2 * PADDING + 1, math.ceil(velocity.LOWEST_HZ / 2 / spectrum.step_hz))
    squares = spectrum.squares[:, first:].astype(np.float32)
    block = min(_TONE_BLOCK, squares.shape[1])
    blocks = squares[:, : squares.shape[1] // block * block].reshape(len(squares), -1, block)
    floor = _median(blocks[..., ::PADDING])
    hz = spectrum.step_hz * (first + blocks.argmax(-1) + block * np.arange(blocks.shape[1]))
    is_tone = blocks.max(-1) > _CLEAR_TONE * floor
    for mains_hz in MAINS_HZ:
        nearest_hz = np.clip(np.rint(hz / mains_hz), 1, HUM_HARMONICS) * mains_hz
        is_tone &= np.abs(hz - nearest_hz) > spectrum.line_hz + MAINS_TOLERANCE * nearest_hz
    return is_tone.any(1)


def true_speed_hz(spectrum: Spectrum, machine: Machine, *, shaft_hz: float) -> float:
    """Return the speed near `shaft_hz` whose harmonics and meshes stand highest, if any do."""
    orders = np.concatenate([_SHAFT_HARMONICS, machine.meshes])
    weights = np.concatenate([1 / _SHAFT_HARMONICS, np.ones(len(machine.meshes))])
    cells = np.rint(shaft_hz * _SPEEDS[:, None] * orders / spectrum.step_hz).astype(int)
    power = len(_MAIN_LOBE) * spectrum.squares.take(cells, axis=1, mode="clip")
    floor = spectrum.floor(_ROTOR_ORDERS[0] * shaft_hz, orders.max() * shaft_hz)
    support = np.log(np.maximum(power / (_TONE * floor[:, None, None]), 1)).sum(0) @ weights
    return shaft_hz * float(_SPEEDS[support.argmax()]) if support.any() else shaft_hz


def of_the_rotor(
    spectrum: Spectrum, units: Sequence[str], *, shaft_hz: float
) -> tuple[np.ndarray, Levels]:
    """Return the RMS up to 10 orders `[channel]`, and that of the shaft's `ORDERS`.

    They are velocities in mm/s. Where the unit is not one of motion, each line is divided by its
    order, which gives an accelerometer's lines the proportions of their velocities.
    """
    channels, cells = spectrum.squares.shape
    if shaft_hz < _FEWEST_ORDER_TURNS * spectrum.line_hz:
        return np.full(channels, np.nan), unknown(channels, len(ORDERS))
    lowest_hz, highest_hz = np.array(_ROTOR_ORDERS) * shaft_hz
    hz = spectrum.step_hz * np.arange(min(cells, math.ceil(highest_hz / spectrum.step_hz)))
    weighted = spectrum.squares[:, : len(hz)] * (hz >= lowest_hz)
    hz = np.maximum(hz, lowest_hz)
    for row, unit in zip(weighted, units, strict=True):
        row *= (velocity.to_mm_s(unit, hz) if velocity.is_motion(unit) else shaft_hz / hz) ** 2

    orders_hz = shaft_hz * np.concatenate([[1, 2], rotor.FURTHER_ORDERS])
    squares = spectrum._replace(squares=weighted).tones(orders_hz)
    is_tone = spectrum.tones(orders_hz) > _TONE * spectrum.floor(lowest_hz, highest_hz)[:, None]
    # Half orders lie in the skirts of whole ones, unless the record is long.
    is_parted = shaft_hz / 2 > 2 * _FEWEST_ORDER_TURNS * spectrum.line_hz
    further = squares[:, 2:] * (is_parted | (rotor.FURTHER_ORDERS % 1 == 0))
    values = np.column_stack([squares[:, :2], np.sort(further)[:, -rotor.FURTHER_LINES]])
    further_tones = (is_tone[:, 2:] & (further > 0)).sum(1)
    stands_out = np.column_stack([is_tone[:, :2], further_tones >= rotor.FURTHER_LINES])
    return np.sqrt(weighted.sum(1)), Levels(np.sqrt(values), stands_out)


def sidebands(spectrum: Spectrum, machine: Machine, *, shaft_hz: float) -> Levels:
    """Return for each gear the RMS of its sidebands about the harmonics of its mesh.

    It is a share of the RMS of those harmonics, so that the load matters little.
    """
    levels = unknown(len(spectrum.squares), len(machine.teeth))
    for place in range(len(machine.teeth)):
        mesh_hz = shaft_hz * machine.meshes[place // 2]
        gear_hz = shaft_hz * machine.shafts[(place + 1) // 2]
        reach_hz = (gears.SIDEBANDS.max() + 1) * gear_hz
        is_within = mesh_hz + reach_hz < spectrum.step_hz * spectrum.squares.shape[1]
        if not is_within or gear_hz < _FEWEST_ORDER_TURNS * spectrum.line_hz:
            continue
        harmonics_hz = mesh_hz * gears.MESH_HARMONICS
        mesh = spectrum.tones(harmonics_hz).sum(1)
        sides = spectrum.tones(harmonics_hz[:, None] + gear_hz * gears.SIDEBANDS)
        floor = spectrum.floor(mesh_hz - reach_hz, mesh_hz + reach_hz)
        levels.values[:, place] = np.sqrt(sides.sum((1, 2)) / (mesh + 1e-300))
        levels.stands_out[:, place] = (sides > _TONE * floor[:, None, None]).sum((1, 2)) >= 2
    return levels


def envelope_spectra(
    signal: np.ndarray, *, rate_hz: float, shaft_hz: float, orders: Mapping[str, float] | None
) -> Spectra | None:
    """Return the envelope spectrum of each of the `VIEWS` of each channel, if there is room."""
    signal = signal[:, : demodulation.fast_length(signal.shape[1], at_most=True)]
    turns = signal.shape[1] / rate_hz * shaft_hz
    highest_fault = max([HIGHEST_UNKNOWN_ORDER, *(orders or {}).values()])
    highest_order = min(1.05 * _LINE_HARMONICS[-1] * highest_fault, 0.4 * rate_hz / shaft_hz)
    if turns < FEWEST_TURNS or highest_order < HIGHEST_UNKNOWN_ORDER:
        return None
    lines = demodulation.lines_of(signal.T)
    first = round(lines.shape[1] * min(1 / 8, 2 * _RINGING_HZ / rate_hz))
    lines = lines[:, first:]
    views = np.stack([lines, demodulation.levelled(lines, block=round(turns))], axis=1)
    envelopes = demodulation.envelope_of(views, turns=turns, highest_order=highest_order)
    return demodulation.order_spectra(
        envelopes.reshape(len(VIEWS) * len(signal), -1),
        turns=turns,
        segment_turns=_LINE_TURNS,
        highest_order=highest_order,
    )


def bearing_lines(spectra: Spectra, orders: Mapping[str, float] | None, *, speed: float) -> Levels:
    """Return the `LINES`: the depth to which each fault's first harmonics modulate the signal.

    Args:
        spectra: The `envelope_spectra`.
        orders: The bearing's fault orders, if they are known.
        speed: The shaft's true one, as a multiple of the one that the spectra's orders count.
    """
    lowest, highest = SPEED_RANGE[0] * (1 - SLIP), SPEED_RANGE[1] * (1 + SLIP)
    ranges = {
        place: (lowest * orders[fault], highest * orders[fault])
        for place, fault in enumerate(FAULTS)
        if orders
    }
    ranges[len(FAULTS)] = (_LOWEST_IMPACT_ORDER, HIGHEST_UNKNOWN_ORDER)
    rows = len(spectra.power)
    found = unknown(rows, len(FAULTS) + 1)
    ceiling = _LINE_CONTRAST * noise_ceiling(spectra.averages)
    for place, (first, last) in ranges.items():
        tried = np.arange(first, last, spectra.step / _LINE_HARMONICS[-1]) / spectra.step
        cells = np.rint(tried[:, None] * _LINE_HARMONICS).astype(int)
        cells = np.minimum(cells, spectra.power.shape[1] - 1)
        power = spectra.power[:, cells].sum(-1)
        best = power.argmax(1)
        floor = np.take_along_axis(spectra.floor, cells[best], axis=1).sum(1)
        found.values[:, place] = np.sqrt(power.max(1))
        found.stands_out[:, place] = power.max(1) > ceiling * floor
        if place < len(FAULTS):
            # The higher harmonics of one fault lie close to those of another.
            first_lines = (np.arange(rows), cells[best, 0])
            has_first = spectra.power[first_lines] > ceiling * spectra.floor[first_lines]
            found.stands_out[:, place] &= has_first
            found.stands_out[:, place] &= ~_may_be_the_shaft(
                spectra, tried[best] * spectra.step, speed
            )
    return Levels(*(field.reshape(-1, len(LINES)) for field in found))


def _may_be_the_shaft(spectra: Spectra, orders: np.ndarray, speed: float) -> np.ndarray:
    """Tell for each row whether its line at `orders [row]` may be a harmonic of the shaft."""
    numbers = np.maximum(np.rint(orders / speed), 1)
    is_on_harmonic = np.abs(orders - numbers * speed) < PADDING * spectra.step
    # Where the speed is unsure, the harmonics on either side give the shaft away.
    rows = np.arange(len(orders))
    below, above = (spectra.at(rows, orders * (1 + side / numbers)) for side in (-1, 1))
    is_in_comb = _LINE_CONTRAST * np.sqrt(below * above) > spectra.at(rows, orders)
    return is_on_harmonic | (is_in_comb & (numbers > 1))
