"""The comparison networks, against known figures."""

from functools import partial

import jax
import numpy as np
import pytest

from bdx.nets import extractors
from bdx.nets.comparison import MultilayerPerceptron, NarrowKernelCNN, Recurrent, WideKernelCNN
from bdx.nets.dbn import RBM
from bdx.training import boltzmann, padding
from bdx.training.programs import UNOPTIMISED
from bdx.training.schedule import Schedule


@pytest.mark.parametrize(
    ("body", "features", "known"),
    [(extractors.ResNet50, 2048, 25_557_032), (extractors.VGG16, 4096, 138_357_544)],
)
def test_the_image_networks_have_their_known_sizes_on_imagenet(body, features, known):
    image = jax.ShapeDtypeStruct((224, 224, 1, 3), np.float32)
    output, shapes = jax.eval_shape(
        lambda x: body().init_with_output(jax.random.key(0), x, train=False), image
    )
    assert output.shape == (1, features)
    assert padding.count(shapes["params"]) + 1000 * (features + 1) == known


@pytest.mark.parametrize(
    ("network", "known"),
    [
        (WideKernelCNN(10), 54_510),
        (MultilayerPerceptron(10, (1024, 256)), 2049 * 1024 + 1025 * 256 + 257 * 10),
        (Recurrent(10, 256, (128, 64)), 4 * 128 * 385 + 4 * 64 * 193 + 65 * 10),
        (NarrowKernelCNN(10), 32 + 400 + 1568 + 6208 + 8193 * 1600 + 1601 * 512 + 513 * 10),
    ],
)
def test_the_networks_on_2048_samples_have_their_known_sizes(network, known):
    assert padding.count(padding.traced_shapes(network, (2048, 1))["params"]) == known


@pytest.mark.parametrize(("size", "stride", "side"), [(7, 2, 12), (3, 1, 8), (3, 1, 4), (1, 2, 6)])
def test_the_extractors_convolution_is_xlas(size, stride, side):
    x = np.random.default_rng(0).normal(size=(side, side, 2, 3)).astype("f")
    run = partial(extractors.Conv(5, size, stride, False).init_with_output, train=False)
    found, variables = jax.jit(run, compiler_options=UNOPTIMISED)(jax.random.key(1), x)
    options = (stride,) * 2, [(size // 2,) * 2] * 2
    want = jax.lax.conv_general_dilated(
        x, variables["params"]["kernel"], *options, dimension_numbers=("HWNC", "HWIO", "HWNC")
    )
    np.testing.assert_allclose(found, want, atol=5e-4)


def test_a_gaussian_rbms_free_energy_is_that_of_summing_out_the_hidden_units():
    rng, machine = np.random.default_rng(0), RBM(3, 2, gaussian=True)
    kernel, bias, centre, units = (rng.normal(size=shape) for shape in ((3, 2), 2, 3, (5, 3)))
    params = {"kernel": kernel, "bias": bias, "visible_bias": centre}
    variables = {"params": params, "constants": {"counted": np.ones(3)}}
    hidden = np.array(list(np.ndindex(2, 2)))
    energy = ((units - centre) ** 2).sum(1, keepdims=True) / 2 - (units @ kernel + bias) @ hidden.T
    want = -np.log(np.exp(-energy).sum(1)) - centre @ centre / 2
    np.testing.assert_allclose(
        machine.apply(variables, units, method="free_energy"), want, atol=1e-5
    )


def test_a_gaussian_rbm_learns_to_reconstruct_two_clusters():
    rng = np.random.default_rng(0)
    units = (
        rng.choice([-1, 1], (256, 1)) * rng.choice([-1, 1], 16) + rng.normal(0, 0.1, (256, 16))
    ).astype("f")
    [[layer]] = boltzmann.pretrain(
        [boltzmann.Stack(units, [8], 0)], 3e-3, Schedule(600, 1), gaussian=True
    )
    assert layer.errors[-1] < 0.2 * (units**2).sum() / 2
