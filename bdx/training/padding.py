"""Narrow networks inside wider ones, so that many widths share one compiled program.

A padded member keeps its own weights in the leading corner of each array, and zeros elsewhere.
Its gradients are masked to that corner. No weight ever leads out of a spare channel, so spare
channels cannot reach the output, and the network needs no masks of its own.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax

from bdx.kernels import compiler
from bdx.kernels.precision import FLOAT32
from bdx.pipeline.front_ends import FrontEnd, Unchanged
from bdx.training import traces
from bdx.training.objectives import ADAM, CLASSIFICATION, Objective
from bdx.training.programs import UNOPTIMISED, Program

Tree = Any
Shape = tuple[int, ...]
# From a network to each layer's input and output channels. None stands for a fixed size.
LayerWidths = Callable[[Any], Mapping[str, tuple[int | None, int | None]]]


@dataclass(frozen=True)
class Member:
    """One network of a population.

    Attributes:
        learning_rate: The rate that the schedule starts from.
        widths: Overrides fields of the family's module.
        seed: Fixes its initial weights and its dropout.
        task: The index of the data that it trains on.
        start: Parameters by layer, which replace the random ones of those layers.
        statistics: The same for batch norm's running statistics.
        constants: Values for the network's collection `constants`, which training leaves alone.
        rows: For a fold, the task's training windows that it may see, by index. They are repeated
            up to the task's own number, so that all folds share one array and one program.
        scored_rows: The task's held-out windows that score it, by index; all by default. A member
            that has them also gets their `Outcome.outputs`.
        weight_decay: Each step shrinks the parameters by this times the learning rate.
        name: What an observer calls it, such as "seed 0"; by default its index.
    """

    learning_rate: float
    widths: Mapping[str, int] = field(default_factory=dict)
    seed: int = 0
    task: int = 0
    start: Mapping[str, Tree] = field(default_factory=dict, compare=False)
    constants: Mapping[str, Tree] = field(default_factory=dict, compare=False)
    rows: np.ndarray | None = field(default=None, compare=False)
    scored_rows: np.ndarray | None = field(default=None, compare=False)
    weight_decay: float | None = None
    statistics: Mapping[str, Tree] = field(default_factory=dict, compare=False)
    name: str = field(default="", compare=False)

    @property
    def key(self) -> object:
        """A hashable value that equal members share."""
        return self.learning_rate, tuple(self.widths.items()), self.seed, self.task


@dataclass(frozen=True)
class Setup:
    """All that the trainer compiles into a step. See `Family` and `bdx.kernels.precision`."""

    network: nn.Module
    front_end: FrontEnd = Unchanged()
    objective: Objective = CLASSIFICATION
    optimizer: optax.GradientTransformation = ADAM
    compute_type: str = FLOAT32


@dataclass(frozen=True)
class Family:
    """The networks that a population draws from, and how they learn.

    Attributes:
        widest: A Flax module called as `module(inputs, train=bool)`, with every width at its
            largest. A narrower module's arrays must be leading corners of this one's, and no layer
            may mix channels other than through weights, as layer norm does.
        width_steps: For each width field, the multiple that it is padded to on a CPU.
        front_end: Makes the network's input from each batch's `inputs`.
        objective: The loss to minimise, and the errors to count at each checkpoint.
        optimizer: An optax optimiser with a learning rate of 1, since each member has its own.
            It sees all parameters as one flat vector.
        layer_widths: Saves tracing the network for each new member, to learn its shapes.
        inner: If `widest` wraps the module that has the widths, the name of that field.
        stack: How many members a CPU core trains as one `vmap`. That pays for small networks.

    >>> family = Family(nn.Dense(features=64), width_steps={"features": 16})
    >>> member = Member(learning_rate=1e-3, widths={"features": 20})
    >>> family.narrow(member).features, family.bucket(member).features
    (20, 32)
    """

    widest: nn.Module
    width_steps: Mapping[str, int] = field(default_factory=dict)
    front_end: FrontEnd = Unchanged()
    objective: Objective = CLASSIFICATION
    optimizer: optax.GradientTransformation = ADAM
    layer_widths: LayerWidths | None = None
    inner: str | None = None
    stack: int = 1

    @property
    def may_be_padded(self) -> bool:
        """Whether all members fit into the widest. A width step of 1 says that they do not."""
        return 1 not in self.width_steps.values()

    def narrow(self, member: Member) -> nn.Module:
        """Return the member's own network."""
        for name, width in member.widths.items():
            if width > vars(self._sized(self.widest))[name]:
                raise ValueError(f"{name}={width} is wider than the family's widest network")
        return self._with_widths(member.widths)

    def bucket(self, member: Member) -> nn.Module:
        """Return the narrowest shared network that holds the member."""
        return self._with_widths(self.padded_widths(member))

    def padded_widths(self, member: Member) -> dict[str, int]:
        """Return the widths of the member's `bucket`."""
        widths = {}
        for name, width in member.widths.items():
            step = self.width_steps[name]
            widest = vars(self._sized(self.widest))[name]
            widths[name] = min(math.ceil(width / step) * step, widest)
        return widths

    def setup(self, network: nn.Module, *, compute_type: str = FLOAT32) -> Setup:
        """Return what the trainer needs to train one of the family's networks."""
        return Setup(network, self.front_end, self.objective, self.optimizer, compute_type)

    def shapes(self, network: nn.Module, window: Shape) -> Tree:
        """Return the shapes of the variables of one of the family, for inputs of shape `window`."""
        if self.layer_widths is None:
            return traced_shapes(network, window, self.front_end)
        widths = self.layer_widths(self._sized(network))

        def narrowed(path: Sequence[Any], wide: jax.ShapeDtypeStruct) -> jax.ShapeDtypeStruct:
            inputs, outputs = widths.get(path[1].key, (None, None))
            shape = list(wide.shape)
            if outputs:
                shape[-1] = outputs
            if inputs and wide.ndim > 1:
                shape[-2] = inputs
            return jax.ShapeDtypeStruct(tuple(shape), wide.dtype)

        return jax.tree.map_with_path(narrowed, traced_shapes(self.widest, window, self.front_end))

    def _with_widths(self, widths: Mapping[str, Any]) -> nn.Module:
        resized = self._sized(self.widest).clone(**widths)
        if self.inner is None:
            return resized
        wrapped: dict[str, Any] = {self.inner: resized}
        return self.widest.clone(**wrapped)

    def _sized(self, network: nn.Module) -> nn.Module:
        """Return the module whose fields are the widths."""
        return network if self.inner is None else vars(network)[self.inner]


def _init(static: tuple[nn.Module, Shape, FrontEnd], seed: Any = 0) -> Tree:
    network, window, front_end = static
    inputs = front_end(jnp.zeros((1, *window), np.float32))
    return network.init(jax.random.key(seed), inputs, train=False)


@lru_cache(maxsize=8192)
def traced_shapes(network: nn.Module, window: Shape, front_end: FrontEnd = Unchanged()) -> Tree:
    """Return the shapes of any network's variables, at the cost of tracing it.

    Args:
        network: A module called as `network(inputs, train=bool)`.
        window: The shape of one input of the front end, such as `(time, channel)`.
        front_end: Makes the network's input.
    """
    return traces.shapes(_init, (network, window, front_end))


@lru_cache(maxsize=256)
def is_slow_in_loops(network: nn.Module, window: Shape, front_end: FrontEnd) -> bool:
    """Tell whether a network's steps should not run in a compiled loop.

    `traced_shapes` explains the arguments.

    >>> from bdx.nets.gcnn import GlobalPoolCNN
    >>> is_slow_in_loops(GlobalPoolCNN(classes=2), (1024, 1), Unchanged())
    False
    """
    if jax.default_backend() != "cpu":
        return False
    return traces.answer(_is_slow_in_loops, (network, window, front_end))


def _is_slow_in_loops(static: tuple[nn.Module, Shape, FrontEnd]) -> bool:
    return compiler.is_slow_in_loops(jax.make_jaxpr(partial(_init, static))().jaxpr)


def logits_shape(network: nn.Module, variables: Tree, window: Shape) -> Shape | None:
    """Return the shape of a network's output for one input, or None if that is no array."""
    inputs = jax.ShapeDtypeStruct((1, *window), np.float32)
    output = jax.eval_shape(partial(network.apply, train=False), variables, inputs)
    return getattr(output, "shape", None)


_compiled_init = Program(_init, options=UNOPTIMISED)


@lru_cache(maxsize=64)
def _draw(network: nn.Module, window: Shape, front_end: FrontEnd, seed: int) -> Tree:
    return jax.device_get(_compiled_init((network, window, front_end), np.uint32(seed)))


def initial_variables(family: Family, member: Member, window: Shape) -> Tree:
    """Return the member's own starting variables, without compiling for its widths.

    They are a corner of the widest network's, with each kernel scaled to its true fan-in.
    """

    def cut(path: Sequence[Any], wide: np.ndarray, like: jax.ShapeDtypeStruct) -> np.ndarray:
        corner = crop_or_pad(wide, like)
        if path[-1].key != "kernel":
            return corner
        return corner * math.sqrt(math.prod(wide.shape[:-1]) / math.prod(like.shape[:-1]))

    wide = _draw(family.widest, window, family.front_end, member.seed)
    variables = jax.tree.map_with_path(cut, wide, family.shapes(family.narrow(member), window))
    variables["params"].update(member.start)
    if member.statistics:
        variables["batch_stats"].update(member.statistics)
    if member.constants:
        variables["constants"].update(member.constants)
    return variables


def count(tree: Tree) -> int:
    """Return how many numbers a tree of arrays, or of their shapes, holds.

    >>> count({"kernel": np.zeros((3, 4)), "bias": np.zeros(4)})
    16
    """
    return sum(math.prod(leaf.shape) for leaf in jax.tree.leaves(tree))


def crop_or_pad(array: np.ndarray, like: jax.ShapeDtypeStruct) -> np.ndarray:
    """Crop or zero-pad the far end of each axis of `array` to `like.shape`."""
    corner = tuple(slice(min(sizes)) for sizes in zip(array.shape, like.shape, strict=True))
    fitted = np.zeros(like.shape, array.dtype)
    fitted[corner] = array[corner]
    return fitted
