"""A real-coded genetic algorithm: binary tournaments, blending, mutation and one elite."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from bdx.swarm.optimizer import Optimizer, worst_if_nan


class GeneticState(NamedTuple):
    """The generation to be scored, `[member, axis]`."""

    genes: jax.Array


def genetic(size: int, axes: int, *, crossover: float = 0.5, mutation: float = 0.01) -> Optimizer:
    """Return a population that breeds a new generation in each iteration.

    Args:
        size: How many members there are.
        axes: The dimension of the unit cube.
        crossover: The probability that a child is drawn from the box that its parents span,
            widened by half on each side. Otherwise it copies its mother.
        mutation: The probability that a gene is drawn anew.
    """

    def init(key: jax.Array) -> GeneticState:
        return GeneticState(jax.random.uniform(key, (size, axes)))

    def ask(key: jax.Array, state: GeneticState) -> jax.Array:
        return state.genes

    def tell(key: jax.Array, _: GeneticState, genes: jax.Array, fitness: jax.Array) -> GeneticState:
        fitness = worst_if_nan(fitness)
        tournament_key, breeding_key = jax.random.split(key)

        # Each parent is the fitter of two random members. The indices are [parent, child].
        first, second = jax.random.randint(tournament_key, (2, 2, size), minval=0, maxval=size)
        mother, father = genes[jnp.where(fitness[first] <= fitness[second], first, second)]

        draws = jax.random.uniform(breeding_key, (4, size, axes))
        crossover_draw, blend_draw, mutation_draw, new_genes = draws
        is_crossed = crossover_draw[:, :1] < crossover
        fathers_share = jnp.where(is_crossed, 2 * blend_draw - 0.5, 0)
        children = (mother + fathers_share * (father - mother)).clip(0, 1)
        children = jnp.where(mutation_draw < mutation, new_genes, children)

        elite = genes[fitness.argmin()]
        return GeneticState(children.at[0].set(elite))

    return Optimizer(init=init, ask=ask, tell=tell)
