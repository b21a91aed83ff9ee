"""Convolution along time, on `[batch, time, channel]`, as patches and one matrix product.

XLA's own convolution is slow on a CPU for so few channels, and slower still inside a loop.
"""

import math
from functools import partial, reduce

import jax
import jax.numpy as jnp
from jax import lax

from bdx.kernels import accelerator
from bdx.kernels.backend import on_accelerator
from bdx.kernels.fusion import barrier
from bdx.kernels.products import linear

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
    return _project(_patches(x, len(kernel), stride), kernel)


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
    patches = _runs(x, span * block, every=block)
    placed = [
        jnp.pad(kernel, ((start, span * block - width - start), (0, 0), (0, 0)))
        for start in range(0, block, stride)
    ]
    by_group = _project(patches, jnp.stack(placed, axis=-2))
    return by_group.reshape(batch, -1, outputs)[:, :length]


def _project(patches: jax.Array, weights: jax.Array) -> jax.Array:
    """Map `[batch, run, value]` by `weights`, whose leading axes are those of the values."""
    batch, runs, values = patches.shape
    product = linear(patches.reshape(-1, values), weights.reshape(values, -1), rounds=False)
    return product.reshape(batch, runs, -1)


def _runs(x: jax.Array, width: int, *, every: int) -> jax.Array:
    """Return the runs of `width` samples that start `every` so many: `[batch, run, value]`.

    Each run is one copy of adjacent values. Joining shifted slices would copy them twice.
    """
    batch, time, channels = x.shape
    starts = jnp.arange(batch)[:, None] * time + jnp.arange(0, time - width + 1, every)
    axes = lax.GatherDimensionNumbers(
        offset_dims=(2,), collapsed_slice_dims=(), start_index_map=(0,)
    )
    runs = lax.gather(
        barrier(x).ravel(),
        channels * starts[..., None],
        axes,
        slice_sizes=(width * channels,),
        mode="promise_in_bounds",
    )
    return barrier(runs)


@partial(jax.custom_vjp, nondiff_argnums=(1, 2))
def _patches(x: jax.Array, width: int, stride: int) -> jax.Array:
    """Return `[batch, time // stride, width * channel]`."""
    padding = (0, 0, 0), (width // 2, width // 2 + 1 - stride, 0), (0, 0, 0)
    return _runs(lax.pad(barrier(x), 0.0, padding), width, every=stride)


def _patches_forward(x: jax.Array, width: int, stride: int) -> tuple[jax.Array, None]:
    return _patches(x, width, stride), None


def _patches_backward(width: int, stride: int, _: None, gradient: jax.Array) -> tuple[jax.Array]:
    """Sum each phase of the stride by itself. Autodiff would pad every tap with interior zeros."""
    taps = jnp.split(barrier(gradient), width, axis=-1)
    phases: list[list[jax.Array]] = [[jnp.zeros_like(taps[0])] for _ in range(stride)]
    for offset, tap in enumerate(taps, start=-(width // 2)):
        shift, phase = divmod(offset, stride)
        phases[phase].append(lax.pad(tap, 0.0, ((0, 0, 0), (shift, -shift, 0), (0, 0, 0))))
    sums = barrier(jnp.stack([reduce(jnp.add, phase) for phase in phases], axis=2))
    return (barrier(sums.reshape(len(sums), -1, sums.shape[-1])),)


_patches.defvjp(_patches_forward, _patches_backward)
