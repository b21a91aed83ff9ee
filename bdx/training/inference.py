"""Applying a trained network to any number of inputs, with one compiled program."""

from functools import cache
from typing import Any

import flax.linen as nn
import jax
import numpy as np

from bdx.training import runtime
from bdx.training.padding import Tree

BATCH = 32


@cache
def _compiled() -> Any:
    def forward(network: nn.Module, names: tuple[str, ...], variables: Tree, x: jax.Array) -> Tree:
        logits, sown = network.apply(variables, x, train=False, mutable="intermediates")
        return jax.nn.softmax(logits), *(list(sown["intermediates"][name]) for name in names)

    return jax.jit(forward, static_argnums=(0, 1), compiler_options=runtime.compiler_options())


def apply(network: nn.Module, variables: Tree, inputs: np.ndarray, *names: str) -> tuple[Any, ...]:
    """Return the probabilities `[input, class]`, and a list of the arrays sown under each name."""
    variables = jax.device_put(variables)

    def run(starts: np.ndarray) -> Tree:
        batches = (inputs[start : start + BATCH] for start in starts)
        full = (x if len(x) == BATCH else np.resize(x, (BATCH, *x.shape[1:])) for x in batches)
        return [jax.device_get(_compiled()(network, names, variables, x)) for x in full]

    first, *rest = np.arange(0, len(inputs), BATCH)
    # The first batch runs alone, so that only one thread compiles.
    shares = np.array_split(np.array(rest, int), runtime.cores())
    outputs = run(np.array([first])) + [y for ys in runtime.on_all_cores(run, shares) for y in ys]
    return jax.tree.map(lambda *arrays: np.concatenate(arrays)[: len(inputs)], *outputs)
