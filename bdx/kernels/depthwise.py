"""Depthwise 3x3 convolution on `[height, width, batch, channel]`, as nine shifted multiplies.

XLA runs its own grouped convolution many times slower on a CPU.
"""

import math
from functools import reduce

import jax
import jax.numpy as jnp
import numpy as np

from bdx.kernels import accelerator
from bdx.kernels.backend import on_accelerator
from bdx.kernels.fusion import barrier
from bdx.kernels.products import Pair


@on_accelerator(accelerator.depthwise)
def depthwise(x: jax.Array, kernel: jax.Array) -> jax.Array:
    """Cross-correlate each channel of `x` with its part of `kernel [3, 3, 1, channel]`.

    The image is padded with zeros, and keeps its shape.

    Example:
        >>> kernel = np.ones((3, 3, 1, 2)) * [1, 10]
        >>> jax.jit(depthwise)(np.ones((2, 2, 1, 2)), kernel)[0, 0, 0].tolist()
        [4.0, 40.0]
    """
    return _depthwise(x, kernel)


@jax.custom_vjp
def _depthwise(x: jax.Array, kernel: jax.Array) -> jax.Array:
    return _weighted_sum(_shifts(x), kernel)


def _shifts(x: jax.Array) -> list[jax.Array]:
    """Return the image as each of the kernel's nine taps sees it."""
    height, width, _, _ = x.shape
    padded = barrier(jnp.pad(x, ((1, 1), (1, 1), (0, 0), (0, 0))))
    return [
        padded[down : down + height, across : across + width] for down, across in np.ndindex(3, 3)
    ]


def _weighted_sum(shifts: list[jax.Array], kernel: jax.Array) -> jax.Array:
    terms = (shift * tap for shift, tap in zip(shifts, kernel.reshape(9, -1), strict=True))
    return barrier(reduce(jnp.add, terms))


def _inner_product(first: jax.Array, second: jax.Array) -> jax.Array:
    """Return the sum of `first * second` for each channel.

    A few rows add up in the loop that multiplies them. A plain sum would copy each shift first.
    """
    parts = math.gcd(len(first), 8)
    pairs = zip(jnp.split(first, parts), jnp.split(second, parts), strict=True)
    return barrier(reduce(jnp.add, (one * other for one, other in pairs))).sum((0, 1, 2))


def _forward(x: jax.Array, kernel: jax.Array) -> tuple[jax.Array, Pair]:
    return _depthwise(x, kernel), (x, kernel)


def _backward(kept: Pair, gradient: jax.Array) -> Pair:
    x, kernel = kept
    shifts = _shifts(gradient)[::-1]  # One padded copy serves both gradients.
    taps = jnp.stack([_inner_product(shift, x) for shift in shifts])
    return _weighted_sum(shifts, kernel), taps.reshape(kernel.shape)


_depthwise.defvjp(_forward, _backward)
