"""`bdx train --adapt_to`, on a simulated rig at a new speed."""

import json
import os
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import bdx
from bdx import methods
from bdx.cli import train as train_command
from bdx.datasets.simulate import Rig, simulate
from bdx.diagnosis import adapting
from bdx.heads.landmarks import VIEWS
from bdx.methods.adaptation import AdaptationConfig, marking
from bdx.methods.recipe import Facts
from bdx.pipeline import windows
from bdx.training.journal import Journal

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
STORED = Path(__file__).parents[1] / "fixtures" / "format2_own"
FAULTS = ("healthy", "inner", "outer")
QUICK = {"method.steps": 200, "method.noisy_copies": 0, "data.windows_per_class": 60}
OLD_HZ, NEW_HZ = 30, 21


def run(fault, shaft_hz, seed):
    rig = Rig(channels=1, noise=0.3, shaft_hz=shaft_hz, speed_wander=0.002)
    return replace(simulate(fault, 16_384, seed=seed, rig=rig), rpm=60 * shaft_hz)


LABELLED = [run(fault, OLD_HZ, seed) for fault in FAULTS for seed in range(2)]
train = partial(bdx.train, LABELLED, window=1024, settings=QUICK)


def verdicts(model, shaft_hz, faults=FAULTS):
    return [model.diagnose(run(fault, shaft_hz, seed=99)).verdict for fault in faults]


@pytest.fixture(scope="module")
def unadapted():
    return train()


def prepared(recordings):
    """Return the training's windows, and new recordings as `train` prepares them."""
    pool = windows.pool(LABELLED, window=1024, windows_per_class=60, scaling="centred")
    auto = methods.get("auto")
    return pool, adapting.prepared(recordings, pool, auto, AdaptationConfig(), uses_rpm=True)


def adapt(model, recordings):
    """Adapt a model without training it again."""
    return adapting.adapted(model, *prepared(recordings), Journal())


@pytest.fixture(scope="module")
def new():
    return [run(fault, NEW_HZ, seed) for fault in FAULTS for seed in (5, 6)]


@pytest.fixture(scope="module")
def adapted(new):
    return train(adapt_to=new)


def test_the_new_speed_becomes_familiar_and_the_old_one_stays_so(unadapted, adapted):
    assert verdicts(unadapted, NEW_HZ) == ["unfamiliar"] * 3
    assert verdicts(adapted, NEW_HZ, ["healthy", "outer"]) == ["healthy", "outer"]
    assert verdicts(adapted, OLD_HZ) == list(FAULTS)
    bare = replace(run("outer", NEW_HZ, seed=99), rpm=None)
    assert adapted.diagnose(bare).verdict == "outer"  # It is taken to run at the new speed.
    assert adapted.summary.adaptation["matched"] == {"healthy": 2, "outer": 2}
    assert adapted.summary.accuracy == unadapted.summary.accuracy
    assert "says nothing about the new condition" in adapted.report


def test_healthy_recordings_and_an_unknown_fault_teach_only_what_is_healthy(unadapted):
    plant = [run("healthy", NEW_HZ, seed) for seed in range(9)] + [run("worn_gear", NEW_HZ, 0)]
    model = adapt(unadapted, plant)
    assert set(model.summary.adaptation["matched"]) == {"healthy"}
    assert verdicts(model, NEW_HZ, ["healthy", "worn_gear"]) == ["healthy", "unfamiliar"]
    later_fault = run("outer", NEW_HZ, seed=99)
    before = unadapted.diagnose(later_fault).probabilities
    assert model.diagnose(later_fault).probabilities == pytest.approx(before, abs=0.01)


@pytest.mark.parametrize("beside", [["healthy"] * 9, ["healthy", "inner", "outer"]])
def test_a_fault_that_was_never_trained_on_stays_unfamiliar(unadapted, beside):
    recordings = [run(fault, NEW_HZ, seed) for seed, fault in enumerate([*beside, "ball"])]
    model = adapt(unadapted, recordings)
    assert verdicts(model, NEW_HZ, ["healthy", "ball"]) == ["healthy", "unfamiliar"]


def test_a_strange_sound_at_a_trained_speed_is_not_learnt(unadapted):
    model = adapt(unadapted, [run("healthy", NEW_HZ, 0), run("worn_gear", OLD_HZ, 0)])
    assert model.summary.adaptation["matched"] == {"healthy": 1}


def test_faults_with_one_spectrum_are_not_guessed_at_without_the_rpm(unadapted, new):
    model = adapt(unadapted, [replace(recording, rpm=None) for recording in new])
    assert model.summary.adaptation["matched"] == {"healthy": 2}


def test_a_fault_that_the_classifier_mistakes_gets_its_label_but_no_verdict(unadapted, adapted):
    recording = run("inner", NEW_HZ, seed=99)
    assert unadapted.diagnose(recording).label != "inner"
    diagnosis = adapted.diagnose(recording)
    assert (diagnosis.label, diagnosis.verdict) == ("inner", "unfamiliar")


def test_a_doubted_landmark_keeps_its_label_and_gives_no_verdict(adapted):
    landmarks = adapted.landmarks.doubting(range(len(FAULTS)))
    landmarks.check(channels=1, classes=len(FAULTS))
    diagnosis = replace(adapted, landmarks=landmarks).diagnose(run("outer", NEW_HZ, seed=99))
    assert (diagnosis.label, diagnosis.verdict) == ("outer", "unfamiliar")
    assert diagnosis.confidence == pytest.approx(0.45, abs=0.01)


def test_healthy_recordings_alone_are_not_learnt_if_a_trained_fault_could_hide_in_them(unadapted):
    views = {
        name: view._replace(centres=view.centres[[0, 0, 2]])  # "inner" sounds healthy
        for name, view in unadapted.detector.views.items()
    }
    deaf = replace(unadapted, detector=unadapted.detector._replace(views=views))
    model = adapt(deaf, [run("healthy", NEW_HZ, seed) for seed in range(3)])
    assert verdicts(model, NEW_HZ, ["healthy"]) == ["unfamiliar"]
    assert "inner could pass as healthy" in " ".join(model.summary.notes)


def test_a_healthy_machine_beside_loud_faults_is_not_taken_for_idle():
    gains = {"healthy": 1, "inner": 100, "outer": 100, "ball": 100, "worn_gear": 0.01}
    runs = [replace(run(fault, NEW_HZ, seed=0), source=fault) for fault in gains]
    _, new = prepared([replace(one, signal=gains[one.source] * one.signal) for one in runs])
    assert {one.source for one in new.recordings} == {"healthy", "inner", "outer", "ball"}


@pytest.mark.parametrize(("turns", "views"), [(0.5, VIEWS[:1]), (2, VIEWS[:2])])
def test_only_a_window_of_a_turn_or_more_is_described_by_orders(turns, views):
    unlabelled = prepared([run("healthy", NEW_HZ, seed=0)])[1].unlabelled
    speeds = np.full(len(unlabelled.inputs), turns / 1024)
    front_end = marking._views(Facts(5120, speeds), unlabelled._replace(speeds=speeds))
    assert front_end.names == views


def test_without_a_word_for_healthy_a_plant_gets_no_label_that_it_did_not_have(unadapted):
    plant = [run("healthy", NEW_HZ, seed) for seed in range(3)]
    assert unadapted.diagnose(plant[0]).label != "healthy"
    coded = [replace(recording, label=f"code {recording.label}") for recording in LABELLED]
    model = bdx.train(coded, window=1024, settings=QUICK, adapt_to=plant)
    assert model.summary.adaptation["unmatched"] == 3
    assert "rename that label to healthy" in " ".join(model.summary.notes)


def stored(model, folder):
    model.save(folder)
    description = json.loads((folder / "model.json").read_text())
    del description["summary"]["seconds"], description["report_sha256"]
    return description  # It has the hash of the weights.


@pytest.mark.parametrize(
    "options",
    [
        {},
        {
            "method": "sadbn",
            "adaptation": "mmd",
            "settings": {
                "method.structure": "8",
                "method.training.epochs": 2,
                "adaptation.steps": 20,
                "data.windows_per_class": 60,
            },
        },
    ],
    ids=["match", "mmd"],
)
def test_no_label_of_the_new_recordings_is_read(options, new, tmp_path):
    folders = tmp_path / "folders"
    paths = []
    for number, recording in enumerate(new):
        paths.append(folders / FAULTS[-number % 3] / f"{number}.npy")  # mostly the wrong label
        paths[-1].parent.mkdir(parents=True, exist_ok=True)
        np.save(paths[-1], recording.signal)
    listings = {
        "scrambled": ["path,label", *(f"{path},{path.parent.name}" for path in paths)],
        "blank": ["path,label", *(f"{path}," for path in paths)],
        "absent": ["path", *map(str, paths[::-1])],
    }
    sources = {"true": new, "folders": folders}
    for name, lines in listings.items():
        sources[name] = tmp_path / f"{name}.csv"
        sources[name].write_text("\n".join(lines))
    if options:  # The readers are the same, and these trainings take longer.
        sources = {name: sources[name] for name in ("true", "folders")}
    models = [
        stored(
            train(adapt_to=source, sample_rate_hz=5120, rpm=60 * NEW_HZ, **options),
            tmp_path / f"model {name}",
        )
        for name, source in sources.items()
    ]
    assert all(model == models[0] for model in models)


def test_an_adapted_model_saves_and_exports(adapted, tmp_path):
    import onnxruntime

    adapted.save(tmp_path / "model")
    bdx.export(bdx.load(tmp_path / "model"), tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    for recording in (run("inner", NEW_HZ, 99), run("outer", OLD_HZ, 99), run("ball", NEW_HZ, 99)):
        want = adapted.diagnose(recording)
        windows = recording.signal.reshape(-1, 1024, 1)
        rpm = np.full(len(windows), recording.rpm, np.float32)
        probabilities, verdict, novelty, _ = session.run(None, {"windows": windows, "rpm": rpm})
        np.testing.assert_allclose(probabilities, want.timeline, atol=1e-3)
        assert (verdict.item(), novelty) == (want.verdict, pytest.approx(want.novelty, rel=1e-3))


def test_the_stored_model_gives_its_old_answers():
    expected = json.loads((STORED / "expected.json").read_text())["adapted"]
    assert bdx.load(STORED / "adapted").landmarks.front_end.names == VIEWS
    found = bdx.diagnose(STORED / "adapted", STORED / "manifest.csv")
    for diagnosis, want in zip(found, expected, strict=True):
        assert diagnosis.probabilities == pytest.approx(want["probabilities"], abs=1e-3)
        assert diagnosis.novelty == pytest.approx(want["novelty"], rel=1e-3)


def test_landmarks_that_do_not_fit_are_damage(adapted, tmp_path):
    landmarks = adapted.landmarks._replace(votes=2 * adapted.landmarks.votes)
    replace(adapted, landmarks=landmarks).save(tmp_path)
    with pytest.raises(bdx.BdxError, match=r"damaged \(its landmarks"):
        bdx.load(tmp_path)


def test_the_command_warns_when_an_alignment_meets_a_healthy_plant(tmp_path, capsys):
    for number, recording in enumerate([*LABELLED, run("healthy", NEW_HZ, 0)]):
        folder = tmp_path / "old" / recording.label if number < len(LABELLED) else tmp_path
        folder.mkdir(parents=True, exist_ok=True)
        np.save(folder / str(number), recording.signal)
    arguments = [str(tmp_path / "old"), f"--out={tmp_path / 'model'}", "--sample_rate_hz=5120"]
    arguments += [f"--adapt_to={tmp_path / '6.npy'}", "--method=sadbn", "--adaptation=mmd"]
    arguments += ["--config.method.structure=8", "--config.method.training.epochs=2"]
    arguments += ["--config.adaptation.steps=20", "--config.data.windows_per_class=60"]
    train_command.run(arguments, started=0)
    printed = capsys.readouterr()
    assert "Adapted to 1 new recordings" in printed.out and "may invent faults" in printed.err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"adaptation": "mmd"}, "Add --adapt_to"),
        ({"adapt_to": []}, "holds no recording"),
        ({"adapt_to": "nowhere.wav"}, "--adapt_to: .*nowhere.wav"),
        ({"adapt_to": LABELLED[:2]}, "only training recordings"),
        (
            {"adapt_to": replace(LABELLED[0], signal=np.arange(99.0)[:, None])},
            "--adapt_to: .*short",
        ),
        ({"adapt_to": run("healthy", NEW_HZ, 0), "adaptation": "dann"}, "those of auto are fixed"),
        ({"adapt_to": run("healthy", NEW_HZ, 0), "adaptation": "best"}, "--adaptation is 'best'"),
        ({"adapt_to": LABELLED[2:], "data": LABELLED[:2]}, "at least two labels"),
    ],
)
def test_a_mistake_is_named_before_any_training(options, message):
    def refuse_work(update):
        raise AssertionError(update)

    with pytest.raises(bdx.BdxError, match=message):
        bdx.train(**{"data": LABELLED} | options, observer=refuse_work)
