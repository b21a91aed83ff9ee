"""Max pooling whose gradient needs only the pooled values.

In training, each of a pool's inputs carries its position in the two lowest bits of its mantissa,
so one pass finds both the maximum and where it was. That moves a float32 by at most three units in
the last place, and sends the gradient of a tie to one input only.
"""

from collections.abc import Sequence
from functools import partial, reduce

import jax
import jax.numpy as jnp
from jax import lax

_HUGE = 1e38  # A tagged infinity would be NaN.
_TINY = 1e-30  # A tagged zero would be denormal, and hardware may flush its tag away.


def _bits(x: jax.Array) -> jax.Array:
    return lax.bitcast_convert_type(x, jnp.int32)


def _max(inputs: Sequence[jax.Array], *, tagged: bool) -> jax.Array:
    if tagged:
        tags = (_bits(x + _TINY) & ~3 | tag for tag, x in enumerate(inputs))
        inputs = [lax.bitcast_convert_type(x, jnp.float32) for x in tags]
    return lax.optimization_barrier(reduce(jnp.maximum, inputs))


def _corners(x: jax.Array) -> list[jax.Array]:
    return [x[:, i, :, j] for i in (0, 1) for j in (0, 1)]


@jax.custom_vjp
def max_of_four(x: jax.Array) -> jax.Array:
    """Reduce float32 `[rows, 2, columns, 2, n]` to its maxima `[rows, columns, n]`."""
    return _max(_corners(x), tagged=False)


def _forward(x: jax.Array) -> tuple[jax.Array, jax.Array]:
    pooled = _max(_corners(x), tagged=True)
    return pooled, pooled


def _backward(pooled: jax.Array, gradient: jax.Array) -> tuple[jax.Array]:
    position = jnp.arange(4).reshape(1, 2, 1, 2, 1)
    won = (_bits(pooled) & 3)[:, None, :, None] == position
    gradient = lax.optimization_barrier(gradient)[:, None, :, None]
    return (lax.optimization_barrier(jnp.where(won, gradient, 0)),)


max_of_four.defvjp(_forward, _backward)


def max_pool(x: jax.Array) -> jax.Array:
    """Pool `[height, width, batch, channel]` over 2x2 blocks; both sides must be even."""
    height, width = x.shape[0] // 2, x.shape[1] // 2
    return max_of_four(x.reshape(height, 2, width, 2, -1)).reshape(height, width, *x.shape[2:])


@partial(jax.custom_vjp, nondiff_argnums=(1, 2))
def max_along(x: jax.Array, axis: int, size: int) -> jax.Array:
    """Pool one axis of even length with stride 2. A `size` of 3 also sees the next pool's first."""
    return _max(_neighbours(x, axis, size), tagged=False)


def _shift(x: jax.Array, axis: int, by: int, fill: float) -> jax.Array:
    return lax.pad(x, fill, [(by, -by, 0) if i == axis else (0, 0, 0) for i in range(x.ndim)])


def _neighbours(x: jax.Array, axis: int, size: int) -> list[jax.Array]:
    pairs = lax.optimization_barrier(x).reshape(*x.shape[:axis], -1, 2, *x.shape[axis + 1 :])
    inputs = [lax.index_in_dim(pairs, i, axis + 1, keepdims=False) for i in (0, 1)]
    return [*inputs, _shift(inputs[0], axis, -1, -_HUGE)] if size == 3 else inputs


def _along_forward(x: jax.Array, axis: int, size: int) -> tuple[jax.Array, jax.Array]:
    pooled = _max(_neighbours(x, axis, size), tagged=True)
    return pooled, pooled


def _along_backward(axis: int, size: int, pooled: jax.Array, dy: jax.Array) -> tuple[jax.Array]:
    dy, tags = lax.optimization_barrier(dy), _bits(pooled) & 3
    second = jnp.arange(2).reshape(2, *[1] * (dy.ndim - axis - 1))
    dx = jnp.where(jnp.expand_dims(tags, axis + 1) == second, jnp.expand_dims(dy, axis + 1), 0)
    if size == 3:
        earlier = _shift(jnp.where(tags == 2, dy, 0), axis, 1, 0.0)
        dx += jnp.where(second == 0, jnp.expand_dims(earlier, axis + 1), 0)
    return (lax.optimization_barrier(dx).reshape(*dy.shape[:axis], -1, *dy.shape[axis + 1 :]),)


max_along.defvjp(_along_forward, _along_backward)
