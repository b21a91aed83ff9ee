"""The choice of optimiser and its budget."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import jax

from bdx.core.errors import require, require_choice
from bdx.swarm.firefly import firefly
from bdx.swarm.genetic import genetic
from bdx.swarm.optimizer import Optimizer
from bdx.swarm.pso import PsoConfig, pso

OPTIMIZERS: dict[str, Callable[[int, int, PsoConfig], Optimizer]] = {
    "improved_pso": pso,
    "pso": lambda size, axes, config: pso(size, axes, replace(config, probes=0)),
    "ga": lambda size, axes, _: genetic(size, axes),
    "firefly": lambda size, axes, _: firefly(size, axes),
}


@dataclass(frozen=True)
class SwarmConfig:
    """`size` members for `iterations` rounds. `bdx.swarm.pruning` explains `prune` and `race`."""

    size: int = 8
    iterations: int = 20
    optimizer: str = "improved_pso"
    prune: bool = True
    race: bool = False
    pso: PsoConfig = PsoConfig()

    def __post_init__(self) -> None:
        require(1 <= self.size <= 10_000, "swarm.size", self.size, "between 1 and 10,000")
        require(self.iterations >= 1, "swarm.iterations", self.iterations, "at least 1")
        require_choice("swarm.optimizer", self.optimizer, OPTIMIZERS)
        require(self.prune or not self.race, "swarm.race", self.race, "off when swarm.prune is")

    @property
    def per_iteration(self) -> int:
        """How many candidates one iteration asks for."""
        return self.size * (1 + self.pso.probes * (self.optimizer == "improved_pso"))

    def build(self, axes: int) -> Optimizer:
        """Return the optimiser, compiled, for a cube of `axes` dimensions."""
        init, ask, tell, bounds = OPTIMIZERS[self.optimizer](self.size, axes, self.pso)
        return Optimizer(jax.jit(init), jax.jit(ask), jax.jit(tell), bounds and jax.jit(bounds))
