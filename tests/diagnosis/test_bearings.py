"""A model that carries over to other rigs by the bearing's lines, and that follows a speed."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import bdx
from bdx.cli.main import main
from bdx.core.recording import Track
from bdx.datasets.simulate import Rig, simulate
from bdx.diagnosis import speed
from bdx.diagnosis.bearings import models
from bdx.diagnosis.figures import TrainingSummary
from bdx.readers import manifest
from bdx.training.journal import Journal

FAULTS = ("healthy", "inner", "outer")
FIRST = Rig(channels=1, noise=0.3, speed_wander=0, slip=0.005)
SECOND = replace(FIRST, channels=2, sample_rate_hz=8000, shaft_hz=25, teeth=23)
NEW = replace(FIRST, channels=3, sample_rate_hz=4000, shaft_hz=20, teeth=31)
STORED = Path(__file__).parents[1] / "fixtures" / "format2_bearings"


def run(fault, rig, seed=0, turns=70):
    samples = round(turns * rig.sample_rate_hz / rig.shaft_hz)
    recording = simulate(fault, samples, seed=seed, rig=rig)
    return replace(recording, rpm=60 * rig.shaft_hz, bearing="6205")


def ramped(recording, change):
    """Return it played at a rising speed, and that speed in rpm."""
    speeds = np.linspace(1 - change / 2, 1 + change / 2, len(recording.signal) - 2)
    samples = len(recording.signal)
    fine = 16 * np.fft.irfft(np.fft.rfft(recording.signal, axis=0), 16 * samples, axis=0)
    signal = fine[np.rint(16 * np.cumsum(speeds)).astype(int)].astype(np.float32)
    return replace(recording, signal=signal), recording.rpm * speeds


@pytest.fixture(scope="module")
def two_rigs():
    return [run(fault, rig) for rig in (FIRST, SECOND) for fault in FAULTS]


@pytest.fixture(scope="module")
def by_lines(two_rigs):
    return bdx.train(two_rigs)


@pytest.fixture(scope="module")
def one_rig():
    return [run(fault, FIRST, seed, turns=150) for fault in FAULTS for seed in range(3)]


@pytest.fixture(scope="module")
def with_network(one_rig, tmp_path_factory):
    quick = {"method.steps": 300, "method.noisy_copies": 0, "data.windows_per_class": 100}
    folder = tmp_path_factory.mktemp("with_network")
    bdx.train(one_rig, window=1024, settings=quick, out=folder)
    return bdx.load(folder)


def test_mixed_rigs_teach_a_model_that_names_the_faults_of_a_third(by_lines, two_rigs):
    assert (by_lines.summary.split, by_lines.summary.accuracy) == ("rigs", 1)
    figures = bdx.evaluate(by_lines, [run(fault, NEW) for fault in FAULTS] + two_rigs[:1])
    assert [row.verdict for row in figures.recordings] == [*FAULTS, "healthy"]
    # Six recordings without a mistake do not vouch for certainty.
    assert all(0.7 < row.confidence < 0.99 for row in figures.recordings)
    assert "trained on 1 of these 4" in figures.notes[0]


def test_two_labels_need_one_recording_each():
    recordings = [run(fault, FIRST, turns=140) for fault in ("healthy", "outer")]
    model = bdx.train(recordings, settings={"bearing_lines": "only"})
    assert model.summary.split == "blocks"
    verdicts = [model.diagnose(run(fault, NEW)).verdict for fault in model.labels]
    assert verdicts == ["healthy", "outer"]


def test_lines_that_were_never_trained_on_are_unfamiliar(by_lines):
    other_bearing = replace(run("outer", NEW), bearing=None, geometry=(16, 0.331, 2.815))
    for recording in (run("ball", NEW), other_bearing):
        found = by_lines.diagnose(recording)
        assert found.verdict == "unfamiliar" and "family of lines" in found.reason


def test_a_stopped_machine_is_not_called_healthy(by_lines):
    recording = run("healthy", NEW)
    stopped = replace(recording, rpm=None, speed=Track("rpm", np.zeros(100), None))
    found = by_lines.diagnose(stopped)
    assert found.verdict == "unfamiliar" and "stopped" in found.reason


def test_a_fault_that_begins_after_a_dropout_makes_a_long_recording_mixed(by_lines):
    rig = replace(NEW, channels=1)
    healthy, outer = (run(fault, rig, turns=250) for fault in ("healthy", "outer"))
    signal = np.vstack([healthy.signal, np.zeros_like(healthy.signal), outer.signal])
    found = by_lines.diagnose(replace(healthy, signal=signal))
    assert found.verdict == "mixed" and np.isnan(found.trend).tolist() == [False, True, False]
    assert found.details == ["0.00 to 25.00 s: healthy", "25.00 to 37.50 s: outer"]


@pytest.mark.parametrize(("lacking", "cure"), [("bearing", "--geometry"), ("rpm", "--rpm")])
def test_a_missing_fact_is_named_with_its_cure(by_lines, two_rigs, lacking, cure):
    bare = replace(run("inner", NEW), source="bare.csv", **{lacking: None})
    with pytest.raises(bdx.BdxError, match=f"bare.csv: .*{cure}"):
        by_lines.diagnose(bare)
    with pytest.raises(bdx.BdxError, match=f"bare.csv: .*{cure}"):
        bdx.train([*two_rigs, bare])


def test_what_cannot_use_the_lines_says_so(by_lines, two_rigs, tmp_path):
    with pytest.raises(bdx.BdxError, match="no network"):
        bdx.export(by_lines, tmp_path / "model.onnx")
    with pytest.raises(bdx.BdxError, match="Only `bdx train` with the method auto"):
        bdx.search(two_rigs, workdir=tmp_path / "search")
    with pytest.raises(bdx.BdxError, match="needs the method auto"):
        bdx.train(two_rigs, method="ckam", settings={"bearing_lines": "only"})


def test_the_commands_take_the_bearing_and_a_tachometer(two_rigs, tmp_path, capsys):
    rows = ["path,label,sample_rate_hz,rpm,geometry"]
    for number, each in enumerate(two_rigs):
        np.save(tmp_path / f"{number}.npy", each.signal)
        rows.append(f'{number}.npy,{each.label},{each.sample_rate_hz},{each.rpm},"9,0.3126,1.537"')
    listed, folder = tmp_path / "manifest.csv", tmp_path / "model"
    listed.write_text("\n".join(rows))
    main(["train", str(listed), f"--out={folder}"])
    assert "Accuracy on held-out rigs: 100.00%" in capsys.readouterr().out

    recording, rpms = ramped(run("inner", replace(NEW, channels=1)), change=0.3)
    pulses = np.sin(2 * np.pi * 2 * np.cumsum(rpms) / 60 / NEW.sample_rate_hz)
    table = np.column_stack([recording.signal, pulses])
    np.savetxt(tmp_path / "new.csv", table, delimiter=",", header="x,key", comments="")
    flags = ["--sample_rate_hz=4000", "--bearing=6205", "--tach=key:2", "--json"]
    main(["diagnose", str(folder), str(tmp_path / "new.csv"), *flags])
    [found] = json.loads(capsys.readouterr().out)
    assert found["verdict"] == "inner" and found["bearing_scores"]["inner"] > 1


def test_the_network_judges_its_own_rig_and_the_lines_another(with_network):
    plain = replace(with_network, bearing_head=None, follows_speed=False)
    for fault in FAULTS:
        own = run(fault, FIRST, seed=9, turns=150)
        assert with_network.diagnose(own) == plain.diagnose(own)
        assert with_network.diagnose(replace(own, bearing=None)) == plain.diagnose(own)
        # The network can read the second of these, but does not know it.
        for rig in (NEW, replace(SECOND, channels=1)):
            found = with_network.diagnose(run(fault, rig))
            assert found.verdict == fault and found.bearing_scores
    with pytest.raises(bdx.BdxError, match=r"too low.*give its bearing and its rpm"):
        with_network.diagnose(replace(run("inner", NEW), bearing=None))


def test_on_its_own_rig_the_lines_name_a_fault_but_clear_nothing(with_network):
    assert with_network.diagnose(run("chipped_tooth", FIRST)).verdict == "unfamiliar"
    outer = run("outer", FIRST, seed=9)
    louder = with_network.diagnose(replace(outer, signal=30 * outer.signal))
    assert louder.verdict == "outer" and louder.bearing_scores


def test_labels_that_share_their_lines_are_left_to_the_network(with_network):
    sizes = [
        replace(run("outer", FIRST, seed), label=f"size {seed % 3}", unit=str(seed))
        for seed in range(6)
    ]
    network = replace(
        with_network,
        bearing_head=None,
        summary=TrainingSummary(accuracy=1.0, split="units", chosen={}, notes=[]),
    )
    model = models.beside_network(network, sizes, Journal())
    assert model.bearing_head is None and "will not carry over" in model.summary.notes[-1]


def test_a_bearing_that_is_not_known_only_gets_a_note(with_network, one_rig):
    numbered = [replace(recording, bearing="left") for recording in one_rig]
    model = models.beside_network(replace(with_network, bearing_head=None), numbered, Journal())
    assert model.bearing_head is None and "'left'" in model.summary.notes[-1]


def test_a_ramp_is_followed_in_angle(with_network):
    steady = run("healthy", FIRST, seed=9, turns=150)
    # A sensor's noise does not follow the speed.
    ramp, rpms = ramped(run("healthy", replace(FIRST, noise=0), turns=150), change=0.1)
    noise = np.random.default_rng(0).normal(scale=FIRST.noise, size=ramp.signal.shape)
    ramp = replace(ramp, signal=ramp.signal + noise, speed=Track("rpm", rpms, FIRST.sample_rate_hz))
    assert replace(with_network, follows_speed=False).diagnose(ramp).flagged
    found = with_network.diagnose(ramp)
    assert found.verdict == "healthy" and found.in_angle
    assert speed.in_angle(steady) is None


@pytest.mark.parametrize("name", ["by_lines", "following"])
def test_a_stored_model_gives_its_old_answers(name):
    """This fails if `screen` comes to score differently. CONTRIBUTING.md says what to do then."""
    wanted = json.loads((STORED / "expected.json").read_text())[name]
    found = bdx.diagnose(STORED / name, manifest.load(STORED / "manifest.csv"))
    for diagnosis, old in zip(found, wanted, strict=True):
        assert diagnosis.verdict == old["verdict"]
        assert diagnosis.in_angle == old.get("in_angle")
        assert diagnosis.probabilities == pytest.approx(old["probabilities"], abs=0.01)
        assert diagnosis.bearing_scores == pytest.approx(old.get("bearing_scores"), abs=0.02)


def test_a_model_keeps_the_constants_that_it_was_trained_with(by_lines, tmp_path):
    by_lines.save(tmp_path)
    description = json.loads((tmp_path / "model.json").read_text())
    description["bearing_head"]["constants"]["enough"] = 90
    (tmp_path / "model.json").write_text(json.dumps(description))
    assert bdx.load(tmp_path).diagnose(run("outer", NEW)).bearing_scores["outer"] < 1


@pytest.mark.parametrize(
    "change",
    [{"constants": {"enough": 0}}, {"constants": {"other": 1}}, {"setups": [{"orders": [1]}]}],
)
def test_a_senseless_head_is_refused(change, tmp_path):
    folder = shutil.copytree(STORED / "by_lines", tmp_path / "model")
    description = json.loads((folder / "model.json").read_text())
    description["bearing_head"] |= change
    (folder / "model.json").write_text(json.dumps(description))
    with pytest.raises(bdx.BdxError, match="the model is damaged"):
        bdx.load(folder)
