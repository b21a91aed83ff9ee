"""The dual-scale CNN of Kong and Wang."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from bdx.nets.layers import ConvUnit, classify, side_by_side

BRANCH_CHANNELS = 16


class DualScaleCNN(nn.Module):
    """A stem, two dual-scale blocks, global average pooling and a dense layer."""

    classes: int
    stem_channels: int = 24
    block_channels: int = 46

    def layer_widths(self) -> dict[str, tuple[int | None, int]]:
        """Return each layer's input and output channels; the data sets the stem's inputs."""
        stem, branch, half = self.stem_channels, BRANCH_CHANNELS, self.block_channels // 2
        return {
            "stem": (None, stem),
            "fine": (stem, branch),
            "wide1": (stem, branch),
            "wide2": (branch, branch),
            "point": (2 * branch, self.block_channels - half),
            "row": (2 * branch, half),
            "column": (half, half),
            "head": (self.block_channels, self.classes),
        }

    @nn.compact
    def __call__(self, images: jax.Array, *, train: bool = False) -> jax.Array:
        """Map `[batch, side, side, channel]` to logits. The side is a multiple of 4."""
        batch, _, _, channels = images.shape

        def unit(name: str, size: tuple[int, int] = (3, 3), pool: bool = False) -> ConvUnit:
            inputs, outputs = self.layer_widths()[name]
            return ConvUnit(inputs or channels, outputs, size, pool, name=name)

        x = images.transpose(1, 2, 0, 3)
        x = unit("stem", pool=True)(x, train=train)

        fine, wide = side_by_side([unit("fine", pool=True), unit("wide1")], x, train=train)
        x = jnp.concatenate([fine, unit("wide2", pool=True)(wide, train=train)], axis=-1)

        point = unit("point", (1, 1))(x, train=train)
        cross = unit("column", (3, 1))(unit("row", (1, 3))(x, train=train), train=train)

        # Interleaved, not end to end: a narrow network's features then lead a padded one's.
        odd = ((0, 0), (0, self.block_channels % 2))
        pairs = point.mean((0, 1)), jnp.pad(cross.mean((0, 1)), odd)
        features = jnp.stack(pairs, axis=-1).reshape(batch, -1)[:, : self.block_channels]
        return classify(self, features, self.classes)
