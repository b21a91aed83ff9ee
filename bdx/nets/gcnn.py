"""The small CNN with global pooling of Yang, Ning, Lei and Chen."""

import flax.linen as nn
import jax

from bdx.kernels.conv1d import convolve, wide_convolve
from bdx.kernels.pooling import max_along
from bdx.nets.layers import Kernel, classify, dense, relu
from bdx.nets.noise import dropout

WIDTH, STRIDE = 64, 8
MIN_WINDOW = WIDTH + 7 * STRIDE


class GlobalPoolCNN(nn.Module):
    """Input dropout, two stages of convolution, ReLU and max pooling, and a global average.

    The first stage pools by 4, and the second by 2. For the ablations, `dense` puts a dense layer
    in place of the average, and `raw` makes the samples themselves the features.
    """

    classes: int
    first_channels: int = 16
    second_channels: int = 64
    input_dropout: float = 0.2
    dense: bool = False
    raw: bool = False

    @nn.compact
    def __call__(self, windows: jax.Array, *, train: bool = False) -> jax.Array:
        """Map `[batch, time, channel]` to logits `[batch, classes]`."""
        batch, time, channels = windows.shape
        if self.raw:
            return classify(self, windows.reshape(batch, -1), self.classes)

        def finish(y: jax.Array, name: str, halvings: int) -> jax.Array:
            for _ in range(halvings):
                y = max_along(y, 1, 2)
            # The bias and ReLU are monotonic, so they may follow the pooling.
            return relu(y + self.param(name, nn.initializers.zeros, y.shape[-1:]))

        x = dropout(self, windows.reshape(batch, -1), self.input_dropout, train=train)
        kernel = Kernel(name="first")(WIDTH, channels, self.first_channels)
        length = ((time - WIDTH) // STRIDE + 1) // 8 * 8
        x = finish(
            wide_convolve(x.reshape(windows.shape), kernel, STRIDE, length),
            "first_bias",
            halvings=2,
        )
        kernel = Kernel(name="second")(3, self.first_channels, self.second_channels)
        x = finish(convolve(x, kernel), "second_bias", halvings=1)
        if self.dense:
            x = nn.relu(dense(self.second_channels, "dense")(x.reshape(batch, -1)))
        return classify(self, x if self.dense else x.mean(1), self.classes)
