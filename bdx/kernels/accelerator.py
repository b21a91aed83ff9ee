"""The forms of convolution and pooling for a GPU or a TPU. `backend` chooses them.

There the arithmetic of these small networks is nearly free, and a step costs the bytes that it
moves. So they use XLA's own convolution, which copies no patches and transforms no tiles. Each
function takes the arguments of the CPU's form that names it.

Arguments and results are float32, and convolution and pooling work in the compute type. XLA fuses
each conversion into the loop beside it, so the large arrays are stored only in the compute type.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.custom_batching import custom_vmap

from bdx.kernels.norm import Norm, batch_norm
from bdx.kernels.precision import compute_type
from bdx.kernels.products import Pair

if TYPE_CHECKING:
    from bdx.kernels.conv_unit import Unit


Padding = Sequence[tuple[int, int]]
Convolution = Callable[[jax.Array, jax.Array], jax.Array]

_ALIGNED = 8  # Tensor cores read a position's channels in groups of so many.
_SIGNAL = ("NWC", "WIO", "NWC")
_IMAGE = ("HWNC", "HWIO", "HWNC")


def convolve_1d(x: jax.Array, kernel: jax.Array, *, stride: int = 1) -> jax.Array:
    """See `conv1d.convolve`."""
    return _convolve(x, kernel, stride=stride, padding=_centred(kernel), layout=_SIGNAL)


def wide_convolve(x: jax.Array, kernel: jax.Array, *, stride: int, length: int) -> jax.Array:
    """See `conv1d.wide_convolve`.

    The samples of one stride become channels, which leaves a short kernel at a stride of 1.
    """
    width, _, outputs = kernel.shape
    taps = math.ceil(width / stride)
    blocks = length + taps - 1
    x = x[:, : blocks * stride]
    x = jnp.pad(x, ((0, 0), (0, blocks * stride - x.shape[1]), (0, 0)))
    kernel = jnp.pad(kernel, ((0, taps * stride - width), (0, 0), (0, 0)))
    folded = x.reshape(len(x), blocks, -1), kernel.reshape(taps, -1, outputs)
    return _convolve(*folded, stride=1, padding=[(0, 0)], layout=_SIGNAL)


def convolve_2d(x: jax.Array, kernel: jax.Array, *, stride: int = 1) -> jax.Array:
    """See `conv2d.convolve`. The kernel's sides may differ."""
    return _convolve(x, kernel, stride=stride, padding=_centred(kernel), layout=_IMAGE)


def pointwise(x: jax.Array, kernel: jax.Array, *, stride: int = 1) -> jax.Array:
    """See `conv2d.pointwise`."""
    return convolve_2d(x, kernel[None, None], stride=stride)


def halving(x: jax.Array, kernels: Sequence[jax.Array]) -> list[jax.Array]:
    """See `conv2d.halving`."""
    return [convolve_2d(x, kernel, stride=2) for kernel in kernels]


def depthwise(x: jax.Array, kernel: jax.Array) -> jax.Array:
    """See `depthwise.depthwise`."""
    convolution = partial(
        lax.conv_general_dilated,
        window_strides=(1, 1),
        padding="SAME",
        dimension_numbers=_IMAGE,
        feature_group_count=x.shape[-1],
    )
    return _in_compute_type(convolution, x, kernel)


def conv_units(
    x: jax.Array, units: Sequence["Unit"], *, train: bool
) -> list[tuple[jax.Array, Norm]]:
    """See `conv_unit.apply`. XLA fuses the norm, the ReLU and the pooling by itself."""
    results = []
    for unit in units:
        normalized, norm = batch_norm(convolve_2d(x, unit.kernel), unit.norm, train=train)
        pooled = max_pool_2d(normalized) if unit.pool else normalized
        results.append((jax.nn.relu(pooled), norm))
    return results


def _centred(kernel: jax.Array) -> Padding:
    return [(side // 2, side // 2) for side in kernel.shape[:-2]]


def _convolve(
    x: jax.Array, kernel: jax.Array, *, stride: int, padding: Padding, layout: tuple[str, str, str]
) -> jax.Array:
    convolution = partial(
        lax.conv_general_dilated,
        window_strides=[stride] * len(padding),
        padding=padding,
        dimension_numbers=layout,
    )
    # XLA aligns the channels of a single convolution, but not those of each member under `vmap`.
    convolved = _in_compute_type(convolution, _aligned(x, axes=1), _aligned(kernel, axes=2))
    return convolved[..., : kernel.shape[-1]]


def _aligned(array: jax.Array, *, axes: int) -> jax.Array:
    """Pad the last few axes with zeros, each to a multiple of `_ALIGNED`."""
    spare = [(0, -channels % _ALIGNED) for channels in array.shape[-axes:]]
    return jnp.pad(array, [(0, 0)] * (array.ndim - axes) + spare)


def _in_compute_type(convolution: Convolution, x: jax.Array, kernel: jax.Array) -> jax.Array:
    operands = (array.astype(compute_type()) for array in (x, kernel))
    return _for_members(convolution, *operands).astype(np.float32)


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _for_members(convolution: Convolution, x: jax.Array, kernel: jax.Array) -> jax.Array:
    """Return `convolution(x, kernel)`, with a gradient that suits `vmap` over members.

    `vmap` would turn the kernel's gradient into a forward convolution whose filter is as large as
    the image, on transposed copies of both operands. If instead the mapped convolution is
    differentiated, XLA knows the result as cuDNN's grouped gradient of a filter.
    """
    return convolution(x, kernel)


def _forward(convolution: Convolution, x: jax.Array, kernel: jax.Array) -> tuple[jax.Array, Pair]:
    return convolution(x, kernel), (x, kernel)


def _backward(convolution: Convolution, kept: Pair, gradient: jax.Array) -> Pair:
    x, kernel = kept
    [of_x] = jax.linear_transpose(lambda x: convolution(x, kernel), x)(gradient)
    return of_x, _kernel_gradient(convolution, x, kernel, gradient)


def _kernel_gradient(convolution: Convolution, *operands: jax.Array) -> jax.Array:
    """Return the kernel's gradient, for the input, the kernel and the output's gradient."""

    @custom_vmap
    def of_one(x: jax.Array, kernel: jax.Array, gradient: jax.Array) -> jax.Array:
        return jax.linear_transpose(partial(convolution, x), kernel)(gradient)[0]

    @of_one.def_vmap
    def of_all(
        members: int, is_mapped: Sequence[bool], x: jax.Array, *others: jax.Array
    ) -> tuple[jax.Array, bool]:
        mapped = jax.vmap(convolution, in_axes=(0 if is_mapped[0] else None, 0))
        kernel, gradient = (
            array if has_members else lax.broadcast(array, (members,))
            for array, has_members in zip(others, is_mapped[1:], strict=True)
        )
        return _kernel_gradient(mapped, x, kernel, gradient), True

    return of_one(*operands)


_for_members.defvjp(_forward, _backward)


def max_pool_1d(x: jax.Array, size: int = 2) -> jax.Array:
    """See `pooling.max_pool_1d`."""
    return _max_pool(x, sizes=(1, size, 1), strides=(1, size, 1))


def max_pool_2d(x: jax.Array, size: int = 2) -> jax.Array:
    """See `pooling.max_pool_2d`."""
    return _max_pool(x, sizes=(size, size, 1, 1), strides=(2, 2, 1, 1))


def _max_pool(x: jax.Array, *, sizes: Sequence[int], strides: Sequence[int]) -> jax.Array:
    """Pick each pool's first maximum. Its gradient then needs one byte for each, and not `x`."""
    overhang = [(0, size - stride) for size, stride in zip(sizes, strides, strict=True)]
    padded = jnp.pad(x.astype(compute_type()), overhang, constant_values=-np.inf)
    inputs = []
    for first in np.ndindex(*sizes):
        ends = np.add(first, x.shape) - strides + 1
        inputs.append(lax.slice(padded, first, ends.tolist(), strides))

    largest = inputs[0]
    winners = jnp.zeros(largest.shape, np.int8)
    for place, values in enumerate(inputs[1:], start=1):
        winners = jnp.where((values > largest) | jnp.isnan(values), np.int8(place), winners)
        largest = jnp.maximum(largest, values)
    return lax.select_n(winners, *inputs).astype(np.float32)
