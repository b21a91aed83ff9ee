"""Convolution along time, on `[batch, time, channel]`, as patches and one matrix product.

XLA's own convolution is slow on a CPU for so few channels, and slower still inside a loop.
"""

from functools import partial, reduce

import jax
import jax.numpy as jnp
from jax.lax import optimization_barrier as barrier

_COLUMNS = 32  # a product with fewer leaves the vector registers part empty


def convolve(x: jax.Array, kernel: jax.Array, stride: int = 1) -> jax.Array:
    """Cross-correlate with a centred `[odd width, in, out]` kernel and zero padding.

    Returns `[batch, time // stride, out]`; `stride` must divide `time`.
    """
    rows = _patches(x, len(kernel), stride)
    y = rows.reshape(-1, rows.shape[-1]) @ kernel.reshape(rows.shape[-1], -1)
    return y.reshape(*rows.shape[:2], -1)


def wide_convolve(x: jax.Array, kernel: jax.Array, stride: int, length: int) -> jax.Array:
    """Cross-correlate a wide `[width, in, out]` kernel from the first sample on.

    Returns `[batch, length, out]`, with zeros for samples past the end. Neighbouring outputs share
    one longer patch, which makes the copies fewer and the product wider.
    """
    (batch, time, _), (width, _, outputs) = x.shape, kernel.shape
    group = max(1, _COLUMNS // outputs)
    block, count = stride * group, -(-length // group)
    span = -(-(width + block - stride) // block)
    needed = (count + span - 1) * block
    x = jnp.pad(x[:, :needed], ((0, 0), (0, max(0, needed - time)), (0, 0)))
    blocks = barrier(x.reshape(batch, count + span - 1, -1))
    rows = barrier(jnp.concatenate([blocks[:, i : i + count] for i in range(span)], axis=-1))
    placed = [
        jnp.pad(kernel, ((first, span * block - width - first), (0, 0), (0, 0)))
        for first in range(0, block, stride)
    ]
    y = rows.reshape(batch * count, -1) @ jnp.stack(placed, axis=-2).reshape(rows.shape[-1], -1)
    return y.reshape(batch, -1, outputs)[:, :length]


@partial(jax.custom_vjp, nondiff_argnums=(1, 2))
def _patches(x: jax.Array, width: int, stride: int) -> jax.Array:
    padded = jnp.pad(barrier(x), ((0, 0), (width // 2, width // 2), (0, 0)))
    taps = [padded[:, tap : tap + x.shape[1] - stride + 1 : stride] for tap in range(width)]
    return barrier(jnp.concatenate(taps, axis=-1))


def _patches_backward(width: int, stride: int, _: None, gradient: jax.Array) -> tuple[jax.Array]:
    """Sum each phase of the stride by itself. Autodiff would pad every tap with interior zeros."""
    taps = jnp.split(barrier(gradient), width, axis=-1)
    phases: list[list[jax.Array]] = [[jnp.zeros_like(taps[0])] for _ in range(stride)]
    for offset, tap in enumerate(taps, -(width // 2)):
        shift, phase = divmod(offset, stride)
        phases[phase].append(jax.lax.pad(tap, 0.0, ((0, 0, 0), (shift, -shift, 0), (0, 0, 0))))
    summed = barrier(jnp.stack([reduce(jnp.add, phase) for phase in phases], axis=2))
    return (barrier(summed.reshape(len(summed), -1, summed.shape[-1])),)


_patches.defvjp(lambda x, width, stride: (_patches(x, width, stride), None), _patches_backward)
