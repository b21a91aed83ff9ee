"""The folds of each task, and the windows that are cut from them."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

import bdx
from bdx.bench import cutting, tasks
from bdx.bench.config import BenchConfig
from bdx.bench.study import prepare
from bdx.bench.tasks import TASKS
from bdx.core.errors import BdxError

LABELS = ("healthy", "inner", "outer")
WINDOW = 64


def plant(samples=3000):
    """Three units of each class under two loads. No two samples have the same value."""
    rng = np.random.default_rng(0)
    facts = list(itertools.product(LABELS, "abc", ("light", "heavy")))
    values = rng.permutation(len(facts) * samples).astype(np.float32).reshape(len(facts), -1, 1)
    return [
        bdx.Recording(signal, 1000, ("x",), label, condition=load, unit=f"{label} {unit}")
        for signal, (label, unit, load) in zip(values, facts, strict=True)
    ]


def overlapping():
    """As `plant`, but some files repeat samples of another load, unit or even class."""
    recordings = plant()
    for copy, original in ((1, 0), (9, 6), (12, 4)):
        signal = recordings[copy].signal.copy()
        signal[:1200] = recordings[original].signal[1500:2700]
        recordings[copy] = replace(recordings[copy], signal=signal)
    return recordings


def study_of(recordings, **settings):
    return prepare(recordings, BenchConfig(window=WINDOW, windows_per_class=20, **settings))


def values_in(study, stretches):
    recordings = study.pieces.recordings
    return {x for piece, a, b in stretches for x in recordings[piece].signal[a:b, 0].tolist()}


def facts_of(study, stretches, name):
    return {getattr(study.pieces.recordings[stretch.recording], name) for stretch in stretches}


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("data", [plant, overlapping, lambda: plant(samples=150)])
def test_no_test_sample_is_learnt_from_and_each_seed_has_its_own_split(task, data):
    study = study_of(data(), shots=(1, 2))
    by_seed = [TASKS[task].draw(study, seed) for seed in range(3)]
    for fold in itertools.chain(*by_seed):
        seen = values_in(study, fold.train + fold.validation + fold.unlabelled)
        assert fold.test and not seen & values_in(study, fold.test)
        assert facts_of(study, fold.train, "label") == set(LABELS)
        if task != "few_shot":
            assert not values_in(study, fold.train) & values_in(study, fold.validation)
    assert len({folds[0].train for folds in by_seed}) == 3
    assert TASKS[task].draw(study, 1) == by_seed[1]


def test_whole_units_are_held_out_and_each_is_tested_once():
    study = study_of(plant())
    tested = []
    for fold in tasks.unit(study, seed=0):
        units = facts_of(study, fold.test, "unit")
        assert not units & facts_of(study, fold.train + fold.validation, "unit")
        tested += units
    assert len(tested) == len(set(tested)) == 9


def test_a_source_has_one_training_for_all_its_targets():
    recordings = [replace(one, condition=one.unit[-1]) for one in plant()]
    study = study_of(recordings)
    folds = tasks.condition(study, seed=0)
    assert [fold.name for fold in folds][:3] == ["a to b", "a to c", "b to a"]
    assert len(folds) == 6 and len({fold.train for fold in folds}) == 3
    for fold in folds:
        assert facts_of(study, fold.train + fold.validation, "condition") == {fold.name[0]}
        assert facts_of(study, fold.test, "condition") == {fold.name[-1]}


def test_conditions_that_lack_a_class_are_left_out_one_at_a_time():
    recordings = [replace(one, condition=one.unit[-1]) for one in plant()]
    study = study_of([one for one in recordings if one.unit not in ("inner a", "inner b")])
    assert [fold.name for fold in tasks.condition(study, 0)] == ["others to a", "others to b"]


def test_speeds_stand_for_conditions():
    rpm = {"light": 900, "heavy": 1500}
    study = study_of([replace(one, condition=None, rpm=rpm[one.condition]) for one in plant()])
    assert tasks.condition(study, 0)[0].name == "900 rpm to 1500 rpm"


@pytest.mark.parametrize(
    ("task", "change", "reason"),
    [
        ("unit", lambda one: {"unit": None}, "unit column"),
        ("unit", lambda one: {"unit": one.label}, "only one unit"),
        ("condition", lambda one: {"condition": "one"}, "two operating conditions"),
        ("adapt", lambda one: {"condition": one.label}, "every label"),
        ("few_shot", lambda one: {"signal": one.signal[:70]}, r"only \d separate examples"),
    ],
)
def test_a_task_that_the_data_cannot_support_says_why(task, change, reason):
    with pytest.raises(BdxError, match=reason):
        TASKS[task].draw(study_of([replace(one, **change(one)) for one in plant()]), 0)


def test_few_examples_are_all_that_a_model_sees():
    study = study_of(plant(), shots=(1, 4))
    for shots, fold in zip((1, 4), tasks.few_shot(study, 0), strict=True):
        assert len(values_in(study, fold.train + fold.validation)) == shots * WINDOW * len(LABELS)


def test_the_scaling_comes_from_the_training_windows_alone():
    louder = [
        replace(one, signal=10 * one.signal) if one.condition == "light" else one for one in plant()
    ]
    trained = []
    for recordings in (plant(), louder):
        study = study_of(recordings)
        fold = tasks.condition(study, 0)[0]
        trained.append(cutting.training(study, fold, window=WINDOW, seed=0))
    assert fold.name == "heavy to light"
    np.testing.assert_array_equal(trained[0].train.windows, trained[1].train.windows)
    test = cutting.scored(study, fold, trained[1].preprocessing, seed=0)
    assert test.windows.std() == pytest.approx(10, rel=0.05)


def test_noise_has_its_level_and_is_the_same_under_any_window():
    study = study_of(plant(), snr_db=(6.0,), scaling="dataset")
    [clean], [noisy] = tasks.blocks(study, 0), tasks.noise(study, 0)
    steps = cutting.training(study, clean, window=WINDOW, seed=0).preprocessing
    plain, loud = (cutting.scored(study, fold, steps, seed=0).windows for fold in (clean, noisy))
    assert (loud - plain).std() / plain.std() == pytest.approx(0.5, rel=0.05)
    halves = cutting.scored(study, noisy, replace(steps, window=WINDOW // 2), seed=0).windows
    np.testing.assert_array_equal(halves[:2].reshape(WINDOW, 1), loud[0])


def test_unlabelled_windows_carry_no_label_and_can_be_mostly_healthy():
    study = study_of(plant(), healthy_share=0.9)
    fold = tasks.adapt(study, 0)[0]
    steps = cutting.training(study, fold, window=WINDOW, seed=0).preprocessing
    part = cutting.unlabelled(study, fold, steps, seed=0)
    truth = [study.pieces.recordings[piece].label for piece in part.places[:, 0]]
    assert not part.labels.any() and truth != sorted(truth)
    assert truth.count("healthy") == 0.9 * len(truth)
