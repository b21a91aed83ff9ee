"""The firefly algorithm. Each firefly x moves toward every brighter one y, in turn:

x <- x + attractiveness * exp(-absorption * |y - x|^2) * (y - x) + jitter * (r - 1/2)
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from bdx.swarm.optimizer import Optimizer, worst_if_nan


class FireflyState(NamedTuple):
    """Positions `[firefly, axis]`, and the current size of the random step."""

    position: jax.Array
    jitter: jax.Array


def firefly(
    size: int,
    axes: int,
    *,
    absorption: float = 1.0,
    attractiveness: float = 1.0,
    jitter: float = 0.2,
    decay: float = 0.95,
) -> Optimizer:
    """Return `size` fireflies, whose random step shrinks by `decay` each iteration."""

    def init(key: jax.Array) -> FireflyState:
        return FireflyState(jax.random.uniform(key, (size, axes)), jnp.float32(jitter))

    def tell(
        key: jax.Array, state: FireflyState, asked: jax.Array, fitness: jax.Array
    ) -> FireflyState:
        fitness = worst_if_nan(fitness)

        def attract(x: jax.Array, other: jax.Array) -> tuple[jax.Array, None]:
            gap = asked[other] - x
            pull = attractiveness * jnp.exp(-absorption * (gap * gap).sum(-1, keepdims=True))
            return x + (fitness[other] < fitness)[:, None] * pull * gap, None

        # The brightest pulls last, so its pull is not undone by dimmer ones.
        x, _ = jax.lax.scan(attract, asked, jnp.argsort(-fitness))
        x += state.jitter * (jax.random.uniform(key, x.shape) - 0.5)
        return FireflyState(x.clip(0, 1), decay * state.jitter)

    return Optimizer(init, lambda _, state: state.position, tell)
