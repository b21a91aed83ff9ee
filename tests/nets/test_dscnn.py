from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from bdx.nets.dscnn import DualScaleCNN
from bdx.training.programs import UNOPTIMISED


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def value_and_gradients(function, *arguments):
    @partial(jax.jit, compiler_options=UNOPTIMISED)  # It runs only once.
    def run(*arguments):
        value, back = jax.vjp(function, *arguments)
        return value, back(normal(*value.shape, seed=9))

    return jax.tree.leaves(run(*arguments))


def textbook(variables, windows, train):
    """The paper's network from stock layers, in their usual order."""
    params, stats = variables["params"], {}

    def unit(name, x):
        kernel, layout = params[name]["kernel"], ("NHWC", "HWIO", "NHWC")
        x = jax.lax.conv_general_dilated(x, kernel, (1, 1), "SAME", dimension_numbers=layout)
        layer = {"params": params[name], "batch_stats": variables["batch_stats"][name]}
        x, new = nn.BatchNorm(not train, momentum=0.9).apply(layer, x, mutable="batch_stats")
        stats[name] = new["batch_stats"]
        return nn.relu(x)

    def pool(x):
        return nn.max_pool(x, (2, 2), (2, 2))

    x = pool(unit("stem", windows.reshape(len(windows), 16, 16, -1)))
    x = pool(jnp.concatenate([unit("fine", x), unit("wide2", unit("wide1", x))], -1))
    x = jnp.concatenate([unit("point", x), unit("column", unit("row", x))], -1).mean((1, 2))
    head = params["head"]["kernel"]
    return x @ jnp.concatenate([head[::2], head[1::2]]) + params["head"]["bias"], stats


@pytest.mark.parametrize(("channels", "train"), [(3, True), (3, False), (9, True)])
def test_the_network_equals_the_textbook_one(channels, train):
    network, windows = DualScaleCNN(4, 5, 7), normal(6, 16, 16, channels) + 0.3
    like = jax.eval_shape(network.init, jax.random.key(0), windows)
    # Random scales are negative half the time, which is the hard case for pooling first.
    rng = np.random.default_rng(0)
    params = jax.tree.map(lambda x: 0.5 * rng.normal(size=x.shape).astype("f"), like["params"])
    stats = jax.tree.map(lambda x: rng.uniform(0.5, 2, x.shape).astype("f"), like["batch_stats"])

    def ours(variables, windows, train):
        logits, new = network.apply(variables, windows, train=train, mutable="batch_stats")
        return logits, new["batch_stats"]

    def flat(function):
        def run(params, windows):
            outputs = function({"params": params, "batch_stats": stats}, windows, train)
            return jnp.concatenate([leaf.ravel() for leaf in jax.tree.leaves(outputs)])

        return value_and_gradients(run, params, windows)

    for got, want in zip(flat(ours), flat(textbook), strict=True):
        np.testing.assert_allclose(got, want, atol=1e-3 * np.abs(want).max())


def test_parameter_count_of_the_papers_winner():
    like = jax.eval_shape(DualScaleCNN(5, 24, 46).init, jax.random.key(0), normal(1, 32, 32, 3))
    kernels = 27 * 24 + 2 * 9 * 24 * 16 + 9 * 16 * 16 + 32 * 23 + 3 * 32 * 23 + 3 * 23 * 23
    norms = 2 * (24 + 3 * 16 + 3 * 23)
    assert sum(x.size for x in jax.tree.leaves(like["params"])) == kernels + norms + 47 * 5
