"""Narrow networks inside wider ones, so that many widths share one compiled program.

A padded member keeps its own weights in the leading corner of each array, and zeros elsewhere.
Its gradients are masked to that corner. No weight ever leads out of a spare channel, so spare
channels cannot reach the output, and the network needs no masks of its own.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import flax.linen as nn
import jax
import numpy as np

Tree = Any
Shape = tuple[int, ...]


@dataclass(frozen=True)
class Member:
    """One network of a population.

    Attributes:
        widths: Overrides fields of the family's module.
        task: The index of the data that it trains on.
        start: Parameters by layer, which replace the random ones of those layers.
        rows: For a fold, the task's training windows that it may see, by index. They are repeated
            up to the task's own number, so that all folds share one array and one program.
    """

    learning_rate: float
    widths: Mapping[str, int] = field(default_factory=dict)
    seed: int = 0
    task: int = 0
    start: Mapping[str, Tree] = field(default_factory=dict, compare=False)
    rows: np.ndarray | None = field(default=None, compare=False)

    @property
    def key(self) -> object:
        """A hashable value that equal members share."""
        return self.learning_rate, tuple(self.widths.items()), self.seed, self.task


@dataclass(frozen=True)
class Family:
    """The networks that a population draws from.

    Attributes:
        widest: A Flax module called as `module(windows, train=bool) -> logits`, with every width
            at its largest. A narrower module's arrays must be leading corners of this one's, and
            no layer may mix channels other than through weights, as layer norm does.
            It may offer `layer_widths() -> {layer: (inputs, outputs)}`, with None for a fixed
            size, which saves tracing it for each new member.
        width_steps: For each width field, the multiple that it is padded to on a CPU.
    """

    widest: nn.Module
    width_steps: Mapping[str, int] = field(default_factory=dict)

    def narrow(self, member: Member) -> nn.Module:
        """Return the member's own network."""
        for name, width in member.widths.items():
            if width > getattr(self.widest, name):
                raise ValueError(f"{name}={width} is wider than the family's widest network")
        return self._with(member.widths)

    def bucket(self, member: Member) -> nn.Module:
        """Return the narrowest shared network that holds the member."""
        steps = self.width_steps
        widths = {
            name: min(math.ceil(width / steps[name]) * steps[name], getattr(self.widest, name))
            for name, width in member.widths.items()
        }
        return self._with(widths)

    def _with(self, widths: Mapping[str, Any]) -> nn.Module:
        return self.widest.clone(**widths)

    def shapes(self, network: nn.Module, window: Shape) -> Tree:
        """Return the shapes of the variables of one of the family, for `[time, channel]` input."""
        if not hasattr(network, "layer_widths"):
            return traced_shapes(network, window)
        widths = network.layer_widths()

        def narrowed(path: Sequence[Any], wide: jax.ShapeDtypeStruct) -> jax.ShapeDtypeStruct:
            ends = widths.get(path[1].key, (None, None))[-wide.ndim :]
            last = [end or size for end, size in zip(ends, wide.shape[-2:], strict=True)]
            return jax.ShapeDtypeStruct((*wide.shape[:-2], *last), wide.dtype)

        return jax.tree.map_with_path(narrowed, traced_shapes(self.widest, window))


def _init(network: nn.Module, window: Shape, key: jax.Array) -> Tree:
    return network.init(key, np.zeros((1, *window), np.float32), train=False)


@lru_cache(maxsize=8192)
def traced_shapes(network: nn.Module, window: Shape) -> Tree:
    """Return the shapes of any network's variables, at the cost of tracing it."""
    return jax.eval_shape(lambda: _init(network, window, jax.random.key(0)))


_compiled_init = jax.jit(_init, static_argnums=(0, 1))


@lru_cache(maxsize=64)
def _draw(network: nn.Module, window: Shape, seed: int) -> Tree:
    return jax.device_get(_compiled_init(network, window, jax.random.key(seed)))


def initial_variables(family: Family, member: Member, window: Shape) -> Tree:
    """Return the member's own starting variables, without compiling for its widths.

    They are a corner of the widest network's, with each kernel scaled to its true fan-in.
    """

    def cut(path: Sequence[Any], wide: np.ndarray, like: jax.ShapeDtypeStruct) -> np.ndarray:
        corner = fit(wide, like)
        if path[-1].key != "kernel":
            return corner
        return corner * math.sqrt(math.prod(wide.shape[:-1]) / math.prod(like.shape[:-1]))

    wide = _draw(family.widest, window, member.seed)
    drawn = jax.tree.map_with_path(cut, wide, family.shapes(family.narrow(member), window))
    return drawn | {"params": {**drawn["params"], **member.start}}


def count(tree: Tree) -> int:
    """Return how many numbers a tree of arrays, or of their shapes, holds."""
    return sum(math.prod(leaf.shape) for leaf in jax.tree.leaves(tree))


def fit(array: np.ndarray, like: jax.ShapeDtypeStruct) -> np.ndarray:
    """Crop or zero-pad the far end of each axis to `like.shape`."""
    corner = tuple(slice(min(sizes)) for sizes in zip(array.shape, like.shape, strict=True))
    fitted = np.zeros(like.shape, array.dtype)
    fitted[corner] = array[corner]
    return fitted
