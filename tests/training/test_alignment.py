"""The four objectives of adaptation, against answers that are known."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.spatial.distance import cdist

from bdx.methods import adaptation, own
from bdx.methods.adaptation import AdaptationConfig, Unlabelled
from bdx.methods.recipe import Job, TrainingConfig
from bdx.nets.exposed import CRITIC, Exposed, Exposure
from bdx.training import alignment
from bdx.training.alignment import Paired
from bdx.training.trainer import Examples, Task

RNG = np.random.default_rng(0)
SOURCE, TARGET = RNG.normal(size=(2, 12, 3)).astype(np.float32) * [[[1]], [[2]]]


def test_coral_is_the_papers_formula():
    difference = np.cov(SOURCE.T) - np.cov(TARGET.T)
    assert alignment.coral(SOURCE, TARGET) == pytest.approx((difference**2).sum() / 36, rel=1e-5)
    assert alignment.coral(SOURCE, SOURCE + 5) == pytest.approx(0, abs=1e-9)


def test_mmd_is_the_biased_estimate_under_five_kernels():
    both = np.vstack([SOURCE, TARGET[:7]])
    mean_square = cdist(both, both, "sqeuclidean").mean()

    def mean_kernel(first, second):
        squares = cdist(first, second, "sqeuclidean") / mean_square
        return sum(np.exp(-squares / 2.0**power) for power in range(-2, 3)).mean()

    target = TARGET[:7]
    want = mean_kernel(SOURCE, SOURCE) + mean_kernel(target, target)
    want -= 2 * mean_kernel(SOURCE, target)
    assert alignment.mmd(SOURCE, target) == pytest.approx(want, rel=1e-4)
    assert alignment.mmd(SOURCE, SOURCE[::-1]) == pytest.approx(0, abs=1e-5)


class Small(nn.Module):
    classes: int
    has_norm: bool = False

    @nn.compact
    def __call__(self, windows, *, train):
        levels = windows.mean(1)
        if self.has_norm:
            levels = nn.BatchNorm(use_running_average=not train)(levels)
        features = nn.Dense(2, name="features_of")(levels)
        self.sow("intermediates", "features", features)
        return nn.Dense(self.classes)(features)


def test_danns_features_climb_the_loss_that_its_critic_descends():
    network = Exposed(Small(2), critic_inputs=2)
    windows = np.vstack([SOURCE, TARGET])[:, None].astype(np.float32)
    batch = Paired(windows[:12], np.zeros(12, int), windows[12:])
    params = jax.jit(network.init)(jax.random.key(0), windows)["params"]
    objective = alignment.objective_of("dann", weight=1.0)

    @jax.jit
    def critic_loss(params):
        outputs, _ = network.apply({"params": params}, windows, train=True, mutable="intermediates")
        return objective.losses(outputs._replace(logits=jnp.zeros((24, 2))), batch).mean()

    gradient = jax.jit(jax.grad(critic_loss))(params)

    def change_after_a_step_of(layer):
        moved = jax.tree.map(lambda old, slope: old - 0.5 * slope, params[layer], gradient[layer])
        return critic_loss(params | {layer: moved}) - critic_loss(params)

    assert change_after_a_step_of(CRITIC) < 0 < change_after_a_step_of("features_of")
    undecided = Exposure(jnp.zeros((24, 2)), features=None, critic=jnp.zeros(24))
    assert objective.losses(undecided, batch).mean() == pytest.approx(2 * np.log(2))


def shifted_problem():
    """Both channels tell the class. At the new condition the clearer one misleads."""
    rng = np.random.default_rng(1)
    labels = np.arange(256, dtype=np.int32) % 2
    source, target = (2 * labels - 1)[:, None] + rng.normal(size=(2, 256, 2)) * [0.3, 0.05]
    target[:, 1] = 6 + 8 * rng.normal(size=256)
    source, target = (np.float32(part[:, None]) for part in (source, target))
    task = Task(Examples(source, labels), Examples(source, labels))
    return task, Unlabelled(target, np.full(256, np.nan), np.zeros(256, int)), labels


CONFIG = own.Config(TrainingConfig(epochs=20, batch_size=64, learning_rate=0.03))


@pytest.mark.parametrize("technique", ["coral", "mmd", "dann"])
def test_an_objective_teaches_every_run_to_ignore_what_has_changed(technique):
    task, new, labels = shifted_problem()
    method, job = own.method_for(Small), Job([task], classes=2, runs=2)
    before = method.complete(CONFIG, job)
    how = AdaptationConfig(technique, steps=600, weight=3)
    after = adaptation.adapted(method, CONFIG, job, before, [new], how)
    for old, fit in zip(before, after, strict=True):
        assert np.mean(old.classifier.probabilities(new.inputs).argmax(1) == labels) < 0.8
        assert np.mean(fit.classifier.probabilities(new.inputs).argmax(1) == labels) > 0.9
        assert fit.accuracy[-1] > 0.97 and CRITIC not in fit.classifier.variables["params"]


def test_adabn_takes_the_new_statistics_and_changes_no_weight():
    task, new, _ = shifted_problem()
    method, job = own.method_for(lambda classes: Small(classes, True)), Job([task], classes=2)
    [before] = method.complete(CONFIG, job)
    [after] = adaptation.adapted(method, CONFIG, job, [before], [new], AdaptationConfig("adabn"))
    variables = after.classifier.variables
    jax.tree.map(
        np.testing.assert_array_equal, variables["params"], before.classifier.variables["params"]
    )
    statistics = variables["batch_stats"]["BatchNorm_0"]
    np.testing.assert_allclose(statistics["mean"], new.inputs.mean((0, 1)), atol=0.15)
    np.testing.assert_allclose(statistics["var"], new.inputs.var((0, 1)), rtol=0.05)
