"""The real recordings as labelled lists, and ways to cut them."""

import csv
from dataclasses import replace
from functools import cache

import bdx
from bdx.readers import manifest
from bdx.signal.resample import resample

MFPT_GEOMETRY = (8, 0.235, 1.245)


@cache
def cwru(data):
    """Return all 64 records at their own rates. `attributes` holds each one's row of facts."""
    with (data / "cwru" / "records.csv").open() as file:
        rows = list(csv.DictReader(file))
    return [
        replace(
            bdx.read(data / "cwru" / row["file"], channels=["DE"]),
            sample_rate_hz=float(row["sample_rate_hz"]),
            rpm=float(row["rpm"]),
            label=f"{row['location']}_{row['size_mil']}".removesuffix("_0"),
            condition=row["load_hp"],
            unit=f"{row['location']} {row['size_mil']} {row['clock']}",
            attributes=row,
        )
        for row in rows
    ]


@cache
def ten_classes(data, loads="0123"):
    """Return the papers' ten classes at 12 kHz, as the papers' own experiments have them."""
    return [
        replace(
            r,
            signal=resample(r.signal, from_hz=r.sample_rate_hz, to_hz=12_000),
            sample_rate_hz=12_000,
            attributes={},
        )
        for r in cwru(data)
        if r.attributes["size_mil"] != "28"
        and r.attributes["clock"] in ("", "6")
        and r.condition in loads
    ]


@cache
def listed(data, name):
    """Return the recordings of hit, mfpt or gearbox."""
    return manifest.load(data / name / "manifest.csv")


def rig(data, name):
    return ten_classes(data) if name == "cwru" else listed(data, name)


def between(recordings, start, stop):
    """Return this share of each recording's time."""
    return [
        replace(r, signal=r.signal[int(start * len(r.signal)) : int(stop * len(r.signal))])
        for r in recordings
    ]


def is_healthy(recording):
    return recording.label in ("healthy", "Normal")
