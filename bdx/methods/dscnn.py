"""The dual-scale CNN (Kong and Wang), with fixed widths or as something to search over."""

import math
from dataclasses import dataclass
from typing import ClassVar

from bdx.core.errors import require
from bdx.methods.recipe import Fit, Job, Method, TrainingConfig, train_networks
from bdx.nets.dscnn import DualScaleCNN
from bdx.swarm.space import Ranges


@dataclass(frozen=True)
class Config:
    """The training of the network with the paper's widths, 24 and 46."""

    training: TrainingConfig = TrainingConfig(epochs=16, batch_size=32, learning_rate=4e-3)


@dataclass(frozen=True)
class SpaceConfig(Ranges):
    """The lowest and the highest value of each variable."""

    NETWORK: ClassVar = DualScaleCNN
    # One AVX-512 register holds 16 channels, and block 2 splits its channels in two.
    WIDTH_STEPS: ClassVar = {"stem_channels": 16, "block_channels": 32}

    stem_channels: tuple[int, ...] = (8, 64)
    block_channels: tuple[int, ...] = (16, 96)
    learning_rate: tuple[float, ...] = (1e-5, 1e-2)


def fit(config: Config, job: Job) -> list[Fit]:
    """Train the network."""
    return train_networks(DualScaleCNN(job.classes), config.training, job)


def image_shape(window: int, channels: int) -> tuple[int, int, int]:
    """Return the image that a window folds into, or refuse a window that does not fold."""
    side = math.isqrt(window)
    wanted = "the square of a multiple of 4 up to 128, such as 256, 576, 1024 or 4096"
    require(side * side == window and side % 4 == 0 and side <= 128, "data.window", window, wanted)
    return side, side, channels


METHOD = Method(Config(), fit, SpaceConfig(), window=1024, min_window=16, input_shape=image_shape)
