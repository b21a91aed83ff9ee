"""When to stop training a candidate.

Exact pruning: the fitness only grows from checkpoint to checkpoint. Once it reaches the bound
above which the optimiser treats all values alike, the rest of the training cannot change the path.

Racing is bolder, and does change the path. It stops a candidate that would not beat the best so
far even if it finished a little better than the three leaders did, and tells the optimiser that
projection.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bdx.swarm.fitness import Fitness

_LEADERS = 3
_OPTIMISM = 0.7  # At 1, nearly all candidates stop at their first checkpoint, winners among them.


class Rule(NamedTuple):
    """One iteration's limits, fixed before it starts so that timing cannot affect them.

    Attributes:
        fitness: Scores a candidate's errors.
        bounds: `[candidate]`, in float32. A candidate stops once its value reaches its bound.
        still_to_come: In a race, the fitness that a candidate is projected to add after 1, 2, ...
            checkpoints.
    """

    fitness: Fitness
    bounds: np.ndarray
    still_to_come: Sequence[float] = ()

    def value(self, errors: Sequence[int]) -> np.float32:
        """Return what the optimiser is told, in its own precision."""
        if self.still_to_come and not self.fitness.is_final(errors):
            return np.float32(self.fitness(errors) + self.still_to_come[len(errors) - 1])
        return np.float32(self.fitness(errors))

    def settles(self, slot: int, errors: Sequence[int]) -> bool:
        """Return whether these errors are all that the optimiser needs of candidate `slot`."""
        if not errors:
            return False
        return self.fitness.is_final(errors) or bool(self.value(errors) >= self.bounds[slot])


def racing(rule: Rule, seen: Sequence[Sequence[int]]) -> Rule:
    """Tighten `rule` by the error counts of the candidates seen so far."""
    fitness = rule.fitness
    leaders = sorted(filter(fitness.is_final, seen), key=fitness)[:_LEADERS]
    if not leaders:
        return rule
    still_to_come = []
    for reached in range(1, fitness.checkpoints):
        best_finish = min(fitness(errors[reached:]) for errors in leaders)
        still_to_come.append(_OPTIMISM * best_finish)
    best_fitness = np.float32(fitness(leaders[0]))
    return Rule(fitness, np.minimum(rule.bounds, best_fitness), still_to_come)
