"""Convolution with kernels of width 1 or 3, as plain matrix products.

Winograd's F(m, 3) gets a tile of m outputs from m + 2 products, where the direct form needs 3 m.
It evaluates the tile and the kernel as polynomials, multiplies the values, and interpolates. Matrix
products also stay fast under `vmap` and inside loops, where XLA's own convolution does not. See
A. Lavin and S. Gray, "Fast algorithms for convolutional neural networks", CVPR (2016).
"""

import math
from functools import cache, partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from bdx.kernels.products import linear, matmul

# By the length of a tile: where the polynomials are evaluated, beside the negatives of these, zero
# and infinity. Along each axis they magnify rounding errors least: 2.2 times, and 10.7 times.
_POINTS = {4: (2 / 3, 1.5), 8: (0.4, 0.8, 1.25, 2.5)}
_SHORT_TILE, _LONG_TILE = _POINTS
_ONE_TAP = np.ones((1, 1), np.float32)
_MANY_CHANNELS = 128  # From here on, the products cost more than the transforms.


class _Transforms(NamedTuple):
    """The matrices for one axis, whose tiles are all transformed at once."""

    input: np.ndarray  # [point * tile, position]
    kernel: np.ndarray  # [point, tap]
    output: np.ndarray  # [position, point * tile]


@cache
def _transforms(length: int, *, tile: int) -> _Transforms:
    """Return the paper's B transposed, G and A transposed, for an axis padded with zeros."""
    points = np.array([0, *_POINTS[tile], *np.negative(_POINTS[tile])])

    def evaluation(terms: int) -> np.ndarray:
        at_infinity = np.eye(terms)[-1]
        return np.vstack([np.vander(points, terms, increasing=True), at_infinity])

    interpolation = np.linalg.inv(evaluation(tile + 2)).T
    tiles = math.ceil(length / tile)
    forward = np.zeros((tile + 2, tiles, tile * tiles + 2), np.float32)
    back = np.zeros((tile * tiles, tile + 2, tiles), np.float32)
    for number in range(tiles):
        start = tile * number
        forward[:, number, start : start + tile + 2] = interpolation
        back[start : start + tile, :, number] = evaluation(tile).T
    return _Transforms(
        input=forward[..., 1 : length + 1].reshape(-1, length),
        kernel=evaluation(3).astype(np.float32),
        output=back[:length].reshape(length, -1),
    )


def _product(matrix: np.ndarray, axis: int, x: jax.Array) -> jax.Array:
    leading = x.shape[:axis]
    matrices = jnp.broadcast_to(matrix, leading + matrix.shape)
    product = matmul(matrices, x.reshape(*leading, x.shape[axis], -1))
    return product.reshape(*leading, len(matrix), *x.shape[axis + 1 :])


def _along(matrix: np.ndarray, x: jax.Array, *, axis: int) -> jax.Array:
    """Apply a constant matrix along one axis of `x`."""
    # Autodiff would put the matrix on the right and transpose the large operand twice.
    apply = jax.custom_vjp(partial(_product, matrix, axis))
    apply.defvjp(
        fwd=lambda x: (apply(x), None),
        bwd=lambda _, gradient: (_product(matrix.T, axis, gradient),),
    )
    return apply(x)


@partial(jax.jit, inline=True)  # for `hoisting`
def convolve(x: jax.Array, kernel: jax.Array) -> jax.Array:
    """Cross-correlate with stride 1 and "same" zero padding.

    Args:
        x: `[height, width, batch, in]`.
        kernel: `[1 or 3, 1 or 3, in, out]`.

    Returns:
        `[height, width, batch, out]`.

    Example:
        >>> sums = convolve(np.ones((3, 3, 1, 1)), np.ones((3, 3, 1, 1)))
        >>> np.asarray(sums).squeeze().round(3).tolist()
        [[4.0, 6.0, 4.0], [6.0, 9.0, 6.0], [4.0, 6.0, 4.0]]
    """
    _, _, inputs, outputs = kernel.shape
    is_wide = min(inputs, outputs) >= _MANY_CHANNELS
    by_axis = {}
    for axis in (0, 1):
        if kernel.shape[axis] == 3:
            # Long tiles would give a wide kernel too many values, and bfloat16 large errors.
            tile = _SHORT_TILE if is_wide else _cheapest_tile(x.shape[axis])
            by_axis[axis] = _transforms(x.shape[axis], tile=tile)

    for axis, transforms in by_axis.items():
        x = _along(transforms.input, x, axis=axis)
    down, across = (by_axis[axis].kernel if axis in by_axis else _ONE_TAP for axis in (0, 1))
    if is_wide:
        output = _multiply_reordered(x, kernel, down, across)
    else:
        output = _multiply_in_place(x, kernel, down, across)
    for axis, transforms in reversed(by_axis.items()):
        output = _along(transforms.output, output, axis=axis)
    return output


def _cheapest_tile(length: int) -> int:
    """Return the length of tile that needs the fewest products along an axis."""
    return min(_POINTS, key=lambda tile: math.ceil(length / tile) * (tile + 2))


def _transformed(kernel: jax.Array, down: np.ndarray, across: np.ndarray) -> jax.Array:
    """Return the kernel's values `[point, in, out]`, from each axis's `_Transforms.kernel`."""
    taps = kernel.reshape(-1, *kernel.shape[2:])
    if len(taps) == 1:
        return taps
    return _along(np.kron(down, across), taps, axis=0)


def _multiply_in_place(
    tiles: jax.Array, kernel: jax.Array, down: np.ndarray, across: np.ndarray
) -> jax.Array:
    """Multiply `tiles [point * tile, point * tile, batch, in]` by a small kernel's values."""
    if len(across) > 1:
        # Rows of tiles lie between the two axes' points, so the weights repeat for each.
        down = np.repeat(down, len(tiles) // len(down), axis=0)
    weights = _transformed(kernel, down, across)
    products = linear(tiles.reshape(len(weights), -1, tiles.shape[-1]), weights, rounds=False)
    return products.reshape(*tiles.shape[:3], -1)


def _multiply_reordered(
    tiles: jax.Array, kernel: jax.Array, down: np.ndarray, across: np.ndarray
) -> jax.Array:
    """As `_multiply_in_place`, for a kernel whose values cost more to repeat than tiles to move."""
    height, width, batch, inputs = tiles.shape
    weights = _transformed(kernel, down, across)
    tile_rows = height // len(down)
    by_point = tiles.reshape(len(down), tile_rows, len(across), -1).swapaxes(1, 2)
    products = linear(by_point.reshape(len(weights), -1, inputs), weights, rounds=True)
    by_tile_row = products.reshape(len(down), len(across), tile_rows, -1).swapaxes(1, 2)
    return by_tile_row.reshape(height, width, batch, -1)
