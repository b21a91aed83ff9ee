import numpy as np
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import check_estimator

from bdx.datasets.simulate import Rig, simulate
from bdx.sklearn import FaultClassifier

QUICK = {"steps": 500, "noisy_copies": 1}
GCNN = {"boosting.trials": 1, "boosting.rounds": 20, "training.epochs": 10}


@pytest.mark.parametrize(("method", "settings"), [("auto", QUICK), ("gcnn", GCNN)])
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
