"""The residual network with selective kernels of Zhou, Zeng, Liu and Ma."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.lax import optimization_barrier as barrier

from bdx.kernels.conv1d import convolve, wide_convolve
from bdx.kernels.pooling import max_along
from bdx.nets.layers import BatchNorm, Kernel, classify, relu
from bdx.nets.noise import dropout

WIDTH, STRIDE, BLOCKS = 128, 15, 3
_SHRINK = 2 ** (BLOCKS + 1)
MIN_WINDOW = WIDTH + (_SHRINK - 1) * STRIDE


class SelectiveBlock(nn.Module):
    """Split, fuse and select, beside a strided 1x1 shortcut. Doubles the channels, halves time."""

    fused: int
    selective: bool = True
    shortcut: bool = True

    @nn.compact
    def __call__(self, x: jax.Array, *, train: bool) -> jax.Array:
        """Map `[batch, time, channel]` to `[batch, time / 2, 2 channel]`."""
        outputs = 2 * x.shape[-1]

        def branch(width: int) -> jax.Array:
            y = convolve(x, Kernel(name=f"conv{width}")(width, x.shape[-1], outputs), stride=2)
            return BatchNorm(outputs, name=f"norm{width}")(y, train=train)

        y = relu(branch(3))
        if self.selective:
            wide = relu(branch(7))
            short = (y + wide).mean(1) @ Kernel(name="fuse")(outputs, self.fused)
            short = relu(BatchNorm(self.fused, name="fuse_norm")(short, train=train))
            maps = (
                Kernel(name="select3")(self.fused, outputs),
                Kernel(name="select7")(self.fused, outputs),
            )
            # A softmax across two branches is the sigmoid of their difference.
            share = barrier(nn.sigmoid(short @ jnp.subtract(*maps)))[:, None]
            y = wide + share * (y - wide)
        return relu(y + branch(1) if self.shortcut else y)


class SelectiveKernelResNet(nn.Module):
    """A wide convolution, max pooling, three blocks, a global average, dropout and a dense layer.

    Each block's output, averaged over time, is sown as `intermediates/blocks`.
    """

    classes: int
    stem_channels: int = 8
    fused_channels: int = 16
    selective: bool = True
    shortcuts: bool = True

    @nn.compact
    def __call__(self, windows: jax.Array, *, train: bool = False) -> jax.Array:
        """Map `[batch, time, channel]` to logits `[batch, classes]`."""
        _, time, channels = windows.shape
        length = ((time - WIDTH) // STRIDE + 1) // _SHRINK * _SHRINK
        kernel = Kernel(name="stem")(WIDTH, channels, self.stem_channels)
        x = wide_convolve(windows, kernel, STRIDE, length)
        x = relu(BatchNorm(self.stem_channels, name="stem_norm")(x, train=train))
        x = relu(BatchNorm(self.stem_channels, name="pool_norm")(max_along(x, 1, 2), train=train))
        for number in range(1, BLOCKS + 1):
            options = self.fused_channels, self.selective, self.shortcuts
            x = SelectiveBlock(*options, name=f"block{number}")(x, train=train)
            self.sow("intermediates", "blocks", x.mean(1))
        return classify(self, dropout(self, x.mean(1), 0.5, train=train), self.classes)
