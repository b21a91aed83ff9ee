"""Which windows each step sees, and when the networks are scored. A population shares one."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import jax
import numpy as np
import optax

CHUNK_STEPS = 64


class Chunk(NamedTuple):
    """The steps of one call to the device. The shapes are fixed; only `steps` rows count."""

    batches: np.ndarray  # [CHUNK_STEPS, batch], indices of training windows
    rates: np.ndarray  # [CHUNK_STEPS], factors on each member's learning rate
    first: np.int32
    steps: np.int32

    def single_steps(self) -> Iterator["Chunk"]:
        """Yield each step that counts as a chunk of one row."""
        for index in range(self.steps):
            yield Chunk(
                batches=self.batches[index : index + 1],
                rates=self.rates[index : index + 1],
                first=np.int32(self.first + index),
                steps=np.int32(1),
            )


@dataclass(frozen=True)
class Schedule:
    """The course of a training.

    Attributes:
        steps: How often the optimiser updates the weights.
        checkpoints: At so many evenly spaced points the networks are scored, last at the end.
        batch_size: The windows in each step.
        seed: Fixes the order of the windows in each epoch.
        decay: An optax schedule, whose value multiplies each member's learning rate.

    >>> schedule = Schedule(steps=100, checkpoints=4, decay=optax.cosine_decay_schedule(1.0, 100))
    >>> schedule.step_at(2), schedule.rates(np.array([0, 50])).tolist()
    (50, [1.0, 0.5])
    """

    steps: int
    checkpoints: int
    batch_size: int = 32
    seed: int = 0
    decay: optax.Schedule = optax.constant_schedule(1.0)

    def rates(self, steps: np.ndarray) -> np.ndarray:
        """Return the factors on the learning rate at these steps, which count from 0."""
        # In float32 the end of a cosine cancels to a few digits, which differ between devices.
        with jax.enable_x64(True):
            return np.full(steps.shape, np.asarray(self.decay(steps)), np.float32)

    def step_at(self, checkpoint: int) -> int:
        """Return how many steps lie before the end of checkpoint 1, 2, and so on."""
        return self.steps * checkpoint // self.checkpoints

    def chunks(self, checkpoint: int, windows: int) -> Iterator[Chunk]:
        """Yield the steps that lead up to `checkpoint`, over `windows` training windows."""
        end = self.step_at(checkpoint)
        for first in range(self.step_at(checkpoint - 1), end, CHUNK_STEPS):
            steps = np.arange(first, first + CHUNK_STEPS)
            yield Chunk(
                batches=self._batches(steps, windows),
                rates=self.rates(steps),
                first=np.int32(first),
                steps=np.int32(min(CHUNK_STEPS, end - first)),
            )

    def _batches(self, steps: np.ndarray, windows: int) -> np.ndarray:
        """Return the windows' indices `[step, batch]`. Each epoch has an order of its own."""
        draws = steps[:, None] * self.batch_size + np.arange(self.batch_size)
        epochs, places = np.divmod(draws, windows)
        orders = [
            np.random.default_rng([self.seed, epoch]).permutation(windows)
            for epoch in range(epochs.min(), epochs.max() + 1)
        ]
        return np.array(orders, np.int32)[epochs - epochs.min(), places]
