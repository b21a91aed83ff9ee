"""Screening one recording: from its signal to its speed, its findings and its velocity."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from bdx.condition import innocent, labels, wording
from bdx.condition.evidence import Evidence, measure
from bdx.condition.explanation import UNPLACED, Explanation, Family, explain
from bdx.condition.families import Constants
from bdx.condition.findings import Finding, Screening
from bdx.condition.gears import meshes_of
from bdx.condition.machine import Machine
from bdx.condition.rotor import rotor_findings
from bdx.condition.shaft import SIGNAL, STATED, Shaft, Steady, Tach, shaft_of, steadied
from bdx.core import units
from bdx.core.errors import BdxError, require
from bdx.core.recording import Recording
from bdx.pipeline.align import conform, flat_channels
from bdx.signal.velocity import HIGHEST_HZ, Velocity, velocity_of, zone_of

FEWEST_TURNS = 16
_MOST_TURNS = 1000
_LEAST_HIGHEST_ORDER = 5.0  # that the rate must allow for without a geometry: a small bearing's
_AT_REST_MM_S = 0.05  # far below the smoothest machine that runs
_STANDSTILL_SAMPLES_A_TURN = 500  # set the resolution of the spectra where the speed is 0
_FEWEST_SAMPLES = 256
_NOTHING = Explanation(speed=1.0, is_shaft_seen=False, faults=(), best={}, others=())


def assess(
    recording: Recording,
    machine: Machine = Machine(),
    *,
    tach: Tach | None = None,
    constants: Constants = Constants(),
) -> Screening:
    """Screen one recording whose rate and speed are filled in. `bdx.screen` has an example.

    Args:
        recording: Its own bearing, if it names one, comes before the machine's.
        machine: The bearing, the gears and the class.
        tach: The tachometer, if the user names one. It must already be the recording's.
        constants: The fitted ones.
    """
    machine = machine.of(recording)
    recording = usable(recording)
    rate_hz = recording.sample_rate_hz or 0
    shaft = shaft_of(recording, tach)
    if shaft.hz:
        _require_enough(recording, machine, shaft.hz)
        nominal = shaft
    else:
        samples = len(recording.signal)
        wanted = f"at least {_FEWEST_SAMPLES} samples"
        require(samples >= _FEWEST_SAMPLES, f"{recording.source}: its length", samples, wanted)
        nominal = Shaft(rate_hz / min(samples / FEWEST_TURNS, _STANDSTILL_SAMPLES_A_TURN), STATED)
    recording = _first_turns(recording, nominal.hz)
    steady = steadied(recording.signal, nominal, rate_hz=rate_hz)
    evidence = measure(
        steady.signal, rate_hz=steady.rate_hz, shaft_hz=steady.shaft_hz, orders=machine.orders
    )
    explanation = explain(
        evidence,
        machine,
        speed_range=steady.speed_range,
        is_swept=steady.is_swept,
        constants=constants,
    )
    velocities = velocities_of(recording, shaft_hz=shaft.hz)
    why_stopped = _why_stopped(shaft, steady, evidence, explanation, velocities)
    if why_stopped:
        explanation = _NOTHING
    screening = _screening(recording, machine, shaft, steady, evidence, explanation, velocities)
    if why_stopped:
        note = f"The machine seems to be stopped: {why_stopped}."
        return replace(screening, stopped=True, rpm=0.0, rpm_range=None, findings=[], notes=[note])
    notes = _notes(screening, recording, machine, shaft, evidence)
    return replace(screening, notes=notes)


def usable(recording: Recording) -> Recording:
    """Return the recording with short gaps bridged. Refuse one that is flat, or has no rate."""
    rate_hz = recording.sample_rate_hz or 0  # `conform` refuses a rate that is not known.
    stated_units = recording.units or ("",) * len(recording.channels)
    conformed = conform(recording, rate_hz, recording.channels, band=1, wanted_units=())
    return replace(conformed, units=stated_units)


def velocities_of(recording: Recording, *, shaft_hz: float | None = None) -> dict[str, Velocity]:
    """Return the velocity of each channel of a `usable` recording whose unit is one of motion.

    Example:
        >>> tone = np.sin(2 * np.pi * 50 * np.arange(5000) / 5000)
        >>> recording = Recording(np.stack([tone, tone], 1), 5000, ("x", "y"), units=("in/s", ""))
        >>> {name: round(found.rms_mm_s) for name, found in velocities_of(recording).items()}
        {'x': 18}
    """
    rate_hz = recording.sample_rate_hz or 0
    velocities = {}
    for channel, unit, values in zip(
        recording.channels, recording.units, recording.signal.T, strict=False
    ):
        velocity = velocity_of(values, rate_hz=rate_hz, unit=unit, shaft_hz=shaft_hz)
        if velocity is not None:
            velocities[channel] = velocity
    return velocities


def _require_enough(recording: Recording, machine: Machine, shaft_hz: float) -> None:
    """Refuse a recording that is too slow for three harmonics and their sidebands, or too short."""
    rate_hz = recording.sample_rate_hz or 0
    highest_order = max(machine.orders.values()) if machine.orders else _LEAST_HIGHEST_ORDER
    needed_hz = 2 * (3.1 * highest_order + 2) * shaft_hz
    wanted = f"at least {needed_hz:.0f} Hz for this bearing and speed"
    require(rate_hz >= needed_hz, f"{recording.source}: its rate", rate_hz, wanted)
    turns = len(recording.signal) / rate_hz * shaft_hz
    if turns < FEWEST_TURNS:
        raise BdxError(
            f"{recording.source}: it is too short, with {turns:.1f} turns of the shaft. Record at "
            f"least {FEWEST_TURNS}, and better 100, which take {100 / shaft_hz:.2g} s."
        )


def _first_turns(recording: Recording, shaft_hz: float) -> Recording:
    """Return the part that is screened, without the channels that are flat in it."""
    samples = round(_MOST_TURNS * (recording.sample_rate_hz or 0) / shaft_hz)
    recording = replace(recording, signal=recording.signal[:samples])
    is_flat = flat_channels(recording.signal)
    if is_flat.all():
        raise BdxError(f"{recording.source}: it starts with a long flat stretch. Cut that off.")
    places = np.flatnonzero(~is_flat)
    return replace(
        recording,
        signal=recording.signal[:, places],
        channels=tuple(recording.channels[place] for place in places),
        units=tuple(recording.units[place] for place in places),
    )


def _why_stopped(
    shaft: Shaft,
    steady: Steady,
    evidence: Evidence,
    explanation: Explanation,
    velocities: Mapping[str, Velocity],
) -> str:
    """Return why the machine seems to stand still, or "" if it may be running."""
    shows_life = explanation.is_shaft_seen or explanation.faults
    if shaft.reads_zero and not (shaft.hz and shows_life):
        return "its speed column holds only zeros"
    if shaft.source != STATED or steady.variation or explanation.faults:
        return ""
    speed = np.array([explanation.speed])
    if innocent.shaft_support(evidence, speed, mains_share=0)[0] >= innocent.SEEN:
        return ""
    hum_hz = innocent.hum_hz(evidence)
    # A motor with two poles can turn at the very frequency of the mains.
    if hum_hz and round(hum_hz / (explanation.speed * evidence.shaft_hz), 2) != 1:
        return f"the signal is mostly the hum of {hum_hz:g} Hz mains, with no line of the shaft"
    highest_mm_s = max((velocity.rms_mm_s for velocity in velocities.values()), default=np.inf)
    if highest_mm_s < _AT_REST_MM_S and not explanation.is_shaft_seen:
        return f"it vibrates at only {highest_mm_s:.2g} mm/s, with no line of the shaft"
    return ""


def _screening(
    recording: Recording,
    machine: Machine,
    shaft: Shaft,
    steady: Steady,
    evidence: Evidence,
    explanation: Explanation,
    velocities: Mapping[str, Velocity],
) -> Screening:
    """Put the result together, as for a machine that runs, and still without its notes."""
    channels = recording.channels
    shaft_hz = explanation.speed * steady.shaft_hz
    findings = [
        _finding(family, evidence, explanation, machine, channels) for family in explanation.faults
    ]
    if machine.orders:
        scores = explanation.scores
        frequencies_hz = {fault: order * shaft_hz for fault, order in machine.orders.items()}
    else:
        scores = {UNPLACED: 0.0} | explanation.scores
        frequencies_hz = {finding.fault: finding.frequency_hz for finding in findings}

    velocities_mm_s = {channel: velocity.rms_mm_s for channel, velocity in velocities.items()}
    highest_mm_s = max(velocities_mm_s.values(), default=None)
    if steady.variation:  # The shaft's lines stand still only in the resampled signal.
        even = replace(recording, signal=steady.signal, sample_rate_hz=steady.rate_hz)
        velocities = velocities_of(even, shaft_hz=shaft_hz)
    findings += rotor_findings(velocities, shaft_hz=shaft_hz, machine_class=machine.machine_class)

    is_found = explanation.is_shaft_seen or explanation.speed != 1
    envelopes = {}
    for fault, family in explanation.best.items():
        spectrum = labels.envelope_spectrum(evidence, explanation, machine, view=family.view)
        envelopes[fault] = (channels[evidence.channel[family.view]], spectrum)
    return Screening(
        verdict=explanation.faults[0].fault if explanation.faults else "none",
        scores=scores,
        frequencies_hz=frequencies_hz,
        rpm=60 * shaft_hz,
        file=recording.source,
        findings=findings,
        stated_rpm=recording.rpm,
        rpm_source=SIGNAL if is_found and shaft.source == STATED else shaft.source,
        rpm_range=[60 * shaft_hz * share for share in steady.variation or ()] or None,
        stopped=False,
        velocity_mm_s=highest_mm_s,
        zone=None if highest_mm_s is None else zone_of(highest_mm_s, machine.machine_class),
        velocities_mm_s=velocities_mm_s,
        gears=meshes_of(evidence, machine, speed=explanation.speed, channels=channels),
        seconds_needed=wording.seconds_needed(
            machine.orders, turns=evidence.turns, shaft_hz=shaft_hz
        ),
        notes=[],
        spectra=labels.channel_spectra(
            evidence, explanation, machine, channels=channels, units=recording.units
        ),
        envelopes=envelopes,
        explanation=explanation,
    )


def _finding(
    family: Family,
    evidence: Evidence,
    explanation: Explanation,
    machine: Machine,
    channels: Sequence[str],
) -> Finding:
    channel = channels[evidence.channel[family.view]]
    return Finding(
        fault=family.fault,
        score=family.score,
        channel=channel,
        frequency_hz=family.order * evidence.shaft_hz,
        order=family.order / explanation.speed,
        evidence=wording.bearing_evidence(
            family, evidence, channel=channel, speed=explanation.speed, orders=machine.orders
        ),
    )


def _notes(
    screening: Screening, recording: Recording, machine: Machine, shaft: Shaft, evidence: Evidence
) -> list[str]:
    notes = [shaft.note] if shaft.note else []
    if screening.verdict == "none":
        notes.append(wording.NO_CLEAN_BILL)
    if screening.rpm_source == STATED and not screening.findings:
        notes.append(wording.NO_SHAFT)
    notes += wording.other_families(screening.explanation, evidence.shaft_hz)
    if screening.seconds_needed:
        notes.append(wording.too_short(screening.seconds_needed, machine.orders))
    notes += wording.blind_spots(machine.orders, screening.rpm / 60)

    nyquist_hz = (recording.sample_rate_hz or 0) / 2
    if screening.velocity_mm_s is None:
        stated = [unit for unit in recording.units if units.parse(unit)]
        is_no_motion = f"A signal in {stated[0]} gives no velocity." if stated else ""
        notes.append(is_no_motion or wording.NO_UNIT)
    elif nyquist_hz < HIGHEST_HZ:
        notes.append(
            f"The velocity covers only the band up to {nyquist_hz:g} Hz, and may be higher."
        )
    return notes
