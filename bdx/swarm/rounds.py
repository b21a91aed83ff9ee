"""What every search does in each iteration: ask for positions, evaluate them, tell their fitness.

How the candidates are trained, and for how long, is the business of the search that is passed in.
`loop.Search` is the paper's, and `halving.Halving` scores on held-out folds.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np

from bdx.swarm.optimizer import Optimizer
from bdx.swarm.pso import PsoConfig
from bdx.swarm.swarm import OPTIMIZERS, SwarmConfig
from bdx.swarm.trials import Progress, Trial
from bdx.training.programs import UNOPTIMISED, Program
from bdx.training.progress import Update

STAGE = "search"


class Round(NamedTuple):
    """One iteration's task."""

    iteration: int  # from 0
    positions: np.ndarray  # [candidate, axis], in the unit cube
    bounds: np.ndarray | None  # [candidate]; see `Optimizer.bounds`
    history: Sequence[Trial]  # of all earlier iterations
    begun: Sequence[Trial]  # of this iteration, from a run that was stopped


class Evaluated(NamedTuple):
    """What came of a `Round`."""

    trials: Sequence[Trial]  # in the order of their slots
    fitness: np.ndarray | None  # [candidate]; None if a stop cut the iteration short
    stop: bool


class Searching(Protocol):
    """A search, as the job that runs it and the display of its progress see it."""

    @property
    def swarm(self) -> SwarmConfig:
        """The optimiser and its budget."""

    @property
    def most_steps(self) -> int:
        """The training steps of a candidate that is not stopped early."""

    def final_fitness(self, trial: Trial) -> float:
        """Return a trial's fitness, or infinity if it was stopped early."""

    def scores(self, trial: Trial) -> dict[str, float]:
        """Return what an observer hears of a trial: how it did when it ended, and its steps."""

    def run(self, progress: Progress) -> Iterator[Progress]:
        """Go on from `progress`. Yield the new one after each iteration, and at a stop."""


def iterate(
    swarm: SwarmConfig,
    evaluate: Callable[[Round], Evaluated],
    progress: Progress = Progress(),
    *,
    axes: int,
    seed: int,
) -> Iterator[Progress]:
    """Run the optimiser from `progress`. Yield the new one after each iteration, and at a stop.

    Args:
        swarm: The optimiser and its budget.
        evaluate: Scores the positions of one iteration.
        progress: Where an earlier run stopped.
        axes: The dimension of the unit cube.
        seed: With the iteration's number, it keys every random draw.

    Example:
        >>> def distances(asked):
        ...     return Evaluated([], abs(asked.positions[:, 0] - 0.3), stop=False)
        >>> *_, last = iterate(SwarmConfig(iterations=10), distances, axes=1, seed=0)
        >>> last.iteration, bool(last.optimizer["own_fitness"].min() < 0.01)
        (10, True)
    """
    recipe = _Recipe(OPTIMIZERS[swarm.optimizer], swarm.size, axes, swarm.pso)
    start_key, _, _ = _KEYS(None, np.uint32(seed), np.uint32(0))
    state = _START(recipe, start_key)
    if progress.optimizer:
        state = state._replace(**progress.optimizer)
    history = tuple(trial for trial in progress.trials if trial.iteration < progress.iteration)
    begun = progress.trials[len(history) :]

    for iteration in range(progress.iteration, swarm.iterations):
        _, ask_key, tell_key = _KEYS(None, np.uint32(seed), np.uint32(iteration))
        positions, bounds = jax.device_get(_ASK(recipe, ask_key, state))
        evaluated = evaluate(Round(iteration, positions, bounds, history, begun))
        iterations_done = iteration
        if evaluated.fitness is not None:
            state = _TELL(recipe, tell_key, state, positions, evaluated.fitness)
            iterations_done += 1
        history += tuple(evaluated.trials)
        begun = ()
        yield Progress(iterations_done, history, jax.device_get(state)._asdict())
        if evaluated.stop:
            return


class _Recipe(NamedTuple):
    """All that the optimiser's programs depend on."""

    make: Callable[[int, int, PsoConfig], Optimizer]
    size: int
    axes: int
    constants: PsoConfig

    def build(self) -> Optimizer:
        return self.make(self.size, self.axes, self.constants)


def _keys(_: None, seed: jax.Array, iteration: jax.Array) -> tuple[jax.Array, ...]:
    """Return the key of the start, and those of an iteration's `ask` and `tell`."""
    start_key, key = jax.random.split(jax.random.PRNGKey(seed))
    return start_key, *jax.random.split(jax.random.fold_in(key, iteration))


def _start(recipe: _Recipe, key: jax.Array) -> Any:
    return recipe.build().init(key)


def _ask(recipe: _Recipe, key: jax.Array, state: Any) -> tuple[jax.Array, jax.Array | None]:
    optimizer = recipe.build()
    bounds = optimizer.bounds(state) if optimizer.bounds else None
    return optimizer.ask(key, state), bounds


def _tell(recipe: _Recipe, key: jax.Array, state: Any, asked: jax.Array, fitness: jax.Array) -> Any:
    return recipe.build().tell(key, state, asked, fitness)


_KEYS = Program(_keys, options=UNOPTIMISED)
# Other options could round otherwise, and a stored search would then take another path.
_START = Program(_start, options={})
_ASK = Program(_ask, options={})
_TELL = Program(_tell, options={})


@dataclass(frozen=True)
class TrialUpdate(Update):
    """One of this host's candidates has ended."""

    trial: Trial


@dataclass(frozen=True)
class SearchUpdate(Update):
    """Where a search stands: at its start, after each iteration, and at a stop."""

    search: Searching
    progress: Progress


@dataclass(frozen=True)
class CandidateUpdate(Update):
    """A candidate's scores. The first host sends those of all hosts in order, by iteration."""
