import json
import re
import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import bdx
from bdx.cli import search as command
from bdx.core import files, settings
from bdx.datasets.simulate import Rig, simulate
from bdx.training.trainer import Examples
from bdx.tuning import config, final, last_training, workdir

SEARCHED = ("iteration", "stem_channels", "block_channels", "learning_rate")


@pytest.fixture(scope="module")
def result(manifest, small, tmp_path_factory):
    folder = tmp_path_factory.mktemp("search")
    return bdx.search(manifest, config="own", settings=small, workdir=folder, seed=np.int64(0))


@pytest.fixture
def copy(result, tmp_path):
    return shutil.copytree(result.workdir, tmp_path / "copy")


def easy_recordings(labels):
    """Three recordings of noise, which the levels of their two channels tell apart."""
    rng = np.random.default_rng(0)
    return [
        bdx.Recording(rng.normal(0, levels, (20_000, 2)), 100.0, ("a", "b"), label)
        for levels, label in zip([(0.1, 1), (1, 0.1), (2, 2)], labels, strict=True)
    ]


def test_the_outputs_agree_with_each_other(result):
    summary, history = json.loads((result.workdir / "result.json").read_text()), result.history
    best = min((row for row in history if not row["pruned"]), key=lambda row: row["fitness"])
    assert summary["best"] == {name: best[name] for name in SEARCHED[1:]}
    assert summary["fitness"] == best["fitness"]
    assert summary["candidates"] == len(history) == 30
    assert summary["train_steps"] == sum(row["train_steps"] for row in history)
    assert (summary["input_shape"], summary["classes"]) == ([16, 16, 2], 3)
    assert summary["test_accuracy"] == np.trace(summary["confusion"]) / 60 > 0.4
    page = (result.workdir / "report.html").read_text()
    assert re.findall(r'(?:src|href)="(.{5})', page) == ["data:"] * 5


def test_the_typed_results_are_what_the_files_hold(result):
    assert json.dumps(result.summary, indent=1) == (result.workdir / "result.json").read_text()
    assert result.summary.test_accuracy == result.summary["test_accuracy"]
    header, first_line, *_ = (result.workdir / "history.csv").read_text().splitlines()
    columns = [*SEARCHED, "fitness", "train_steps", "pruned", "reused", "diverged"]
    row = result.history[0]
    assert header.split(",") == list(row) == columns
    assert json.loads(f"[{first_line}]") == list(json.loads(json.dumps(row)).values())
    assert row.widths == {name: row[name] for name in ("stem_channels", "block_channels")}
    assert row != replace(row, widths=row.widths | {"stem_channels": 99})


def test_the_command_ends_with_what_was_found_and_where_to_look(result, capsys):
    command.show(result)
    first, best, _, kept, accuracy, model, report = capsys.readouterr().out.splitlines()
    assert first == "Tuned and trained a dscnn network that tells 3 classes apart."
    assert best.startswith(f"Best: stem_channels {result.summary.best['stem_channels']}, ")
    assert kept.startswith(f"Kept: the {result.summary.kept}")
    assert accuracy == f"Test accuracy: {result.summary.test_accuracy:.2%} of 60 windows"
    assert model == f"Model: {result.workdir / 'model'}"
    assert report == f"Report: {result.workdir / 'report.html'}"


def test_the_untuned_network_replaces_a_winner_that_learns_nothing(small, tmp_path):
    settings = small | {"space.learning_rate": (1e-9, 1e-9), "swarm.iterations": 1}
    summary = bdx.search(
        easy_recordings("abc"), config="own", settings=settings, workdir=tmp_path
    ).summary
    network = bdx.load(tmp_path / "model").classifier.network
    assert summary.kept == "untuned" and summary.best["learning_rate"] == 1e-9
    assert (network.stem_channels, network.block_channels) == (24, 46)
    assert summary.test_accuracy == summary.default_accuracy == 1
    assert "The untuned network was kept, not the winner." in " ".join(summary.notes)
    assert "The untuned network was kept" in (tmp_path / "report.html").read_text()


def test_a_better_winner_is_kept_and_alone_trains_on_all_recordings(small, tmp_path, monkeypatch):
    trained = []
    train = last_training.train

    def recorded(population, members, *others):
        fits = train(population, members, *others)
        trained.extend((member.learning_rate, member.task) for member in members)
        return fits

    monkeypatch.setattr(last_training, "train", recorded)
    monkeypatch.setattr(final, "train", recorded)
    recordings = [
        simulate(fault, 8000, seed=seed, rig=Rig(channels=2))
        for fault in ("healthy", "inner", "worn_gear")
        for seed in range(3)
    ]
    settings = small | {"space.learning_rate": (0.01, 0.01), "swarm.iterations": 1}
    settings |= {"method.training.learning_rate": 1e-9}
    found = bdx.search(recordings, config="own", settings=settings, workdir=tmp_path)
    summary = found.summary
    assert sorted(trained) == [(1e-9, 0), (0.01, 0), (0.01, 1)]
    assert summary.kept == "winner" and summary.default_accuracy < 0.5 < summary.test_accuracy
    assert found.model.classifier.network.stem_channels == summary.best["stem_channels"]


def test_a_network_is_validated_by_its_errors_and_then_by_its_loss():
    def validated(*of_truth):
        rows = np.array([[share, 1 - share] for share in of_truth])
        fit = SimpleNamespace(classifier=SimpleNamespace(probabilities=lambda inputs: inputs))
        return final.validate(fit, Examples(rows, np.zeros(len(rows), int)))

    assert validated(0.25, 1.0) == pytest.approx((1, np.log(2)))
    assert validated(0.9, 0.9) < validated(0.6, 0.6) < validated(0.49, 1.0)


def test_pruning_visits_the_same_candidates(result, manifest, small, tmp_path):
    full = bdx.search(
        manifest, config="own", settings=small | {"swarm.prune": False}, workdir=tmp_path
    )
    assert result.summary["train_steps"] < full.summary["train_steps"] == 30 * 40
    for pruned, whole in zip(result.history, full.history, strict=True):
        assert [pruned[name] for name in SEARCHED] == [whole[name] for name in SEARCHED]
        assert pruned["fitness"] <= whole["fitness"]
        assert pruned["pruned"] or pruned["fitness"] == whole["fitness"]
    assert result.summary["confusion"] == full.summary["confusion"]


@pytest.mark.slow
def test_a_time_limit_ends_with_a_model_and_can_be_lifted(result, manifest, small, tmp_path):
    cut = bdx.search(
        manifest, config="own", settings=small | {"time_limit_s": 1e-3}, workdir=tmp_path
    )
    assert cut.summary["stop_reason"] == "time_limit" and len(cut.history) < 30
    assert bdx.load(tmp_path / "model").labels == cut.model.labels
    fewer = bdx.search(
        manifest, config="own", settings=small | {"swarm.iterations": 2}, workdir=tmp_path
    )
    assert fewer.history == result.history[:12]
    assert (
        bdx.search(manifest, config="own", settings=small, workdir=tmp_path).history
        == result.history
    )


def test_another_search_is_refused_and_nothing_is_lost(manifest, small, copy):
    before = (copy / "result.json").read_bytes()
    with pytest.raises(bdx.BdxError, match=r"train\.steps was 40, and is 45"):
        bdx.search(manifest, config="own", settings=small | {"train.steps": 45}, workdir=copy)
    with pytest.raises(bdx.BdxError, match="the data differs"):
        bdx.search(manifest, config="own", settings=small, workdir=copy, channels=["2", "1"])
    (copy / "workdir.json").unlink()
    with pytest.raises(bdx.BdxError, match="would be overwritten"):
        bdx.search(manifest, config="own", settings=small, workdir=copy)
    assert (copy / "result.json").read_bytes() == before


def test_a_search_resumes_with_a_last_training_of_another_length(result, manifest, small, copy):
    shorter = small | {"train.final_steps": 10}
    again = bdx.search(manifest, config="own", settings=shorter, workdir=copy)
    assert again.history == result.history and again.summary.config["train.final_steps"] == 10


def test_a_workdir_takes_one_search_at_a_time(tmp_path):
    with workdir.claim(tmp_path, {}), pytest.raises(bdx.BdxError, match="is running"):
        workdir.claim(tmp_path, {}).__enter__()


def test_easy_data_stops_at_zero_and_labels_stay_text(small, tmp_path):
    recordings = easy_recordings(["<script>alert(1)</script>", r"_$\frac$", "齿轮"])
    settings = small | {"train.checkpoints": 1, "train.steps": 100}
    easy = bdx.search(recordings, config="own", settings=settings, workdir=tmp_path)
    assert easy.summary["fitness"] == 0 and len(easy.history) <= 6
    notes = " ".join(easy.summary["notes"])
    assert "too easy to rank" in notes and "Amplitude alone classifies 100%" in notes
    page = (tmp_path / "report.html").read_text()
    assert "<script>" not in page and "&lt;script&gt;" in page and "齿轮" in page


def test_if_every_candidate_diverges_no_model_is_left(manifest, small, tmp_path):
    settings = small | {"space.learning_rate": (1e29, 1e30), "swarm.iterations": 1}
    with pytest.raises(bdx.BdxError, match="diverged"):
        bdx.search(manifest, config="own", settings=settings, workdir=tmp_path)
    assert not (tmp_path / "model").exists()


def test_the_saved_model_diagnoses_a_new_recording(result):
    recording = simulate("inner", 20_000, seed=7, rig=Rig(channels=2))
    diagnosis = bdx.load(result.workdir / "model").diagnose(recording)
    assert diagnosis == result.model.diagnose(recording)
    assert diagnosis.label == "inner" and sum(diagnosis.probabilities.values()) == pytest.approx(1)
    with pytest.raises(bdx.BdxError, match="too low"):
        result.model.diagnose(replace(recording, sample_rate_hz=1000))


def test_a_failed_save_keeps_the_old_model(result, copy, monkeypatch):
    write = files.write_atomically

    def disk_fills_up(target, content):
        if "model.json" in target.name:
            raise OSError("No space left on device")
        write(target, content)

    monkeypatch.setattr(files, "write_atomically", disk_fills_up)
    changed = replace(result.model.classifier, variables={"params": {"w": np.ones(2)}})
    other = replace(result.model, labels=("a", "b", "c"), classifier=changed)
    for folder in (copy / "model", copy / "new"):
        with pytest.raises(OSError, match="No space"):
            other.save(folder, overwrite=True)
    assert bdx.load(copy / "model").labels == result.model.labels
    assert not list(copy.glob("*new*"))
    with pytest.raises(bdx.BdxError, match="no model"):
        result.model.save(copy)


@pytest.mark.parametrize(
    ("pattern", "old", "new", "message"),
    [
        ("model.json", b'"format_version": ', b'"format_version": 99', "newer bdx"),
        ("model.json", b'"stem_channels": ', b'"stem_channels": 1', "do not fit"),
        ("model.json", b"{", b"[", "damaged"),
        ("weights-*", b"NUMPY", b"numpy", "damaged"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(copy, pattern, old, new, message):
    [path] = (copy / "model").glob(pattern)
    path.write_bytes(path.read_bytes().replace(old, new))
    with pytest.raises(bdx.BdxError, match=message):
        bdx.load(copy / "model")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("swarm.size", 0),
        ("swarm.size", "four"),
        ("swarm.sise", 4),
        ("swarm.optimizer", "annealing"),
        ("swarm.pso.inertia", float("nan")),
        ("train.steps", -1),
        ("train.checkpoints", 301),
        ("time_limit_s", float("nan")),
        ("data.cwru_loads", (1, 1)),
        ("space.stem_channels", (64, 8)),
        ("space.stem_channels", (8.5, 16)),
        ("space.learning_rate", (0, 1)),
    ],
)
def test_a_nonsense_setting_is_named(name, value):
    with pytest.raises(bdx.BdxError, match=name):
        settings.override(config.preset("cwru"), {name: value})


@pytest.mark.slow
def test_the_cwru_preset_learns_the_real_recordings(real_data, tmp_path):
    settings = {"swarm.size": 2, "swarm.iterations": 1, "space.learning_rate": (2e-3, 8e-3)}
    # These widths share one compiled program with the untuned network.
    settings |= {"space.stem_channels": (17, 24), "space.block_channels": (33, 46)}
    settings |= {"train.steps": 100}
    settings |= {"train.final_steps": 900}
    summary = bdx.search(
        config="cwru", settings=settings, data_dir=real_data, workdir=tmp_path
    ).summary
    assert (summary["classes"], summary["fitness_windows"]) == (10, 320)
    assert summary["test_accuracy"] > 0.98


def test_a_window_that_the_method_cannot_take_is_refused_before_any_reading():
    with pytest.raises(bdx.BdxError, match=r"data\.window"):
        bdx.search("nowhere.csv", config="own", settings={"data.window": 1000})
