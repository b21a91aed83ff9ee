"""Measuring one recording. The result depends on nothing but its file and the machine's facts."""

import math
from dataclasses import replace
from datetime import datetime, time
from typing import NamedTuple

import numpy as np

from bdx.condition import screening
from bdx.condition.machine import Machine
from bdx.condition.monitoring import levels
from bdx.condition.monitoring.indicators import LINES, VIEWS, indicators_of
from bdx.condition.monitoring.levels import Levels, Spectrum
from bdx.condition.monitoring.plant import Facts
from bdx.condition.shaft import STATED, Shaft, shaft_of, steadied
from bdx.core import units
from bdx.core.errors import BdxError, require
from bdx.core.recording import Recording
from bdx.pipeline import align
from bdx.readers import stamps
from bdx.readers.columns import LAST_ROW_IS_CUT
from bdx.readers.manifest import Entry
from bdx.readers.stamps import Stamp
from bdx.signal import velocity
from bdx.signal.demodulation import Spectra

CELLS = 512  # of each spectrum that is kept for the page
_FEWEST_SAMPLES = 256
_MOST_TURNS = 1000
_USUAL_SHAFT_HZ = 25.0  # sets the range in which impacts are sought where the speed is not known
_SEGMENT_TURNS = 32
_LOW_ORDERS = 20  # The low spectrum reaches that far, or to the end of the velocity's band.
_USUAL_UNITS = {"acceleration": "g", "velocity": "mm/s", "displacement": "µm", "voltage": "V"}


class Measurement(NamedTuple):
    """What is kept of a recording.

    Attributes:
        channels, units: Those of its sensors. Each quantity has one unit, whatever the file's.
        rate_hz, samples: The sample rate and the length.
        rpm: As stated or measured; 0 if the shaft stands still, and None if it is not known.
        stamp: When it was taken, if the file says so.
        clock: Or its time of day, if the file gives no date.
        values: `[channel, indicator]`, with NaN for what is not known, as for a flat channel.
        stands_out: `[channel, indicator]`, whether a line is more than noise.
        has_tones: `[channel]`, whether it shows more than noise and hum.
    """

    channels: tuple[str, ...]
    units: tuple[str, ...]
    rate_hz: float
    samples: int
    rpm: float | None
    stamp: Stamp
    clock: time | None
    values: np.ndarray
    stands_out: np.ndarray
    has_tones: np.ndarray


class Curves(NamedTuple):
    """A recording's spectra for the page: the whole band, its low end, and the envelope's."""

    steps_hz: np.ndarray  # [spectrum]
    decibels: np.ndarray  # float16 [spectrum, channel, CELLS], of the amplitude; NaN past its end


def read(entry: Entry, facts: Facts) -> Recording:
    """Read a file. A speed of its own is no contradiction to the machine's usual one."""
    recording = screening.read(entry, facts.given._replace(rpm=None), facts.tach)
    if LAST_ROW_IS_CUT in recording.warnings:
        raise BdxError(f"{entry.path}: it ends in mid-row, and may still be being written.")
    # A speed column of zeros may be a broken one, so the levels then tell whether the machine runs.
    if recording.rpm or (recording.tachometer and facts.tach and facts.tach.pulses):
        return recording
    return replace(recording, rpm=facts.given.rpm)


def live_part(recording: Recording) -> tuple[Recording | None, list[int]]:
    """Return the channels that move and are mostly there, ready for use, and their places."""
    rate_hz = recording.sample_rate_hz or 0  # `conform` refuses a rate that is not known.
    signal = np.asarray(recording.signal)
    known = np.isfinite(signal)
    is_live = ~align.flat_channels(signal)
    if not known.all():
        is_live &= known.mean(0) > 0.5
    places = np.flatnonzero(is_live).tolist()
    if not places:
        return None, []
    if not is_live.all():
        recording = recording.select([recording.channels[place] for place in places])
    stated = recording.units or ("",) * len(places)
    wanted = [_usual_unit(unit) for unit in stated]
    live = align.conform(recording, rate_hz, recording.channels, band=1, wanted_units=wanted)
    return live, places


def _usual_unit(unit: str) -> str:
    return _USUAL_UNITS.get(units.quantity_of(unit) or "", unit)


def measure(recording: Recording, facts: Facts) -> tuple[Measurement, Curves]:
    """Return a recording's indicators and its spectra.

    Example:
        >>> from bdx.condition.monitoring.indicators import PLACES, VELOCITY
        >>> tone = 100 * np.sin(2 * np.pi * 50 * np.arange(5000) / 5000)
        >>> found, _ = measure(Recording(tone[:, None], 5000, ("x",), units=("mg",)), Facts())
        >>> found.units, round(float(found.values[0, PLACES[VELOCITY]]), 2)
        (('g',), 2.21)
    """
    samples = len(recording.signal)
    wanted = f"at least {_FEWEST_SAMPLES} samples"
    require(samples >= _FEWEST_SAMPLES, f"{recording.source}: its length", samples, wanted)
    machine = facts.machine.of(recording)
    channels = len(recording.channels)
    values, stands_out = levels.unknown(channels, len(indicators_of(machine)))
    has_tones = np.zeros(channels, bool)
    curves = Curves(np.ones(3), np.full((3, channels, CELLS), np.nan, np.float16))

    live, places = live_part(recording)
    shaft = _shaft(recording, facts)
    if live is not None:
        found, has_tones[places], live_curves = _of_live(live, machine, shaft)
        values[places], stands_out[places] = found
        curves.steps_hz[:] = live_curves.steps_hz
        curves.decibels[:, places] = live_curves.decibels

    start = recording.start_time
    stamp = stamps.certain(start) if isinstance(start, datetime) else {**recording.possible_starts}
    measurement = Measurement(
        channels=recording.channels,
        units=tuple(map(_usual_unit, recording.units or ("",) * channels)),
        rate_hz=recording.sample_rate_hz or 0,
        samples=samples,
        rpm=None if shaft is None else 60 * shaft.hz,
        stamp=stamp,
        clock=start if isinstance(start, time) else None,
        values=values.astype(np.float32),
        stands_out=stands_out,
        has_tones=has_tones,
    )
    return measurement, curves


def _shaft(recording: Recording, facts: Facts) -> Shaft | None:
    """Return what is known of the speed. A flat tachometer says nothing."""
    if recording.tachometer and np.ptp(recording.tachometer.values) == 0:
        recording = replace(recording, tachometer=None)
    if not (recording.rpm or recording.speed or recording.tachometer):
        return None
    return shaft_of(recording, facts.tach)


def _of_live(
    recording: Recording, machine: Machine, shaft: Shaft | None
) -> tuple[Levels, np.ndarray, Curves]:
    """Measure channels that all move."""
    rate_hz = recording.sample_rate_hz or 0
    shaft_hz = shaft.hz if shaft else 0.0
    nominal_hz = shaft_hz or _USUAL_SHAFT_HZ
    samples = max(_FEWEST_SAMPLES, round(_MOST_TURNS * rate_hz / nominal_hz))
    signal, scales = _scaled(recording.signal[:samples])
    rms, kurtosis, bands = levels.framed(signal, rate_hz=rate_hz)
    spectrum = _spectrum(signal, scales, rate_hz=rate_hz, shaft_hz=nominal_hz)
    velocities = [
        velocity.velocity_in(squares, line_hz=spectrum.line_hz, unit=unit, shaft_hz=shaft_hz)
        for squares, unit in zip(spectrum.squares, recording.units, strict=True)
    ]
    mm_s = [np.nan if found is None else found.rms_mm_s for found in velocities]
    has_tones = levels.has_tones(spectrum)

    if shaft and shaft_hz and shaft.source != STATED:  # Lines stand still only over the angle.
        steady = steadied(signal.T, shaft, rate_hz=rate_hz)
        if steady.variation:
            signal = np.ascontiguousarray(steady.signal.T, np.float32)
            rate_hz, shaft_hz, nominal_hz = steady.rate_hz, steady.shaft_hz, steady.shaft_hz
            spectrum = _spectrum(signal, scales, rate_hz=rate_hz, shaft_hz=shaft_hz)
    true_hz = levels.true_speed_hz(spectrum, machine, shaft_hz=shaft_hz) if shaft_hz else 0.0
    rotor, orders = levels.of_the_rotor(spectrum, recording.units, shaft_hz=true_hz)
    sidebands = levels.sidebands(spectrum, machine, shaft_hz=true_hz)
    fault_orders = machine.orders if shaft_hz else None
    envelopes = levels.envelope_spectra(
        signal, rate_hz=rate_hz, shaft_hz=nominal_hz, orders=fault_orders
    )
    lines = levels.unknown(len(signal), len(LINES))
    if envelopes is not None:
        lines = levels.bearing_lines(envelopes, fault_orders, speed=true_hz / nominal_hz)

    broad = np.column_stack([rms * scales, mm_s, kurtosis, rotor, bands * scales[:, None]])
    parts = [Levels(broad, np.ones(broad.shape, bool)), orders, lines, sidebands]
    found = Levels(*(np.hstack(fields) for fields in zip(*parts, strict=True)))
    return found, has_tones, _curves(spectrum, envelopes, shaft_hz=nominal_hz)


def _scaled(signal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `[channel, time]` with a peak of 1, at which float32 holds its fourth power."""
    scaled = np.array(signal.T, np.float32, order="C")
    scaled -= scaled.mean(1, keepdims=True)
    peaks = np.maximum(np.abs(scaled).max(1), np.finfo(np.float32).tiny)
    scaled /= peaks[:, None]
    return scaled, peaks.astype(float)


def _spectrum(
    signal: np.ndarray, scales: np.ndarray, *, rate_hz: float, shaft_hz: float
) -> Spectrum:
    segment_s = max(velocity.SEGMENT_S, _SEGMENT_TURNS / shaft_hz)
    squares, line_hz = velocity.mean_squares(signal, rate_hz=rate_hz, segment_s=segment_s)
    squares *= scales[:, None] ** 2
    return Spectrum(squares, line_hz)


def _curves(spectrum: Spectrum, envelopes: Spectra | None, *, shaft_hz: float) -> Curves:
    highest_hz = min(_LOW_ORDERS * shaft_hz, velocity.HIGHEST_HZ)
    low = spectrum.squares[:, : math.ceil(highest_hz / spectrum.step_hz)]
    to_power = velocity.POWER_OVER_SQUARES
    pooled = [
        _pooled(spectrum.squares, step_hz=spectrum.step_hz, gain=to_power),
        _pooled(low, step_hz=spectrum.step_hz, gain=to_power),
    ]
    if envelopes is None:
        pooled.append((1.0, np.full((len(low), CELLS), np.nan)))
    else:
        power = envelopes.power[:: len(VIEWS)]
        pooled.append(_pooled(power, step_hz=envelopes.step * shaft_hz, gain=1))
    steps_hz, decibels = zip(*pooled, strict=True)
    return Curves(np.array(steps_hz), np.array(decibels, np.float16))


def _pooled(power: np.ndarray, *, step_hz: float, gain: float) -> tuple[float, np.ndarray]:
    """Return a new step, and `CELLS` levels in dB, each the highest of the cells nearest to it."""
    factor = math.ceil(power.shape[1] / (CELLS - 1))
    starts = np.maximum(np.arange(0, power.shape[1], factor) - factor // 2, 0)
    decibels = np.full((len(power), CELLS), np.nan)
    highest = np.maximum.reduceat(power, starts, axis=1).astype(float)
    decibels[:, : len(starts)] = 10 * np.log10(gain * highest + 1e-300)
    return factor * step_hz, decibels
