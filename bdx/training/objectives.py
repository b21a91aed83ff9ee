"""What the trainer minimises, and the optimiser that it uses unless it is handed another."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import optax

# From a network's outputs and their batch to one value for each example.
PerExample = Callable[[Any, Any], jax.Array]


def own_inputs(batch: Any) -> jax.Array:
    """Return the batch's field `inputs`."""
    return batch.inputs


@dataclass(frozen=True)
class Objective:
    """How a network's outputs are judged.

    Attributes:
        losses: Applied to the outputs in training. The trainer minimises their mean.
        errors: Applied to the held-out outputs at each checkpoint. The trainer reports their sum.
        inputs: Makes the front end's input from a training batch.
    """

    losses: PerExample
    errors: PerExample
    inputs: Callable[[Any], jax.Array] = own_inputs


def cross_entropy(logits: jax.Array, batch: Any) -> jax.Array:
    """Return the negative log likelihood of each of `batch.labels`, for `[batch, class]`."""
    return optax.softmax_cross_entropy_with_integer_labels(logits, batch.labels)


def mistakes(logits: jax.Array, batch: Any) -> jax.Array:
    """Return whether the likeliest class of `[batch, class]` differs from `batch.labels`."""
    return logits.argmax(-1) != batch.labels


CLASSIFICATION = Objective(losses=cross_entropy, errors=mistakes)
# The trainer scales each update by the member's own learning rate.
ADAM = optax.adam(learning_rate=1.0)
