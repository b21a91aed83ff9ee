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
    """One iteration's limits, fixed before it starts so that timing cannot affect them."""

    fitness: Fitness
    bounds: np.ndarray  # [candidate], float32
    still_to_come: Sequence[float] = ()  # projected fitness after 1, 2, ... checkpoints

    def value(self, errors: Sequence[int]) -> np.float32:
        """Return what the optimiser is told, in its own precision."""
        if self.still_to_come and not self.fitness.is_final(errors):
            return np.float32(self.fitness(errors) + self.still_to_come[len(errors) - 1])
        return np.float32(self.fitness(errors))

    def settles(self, slot: int, errors: Sequence[int]) -> bool:
        """Return whether these errors are all that the optimiser needs of candidate `slot`."""
        beaten = bool(errors) and self.value(errors) >= self.bounds[slot]
        return bool(beaten) or self.fitness.is_final(errors)


def racing(rule: Rule, seen: Sequence[Sequence[int]]) -> Rule:
    """Tighten `rule` by the error counts of the candidates seen so far."""
    fitness = rule.fitness
    leaders = sorted(filter(fitness.is_final, seen), key=fitness)[:_LEADERS]
    if not leaders:
        return rule
    ends = range(1, fitness.checkpoints)
    rest = [_OPTIMISM * min(fitness(errors[k:]) for errors in leaders) for k in ends]
    return Rule(fitness, np.minimum(rule.bounds, np.float32(fitness(leaders[0]))), rest)
