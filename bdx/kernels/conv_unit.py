"""Convolution, batch norm, ReLU and 2x2 max pooling of images, as one kernel.

It equals those four layers in turn, but pools first, so that normalisation and ReLU see a quarter
of the values. That is exact because both are monotonic once the sign of batch norm's scale is moved
into the convolution.
"""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from bdx.kernels import accelerator, winograd
from bdx.kernels.backend import on_accelerator
from bdx.kernels.fusion import barrier, relu
from bdx.kernels.norm import Moments, Norm, moments_of, normalize
from bdx.kernels.pooling import max_of_four, max_pool_2d
from bdx.kernels.winograd import matmul

# Up to this many input channels, a pooled 3x3 unit is faster on patches than through Winograd.
_FEW_CHANNELS = 4
_PATCH = 4 * 4  # the positions that the four outputs of one pool read


class Unit(NamedTuple):
    """A convolution's `kernel [1 or 3, 1 or 3, in, out]`, its norm, and whether it is pooled."""

    kernel: jax.Array
    norm: Norm
    pool: bool


@on_accelerator(accelerator.conv_units)
def apply(x: jax.Array, units: Sequence[Unit], *, train: bool) -> list[tuple[jax.Array, Norm]]:
    """Return `max_pool(relu(batch_norm(conv(x))))` and the updated norm, for each of `units`.

    Args:
        x: `[height, width, batch, in]`.
        units: Their kernels have one shape, so that a single convolution serves them all.
        train: See `norm.batch_norm`.

    Example:
        >>> norm = Norm(scale=np.ones(1), bias=np.zeros(1), mean=np.array([4.0]), var=np.ones(1))
        >>> unit = Unit(np.ones((3, 3, 1, 1)), norm, pool=True)
        >>> [(pooled, _)] = jax.jit(lambda x: apply(x, [unit], train=False))(np.ones((2, 4, 1, 1)))
        >>> np.asarray(pooled).ravel().round(3).tolist()  # The largest sums are 6.
        [2.0, 2.0]
    """
    kernels = [unit.kernel * _sign(unit) for unit in units]
    if len(units) == 1 and _suits_patches(units[0]):
        pooled, moments = _pool_patches(x, kernels[0])
        return [_activate(pooled, moments, units[0], train=train)]

    joined = winograd.convolve(x, jnp.concatenate(kernels, axis=-1))
    results = []
    for unit, convolved in zip(units, jnp.split(joined, len(units), axis=-1), strict=True):
        convolved = barrier(convolved)
        pooled = max_pool_2d(convolved) if unit.pool else convolved
        results.append(_activate(pooled, moments_of(convolved), unit, train=train))
    return results


def _sign(unit: Unit) -> jax.Array | float:
    return jnp.where(unit.norm.scale < 0, -1.0, 1.0) if unit.pool else 1.0


def _suits_patches(unit: Unit) -> bool:
    height, width, inputs, _ = unit.kernel.shape
    return unit.pool and (height, width) == (3, 3) and inputs <= _FEW_CHANNELS


def _activate(x: jax.Array, moments: Moments, unit: Unit, *, train: bool) -> tuple[jax.Array, Norm]:
    normalized, norm = normalize(x, moments, unit.norm, train=train, sign=_sign(unit))
    return relu(normalized), norm


@jax.jit
def _pool_patches(x: jax.Array, kernel: jax.Array) -> tuple[jax.Array, Moments]:
    """Return a pooled 3x3 convolution, and its moments before pooling.

    The four outputs of a pool read one 4x4 patch. Their moments follow from the patches' own,
    so no gradient has to flow back through the large unpooled array for batch norm's sake.
    Under `vmap` the patches and their moments are computed once for all members.
    """
    height, width, batch, _ = x.shape
    outputs = kernel.shape[-1]
    padded = jnp.pad(jnp.moveaxis(x, -1, 0), ((0, 0), (1, 1), (1, 1), (0, 0)))
    shifts = [
        padded[:, down : down + height - 1 : 2, across : across + width - 1 : 2]
        for down, across in np.ndindex(4, 4)
    ]
    # The products below read the patches in both orders. Each is stored, as `fusion` explains.
    columns = barrier(jnp.concatenate(shifts)).reshape(-1, height * width * batch // 4)
    rows = barrier(columns.T)  # [patch, value]

    # The kernel lies in each of the patch's four corners.
    placed = [
        jnp.pad(kernel, ((down, 1 - down), (across, 1 - across), (0, 0), (0, 0)))
        for down, across in np.ndindex(2, 2)
    ]
    weights = jnp.stack(placed, axis=-2).reshape(-1, 4 * outputs)
    mean = matmul(columns.mean(1), weights)
    products = matmul(columns, rows) / len(rows)
    square = (matmul(products, weights) * weights).sum(0)

    pooled = max_of_four(_project(rows, columns, weights))
    moments = Moments(mean=mean.reshape(4, -1).mean(0), square=square.reshape(4, -1).mean(0))
    return pooled.reshape(height // 2, width // 2, batch, outputs), moments


@jax.custom_vjp
def _project(rows: jax.Array, columns: jax.Array, weights: jax.Array) -> jax.Array:
    """Return `rows @ weights` as `[patch, 2, 1, 2, out]`, ready to pool.

    `columns` is `rows.T`, which the weights' gradient reads faster.
    """
    if rows.shape[1] > _PATCH:
        return matmul(rows, weights).reshape(len(rows), 2, 1, 2, -1)

    # With one channel, nine multiply-adds fuse into the pooling, and the product is never stored.
    def output(top: int, left: int) -> jax.Array:
        taps = [4 * (top + down) + left + across for down, across in np.ndindex(3, 3)]
        corner = weights.reshape(_PATCH, 2, 2, -1)[:, top, left]
        return reduce(jnp.add, (rows[:, tap, None] * corner[tap] for tap in taps))

    pairs = [jnp.stack([output(top, 0), output(top, 1)], axis=1)[:, None] for top in (0, 1)]
    return jnp.stack(pairs, axis=1)


def _project_forward(
    rows: jax.Array, columns: jax.Array, weights: jax.Array
) -> tuple[jax.Array, Sequence[jax.Array]]:
    return _project(rows, columns, weights), (columns, weights)


def _project_backward(
    kept: Sequence[jax.Array], gradient: jax.Array
) -> tuple[jax.Array, None, jax.Array]:
    columns, weights = kept
    gradient = gradient.reshape(len(gradient), -1)
    return matmul(gradient, weights.T), None, matmul(columns, gradient)


_project.defvjp(_project_forward, _project_backward)
