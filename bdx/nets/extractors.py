"""The image networks that the zero-shot paper compares its extractor with.

The bodies map images `[height, width, batch, channel]` to features `[batch, feature]`.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from bdx.kernels import winograd
from bdx.kernels.pooling import max_along, max_pool
from bdx.nets.layers import BatchNorm, ConvUnit, classify, relu
from bdx.nets.noise import dropout

_HE = nn.initializers.he_normal()
_WINOGRAD_SIDE = 8  # on a smaller map, transforming the kernel costs more than it saves


class Conv(nn.Module):
    """A square convolution with "same" padding, and then batch norm or else a bias."""

    outputs: int
    size: int = 1
    stride: int = 1
    norm: bool = True

    @nn.compact
    def __call__(self, x: jax.Array, train: bool) -> jax.Array:
        size, stride, (height, width, _, inputs) = self.size, self.stride, x.shape
        kernel = self.param("kernel", _HE, (size, size, inputs, self.outputs))
        if (size, stride) == (3, 1) and height >= _WINOGRAD_SIDE:
            y = winograd.convolve(x, kernel)
        else:
            x = jnp.pad(x, [(size // 2, size // 2)] * 2 + [(0, 0)] * 2)
            taps = [
                x[i : i + height : stride, j : j + width : stride]
                for i, j in np.ndindex(size, size)
            ]
            y = jnp.concatenate(taps, axis=-1) @ kernel.reshape(-1, self.outputs)
        if self.norm:
            return BatchNorm(self.outputs, name="norm")(y, train=train)
        return y + self.param("bias", nn.initializers.zeros, (self.outputs,))


class ResNet50(nn.Module):
    """That of He, Zhang, Ren and Sun (2016)."""

    @nn.compact
    def __call__(self, x: jax.Array, train: bool) -> jax.Array:
        x = max_along(max_along(relu(Conv(64, 7, 2)(x, train)), 0, 3), 1, 3)
        for width, blocks in ((64, 3), (128, 4), (256, 6), (512, 3)):
            for block in range(blocks):
                stride = 2 if width > 64 and not block else 1
                y = relu(Conv(width, 3)(relu(Conv(width, 1, stride)(x, train)), train))
                shortcut = x if block else Conv(4 * width, 1, stride)(x, train)
                x = relu(shortcut + Conv(4 * width)(y, train))
        return x.mean((0, 1))


class VGG16(nn.Module):
    """That of Simonyan and Zisserman (2015)."""

    @nn.compact
    def __call__(self, x: jax.Array, train: bool) -> jax.Array:
        for width, layers in ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3)):
            for _ in range(layers):
                x = relu(Conv(width, 3, norm=False)(x, train))
            x = max_pool(x)
        return _dense(self, x, (4096, 4096), 0.5, train)


class FiveLayers(nn.Module):
    """Five pooled convolutions and two dense layers. The softmax layer is the third."""

    @nn.compact
    def __call__(self, x: jax.Array, train: bool) -> jax.Array:
        for width in (16, 32, 64, 128, 128):
            x = ConvUnit(x.shape[-1], width, pool=True)(x, train=train)
        return _dense(self, x, (256, 128), 0.0, train)


def _dense(
    module: nn.Module, x: jax.Array, widths: tuple[int, ...], rate: float, train: bool
) -> jax.Array:
    x = jnp.moveaxis(x, 2, 0).reshape(x.shape[2], -1)
    for width in widths:
        x = dropout(module, nn.relu(nn.Dense(width, kernel_init=_HE)(x)), rate, train=train)
    return x


class Extractor(nn.Module):
    """A body on a window's STFT image, under a softmax layer."""

    classes: int
    body: type[nn.Module]

    @nn.compact
    def __call__(self, images: jax.Array, *, train: bool = False) -> jax.Array:
        """Map `[batch, height, width, channel]` to logits `[batch, classes]`."""
        images = jnp.moveaxis(images, 0, 2)
        return classify(self, self.body(name="body")(images, train), self.classes)
