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
from bdx.kernels import hoisting
from bdx.pipeline.front_ends import FrontEnd, Unchanged
from bdx.training.programs import Program

Tree = Any

_BATCH = 32  # so few keep a network's arrays in the cache
_CALL_VALUES = 2**19  # of the inputs of one call, whose many batches share its overhead
_ALIGNMENT_BYTES = 64
# By default an accelerator rounds the factors of a float32 product, which would change labels.
_in_full_precision = partial(jax.default_matmul_precision, "highest")


class Outputs(NamedTuple):
    """What a network made of its inputs."""

    probabilities: Any  # [input, class]
    sown: list[Any]  # arrays [input, ...]; the logits, if the network sows nothing by that name


class _Job(NamedTuple):
    """What one compiled loop does. The fields are the arguments of `_over_rows`, and its sizes."""

    function: Callable[..., Tree]
    static: Hashable
    row_shapes: tuple[tuple[int, ...], ...]
    batches: int


class _Block(NamedTuple):
    """Some rows of an array, flattened."""

    values: Any
    skipped: Any  # the values before the first row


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
    job = _Job(function, static, tuple(array.shape[1:] for array in inputs), most_batches)

    def call(start: int) -> Tree:
        rows = min(rows_per_call, total - start)
        blocks = [_block(array, start, rows, capacity=_BATCH * most_batches) for array in inputs]
        used_batches = np.int32(math.ceil(rows / _BATCH))
        outputs = _program()(job, shared, blocks, used_batches)
        return jax.tree.map(lambda batches: _as_rows(batches)[:rows], outputs)

    by_call = threads.on_all_cores(call, range(0, total, rows_per_call))
    return jax.tree.map(lambda *arrays: np.concatenate(arrays), *by_call)


def _block(array: np.ndarray, start: int, rows: int, *, capacity: int) -> _Block:
    """Return `rows` rows from `start` on, in a block of one size that has room for `capacity`."""
    row_values = array[0].size
    size = capacity * row_values + _ALIGNMENT_BYTES
    wanted = array[start : start + rows]
    if array.flags.c_contiguous:
        # JAX copies an array unless it starts at an aligned address, so start a little early.
        skipped = wanted.ctypes.data % _ALIGNMENT_BYTES // array.itemsize
        first = start * row_values - skipped
        if 0 <= first <= array.size - size:
            return _Block(array.ravel()[first : first + size], np.int32(skipped))
    values = np.zeros(size, array.dtype)
    values[: wanted.size] = wanted.ravel()
    return _Block(values, np.int32(0))


def _as_rows(batches: jax.Array) -> np.ndarray:
    return np.asarray(batches).reshape(-1, *batches.shape[2:])


def _over_batches(job: _Job, shared: Tree, blocks: list[_Block], count: jax.Array) -> Tree:
    """Apply the job's function to the first `count` batches of the blocks."""

    def one_batch(index: jax.Array) -> Tree:
        batches = []
        for block, row_shape in zip(blocks, job.row_shapes, strict=True):
            size = _BATCH * math.prod(row_shape)
            values = jax.lax.dynamic_slice_in_dim(block.values, block.skipped + index * size, size)
            batches.append(values.reshape(_BATCH, *row_shape))
        return job.function(job.static, shared, *batches)

    first = jnp.int32(0)
    apply_to_batch = hoisting.prepared(one_batch, first)

    def fill(index: jax.Array, outputs: Tree) -> Tree:
        found = apply_to_batch(index)
        return jax.tree.map(lambda old, new: old.at[index].set(new), outputs, found)

    def zeros(like: jax.ShapeDtypeStruct) -> jax.Array:
        return jnp.zeros((job.batches, *like.shape), like.dtype)

    empty = jax.tree.map(zeros, jax.eval_shape(apply_to_batch, first))
    return jax.lax.fori_loop(first, count, fill, empty)


@cache  # A program asks for the backend, which must not start when this module is imported.
def _program() -> Program:
    return Program(_over_batches)
