"""A front end, a trained network and its heads: from standardised windows to probabilities."""

from dataclasses import dataclass
from typing import Any

import flax.linen as nn
import numpy as np

from bdx.heads.attributes import Matcher
from bdx.heads.trees import Trees
from bdx.pipeline.front_ends import FrontEnd, Unchanged
from bdx.training import inference, padding
from bdx.training.inference import Outputs, Tree


@dataclass(frozen=True, eq=False)
class Classifier:
    """What a method's training gives.

    Attributes:
        network: Maps the front end's output to logits.
        variables: The network's trained variables.
        trees: Replace the network's softmax layer.
        attributes: The head that names unseen classes.
        front_end: Makes the network's input.
    """

    network: nn.Module
    variables: Tree
    trees: Trees | None = None
    attributes: Matcher | None = None
    front_end: FrontEnd = Unchanged()

    @property
    def uses_speed(self) -> bool:
        """Whether a known speed changes the probabilities."""
        return False

    @property
    def size(self) -> int:
        """How many numbers its networks and its trees hold."""
        return padding.count(self.variables) + (self.head_size() or 0)

    def probabilities(self, windows: Any, speeds: Any = None) -> Any:
        """Return `[window, class]`. It runs on NumPy arrays, and an export traces it in JAX.

        Args:
            windows: `[window, time, channel]`, standardised.
            speeds: `[window]`, the shaft's turns per sample. An unknown speed is 0 or NaN.
        """
        outputs = self._apply(windows, speeds=speeds)
        if self.trees is None:
            return outputs.probabilities
        return self.trees.probabilities(outputs.sown[0])

    def features(self, windows: np.ndarray) -> np.ndarray:
        """Map `[window, time, channel]` to the features that the heads read."""
        return self.sown("features", windows)[0]

    def logits(self, windows: np.ndarray) -> np.ndarray:
        """Map `[window, time, channel]` to the network's own output, whatever its heads."""
        return self.sown("", windows)[0]  # Nothing is sown without a name.

    def sown(self, name: str, windows: np.ndarray) -> list[np.ndarray]:
        """Return the arrays `[window, ...]` that the network sows under `name`."""
        return self._apply(windows, sown=name).sown

    def match(self, windows: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Map `[window, time, channel]` to a probability for each of `codes [candidate, value]`."""
        assert self.attributes is not None
        return self.attributes.match(self.features(windows), codes)

    def head_size(self) -> int | None:
        """Return how many numbers replace the softmax layer, or None if it stays."""
        return None if self.trees is None else self.trees.size

    def _apply(self, windows: Any, *, speeds: Any = None, sown: str = "features") -> Outputs:
        return inference.apply(
            self.network,
            self.variables,
            windows,
            front_end=self.front_end,
            speeds=speeds,
            sown=sown,
        )
