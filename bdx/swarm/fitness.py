"""The paper's fitness, which rewards learning fast: mean((1 - accuracy)^2) over checkpoints."""

from collections.abc import Sequence
from dataclasses import dataclass

from bdx.training.trainer import DIVERGED

WORST = 1.0


@dataclass(frozen=True)
class Fitness:
    """Scores error counts on `windows` held-out windows at each of `checkpoints` points."""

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
