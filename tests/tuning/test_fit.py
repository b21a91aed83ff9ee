"""The default search, from recordings to a model."""

import json
import shutil
import signal
from dataclasses import replace

import numpy as np
import pytest

import bdx
from bdx import methods
from bdx.core.settings import override
from bdx.heads.ensemble import Ensemble
from bdx.swarm.rounds import SearchUpdate
from bdx.training.progress import Observer
from bdx.tuning import presets
from bdx.tuning.fit import windowing
from bdx.tuning.fit.candidates import Validation
from bdx.tuning.fit.config import FitConfig, preset
from bdx.tuning.fit.finalists import is_clearly_better

LABELS = "calm", "loud", "outer"


@pytest.fixture
def search(by_level, tiny, tmp_path):
    def search(changes=None, data=by_level, folder="run", **options):
        settings = tiny | (changes or {})
        return bdx.search(data, settings=settings, workdir=tmp_path / folder, **options)

    return search


@pytest.fixture(scope="module")
def later(run_of):
    """New recordings of each label, at speeds between those of the training."""
    return [run_of(label, rpm, seed=1) for rpm in (1580, 1720) for label in LABELS]


def test_the_ensemble_is_kept_where_the_default_is_blind(fitted, later):
    summary = fitted.summary
    assert (summary.kept, summary.validation_split, summary.folds) == ("ensemble", "conditions", 3)
    assert summary.test_accuracy > 0.95 and summary.default_accuracy < 0.85
    low, high = summary.gain_interval
    assert 0 < low < summary.test_accuracy - summary.default_accuracy < high
    assert all(member["level"] > 0 for member in summary.ensemble)
    assert [fitted.model.diagnose(run).label for run in later] == [run.label for run in later]
    assert bdx.evaluate(bdx.load(fitted.workdir / "model"), later).accuracy > 0.95


def test_the_files_agree_with_the_result(fitted):
    summary, history = fitted.summary, fitted.history
    stored = json.loads((fitted.workdir / "result.json").read_text())
    assert stored == json.loads(json.dumps(summary, allow_nan=False))
    assert stored["default_accuracy"] == summary.default_accuracy
    confusion = np.array(summary.confusion)
    assert confusion.trace() / confusion.sum() == summary.test_accuracy
    assert confusion.sum() == summary.windows["test"]
    assert summary.parameters == bdx.load(fitted.workdir / "model").classifier.size

    assert summary.candidates == len(history) == 1 + 6 * 3
    assert (history[0]["network"], history[0].fitness) == ("untuned", summary.default_fitness)
    assert summary.fitness == min(row.fitness for row in history)
    header, *lines = (fitted.workdir / "history.csv").read_text().splitlines()
    assert header.split(",") == list(history[0]) and len(lines) == len(history)
    assert sum(summary.importance.values()) == pytest.approx(1, abs=0.01)
    page = (fitted.workdir / "report.html").read_text()
    assert f"{summary.default_accuracy:.1%}" in page and "Which variables mattered" in page


def test_where_nothing_beats_it_the_model_is_that_of_train(search, by_level, tiny, later):
    # The bursts ignore the level too, and tell less than the default sees.
    result = search({"choices.views": ("bursts",), "swarm.iterations": 1})
    summary = result.summary
    assert (summary.kept, summary.ensemble, summary.gain_interval) == ("untuned", [], [0, 0])
    assert summary.test_accuracy == summary.default_accuracy

    shared = "data.window", "data.windows_per_class", "method.steps", "method.noisy_copies"
    trained = bdx.train(by_level, settings={name: tiny[name] for name in shared})
    temperature = {"temperature": trained.temperature}  # Each is calibrated on its own folds.
    searched = replace(bdx.load(result.workdir / "model"), **temperature)
    for run in later:
        found = searched.diagnose(run).probabilities
        assert found == pytest.approx(trained.diagnose(run).probabilities, abs=0.01)


@pytest.mark.parametrize("method", methods.NAMES)
def test_the_untuned_model_has_the_settings_of_train(method):
    assert preset(method).options == methods.get(method).config


def test_only_a_large_and_steady_gain_is_clear():
    def scored(chances):
        chances = np.array(chances, float)
        return Validation(np.c_[chances, 1 - chances], np.zeros(len(chances), int))

    def beats(challenger, holder):
        return is_clearly_better(scored(challenger), scored(holder), np.arange(4))

    assert beats([0.9] * 4, [0.6] * 4)
    assert not beats([0.61] * 4, [0.6] * 4)  # slight
    assert not beats([1.0] * 4, [0.99] * 4)  # There was nothing to gain.
    assert not beats([1, 1, 0.6, 0.6], [0.2, 1, 0.9, 0.9])  # by one recording alone
    assert not beats([1, 1, 1, 0.49], [0.51] * 4)  # with more errors


def test_the_test_part_changes_no_candidate_and_no_fitness(fitted, search, by_level, tiny):
    config = override(preset(), tiny | {"data.scaling": "centred"})
    split = windowing.plan(config, by_level, seed=0).nested
    changed = [replace(run, signal=run.signal.copy()) for run in by_level]
    for piece, start in split.spans.places[split.tested]:
        noise = np.random.default_rng([piece, start]).normal(scale=2, size=(512, 1))
        changed[piece].signal[start : start + 512] = noise
    result = search(data=changed)
    assert result.summary.test_accuracy < 0.8
    assert result.history == fitted.history
    assert result.summary.ensemble == fitted.summary.ensemble


def test_a_stopped_search_resumes_as_an_unbroken_one(fitted, search):
    first = search({"time_limit_s": 1e-3}).summary
    assert (first.stop_reason, first.kept, first.candidates) == ("time_limit", "untuned", 1)

    def press_ctrl_c(update):
        if isinstance(update, SearchUpdate) and update.progress.iteration == 1 and not pressed:
            pressed.append(signal.SIGINT)
            signal.raise_signal(signal.SIGINT)

    pressed = []
    second = search(observer=Observer(report=press_ctrl_c))
    assert (second.summary.stop_reason, second.summary.iterations) == ("interrupted", 1)
    assert search({"swarm.iterations": 2}).history == fitted.history[: 1 + 6 * 2]
    last = search()
    assert last.history == fitted.history and last.summary.stop_reason == "iterations"
    assert last.summary.confusion == fitted.summary.confusion


def test_a_workdir_refuses_another_search(fitted, search, by_level, tmp_path):
    shutil.copytree(fitted.workdir, tmp_path / "run")
    with pytest.raises(bdx.BdxError, match="ensemble was 3, and is 2"):
        search({"ensemble": 2})
    with pytest.raises(bdx.BdxError, match="the data differs"):
        search(data=[replace(run, rpm=run.rpm + 1) for run in by_level])
    with pytest.raises(bdx.BdxError, match="holds another job"):
        bdx.search(by_level, config="own", workdir=tmp_path / "run")


def test_a_call_chooses_its_search(fitted):
    def chosen(name=None, method=None, settings=(), folder=None):
        config = presets.choose(name, method, settings=settings, folder=folder)
        return isinstance(config, FitConfig), config.method

    assert chosen() == chosen(folder=fitted.workdir) == (True, "auto")
    assert chosen(method="ckam") == (True, "ckam")
    assert chosen(settings=["space.stem_channels"]) == (True, "dscnn")
    assert chosen("own") == chosen("cwru") == (False, "dscnn")


def test_without_the_rpm_the_untuned_model_judges(fitted, later):
    model = fitted.model
    untuned = model.classifier.untuned
    temperature = untuned.temperature * model.temperature_without_rpm
    alone = replace(model, classifier=untuned.classifier, temperature_without_rpm=temperature)
    for run in later:
        found = model.diagnose(replace(run, rpm=None))
        want = alone.diagnose(replace(run, rpm=None)).probabilities
        assert found.rpm_missing and found.probabilities == pytest.approx(want, abs=1e-3)


def test_a_small_model_keeps_to_its_limit_and_trusts_nothing_without_the_rpm(search, by_level):
    two_labels = [run for run in by_level if run.label != "outer"]
    result = search({"max_parameters": 40, "swarm.iterations": 1}, data=two_labels)
    model = bdx.load(result.workdir / "model")
    assert model.classifier.size == result.summary.parameters <= 40
    assert model.classifier.untuned is None
    for run in two_labels:
        assert model.diagnose(run).verdict == run.label
        without = model.diagnose(replace(run, rpm=None))
        assert without.verdict == "unfamiliar" and "rpm" in without.reason


def test_a_search_can_do_without_the_rpm(search, later):
    model = search({"method.use_rpm": False, "swarm.iterations": 1}).model
    assert isinstance(model.classifier, Ensemble) and not model.uses_rpm
    for run in later:
        found = model.diagnose(replace(run, rpm=None))
        assert found.label == run.label and found.probabilities == model.diagnose(run).probabilities


@pytest.mark.parametrize("known", [0, 7])
def test_recordings_may_lack_their_rpm(search, by_level, later, known):
    data = by_level[:known] + [replace(run, rpm=None) for run in by_level[known:]]
    model = search({"swarm.iterations": 1}, data=data).model
    assert model.uses_rpm == bool(known)
    assert [model.diagnose(run).label for run in later] == [run.label for run in later]


def test_the_untuned_model_names_unseen_classes(fitted, later):
    model = bdx.load(fitted.workdir / "model")
    alone = replace(model, classifier=model.classifier.untuned.classifier)
    classes = {"new": {"fault": "outer", "gain": "4"}, "old": {"fault": "healthy", "gain": "4"}}
    for run in later:
        found = model.diagnose(run, classes=classes).probabilities
        assert list(found) == ["new", "old"] and found["new"] != found["old"]
        assert found == pytest.approx(alone.diagnose(run, classes=classes).probabilities, abs=1e-9)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"max_parameters": 8}, "max_parameters is 8, but must be at least 9,"),
        ({"data.window": 64}, "must be from 128"),
        ({"data.window": 2048}, "Class 'calm'.* too short"),
        ({"choices.views": ("channel_phases",)}, "views of a single channel"),
        ({"choices.networks": ()}, "choices.networks"),
        ({"choices.dropout": (0.5, 0.1)}, "choices.dropout"),
    ],
)
def test_what_cannot_work_is_refused_before_any_training(
    search, by_level, settings, message, tmp_path
):
    with pytest.raises(bdx.BdxError, match=message):
        search(settings, data=by_level[:3])
    assert not (tmp_path / "run").exists()


def test_one_label_is_sent_to_train(search, by_level):
    with pytest.raises(bdx.BdxError, match=r"at least two classes.*bdx train"):
        search(data=by_level[::3])


@pytest.mark.parametrize(
    ("method", "settings", "message"),
    [
        ("gcnn", {"method.raw": True}, "method.raw"),
        ("sadbn", {"method.spectrum": False, "choices.front_ends": ("views",)}, "front_ends"),
        ("dscnn", {"data.window": 500}, "window"),
        ("dscnn", {"max_parameters": 100}, "the smallest candidate"),
    ],
)
def test_a_method_refuses_what_it_cannot_search(by_level, method, settings, message, tmp_path):
    with pytest.raises(bdx.BdxError, match=message):
        bdx.search(by_level, method=method, settings=settings, workdir=tmp_path)


@pytest.mark.parametrize(
    ("samples", "each", "windows"),
    [(20_000, 3, [2048, 4096]), (5120, 3, [1024]), (3072, 1, [512]), (1024, 3, [256])],
)
def test_the_windows_suit_the_recordings(run_of, samples, each, windows):
    data = [run_of(label, 1500, seed=n, samples=samples) for label in LABELS for n in range(each)]
    config = override(preset(), {"data.scaling": "centred", "data.windows_per_class": 40})
    plan = windowing.plan(config, data, seed=0)
    assert plan.untuned_window == windows[0] and list(plan.space.view_counts) == windows


def test_the_untuned_training_shows_its_progress_and_ctrl_c_aborts_it(search, request):
    # A shell that starts the tests in the background makes them ignore the signal.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))

    def press_ctrl_c(update):
        stages.append(update.stage)
        signal.raise_signal(signal.SIGINT)

    stages = []
    with pytest.raises(KeyboardInterrupt):
        search(observer=Observer(report=press_ctrl_c))
    assert stages == ["untuned: features"]
