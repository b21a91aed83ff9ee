"""Convolution with kernels of width 1 or 3, as plain matrix products.

Winograd's F(4, 3) gets four outputs from six products where the direct form needs twelve, so a
3x3 kernel needs a quarter of the multiplications. Matrix products also stay fast under `vmap`
and inside loops, where XLA's own convolution does not. The matrices are those of Lavin and
Gray, "Fast Algorithms for Convolutional Neural Networks" (2016).
"""

from functools import cache, partial

import jax
import jax.numpy as jnp
import numpy as np

# The transforms cancel large terms, which an accelerator's default short mantissa would spoil.
matmul = partial(jnp.matmul, precision=jax.lax.Precision.HIGHEST)

_CHEAP_TO_COPY = 12  # input channels
_SMALL_MAP = 64  # positions; up to here one product for both axes beats one for each
_INPUT = np.array(
    [
        [4, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ]
)
_OUTPUT = np.array(
    [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]
)
_KERNEL: dict[int, np.ndarray] = {
    1: np.ones((1, 1), np.float32),
    3: np.array(
        [[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]], np.float32
    )
    / 24,
}


@cache
def _transforms(length: int) -> tuple[np.ndarray, np.ndarray]:
    """Return `[6 * tile, length]` and `[length, 6 * tile]`: all tiles of an axis, zero-padded."""
    tiles = -(-length // 4)
    forward = np.zeros((6, tiles, 4 * tiles + 2), np.float32)
    back = np.zeros((4 * tiles, 6, tiles), np.float32)
    for tile in range(tiles):
        forward[:, tile, 4 * tile : 4 * tile + 6] = _INPUT
        back[4 * tile : 4 * tile + 4, :, tile] = _OUTPUT
    return forward[..., 1 : length + 1].reshape(-1, length), back[:length].reshape(length, -1)


@cache
def _plane_transforms(height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Return `[36 * tile, position]` and `[position, 36 * tile]`: both axes at once."""

    def joined(down: np.ndarray, across: np.ndarray) -> np.ndarray:
        factors = down.reshape(6, -1, height), across.reshape(6, -1, width)
        return np.einsum("ath,buw->abtuhw", *factors).reshape(-1, height * width)

    (down, down_back), (across, across_back) = _transforms(height), _transforms(width)
    return joined(down, across), joined(down_back.T, across_back.T).T


def _product(matrix: np.ndarray, axis: int, x: jax.Array) -> jax.Array:
    lead = x.shape[:axis]
    y = matmul(jnp.broadcast_to(matrix, lead + matrix.shape), x.reshape(*x.shape[: axis + 1], -1))
    return y.reshape(*lead, len(matrix), *x.shape[axis + 1 :])


def _along(matrix: np.ndarray, axis: int, x: jax.Array) -> jax.Array:
    """Apply a constant matrix along one axis of `x`."""
    # Autodiff would put the matrix on the right and transpose the large operand twice.
    apply = jax.custom_vjp(partial(_product, matrix, axis))
    apply.defvjp(lambda x: (apply(x), None), lambda _, dy: (_product(matrix.T, axis, dy),))
    return apply(x)


@jax.jit
def convolve(x: jax.Array, kernel: jax.Array) -> jax.Array:
    """Cross-correlate with stride 1 and "same" zero padding.

    Args:
        x: `[height, width, batch, in]`.
        kernel: `[1 or 3, 1 or 3, in, out]`.

    Returns:
        `[height, width, batch, out]`.
    """
    if kernel.shape[:2] == (3, 3) and kernel.shape[2] <= _CHEAP_TO_COPY:
        # Three shifted copies of a thin input cost less than transforming the wide output twice.
        padded = jnp.pad(jax.lax.optimization_barrier(x), ((0, 0), (1, 1), (0, 0), (0, 0)))
        shifts = [padded[:, j : j + x.shape[1]] for j in range(3)]
        x = jax.lax.optimization_barrier(jnp.concatenate(shifts, axis=-1))
        kernel = kernel.reshape(3, 1, -1, kernel.shape[3])
    size, (inputs, outputs) = x.shape[:2], kernel.shape[2:]
    down, across = _KERNEL[kernel.shape[0]], _KERNEL[kernel.shape[1]]
    weights = matmul(np.kron(down, across), kernel.reshape(-1, inputs * outputs))
    if kernel.shape[:2] == (3, 3) and size[0] * size[1] <= _SMALL_MAP:
        forward, back = _plane_transforms(*size)
        tiles = _along(forward, 0, x.reshape(size[0] * size[1], -1)).reshape(36, -1, inputs)
        y = matmul(tiles, weights.reshape(36, inputs, outputs))
        return _along(back, 0, y.reshape(len(forward), -1)).reshape(*x.shape[:3], outputs)

    wide_axes = [axis for axis in (0, 1) if kernel.shape[axis] == 3]
    for axis in wide_axes:
        x = _along(_transforms(size[axis])[0], axis, x)
    weights = weights.reshape(len(down), 1, len(across), -1)
    if 1 in wide_axes:
        # Rows lie between the two transformed axes. Repeating the weights beats reordering x.
        weights = jnp.repeat(weights, len(x) // len(down), axis=1)
    weights = weights.reshape(-1, inputs, outputs)
    y = matmul(x.reshape(len(weights), -1, inputs), weights).reshape(*x.shape[:3], outputs)

    for axis in reversed(wide_axes):
        y = _along(_transforms(size[axis])[1], axis, y)
    return y
