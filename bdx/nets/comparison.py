"""The networks on raw windows that the papers compare themselves with.

Each maps `[batch, time, channel]` to logits `[batch, classes]`.
"""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from bdx.kernels.conv1d import convolve, wide_convolve
from bdx.kernels.pooling import max_along
from bdx.nets.layers import BatchNorm, classify, relu

_HE = nn.initializers.he_normal()


class Perceptron(nn.Module):
    """Dense layers on the channels end to end; or on features `[batch, feature]`."""

    classes: int
    widths: tuple[int, ...]
    activation: Callable[[jax.Array], jax.Array] = nn.relu

    @staticmethod
    def inputs(windows: ArrayLike) -> jax.Array:
        """Return `[batch, input]`."""
        x = jnp.moveaxis(windows, -1, 1)
        return x.reshape(len(x), -1)

    @nn.compact
    def __call__(self, windows: jax.Array, *, train: bool = False) -> jax.Array:
        x = self.inputs(windows)
        for number, width in enumerate(self.widths, 1):
            x = self.activation(nn.Dense(width, name=f"layer{number}")(x))
        return classify(self, x, self.classes)


def _lstm(width: int, x: jax.Array) -> Any:
    return nn.RNN(nn.OptimizedLSTMCell(width))(x)


class Recurrent(nn.Module):
    """LSTM layers over frames of `frame` samples, then dense layers on the last output."""

    classes: int
    frame: int
    widths: tuple[int, ...]
    dense_widths: tuple[int, ...] = ()

    @nn.compact
    def __call__(self, windows: jax.Array, *, train: bool = False) -> jax.Array:
        steps = max(1, windows.shape[1] // self.frame)
        x = windows[:, : steps * self.frame].reshape(len(windows), steps, -1)
        for width in self.widths:
            x = _lstm(width, x)
        x = x[:, -1]
        for width in self.dense_widths:
            x = nn.relu(nn.Dense(width)(x))
        return classify(self, x, self.classes)


class Stage(nn.Module):
    """A convolution, batch norm and ReLU, beside a 1x1 shortcut; then max pooling by 2.

    Attributes:
        width: Odd, unless there is a `stride`.
        valid: Keeps only the outputs that need no padding.
    """

    outputs: int
    width: int = 3
    stride: int = 1
    norm: bool = True
    shortcut: bool = False
    valid: bool = False

    @nn.compact
    def __call__(self, x: jax.Array, train: bool) -> jax.Array:
        kernel = self.param("kernel", _HE, (self.width, x.shape[-1], self.outputs))
        if self.stride > 1:
            padded = jnp.pad(x, ((0, 0), ((self.width - self.stride) // 2, 0), (0, 0)))
            y = wide_convolve(padded, kernel, self.stride, x.shape[1] // self.stride)
        else:
            y = convolve(x, kernel)
        y = y[:, 1:-1] if self.valid and y.shape[1] > 2 else y
        y += self.param("bias", nn.initializers.zeros, (self.outputs,))
        y = BatchNorm(self.outputs, name="norm")(y, train=train) if self.norm else y
        if self.shortcut:
            return _halve(nn.relu(y) + nn.Dense(self.outputs, use_bias=False, name="shortcut")(x))
        return relu(_halve(y))


def _halve(x: jax.Array) -> jax.Array:
    return max_along(x[:, : x.shape[1] // 2 * 2], 1, 2) if x.shape[1] > 1 else x


class WideKernelCNN(nn.Module):
    """WDCNN, of Zhang, Peng, Li, Chen and Zhang (2017)."""

    classes: int

    @nn.compact
    def __call__(self, windows: jax.Array, *, train: bool = False) -> jax.Array:
        x = Stage(16, 64, 16)(windows, train)
        for outputs in (32, 64, 64):
            x = Stage(outputs)(x, train)
        x = nn.Dense(100)(Stage(64, valid=True)(x, train).reshape(len(x), -1))
        return classify(self, relu(BatchNorm(100)(x, train=train)), self.classes)


class ShallowCNN(nn.Module):
    """Two stages, the first with a wide kernel, and then an LSTM or a dense layer of 64."""

    classes: int
    recurrent: bool = False

    @nn.compact
    def __call__(self, windows: jax.Array, *, train: bool = False) -> jax.Array:
        x = Stage(32)(Stage(16, 64, 16)(windows, train), train)
        if self.recurrent:
            return classify(self, _lstm(64, x)[:, -1], self.classes)
        return classify(self, nn.relu(nn.Dense(64)(x.reshape(len(x), -1))), self.classes)


class NarrowKernelCNN(nn.Module):
    """Four stages of width 3, and dense layers of 1,600 and 512. With `shortcuts`, a ResNet."""

    classes: int
    shortcuts: bool = False

    @nn.compact
    def __call__(self, windows: jax.Array, *, train: bool = False) -> jax.Array:
        x = windows
        for outputs in (8, 16, 32, 64):
            x = Stage(outputs, norm=False, shortcut=self.shortcuts)(x, train)
        x = x.reshape(len(x), -1)
        for width in (1600, 512):
            x = nn.relu(nn.Dense(width)(x))
        return classify(self, x, self.classes)
