"""The residual network with selective kernels of Zhou, Zeng, Liu and Ma. See `bdx.methods.ckam`."""

import flax.linen as nn
import jax

from bdx.kernels.fusion import relu
from bdx.kernels.pooling import max_pool_1d
from bdx.kernels.selection import select
from bdx.nets.layers import (
    BatchNorm,
    Conv1D,
    Kernel,
    WideConv1D,
    classify,
    dense,
    dropout,
    global_average_1d,
)

WIDTH = 128
STRIDE = 15
BLOCKS = 3
_SHRINK = 2 ** (BLOCKS + 1)  # by the pooling and the blocks
MIN_WINDOW = WIDTH + (_SHRINK - 1) * STRIDE


class SelectiveBlock(nn.Module):
    """Split, fuse and select, beside a shortcut. It doubles the channels and halves the time."""

    fused_channels: int
    selective: bool = True
    shortcut: bool = True

    @nn.compact
    def __call__(self, x: jax.Array, *, train: bool) -> jax.Array:
        """Map `[batch, time, channel]` to `[batch, time / 2, 2 channel]`."""
        outputs = 2 * x.shape[-1]

        def conv_and_norm(width: int) -> jax.Array:
            conv = Conv1D(outputs, width, stride=2, name=f"conv{width}")
            return BatchNorm(name=f"norm{width}").after(conv, x, train=train)

        narrow = relu(conv_and_norm(width=3))
        if self.selective:
            # Split: a second branch, with a wider kernel.
            wide = relu(conv_and_norm(width=7))
            # Fuse: both branches become one short vector.
            summary = global_average_1d(narrow + wide)
            summary = dense(self.fused_channels, "fuse", use_bias=False)(summary)
            summary = relu(BatchNorm(name="fuse_norm")(summary, train=train))
            # Select: a dense map for each branch, and a softmax across them, weigh each channel.
            maps = [
                Kernel(name=name)(self.fused_channels, outputs) for name in ("select3", "select7")
            ]
            output = select([narrow, wide], summary, maps)
        else:
            output = narrow
        if self.shortcut:
            output += conv_and_norm(width=1)
        return relu(output)


class SelectiveKernelResNet(nn.Module):
    """A wide convolution, max pooling, three blocks, a global average, dropout and a dense layer.

    Each block's output, averaged over time, is sown as `intermediates/blocks`.

    Attributes:
        classes: How many logits it returns.
        stem_channels: Those of the wide convolution. Each block doubles them.
        fused_channels: The length of the short vector from which a block selects.
        selective: Without it, a block has only its narrow branch.
        shortcuts: Whether the blocks are residual.

    Example:
        >>> inputs = jax.ShapeDtypeStruct((1, 2048, 1), "float32")
        >>> variables = jax.eval_shape(SelectiveKernelResNet(10).init, jax.random.key(0), inputs)
        >>> variables["params"]["head"]["kernel"].shape
        (64, 10)
    """

    classes: int
    stem_channels: int = 8
    fused_channels: int = 16
    selective: bool = True
    shortcuts: bool = True

    @nn.compact
    def __call__(self, windows: jax.Array, *, train: bool = False) -> jax.Array:
        """Map `[batch, time, channel]` to logits `[batch, classes]`."""
        stem = WideConv1D(self.stem_channels, WIDTH, STRIDE, multiple=_SHRINK, name="stem")
        x = relu(BatchNorm(name="stem_norm").after(stem, windows, train=train))
        x = max_pool_1d(x, size=2)
        x = relu(BatchNorm(name="pool_norm")(x, train=train))
        for number in range(1, BLOCKS + 1):
            block = SelectiveBlock(
                self.fused_channels,
                selective=self.selective,
                shortcut=self.shortcuts,
                name=f"block{number}",
            )
            x = block(x, train=train)
            self.sow("intermediates", "blocks", global_average_1d(x))
        features = dropout(self, global_average_1d(x), rate=0.5, train=train)
        return classify(self, features, self.classes)
