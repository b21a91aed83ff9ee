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

from bdx.kernels import accelerator
from bdx.kernels.backend import on_accelerator
from bdx.kernels.fusion import barrier, relu

_HUGE = 1e38  # A tagged infinity would be NaN.
_TINY = 1e-30  # A tagged zero would be denormal, and hardware may flush its tag away.
_TAG_BITS = 0b11


@on_accelerator(accelerator.max_pool_1d)
def max_pool_1d(x: jax.Array, size: int = 2) -> jax.Array:
    """Pool `[batch, time, channel]` over blocks of `size`, a power of two that divides `time`.

    >>> max_pool_1d(jnp.array([1.0, 3.0, 4.0, 2.0]).reshape(1, 4, 1)).ravel().tolist()
    [3.0, 4.0]
    """
    while size > 1:
        x = _halve(x, 1, 2)
        size //= 2
    return x


def relu_max_pool_1d(x: jax.Array, bias: jax.Array, size: int) -> jax.Array:
    """Return `max_pool_1d(relu(x + bias), size)`.

    The bias and ReLU are monotonic, so they may follow the pooling, where the values are fewer.

    Example:
        >>> x = jnp.array([1.0, 3.0, 0.0, 1.0]).reshape(1, 4, 1)
        >>> relu_max_pool_1d(x, bias=jnp.array([-2.0]), size=2).ravel().tolist()
        [1.0, 0.0]
    """
    return relu(max_pool_1d(x, size) + bias)


@on_accelerator(accelerator.max_pool_2d)
def max_pool_2d(x: jax.Array, size: int = 2) -> jax.Array:
    """Pool `[height, width, batch, channel]` at stride 2. Both sides must be even.

    The pools have a `size` of 2 or 3. One of 3 also sees the first row and column of the next.

    Example:
        >>> jax.jit(max_pool_2d)(jnp.arange(16.0).reshape(4, 4, 1, 1)).squeeze().tolist()
        [[5.0, 7.0], [13.0, 15.0]]
    """
    if size == 3:
        return _halve(_halve(x, 0, size), 1, size)
    height, width, batch, channels = x.shape
    pooled = _max_of_four(x.reshape(height // 2, 2, width // 2, 2, -1))
    return pooled.reshape(height // 2, width // 2, batch, channels)


def maximum(inputs: Sequence[jax.Array]) -> jax.Array:
    """Return the largest of `inputs` at each place."""
    return barrier(reduce(jnp.maximum, inputs))


def tagged_maximum(inputs: Sequence[jax.Array]) -> jax.Array:
    """Return the `maximum` of up to four arrays, with its position in its lowest bits."""
    tagged = []
    for position, x in enumerate(inputs):
        bits = lax.bitcast_convert_type(x + _TINY, jnp.int32)
        tagged.append(lax.bitcast_convert_type((bits & ~_TAG_BITS) | position, jnp.float32))
    return maximum(tagged)


def winners(pooled: jax.Array) -> jax.Array:
    """Return the position within its pool that each maximum came from."""
    return lax.bitcast_convert_type(pooled, jnp.int32) & _TAG_BITS


@jax.custom_vjp
def _max_of_four(x: jax.Array) -> jax.Array:
    """Reduce float32 `[rows, 2, columns, 2, n]` to its maxima `[rows, columns, n]`."""
    return maximum(_corners(x))


def _corners(x: jax.Array) -> list[jax.Array]:
    return [x[:, down, :, across] for down in (0, 1) for across in (0, 1)]


def _four_forward(x: jax.Array) -> tuple[jax.Array, jax.Array]:
    pooled = tagged_maximum(_corners(x))
    return pooled, pooled


def _four_backward(pooled: jax.Array, gradient: jax.Array) -> tuple[jax.Array]:
    positions = jnp.arange(4).reshape(1, 2, 1, 2, 1)
    has_won = winners(pooled)[:, None, :, None] == positions
    gradient = barrier(gradient)[:, None, :, None]
    return (barrier(jnp.where(has_won, gradient, 0)),)


_max_of_four.defvjp(_four_forward, _four_backward)


@partial(jax.custom_vjp, nondiff_argnums=(1, 2))
def _halve(x: jax.Array, axis: int, size: int) -> jax.Array:
    """Pool one axis of even length at stride 2, over 2 or 3 values."""
    return maximum(_neighbours(x, axis, size))


def _shifted(x: jax.Array, axis: int, *, by: int, fill: float) -> jax.Array:
    padding = [(0, 0, 0)] * x.ndim
    padding[axis] = (by, -by, 0)
    return lax.pad(x, fill, padding)


def _neighbours(x: jax.Array, axis: int, size: int) -> list[jax.Array]:
    """Return the first value of every pool, then the second, and perhaps the third."""
    pairs = barrier(x).reshape(*x.shape[:axis], -1, 2, *x.shape[axis + 1 :])
    inputs = [lax.index_in_dim(pairs, place, axis + 1, keepdims=False) for place in (0, 1)]
    if size == 3:
        inputs.append(_shifted(inputs[0], axis, by=-1, fill=-_HUGE))
    return inputs


def _halve_forward(x: jax.Array, axis: int, size: int) -> tuple[jax.Array, jax.Array]:
    pooled = tagged_maximum(_neighbours(x, axis, size))
    return pooled, pooled


def _halve_backward(
    axis: int, size: int, pooled: jax.Array, gradient: jax.Array
) -> tuple[jax.Array]:
    gradient = barrier(gradient)
    won_at = winners(pooled)
    over_pair = partial(jnp.expand_dims, axis=axis + 1)
    places = jnp.expand_dims(jnp.arange(2), range(1, gradient.ndim - axis))
    distance = jnp.abs(over_pair(won_at).astype(jnp.float32) - places)
    # Over few channels `where` compiles to branches, which take six times as long as a product.
    by_pair = over_pair(gradient) * jnp.maximum(1 - distance, 0)
    if size == 3:  # A pool's third value is the first of the next pair.
        handed_on = _shifted(jnp.where(won_at == 2, gradient, 0), axis, by=1, fill=0.0)
        by_pair += jnp.where(places == 0, over_pair(handed_on), 0)
    return (barrier(by_pair).reshape(*gradient.shape[:axis], -1, *gradient.shape[axis + 1 :]),)


_halve.defvjp(_halve_forward, _halve_backward)
