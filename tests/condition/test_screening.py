import csv
from dataclasses import replace

import numpy as np
import pytest

import bdx

ORDERS = {"inner": 4.9469, "outer": 3.0531, "ball": 3.9877, "cage": 0.3816}  # of a 6203


def strikes(order, carrier=0, slip=1.0, noise=0.5):
    """Five seconds at 1,500 rpm: a resonance that is struck `order` times a turn, under a tone."""
    rng, time = np.random.default_rng(0), np.arange(100_000) / 20_000
    spikes = np.diff(np.floor(25 * order * slip * time), prepend=0)
    spikes *= 1 + 0.7 * np.cos(2 * np.pi * 25 * carrier * time)
    ring = np.exp(-np.arange(80) / 12) * np.sin(np.arange(80) * 1.9)
    values = 3 * np.convolve(spikes, ring, "same") + 20 * np.sin(2 * np.pi * 700 * time)
    return bdx.Recording((values + rng.normal(0, noise, len(time)))[:, None], 20_000, ("x",))


@pytest.mark.parametrize("slip", [0.985, 1.0])
@pytest.mark.parametrize(
    ("fault", "carrier"), [("inner", 1), ("outer", 0), ("ball", 0.3816), ("cage", 0)]
)
def test_each_fault_is_named_despite_slip(fault, carrier, slip):
    noise = 0.15 if fault == "cage" else 0.5  # its impacts are few
    found = bdx.screen(
        strikes(ORDERS[fault], carrier, slip, noise), rpm=1500, bearing="SKF 6203-2RS"
    )
    assert [finding.fault for finding in found.findings] == [found.verdict] == [fault]
    assert found.findings[0].order == pytest.approx(slip * ORDERS[fault], rel=0.003)
    assert found.frequencies_hz == pytest.approx({k: 25 * v for k, v in ORDERS.items()}, rel=1e-3)


@pytest.mark.parametrize("order", [0, 1], ids=["noise and a tone", "a knock each turn"])
def test_what_is_no_bearing_fault_gives_none(order):
    # The third, fourth and fifth harmonics of the knock lie within slip of three faults.
    assert bdx.screen(strikes(order), rpm=1500, geometry=(8, 0.2656, 1.122)).verdict == "none"


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"bearing": 6203}, "speed is not known"),
        ({"rpm": 1500}, {"bearing": 6203, "orders": (5, 3, 4, 0.4)}, "only one of"),
        ({"rpm": 1500}, {"geometry": (8, 2, 1)}, "larger pitch diameter"),
        ({"rpm": 1500, "sample_rate_hz": None}, {"bearing": 6203}, "rate is not known"),
        ({"rpm": 1500, "sample_rate_hz": 500}, {"bearing": 6203}, "at least 867 Hz"),
        ({"rpm": 100}, {"bearing": 6203}, "too short, with 8.3 turns"),
    ],
)
def test_what_cannot_be_screened_is_refused(change, options, message):
    with pytest.raises(bdx.BdxError, match=message):
        bdx.screen(replace(strikes(0), **change), **options)


def test_the_clear_and_the_healthy_cwru_records(real_data):
    right = []
    with (real_data / "cwru" / "records.csv").open() as file:
        for row in (row for row in csv.DictReader(file) if row["clear"] != "no"):
            given = {name: float(row[name]) for name in ("sample_rate_hz", "rpm")}
            recording = bdx.read(real_data / "cwru" / row["file"], channels=["DE"], **given)
            verdict = bdx.screen(recording, bearing="6205").verdict
            assert verdict in ("none", row["location"])
            right.append(verdict == row["location"])
    assert len(right) == 48 and sum(right) >= 42
