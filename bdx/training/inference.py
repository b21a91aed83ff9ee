"""Applying a front end or a trained network to any number of inputs, with one compiled program.

NumPy inputs run in batches on every core. JAX inputs, such as those that an export traces, go
through the same functions all at once.
"""

import math
from collections.abc import Callable, Hashable
from functools import cache, partial
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from bdx.core import threads
from bdx.kernels import compiler
from bdx.pipeline.front_ends import FrontEnd, Unchanged

Tree = Any

_BATCH = 32  # so few keep a network's arrays in the cache
_CALL_VALUES = 2**19  # of the inputs of one call, whose many batches share its overhead
# By default an accelerator rounds the factors of a float32 product, which would change labels.
_in_full_precision = partial(jax.default_matmul_precision, "highest")


class Outputs(NamedTuple):
    """What a network made of its inputs."""

    probabilities: Any  # [input, class]
    sown: list[Any]  # arrays [input, ...]; the logits, if the network sows nothing by that name


def apply(
    network: nn.Module,
    variables: Tree,
    inputs: Any,
    *,
    front_end: FrontEnd = Unchanged(),
    speeds: Any = None,
    sown: str = "features",
) -> Outputs:
    """Apply a front end and a trained network.

    Args:
        network: Maps the front end's output to logits.
        variables: The network's trained variables.
        inputs: `[input, ...]`, such as standardised windows.
        front_end: Makes the network's input.
        speeds: `[input]`, in turns of the shaft per sample, if they are known.
        sown: The name under which the network sows the intermediate arrays that are wanted.

    Example:
        >>> class Doubled(nn.Module):
        ...     def __call__(self, inputs, *, train):
        ...         return 2 * inputs
        >>> outputs = apply(Doubled(), {}, np.ones((3, 2), np.float32))
        >>> outputs.probabilities[0].tolist(), outputs.sown[0][0].tolist()
        ([0.5, 0.5], [2.0, 2.0])
    """
    static = front_end, network, sown
    return _over_rows(_forward, static, variables, inputs, _speeds_or_zeros(inputs, speeds))


def apply_front_end(front_end: FrontEnd, windows: np.ndarray, speeds: Any = None) -> np.ndarray:
    """Return what `front_end` makes of `[window, time, channel]`, at `speeds [window]` if known.

    >>> from bdx.pipeline.front_ends import Square
    >>> apply_front_end(Square(), np.zeros((3, 16, 2), np.float32)).shape
    (3, 4, 4, 2)
    """
    return _over_rows(_front_end_only, front_end, (), windows, _speeds_or_zeros(windows, speeds))


def _speeds_or_zeros(inputs: Any, speeds: Any) -> Any:
    if speeds is None:
        return np.zeros(len(inputs), np.float32)
    return speeds.astype(np.float32)


def _front_end_only(front_end: FrontEnd, _: Tree, windows: jax.Array, speeds: jax.Array) -> Tree:
    with _in_full_precision():
        return front_end(windows, speeds)


def _forward(
    static: tuple[FrontEnd, nn.Module, str], variables: Tree, inputs: jax.Array, speeds: jax.Array
) -> Outputs:
    front_end, network, name = static
    with _in_full_precision():
        logits, collections = network.apply(
            variables, front_end(inputs, speeds), train=False, mutable="intermediates"
        )
    sown = collections.get("intermediates", {}).get(name, [logits])
    return Outputs(jax.nn.softmax(logits), list(sown))


def _over_rows(function: Callable[..., Tree], static: Hashable, shared: Tree, *inputs: Any) -> Tree:
    """Return `function(static, shared, *inputs)`, for a function that treats each row alone."""
    if isinstance(inputs[0], jax.Array):
        return function(static, shared, *inputs)
    shared = jax.device_put(shared)
    total = len(inputs[0])
    most_batches = max(1, _CALL_VALUES // (_BATCH * inputs[0][0].size))
    batches_per_core = math.ceil(total / _BATCH / threads.cores())
    rows_per_call = _BATCH * min(most_batches, batches_per_core)

    def call(start: int) -> Tree:
        rows = min(rows_per_call, total - start)
        blocks = [_as_batches(array[start : start + rows], most_batches) for array in inputs]
        used_batches = np.int32(math.ceil(rows / _BATCH))
        outputs = _compiled(function)(static, shared, blocks, used_batches)
        return jax.tree.map(lambda block: _as_rows(block)[:rows], outputs)

    by_call = threads.on_all_cores(call, range(0, total, rows_per_call))
    return jax.tree.map(lambda *arrays: np.concatenate(arrays), *by_call)


def _as_batches(rows: np.ndarray, batches: int) -> np.ndarray:
    """Return `[batches, _BATCH, ...]`, filled up with zeros, so that all calls have one shape."""
    block = rows
    if len(rows) < batches * _BATCH:
        block = np.zeros((batches * _BATCH, *rows.shape[1:]), rows.dtype)
        block[: len(rows)] = rows
    return block.reshape(batches, _BATCH, *rows.shape[1:])


def _as_rows(block: jax.Array) -> np.ndarray:
    return np.asarray(block).reshape(-1, *block.shape[2:])


@cache
def _compiled(function: Callable[..., Tree]) -> Any:
    """Compile a loop of `function` over the first `count` batches of its inputs."""

    def loop(static: Hashable, shared: Tree, blocks: Tree, count: jax.Array) -> Tree:
        @jax.jit  # so that the shapes below cost no second trace
        def one_batch(index: jax.Array) -> Tree:
            return function(static, shared, *(block[index] for block in blocks))

        def fill(index: jax.Array, outputs: Tree) -> Tree:
            return jax.tree.map(lambda old, new: old.at[index].set(new), outputs, one_batch(index))

        def zeros(like: jax.ShapeDtypeStruct) -> jax.Array:
            return jnp.zeros((len(blocks[0]), *like.shape), like.dtype)

        first = jnp.int32(0)
        empty = jax.tree.map(zeros, jax.eval_shape(one_batch, first))
        return jax.lax.fori_loop(first, count, fill, empty)

    return jax.jit(loop, static_argnums=0, compiler_options=compiler.options())
