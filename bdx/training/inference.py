"""Applying a function or a trained network to any number of inputs, with one compiled program."""

import math
from collections.abc import Callable, Hashable
from functools import cache
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from bdx.core import threads
from bdx.training import runtime
from bdx.training.padding import Tree

_BATCH = 32  # so few keep a network's arrays in the cache
_CALL_VALUES = 2**19  # of the inputs of one call, whose many batches share its overhead


@cache
def _compiled(function: Callable[..., Tree]) -> Any:
    def loop(static: Hashable, shared: Tree, batches: Tree, count: jax.Array) -> Tree:
        @jax.jit  # so that the shapes below cost no second trace
        def one(index: jax.Array) -> Tree:
            return function(static, shared, *(array[index] for array in batches))

        def fill(index: jax.Array, outputs: Tree) -> Tree:
            return jax.tree.map(lambda old, new: old.at[index].set(new), outputs, one(index))

        first, room = jnp.int32(0), len(batches[0])
        empty = jax.tree.map(
            lambda x: jnp.zeros((room, *x.shape), x.dtype), jax.eval_shape(one, first)
        )
        return jax.lax.fori_loop(first, count, fill, empty)

    return jax.jit(loop, static_argnums=0, compiler_options=runtime.compiler_options())


def over_rows(
    function: Callable[..., Tree], static: Hashable, shared: Tree, *inputs: np.ndarray
) -> Tree:
    """Return `function(static, shared, *inputs)`, computed in batches of rows on every core."""
    shared, total = jax.device_put(shared), len(inputs[0])
    room = max(1, _CALL_VALUES // (_BATCH * inputs[0][0].size))
    rows = _BATCH * min(room, math.ceil(total / _BATCH / threads.cores()))

    def as_batches(own: np.ndarray) -> np.ndarray:
        block = own
        if len(own) < room * _BATCH:
            block = np.zeros((room * _BATCH, *own.shape[1:]), own.dtype)
            block[: len(own)] = own
        return block.reshape(room, _BATCH, *own.shape[1:])

    def run(start: int) -> Tree:
        batches, size = (
            [as_batches(x[start : start + rows]) for x in inputs],
            min(rows, total - start),
        )
        outputs = _compiled(function)(static, shared, batches, np.int32(math.ceil(size / _BATCH)))
        return jax.tree.map(lambda y: np.asarray(y).reshape(-1, *y.shape[2:])[:size], outputs)

    outputs = threads.on_all_cores(run, range(0, total, rows))
    return jax.tree.map(lambda *arrays: np.concatenate(arrays), *outputs)


def forward(static: tuple[nn.Module, tuple[str, ...]], variables: Tree, x: jax.Array) -> Tree:
    """Return what `apply` does, for one batch. `static` is the network and the names."""
    network, names = static
    logits, sown = network.apply(variables, x, train=False, mutable="intermediates")
    kept = sown.get("intermediates", {})
    return jax.nn.softmax(logits), *(list(kept.get(name, [logits])) for name in names)


def apply(network: nn.Module, variables: Tree, inputs: np.ndarray, *names: str) -> tuple[Any, ...]:
    """Return the probabilities `[input, class]`, and a list of the arrays sown under each name.

    The logits stand in where a network sows nothing.
    """
    return over_rows(forward, (network, names), variables, inputs)
