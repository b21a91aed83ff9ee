"""How often `screen` is right on each rig, and how often it raises a false alarm.

    python -m benchmarks.screening DATA

Each row is counted twice: with the default constants, and with those that are fitted to the other
rigs alone. Only the fields of `Constants` are fitted again; the method itself stays as it is.
"""

import itertools
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import scipy.signal
import scipy.special

import bdx
from bdx.condition.assessment import assess, usable
from bdx.condition.evidence import measure
from bdx.condition.explanation import explain
from bdx.condition.families import Constants
from bdx.condition.machine import Machine
from bdx.condition.shaft import shaft_of, steadied
from bdx.signal.bearing import given_orders, orders_in
from benchmarks import rigs
from benchmarks.common import save, say

GEOMETRIES = {
    "adi": (8, 0.3125, 1.319),
    "cwru": (9, 0.3126, 1.537),
    "hit": (9, 0.3126, 1.537),
    "ims": (16, 0.331, 2.815, 15.17),
    "mfpt": rigs.MFPT_GEOMETRY,
}
RACES = ("inner", "outer")
PARTS = {"IR": "inner", "OR": "outer", "in": "inner", "ou": "outer", "ba": "ball"}
IMS_STEP = 3  # The folder holds every third snapshot.
IMS_GOOD_BEFORE, IMS_FAULTY_FROM = 500, 700
FITTED_IMS_STEP = 13  # Neighbouring snapshots are alike. This step goes round the four channels.
SETTINGS = [  # the defaults, and each constant lowered and raised in turn
    {},
    *({"halving_cost": cost} for cost in (0.25, 1.0)),
    *({"clutter_share": share} for share in (0.1, 0.5)),
    *({"beat_level": level} for level in (0.0, 2.0)),
]
LIMITS = np.arange(2.5, 6.01, 0.1)
ALARM_COST = 3  # of a false alarm or a wrong name, in misses: the targets are 5% and 15%
SOFTNESS = (
    0.1  # A score within about this share of the limit counts in part, which favours margins.
)
UNITS = {  # each with its size in SI units, and how often velocity is differentiated to give it
    "g": (9.80665, 1),
    "mg": (9.80665e-3, 1),
    "m/s2": (1, 1),
    "mm/s2": (1e-3, 1),
    "in/s2": (0.0254, 1),
    "m/s": (1, 0),
    "mm/s": (1e-3, 0),
    "in/s": (0.0254, 0),
    "um": (1e-6, -1),
    "mil": (2.54e-5, -1),
}


def load(data):
    """Return each rig's recordings with their geometry, labelled by the faulty part or "none"."""
    found = {name: rigs.listed(data, name) for name in ("adi", "hit", "mfpt")}
    found["cwru"] = rigs.cwru(data)
    found["ims"] = list(ims(data))
    return {
        name: [
            replace(recording, label=PARTS.get(recording.label[:2], "none"), geometry=geometry)
            for recording in found[name]
        ]
        for name, geometry in GEOMETRIES.items()
    }


def ims(data):
    """Yield each channel of the early snapshots, and the failing bearing's of the late ones."""
    *running, _ = sorted((data / "ims").glob("*.npz"))
    for place, path in enumerate(running):
        recording = bdx.read(path, rpm=2000)
        if IMS_STEP * place < IMS_GOOD_BEFORE:
            for channel in recording.channels:
                yield replace(recording.select([channel]), label="healthy")
        elif IMS_STEP * place >= IMS_FAULTY_FROM:
            yield replace(recording.select(recording.channels[:1]), label="outer")


def is_clear(recording):
    """Tell whether a record is any but those of CWRU that Smith and Randall could not diagnose."""
    return recording.attributes.get("clear") != "no"


def explanations(recording, all_constants):
    """Yield what `assess` would find with each set of constants, from the same spectra."""
    recording = usable(recording)
    orders = orders_in(recording)
    steady = steadied(recording.signal, shaft_of(recording), rate_hz=recording.sample_rate_hz)
    evidence = measure(
        steady.signal, rate_hz=steady.rate_hz, shaft_hz=steady.shaft_hz, orders=orders
    )
    for constants in all_constants:
        yield explain(
            evidence,
            Machine(orders),
            speed_range=steady.speed_range,
            is_swept=steady.is_swept,
            constants=constants,
        )


def top_nats(recordings):
    """Return the top fault's nats `[setting, recording]`, and whether it is the right one."""
    all_constants = [Constants(**setting) for setting in SETTINGS]
    nats = np.zeros((len(SETTINGS), len(recordings)))
    is_right = np.zeros(nats.shape, bool)
    for place, recording in enumerate(recordings):
        for row, explanation in enumerate(explanations(recording, all_constants)):
            top = max(explanation.scores, key=explanation.scores.get)
            nats[row, place] = explanation.scores[top] * Constants().enough
            is_right[row, place] = top == recording.label
    return nats, is_right


def fit(recordings_by_rig):
    """Return for each rig the constants that do best on the others, and for "all" on every rig."""
    merits = {}
    for rig, recordings in recordings_by_rig.items():
        step = FITTED_IMS_STEP if rig == "ims" else 1
        recordings = list(filter(is_clear, recordings))[::step]
        nats, is_right = top_nats(recordings)
        named = scipy.special.expit((nats / LIMITS[:, None, None] - 1) / SOFTNESS)
        gains = named * np.where(is_right, 1, -ALARM_COST)  # [limit, setting, recording]
        is_good = np.array([recording.label == "none" for recording in recordings])
        merits[rig] = gains[..., is_good].mean(-1) + gains[..., ~is_good].mean(-1)
    fitted = {}
    for left_out in (*merits, "all"):
        total = sum(merit for rig, merit in merits.items() if rig != left_out)
        limit, setting = np.unravel_index(total.argmax(), total.shape)
        fitted[left_out] = Constants(enough=round(float(LIMITS[limit]), 1), **SETTINGS[setting])
    return fitted


def ramped(recording, first, last):
    """Replay a recording at a speed that goes evenly from `first` to `last` times its own."""
    samples = int(2 * len(recording.signal) / (first + last)) - 2
    places = 4 * np.cumsum(np.linspace(first, last, samples))
    fine = scipy.signal.resample_poly(recording.signal, 4, 1)
    channels = [np.interp(places, np.arange(len(fine)), channel) for channel in fine.T]
    return replace(recording, signal=np.stack(channels, axis=1))


def tasks(recordings_by_rig):
    """Yield each row's name, rig and recordings."""
    for rig, recordings in recordings_by_rig.items():
        good = [recording for recording in recordings if recording.label == "none"]
        races = [r for r in recordings if r.label in RACES and is_clear(r)]
        some = good[::FITTED_IMS_STEP] if rig == "ims" else good
        yield "good bearings", rig, good
        yield "good bearings, no geometry", rig, [replace(r, geometry=None) for r in some]
        yield "race faults", rig, races
        yield "race faults, no geometry", rig, [replace(r, geometry=None) for r in races]
        if rig in ("cwru", "hit", "mfpt"):
            yield "good bearings, ramp", rig, [ramped(r, 0.95, 1.05) for r in good]
            yield "race faults, ramp", rig, [ramped(r, 0.95, 1.05) for r in races]
    yield "ball faults", "adi", [r for r in recordings_by_rig["adi"] if r.label == "ball"]
    faults = [recording for recording in recordings_by_rig["cwru"] if recording.label != "none"]
    clear = list(filter(is_clear, faults))
    yield "clear records", "cwru", clear
    yield "clear records at 1,800 rpm", "cwru", [replace(r, rpm=1800) for r in clear]
    yield "unclear records", "cwru", [r for r in faults if not is_clear(r)]


def outcome(explanation, label):
    verdict = explanation.faults[0].fault if explanation.faults else "none"
    if verdict == label:
        return "right"
    if verdict == "none":
        return "missed"
    return "unplaced" if verdict == "bearing" and label != "none" else "wrong"


def outcomes(recordings, **named_constants):
    """Count the outcomes under each set of constants. On a good bearing, "wrong" is an alarm."""
    kinds = ("right", "missed", "unplaced", "wrong")
    counts = {name: dict.fromkeys(kinds, 0) for name in named_constants}
    for recording in recordings:
        found = explanations(recording, named_constants.values())
        for name, explanation in zip(named_constants, found, strict=True):
            counts[name][outcome(explanation, recording.label)] += 1
    return counts


def idle_signals(data):
    """Yield what must never be a fault: the stopped IMS rig, and simulated hum and noise."""
    stopped = bdx.read(max((data / "ims").glob("*.npz")), rpm=2000)
    for channels in [(), *([channel] for channel in stopped.channels)]:
        yield "stopped", replace(stopped.select(channels), geometry=GEOMETRIES["ims"])
    rng = np.random.default_rng(0)
    for _ in range(25):
        rpm = rng.choice([600, 1000, 1500, 1680, 1800, 2900, 3600])
        times_s = np.arange(round(rng.choice([20, 60, 150]) * 60 / rpm * 12_000)) / 12_000
        noise = rng.normal(size=(len(times_s), 1))
        mains_hz = rng.choice([50, 60]) + rng.normal(0, 0.05)
        numbers = np.arange(1, 16, rng.choice([1, 2]))
        phases = 2 * np.pi * (mains_hz * np.outer(times_s, numbers) + rng.random(len(numbers)))
        hum = (np.sin(phases) / numbers).sum(1, keepdims=True) + rng.choice([0, 0.01, 0.3]) * noise
        for kind, signal in (("hum", hum), ("noise", noise)):
            yield kind, bdx.Recording(signal, 12_000, ("x",), rpm=rpm, geometry=GEOMETRIES["cwru"])


def idle(data, constants):
    counts = {}
    for kind, recording in idle_signals(data):
        row = counts.setdefault(kind, Counter(runs=0, faults=0, called_stopped=0))
        for geometry in (recording.geometry, None):
            found = assess(replace(recording, geometry=geometry), constants=constants)
            row.update(runs=1, faults=int(bool(found.findings)), called_stopped=int(found.stopped))
    return counts


def speed_errors(recordings):
    """Return by how many per cent the speed that is found from 1,800 rpm misses the listed one."""
    machine = Machine(given_orders("6205"))
    errors = [abs(assess(replace(r, rpm=1800), machine).rpm / r.rpm - 1) for r in recordings]
    return {"median": 100 * np.median(errors), "largest": 100 * max(errors)}


def velocity_error():
    """Return the largest error, in per cent, of tones of 5 mm/s in each unit."""
    times_s = np.arange(12_000) / 12_000
    errors = []
    for (unit, (size, derivatives)), hz in itertools.product(UNITS.items(), (12.5, 29.3, 317, 990)):
        peak = 5e-3 * 2**0.5 * (2 * np.pi * hz) ** derivatives / size
        tone = bdx.Recording(peak * np.sin(2 * np.pi * hz * times_s)[:, None], 12_000, ("x",))
        errors.append(abs(bdx.screen(tone, rpm=1750, signal_unit=unit).velocity_mm_s / 5 - 1))
    return 100 * max(errors)


def command_seconds():
    """Return the least wall and CPU time of three commands, on 10 s of three channels as CSV."""
    walls, cpus = [], []
    with tempfile.TemporaryDirectory() as folder:
        bdx.simulate(Path(folder, "runs"))
        command = [sys.executable, "-m", "bdx", "screen", f"{folder}/runs/inner/run1.csv"]
        for _ in range(3):
            before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
            subprocess.run([*command, "--bearing=6205"], check=True, capture_output=True)
            walls.append(time.perf_counter() - start)
            cpus.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2]))
    return {"wall": min(walls), "cpu": min(cpus)}


def main(data):
    recordings_by_rig = load(data)
    fitted = fit(recordings_by_rig)
    figures = {"defaults": asdict(Constants()), "rows": []}
    figures["fitted_without"] = say(**{rig: asdict(constants) for rig, constants in fitted.items()})
    for task, rig, recordings in tasks(recordings_by_rig):
        counts = outcomes(recordings, defaults=Constants(), left_out=fitted[rig])
        figures["rows"].append(say(task=task, rig=rig, **counts))
    figures["idle"] = say(defaults=idle(data, Constants()), left_out=idle(data, fitted["ims"]))
    clear = [r for r in recordings_by_rig["cwru"] if r.attributes["clear"] == "yes"]
    figures["speed_error_percent"] = say(**speed_errors(clear))
    figures |= say(velocity_error_percent=velocity_error(), command_seconds=command_seconds())
    save("screening", figures)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
