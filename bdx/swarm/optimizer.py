"""What every optimiser offers. All minimise over the unit cube."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp


class Optimizer(NamedTuple):
    """Pure functions over a state that is a NamedTuple of arrays.

    Attributes:
        init: `key -> state`.
        ask: `(key, state) -> positions [candidate, axis]`.
        tell: `(key, state, positions, fitness [candidate]) -> state`. NaN counts as the worst.
        bounds: `state -> [candidate]`. `tell` treats all values at or above a candidate's bound
            alike, so its evaluation may stop there. None if `tell` needs every exact value.
    """

    init: Callable[[jax.Array], Any]
    ask: Callable[[jax.Array, Any], jax.Array]
    tell: Callable[[jax.Array, Any, jax.Array, jax.Array], Any]
    bounds: Callable[[Any], jax.Array] | None = None


def worst_if_nan(fitness: jax.Array) -> jax.Array:
    """Replace NaN, which compares false with everything, by infinity."""
    return jnp.where(jnp.isnan(fitness), jnp.inf, fitness)
