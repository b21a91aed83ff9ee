"""The head of `mlzsl`: a small network for each group of attributes."""

from collections.abc import Sequence
from typing import NamedTuple

import flax.linen as nn
import jax
import numpy as np

from bdx.heads.attributes import Groups, by_cosine
from bdx.nets.layers import dense, dropout
from bdx.training import inference
from bdx.training.padding import Tree


class AttributeLearner(nn.Module):
    """Three dense layers with ReLU and dropout, from pooled features to one group's values."""

    outputs: int

    @nn.compact
    def __call__(self, features: jax.Array, *, train: bool = False) -> jax.Array:
        """Map `[batch, feature]` to logits `[batch, outputs]`."""
        x = nn.relu(dense(128, "first")(features))
        x = dropout(self, x, rate=0.5, train=train)
        x = nn.relu(dense(64, "second")(x))
        x = dropout(self, x, rate=0.3, train=train)
        return dense(self.outputs, "third")(x)


def learner_for(values: Sequence[str]) -> AttributeLearner:
    """Return the learner of a group: an output for each value, and one for "does not apply".

    Example:
        >>> learner_for(["inner", "outer"]).outputs
        3
    """
    return AttributeLearner(outputs=len(values) + 1)


class Attributes(NamedTuple):
    """One trained learner for each group."""

    groups: Groups
    learners: Sequence[Tree]

    def predict(self, features: np.ndarray) -> list[np.ndarray]:
        """Map `[row, feature]` to each group's probabilities `[row, value]`."""
        by_group = []
        for values, variables in zip(self.groups.values(), self.learners, strict=True):
            outputs = inference.apply(learner_for(values), variables, features)
            by_group.append(outputs.probabilities[:, : len(values)])
        return by_group

    def match(self, features: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Return `[row, candidate]` probabilities, from the cosine with each code."""
        return by_cosine(np.hstack(self.predict(features)), codes)
