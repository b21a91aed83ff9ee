"""Which windows each step sees, and when the networks are scored. A population shares one."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

CHUNK_STEPS = 64


class Chunk(NamedTuple):
    """The steps of one call to the device. The shapes are fixed; only `steps` rows count."""

    batches: np.ndarray  # [CHUNK_STEPS, batch], indices of training windows
    rates: np.ndarray  # [CHUNK_STEPS], factors on each member's learning rate
    first: np.int32
    steps: np.int32


@dataclass(frozen=True)
class Schedule:
    """`steps` Adam steps, scored at `checkpoints` evenly spaced points, the last at the end.

    With `cosine`, the learning rate falls to zero along half a cosine. It is also multiplied by
    `factor` after each `every` steps.
    """

    steps: int
    checkpoints: int
    batch_size: int = 32
    seed: int = 0
    cosine: bool = False
    factor: float = 1.0
    every: float = 1.0

    def rates(self, steps: np.ndarray) -> np.ndarray:
        """Return the factors on the learning rate at these steps, which count from 0."""
        wave = (1 + np.cos(np.pi * steps / self.steps * self.cosine)) / 2
        return (wave * self.factor ** (steps // self.every)).astype(np.float32)

    def step_at(self, checkpoint: int) -> int:
        """Return how many steps lie before the end of checkpoint 1, 2, and so on."""
        return self.steps * checkpoint // self.checkpoints

    def chunks(self, checkpoint: int, windows: int) -> Iterator[Chunk]:
        """Yield the steps that lead up to `checkpoint`, over `windows` training windows."""
        end = self.step_at(checkpoint)
        for first in range(self.step_at(checkpoint - 1), end, CHUNK_STEPS):
            steps = np.arange(first, first + CHUNK_STEPS)
            draws = steps[:, None] * self.batch_size + np.arange(self.batch_size)
            epochs, places = np.divmod(draws, windows)
            orders = [
                np.random.default_rng([self.seed, epoch]).permutation(windows)
                for epoch in range(epochs.min(), epochs.max() + 1)
            ]
            yield Chunk(
                np.array(orders, np.int32)[epochs - epochs.min(), places],
                self.rates(steps),
                np.int32(first),
                np.int32(min(CHUNK_STEPS, end - first)),
            )
