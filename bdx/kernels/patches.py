"""Convolutions of images with few channels, as products with their 4x4 patches at stride 2.

A patch holds all that the 3x3 kernels of one 2x2 pool read. The forward product needs the patches
as rows, and the weights' gradient needs them as columns. Both are copied from the small image in
long runs, since transposing the patches themselves would cost more than the products do.
"""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from bdx.kernels.fusion import barrier
from bdx.kernels.precision import rounded
from bdx.kernels.products import Pair, inner, matmul, rearranged

CORNERS = tuple(np.ndindex(2, 2))
# Where each `[row, column]` of a patch lies among its values. They come in four blocks of 2x2.
PLACES = np.arange(16).reshape(2, 2, 2, 2).swapaxes(1, 2).reshape(4, 4)


def weights_of(kernel: jax.Array, corners: Sequence[tuple[int, ...]]) -> jax.Array:
    """Lay `kernel [3, 3, in, out]` in some corners of a patch, as `[16 in, corner * out]`."""
    _, _, inputs, _ = kernel.shape
    placed = [
        jnp.pad(kernel, ((down, 1 - down), (across, 1 - across), (0, 0), (0, 0)))
        for down, across in corners
    ]
    by_block = jnp.concatenate(placed, axis=-1).reshape(2, 2, 2, 2, -1).swapaxes(1, 2)
    return by_block.reshape(16 * inputs, -1)


def as_blocks(x: jax.Array) -> jax.Array:
    """Cut an image into 2x2 blocks, as `[batch, height / 2 + 1, width / 2 + 1, 4 channel]`.

    The image gets a border of zeros first. A patch is then 2x2 neighbouring blocks.
    """
    height, width, batch, channels = x.shape
    lines = barrier(jnp.moveaxis(x, 2, 0).reshape(batch, height, width * channels))
    padded = barrier(jnp.pad(lines, ((0, 0), (1, 1), (channels, channels))))
    pairs = barrier(padded.reshape(batch, height // 2 + 1, 2, width // 2 + 1, 2 * channels))
    return barrier(jnp.concatenate([pairs[:, :, 0], pairs[:, :, 1]], axis=-1))


def as_rows(blocks: jax.Array) -> jax.Array:
    """Return the patches `[height / 2 * width / 2 * batch, 16 channel]`.

    >>> image = jnp.array([[1, 2], [3, 4]]).reshape(2, 2, 1, 1)
    >>> as_rows(as_blocks(image))[0, PLACES].tolist()
    [[0, 0, 0, 0], [0, 1, 2, 0], [0, 3, 4, 0], [0, 0, 0, 0]]
    """
    batch, height, _, values = blocks.shape
    lines = barrier(barrier(jnp.moveaxis(blocks, 0, 2)).reshape(height, -1, values))
    shifts = [_shifted(lines, corner, axis=0, batch=batch) for corner in CORNERS]
    return barrier(jnp.concatenate(shifts, axis=-1)).reshape(-1, 4 * values)


def as_columns(blocks: jax.Array) -> jax.Array:
    """Return the transpose of `as_rows(blocks)`."""
    batch, height, _, values = blocks.shape
    planes = barrier(barrier(blocks.transpose(3, 1, 2, 0)).reshape(values, height, -1))
    shifts = [_shifted(planes, corner, axis=1, batch=batch) for corner in CORNERS]
    return barrier(jnp.concatenate(shifts)).reshape(4 * values, -1)


def _shifted(blocks: jax.Array, corner: tuple[int, ...], *, axis: int, batch: int) -> jax.Array:
    """Return each patch's block in `corner`. `axis` is the height, and `width * batch` follows."""
    down, across = corner
    height, length = blocks.shape[axis : axis + 2]
    blocks = lax.slice_in_dim(blocks, down, down + height - 1, axis=axis)
    return lax.slice_in_dim(blocks, across * batch, length - (1 - across) * batch, axis=axis + 1)


@jax.custom_vjp
def project(x: jax.Array, weights: jax.Array) -> jax.Array:
    """Return the patches of `x` times `weights`, with both rounded to the compute type."""
    rows = rearranged(lambda x: as_rows(as_blocks(x)), _rounded_image(x))
    return matmul(rows, rounded(weights))


def gradients(operands: Pair, gradient: jax.Array) -> Pair:
    """Return the gradients of the operands of `project`. XLA drops one that nothing needs."""
    x, weights = operands
    gradient = barrier(rounded(gradient)).reshape(-1, weights.shape[1])
    _, pull_back = jax.vjp(lambda x: as_rows(as_blocks(x)), x)
    [of_x] = pull_back(inner(gradient, rounded(weights)))
    columns = rearranged(lambda x: as_columns(as_blocks(x)), _rounded_image(x))
    return of_x, matmul(columns, gradient)


project.defvjp(lambda x, weights: (project(x, weights), (x, weights)), gradients)


def _rounded_image(x: jax.Array) -> jax.Array:
    """Round an image in the order in which the front ends store it, with the batch first."""
    return jnp.moveaxis(rounded(barrier(jnp.moveaxis(x, 2, 0))), 0, 2)
