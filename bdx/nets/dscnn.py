"""The dual-scale CNN of Kong and Wang. `bdx.methods.dscnn` cites the paper."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from bdx.nets.layers import ConvUnit, classify, global_average_2d, side_by_side, spatial_first

BRANCH_CHANNELS = 16


class DualScaleCNN(nn.Module):
    """A stem, two dual-scale blocks, global average pooling and a dense layer.

    Each `ConvUnit` is a convolution, batch norm and ReLU, and then max pooling if it says so.
    """

    classes: int
    stem_channels: int = 24
    block_channels: int = 46

    @nn.compact
    def __call__(self, images: jax.Array, *, train: bool = False) -> jax.Array:
        """Map `[batch, side, side, channel]` to logits. The side must be a multiple of 4."""
        x = spatial_first(images)
        x = ConvUnit(self.stem_channels, (3, 3), pool=True, name="stem")(x, train=train)

        # Block 1: one 3x3 beside two, which stand for a 5x5. Pooling ends both branches.
        fine_unit = ConvUnit(BRANCH_CHANNELS, (3, 3), pool=True, name="fine")
        wide_unit = ConvUnit(BRANCH_CHANNELS, (3, 3), name="wide1")
        fine, wide = side_by_side([fine_unit, wide_unit], x, train=train)
        wide = ConvUnit(BRANCH_CHANNELS, (3, 3), pool=True, name="wide2")(wide, train=train)
        x = jnp.concatenate([fine, wide], axis=-1)

        # Block 2: a 1x1 beside a 3x3 that is factored into 1x3 and 3x1.
        half = self.block_channels // 2
        point = ConvUnit(self.block_channels - half, (1, 1), name="point")(x, train=train)
        cross = ConvUnit(half, (1, 3), name="row")(x, train=train)
        cross = ConvUnit(half, (3, 1), name="column")(cross, train=train)

        features = _interleave(global_average_2d(point), global_average_2d(cross))
        return classify(self, features, self.classes)

    def layer_widths(self) -> dict[str, tuple[int | None, int]]:
        """Return each layer's input and output channels, so that a search need not trace it."""
        half = self.block_channels // 2
        return {
            "stem": (None, self.stem_channels),
            "fine": (self.stem_channels, BRANCH_CHANNELS),
            "wide1": (self.stem_channels, BRANCH_CHANNELS),
            "wide2": (BRANCH_CHANNELS, BRANCH_CHANNELS),
            "point": (2 * BRANCH_CHANNELS, self.block_channels - half),
            "row": (2 * BRANCH_CHANNELS, half),
            "column": (half, half),
            "head": (self.block_channels, self.classes),
        }


def _interleave(first: jax.Array, second: jax.Array) -> jax.Array:
    """Join two branches `[batch, channel]`, of which the second may have one channel fewer.

    Their channels take turns, so that a narrow network's features lead those of a padded one.
    """
    channels = first.shape[1] + second.shape[1]
    second = jnp.pad(second, ((0, 0), (0, channels % 2)))
    return jnp.stack([first, second], axis=-1).reshape(len(first), -1)[:, :channels]
