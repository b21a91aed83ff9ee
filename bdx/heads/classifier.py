"""Trained networks with their heads: from standardised windows to probabilities."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from bdx.heads.attributes import Matcher
from bdx.heads.trees import Trees
from bdx.signal import features
from bdx.training import inference
from bdx.training.padding import Tree


@dataclass(frozen=True, eq=False)
class Classifier:
    """`trees` replace the network's softmax layer. `attributes` serve unseen classes."""

    network: nn.Module
    variables: Tree
    trees: Trees | None = None
    attributes: Matcher | None = None

    def sown(self, name: str, windows: np.ndarray) -> Any:
        """Return the arrays `[window, ...]` that the network sows under `name`."""
        return inference.apply(self.network, self.variables, windows, name)[1]

    def features(self, windows: np.ndarray) -> np.ndarray:
        """Map `[window, time, channel]` to the features that the heads read."""
        return self.sown("features", windows)[0]

    def probabilities(self, windows: np.ndarray, speeds: np.ndarray | None = None) -> np.ndarray:
        """Map `[window, time, channel]` to `[window, class]`.

        `speeds [window]` are the shaft's turns per sample, or NaN. Only `auto` uses them.
        """
        softmax, [pooled] = inference.apply(self.network, self.variables, windows, "features")
        return softmax if self.trees is None else self.trees.probabilities(pooled)

    @property
    def uses_speed(self) -> bool:
        """Whether a known speed changes the probabilities."""
        return False

    def traced(self, windows: jax.Array, speeds: jax.Array) -> jax.Array:
        """Return `probabilities` in JAX alone, for an export. A speed of 0 is not known."""
        softmax, [pooled] = inference.forward(
            (self.network, ("features",)), self.variables, windows
        )
        return softmax if self.trees is None else jax.nn.softmax(self.trees.logits(pooled))

    def head_size(self) -> int | None:
        """Return how many numbers replace the softmax layer; None if it stays."""
        return self.trees and self.trees.size

    def match(self, windows: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Map `[window, time, channel]` to one probability for each attribute code."""
        assert self.attributes is not None
        return self.attributes.match(self.features(windows), codes)


@dataclass(frozen=True)
class OrderAxis:
    """How the envelope's bins are laid out. `nominal` stands in for a speed that is not known."""

    nominal: float  # turns per sample
    top_order: float

    def describe(self, windows: np.ndarray, speeds: np.ndarray | None = None) -> np.ndarray:
        """Map `[window, time, channel]` to the network's `[window, feature]`."""
        return inference.over_rows(
            _describe, self.top_order, (), windows, self.speeds(windows, speeds)
        )

    def speeds(self, windows: np.ndarray, speeds: np.ndarray | None) -> np.ndarray:
        """Return `speeds`, or the nominal one for each window."""
        return np.full(len(windows), self.nominal if speeds is None else speeds, np.float32)


@dataclass(frozen=True, eq=False, kw_only=True)
class SpectralClassifier(Classifier):
    """A network on spectral features. `variables` need no speed; `by_order` are for a known one."""

    axis: OrderAxis
    by_order: Tree = None

    def features(self, windows: np.ndarray) -> np.ndarray:
        return inference.over_rows(_for_attributes, self.axis, (), windows)

    def probabilities(self, windows: np.ndarray, speeds: np.ndarray | None = None) -> np.ndarray:
        known = self.uses_speed and speeds is not None and np.isfinite(speeds).all()
        variables, own = (self.by_order, speeds) if known else (self.variables, None)
        static = self.network, self.axis.top_order
        return inference.over_rows(
            _classify, static, variables, windows, self.axis.speeds(windows, own)
        )

    @property
    def uses_speed(self) -> bool:
        return self.by_order is not None

    def traced(self, windows: jax.Array, speeds: jax.Array) -> jax.Array:
        known = (speeds > 0).all() if self.uses_speed else False
        pick: Any = partial(jnp.where, known)
        variables = jax.tree.map(pick, self.by_order or self.variables, self.variables)
        static = self.network, self.axis.top_order
        return _classify(static, variables, windows, pick(speeds, self.axis.nominal))


def _describe(top_order: float, _: Tree, windows: jax.Array, speeds: jax.Array) -> jax.Array:
    return features.describe(windows, speeds, top_order)


def _classify(static: tuple[nn.Module, float], variables: Tree, *inputs: jax.Array) -> jax.Array:
    network, top_order = static
    logs: Any = network.apply(variables, _describe(top_order, (), *inputs))
    return jnp.exp(logs)


def _for_attributes(axis: OrderAxis, _: Tree, windows: jax.Array) -> jax.Array:
    """Return coarse features, which carry over to a new bearing, and fine lines for the load."""
    own = features.describe(windows, jnp.full(len(windows), axis.nominal), axis.top_order)
    own = own.reshape(len(windows), -1, len(features.KINDS))
    coarse = own[..., : features.BANDS].reshape(*own.shape[:2], -1, 4).mean(-1)
    impacts = own[..., np.isin(features.KINDS, ("bursts", "peaks"))]
    return jnp.concatenate([coarse, impacts, features.fine_lines(windows)], axis=-1)
