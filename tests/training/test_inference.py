"""Applying a network gives each row's own answer, however the rows lie in memory."""

import flax.linen as nn
import numpy as np
import pytest

from bdx.training import inference


class Scaled(nn.Module):
    @nn.compact
    def __call__(self, inputs, *, train):
        weights = self.param("weights", nn.initializers.ones, (2,))
        return inputs[:, :2] * (weights + 1)


@pytest.mark.parametrize("offset", [0, 1, 7])
@pytest.mark.parametrize("step", [1, 2])
def test_every_row_gets_its_own_answer(offset, step):
    rows, values = 333, 4099  # Calls of 96 rows then start at every alignment.
    memory = np.random.default_rng(0).random(offset + step * rows * values, np.float32)
    inputs = memory[offset:].reshape(-1, values)[::step]
    variables = {"params": {"weights": np.float32([1, 3])}}
    [logits] = inference.apply(Scaled(), variables, inputs).sown
    np.testing.assert_array_equal(logits, inputs[:, :2] * np.float32([2, 4]))
