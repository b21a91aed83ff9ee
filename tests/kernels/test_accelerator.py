"""The kernels' forms for an accelerator, run on the CPU against `jax.lax`, with their gradients."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from bdx.kernels import backend, conv1d, conv2d, conv_unit, pooling, precision
from bdx.kernels.depthwise import depthwise
from bdx.kernels.norm import Norm
from bdx.nets.ckam import SelectiveKernelResNet
from bdx.nets.dscnn import DualScaleCNN
from bdx.nets.gcnn import GlobalPoolCNN
from bdx.nets.rdscnn import SeparableResNet

from .plain_forms import draw, plain_conv_1d, plain_conv_2d, plain_norm, plain_pool_2d


def with_gradients(function, *inputs):
    outputs, pull_back = jax.vjp(function, *inputs)
    gradients = pull_back(jax.tree.map(lambda array: draw(*array.shape, seed=9), outputs))
    return jax.tree.leaves((outputs, gradients))


def assert_same(fast, plain, *inputs, compute_type=precision.FLOAT32, in_axes=None):
    """Compare values and gradients, within a share of the largest that suits the compute type."""

    def results(function):
        function = partial(with_gradients, function)
        return jax.jit(jax.vmap(function, in_axes) if in_axes else function)(*inputs)

    with backend.forms(accelerator=True), precision.computing_in(compute_type):
        found = results(fast)
    share = 1e-5 if compute_type == precision.FLOAT32 else 2e-2
    for one, other in zip(found, results(plain), strict=True):
        assert one.dtype == np.float32
        np.testing.assert_allclose(one, other, atol=share * np.abs(other).max())


# The kernel, its plain form, and the shapes of the input and the weights.
CONVOLUTIONS = {
    "along time": (
        partial(conv1d.convolve, stride=2),
        partial(plain_conv_1d, stride=2, padding=(3, 3)),
        [(2, 12, 3), (7, 3, 5)],
    ),
    "wide, past the end": (
        partial(conv1d.wide_convolve, stride=3, length=7),
        partial(plain_conv_1d, stride=3, padding=(0, 2)),
        [(2, 24, 2), (8, 2, 3)],
    ),
    "wide, short of the end": (
        partial(conv1d.wide_convolve, stride=4, length=3),
        lambda x, kernel: plain_conv_1d(x, kernel, stride=4, padding=(0, 0))[:, :3],
        [(2, 30, 1), (8, 1, 8)],
    ),
    "square": (conv2d.convolve, plain_conv_2d, [(4, 6, 2, 9), (3, 3, 9, 5)]),
    "pointwise": (
        partial(conv2d.pointwise, stride=2),
        lambda x, kernel: plain_conv_2d(x, kernel[None, None], stride=2),
        [(4, 6, 2, 3), (3, 5)],
    ),
    "halving": (
        lambda x, kernel: conv2d.halving(x, [kernel, kernel[..., :2]]),
        lambda x, kernel: [plain_conv_2d(x, one, stride=2) for one in (kernel, kernel[..., :2])],
        [(4, 6, 2, 3), (3, 3, 3, 5)],
    ),
    "depthwise": (depthwise, partial(plain_conv_2d, groups=4), [(4, 6, 2, 4), (3, 3, 1, 4)]),
}


@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_convolutions_of_several_members(name):
    fast, plain, shapes = CONVOLUTIONS[name]
    assert_same(fast, plain, *(draw(3, *shape) for shape in shapes), in_axes=(0, 0))


@pytest.mark.parametrize(
    ("in_axes", "compute_type"),
    [(None, precision.BFLOAT16), ((None, 0), precision.FLOAT32), ((0, None), precision.FLOAT32)],
)
def test_one_member_and_members_that_share_an_operand(in_axes, compute_type):
    fast, plain, shapes = CONVOLUTIONS["square"]
    inputs = [
        draw(*shape) if axis is None else draw(3, *shape)
        for shape, axis in zip(shapes, in_axes or (None, None), strict=True)
    ]
    assert_same(fast, plain, *inputs, in_axes=in_axes, compute_type=compute_type)


@pytest.mark.parametrize("size", [2, 3])
def test_pooling_of_images(size):
    fast, plain = (partial(pool, size=size) for pool in (pooling.max_pool_2d, plain_pool_2d))
    assert_same(fast, plain, draw(6, 4, 2, 3) - 1)


def test_pooling_along_time():
    plain = partial(nn.max_pool, window_shape=(4,), strides=(4,))
    assert_same(partial(pooling.max_pool_1d, size=4), plain, draw(3, 8, 5))


def test_pooling_sends_a_ties_gradient_once_and_keeps_a_nan():
    x = np.float32([1, 3, 3.001, 2, 1, np.nan, 5, 2]).reshape(1, 8, 1)
    with backend.forms(accelerator=True), precision.computing_in(precision.BFLOAT16):
        pooled, gradient = jax.jit(partial(with_gradients, partial(pooling.max_pool_1d, size=4)))(x)
    np.testing.assert_array_equal(pooled.ravel(), [3, np.nan])
    assert np.flatnonzero(gradient).tolist() == [1, 5]


@pytest.mark.parametrize("train", [True, False])
def test_convolution_norm_relu_and_pooling(train):
    pools = True, False

    def fast(x, kernels, norm):
        units = [conv_unit.Unit(kernels[index], norm, pool) for index, pool in enumerate(pools)]
        return conv_unit.apply(x, units, train=train)

    def plain(x, kernels, norm):
        results = []
        for kernel, pool in zip(kernels, pools, strict=True):
            output, updated = plain_norm(plain_conv_2d(x, kernel), norm, train)
            output = plain_pool_2d(nn.relu(output)) if pool else nn.relu(output)
            results.append((output, updated))
        return results

    norm = Norm(np.float32([1.2, -0.7]), draw(2), mean=draw(2, seed=1), var=np.float32([1, 3]))
    assert_same(fast, plain, 0.3 + draw(4, 6, 2, 3), draw(2, 1, 3, 3, 2), norm)


def equations(jaxpr):
    for equation in jaxpr.eqns:
        yield equation
        for inner in jax.extend.core.jaxprs_in_params(equation.params):
            yield from equations(inner)


@pytest.mark.parametrize(
    ("network", "shape"),
    [
        (DualScaleCNN(3), (8, 8, 1)),
        (GlobalPoolCNN(3, input_dropout=0), (256, 1)),
        (SelectiveKernelResNet(3), (512, 1)),
        (SeparableResNet(3), (16, 16, 3)),
    ],
)
def test_a_network_convolves_in_bfloat16_without_barriers(network, shape):
    inputs = jnp.zeros((2, *shape))
    with backend.forms(accelerator=True), precision.computing_in(precision.BFLOAT16):
        traced = jax.make_jaxpr(network.init_with_output)(jax.random.key(0), inputs)
    types = {}
    for equation in equations(traced.jaxpr):
        types.setdefault(equation.primitive.name, set()).add(str(equation.outvars[0].aval.dtype))
    assert types["conv_general_dilated"] == {"bfloat16"}
    assert "optimization_barrier" not in types
    assert {str(output.dtype) for output in traced.out_avals} == {"float32"}


def test_the_forms_follow_the_backend_and_are_traced_apart(monkeypatch):
    convolve = jax.jit(conv2d.convolve)

    def is_xlas_own():
        return "convolution" in convolve.lower(draw(4, 4, 1, 2), draw(3, 3, 2, 2)).as_text()

    assert not is_xlas_own()
    with backend.forms(accelerator=True):
        assert is_xlas_own()
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    assert backend.is_accelerator()


def test_the_gradient_of_members_kernels_is_one_that_cudnn_knows():
    gradient = jax.vmap(jax.grad(lambda kernel, x: conv2d.convolve(x, kernel).sum()))
    with backend.forms(accelerator=True):
        lowered = jax.jit(gradient).lower(draw(3, 3, 3, 8, 8), draw(3, 4, 4, 2, 8))
    assert "batch_group_count = 3" in lowered.as_text()
