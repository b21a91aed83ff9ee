"""The residual network of depthwise-separable convolutions of Zhang, Shao, Zhao and others.

`bdx.methods.mlzsl` cites the paper.
"""

import flax.linen as nn
import jax

from bdx.kernels.fusion import relu
from bdx.kernels.pooling import max_pool_2d
from bdx.nets.layers import (
    BatchNorm,
    ConvUnit,
    DepthwiseConv,
    PointwiseConv,
    classify,
    dense,
    global_average_2d,
    halving_convs,
    spatial_first,
)

FEATURES = 128


class Separable(nn.Module):
    """A depthwise 3x3 convolution, a 1x1 convolution and batch norm."""

    outputs: int

    @nn.compact
    def __call__(self, x: jax.Array, *, train: bool) -> jax.Array:
        """Map `[height, width, batch, channel]` to `[height, width, batch, outputs]`."""
        x = DepthwiseConv(name="depthwise")(x)
        pointwise = PointwiseConv(self.outputs, name="pointwise")
        return BatchNorm(name="norm").after(pointwise, x, train=train)


class Shrink(nn.Module):
    """Modules 2 and 3: 3x3 max pooling and two separable convolutions, beside a 1x1 shortcut."""

    outputs: int

    @nn.compact
    def __call__(self, x: jax.Array, *, train: bool) -> jax.Array:
        """Halve both sides of `[height, width, batch, channel]`."""
        main = max_pool_2d(x, size=3)
        main = relu(Separable(self.outputs, name="first")(main, train=train))
        main = Separable(self.outputs, name="second")(main, train=train)
        pointwise = PointwiseConv(self.outputs, stride=2, name="shortcut")
        shortcut = BatchNorm(name="shortcut_norm").after(pointwise, x, train=train)
        return relu(main + shortcut)


class SeparableResNet(nn.Module):
    """Five modules on a window's spectrogram. The fifth is the dense layer of 128 features.

    Attributes:
        classes: How many logits it returns.
        stem_channels: Those of module 1. Module 2 has twice as many.
        middle_channels: Those of module 3.
        last_channels: Those of module 4, whose plain convolution takes half of a step's time.

    Example:
        >>> inputs = jax.ShapeDtypeStruct((1, 64, 64, 3), "float32")
        >>> variables = jax.eval_shape(SeparableResNet(24).init, jax.random.key(0), inputs)
        >>> variables["params"]["module5"]["kernel"].shape
        (304, 128)
    """

    classes: int
    stem_channels: int = 16
    middle_channels: int = 96
    last_channels: int = 304

    @nn.compact
    def __call__(self, images: jax.Array, *, train: bool = False) -> jax.Array:
        """Map `[batch, 64, 64, channel]` to logits `[batch, classes]`."""
        x = spatial_first(images)

        # Module 1, to 32x32: a 3x3 and a separable convolution, beside a 3x3 shortcut.
        main, shortcut = halving_convs(x, self.stem_channels, names=("stem", "shortcut"))
        main = relu(BatchNorm(name="stem_norm")(main, train=train))
        main = Separable(self.stem_channels, name="module1")(main, train=train)
        shortcut = BatchNorm(name="shortcut_norm")(shortcut, train=train)
        x = relu(main + shortcut)

        # Modules 2 and 3, to 16x16 and 8x8.
        x = Shrink(2 * self.stem_channels, name="module2")(x, train=train)
        x = Shrink(self.middle_channels, name="module3")(x, train=train)

        # Module 4: a separable convolution, a plain one beside the identity, and an 8x8 average.
        x = relu(Separable(self.last_channels, name="module4")(x, train=train))
        main = ConvUnit(self.last_channels, (3, 3), name="plain")(x, train=train)
        pooled = global_average_2d(x) + global_average_2d(main)

        # Module 5.
        features = dense(FEATURES, "module5")(pooled)
        features = relu(BatchNorm(name="module5_norm")(features, train=train))
        return classify(self, features, self.classes)
