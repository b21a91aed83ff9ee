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
        ({"rpm": 1500}, {"orders": (3.58, 5.42, 4.71, 0.4)}, "INNER,OUTER,BALL,CAGE"),
        ({"rpm": 1500}, {"teeth": (19, 57, 20)}, "--teeth"),
        ({"rpm": 1500}, {"machine_class": "small"}, "medium_rigid"),
        ({"rpm": 1500}, {"tach": "x:0"}, "CHANNEL:PULSES"),
        ({"rpm": 1500}, {"tach": "key"}, "no channel called 'key'"),
        ({"rpm": 100}, {"bearing": 6203}, "too short, with 8.3 turns"),
    ],
)
def test_what_cannot_be_screened_is_refused(change, options, message):
    with pytest.raises(bdx.BdxError, match=message):
        bdx.screen(replace(strikes(0), **change), **options)


def faults(found):
    return [finding.fault for finding in found.findings]


@pytest.mark.parametrize("rpm", [1428, 1470, 1527])
@pytest.mark.parametrize("fault", ["inner", "outer"])
def test_the_speed_is_found_with_the_fault(rig, fault, rpm):
    found = rig(rpm).fault(fault).tones({1: 0.3, 2: 0.1}).screen(bearing=6203)
    assert faults(found) == [fault] and (found.stated_rpm, found.rpm_source) == (1500, "signal")
    assert found.rpm == pytest.approx(rpm, rel=0.002)
    assert found.findings[0].frequency_hz == pytest.approx(ORDERS[fault] * rpm / 60, rel=0.002)
    assert found.frequencies_hz[fault] == pytest.approx(ORDERS[fault] * rpm / 60, rel=0.002)


def test_a_fault_tells_the_speed_of_a_shaft_that_does_not_show(rig):
    found = rig(1435).fault("outer").screen(bearing=6203)
    assert found.verdict == "outer" and found.rpm == pytest.approx(1435, rel=0.002)


@pytest.mark.parametrize("jitter", [0, 0.01])
@pytest.mark.parametrize("bearing", [6203, None])
def test_two_faults_are_both_found(rig, bearing, jitter):
    machine = rig().fault("inner", jitter=jitter).fault("outer", jitter=jitter).tones({1: 0.3})
    assert sorted(faults(machine.screen(bearing=bearing))) == ["inner", "outer"]


def test_a_finding_names_its_channel(rig):
    signal = np.stack([rig().values, np.zeros(32_000), rig().fault("outer").values], axis=1)
    found = bdx.screen(bdx.Recording(signal, 8000, ("a", "dead", "b")), rpm=1470, bearing=6203)
    [finding] = found.findings
    assert finding.channel == "b" and "on b repeat at 74.8 Hz" in finding.evidence
    assert [spectra.channel for spectra in found.spectra] == ["a", "b"]


@pytest.mark.parametrize(
    ("order", "carrier", "verdict"),
    [
        (3.58, 0, "outer"),
        (7.1, 0, "outer"),
        (5.42, 1, "inner"),
        (4.71, 0.4, "ball"),
        (4.1, 1, "bearing"),
    ],
)
def test_without_a_geometry_the_pattern_tells_the_part(rig, order, carrier, verdict):
    found = rig().strike(order, carrier).tones({1: 0.3}).screen()
    assert faults(found) == [found.verdict] == [verdict] and found.scores[verdict] > 1
    assert found.frequencies_hz == pytest.approx({verdict: order * 24.5}, rel=0.002)


@pytest.mark.parametrize("ball", [3.9877, 1.9939], ids=["twice the spin", "the spin"])
def test_orders_stand_for_a_geometry(rig, ball):
    found = rig().fault("ball").tones({1: 0.3}).screen(orders=(4.9469, 3.0531, ball, 0.3816))
    assert found.verdict == "ball"


def test_another_bearing_is_not_taken_for_this_one(rig):
    found = rig().strike(6.42, 1).tones({1: 0.3}).screen(bearing=6205)  # with a sideband at 5.42
    assert found.verdict == "none" and "fit no fault of this bearing" in " ".join(found.notes)


@pytest.mark.parametrize("bearing", [6203, None])
@pytest.mark.parametrize(
    "order", [1, 3, 4, 0.5, 0.61], ids=["knock", "3 vanes", "4 vanes", "half", "gear"]
)
def test_impacts_in_step_with_a_shaft_are_innocent(rig, order, bearing):
    found = rig().strike(order, height=6, jitter=0).tones({1: 1, 2: 0.5}).screen(bearing=bearing)
    assert faults(found) == [] and "no clean bill of health" in found.notes[0]


@pytest.mark.parametrize("bearing", [6205, None])
def test_noise_that_the_mains_modulate_is_innocent(rig, bearing):
    machine = rig(1674)  # The outer race strikes 100 times a second.
    machine.values *= 1 + 3 * np.sin(2 * np.pi * 50 * machine.time) ** 8
    found = machine.tones({1: 0.5}).screen(1700, bearing=bearing)
    assert faults(found) == []
    assert ("lies on one of the mains" in " ".join(found.notes)) == bool(bearing)


def test_the_whine_of_a_drive_is_innocent(rig):
    machine = rig().tones({1: 0.5})
    hash_lines = np.fft.rfft(machine.rng.normal(size=len(machine.time)))
    hash_lines[:13_000] = hash_lines[13_420:] = 0  # around the switching frequency
    ripple = np.cos(np.pi * 6.09 * machine.turns) ** 4  # six times a supply that is 1.5% faster
    machine.values += 30 * np.fft.irfft(hash_lines) * ripple
    found = machine.screen()
    assert faults(found) == [] and "taken for the drive's" in " ".join(found.notes)


@pytest.mark.parametrize("noise", [0, 0.3])
@pytest.mark.parametrize(("hz", "rpm"), [(50, 1680), (49.95, 1500), (60, 1800)])
def test_hum_alone_is_a_stopped_machine(rig, hz, rpm, noise):
    found = rig(noise=noise).hum(hz).screen(rpm, bearing=6205)
    assert (found.stopped, found.verdict, found.rpm, found.findings) == (True, "none", 0, [])


def test_hum_beside_a_shaft_is_no_stopped_machine_and_nor_is_noise(rig):
    assert not rig().hum(50).tones({1: 0.3}).screen().stopped
    noise = rig().screen()
    assert not noise.stopped and noise.rpm_source == "stated" and "No line of" in noise.notes[1]
    assert rig(noise=0.001).screen(signal_unit="mm/s").stopped


def test_a_short_record_says_how_long_to_record(rig):
    short = rig(600, seconds=2).screen(600, bearing=6203)
    assert short.seconds_needed == 6 and "at least 6 s" in " ".join(short.notes)
    assert rig(600, seconds=6).screen(600, bearing=6203).seconds_needed is None


@pytest.mark.parametrize(
    ("tones", "fault", "order"),
    [
        ({1: 8, 2: 1}, "unbalance", 1),
        ({1: 4, 2: 6}, "misalignment", 2),
        ({1: 4, 2: 3, 3: 3, 4: 2, 5: 2, 6: 1}, "looseness", 1),
    ],
)
def test_a_rotor_is_blamed_only_at_a_high_velocity(rig, tones, fault, order):
    machine = rig().tones(tones)
    found = machine.screen(signal_unit="mm/s")
    assert (faults(found), found.verdict, found.zone) == ([fault], "none", "D")
    assert found.findings[0].frequency_hz == pytest.approx(24.5 * order, rel=0.002)
    lenient = machine.screen(signal_unit="mm/s", machine_class="large_flexible")
    assert (faults(lenient), lenient.zone) == ([], "B")
    for unit in (None, "V"):
        unknown = machine.screen(signal_unit=unit)
        assert (faults(unknown), unknown.velocity_mm_s, unknown.zone) == ([], None, None)


def test_the_evidence_calls_a_numbered_channel_a_sensor(rig):
    signal = rig().fault("outer").tones({1: 8}).recording().signal
    recording = bdx.Recording(signal, sample_rate_hz=8000, channels=("2",))
    bearing, rotor = bdx.screen(recording, rpm=1500, bearing="6203", signal_unit="mm/s").findings
    assert bearing.evidence.startswith("Impacts on sensor 2 repeat at ")
    assert rotor.evidence.startswith("On sensor 2, the velocity is a high ")


def test_a_high_velocity_out_of_step_is_not_the_rotors(rig):
    found = rig().tones({1: 1, 7.3: 10}).screen(signal_unit="mm/s")
    assert (faults(found), found.zone) == ([], "D")


def test_the_mesh_and_the_sidebands_of_the_damaged_gear(rig):
    mate = 19 / 47
    found = (
        rig().tones({1: 0.3, 19: 2, 38: 1, 19 - mate: 0.4, 19 + mate: 0.4}).screen(teeth=(19, 47))
    )
    [mesh] = found.gears
    assert faults(found) == [] and mesh.frequency_hz == pytest.approx(19 * 24.5, rel=0.001)
    assert mesh.amplitudes[:2] == pytest.approx([2, 1], rel=0.03) and mesh.amplitudes[2] is None
    assert [(side.teeth, side.count) for side in mesh.sidebands] == [(19, 0), (47, 2)]
    assert mesh.sidebands[1].level_db == pytest.approx(10 * np.log10(2 * 0.2**2), abs=0.5)
    labels = {line.label for line in found.spectra[0].spectrum.lines}
    assert {"shaft", "mesh", "2x mesh", "mesh - shaft 2", "mesh + shaft 2"} <= labels


def test_the_lines_of_the_envelope_have_names(rig):
    envelope = rig().fault("inner").screen(bearing=6203).spectra[0].envelope
    hz = {line.label: line.frequency_hz for line in envelope.lines}
    assert hz["2x inner - shaft"] == pytest.approx(24.5 * (2 * ORDERS["inner"] - 1), rel=0.002)
    assert envelope.hz[envelope.amplitudes.argmax()] == pytest.approx(hz["inner"], rel=0.003)


@pytest.mark.parametrize("nameplate", [None, 1800])
def test_the_clear_and_the_healthy_cwru_records(real_data, nameplate):
    right = []
    with (real_data / "cwru" / "records.csv").open() as file:
        for row in (row for row in csv.DictReader(file) if row["clear"] != "no"):
            if nameplate and row["load_hp"] != "3":  # the slowest
                continue
            recording = bdx.read(
                real_data / "cwru" / row["file"],
                channels=["DE"],
                sample_rate_hz=float(row["sample_rate_hz"]),
            )
            recording = replace(recording, rpm=nameplate or float(row["rpm"]))
            verdict = bdx.screen(recording, bearing="6205").verdict
            assert verdict in ("none", row["location"])
            right.append(verdict == row["location"])
    assert (len(right), sum(right)) == ((12, 10) if nameplate else (48, 42))


def test_the_shaft_comb_of_a_real_good_bearing_and_a_real_stopped_rig(real_data):
    files = sorted((real_data / "adi").glob("2400_GoB*.npy"))
    found = bdx.screen(files, sample_rate_hz=20_000, rpm=2400, geometry=(8, 0.3125, 1.319))
    assert [result.verdict for result in found] == ["none"] * 7
    running, stopped = bdx.screen(sorted((real_data / "ims").glob("*.npz"))[-2:], rpm=2000)
    assert (running.stopped, running.verdict, stopped.stopped) == (False, "outer", True)
