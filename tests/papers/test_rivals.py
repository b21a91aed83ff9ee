"""The comparison models' parts, against known figures."""

import numpy as np
import pytest

from bdx.papers.rivals import svm, zero_shot
from bdx.training.trainer import Examples, Task


def test_the_autoencoders_weights_are_where_its_gradient_vanishes():
    rng = np.random.default_rng(0)
    x, s = rng.normal(size=(50, 6)), rng.integers(0, 2, (50, 3))
    w = zero_shot.encoder(x, s, 2.0)
    np.testing.assert_allclose(-(x - s @ w.T).T @ s + 2 * x.T @ (x @ w - s), 0, atol=1e-4)


def test_attribute_prediction_weighs_by_the_prior():
    head = zero_shot.Head({"a": ["yes"]}, lambda x: x, 0, prior=np.array([0.8]))
    odds = (0.6 / 0.8) / (0.4 / 0.2)
    [chances] = head.match(np.array([[0.6]]), np.array([[1.0], [0.0]]))
    assert chances[0] == pytest.approx(odds / (1 + odds))


def test_the_swarm_finds_an_svm_for_a_checkerboard_and_keeps_a_published_one_that_ties():
    points = np.random.default_rng(0).uniform(-2, 2, (2, 400, 2))
    task = Task(*(Examples(x, (np.floor(x).sum(1) % 2).astype(int)) for x in points))
    poor = {"C": 2, "gamma": 0.02}
    assert svm.fit(poor, task.train).score(*task.held_out) < 0.65
    assert (
        svm.fit(svm.tune(task, rounds=5, seed=0, published=poor), task.train).score(*task.held_out)
        > 0.8
    )
    easy = Task(*(Examples(x + 9 * (x[:, :1] > 0), x[:, 0] > 0) for x in points))
    assert svm.tune(easy, rounds=2, seed=0, published=poor) == poor
