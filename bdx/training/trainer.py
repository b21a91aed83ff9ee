"""Training and scoring of one network, as pure functions. `placement` maps them over members.

The trainer knows no method. A `Setup` hands it the network, the front end, the objective and the
optimiser.
"""

from functools import cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from bdx.kernels import precision
from bdx.training import padding
from bdx.training.padding import Family, Member, Setup, Shape, Tree
from bdx.training.schedule import Chunk

SCORE_BATCH = 32
DIVERGED = -1

# A named tuple of arrays with one row for each example. The front end reads its field `inputs`.
# Any other field is the objective's business.
Batch = Any


class Examples(NamedTuple):
    """The batch of a classifier."""

    inputs: np.ndarray  # float32 windows [example, time, channel], or features [example, feature]
    labels: np.ndarray  # [example], int32


class Task(NamedTuple):
    """What a member trains on, and what scores it at each checkpoint."""

    train: Batch
    held_out: Batch


class State(NamedTuple):
    """One member, padded."""

    variables: Tree
    mask: Tree  # True on the member's own parameters
    optimizer: Tree
    learning_rate: np.float32
    seed: np.uint32
    loss: np.float32  # the mean over the latest chunk of steps
    rows: np.ndarray | None  # see `Member`, for the next two as well
    scored_rows: np.ndarray | None
    weight_decay: np.float32 | None


class HeldOutOutputs(NamedTuple):
    """What a network made of its `Member.scored_rows`."""

    logits: Any  # [row, class]
    features: Any  # [row, feature], padded; the logits again, if the network sows no features


class HeldOutScore(NamedTuple):
    """How a member did on held-out examples."""

    errors: jax.Array  # the sum of the objective's errors, or `DIVERGED`
    outputs: HeldOutOutputs | None


def select(batch: Batch, rows: Any) -> Batch:
    """Return the examples of `batch` with the indices `rows`, or all of them for None.

    >>> select(Examples(np.array([5.0, 6.0]), np.array([0, 1])), np.array([1]))
    Examples(inputs=array([6.]), labels=array([1]))
    """
    if rows is None:
        return batch
    return jax.tree.map(lambda array: array[rows], batch)


def init(family: Family, member: Member, setup: Setup, window: Shape) -> State:
    """Return a member's starting state on the host, padded to the network of `setup`."""
    variables = padding.initial_variables(family, member, window)
    padded = family.shapes(setup.network, window)
    mask = jax.tree.map(lambda array: np.ones(array.shape, bool), variables["params"])
    return State(
        variables=jax.tree.map(padding.crop_or_pad, variables, padded),
        mask=jax.tree.map(padding.crop_or_pad, mask, padded["params"]),
        optimizer=_optimizer_state(setup.optimizer, padding.count(padded["params"])),
        learning_rate=np.float32(member.learning_rate),
        seed=np.uint32(member.seed),
        loss=np.float32(0),
        rows=member.rows,
        scored_rows=member.scored_rows,
        weight_decay=None if member.weight_decay is None else np.float32(member.weight_decay),
    )


@cache
def _optimizer_state(optimizer: optax.GradientTransformation, parameters: int) -> Tree:
    return jax.device_get(optimizer.init(np.zeros(parameters, np.float32)))


def step(setup: Setup, state: State, batch: Batch, rate: Any, number: Any) -> State:
    """Take one step of the optimiser, and add its loss to the state's.

    Args:
        setup: What is trained, and how.
        state: The member before the step.
        batch: The examples of this step.
        rate: The schedule's factor on the member's learning rate.
        number: The step's index, which keys its random draws.
    """
    inputs = setup.front_end(setup.objective.inputs(batch))
    key = jax.random.fold_in(jax.random.key(state.seed), number)

    def mean_loss(params: Tree) -> tuple[jax.Array, Tree]:
        outputs, changed = setup.network.apply(
            {**state.variables, "params": params},
            inputs,
            train=True,
            mutable=("batch_stats", "intermediates"),  # A wrapper may read what the network sows.
            rngs={"dropout": key},
        )
        statistics = {name: tree for name, tree in changed.items() if name == "batch_stats"}
        return setup.objective.losses(outputs, batch).mean(), statistics

    params = state.variables["params"]
    with precision.computing_in(setup.compute_type):
        (loss, statistics), gradient = jax.value_and_grad(mean_loss, has_aux=True)(params)
    gradient = jax.tree.map(lambda mask, array: jnp.where(mask, array, 0), state.mask, gradient)
    # One flat vector makes Adam a single loop instead of three for every array.
    updates, optimizer = optax.flatten(setup.optimizer).update(gradient, state.optimizer, params)
    if state.weight_decay is not None:
        updates = optax.tree.add_scale(updates, -state.weight_decay, params)
    params = optax.tree.add_scale(params, rate * state.learning_rate, updates)
    variables = {**state.variables, **statistics, "params": params}
    return state._replace(variables=variables, optimizer=optimizer, loss=state.loss + loss)


def advance(setup: Setup, state: State, examples: Batch, chunk: Chunk) -> State:
    """Take the steps of `chunk` on the training `examples`, in one loop on the device.

    A chunk of one row needs no loop, and gets none.
    """

    def take_step(index: jax.Array | int, state: State) -> State:
        rows = chunk.batches[index]
        if state.rows is not None:
            rows = state.rows[rows]
        return step(setup, state, select(examples, rows), chunk.rates[index], chunk.first + index)

    state = state._replace(loss=np.float32(0))
    if len(chunk.rates) == 1:
        return take_step(0, state)
    state = jax.lax.fori_loop(0, chunk.steps, take_step, state)
    return state._replace(loss=state.loss / chunk.steps)


def score(setup: Setup, state: State, examples: Batch) -> HeldOutScore:
    """Apply a member to the held-out `examples`, or to its own `scored_rows` among them."""
    rows = state.scored_rows
    wants_outputs = rows is not None

    def forward(batch_rows: jax.Array) -> HeldOutOutputs:
        inputs = setup.front_end(examples.inputs[batch_rows])
        logits, collections = setup.network.apply(
            state.variables, inputs, train=False, mutable="intermediates"
        )
        sown = collections.get("intermediates", {}).get("features", [logits])
        return HeldOutOutputs(logits, sown[0] if wants_outputs else None)

    # The last batch wraps round, so that one compiled forward pass serves every batch.
    count = len(examples.inputs if rows is None else rows)
    spare = -count % SCORE_BATCH
    batches = jnp.arange(count + spare).reshape(-1, SCORE_BATCH) % count
    with precision.computing_in(setup.compute_type):
        by_batch = jax.lax.map(forward, batches if rows is None else rows[batches])
    outputs = jax.tree.map(lambda array: array.reshape(count + spare, -1)[:count], by_batch)
    errors = setup.objective.errors(outputs.logits, select(examples, rows)).sum()

    # ReLU and pooling can swallow a NaN, so the outputs alone are no proof of health.
    arrays = jax.tree.leaves((state.variables, outputs.logits))
    values = jnp.concatenate([array.ravel() for array in arrays])
    errors = jnp.where(jnp.isfinite(values).all(), errors, DIVERGED)
    return HeldOutScore(errors, outputs if wants_outputs else None)
