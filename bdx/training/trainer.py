"""Training and scoring of one network, as pure functions. `placement` maps them over members.

A network is a classifier, unless it offers `losses` and `errors` of its own. Each of those maps
`(outputs, labels)` to one value per example. It trains with Adam, unless it offers a `momentum`.
"""

from functools import cache
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax

from bdx.training import padding
from bdx.training.padding import Family, Member, Shape, Tree
from bdx.training.schedule import Chunk

SCORE_BATCH = 32
DIVERGED = -1


class Examples(NamedTuple):
    """Labelled windows."""

    windows: np.ndarray  # [window, time, channel], float32
    labels: np.ndarray  # [window], int32

    def take(self, rows: np.ndarray | None) -> "Examples":
        """Return the examples with these indices, or all."""
        if rows is None:
            return self
        return Examples(self.windows[rows], self.labels[rows])


class Task(NamedTuple):
    """What a member trains on, and what scores it at each checkpoint."""

    train: Examples
    held_out: Examples


class State(NamedTuple):
    """One member, padded."""

    variables: Tree
    mask: Tree  # True on the member's own parameters
    optimizer: Tree
    learning_rate: np.float32
    seed: np.uint32
    loss: np.float32  # the mean over the latest chunk of steps
    rows: np.ndarray | None  # see `Member`


def init(family: Family, member: Member, network: nn.Module, window: Shape) -> State:
    """Return the member's starting state inside `network`, on the host."""
    own = padding.initial_variables(family, member, window)
    padded = family.shapes(network, window)
    ones = jax.tree.map(lambda array: np.ones(array.shape, bool), own["params"])
    return State(
        variables=jax.tree.map(padding.fit, own, padded),
        mask=jax.tree.map(padding.fit, ones, padded["params"]),
        optimizer=_fresh_optimizer(
            getattr(network, "momentum", None), padding.count(padded["params"])
        ),
        learning_rate=np.float32(member.learning_rate),
        seed=np.uint32(member.seed),
        loss=np.float32(0),
        rows=member.rows,
    )


def _optimizer(momentum: float | None) -> optax.GradientTransformation:
    # One flat vector makes Adam a single loop instead of three for every array.
    return optax.flatten(optax.scale_by_adam() if momentum is None else optax.trace(momentum))


@cache
def _fresh_optimizer(momentum: float | None, size: int) -> Tree:
    like = jax.eval_shape(_optimizer(momentum).init, jax.ShapeDtypeStruct((size,), np.float32))
    return jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), like)


def step(network: nn.Module, state: State, batch: Examples, rate: Tree, number: Tree) -> State:
    """Take step `number`, at `rate` times the member's own. Its loss adds to the state's."""
    dropout = jax.random.fold_in(jax.random.key(state.seed), number)

    def loss(params: Tree) -> tuple[jax.Array, Tree]:
        logits, stats = network.apply(
            {**state.variables, "params": params},
            batch.windows,
            train=True,
            mutable="batch_stats",
            rngs={"dropout": dropout},
        )
        losses = getattr(network, "losses", optax.softmax_cross_entropy_with_integer_labels)
        return losses(logits, batch.labels).mean(), stats

    params = state.variables["params"]
    (value, stats), gradient = jax.value_and_grad(loss, has_aux=True)(params)
    gradient = jax.tree.map(lambda own, g: jnp.where(own, g, 0), state.mask, gradient)
    updates, optimizer = _optimizer(getattr(network, "momentum", None)).update(
        gradient, state.optimizer
    )
    params = optax.tree.add_scale(params, -rate * state.learning_rate, updates)
    variables = {**state.variables, **stats, "params": params}
    return state._replace(variables=variables, optimizer=optimizer, loss=state.loss + value)


def advance(network: nn.Module, state: State, examples: Examples, chunk: Chunk) -> State:
    """Take a chunk's steps in one loop on the device."""

    def body(i: jax.Array, state: State) -> State:
        rows = chunk.batches[i]
        if state.rows is not None:
            rows = state.rows[rows]
        batch = jax.tree.map(lambda array: array[rows], examples)
        return step(network, state, batch, chunk.rates[i], chunk.first + i)

    state = jax.lax.fori_loop(0, chunk.steps, body, state._replace(loss=np.float32(0)))
    return state._replace(loss=state.loss / chunk.steps)


def count_errors(network: nn.Module, state: State, examples: Examples) -> jax.Array:
    """Return how many examples the member gets wrong, or `DIVERGED`."""
    count = len(examples.labels)
    # The last batch wraps round, so that one compiled forward pass serves every batch.
    rows = jnp.arange(count + -count % SCORE_BATCH).reshape(-1, SCORE_BATCH) % count
    logits = jax.lax.map(
        lambda batch: network.apply(state.variables, examples.windows[batch], train=False), rows
    ).reshape(rows.size, -1)[:count]
    # ReLU and pooling can swallow a NaN, so the outputs alone are no proof of health.
    values = jnp.concatenate([leaf.ravel() for leaf in jax.tree.leaves((state.variables, logits))])
    errors = getattr(network, "errors", _mistakes)(logits, examples.labels).sum()
    return jnp.where(jnp.isfinite(values).all(), errors, DIVERGED)


def _mistakes(logits: jax.Array, labels: np.ndarray) -> jax.Array:
    return logits.argmax(-1) != labels
