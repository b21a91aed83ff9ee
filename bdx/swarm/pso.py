"""Particle swarm optimisation, improved by probes (Kong and Wang).

    v <- w v + c1 r1 (own best - x) + c2 r2 (swarm best - x) + c3 a (unit vector to best probe)
    x <- x + v;   a <- theta a

Each particle also scores `probes` random points at distance `a`. The best of them pulls only if
it beats the particle's own best, and then becomes that best. Without probes this is plain PSO.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp

from bdx.core.errors import require, require_choice
from bdx.swarm.optimizer import Optimizer, worst_if_nan


@dataclass(frozen=True)
class PsoConfig:
    """The constants of the update. Distances are in the unit cube."""

    inertia: float = 0.6  # w
    own_pull: float = 2.0  # c1
    swarm_pull: float = 2.0  # c2
    max_speed: float = 0.2  # per axis
    probes: int = 1  # z
    probe_pull: float = 5.0  # c3
    probe_distance: float = 0.02  # a, at the start
    probe_decay: float = 0.95  # theta
    probe_centre: str = "own_best"  # or "position"

    def __post_init__(self) -> None:
        require_choice("swarm.pso.probe_centre", self.probe_centre, ("own_best", "position"))
        for name, value in vars(self).items():
            if name != "probe_centre":
                require(0 <= value <= 100, f"swarm.pso.{name}", value, "between 0 and 100")


class PsoState(NamedTuple):
    """The swarm. Arrays are `[particle, axis]` or `[particle]`."""

    position: jax.Array
    velocity: jax.Array
    own_best: jax.Array
    own_fitness: jax.Array
    shrink: jax.Array  # the share of the first probe distance that is left


def init(size: int, axes: int, key: jax.Array) -> PsoState:
    """Scatter particles at rest over the cube."""
    position = jax.random.uniform(key, (size, axes))
    return PsoState(position, 0 * position, position, jnp.full(size, jnp.inf), jnp.float32(1))


def ask(config: PsoConfig, key: jax.Array, state: PsoState) -> jax.Array:
    """Return every particle's position, then every first probe, every second, and so on."""
    centre = state.own_best if config.probe_centre == "own_best" else state.position
    directions = _unit(jax.random.normal(key, (config.probes, *centre.shape)))
    probes = jnp.clip(centre + config.probe_distance * state.shrink * directions, 0, 1)
    return jnp.concatenate([state.position, *probes])


def move(
    config: PsoConfig, draws: jax.Array, state: PsoState, asked: jax.Array, fitness: jax.Array
) -> PsoState:
    """Apply the update, with r1 and r2 given as `draws [2, particle, axis]`."""
    x, particles = state.position, jnp.arange(len(state.position))
    fitness = worst_if_nan(fitness).reshape(-1, len(x))
    # Of equal values the first wins: the old best, then the position, then the probes.
    points = jnp.concatenate([state.own_best[None], asked.reshape(-1, *x.shape)])
    values = jnp.concatenate([state.own_fitness[None], fitness])
    winner = values.argmin(0)
    own_best, own_fitness = points[winner, particles], values[winner, particles]

    to_probe = jnp.where(winner[:, None] >= 2, _unit(own_best - x), 0)
    velocity = (
        config.inertia * state.velocity
        + config.own_pull * draws[0] * (own_best - x)
        + config.swarm_pull * draws[1] * (own_best[own_fitness.argmin()] - x)
        + config.probe_pull * config.probe_distance * state.shrink * to_probe
    ).clip(-config.max_speed, config.max_speed)
    shrink = config.probe_decay * state.shrink
    return PsoState((x + velocity).clip(0, 1), velocity, own_best, own_fitness, shrink)


def _unit(vectors: jax.Array) -> jax.Array:
    return vectors / jnp.maximum(jnp.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def pso(size: int, axes: int, config: PsoConfig = PsoConfig()) -> Optimizer:
    """Return a swarm of `size` particles, which asks for `size * (1 + probes)` points."""

    def tell(key: jax.Array, state: PsoState, asked: jax.Array, fitness: jax.Array) -> PsoState:
        return move(config, jax.random.uniform(key, (2, size, axes)), state, asked, fitness)

    def bounds(state: PsoState) -> jax.Array:
        return jnp.tile(state.own_fitness, 1 + config.probes)

    return Optimizer(partial(init, size, axes), partial(ask, config), tell, bounds)
