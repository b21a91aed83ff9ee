"""A search by successive halving, which gives more steps only to the candidates that earn them.

Every candidate of an iteration trains for a few steps. The best third train anew for three times
as many, and so on. Each of these rungs is a whole training, whose learning rate falls to zero, so
each loss is a final one. See K. Jamieson and A. Talwalkar, "Non-stochastic best arm identification
and hyperparameter optimization", AISTATS (2016).
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import jax
import numpy as np

from bdx.swarm import rounds, trials
from bdx.swarm.rounds import STAGE, Evaluated, Round, TrialUpdate
from bdx.swarm.swarm import SwarmConfig
from bdx.swarm.trials import Progress, Trial
from bdx.swarm.variables import Values, Variable, values_at
from bdx.training.progress import CancelledError, Observer

FAILED = 100.0  # A loss from here up belongs to a candidate that diverged, or was not trained.
_FACTOR = 3


class Score(NamedTuple):
    """How a candidate did on held-out windows."""

    loss: float  # not negative
    accuracy: float
    steps: int  # that were run for it; 0 if more steps would not change it


# Trains candidates for so many steps. It raises `CancelledError` if the observer stops it.
Scorer = Callable[[Sequence[Values], int, Observer], list[Score]]


@dataclass(frozen=True)
class Halving:
    """One search. A trial's `errors` are its losses, one for each rung that it reached.

    Attributes:
        scorer: Trains and scores the candidates.
        variables: What the candidates differ in.
        swarm: The optimiser and its budget. Without `prune`, every candidate gets all steps.
        steps: Those of the last rung.
        rungs: How many lengths of training there are.
        seed: Fixes the swarm's path.
        target: The search ends with the first iteration that reaches this loss.
        has_fallback: Whether the job has a model to end with before any candidate is trained.
        observer: Gets a `TrialUpdate` for each trial, and may end the search early.

    Example:
        >>> from bdx.swarm.variables import Real
        >>> def scorer(candidates, steps, observer):
        ...     return [Score(values["x"] + 1 / steps, 0, steps) for values in candidates]
        >>> search = Halving(scorer, {"x": Real(0, 1)}, SwarmConfig(3, iterations=1), steps=30)
        >>> sorted(trial.steps for trial in next(search.run()).trials)
        [10, 10, 10, 10, 40, 40]
    """

    scorer: Scorer
    variables: Mapping[str, Variable]
    swarm: SwarmConfig
    steps: int
    rungs: int = 2
    seed: int = 0
    target: float = 0.0
    has_fallback: bool = False
    observer: Observer = Observer()

    @property
    def most_steps(self) -> int:
        """The training steps of a candidate in the last rung."""
        return self.steps

    def values(self, trial: Trial) -> Values:
        """Return the candidate that a trial tried."""
        return values_at(self.variables, trial.position)

    def final_fitness(self, trial: Trial) -> float:
        """Return a trial's loss in the last rung, or infinity if it did not get there."""
        return trial.errors[-1] if len(trial.errors) == self.rungs else math.inf

    def scores(self, trial: Trial) -> dict[str, float]:
        """Return a trial's steps, and unless it failed, its last held-out loss and accuracy."""
        if trial.errors[-1] >= FAILED:
            return {"steps": trial.steps}
        return {"loss": trial.errors[-1], "accuracy": trial.accuracy, "steps": trial.steps}

    def hits_target(self, tried: Sequence[Trial]) -> bool:
        """Return whether one of these trials ends the search."""
        return any(self.final_fitness(trial) <= self.target for trial in tried)

    def ranked(self, tried: Sequence[Trial], *, apart: float = 0.0) -> Iterator[Trial]:
        """Yield the candidates that were trained to the end, with the best first.

        Args:
            tried: The search's trials.
            apart: Skip one that lies closer than this to a better one, on average over the axes.
        """
        positions = np.empty((0, len(self.variables)))
        for trial in sorted(tried, key=self.final_fitness):
            is_apart = (np.abs(positions - trial.position).mean(axis=1) >= apart).all()
            if is_apart and self.final_fitness(trial) < FAILED:
                positions = np.vstack([positions, trial.position])
                yield trial

    def run(self, progress: Progress = Progress()) -> Iterator[Progress]:
        """Go on from `progress`. Yield the new one after each iteration, and at a stop."""
        if not self.hits_target(progress.trials):
            iterate = partial(rounds.iterate, axes=len(self.variables), seed=self.seed)
            yield from iterate(self.swarm, self._run_round, progress)

    def _run_round(self, asked: Round) -> Evaluated:
        may_stop = self.has_fallback or bool(asked.history)
        observer = Observer(should_stop=lambda: may_stop and self.observer.should_stop())
        tried = [
            Trial(asked.iteration, slot, tuple(position), errors=(), steps=0)
            for slot, position in enumerate(asked.positions.tolist())
        ]
        going = list(tried)
        first_rung = 0 if self.swarm.prune else self.rungs - 1
        for rung in range(first_rung, self.rungs):
            scored, stop = self._run_rung(going, rung, observer)
            if stop:  # The next run repeats this iteration from its start.
                return Evaluated([], fitness=None, stop=True)
            for slot, trial in scored.items():
                tried[slot] = trial
            going = self._promoted(tried, rung, places=len(tried) / _FACTOR ** (rung + 1))

        for trial in tried:
            self.observer.report(TrialUpdate(STAGE, asked.iteration / self.swarm.iterations, trial))
        # A candidate is as good as its last training showed it to be.
        fitness = np.array([trial.errors[-1] for trial in tried], np.float32)
        return Evaluated(tried, fitness, stop=self.hits_target(tried))

    def _run_rung(
        self, going: Sequence[Trial], rung: int, observer: Observer
    ) -> tuple[dict[int, Trial], bool]:
        """Return the trials of all hosts by slot, with one more loss, and whether any stopped."""
        steps = max(1, self.steps // _FACTOR ** (self.rungs - 1 - rung))
        this_hosts_share = going[jax.process_index() :: jax.process_count()]
        try:
            scores = self.scorer(
                [self.values(trial) for trial in this_hosts_share], steps, observer
            )
        except CancelledError:
            return trials.gather([], stop=True)
        scored = []
        for trial, score in zip(this_hosts_share, scores, strict=True):
            reached = rung + 1 if score.steps else self.rungs
            losses = trial.errors + (score.loss,) * (reached - len(trial.errors))
            total_steps = trial.steps + score.steps
            scored.append(trial._replace(errors=losses, steps=total_steps, accuracy=score.accuracy))
        return trials.gather(scored, stop=observer.should_stop())

    @staticmethod
    def _promoted(tried: Sequence[Trial], rung: int, *, places: float) -> list[Trial]:
        """Return those among the leaders of a rung that more steps could change."""
        reached = [trial for trial in tried if len(trial.errors) > rung]
        leaders = sorted(reached, key=lambda trial: trial.errors[rung])[: math.ceil(places)]
        return [trial for trial in leaders if len(trial.errors) == rung + 1]
