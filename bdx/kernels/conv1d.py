"""Convolution along time, on `[batch, time, channel]`, as patches and one matrix product.

XLA's own convolution is slow on a CPU for so few channels, and slower still inside a loop.
"""

import math
from functools import partial, reduce

import jax
import jax.numpy as jnp

from bdx.kernels import accelerator
from bdx.kernels.backend import on_accelerator
from bdx.kernels.fusion import barrier

_COLUMNS = 32  # a product with fewer leaves the vector registers part empty


@on_accelerator(accelerator.convolve_1d)
def convolve(x: jax.Array, kernel: jax.Array, *, stride: int = 1) -> jax.Array:
    """Cross-correlate with a centred kernel and zero padding.

    Args:
        x: `[batch, time, in]`.
        kernel: `[odd width, in, out]`.
        stride: Must divide `time`.

    Returns:
        `[batch, time // stride, out]`.

    Example:
        >>> x = jnp.array([1.0, 2.0, 3.0, 4.0]).reshape(1, 4, 1)
        >>> jax.jit(convolve)(x, jnp.ones((3, 1, 1))).ravel().tolist()
        [3.0, 6.0, 9.0, 7.0]
    """
    patches = _patches(x, len(kernel), stride)
    batch, length, values = patches.shape
    product = patches.reshape(-1, values) @ kernel.reshape(values, -1)
    return product.reshape(batch, length, -1)


@on_accelerator(accelerator.wide_convolve)
def wide_convolve(x: jax.Array, kernel: jax.Array, *, stride: int, length: int) -> jax.Array:
    """Cross-correlate with a wide kernel, from the first sample on.

    A group of neighbouring outputs shares one longer patch, which makes the copies fewer and the
    product wider.

    Args:
        x: `[batch, time, in]`. Samples past its end count as zeros.
        kernel: `[width, in, out]`.
        stride: The samples between two outputs.
        length: How many outputs are wanted.

    Returns:
        `[batch, length, out]`.

    Example:
        >>> sums_of_four = jax.jit(partial(wide_convolve, stride=2, length=3))
        >>> sums_of_four(jnp.arange(6.0).reshape(1, 6, 1), jnp.ones((4, 1, 1))).ravel().tolist()
        [6.0, 14.0, 9.0]
    """
    batch, time, _ = x.shape
    width, _, outputs = kernel.shape
    group = max(1, _COLUMNS // outputs)
    groups = math.ceil(length / group)
    block = stride * group  # the samples from one group to the next
    span = math.ceil((width + block - stride) / block)  # the blocks that a group reads
    needed = (groups + span - 1) * block

    x = jnp.pad(x[:, :needed], ((0, 0), (0, max(0, needed - time)), (0, 0)))
    blocks = barrier(x.reshape(batch, groups + span - 1, -1))
    shifts = [blocks[:, shift : shift + groups] for shift in range(span)]
    patches = barrier(jnp.concatenate(shifts, axis=-1)).reshape(batch * groups, -1)
    placed = [
        jnp.pad(kernel, ((start, span * block - width - start), (0, 0), (0, 0)))
        for start in range(0, block, stride)
    ]
    weights = jnp.stack(placed, axis=-2).reshape(patches.shape[-1], -1)
    return (patches @ weights).reshape(batch, -1, outputs)[:, :length]


@partial(jax.custom_vjp, nondiff_argnums=(1, 2))
def _patches(x: jax.Array, width: int, stride: int) -> jax.Array:
    """Return `[batch, time // stride, width * channel]`."""
    padded = jnp.pad(barrier(x), ((0, 0), (width // 2, width // 2), (0, 0)))
    taps = [padded[:, tap : tap + x.shape[1] - stride + 1 : stride] for tap in range(width)]
    return barrier(jnp.concatenate(taps, axis=-1))


def _patches_forward(x: jax.Array, width: int, stride: int) -> tuple[jax.Array, None]:
    return _patches(x, width, stride), None


def _patches_backward(width: int, stride: int, _: None, gradient: jax.Array) -> tuple[jax.Array]:
    """Sum each phase of the stride by itself. Autodiff would pad every tap with interior zeros."""
    taps = jnp.split(barrier(gradient), width, axis=-1)
    phases: list[list[jax.Array]] = [[jnp.zeros_like(taps[0])] for _ in range(stride)]
    for offset, tap in enumerate(taps, start=-(width // 2)):
        shift, phase = divmod(offset, stride)
        phases[phase].append(jax.lax.pad(tap, 0.0, ((0, 0, 0), (shift, -shift, 0), (0, 0, 0))))
    sums = barrier(jnp.stack([reduce(jnp.add, phase) for phase in phases], axis=2))
    return (barrier(sums.reshape(len(sums), -1, sums.shape[-1])),)


_patches.defvjp(_patches_forward, _patches_backward)
