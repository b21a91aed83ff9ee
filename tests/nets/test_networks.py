"""The networks, their layers and their front ends, against exact answers."""

import itertools

import flax.linen as nn
import jax
import numpy as np
import pytest
import scipy.signal

from bdx import methods
from bdx.nets.dbn import RBM
from bdx.nets.layers import BatchNorm
from bdx.pipeline.front_ends import VisibleUnits
from bdx.signal import images
from bdx.training import padding, trainer
from bdx.training.padding import Member
from bdx.training.programs import UNOPTIMISED


def draw(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype("f")


def test_batch_norm_is_flaxs():
    x, ours, stock = 2 + draw(6, 5, 3), BatchNorm(), nn.BatchNorm(False, momentum=0.9)
    got = ours.apply(
        ours.init(jax.random.key(0), x, train=False), x, train=True, mutable="batch_stats"
    )
    want = stock.apply(stock.init(jax.random.key(0), x), x, mutable="batch_stats")
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-5), got, want)


def test_contrastive_divergence_approaches_the_exact_gradient():
    params = {"kernel": 1.5 * draw(4, 3), "bias": draw(3), "visible_bias": draw(4)}
    data = np.array([[1, 1, 0, 0], [0, 0, 1, 1], [1, 0, 1, 0]], "f")
    visible, hidden = (np.array(list(itertools.product((0, 1), repeat=n)), "f") for n in (4, 3))

    def negative_log_likelihood(p):
        def log_weight(v):  # summed over every hidden state, with no use of the free energy
            energy = (
                v @ p["kernel"] @ hidden.T + hidden @ p["bias"] + (v @ p["visible_bias"])[:, None]
            )
            return jax.nn.logsumexp(energy, axis=1)

        return jax.nn.logsumexp(log_weight(visible)) - log_weight(data).mean()

    def estimate(steps):
        def loss(p):
            variables = {"params": p, "constants": {"counted": np.ones(4)}}
            many, rngs = np.tile(data, (20_000, 1)), {"dropout": jax.random.key(0)}
            return RBM(4, 3, steps).apply(variables, many, train=True, rngs=rngs).mean()

        return gradient(loss)

    def gradient(loss):
        leaves = jax.tree.leaves(jax.jit(jax.grad(loss))(params))
        return np.concatenate([np.ravel(leaf) for leaf in leaves])

    exact = gradient(negative_log_likelihood)
    np.testing.assert_allclose(estimate(30), exact, atol=0.01)
    one_step = estimate(1)
    assert one_step @ exact / np.linalg.norm(one_step) / np.linalg.norm(exact) > 0.8  # biased


def test_the_entropy_error_by_hand_and_under_padding():
    family = padding.Family(RBM(5, 4))
    start = {"kernel": np.zeros((2, 3), "f"), "visible_bias": np.log([3, 1], dtype="f")}
    state = trainer.init(
        family, Member(1, {"visible": 2, "hidden": 3}, start=start), family.setup(RBM(5, 4)), (5,)
    )
    error = RBM(5, 4).apply(state.variables, np.array([[1, 0.3, 0, 0, 0]], "f"))
    assert error[0] == pytest.approx(-np.log(0.75) + np.log(2))


def test_visible_units_show_a_tone():
    tone = 5 + np.sin(2 * np.pi * 9 * np.arange(64) / 64, dtype="f")[None, :, None]
    np.testing.assert_allclose(VisibleUnits(spectrum=True)(tone)[0], np.eye(32)[8], atol=1e-5)
    np.testing.assert_allclose(
        VisibleUnits(spectrum=False)(tone)[0], (tone.ravel() - 4) / 2, atol=1e-5
    )


def test_the_stft_is_scipys():
    x = draw(2, 1024, 1)
    options = {"window": "hamming", "nperseg": 120, "noverlap": 60, "detrend": False}
    want = scipy.signal.spectrogram(x[..., 0], mode="magnitude", **options)[2]
    assert want.shape == (2, 61, 16)
    np.testing.assert_allclose(10 ** images.log_stft(x, 120)[:, 0], want.swapaxes(1, 2), atol=1e-4)


@pytest.mark.parametrize(
    ("name", "classes", "low", "high"), [("gcnn", 10, 4826, 4826), ("mlzsl", 24, 877_861, 970_267)]
)
def test_parameter_counts(name, classes, low, high):
    method = methods.get(name)
    shapes = padding.traced_shapes(method.network(classes), (1024, 1), method.front_end())
    assert low <= sum(leaf.size for leaf in jax.tree.leaves(shapes["params"])) <= high


@pytest.mark.parametrize("name", ["gcnn", "ckam", "sadbn", "mlzsl"])
def test_padding_changes_no_output_of_any_search_space(name):
    method = methods.get(name)
    widths = method.space.build().widths
    family = type(method.space)(**dict.fromkeys(widths, (2, 8))).family(3)
    narrower, window = Member(1, dict.fromkeys(widths, 5)), (method.min_window, 2)
    windows = family.front_end(draw(4, *window))
    narrow, padded = (
        jax.jit(net.apply, compiler_options=UNOPTIMISED)(
            trainer.init(family, narrower, family.setup(net), window).variables, windows
        )
        for net in (family.narrow(narrower), family.widest)
    )
    np.testing.assert_allclose(narrow, padded, atol=1e-6)
    assert np.ptp(narrow, axis=0).max() > 1e-5
