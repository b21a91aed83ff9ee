"""Convolution, batch norm, ReLU and 2x2 max pooling of images, as one kernel.

It equals those four layers in turn, but pools first, so that normalisation and ReLU see a quarter
of the values. That is exact because both are monotonic once the sign of batch norm's scale is moved
into the convolution. In inference the whole scale is.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp

from bdx.kernels import accelerator, stem, winograd
from bdx.kernels.backend import on_accelerator
from bdx.kernels.fusion import barrier, relu
from bdx.kernels.norm import Moments, Norm, folded, moments_of, normalize
from bdx.kernels.pooling import max_pool_2d

# Up to this many input channels, a pooled 3x3 unit is faster on patches than through Winograd.
_FEW_CHANNELS = 12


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
        >>> import numpy as np
        >>> norm = Norm(scale=np.ones(1), bias=np.zeros(1), mean=np.array([4.0]), var=np.ones(1))
        >>> unit = Unit(np.ones((3, 3, 1, 1)), norm, pool=True)
        >>> [(pooled, _)] = jax.jit(lambda x: apply(x, [unit], train=False))(np.ones((2, 4, 1, 1)))
        >>> np.asarray(pooled).ravel().round(3).tolist()  # The largest sums are 6.
        [2.0, 2.0]
    """
    kernels = [unit.kernel * (_sign(unit) if train else folded(unit.norm).gain) for unit in units]
    if len(units) == 1 and _suits_patches(units[0]):
        pooled, moments = stem.convolve_and_pool(x, kernels[0])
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
    if not train:
        return relu(x + folded(unit.norm).offset), unit.norm
    normalized, norm = normalize(x, moments, unit.norm, sign=_sign(unit))
    return relu(normalized), norm
