"""Whole benchmarks, on tones that are quick to learn."""

import csv
import json
import runpy
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import bdx
from bdx.bench.tasks import TASKS
from bdx.cli import benchmark as command
from bdx.training.placement import Population
from bdx.training.progress import CancelledError, Observer

CYCLES = {"healthy": 0.03, "inner": 0.15, "outer": 0.36}
SMALL = {"window": 256, "windows_per_class": 32, "snr_db": (-30.0, 10.0), "shots": (2,)}
RIDGE = make_pipeline(FunctionTransformer(lambda X: np.abs(np.fft.rfft(X))), RidgeClassifier())


class Linear(nn.Module):
    classes: int
    power: int = 1

    @nn.compact
    def __call__(self, windows, *, train=False):
        spectra = jnp.abs(jnp.fft.rfft(windows[..., 0])) ** self.power
        return nn.Dense(self.classes, kernel_init=nn.initializers.normal(0.01))(spectra / 16)


def tones(samples=6000):
    rng = np.random.default_rng(0)
    recordings = []
    for label, cycles in CYCLES.items():
        for unit in "ab":
            for load, rpm in (("light", 900), ("heavy", 1500)):
                tone = np.sin(2 * np.pi * cycles * np.arange(samples))[:, None]
                signal = (tone + rng.normal(0, 0.5, (samples, 2))).astype(np.float32)
                facts = {"condition": load, "unit": label + unit, "rpm": rpm}
                recordings.append(bdx.Recording(signal, 1000, ("x", "y"), label, **facts))
    return recordings


def benchmark(workdir, methods, settings=(), **keywords):
    settings = SMALL | dict(settings)
    return bdx.benchmark(tones(), methods=methods, settings=settings, workdir=workdir, **keywords)


def timeless(runs):
    return [replace(run, seconds=0) for run in runs]


def read_csv(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


@pytest.fixture
def populations(monkeypatch):
    """The seeds of the members of each population that trains."""
    trained = []
    run = Population.run

    def noting_run(population, members, *arguments, **keywords):
        trained.append([member.seed for member in members])
        return run(population, members, *arguments, **keywords)

    monkeypatch.setattr(Population, "run", noting_run)
    return trained


@pytest.fixture(scope="module")
def listed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tones")
    rows = ["path,label,sample_rate_hz,condition"]
    for number, recording in enumerate(tones(samples=12_000)):
        np.save(folder / str(number), recording.signal[:, :1])
        rows.append(f"{number}.npy,{recording.label},1000,{recording.condition}")
    (folder / "manifest.csv").write_text("\n".join(rows))
    return folder / "manifest.csv"


def test_every_task_gets_its_runs_and_its_tables(tmp_path):
    guess = DummyClassifier(strategy="constant", constant=1)
    result = benchmark(tmp_path, {"ridge <&_": RIDGE, "guess": guess}, seeds=2)
    assert json.loads((tmp_path / "result.json").read_text()) == json.loads(json.dumps(result))
    assert len(result.runs) == len(read_csv(tmp_path / "runs.csv")) == 2 * 2 * 10
    assert {"method", "task", "fold", "seed", "accuracy", "seconds"} <= set(result.runs[0])
    for task in TASKS:
        ridge, guessed = (result.standing(name, task) for name in result.methods)
        assert guessed.accuracy == pytest.approx(1 / 3, abs=0.02)
        assert (guessed.false_alarm_rate, guessed.miss_rate, guessed.best) == (1, 0, ridge.method)
        if task != "noise":
            assert (ridge.accuracy, ridge.false_alarm_rate) == (1, 0) and guessed.p_value < 0.05
    noisy = result.standing("ridge <&_", "noise").by_fold
    assert noisy["white at -30 dB"] < 0.7 < noisy["white at 10 dB"]

    _, row = read_csv(tmp_path / "tables" / "unseen_unit.csv")
    guessed = result.standing("guess", "unit")
    found = [float(row[key]) for key in ("Accuracy", "p", "95% interval: low", "False alarms")]
    assert found == [guessed.accuracy, guessed.p_value, guessed.interval[0], 1]
    latex = (tmp_path / "tables" / "unseen_unit.tex").read_text()
    assert r"ridge \textless{}\&\_ & 2 & \textbf{100.00\% $\pm$ 0.00}" in latex
    assert "<td>ridge &lt;&amp;_</td><td><b>100.00%" in (tmp_path / "report.html").read_text()


def test_seeds_and_folds_train_once_as_one_population_and_later_ones_join(tmp_path, populations):
    tasks = ["blocks", "noise", "condition"]
    whole = benchmark(tmp_path / "whole", [Linear, RIDGE], tasks=tasks, seeds=2)
    assert populations == [[0, 0, 0, 1, 1, 1]]  # Noise needs no model of its own.
    assert whole.standing("Linear", "condition").accuracy > 0.9

    populations.clear()
    benchmark(tmp_path, [Linear], tasks=tasks[:2], seeds=1)
    benchmark(tmp_path, [Linear], tasks=tasks, seeds=2)
    joined = benchmark(tmp_path, [RIDGE], tasks=tasks, seeds=2)
    assert populations == [[0], [0, 0, 1, 1, 1]]
    assert timeless(joined.runs) == timeless(whole.runs)
    assert timeless(joined.table) == timeless(whole.table)
    assert read_csv(tmp_path / "splits.csv") == read_csv(tmp_path / "whole" / "splits.csv")


def test_a_stopped_population_keeps_its_finished_networks(tmp_path, populations):
    run = partial(benchmark, methods=[Linear], tasks=["blocks"], settings={"placement.width": 1})
    whole = run(tmp_path / "whole", seeds=8)
    folder = tmp_path / "stopped"
    observer = Observer(should_stop=lambda: any(folder.rglob("networks_0.npz")))
    with pytest.raises(CancelledError):
        run(folder, seeds=8, observer=observer)
    kept = len(list(folder.rglob("networks_*.npz")))
    assert timeless(run(folder, seeds=8).runs) == timeless(whole.runs)
    assert kept >= 1 and len(populations[-1]) == 8 - kept


def test_a_row_trains_anew_only_if_its_code_or_settings_change(tmp_path, populations):
    for maker, changes, trains in (
        (Linear, {}, True),
        (partial(Linear, power=1), {}, False),
        (partial(Linear, power=2), {}, True),
        (Linear, {"mine.training.epochs": 3}, True),
        (Linear, {}, False),
    ):
        populations.clear()
        result = benchmark(tmp_path, {"mine": maker}, changes, tasks=["blocks"], seeds=1)
        assert len(result.runs) == 1 and bool(populations) == trains
    with pytest.raises(bdx.BdxError, match="windows_per_class was 32"):
        benchmark(tmp_path, [RIDGE], {"windows_per_class": 40})


class OnCases(ClassifierMixin, BaseEstimator):
    """Takes `[case, channel, time]`, as aeon's classifiers do, and notes what it is given."""

    given = []  # noqa: RUF012

    def __init__(self, random_state=None):
        self.random_state = random_state

    def fit(self, X, y):
        self.given.append((X.shape, self.random_state))
        return self

    def predict(self, X):
        peaks = np.abs(np.fft.rfft(X[:, 1, :])).argmax(1) / X.shape[2]
        return np.abs(peaks[:, None] - list(CYCLES.values())).argmin(1)


def test_an_estimator_gets_cases_if_it_takes_them_and_else_flat_windows(tmp_path):
    result = benchmark(tmp_path, [OnCases(), RIDGE], tasks=["blocks"], seed=4, seeds=2)
    assert OnCases.given == [((96, 2, 256), 4), ((96, 2, 256), 5)]
    assert [run.chosen["layout"] for run in result.runs] == ["cases", "cases", "flat", "flat"]
    assert {run.accuracy for run in result.runs} == {1}


@pytest.mark.slow
def test_no_run_of_a_built_in_method_depends_on_the_others_in_its_population(tmp_path):
    settings = {"auto.steps": 20, "auto.noisy_copies": 1, "gcnn.training.epochs": 2}
    settings |= {"gcnn.boosting.rounds": 3, "sadbn.max_width": 20, "sadbn.max_depth": 2}
    settings |= {"sadbn.width_step": 10}
    run = partial(benchmark, methods="auto,gcnn,sadbn", settings=settings | {"snr_db": (-12.0,)})
    together = run(tmp_path / "together", tasks=["condition", "noise"], seeds=2)
    alone = run(tmp_path / "alone", tasks=["noise"], seed=1, seeds=1)
    same = [one for one in together.runs if (one.task, one.seed) == ("noise", 1)]
    assert timeless(alone.runs) == timeless(same) and min(one.accuracy for one in same) < 1


@pytest.mark.slow
def test_auto_trains_without_the_rpm_only_if_a_recording_lacks_it(tmp_path, populations):
    settings = SMALL | {"auto.steps": 20, "auto.noisy_copies": 1}
    run = partial(bdx.benchmark, methods="auto", tasks="blocks", seeds=1, settings=settings)
    first, *others = tones()
    run([first, *others], workdir=tmp_path / "all")
    run([replace(first, rpm=None), *others], workdir=tmp_path / "most")
    assert populations == [[0], [0, 0]]


def test_adaptations_are_rows_that_start_from_one_model_for_each_source(tmp_path, populations):
    rows = {"mine": Linear, "guess": DummyClassifier()}
    keywords = {"tasks": "adapt,condition", "adaptation": "match,none,mmd", "seeds": 1}
    at_one_speed = [replace(tone, rpm=900) for tone in tones()]  # since the tones do not move
    settings = SMALL | {"adaptation_steps": 5}
    result = bdx.benchmark(
        at_one_speed, methods=rows, settings=settings, workdir=tmp_path, **keywords
    )
    accuracy = {one.method: one.accuracy for one in result.table if one.task == "adapt"}
    assert list(accuracy) == ["mine", "mine+mmd", "mine+none", "guess", "guess+match"]
    assert accuracy["guess"] < 0.4 and accuracy["guess+match"] > 0.9 < accuracy["mine+mmd"]
    assert populations == [[0, 0], [0, 0]]  # the two sources, and then the two pairs under mmd
    assert "needs a network" in result.left_out["guess+mmd"]


def test_the_command_takes_a_file_and_leaves_out_what_the_data_lacks(listed, tmp_path, capsys):
    (tmp_path / "mine.py").write_text("from sklearn.dummy import DummyClassifier as Guess")
    flags = [f"--data={listed}", f"--workdir={tmp_path}", "--seeds=1", "--window=256", "--json"]
    flags += [f"--methods={tmp_path}/mine.py:Guess", "--config.Guess.window=128"]
    command.run([*flags, "--config.windows_per_class=20", f"--logdir={tmp_path}/logs"], started=0)
    result = json.loads(capsys.readouterr().out)
    assert list(result["left_out"]) == ["unit"] and result["methods"]["Guess"]["window"] == 128
    assert {run["task"] for run in result["runs"]} == set(TASKS) - {"unit"}
    [events] = (tmp_path / "logs").iterdir()
    assert b"Guess/test/accuracy/condition_heavy_to_light" in events.read_bytes()


GUESS = """
from sklearn.dummy import DummyClassifier
from neighbour_of_guess import np

class Base(DummyClassifier):
    def predict_proba(self, X):
        return np.eye(3)[[{label}] * len(X)]

class Guess(Base):
    pass
"""


def test_an_estimator_in_a_file_runs_anew_once_the_file_is_edited(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "neighbour_of_guess.py").write_text("import numpy as np")
    for label, false_alarm_rate in (("0", 0), ("1 + 1", 1)):
        (tmp_path / "guess.py").write_text(GUESS.format(label=label))
        result = benchmark(tmp_path, f"{tmp_path}/guess.py:Guess", tasks="blocks", seeds=1)
        assert [run.false_alarm_rate for run in result.runs] == [false_alarm_rate]


def test_a_row_that_failed_is_in_no_table(tmp_path):
    with pytest.raises(bdx.BdxError, match="broken: its estimator cannot be fitted"):
        benchmark(tmp_path, {"broken": DummyClassifier(strategy="constant")}, tasks="blocks")
    result = benchmark(tmp_path, {"guess": DummyClassifier()}, tasks="blocks", seeds=1)
    assert list(result.methods) == ["guess"]
    assert "broken" not in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"tasks": ["unit"]}, "--tasks=unit: .*unit column"),
        ({"tasks": ["nose"]}, "Did you mean noise"),
        ({"methods": ["gcn"]}, "Did you mean gcnn"),
        ({"methods": ["gcnn", "gcnn"]}, "gcnn is taken"),
        ({"methods": "gone.py:Net"}, "no file gone.py"),
        ({"methods": "sklearn.svm:SVR"}, "SVR is not a classifier"),
        ({"methods": "sklearn.pipeline:Pipeline"}, "Pipeline has no defaults"),
        ({"methods": [Linear(3)]}, "Give the class Linear"),
        ({"methods": [nn.Dense]}, "Dense cannot be trained"),
        ({"methods": [RIDGE], "tasks": "adapt", "adaptation": "dann"}, "needs a network"),
        ({"methods": "gcnn", "settings": {"gcnn.window": 4096}}, "stretches of 2048"),
        ({"methods": "dscnn", "window": 500}, "dscnn: .*square"),
        ({"settings": {"gcnn.epochs": 1}}, "no setting gcnn.epochs"),
        ({"healthy": "fine"}, "--healthy is 'fine'"),
        ({"seeds": 0}, "--seeds is 0"),
        ({"dataset": "cwru"}, "either"),
    ],
)
def test_a_mistake_is_named_before_any_work(keywords, message, listed, tmp_path):
    with pytest.raises(bdx.BdxError, match=message):
        bdx.benchmark(listed, workdir=tmp_path / "work", **keywords)
    assert not (tmp_path / "work").exists()


@pytest.mark.slow
def test_the_example_goes_from_a_module_to_a_latex_table(listed, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["latex_table.py", str(listed), str(tmp_path)])
    names = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "latex_table.py"))
    printed = capsys.readouterr().out
    assert names["mine"].accuracy > 0.9 and r"\begin{tabular}" in printed
    assert all(f"\n{row} & 3 & " in printed for row in ("mine", "gcnn", "trees"))
