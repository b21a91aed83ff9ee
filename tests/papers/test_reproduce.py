"""The papers' protocols, shortened, on simulated recordings and on CWRU."""

import csv
import json
from dataclasses import replace

import jax
import numpy as np
import pytest

import bdx
from bdx.bench import scoring
from bdx.core.settings import override
from bdx.datasets.simulate import Rig, simulate
from bdx.heads import attributes
from bdx.methods import sadbn
from bdx.papers import ckam, mlzsl, reproduce
from bdx.papers.paper import Experiment
from bdx.pipeline import windows
from bdx.readers.manifest import Inputs
from bdx.training.journal import Journal
from bdx.training.placement import Population

FAULTS, SPEEDS = ("inner", "outer", "chipped_tooth"), (28, 30, 32)
SHORT = {
    "gcnn": {"method.boosting.trials": 2, "runs": 2},
    "ckam": {"method.training.batch_size": 32, "method.training.epochs": 15, "runs": 3},
    "sadbn": {"method.max_width": 20, "method.training.epochs": 40, "runs": 2},
    "dscnn": {
        "method.swarm.size": 2,
        "method.swarm.iterations": 2,
        "method.train.steps": 10,
        "method.train.final_steps": 300,
        "method.space.stem_channels": (4, 8),
        "method.space.block_channels": (5, 12),
        "method.space.learning_rate": (3e-3, 3e-2),
    },
    "mlzsl": {"method.training.batch_size": 16, "method.training.epochs": 5, "runs": 1},
}


def recordings():
    return [
        replace(
            simulate(fault, 30_000, seed=hz, rig=Rig(channels=1, shaft_hz=hz, noise=0.3)),
            condition=str(hz),
        )
        for fault in FAULTS
        for hz in SPEEDS
    ]


def by_speed():
    return [
        replace(r, label=f"{r.label} {r.condition}", attributes={"at": r.condition, "in": r.label})
        for r in recordings()
    ]


def short(name):
    count = 50 if name == "mlzsl" else 150
    sizes = {"data.windows_per_class": count, "data.window": 1024}
    return override(reproduce.preset(name), sizes | SHORT[name])


def read_table(workdir, name):
    text = (workdir / "tables" / f"{name}.csv").read_text("utf-8-sig")
    return list(csv.DictReader(text.splitlines()))


def spy_on_scoring(monkeypatch):
    """Return a list that gains an entry whenever a fit is scored on some windows."""
    scored = []
    probabilities = scoring.probabilities

    def noting_probabilities(fit, part):
        scored.append((fit, hash(np.asarray(part.windows).tobytes())))
        return probabilities(fit, part)

    monkeypatch.setattr(scoring, "probabilities", noting_probabilities)
    return scored


SLOW_PAPERS = [pytest.param(name, marks=pytest.mark.slow) for name in ("ckam", "sadbn", "dscnn")]


@pytest.mark.parametrize("name", ["gcnn", *SLOW_PAPERS])
def test_a_paper_runs_and_resumes(name, tmp_path, monkeypatch):
    scored = spy_on_scoring(monkeypatch)
    summary = reproduce.run(name, short(name), Inputs(recordings()), tmp_path)
    assert len(set(scored)) == len(scored) > 0  # No fit reads the same windows twice.
    assert (tmp_path / "result.json").read_text() == json.dumps(summary, indent=1)
    assert summary.workdir == summary["workdir"] == tmp_path and "workdir" not in summary
    assert summary.metrics == summary["metrics"]
    assert summary["metrics"]["accuracy"] > 0.7 and summary["loads"] == list(SPEEDS)
    assert ("as_published" in summary) == (name == "sadbn")
    if name == "sadbn":  # Its paper's input, the raw window, teaches less than the spectrum.
        assert summary["as_published"]["accuracy"] < summary["metrics"]["accuracy"] - 0.1
    for table in ("beside_the_paper", "comparison"):
        assert ("trimmed mean" in (tmp_path / f"tables/{table}.tex").read_text()) == (
            name == "ckam"
        )
    assert summary["parameters"] == int(read_table(tmp_path, "comparison")[0]["Parameters"])
    assert f"{summary['parameters']:,}" in (tmp_path / "report.html").read_text()
    assert (tmp_path / "report.html").read_text().count("<img") >= 3

    stretches = list(csv.DictReader((tmp_path / "splits.csv").read_text("utf-8-sig").splitlines()))
    tested = [int(row["stop"]) - int(row["start"]) for row in stretches if row["part"] == "test"]
    share = {"gcnn": 0.1, "ckam": 0.1, "sadbn": 0.25, "dscnn": 0.2}[name]
    assert tested == [share * 30_000] * 9 and len(stretches) == 27

    trained = []
    run = Population.run

    def noting_run(population, members, *arguments, **keywords):
        trained.extend(members)
        return run(population, members, *arguments, **keywords)

    monkeypatch.setattr(Population, "run", noting_run)
    (tmp_path / "journal" / f"{'the_winner' if name == 'dscnn' else 'networks'}_1.npz").unlink()
    again = reproduce.run(name, short(name), Inputs(recordings()), tmp_path)
    assert len(trained) == 1 and again["by_run"] == summary["by_run"]
    with pytest.raises(bdx.BdxError, match="protocol was blocked"):
        reproduce.run(name, replace(short(name), protocol="paper"), Inputs(recordings()), tmp_path)
    if name == "gcnn":
        pairs, across = np.array(summary["by_pair"]), ~np.eye(3, dtype=bool)
        want = pairs.diagonal().mean(), pairs[across].mean(), pairs[across].min()
        assert tuple(summary["metrics"].values()) == pytest.approx(want)


@pytest.mark.slow
def test_no_window_of_an_unseen_class_touches_the_model(tmp_path):
    config = replace(short("mlzsl"), as_published=False)
    summary = reproduce.run("mlzsl", config, Inputs(by_speed()), tmp_path)
    [unseen] = summary["unseen"]
    spoilt = [
        replace(r, signal=np.full((9, 1), np.nan), sample_rate_hz=1) if r.label in unseen else r
        for r in by_speed()
    ]
    models = []
    for data, journal in ((by_speed(), Journal(tmp_path / "journal")), (spoilt, Journal())):
        [draw], _, [fit] = mlzsl.train(Experiment(config, data, seed=0, journal=journal, vet=True))
        assert list(draw.unseen) == unseen and len(draw.dataset.classes) == 7
        weights = fit.classifier.variables, fit.classifier.attributes.learners
        models.append((draw.dataset.fingerprint(), weights))
    jax.tree.map(np.testing.assert_array_equal, *models)

    # The figures again, from each unseen window's nearest candidate by name.
    candidates = {
        "unseen_accuracy": draw.unseen,
        "generalized_accuracy": attributes.describe(by_speed()),
    }
    for metric, classes in candidates.items():
        codes, right = attributes.codes(fit.classifier.attributes.groups, classes), []
        for recording in (r for r in by_speed() if r.label in unseen):
            cut = windows.cover([recording], draw.dataset.preprocessing, 50)
            named = np.array(list(classes))[fit.classifier.match(cut, codes).argmax(1)]
            right.extend(named == recording.label)
        assert summary["metrics"][metric] == pytest.approx(np.mean(right))
    assert summary["metrics"]["accuracy"] > 0.8
    assert summary["metrics"]["unseen_accuracy"] > summary["metrics"]["generalized_accuracy"]


def test_no_load_trains_on_samples_that_another_load_is_tested_on():
    first, second, _, *others = recordings()
    # The second file begins with the end of the first, as if one run was cut with an overlap.
    joined = np.concatenate([first.signal[-10_000:], second.signal[:20_000]])
    given = [first, replace(second, signal=joined), *(r for r in others if r.condition != "32")]
    experiment = Experiment(short("gcnn"), given, seed=0, journal=Journal(), vet=True)
    by_load = experiment.cut_by_load((0.7, 0.2, 0.1))
    assert (0, 27_000, 30_000) in by_load["28"].stretches.test
    of_second = [stretch for stretch in by_load["30"].stretches.train if stretch.recording == 1]
    assert of_second == [(1, 0, 7_000), (1, 10_000, 21_000)]


@pytest.mark.parametrize("vet", [False, True])
def test_one_recording_may_serve_every_load(vet):
    first, *_ = recordings()
    given = [replace(r, signal=first.signal) if r.label == "inner" else r for r in recordings()]
    experiment = Experiment(short("gcnn"), given, seed=0, journal=Journal(), vet=vet)
    by_load = experiment.cut_by_load((0.7, 0.2, 0.1))
    for piece, dataset in enumerate(by_load.values()):
        assert dataset.stretches.train[-2] == (piece, 0, 21_000)
    with pytest.raises(bdx.BdxError, match="same signal"):
        experiment._replace(recordings=[*given, first]).cut_by_load((0.7, 0.2, 0.1))


def test_another_loads_test_gets_the_scaling_of_the_load_that_was_trained_on():
    given = [replace(r, signal=r.signal * int(r.condition) ** 3) for r in recordings()]
    experiment = Experiment(short("gcnn"), given, seed=0, journal=Journal())
    source, _, target = experiment.cut_by_load((0.7, 0.2, 0.1)).values()
    np.testing.assert_array_equal(target.test_for(target).windows, target.test.windows)
    louder = target.test_for(source).windows.std() / source.test.windows.std()
    assert louder == pytest.approx((32 / 28) ** 3, rel=0.05)


def test_an_ablation_has_its_own_title_and_published_figures(real_data, tmp_path):
    settings = {"method.softmax": True, "method.training.epochs": 1, "runs": 1}
    settings |= {"data.windows_per_class": 20, "data.loads": (1,)}
    result = bdx.reproduce("gcnn", settings=settings, data_dir=real_data, workdir=tmp_path)
    title = "gcnn, ablated: Softmax kept"
    [row] = read_table(tmp_path, "comparison")
    assert (row["Model"], row["Published: accuracy"]) == (title, "0.9871")
    [row] = read_table(tmp_path, "beside_the_paper")
    assert (float(row[title]), row["Published"]) == (result["metrics"]["accuracy"], "0.9871")
    assert f"<title>{title}</title>" in (tmp_path / "report.html").read_text()
    assert all(title in path.read_text() for path in tmp_path.glob("tables/*.tex"))


def test_the_trimmed_mean_drops_the_best_and_the_worst():
    assert sorted(ckam.trimmed(np.array([0.9, 0.2, 1.0, 0.8]))) == [0, 3]


def test_a_kept_structure_falls_fast_and_steadily():
    assert sadbn.is_kept(np.array([0.8, 0.96, 0.955]), 0.95)
    assert not sadbn.is_kept(np.array([0.8, 0.9, 0.94]), 0.95)
    assert not sadbn.is_kept(np.array([0.9, 0.7, 0.99]), 0.95)


@pytest.mark.slow
def test_sadbn_chooses_a_structure_that_tells_cwru_apart(real_data, tmp_path):
    config = override(reproduce.preset("sadbn"), {"as_published": False, "method.max_width": 60})
    summary = reproduce.run("sadbn", config, Inputs(data_dir=real_data), tmp_path)
    assert summary["metrics"]["accuracy"] > 0.99 and len(summary["structure"]) >= 2


def test_missing_files_are_named_before_any_work(tmp_path):
    (tmp_path / "97.mat").touch()
    with pytest.raises(bdx.BdxError, match=r"105\.mat.*130\.mat.*118\.mat"):
        reproduce.run("sadbn", reproduce.preset("sadbn"), Inputs(None, tmp_path), tmp_path / "work")
    assert not (tmp_path / "work").exists()
