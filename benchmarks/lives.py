"""Real recordings written out as machines' histories, for `benchmarks.monitoring`."""

import csv
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np

import bdx
from bdx.readers import manifest
from bdx.signal.resample import resample

IMS_FACTS = {"rpm": 2000, "geometry": (16, 0.331, 2.815, 15.17), "signal_unit": "mg"}
IMS_START = datetime(2004, 2, 12, 10, 32, 39)
FEMTO_RPM = {"1": 1800, "2": 1650, "3": 1500}
GEOMETRIES = {
    "adi": "8,0.3125,1.319",
    "cwru": "9,0.3126,1.537",
    "hit": "9,0.3126,1.537",
    "mfpt": "8,0.235,1.245",
}
START = datetime(2025, 1, 1)


def ims_index(time):
    """Return a recording's place among the original 984, which are ten minutes apart."""
    return round((datetime.fromisoformat(time) - IMS_START) / timedelta(minutes=10))


def write_plant(folder, machines, **facts):
    """Write `{machine: [(seconds, signal, rate_hz, rpm)]}` as files, and return their manifest."""
    folder.mkdir(parents=True)
    rows = []
    saved = {}
    for machine, recordings in machines.items():
        for seconds, signal, rate_hz, rpm in recordings:
            if id(signal) not in saved:
                saved[id(signal)] = f"{len(saved)}.npy"
                np.save(folder / saved[id(signal)], signal.astype(np.float32))
            time = (START + timedelta(seconds=int(seconds))).isoformat()
            row = {"path": saved[id(signal)], "machine": machine, "time": time}
            rows.append(row | {"sample_rate_hz": rate_hz, "rpm": rpm, **facts})
    with (folder / "manifest.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return folder / "manifest.csv"


def femto(data):
    """Return the six lives, by names such as 1_1."""
    lives = {}
    for path in sorted((data / "femto").glob("*.npz")):
        name = path.stem.removeprefix("Bearing")
        with np.load(path) as life:
            pairs = zip(life["seconds"], life["snapshots"], strict=True)
            lives[name] = [
                (seconds, signal, 25_600, FEMTO_RPM[name[0]]) for seconds, signal in pairs
            ]
    return lives


def labelled(data, rig):
    """Return a rig's recordings. Those of CWRU are at 12 kHz, and have their load as condition."""
    if rig != "cwru":
        return manifest.load(data / rig / "manifest.csv")
    with (data / "cwru" / "records.csv").open() as file:
        rows = list(csv.DictReader(file))
    recordings = []
    for row in rows:
        recording = bdx.read(data / "cwru" / row["file"], channels=["DE"])
        signal = resample(recording.signal, from_hz=float(row["sample_rate_hz"]), to_hz=12_000)
        facts = {"rpm": float(row["rpm"]), "label": row["location"], "condition": row["load_hp"]}
        recordings.append(replace(recording, signal=signal, sample_rate_hz=12_000, **facts))
    return recordings


def pieces(recording, *, count, seconds):
    """Return so many pieces, spread evenly over a recording. They overlap if it is short."""
    size = min(round(seconds * recording.sample_rate_hz), len(recording.signal))
    starts = np.linspace(0, len(recording.signal) - size, count).astype(int)
    return [recording.signal[start : start + size] for start in starts]


def plain_rule(signals):
    """Return whether the plain rule warns at each of these signals `[time, channel]`.

    It warns when a channel's RMS is, three times running, more than four deviations above the mean
    of the earlier ones that were not. It learns from the first 20.
    """
    warns = np.zeros(len(signals), bool)
    for levels in np.array([np.std(signal, axis=0, dtype=float) for signal in signals]).T:
        usual, running = list(levels[:20]), 0
        for place in range(20, len(levels)):
            is_high = levels[place] > np.mean(usual) + 4 * np.std(usual)
            running = running + 1 if is_high else 0
            if not is_high:
                usual.append(levels[place])
            warns[place] |= running >= 3
    return warns
