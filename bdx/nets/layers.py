"""The layers that the networks are built from. Their arithmetic is in `bdx.kernels`.

No convolution here has a bias, and a `gain [out]` multiplies its kernel.
All weights start from `nested_uniform`.
"""

import math
from collections.abc import Sequence
from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import ArrayLike, DTypeLike

from bdx.kernels import conv1d, conv2d, conv_unit, masks
from bdx.kernels.depthwise import depthwise
from bdx.kernels.norm import Norm, batch_norm, folded, shifted


@partial(jax.jit, static_argnums=(1, 2))
def nested_uniform(
    key: jax.Array, shape: tuple[int, ...], dtype: DTypeLike = jnp.float32
) -> jax.Array:
    """Draw weights of `shape [..., in, out]` from U(-1, 1) / sqrt(fan-in).

    Each draw is keyed by its channel pair, so a narrow layer starts as a corner of a wide one.
    """
    *taps, inputs, outputs = shape

    def draw(pair: jax.Array) -> jax.Array:
        return jax.random.uniform(jax.random.fold_in(key, pair), taps, dtype, minval=-1, maxval=1)

    pairs = (jnp.arange(inputs)[:, None] << 16) + jnp.arange(outputs)
    weights = jax.vmap(draw, out_axes=-1)(pairs.ravel())
    return weights.reshape(shape) / math.sqrt(math.prod(shape[:-1]))


def dense(outputs: int, name: str, *, use_bias: bool = True) -> nn.Dense:
    """Return a dense layer to `outputs` features, which starts as a corner of a wider one.

    Example:
        >>> layer = dense(1, "head", use_bias=False)
        >>> layer.apply({"params": {"kernel": jnp.ones((3, 1))}}, jnp.ones(3)).tolist()
        [3.0]
    """
    return nn.Dense(outputs, use_bias=use_bias, kernel_init=nested_uniform, name=name)


def classify(module: nn.Module, features: jax.Array, classes: int) -> jax.Array:
    """End the network `module`: sow `features [batch, feature]`, and return `[batch, classes]`.

    Example:
        >>> class Mean(nn.Module):
        ...     @nn.compact
        ...     def __call__(self, windows):
        ...         return classify(self, global_average_1d(windows), classes=4)
        >>> windows = jnp.ones((5, 64, 3))
        >>> logits, _ = jax.eval_shape(Mean().init_with_output, jax.random.key(0), windows)
        >>> logits.shape
        (5, 4)
    """
    module.sow("intermediates", "features", features)
    return dense(classes, "head")(features)


def dropout(module: nn.Module, x: jax.Array, *, rate: float, train: bool) -> jax.Array:
    """Zero a share `rate` of `x` in training, with the dropout key of `module`.

    Example:
        >>> class Half(nn.Module):
        ...     def __call__(self, x):
        ...         return dropout(self, x, rate=0.5, train=True)
        >>> set(Half().apply({}, jnp.ones(50), rngs={"dropout": jax.random.key(0)}).tolist())
        {0.0, 2.0}
    """
    if not train or rate == 0:
        return x
    is_kept = masks.bernoulli(module.make_rng("dropout"), 1 - rate, x.shape)
    return jnp.where(is_kept, x / (1 - rate), 0)


def spatial_first(images: jax.Array) -> jax.Array:
    """Map `[batch, height, width, channel]` to the layers' `[height, width, batch, channel]`."""
    return jnp.moveaxis(images, 0, 2)


def global_average_2d(x: jax.Array) -> jax.Array:
    """Map `[height, width, batch, channel]` to `[batch, channel]`."""
    return x.mean((0, 1))


def global_average_1d(x: jax.Array) -> jax.Array:
    """Map `[batch, time, channel]` to `[batch, channel]`.

    Example:
        >>> global_average_1d(jnp.array([[[1.0], [3.0]]])).tolist()
        [[2.0]]
    """
    return x.mean(1)


class Kernel(nn.Module):
    """Bare weights `[..., in, out]`, for a kernel that applies several layers at once."""

    @nn.compact
    def __call__(self, *shape: int) -> jax.Array:
        return self.param("kernel", nested_uniform, shape)


class Conv1D(nn.Module):
    """A convolution along time, of odd `width`, with "same" padding."""

    outputs: int
    width: int
    stride: int = 1

    @nn.compact
    def __call__(self, x: jax.Array, *, gain: ArrayLike = 1.0) -> jax.Array:
        kernel = self.param("kernel", nested_uniform, (self.width, x.shape[-1], self.outputs))
        return conv1d.convolve(x, kernel * gain, stride=self.stride)


class WideConv1D(nn.Module):
    """A wide convolution along time, without padding.

    Attributes:
        outputs: Its channels.
        width: The kernel's length in samples.
        stride: The samples between two outputs.
        multiple: The output's length is cut to a multiple of this, for the pooling that follows.

    Example:
        >>> layer = WideConv1D(outputs=16, width=32, stride=8, multiple=4)
        >>> windows = jnp.ones((5, 1024, 2))
        >>> outputs, _ = jax.eval_shape(layer.init_with_output, jax.random.key(0), windows)
        >>> outputs.shape
        (5, 124, 16)
    """

    outputs: int
    width: int
    stride: int
    multiple: int

    @nn.compact
    def __call__(self, x: jax.Array, *, gain: ArrayLike = 1.0) -> jax.Array:
        _, time, inputs = x.shape
        kernel = self.param("kernel", nested_uniform, (self.width, inputs, self.outputs))
        length = (time - self.width) // self.stride + 1
        length -= length % self.multiple
        return conv1d.wide_convolve(x, kernel * gain, stride=self.stride, length=length)


class DepthwiseConv(nn.Module):
    """A 3x3 convolution of each channel of an image by itself, with "same" padding."""

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        return depthwise(x, self.param("kernel", nested_uniform, (3, 3, 1, x.shape[-1])))


class PointwiseConv(nn.Module):
    """A 1x1 convolution of an image."""

    outputs: int
    stride: int = 1

    @nn.compact
    def __call__(self, x: jax.Array, *, gain: ArrayLike = 1.0) -> jax.Array:
        kernel = self.param("kernel", nested_uniform, (x.shape[-1], self.outputs))
        return conv2d.pointwise(x, kernel * gain, stride=self.stride)


def halving_convs(x: jax.Array, outputs: int, *, names: Sequence[str]) -> list[jax.Array]:
    """Apply a 3x3 convolution of stride 2 to the image `x`, once for each of the layers `names`."""
    kernels = [Kernel(name=name)(3, 3, x.shape[-1], outputs) for name in names]
    return conv2d.halving(x, kernels)


class BatchNorm(nn.Module):
    """Batch norm over all axes but the last, with a momentum of 0.9."""

    def __call__(self, x: jax.Array, *, train: bool) -> jax.Array:
        x, norm = batch_norm(x, self.declare(x.shape[-1]), train=train)
        if train:
            _keep_statistics(self, norm)
        return x

    def after(
        self, conv: Conv1D | WideConv1D | PointwiseConv, x: jax.Array, *, train: bool
    ) -> jax.Array:
        """Return `self(conv(x))`. In inference the norm's gain is folded into the kernel."""
        if train:
            return self(conv(x), train=True)
        gain, offset = folded(self.declare(conv.outputs))
        return shifted(conv(x, gain=gain), offset)

    @nn.compact
    def declare(self, channels: int) -> Norm:
        """Return the norm's variables."""
        return _declare_norm(self, channels)


class ConvUnit(nn.Module):
    """A convolution of an image with "same" padding, batch norm, ReLU, and perhaps max pooling.

    Attributes:
        size: The kernel's height and width, each 1 or 3.
        pool: Whether 2x2 max pooling ends the unit.
    """

    outputs: int
    size: tuple[int, int] = (3, 3)
    pool: bool = False

    def __call__(self, x: jax.Array, *, train: bool) -> jax.Array:
        [output] = side_by_side([self], x, train=train)
        return output

    @nn.compact
    def declare(self, inputs: int) -> conv_unit.Unit:
        """Return the unit's variables, for so many input channels."""
        kernel = self.param("kernel", nested_uniform, (*self.size, inputs, self.outputs))
        return conv_unit.Unit(kernel, _declare_norm(self, self.outputs), pool=self.pool)


def side_by_side(units: Sequence[ConvUnit], x: jax.Array, *, train: bool) -> list[jax.Array]:
    """Return what each of `units` makes of the image `x`. Their kernels must have one shape."""
    declared = [unit.declare(x.shape[-1]) for unit in units]
    outputs = []
    for unit, (output, norm) in zip(units, conv_unit.apply(x, declared, train=train), strict=True):
        if train:
            _keep_statistics(unit, norm)
        outputs.append(output)
    return outputs


def _declare_norm(module: nn.Module, channels: int) -> Norm:
    return Norm(
        scale=module.param("scale", nn.initializers.ones, (channels,)),
        bias=module.param("bias", nn.initializers.zeros, (channels,)),
        mean=module.variable("batch_stats", "mean", jnp.zeros, (channels,)).value,
        var=module.variable("batch_stats", "var", jnp.ones, (channels,)).value,
    )


def _keep_statistics(module: nn.Module, norm: Norm) -> None:
    module.put_variable("batch_stats", "mean", norm.mean)
    module.put_variable("batch_stats", "var", norm.var)
