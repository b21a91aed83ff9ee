import numpy as np
import pytest
import scipy.stats
from sklearn import metrics as reference

from bdx import BdxError, Recording
from bdx.core import metrics
from bdx.heads import attributes, boosting, calibration, learners, trees
from bdx.training.trainer import Examples

CLASSES = {
    "healthy": {"place": "", "load": "0"},
    "inner 0": {"place": "inner", "load": "0"},
    "outer 1": {"place": "outer", "load": "1"},
}


def blobs(seed, classes):
    rng = np.random.default_rng(seed)
    labels = np.arange(600) % classes
    return Examples((rng.normal(size=(600, 6)) + 2 * np.eye(6)[labels]).astype("f"), labels)


@pytest.mark.parametrize(("classes", "leaves"), [(2, 2), (4, 20)])
def test_the_arrays_predict_as_lightgbm_does(classes, leaves):
    model = boosting.booster(
        boosting.BoostingConfig(20), {"num_leaves": leaves}, blobs(0, classes), 0
    )
    assert "[data_sample_strategy: goss]" in model.model_to_string()
    converted, rows = trees.from_lightgbm(model.dump_model()), blobs(1, classes).inputs
    np.testing.assert_allclose(converted.probabilities(rows), model.predict(rows), atol=1e-9)
    assert converted.fits(6, classes) and not converted.fits(1, classes)


def test_tuning_beats_its_own_first_guess_and_repeats():
    train, held_out = blobs(0, 3), blobs(1, 3)

    def loss(trials):
        config = boosting.BoostingConfig(10, trials)
        fitted = boosting.fit(config, boosting.tune(config, train, held_out, 0), train, 0)
        return reference.log_loss(held_out.labels, fitted.probabilities(held_out.inputs))

    assert loss(10) == loss(10) < loss(1)


def test_codes_by_hand():
    groups = attributes.groups_of(CLASSES)
    assert groups == {"place": ["inner", "outer"], "load": ["0", "1"]}
    want = [[0, 0, 1, 0], [1, 0, 1, 0], [0, 1, 0, 1]]
    assert attributes.codes(groups, CLASSES).tolist() == want


def test_the_nearest_code_wins(monkeypatch):
    predicted = [np.array([[0.1, 0.0], [0.8, 0.2]]), np.array([[0.9, 0.1], [0.3, 0.7]])]
    monkeypatch.setattr(learners.Attributes, "predict", lambda self, features: predicted)
    head = learners.Attributes(attributes.groups_of(CLASSES), [])
    candidates = CLASSES | {"unseen": {"place": "INNER", "load": "1"}}
    assert head.match(None, attributes.codes(head.groups, candidates)).argmax(1).tolist() == [0, 3]


@pytest.mark.parametrize(
    ("candidate", "message"),
    [
        ({"place": "cage", "load": "0"}, "no training class had"),
        ({"place": "inner"}, "lacks the column attr_load"),
        ({"place": "inner", "load": "0"}, "the same attributes"),
    ],
)
def test_a_candidate_that_cannot_be_named_is_refused(candidate, message):
    with pytest.raises(BdxError, match=message):
        attributes.codes(attributes.groups_of(CLASSES), CLASSES | {"new": candidate})


def test_one_label_has_one_description():
    both = [Recording(np.ones((1, 1)), 1, ("x",), "a", attributes={"load": v}) for v in "01"]
    with pytest.raises(BdxError, match="attributes differ"):
        attributes.describe(both)


def test_metrics_are_scikit_learns():
    rng = np.random.default_rng(0)
    true = rng.choice(3, 200, p=[0.7, 0.2, 0.1])
    predicted = np.where(rng.random(200) < 0.7, true, rng.choice(4, 200))
    got = metrics.summarize(metrics.confusion(true, predicted, 5), "abcde")
    assert got["kappa"] == pytest.approx(reference.cohen_kappa_score(true, predicted))
    assert got["macro_f1"] == pytest.approx(reference.f1_score(true, predicted, average="macro"))
    recall = reference.recall_score(true, predicted, labels=[1], average="macro")
    assert got["per_class"]["b"]["recall"] == pytest.approx(recall)


def test_the_temperature_undoes_overconfidence():
    rng = np.random.default_rng(0)
    logits = 2 * rng.normal(size=(20_000, 3))
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(1)
    assert calibration.temperature(4 * logits, labels, 20_000) == pytest.approx(4, rel=0.1)
    errors = []
    for chances in map(calibration.softmax, (logits, 4 * logits)):
        tallies = [calibration.tally(chances[labels == true])[true] for true in range(3)]
        errors.append(calibration.expected_error(np.sum(tallies, 0), 20_000))
    assert errors[0] < 0.015 < 0.1 < errors[1]


def test_few_right_answers_earn_no_certainty():
    logits = np.tile([30.0, 0], (8, 1))
    chances = calibration.softmax(logits / calibration.temperature(logits, np.zeros(8, int), 8))
    assert chances[0, 0] == pytest.approx(1 - 0.5 / 9, abs=0.02)


def test_the_interval_is_wilsons_for_independent_windows():
    right = np.arange(100) < 90
    want = scipy.stats.binomtest(90, 100).proportion_ci(method="wilson")
    assert metrics.interval(right, independent=100) == pytest.approx(tuple(want))
    # Ten copies of each window add no knowledge.
    assert metrics.interval(right.repeat(10), independent=100) == pytest.approx(tuple(want))


def test_the_interval_covers_the_truth_when_whole_folds_fail_together():
    rng, folds, covered = np.random.default_rng(0), np.arange(5).repeat(400), []
    for _ in range(300):
        right = rng.random(2000) < rng.beta(8, 2, 5)[folds]
        low, high = metrics.interval(right, independent=2000, clusterings=[folds])
        covered.append(low <= 0.8 <= high)
    assert 0.9 < np.mean(covered) < 0.995
