"""The headline figures and verdicts of `auto`, with default settings, on real recordings."""

import csv
from dataclasses import replace

import numpy as np
import pytest

import bdx
from bdx.readers import manifest
from bdx.signal.resample import resample

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cwru(real_data):
    """All 64 drive-end records at 12 kHz, by number."""
    records = {}
    with (real_data / "cwru" / "records.csv").open() as file:
        for row in csv.DictReader(file):
            signal = bdx.read(real_data / "cwru" / row["file"], channels=["DE"]).signal
            records[int(row["file"].removesuffix(".mat"))] = bdx.Recording(
                resample(signal, from_hz=float(row["sample_rate_hz"]), to_hz=12_000),
                12_000,
                ("DE",),
                f"{row['location']} {row['size_mil']} {row['clock']}".removesuffix(" 0 ").strip(),
                rpm=float(row["rpm"]),
                condition=row["load_hp"],
            )
    return records


def ten_classes(cwru, loads):
    kept = [r for r in cwru.values() if not r.label.endswith((" 28", " 3", " 12"))]
    return [recording for recording in kept if recording.condition in loads]


def test_another_load(cwru):
    model = bdx.train(ten_classes(cwru, "1"), window=1024)
    figures = bdx.evaluate(model, ten_classes(cwru, "23"))
    assert len(model.labels) == 10 and figures["accuracy"] > 0.997


def test_noise_and_steady_recordings(cwru):
    earlier, later = (
        [
            replace(r, signal=np.split(r.signal, [int(0.7 * len(r.signal))])[side])
            for r in ten_classes(cwru, "123")
        ]
        for side in (0, 1)
    )
    model = bdx.train(earlier, window=1024)
    assert bdx.evaluate(model, later, snr_db=-4)["accuracy"] > 0.965
    assert bdx.evaluate(model, later)["known_flagged"] == 0


def test_another_speed_is_named_with_a_calibrated_confidence(real_data):
    recordings = manifest.load(real_data / "hit")
    model = bdx.train([r for r in recordings if r.rpm == 900])
    figures = bdx.evaluate(model, [r for r in recordings if r.rpm != 900])
    assert figures["accuracy"] > 0.96 and figures["calibration_error"] < 0.1


def test_a_missing_rpm_gives_no_wrong_verdict(real_data):
    recordings = manifest.load(real_data / "hit")
    seen, new = ([r for r in recordings if (r.rpm == 600) == side] for side in (False, True))
    model = bdx.train([replace(seen[0], rpm=None), *seen[1:]])
    assert model.summary["split"] == "conditions" and model.summary["chosen"]["uses_rpm"]
    told, blind = bdx.evaluate(model, new), bdx.evaluate(model, [replace(r, rpm=None) for r in new])
    assert told["recording_accuracy"] == 1 and told["right_flagged"] < 0.2
    assert blind["wrong_not_flagged"] == 0 and blind["right_flagged"] < 0.5
    assert "7 of the recordings lack" in blind["notes"][-1]


def test_zeros_in_healthy_recordings_hide_no_fault(cwru):
    healthy = [cwru[number] for number in range(97, 101)]
    padded = [
        replace(r, signal=np.pad(r.signal, ((0, len(r.signal) // 2), (0, 0)))) for r in healthy
    ]
    figures = bdx.evaluate(bdx.train(padded), list(cwru.values()))
    assert figures["confusion"] == [[4, 0], [0, 60]]


def test_an_idle_third_hides_no_fault_and_a_late_fault_is_mixed(cwru):
    recordings = [cwru[number] for number in (97, 98, 99, 105, 106, 107)]
    signal = recordings[4].signal.copy()
    third = len(signal) // 3
    signal[-third:] = np.random.default_rng(0).normal(0, 0.003, (third, 1))
    given = [*recordings[:4], replace(recordings[4], signal=signal), recordings[5]]
    # Two labels are soon learnt, and the novelty detector keeps its defaults.
    model = bdx.train(given, settings={"method.steps": 500, "method.noisy_copies": 1})
    others = [r for r in cwru.values() if r.label not in model.labels]
    assert len(others) == 56 and all(model.diagnose(r).unfamiliar for r in others)
    assert [model.diagnose(cwru[number]).verdict for number in (100, 108)] == list(model.labels)
    joined = np.vstack([cwru[100].signal[:80_000], cwru[108].signal[:40_000]])
    found = model.diagnose(replace(cwru[100], signal=joined))
    assert found.verdict == "mixed" and [s.verdict for s in found.segments] == list(model.labels)
    assert found.segments[1].start_s == pytest.approx(80_000 / 12_000, abs=0.35)


def test_unbalance_is_flagged_at_the_running_speed(real_data):
    recordings = manifest.load(real_data / "adi")
    model = bdx.train([r for r in recordings if r.label == "healthy"])
    for recording in (r for r in recordings if r.label.startswith("unbalance")):
        found = model.diagnose(recording)
        assert found.verdict == "abnormal"
        if recording.label == "unbalance 1":
            assert found.changes[0].frequency_hz == pytest.approx(recording.rpm / 60, abs=2.5)
