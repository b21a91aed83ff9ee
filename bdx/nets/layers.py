"""Batch norm, and convolution, batch norm, ReLU and max pooling as one unit.

The unit equals those four layers in turn, but pools first, so that normalisation and ReLU see a
quarter of the values. That is exact because both are monotonic once the sign of batch norm's
scale is moved into the kernel.

The barriers stop XLA from fusing these short loops with the reshapes around them, which on a
CPU costs their vectorisation.
"""

import math
from collections.abc import Sequence
from functools import partial, reduce

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import optimization_barrier as barrier

from bdx.kernels.pooling import max_of_four, max_pool
from bdx.kernels.winograd import convolve, matmul

MOMENTUM = 0.9
EPSILON = 1e-5
# Up to this many input channels, a pooled 3x3 unit is faster on patches than through Winograd.
_FEW_CHANNELS = 4

Moments = tuple[jax.Array, jax.Array]


@partial(jax.jit, static_argnums=(1, 2))
def nested_uniform(key: jax.Array, shape: tuple[int, ...], dtype: type = jnp.float32) -> jax.Array:
    """Draw `[..., in, out]` weights from U(-1, 1) / sqrt(fan-in).

    Each draw is keyed by its channel pair, so a narrow layer starts as a corner of a wide one.
    """
    *taps, inputs, outputs = shape

    def draw(pair: jax.Array) -> jax.Array:
        return jax.random.uniform(jax.random.fold_in(key, pair), taps, dtype, -1, 1)

    pairs = (jnp.arange(inputs)[:, None] << 16) + jnp.arange(outputs)
    weights = jax.vmap(draw, out_axes=-1)(pairs.ravel())
    return weights.reshape(shape) / math.sqrt(math.prod(shape[:-1]))


class _Normed(nn.Module):
    """The variables and the arithmetic of batch norm."""

    def _declare(self, channels: int) -> None:
        self.scale = self.param("scale", nn.initializers.ones, (channels,))
        self.bias = self.param("bias", nn.initializers.zeros, (channels,))
        self.mean = self.variable("batch_stats", "mean", jnp.zeros, (channels,))
        self.var = self.variable("batch_stats", "var", jnp.ones, (channels,))

    def _normalize(
        self, y: jax.Array, moments: Moments, train: bool, sign: jax.Array | float = 1.0
    ) -> jax.Array:
        """Normalise `sign * y`, given the mean and mean square of `y`."""
        if train:
            mean, square = barrier(moments)
            var = jnp.maximum(square - mean * mean, 0)
            self.mean.value = MOMENTUM * self.mean.value + (1 - MOMENTUM) * sign * mean
            self.var.value = MOMENTUM * self.var.value + (1 - MOMENTUM) * var
        else:
            mean, var = sign * self.mean.value, self.var.value
        gain = sign * self.scale * jax.lax.rsqrt(var + EPSILON)
        gain, offset = barrier((gain, self.bias - mean * gain))
        return y * gain + offset


def _moments(y: jax.Array) -> Moments:
    axes = tuple(range(y.ndim - 1))
    return y.mean(axes), (y * y).mean(axes)


def relu(x: jax.Array) -> jax.Array:
    """Apply ReLU, and store the result, so that the loop before it ends here."""
    return barrier(nn.relu(x))


class BatchNorm(_Normed):
    """Batch norm over all axes but the last."""

    channels: int

    def setup(self) -> None:
        self._declare(self.channels)

    def __call__(self, y: jax.Array, *, train: bool) -> jax.Array:
        y = barrier(y)
        return self._normalize(y, _moments(y), train)


class ConvUnit(_Normed):
    """Convolution without bias, batch norm, ReLU and, if `pool`, 2x2 max pooling."""

    inputs: int
    outputs: int
    size: tuple[int, int] = (3, 3)
    pool: bool = False

    def setup(self) -> None:
        self.kernel = self.param("kernel", nested_uniform, (*self.size, self.inputs, self.outputs))
        self._declare(self.outputs)

    def __call__(self, x: jax.Array, *, train: bool) -> jax.Array:
        """Map `[height, width, batch, inputs]` to `[height, width, batch, outputs]`, or half."""
        if self.pool and self.size == (3, 3) and self.inputs <= _FEW_CHANNELS:
            return self._activate(*_pool_patches(x, self.signed_kernel()), train=train)
        return self.finish(convolve(x, self.signed_kernel()), train=train)

    def signed_kernel(self) -> jax.Array:
        """Return the kernel whose output `finish` expects."""
        return self.kernel * self._sign()

    def finish(self, y: jax.Array, *, train: bool) -> jax.Array:
        """Apply everything after the convolution."""
        y = barrier(y)
        return self._activate(max_pool(y) if self.pool else y, _moments(y), train=train)

    def _sign(self) -> jax.Array | float:
        return jnp.where(self.scale < 0, -1.0, 1.0) if self.pool else 1.0

    def _activate(self, y: jax.Array, moments: Moments, *, train: bool) -> jax.Array:
        return relu(self._normalize(y, moments, train, self._sign()))


class Kernel(nn.Module):
    """Returns the `[..., in, out]` weights of a layer without bias."""

    @nn.compact
    def __call__(self, *shape: int) -> jax.Array:
        return self.param("kernel", nested_uniform, shape)


def dense(outputs: int, name: str) -> nn.Dense:
    """Return a dense layer that starts as a corner of a wider one."""
    return nn.Dense(outputs, kernel_init=nested_uniform, name=name)


def classify(module: nn.Module, features: jax.Array, classes: int) -> jax.Array:
    """End a network: sow `[batch, feature]` as `intermediates/features`, and return the logits."""
    module.sow("intermediates", "features", features)
    return dense(classes, "head")(features)


def side_by_side(units: Sequence[ConvUnit], x: jax.Array, *, train: bool) -> list[jax.Array]:
    """Apply units of one shape to one input, with a single convolution."""
    kernel = jnp.concatenate([unit.signed_kernel() for unit in units], axis=-1)
    outputs = jnp.split(convolve(x, kernel), len(units), axis=-1)
    return [unit.finish(y, train=train) for unit, y in zip(units, outputs, strict=True)]


@jax.jit
def _pool_patches(x: jax.Array, kernel: jax.Array) -> tuple[jax.Array, Moments]:
    """Return a pooled 3x3 convolution, and the mean and mean square before pooling.

    The four outputs of a pool read one 4x4 patch. Their moments follow from the patches' own,
    so no gradient has to flow back through the large unpooled array for batch norm's sake.
    Under `vmap` the patches and their moments are computed once for all members.
    """
    height, width, batch, _ = x.shape
    outputs = kernel.shape[-1]
    padded = jnp.pad(jnp.moveaxis(x, -1, 0), ((0, 0), (1, 1), (1, 1), (0, 0)))
    shifts = [padded[:, i : i + height - 1 : 2, j : j + width - 1 : 2] for i, j in np.ndindex(4, 4)]
    patches = barrier(jnp.concatenate(shifts)).reshape(-1, height * width * batch // 4)
    rows = barrier(patches.T)

    placed = [
        jnp.pad(kernel, ((i, 1 - i), (j, 1 - j), (0, 0), (0, 0))) for i, j in np.ndindex(2, 2)
    ]
    weights = jnp.stack(placed, axis=-2).reshape(-1, 4 * outputs)
    mean = matmul(patches.mean(1), weights)
    square = (matmul(matmul(patches, rows) / len(rows), weights) * weights).sum(0)

    pooled = max_of_four(_project(rows, patches, weights))
    moments = mean.reshape(4, -1).mean(0), square.reshape(4, -1).mean(0)
    return pooled.reshape(height // 2, width // 2, batch, outputs), moments


@jax.custom_vjp
def _project(rows: jax.Array, columns: jax.Array, weights: jax.Array) -> jax.Array:
    """Return `rows @ weights` as `[patch, 2, 1, 2, out]`, ready to pool.

    `columns` is `rows.T`, which the weights' gradient reads faster.
    """
    if rows.shape[1] > 16:
        return matmul(rows, weights).reshape(len(rows), 2, 1, 2, -1)

    # With one channel, nine multiply-adds fuse into the pooling, and the product is never stored.
    def output(i: int, j: int) -> jax.Array:
        taps = [4 * (i + down) + j + across for down, across in np.ndindex(3, 3)]
        own = weights.reshape(16, 2, 2, -1)[:, i, j]
        return reduce(jnp.add, (rows[:, tap, None] * own[tap] for tap in taps))

    return jnp.stack([jnp.stack([output(i, 0), output(i, 1)], 1)[:, None] for i in (0, 1)], 1)


def _project_backward(
    kept: Sequence[jax.Array], dy: jax.Array
) -> tuple[jax.Array, None, jax.Array]:
    (columns, weights), dy = kept, dy.reshape(len(dy), -1)
    return matmul(dy, weights.T), None, matmul(columns, dy)


_project.defvjp(lambda *operands: (_project(*operands), operands[1:]), _project_backward)
