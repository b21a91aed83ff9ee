"""The fitness of a candidate, as dscnn's paper defines it. Lower is better.

A candidate is scored on held-out windows at K checkpoints of its training:

    fitness = (1 / K) * sum over k of (1 - accuracy_k)^2

Early checkpoints count as much as the last, so the fitness rewards learning fast.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from bdx.training.trainer import DIVERGED

WORST = 1.0


@dataclass(frozen=True)
class Fitness:
    """Scores error counts on `windows` held-out windows at each of `checkpoints` points.

    >>> fitness = Fitness(windows=100, checkpoints=2)
    >>> fitness([50, 0]), fitness.is_final([50])
    (0.125, False)
    """

    windows: int
    checkpoints: int

    def __call__(self, errors: Sequence[int]) -> float:
        """Return the fitness, or its lower bound while checkpoints are still to come."""
        if DIVERGED in errors:
            return WORST
        return sum(count * count for count in errors) / (self.windows**2 * self.checkpoints)

    def is_final(self, errors: Sequence[int]) -> bool:
        """Return whether no further training could change the fitness."""
        return len(errors) == self.checkpoints or DIVERGED in errors
