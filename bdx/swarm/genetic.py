"""A real-coded genetic algorithm: binary tournaments, blending, mutation and one elite."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from bdx.swarm.optimizer import Optimizer, worst_if_nan


class GeneticState(NamedTuple):
    """The generation to be scored, `[member, axis]`."""

    genes: jax.Array


def genetic(size: int, axes: int, *, crossover: float = 0.5, mutation: float = 0.01) -> Optimizer:
    """Return a population of `size`.

    With probability `crossover` a child is drawn from the box that its parents span, widened by
    half on each side; otherwise it copies one. Each gene is redrawn with probability `mutation`.
    """

    def init(key: jax.Array) -> GeneticState:
        return GeneticState(jax.random.uniform(key, (size, axes)))

    def tell(key: jax.Array, _: GeneticState, genes: jax.Array, fitness: jax.Array) -> GeneticState:
        fitness = worst_if_nan(fitness)
        pair_key, draw_key = jax.random.split(key)
        a, b = jax.random.randint(pair_key, (2, 2, size), 0, size)
        mother, father = genes[jnp.where(fitness[a] <= fitness[b], a, b)]
        cross, blend, mutate, fresh = jax.random.uniform(draw_key, (4, size, axes))
        children = mother + (cross[:, :1] < crossover) * (2 * blend - 0.5) * (father - mother)
        children = jnp.where(mutate < mutation, fresh, children.clip(0, 1))
        return GeneticState(children.at[0].set(genes[fitness.argmin()]))

    return Optimizer(init, lambda _, state: state.genes, tell)
