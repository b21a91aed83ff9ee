import numpy as np
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import check_estimator

from bdx.datasets.simulate import Rig, simulate
from bdx.sklearn import FaultClassifier

QUICK = {"steps": 500, "noisy_copies": 1}
GCNN = {"boosting.trials": 1, "boosting.rounds": 20, "training.epochs": 10}


@pytest.mark.parametrize(("method", "settings"), [("auto", QUICK), ("gcnn", GCNN)])
@pytest.mark.slow
def test_the_estimator_checks_pass(method, settings):
    results = check_estimator(FaultClassifier(method, settings), on_fail=None, on_skip=None)
    assert len(results) > 40
    assert not {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}


def test_windows_come_as_window_channel_time():
    faults, rig = ("healthy", "inner"), Rig(channels=2, noise=0.3)
    signals = [simulate(fault, 60 * 512, seed=0, rig=rig).signal for fault in faults]
    X, y = np.concatenate(signals).reshape(-1, 512, 2).swapaxes(1, 2), np.repeat(faults, 60)
    assert cross_val_score(FaultClassifier(settings=QUICK), X, y, cv=2).min() > 0.9
    with pytest.raises(ValueError, match="Cut them alike"):
        FaultClassifier(settings=QUICK).fit(X[::2], y[::2]).predict(X[:, :, :256])


def test_probabilities_sum_to_one_in_double_precision():
    X, y = np.random.default_rng(0).normal(size=(60, 256)), np.arange(60) % 3
    settings = {"steps": np.int64(500), "noisy_copies": np.int32(1)}
    probabilities = FaultClassifier(settings=settings).fit(X, y).predict_proba(X)
    assert probabilities.dtype == np.float64
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, rtol=0, atol=1e-14)
