"""The residual network of depthwise-separable convolutions of Zhang, Shao, Zhao and others."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import optimization_barrier as barrier

from bdx.kernels.depthwise import depthwise
from bdx.kernels.pooling import max_along
from bdx.nets.layers import BatchNorm, ConvUnit, Kernel, classify, dense, relu

FEATURES = 128


def _mix(x: jax.Array, kernel: jax.Array) -> jax.Array:
    return (x.reshape(-1, x.shape[-1]) @ kernel).reshape(*x.shape[:-1], -1)


class Separable(nn.Module):
    """A depthwise 3x3 convolution, a 1x1 convolution and batch norm."""

    outputs: int

    @nn.compact
    def __call__(self, x: jax.Array, *, train: bool) -> jax.Array:
        """Map `[height, width, batch, channel]` to `[height, width, batch, outputs]`."""
        y = depthwise(x, Kernel(name="depthwise")(3, 3, 1, x.shape[-1]))
        y = _mix(y, Kernel(name="pointwise")(x.shape[-1], self.outputs))
        return BatchNorm(self.outputs, name="norm")(y, train=train)


class Shrink(nn.Module):
    """Modules 2 and 3: 3x3 max pooling and two separable convolutions, beside a 1x1 shortcut."""

    outputs: int

    @nn.compact
    def __call__(self, x: jax.Array, *, train: bool) -> jax.Array:
        """Halve both sides of `[height, width, batch, channel]`."""
        y = max_along(max_along(x, 0, 3), 1, 3)
        y = relu(Separable(self.outputs, name="first")(y, train=train))
        y = Separable(self.outputs, name="second")(y, train=train)
        shortcut = _mix(barrier(x[::2, ::2]), Kernel(name="shortcut")(x.shape[-1], self.outputs))
        return relu(y + BatchNorm(self.outputs, name="shortcut_norm")(shortcut, train=train))


class SeparableResNet(nn.Module):
    """Five modules on a window's STFT image; the fifth is the dense layer of 128 features."""

    classes: int
    stem_channels: int = 16
    middle_channels: int = 96
    last_channels: int = 304

    @nn.compact
    def __call__(self, images: jax.Array, *, train: bool = False) -> jax.Array:
        """Map `[batch, height, width, channel]` to logits `[batch, classes]`."""
        planes = barrier(images.transpose(3, 1, 2, 0))
        inputs, side, _, batch = planes.shape
        padded = jnp.pad(planes, ((0, 0), (1, 0), (1, 0), (0, 0)))
        shifts = [
            padded[:, i : i + side - 1 : 2, j : j + side - 1 : 2] for i, j in np.ndindex(3, 3)
        ]
        patches = barrier(jnp.concatenate(shifts)).reshape(9 * inputs, -1)

        def strided(name: str) -> jax.Array:
            kernel = Kernel(name=name)(3, 3, inputs, self.stem_channels).reshape(9 * inputs, -1)
            y = (patches.T @ kernel).reshape(side // 2, side // 2, batch, -1)
            return BatchNorm(self.stem_channels, name=f"{name}_norm")(y, train=train)

        x = Separable(self.stem_channels, name="module1")(relu(strided("stem")), train=train)
        x = relu(x + strided("shortcut"))
        x = Shrink(2 * self.stem_channels, name="module2")(x, train=train)
        x = Shrink(self.middle_channels, name="module3")(x, train=train)
        x = relu(Separable(self.last_channels, name="module4")(x, train=train))
        plain = ConvUnit(self.last_channels, self.last_channels, name="plain")(x, train=train)
        features = dense(FEATURES, "module5")(x.mean((0, 1)) + plain.mean((0, 1)))
        features = relu(BatchNorm(FEATURES, name="module5_norm")(features, train=train))
        return classify(self, features, self.classes)
