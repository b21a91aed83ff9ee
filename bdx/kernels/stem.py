"""A 3x3 convolution of an image with few channels, with 2x2 max pooling and batch norm's moments.

Such a layer has little arithmetic and a large output. So the output is stored at most once, and its
gradient once, in the compute type.
"""

from functools import partial, reduce

import jax
import jax.numpy as jnp

from bdx.kernels import patches, pooling
from bdx.kernels.fusion import barrier
from bdx.kernels.norm import Moments, moments_of
from bdx.kernels.products import Pair, inner, matmul

_Kept = tuple[Pair, jax.Array, jax.Array]  # the operands, the outputs and their maxima


@partial(jax.jit, inline=True)  # for `hoisting`
def convolve_and_pool(x: jax.Array, kernel: jax.Array) -> tuple[jax.Array, Moments]:
    """Return the pooled convolution of `[height, width, batch, in]`, and its unpooled moments.

    >>> pooled, moments = convolve_and_pool(jnp.ones((2, 4, 1, 1)), jnp.ones((3, 3, 1, 1)))
    >>> pooled.ravel().tolist(), moments.mean.tolist()
    ([6.0, 6.0], [5.0])
    """
    height, width, batch, _ = x.shape
    pooled, by_corner = _pooled(x, patches.weights_of(kernel, patches.CORNERS))
    moments = Moments(*(moment.reshape(4, -1).mean(0) for moment in by_corner))
    return pooled.reshape(height // 2, width // 2, batch, -1), moments


def _pooled(x: jax.Array, weights: jax.Array) -> tuple[jax.Array, Moments]:
    """Return the maxima `[patch, out]`, and the moments `[corner * out]`."""
    if x.shape[-1] > 1:
        return _through_product(x, weights)
    # With one channel the output is never stored, and its moments follow from the patches' own.
    columns = patches.as_columns(patches.as_blocks(x))
    mean = columns.mean(1) @ weights
    products = inner(columns, columns) / columns.shape[1]
    square = (matmul(products, weights) * weights).sum(0)
    return _through_sums(x, weights), Moments(mean, square)


@jax.custom_vjp
def _through_product(x: jax.Array, weights: jax.Array) -> tuple[jax.Array, Moments]:
    outputs = patches.project(x, weights)
    return pooling.maximum(jnp.split(outputs, 4, axis=-1)), moments_of(outputs)


def _product_forward(x: jax.Array, weights: jax.Array) -> tuple[tuple[jax.Array, Moments], _Kept]:
    outputs = barrier(patches.project(x, weights))
    pooled = pooling.tagged_maximum(jnp.split(outputs, 4, axis=-1))
    return (pooled, moments_of(outputs)), ((x, weights), outputs, pooled)


def _product_backward(kept: _Kept, gradients: tuple[jax.Array, Moments]) -> Pair:
    operands, outputs, pooled = kept
    of_pooled, of_moments = gradients
    outputs = barrier(outputs.reshape(len(pooled), 4, -1))
    of_mean, of_square = barrier([one.reshape(4, -1) / len(pooled) for one in of_moments])
    of_outputs = _to_winners(pooled, of_pooled) + of_mean + 2 * of_square * outputs
    return patches.gradients(operands, of_outputs)


_through_product.defvjp(_product_forward, _product_backward)


@jax.custom_vjp
def _through_sums(x: jax.Array, weights: jax.Array) -> jax.Array:
    return pooling.maximum(_sums(x, weights))


def _sums(x: jax.Array, weights: jax.Array) -> list[jax.Array]:
    """Return each corner's outputs as nine multiply-adds, which XLA fuses into the pooling."""
    rows = barrier(patches.as_rows(patches.as_blocks(x)))
    corners = []
    for (top, left), kernel in zip(patches.CORNERS, jnp.split(weights, 4, axis=-1), strict=True):
        taps = patches.PLACES[top : top + 3, left : left + 3].ravel()
        corners.append(reduce(jnp.add, (rows[:, tap, None] * kernel[tap] for tap in taps)))
    return corners


def _sums_forward(x: jax.Array, weights: jax.Array) -> tuple[jax.Array, tuple[Pair, jax.Array]]:
    pooled = pooling.tagged_maximum(_sums(x, weights))
    return pooled, ((x, weights), pooled)


def _sums_backward(kept: tuple[Pair, jax.Array], gradient: jax.Array) -> Pair:
    operands, pooled = kept
    return patches.gradients(operands, _to_winners(pooled, gradient))


_through_sums.defvjp(_sums_forward, _sums_backward)


def _to_winners(pooled: jax.Array, gradient: jax.Array) -> jax.Array:
    """Send `gradient [patch, out]` to the corners that won their pools, as `[patch, 4, out]`."""
    has_won = pooling.winners(pooled)[:, None] == jnp.arange(4)[:, None]
    return jnp.where(has_won, barrier(gradient)[:, None], 0)
