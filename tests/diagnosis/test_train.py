"""Training, diagnosis and evaluation through Python."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import scipy.signal

import bdx
from bdx.datasets.simulate import Rig, simulate
from bdx.diagnosis import train

FAULTS = ("chipped_tooth", "healthy", "inner")
RIG = Rig(channels=2, noise=0.3)
SMALL = {"data.windows_per_class": 200}
QUICK = {
    "auto": {"method.steps": 1500, "method.noisy_copies": 4},
    "gcnn": {"method.boosting.trials": 2},
    "ckam": {"method.training.batch_size": 32, "method.training.epochs": 20},
    "dscnn": {},
    "sadbn": {"method.max_width": 40},
    "mlzsl": {"method.training.batch_size": 16, "method.training.epochs": 3},
}


def run(fault, seed, samples=30_000):
    return replace(simulate(fault, samples, seed=seed, rig=RIG), units=("g", "g"))


@pytest.fixture(scope="module")
def recordings():
    # Unbalanced: healthy has three times the recordings, and longer ones.
    extra = [run("healthy", seed, 60_000) for seed in range(2, 6)]
    return [run(fault, seed) for fault in FAULTS for seed in range(2)] + extra


@pytest.fixture(scope="module")
def model(recordings):
    return bdx.train(recordings, window=1024, settings=SMALL | QUICK["auto"])


@pytest.mark.parametrize("method", ["auto", "gcnn", "ckam", "dscnn", "sadbn"])
def test_each_method_learns_and_survives_its_folder(method, model, recordings, tmp_path):
    if method != "auto":  # The fixture is that one.
        model = bdx.train(recordings, method=method, window=1024, settings=SMALL | QUICK[method])
    assert model.summary["split"] == "recordings" and model.summary["accuracy"] > 0.8
    model.save(tmp_path / "model")
    loaded = bdx.load(tmp_path / "model")
    assert loaded.summary["accuracy"] == model.summary["accuracy"] and "<img" in loaded.report
    for fault in FAULTS:
        diagnosis = loaded.diagnose(run(fault, 9))
        assert diagnosis == model.diagnose(run(fault, 9)) and diagnosis.label == fault
        assert not diagnosis.unfamiliar and 0.5 < diagnosis.confidence < 1
    other_machine = simulate("inner", 30_000, seed=9, rig=replace(RIG, teeth=31, noise=0.1))
    assert loaded.diagnose(other_machine).unfamiliar and loaded.diagnose(run("outer", 9)).unfamiliar


@pytest.mark.parametrize("method", ["auto", pytest.param("mlzsl", marks=pytest.mark.slow)])
def test_zero_shot_names_a_combination_that_it_never_saw(method, tmp_path):
    def tones(low, high, seed):
        time, rng = np.arange(12_000) / 1000, np.random.default_rng([low, high, seed])
        signal = np.sin(2 * np.pi * np.outer(time, [low, high])).sum(1) + rng.normal(0, 0.1, 12_000)
        facts = {"attributes": {"low": str(low), "high": str(high)}}
        return bdx.Recording(signal[:, None], 1000, ("x",), f"{low} {high}", **facts)

    pairs = [(low, high) for low in (40, 110, 180) for high in (290, 360, 440)]
    seen = [tones(*pair, 0) for pair in pairs[1:]]
    settings = {"data.windows_per_class": 80} | QUICK[method]
    bdx.train(seen, method=method, window=256, settings=settings).save(tmp_path / "model")
    rows = [f"{low} {high};{high};{low}" for low, high in pairs if (low, high) in pairs[::4]]
    (tmp_path / "classes.csv").write_text("\n".join(["Label;attr_high;ATTR_LOW", *rows]))
    model, new = bdx.load(tmp_path / "model"), tones(*pairs[0], 1)
    assert "40 290" not in model.labels and model.diagnose(tones(110, 440, 1)).label == "110 440"
    assert model.diagnose(new, classes=tmp_path / "classes.csv").label == "40 290"
    assert bdx.evaluate(model, [new], classes=tmp_path / "classes.csv")["accuracy"] > 0.9


def test_the_models_preprocessing_undoes_rate_unit_and_channel_order(model):
    plain = run("inner", 9)
    faster = scipy.signal.resample(plain.signal, 3 * len(plain.signal)) * 9.80665
    other = bdx.Recording(
        np.c_[faster[:, ::-1], faster[:, 0] ** 2],
        3 * 5120,
        ("SENSOR2", "sensor1", "tacho"),
        units=("m/s^2",) * 3,
    )
    want = model.diagnose(plain).probabilities
    assert model.diagnose(other).probabilities == pytest.approx(want, abs=0.02)


def test_the_verdict_over_time(model):
    signal = np.vstack(
        [run("healthy", 9, 10_240).signal, np.zeros((2048, 2)), run("inner", 9, 20_480).signal]
    )
    diagnosis = model.diagnose(replace(run("inner", 9), signal=signal))
    assert (diagnosis.label, diagnosis.seconds, sum(diagnosis.votes.values())) == ("inner", 6.4, 30)
    assert (
        diagnosis.timeline[:10].mean(0).argmax() == 1 and np.isnan(diagnosis.timeline[10:12]).all()
    )


@pytest.mark.parametrize("start", [0, 11_111, 27_000])
def test_a_fault_in_a_tenth_gets_its_own_segment(model, start):
    recording = run("healthy", 9)
    recording.signal[start : start + 3000] = run("inner", 9, 3000).signal
    found = model.diagnose(recording)
    [fault] = [segment for segment in found.segments if segment.verdict != "healthy"]
    assert (found.verdict, found.label, fault.verdict) == ("mixed", "healthy", "inner")
    assert fault.start_s == pytest.approx(start / 5120, abs=0.25)
    assert bdx.evaluate(model, [recording])["known_flagged"] == 1


def test_steady_recordings_are_not_mixed(model):
    for fault in FAULTS:
        assert {model.diagnose(run(fault, seed)).verdict for seed in range(20, 40)} == {fault}


def test_a_worn_gear_does_not_pass_for_a_known_label(model):
    found = model.diagnose(run("worn_gear", 9))
    assert found.verdict == "unfamiliar" and "Lines of its spectrum" in found.reason
    assert found.changes[0].frequency_hz == pytest.approx(600, rel=0.02)


def white_noise(label, seed, samples):
    signal = np.random.default_rng(seed).normal(size=(samples, 1)).astype(np.float32)
    return bdx.Recording(signal, 1000, ("x",), label)


def test_overlapping_files_do_not_raise_the_accuracy():
    takes = white_noise("a", 0, 12_288), white_noise("b", 1, 12_288)
    files = [
        replace(r, signal=r.signal[at : at + 2048]) for r in takes for at in range(0, 10_241, 512)
    ]
    summary = bdx.train(files, window=1024, settings=SMALL | QUICK["auto"]).summary
    low, high = summary["accuracy_interval"]
    assert summary["accuracy"] < 0.7 and low < 0.5 < high
    assert "42 recordings share samples" in summary["notes"][0]


def test_a_sensors_offset_does_not_reveal_the_label():
    a, b = (white_noise(label, seed, 60_000) for seed, label in enumerate("ab"))
    settings = SMALL | {"method.softmax": True, "method.training.epochs": 10}

    def accuracy(**more):
        recordings = [a, replace(b, signal=b.signal + 2)]
        return bdx.train(recordings, method="gcnn", settings=settings | more).summary["accuracy"]

    assert accuracy() < 0.65 and accuracy(**{"data.scaling": "dataset"}) > 0.95


def test_memory_does_not_grow_with_the_windows(model):
    piece = run("inner", 9, 2**15)
    recording = replace(piece, signal=np.tile(piece.signal, (384, 1)))
    tracemalloc.start()
    model.diagnose(recording)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    # The peak is one to three blocks of a twelfth each, depending on when JAX lets go of them.
    assert peak < 0.4 * recording.signal.nbytes


def with_signal(change):
    signal = run("inner", 9).signal
    change(signal)
    return {"signal": signal}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sample_rate_hz": None}, "rate is not known.*--sample_rate_hz"),
        ({"sample_rate_hz": 2000}, "too low"),
        ({"channels": ("sensor1", "other")}, "where sensor1, sensor2 are expected"),
        ({"units": ("mm/s", "mm/s")}, "holds velocity"),
        ({"signal": run("inner", 9).signal[:1000]}, "too short"),
        (with_signal(lambda s: s.fill(2)), "flat"),
        (with_signal(lambda s: s[:, 1].fill(0)), "channel sensor2 is flat"),
        (with_signal(lambda s: s[500:900].fill(np.nan)), "400 in a row"),
        (with_signal(lambda s: s[7].fill(9.9e37)), "no sensor gives"),
    ],
)
def test_bad_input_yields_no_verdict(model, change, message):
    with pytest.raises(bdx.BdxError, match=f"simulated inner: .*{message}"):
        model.diagnose(replace(run("inner", 9), **change))


def test_evaluation_counts_windows_and_points_out_training_data(model, recordings):
    fresh = [run(fault, 9) for fault in FAULTS]
    clean, noisy = (bdx.evaluate(model, fresh, snr_db=snr) for snr in (None, -20))
    assert np.sum(clean["confusion"], 1).tolist() == [29] * 3 and not clean["notes"]
    assert clean["recording_accuracy"] == 1 and clean["accuracy"] > 0.9 > 0.6 > noisy["accuracy"]
    assert "trained on 2 of these 5" in bdx.evaluate(model, fresh + recordings[:2])["notes"][0]
    strange = bdx.evaluate(model, [*fresh, run("outer", 9)])
    assert (strange["known_flagged"], strange["unknown_flagged"]) == (0, 1)
    assert (
        strange["confusion"] == clean["confusion"] and "lacks their labels" in strange["notes"][0]
    )
    with pytest.raises(bdx.BdxError, match="Did you mean inner"):
        bdx.evaluate(model, [replace(fresh[0], label="iner")])
    with pytest.raises(bdx.BdxError, match="learnt no attributes"):
        model.diagnose(fresh[0], classes={"a": {"place": "x"}})


@pytest.mark.parametrize("method", ["auto", pytest.param("sadbn", marks=pytest.mark.slow)])
def test_mixed_rates_do_not_reveal_the_label(method):
    # The same white noise process in both classes, but one was recorded at twice the rate.
    rng = np.random.default_rng(0)
    recordings = [
        bdx.Recording(
            rng.normal(0, factor**0.5, (factor * 100_000, 1)), factor * 1000, ("x",), label
        )
        for label, factor in (("slow", 1), ("fast", 2)) * 2
    ]
    settings = {"data.windows_per_class": 500} | QUICK[method]
    assert (
        bdx.train(recordings, method=method, window=256, settings=settings).summary["accuracy"]
        < 0.62
    )


def test_a_model_is_replaced_only_when_asked(model, tmp_path):
    model.save(tmp_path)
    with pytest.raises(bdx.BdxError, match="already holds a model"):
        model.save(tmp_path)
    replace(model, labels=("a", "b", "c")).save(tmp_path, overwrite=True)
    assert bdx.load(tmp_path).labels == ("a", "b", "c")


# Widths that share one compiled program with the untuned network.
ONE_BUCKET = {
    "gcnn": {"space.first_channels": (9, 16), "space.second_channels": (33, 64)},
    "sadbn": {"space.width": (33, 40)},
}


@pytest.mark.parametrize("method", ONE_BUCKET)
@pytest.mark.slow
def test_the_swarm_tunes_other_networks_and_holds_out_recordings(method, recordings, tmp_path):
    settings = SMALL | ONE_BUCKET[method]
    settings |= {"swarm.size": 2, "swarm.iterations": 1, "train.final_steps": 400}
    settings |= {"train.steps": 40, "space.learning_rate": (3e-3, 1e-2)}
    result = bdx.search(
        recordings, config="own", method=method, settings=settings, workdir=tmp_path
    )
    model = bdx.load(tmp_path / "model")
    widths = {k: v for k, v in result.summary["best"].items() if k != "learning_rate"}
    if result.summary.kept == "untuned":
        widths = {name: getattr(type(model.classifier.network), name) for name in widths}
    assert widths and all(getattr(model.classifier.network, k) == v for k, v in widths.items())
    assert (
        result.summary["split"] == "recordings" and model.diagnose(run("inner", 9)).label == "inner"
    )
    assert (model.classifier.trees is not None) == (method == "gcnn")


def test_inspection_points_out_each_flaw():
    signal = np.random.default_rng(0).normal(size=(5000, 5))
    signal[:, 1], signal[:, 2], signal[7:20, 3], signal[:300, 4] = (
        signal[:, 1].clip(-2, 2),
        3,
        np.nan,
        0,
    )
    found = bdx.inspect(bdx.Recording(signal, 100, tuple("abcde"), pauses=(9,)))
    starts = [
        "Channel b is clipped",
        "Channel c is dead",
        "Channel d has gaps",
        "Channel e has a gap",
    ]
    assert len(found["warnings"]) == 5 and "before sample 10" in found["warnings"][4]
    assert all(map(str.startswith, found["warnings"], starts)) and found["rms"][2] == 3


def test_the_rpm_carries_a_model_to_another_speed_and_is_not_needed():
    def at(hz, seed):
        rig = Rig(
            channels=1, shaft_hz=hz, noise=0.3, speed_wander=0.002, teeth=400
        )  # no gear tones
        return [
            replace(simulate(f, 40_000, seed=seed, rig=rig), rpm=60 * hz)
            for f in ("inner", "outer")
        ]

    model = bdx.train(at(20, 0), settings=SMALL | QUICK["auto"])
    # At this speed the outer race strikes as often as the inner race did in training.
    faster = at(20 * 5.4152 / 3.5848, 1)
    assert bdx.evaluate(model, faster)["accuracy"] > 0.8
    told, misled = (model.diagnose(replace(faster[1], rpm=rpm)) for rpm in (faster[1].rpm, 1200))
    assert told.probabilities["outer"] > misled.probabilities["outer"]
    assert bdx.evaluate(model, [replace(r, rpm=None) for r in at(20, 1)])["accuracy"] > 0.9


@pytest.mark.parametrize(("count", "split"), [(1, "blocks"), (3, "recordings")])
def test_healthy_recordings_alone_flag_departures(count, split, tmp_path):
    healthy = [run("healthy", seed, 60_000) for seed in range(count)]
    bdx.train(healthy).save(tmp_path)
    model = bdx.load(tmp_path)
    assert (model.labels, model.summary["split"]) == (("healthy",), split)
    assert not any(model.diagnose(run("healthy", 9, n)).unfamiliar for n in (1024, 4000, 30_000))
    assert all(model.diagnose(run(fault, 9)).unfamiliar for fault in ("inner", "outer", "ball"))
    louder = replace(healthy[0], signal=30 * healthy[0].signal)
    assert model.diagnose(louder).unfamiliar
    with pytest.raises(bdx.BdxError, match="at least two classes"):
        bdx.train(healthy, method="gcnn")


@pytest.mark.parametrize("channels", [1, 16, 256])
def test_the_default_windows_fit_any_number_of_channels(channels):
    signal = np.broadcast_to(np.float32(0), (10**6, channels))
    many = [bdx.Recording(signal, 51_200, ("x",) * channels, str(label)) for label in range(12)]
    window = train.default_window("auto", many)
    assert (window == 32_768) == (channels == 1)
    assert 12 * train.default_count(many, window) * window * channels <= 2**27
