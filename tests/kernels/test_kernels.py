"""Each fast kernel against its plain form in `jax.lax` or Flax, with the gradients of both."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from bdx.kernels import (
    conv1d,
    conv2d,
    conv_unit,
    fusion,
    masks,
    pooling,
    precision,
    products,
    selection,
    winograd,
)
from bdx.kernels.depthwise import depthwise
from bdx.kernels.norm import Norm, batch_norm

from .plain_forms import draw, plain_conv_1d, plain_conv_2d, plain_norm, plain_pool_2d


def assert_same(fast, plain, *inputs, tolerance=1e-5, compute_type=precision.FLOAT32):
    """Compare the values, both as inference and as training computes them, and the gradients.

    The tolerance is relative to each array's largest value, or to 1. Return the largest error.
    """

    def results(function, *inputs):
        outputs, pull_back = jax.vjp(function, *inputs)
        gradients = pull_back(jax.tree.map(lambda array: draw(*array.shape, seed=9), outputs))
        return jax.tree.leaves((function(*inputs), outputs, gradients))

    with precision.computing_in(compute_type):
        found = jax.jit(partial(results, fast))(*inputs)
    wanted = jax.jit(partial(results, plain))(*inputs)
    # As JAX's arrays, each new shape would compile every operation of the comparison.
    pairs = zip(*jax.device_get((found, wanted)), strict=True)
    errors = [abs(one - other).max() / max(1, abs(other).max()) for one, other in pairs]
    assert [one.shape for one in found] == [other.shape for other in wanted]
    assert np.max(errors) <= tolerance
    return np.max(errors)


def some_norm(seed=0):
    """Negative scales are the hard case for a kernel that pools first."""
    return Norm(
        scale=np.float32([1.2, -0.7, 0.5, -1.0]),
        bias=draw(4, seed=seed),
        mean=draw(4, seed=seed + 1),
        var=1 + draw(4, seed=seed + 2) ** 2,
    )


@pytest.mark.parametrize(("width", "stride"), [(1, 2), (3, 1), (3, 2), (7, 2)])
def test_convolution_along_time(width, stride):
    assert_same(
        partial(conv1d.convolve, stride=stride),
        partial(plain_conv_1d, stride=stride, padding=(width // 2, width // 2)),
        draw(2, 12, 3),
        draw(width, 3, 5),
    )


@pytest.mark.parametrize(("width", "stride", "outputs"), [(64, 8, 16), (128, 15, 8), (9, 4, 40)])
def test_wide_convolution(width, stride, outputs):
    assert_same(
        partial(conv1d.wide_convolve, stride=stride, length=11),
        lambda x, kernel: plain_conv_1d(x, kernel, stride, (0, 0))[:, :11],
        draw(2, 300, 2),
        draw(width, 2, outputs),
    )


@pytest.mark.parametrize("rows", [768, 640, 600])  # blocks of 256, blocks of 128, and none
def test_a_long_sum_gives_the_weights_gradient(rows):
    fast = partial(products.linear, rounds=False)
    assert_same(fast, jnp.matmul, draw(2, rows, 3), draw(2, 3, 5))


@pytest.mark.parametrize("kernel", [(3, 3), (1, 3), (3, 1), (1, 1)])
@pytest.mark.parametrize(
    ("size", "inputs"), [((8, 8), 13), ((5, 10), 13), ((1, 2), 13), ((5, 6), 4)]
)
def test_winograd_is_a_convolution(kernel, size, inputs):
    assert_same(
        winograd.convolve,
        plain_conv_2d,
        draw(*size, 3, inputs),
        draw(*kernel, inputs, 5),
        tolerance=2e-4,
    )


@pytest.mark.parametrize(("size", "channels"), [((16, 16), 13), ((9, 10), 128)])
def test_winograd_on_several_tiles(size, channels):
    x, kernel = draw(*size, 2, channels), draw(3, 3, channels, channels)
    assert_same(winograd.convolve, plain_conv_2d, x, kernel, tolerance=2e-4)


@pytest.mark.parametrize(
    ("fast", "plain", "shapes"),
    [
        (winograd.convolve, plain_conv_2d, [(8, 8, 2, 128), (3, 3, 128, 130)]),
        (conv2d.pointwise, jnp.matmul, [(4, 4, 2, 96), (96, 100)]),
        (
            lambda x, kernel: conv2d.halving(x, [kernel]),
            lambda x, kernel: [plain_conv_2d(x, kernel, stride=2)],
            [(6, 4, 2, 3), (3, 3, 3, 5)],
        ),
    ],
)
def test_bfloat16_rounds_large_products_and_stays_close(fast, plain, shapes):
    inputs = [draw(*shape) for shape in shapes]
    error = assert_same(fast, plain, *inputs, tolerance=0.04, compute_type=precision.BFLOAT16)
    assert error > 5e-4


def test_rounding_is_to_the_nearest_bfloat16():
    values = np.concatenate([draw(1000) * 1e3, np.float32([0, np.inf, -np.inf, np.nan])])
    with precision.computing_in(precision.BFLOAT16):
        found = precision.rounded(values).astype(np.float32)
    np.testing.assert_array_equal(found, values.astype(jnp.bfloat16).astype(np.float32))


@pytest.mark.parametrize(("size", "stride", "side"), [(7, 2, 12), (3, 1, 8), (3, 1, 4), (1, 2, 6)])
def test_square_convolution(size, stride, side):
    assert_same(
        partial(conv2d.convolve, stride=stride),
        partial(plain_conv_2d, stride=stride),
        draw(side, side, 2, 3),
        draw(size, size, 3, 5),
        tolerance=2e-4,
    )


@pytest.mark.parametrize("stride", [1, 2])
def test_pointwise_convolution(stride):
    assert_same(
        partial(conv2d.pointwise, stride=stride),
        lambda x, kernel: plain_conv_2d(x, kernel[None, None], stride),
        draw(6, 4, 2, 3),
        draw(3, 5),
    )


def test_halving_convolutions():
    assert_same(
        conv2d.halving,
        lambda x, kernels: [plain_conv_2d(x, kernel, stride=2) for kernel in kernels],
        draw(6, 4, 2, 3),
        [draw(3, 3, 3, 5), draw(3, 3, 3, 2)],
    )


def test_depthwise_convolution():
    assert_same(depthwise, partial(plain_conv_2d, groups=4), draw(6, 4, 2, 4), draw(3, 3, 1, 4))


@pytest.mark.parametrize("size", [2, 4])
def test_pooling_along_time(size):
    assert_same(
        partial(pooling.max_pool_1d, size=size),
        lambda x: nn.max_pool(x, (size,), (size,)),
        draw(3, 8, 5),
    )


def test_pooling_before_the_bias_and_relu():
    assert_same(
        partial(pooling.relu_max_pool_1d, size=4),
        lambda x, bias: nn.max_pool(nn.relu(x + bias), (4,), (4,)),
        draw(3, 8, 5) - 1,
        draw(5),
    )


@pytest.mark.parametrize("size", [2, 3])
def test_pooling_of_images(size):
    assert_same(
        partial(pooling.max_pool_2d, size=size), partial(plain_pool_2d, size=size), draw(6, 4, 2, 3)
    )


def test_pooling_sends_the_gradient_to_the_maximum():
    x = np.array([[1, -2, -1, 0], [7, 3, -5, -3]], np.float32)[..., None, None]
    np.testing.assert_allclose(pooling.max_pool_2d(x).ravel(), [7, 0], atol=1e-5)
    gradient = jax.grad(lambda x: pooling.max_pool_2d(x).sum())(x)
    assert gradient.squeeze().tolist() == [[0, 0, 0, 1], [1, 0, 0, 0]]


@pytest.mark.parametrize("level", [0.0, 2.5, -2.5])
def test_a_tie_gets_the_gradient_once(level):
    assert (
        jax.grad(lambda x: pooling.max_pool_2d(x).sum())(jnp.full((2, 2, 1, 1), level)).sum() == 1
    )


def test_relu():
    assert_same(fusion.relu, lambda x: jax.lax.max(x, 0.0), draw(4, 5))


@pytest.mark.parametrize("train", [True, False])
def test_batch_norm(train):
    assert_same(
        partial(batch_norm, train=train),
        partial(plain_norm, train=train),
        2 + draw(6, 5, 4),
        some_norm(),
    )


@pytest.mark.parametrize(
    ("inputs", "pools", "train"),
    [
        (1, [True], True),
        (1, [True], False),
        (3, [True], True),
        (3, [True], False),
        (5, [True, False], True),
        (5, [True, False], False),
    ],
)
def test_convolution_norm_relu_and_pooling_as_one(inputs, pools, train):
    def fast(x, kernels, norms):
        return conv_unit.apply(x, list(map(conv_unit.Unit, kernels, norms, pools)), train=train)

    def plain(x, kernels, norms):
        results = []
        for kernel, norm, pool in zip(kernels, norms, pools, strict=True):
            output, updated = plain_norm(plain_conv_2d(x, kernel), norm, train)
            output = nn.relu(output)
            results.append((plain_pool_2d(output) if pool else output, updated))
        return results

    kernels = [draw(3, 3, inputs, 4, seed=seed) for seed in range(len(pools))]
    norms = [some_norm(seed) for seed in range(len(pools))]
    assert_same(fast, plain, 0.3 + draw(4, 6, 2, inputs), kernels, norms, tolerance=5e-5)


def test_selection_is_a_softmax_across_the_branches():
    def plain(branches, summary, maps):
        weights = nn.softmax(summary @ maps, axis=0)
        return (weights[:, :, None] * branches).sum(0)

    assert_same(selection.select, plain, draw(2, 3, 6, 4), draw(3, 5), draw(2, 5, 4))


def test_masks_are_fair_independent_and_nested():
    mask, other_seed = (
        np.asarray(masks.bernoulli(jax.random.key(seed), 0.2, (400, 500))) for seed in (0, 1)
    )
    assert mask.mean() == pytest.approx(0.2, abs=0.004)
    for other in (other_seed, np.roll(mask, 1, 0), np.roll(mask, 1, 1)):
        assert (mask & other).mean() == pytest.approx(0.04, abs=0.002)
    np.testing.assert_array_equal(masks.bernoulli(jax.random.key(0), 0.2, (400, 7)), mask[:, :7])
