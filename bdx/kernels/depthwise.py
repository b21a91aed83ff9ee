"""Depthwise 3x3 convolution on `[height, width, batch, channel]`, as nine shifted multiplies.

XLA runs its own grouped convolution many times slower on a CPU.
"""

import math
from functools import reduce

import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import optimization_barrier as barrier


def _shifts(x: jax.Array) -> list[jax.Array]:
    padded = barrier(jnp.pad(x, ((1, 1), (1, 1), (0, 0), (0, 0))))
    return [padded[i : i + x.shape[0], j : j + x.shape[1]] for i, j in np.ndindex(3, 3)]


def _weigh(shifts: list[jax.Array], taps: jax.Array) -> jax.Array:
    return barrier(reduce(jnp.add, (shift * tap for shift, tap in zip(shifts, taps, strict=True))))


@jax.custom_vjp
def depthwise(x: jax.Array, kernel: jax.Array) -> jax.Array:
    """Cross-correlate each channel with its own of `kernel [3, 3, 1, channel]`, zero-padded."""
    return _weigh(_shifts(x), kernel.reshape(9, -1))


def _inner(a: jax.Array, b: jax.Array) -> jax.Array:
    """Return the sum of `a * b` for each channel.

    A few rows add up in the loop that multiplies them. A plain sum would copy each shift first.
    """
    parts = math.gcd(len(a), 8)
    pairs = zip(jnp.split(a, parts), jnp.split(b, parts), strict=True)
    return barrier(reduce(jnp.add, (one * other for one, other in pairs))).sum((0, 1, 2))


def _backward(kept: tuple[jax.Array, jax.Array], dy: jax.Array) -> tuple[jax.Array, jax.Array]:
    x, kernel = kept
    shifts = _shifts(dy)[::-1]  # one padded copy serves both gradients
    taps = jnp.stack([_inner(shift, x) for shift in shifts])
    return _weigh(shifts, kernel.reshape(9, -1)), taps.reshape(kernel.shape)


depthwise.defvjp(lambda x, kernel: (depthwise(x, kernel), (x, kernel)), _backward)
