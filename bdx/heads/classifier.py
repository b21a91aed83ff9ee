"""A trained network with its heads: from standardised windows to probabilities."""

from dataclasses import dataclass
from typing import Any

import flax.linen as nn
import numpy as np

from bdx.heads.attributes import Attributes
from bdx.heads.trees import Trees
from bdx.training import inference
from bdx.training.padding import Tree


@dataclass(frozen=True, eq=False)
class Classifier:
    """`trees` replace the network's softmax layer. `attributes` serve unseen classes."""

    network: nn.Module
    variables: Tree
    trees: Trees | None = None
    attributes: Attributes | None = None

    def sown(self, name: str, windows: np.ndarray) -> Any:
        """Return the arrays `[window, ...]` that the network sows under `name`."""
        return inference.apply(self.network, self.variables, windows, name)[1]

    def features(self, windows: np.ndarray) -> np.ndarray:
        """Map `[window, time, channel]` to the pooled features `[window, feature]`."""
        return self.sown("features", windows)[0]

    def probabilities(self, windows: np.ndarray, codes: np.ndarray | None = None) -> np.ndarray:
        """Map `[window, time, channel]` to `[window, class]`, or to one column for each code."""
        softmax, [features] = inference.apply(self.network, self.variables, windows, "features")
        if codes is not None:
            assert self.attributes is not None
            return self.attributes.match(features, codes)
        return softmax if self.trees is None else self.trees.probabilities(features)
