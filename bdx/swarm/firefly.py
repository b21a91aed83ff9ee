"""The firefly algorithm.

Each firefly x moves toward every brighter, that is fitter, firefly y in turn. It then takes one
random step, with r uniform from 0 to 1:

    x <- x + attractiveness * exp(-absorption * |y - x|^2) * (y - x)
    x <- x + jitter * (r - 1/2)

Source: X.-S. Yang, "Firefly algorithms for multimodal optimization", Stochastic Algorithms:
Foundations and Applications, 2009.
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
    """Return a swarm of fireflies.

    Args:
        size: How many fireflies there are.
        axes: The dimension of the unit cube.
        absorption: How fast the pull fades with the squared distance.
        attractiveness: The pull at no distance.
        jitter: The width of the first random step.
        decay: Multiplies that width after each iteration.
    """

    def init(key: jax.Array) -> FireflyState:
        return FireflyState(jax.random.uniform(key, (size, axes)), jnp.float32(jitter))

    def ask(key: jax.Array, state: FireflyState) -> jax.Array:
        return state.position

    def tell(
        key: jax.Array, state: FireflyState, asked: jax.Array, fitness: jax.Array
    ) -> FireflyState:
        fitness = worst_if_nan(fitness)

        def attract(x: jax.Array, other: jax.Array) -> tuple[jax.Array, None]:
            gap = asked[other] - x
            pull = attractiveness * jnp.exp(-absorption * (gap * gap).sum(-1, keepdims=True))
            is_brighter = fitness[other] < fitness
            return x + jnp.where(is_brighter[:, None], pull, 0) * gap, None

        # The brightest pulls last, so its pull is not undone by dimmer ones.
        x, _ = jax.lax.scan(attract, asked, jnp.argsort(-fitness))
        x += state.jitter * (jax.random.uniform(key, x.shape) - 0.5)
        return FireflyState(x.clip(0, 1), decay * state.jitter)

    return Optimizer(init=init, ask=ask, tell=tell)
