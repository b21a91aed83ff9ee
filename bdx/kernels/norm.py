"""Batch norm over all axes but the last.

    y = scale * (x - mean) / sqrt(var + EPSILON) + bias

See S. Ioffe and C. Szegedy, "Batch normalization: accelerating deep network training by reducing
internal covariate shift", ICML (2015).
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from bdx.kernels.fusion import barrier

MOMENTUM = 0.9
EPSILON = 1e-5


class Norm(NamedTuple):
    """The parameters and the running statistics of one batch norm, each `[channel]`."""

    scale: jax.Array
    bias: jax.Array
    mean: jax.Array
    var: jax.Array


class Moments(NamedTuple):
    """A batch's mean and mean square, each `[channel]`."""

    mean: jax.Array
    square: jax.Array


class Affine(NamedTuple):
    """Batch norm as `x * gain + offset`, each `[channel]`."""

    gain: jax.Array
    offset: jax.Array


def folded(norm: Norm) -> Affine:
    """Return batch norm under its statistics. A convolution before it can take over the gain."""
    gain = norm.scale * jax.lax.rsqrt(norm.var + EPSILON)
    return barrier(Affine(gain, offset=norm.bias - norm.mean * gain))


def shifted(x: jax.Array, offset: jax.Array) -> jax.Array:
    """Return what is left of batch norm, after a convolution that took over the gain."""
    return barrier(x) + offset


def batch_norm(x: jax.Array, norm: Norm, *, train: bool) -> tuple[jax.Array, Norm]:
    """Normalise `x [..., channel]`, and return it with the updated `norm`.

    In training the batch's own statistics serve, and the running ones move towards them.

    Example:
        >>> norm = Norm(scale=jnp.ones(1), bias=jnp.zeros(1), mean=jnp.zeros(1), var=jnp.ones(1))
        >>> y, norm = batch_norm(jnp.array([[8.0], [12.0]]), norm, train=True)
        >>> [round(value, 3) for value in (*y.ravel().tolist(), norm.mean.item())]
        [-1.0, 1.0, 1.0]
    """
    x = barrier(x)
    if train:
        return normalize(x, moments_of(x), norm)
    gain, offset = folded(norm)
    return x * gain + offset, norm


def moments_of(x: jax.Array) -> Moments:
    """Return the moments of `[..., channel]`."""
    axes = tuple(range(x.ndim - 1))
    return Moments(mean=x.mean(axes), square=(x * x).mean(axes))


def normalize(
    x: jax.Array, moments: Moments, norm: Norm, *, sign: jax.Array | float = 1.0
) -> tuple[jax.Array, Norm]:
    """Return `batch_norm` of `sign * x` in training, where the `moments` of `x` are known."""
    mean, square = barrier(moments)
    var = jnp.maximum(square - mean * mean, 0)
    gain, offset = folded(Norm(sign * norm.scale, norm.bias, mean, var))
    updated = norm._replace(
        mean=MOMENTUM * norm.mean + (1 - MOMENTUM) * sign * mean,
        var=MOMENTUM * norm.var + (1 - MOMENTUM) * var,
    )
    return x * gain + offset, updated
