"""Applying a trained network to any number of inputs, with one compiled program."""

import math
from functools import cache
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from bdx.training import runtime
from bdx.training.padding import Tree

_BATCH = 32  # so few keep a network's arrays in the cache
_CALL_VALUES = 2**19  # of the inputs of one call, whose many batches share its overhead


@cache
def _compiled() -> Any:
    def forward(
        network: nn.Module, names: tuple[str, ...], variables: Tree, batches: jax.Array, count: int
    ) -> Tree:
        def one(index: jax.Array) -> Tree:
            logits, sown = network.apply(
                variables, batches[index], train=False, mutable="intermediates"
            )
            return jax.nn.softmax(logits), *(list(sown["intermediates"][name]) for name in names)

        def fill(index: jax.Array, outputs: Tree) -> Tree:
            return jax.tree.map(lambda all_, new: all_.at[index].set(new), outputs, traced(index))

        traced = jax.jit(one)  # so that the shapes below cost no second trace
        shapes = jax.eval_shape(traced, jnp.int32(0))
        empty = jax.tree.map(
            lambda like: jnp.zeros((len(batches), *like.shape), like.dtype), shapes
        )
        return jax.lax.fori_loop(jnp.int32(0), count, fill, empty)

    return jax.jit(forward, static_argnums=(0, 1), compiler_options=runtime.compiler_options())


def apply(network: nn.Module, variables: Tree, inputs: np.ndarray, *names: str) -> tuple[Any, ...]:
    """Return the probabilities `[input, class]`, and a list of the arrays sown under each name."""
    variables, room = jax.device_put(variables), max(1, _CALL_VALUES // (_BATCH * inputs[0].size))
    rows = _BATCH * min(room, math.ceil(len(inputs) / _BATCH / runtime.cores()))

    def run(start: int) -> Tree:
        block = own = inputs[start : start + rows]
        if len(own) < room * _BATCH:
            block = np.zeros((room * _BATCH, *own.shape[1:]), own.dtype)
            block[: len(own)] = own
        batches, count = (
            block.reshape(room, _BATCH, *own.shape[1:]),
            np.int32(-(-len(own) // _BATCH)),
        )
        outputs = jax.device_get(_compiled()(network, names, variables, batches, count))
        return jax.tree.map(lambda array: array.reshape(-1, *array.shape[2:])[: len(own)], outputs)

    outputs = runtime.on_all_cores(run, range(0, len(inputs), rows))
    return jax.tree.map(lambda *arrays: np.concatenate(arrays), *outputs)
