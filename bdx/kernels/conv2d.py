"""Convolutions of images `[height, width, batch, channel]`, as matrix products.

As in every deep learning library, they are cross-correlations. Kernels are centred, and the image
is padded with zeros.
"""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from bdx.kernels import accelerator, patches, products, winograd
from bdx.kernels.backend import on_accelerator
from bdx.kernels.fusion import barrier

_WINOGRAD_SIDE = 8  # on a smaller map, transforming the kernel costs more than it saves


@on_accelerator(accelerator.convolve_2d)
def convolve(x: jax.Array, kernel: jax.Array, *, stride: int = 1) -> jax.Array:
    """Convolve `x` with a square `kernel [odd size, odd size, in, out]`, at every `stride`.

    Example:
        >>> image, kernel = np.ones((3, 3, 1, 1)), np.ones((3, 3, 1, 1))
        >>> jax.jit(convolve)(image, kernel).squeeze().tolist()
        [[4.0, 6.0, 4.0], [6.0, 9.0, 6.0], [4.0, 6.0, 4.0]]
    """
    height, width, _, _ = x.shape
    size, _, _, outputs = kernel.shape
    if size == 3 and stride == 1 and height >= _WINOGRAD_SIDE:
        return winograd.convolve(x, kernel)
    reach = (size // 2, size // 2)
    padded = jnp.pad(x, (reach, reach, (0, 0), (0, 0)))
    taps = [
        padded[down : down + height : stride, across : across + width : stride]
        for down, across in np.ndindex(size, size)
    ]
    return jnp.concatenate(taps, axis=-1) @ kernel.reshape(-1, outputs)


@on_accelerator(accelerator.pointwise)
def pointwise(x: jax.Array, kernel: jax.Array, *, stride: int = 1) -> jax.Array:
    """Convolve `x` with a 1x1 `kernel [in, out]`, at every `stride`.

    Example:
        >>> pointwise(jnp.ones((4, 4, 1, 3)), jnp.ones((3, 1)), stride=2).squeeze().tolist()
        [[3.0, 3.0], [3.0, 3.0]]
    """
    if stride > 1:
        x = barrier(x[::stride, ::stride])
    mixed = products.mix(x.reshape(-1, x.shape[-1]), kernel)
    return mixed.reshape(*x.shape[:-1], -1)


@on_accelerator(accelerator.halving)
def halving(x: jax.Array, kernels: Sequence[jax.Array]) -> list[jax.Array]:
    """Convolve `x` at stride 2 with each of `kernels [3, 3, in, out]`.

    It suits an image of few channels and even sides. All kernels read one copy of its patches.

    Example:
        >>> [sums] = jax.jit(halving)(np.ones((4, 4, 1, 1)), [np.ones((3, 3, 1, 1))])
        >>> sums.squeeze().tolist()
        [[4.0, 6.0], [6.0, 9.0]]
    """
    height, width, batch, _ = x.shape
    weights = patches.weights_of(jnp.concatenate(kernels, axis=-1), corners=[(0, 0)])
    joined = patches.project(x, weights).reshape(height // 2, width // 2, batch, -1)
    ends = np.cumsum([kernel.shape[-1] for kernel in kernels])
    return jnp.split(joined, ends[:-1], axis=-1)
