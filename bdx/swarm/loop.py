"""The paper's search: it trains each candidate only for as long as the optimiser needs.

A position stands for a network's widths and its learning rate. `fitness` scores a candidate, and
`pruning` says when to stop it.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import jax
import numpy as np

from bdx.swarm import pruning, rounds, trials
from bdx.swarm.fitness import Fitness
from bdx.swarm.pruning import Rule
from bdx.swarm.rounds import STAGE, Evaluated, Round, TrialUpdate
from bdx.swarm.space import Space
from bdx.swarm.swarm import SwarmConfig
from bdx.swarm.trials import Progress, Trial
from bdx.training.padding import Member
from bdx.training.placement import Population
from bdx.training.progress import Observer
from bdx.training.schedule import Schedule
from bdx.training.trainer import DIVERGED

_PACEMAKERS = 4  # candidates trained fully at the start of a race, for the rest to race against

KnownErrors = dict[object, tuple[int, ...]]  # those of earlier trials, by `Member.key`


class Proposal(NamedTuple):
    """A position that the optimiser asked for, and the network that it stands for."""

    slot: int  # its place among the iteration's candidates
    position: tuple[float, ...]
    member: Member


@dataclass(frozen=True)
class Search:
    """One search. Every random draw is keyed by `schedule.seed` and the iteration's number.

    Attributes:
        population: Trains the candidates.
        space: Turns a position into a candidate.
        swarm: The optimiser and its budget.
        schedule: How each candidate is trained and scored.
        target: The search ends at the first candidate with this fitness or better.
        observer: Gets a `TrialUpdate` for each trial of this host, and may end the search early.
    """

    population: Population
    space: Space
    swarm: SwarmConfig
    schedule: Schedule
    target: float = 0.0
    observer: Observer = Observer()

    @property
    def fitness(self) -> Fitness:
        """The function that scores a trial's errors."""
        held_out = self.population.tasks[0].held_out
        return Fitness(windows=len(held_out.labels), checkpoints=self.schedule.checkpoints)

    @property
    def most_steps(self) -> int:
        """The training steps of a candidate that is not pruned."""
        return self.schedule.steps

    def final_fitness(self, trial: Trial) -> float:
        """Return a trial's fitness, or infinity if it was pruned."""
        return self.fitness(trial.errors) if self.fitness.is_final(trial.errors) else math.inf

    def scores(self, trial: Trial) -> dict[str, float]:
        """Return a trial's steps, its last accuracy, and its fitness unless it was pruned."""
        scores: dict[str, float] = {"steps": trial.steps}
        if trial.errors and DIVERGED not in trial.errors:
            scores["accuracy"] = 1 - trial.errors[-1] / self.fitness.windows
        if self.fitness.is_final(trial.errors):
            scores["fitness"] = float(self.fitness(trial.errors))
        return scores

    def member(self, position: Sequence[float]) -> Member:
        """Return the network at a position."""
        return self.space.member(position, self.schedule.seed)

    def hits_target(self, errors: Sequence[int]) -> bool:
        """Return whether a candidate with these errors ends the search."""
        return self.fitness.is_final(errors) and self.fitness(errors) <= self.target

    def run(self, progress: Progress = Progress()) -> Iterator[Progress]:
        """Go on from `progress`. Yield the new one after each iteration, and at a stop."""
        if any(self.hits_target(trial.errors) for trial in progress.trials):
            return
        yield from rounds.iterate(
            self.swarm, self._run_round, progress, axes=self.space.axes, seed=self.schedule.seed
        )

    def _run_round(self, asked: Round) -> Evaluated:
        queue = self._queue(asked.positions)
        exact_rule = self._exact_rule(asked)
        known = {self.member(trial.position).key: trial.errors for trial in asked.history}
        current = list(asked.begun)
        rivals = [trial.errors for trial in asked.history] if self.swarm.race else []
        for wave in self._waves(queue, is_first_iteration=not asked.history):
            rule = pruning.racing(exact_rule, rivals)
            current, stop = self._evaluate(asked.iteration, wave, current, rule, known)
            if stop:
                break
            slots = {candidate.slot for candidate in wave}
            rivals += [trial.errors for trial in current if trial.slot in slots]
        if len(current) < len(queue):
            return Evaluated(current, fitness=None, stop=stop)
        return Evaluated(current, np.array([rule.value(trial.errors) for trial in current]), stop)

    def _queue(self, positions: np.ndarray) -> list[Proposal]:
        """Return the candidates with the long jobs first, so that no core ends alone with one.

        Long jobs are wide networks, and probes, which lie near a best and so are pruned late.
        """

        def priority(candidate: Proposal) -> tuple[bool, int]:
            is_probe = candidate.slot >= self.swarm.size
            return is_probe, sum(candidate.member.widths.values())

        candidates = [
            Proposal(slot, tuple(position), self.member(position))
            for slot, position in enumerate(positions.tolist())
        ]
        return sorted(candidates, key=priority, reverse=True)

    def _exact_rule(self, asked: Round) -> Rule:
        """Return the rule that prunes only what cannot change the optimiser's path."""
        if self.swarm.prune and asked.bounds is not None:
            return Rule(self.fitness, bounds=asked.bounds)
        return Rule(self.fitness, bounds=np.full(len(asked.positions), np.inf, np.float32))

    def _waves(self, queue: list[Proposal], *, is_first_iteration: bool) -> list[list[Proposal]]:
        """Split the queue into groups that run one after the other."""
        if self.swarm.race and is_first_iteration:
            return [queue[:_PACEMAKERS], queue[_PACEMAKERS:]]
        return [queue]

    def _evaluate(
        self,
        iteration: int,
        queue: list[Proposal],
        earlier: list[Trial],
        rule: Rule,
        known: KnownErrors,
    ) -> tuple[list[Trial], bool]:
        """Return the iteration's `earlier` trials with those of the queue, and whether to stop."""
        finished = list(earlier)
        earlier_slots = {trial.slot for trial in earlier}
        to_train = []
        for candidate in queue:
            if candidate.slot in earlier_slots:
                continue
            errors = known.get(candidate.member.key, ()) if self.swarm.prune else ()
            if rule.settles(candidate.slot, errors):
                reused = Trial(iteration, candidate.slot, candidate.position, errors, steps=0)
                finished.append(reused)
                self._report(reused)
            else:
                to_train.append(candidate)

        this_hosts_share = to_train[jax.process_index() :: jax.process_count()]
        has_result = iteration > 0 or bool(finished)
        trained_here = self._train(iteration, this_hosts_share, rule, has_result=has_result)
        trained, stop_requested = trials.gather(trained_here, stop=self.observer.should_stop())
        for candidate in to_train:
            if candidate.slot not in trained:
                continue
            trial = trained[candidate.slot]
            finished.append(trial)
            if self.hits_target(trial.errors):
                # Which later candidates had ended by then depends on timing, so they are left out.
                return sorted(finished), True
        return sorted(finished), stop_requested or len(trained) < len(to_train)

    def _train(
        self, iteration: int, queue: list[Proposal], rule: Rule, *, has_result: bool
    ) -> list[Trial]:
        """Train the queue, and return the trials of those candidates that settle before a stop."""
        settled: list[Trial] = []
        last_needed = len(queue)  # Candidates behind one that hits the target are not needed.

        def prune(index: int, errors: tuple[int, ...]) -> bool:
            return index > last_needed or rule.settles(queue[index].slot, errors)

        def should_stop() -> bool:
            # A stop waits until there is a best model to end with.
            return (has_result or bool(settled)) and self.observer.should_stop()

        members = [candidate.member for candidate in queue]
        observer = Observer(should_stop=should_stop)
        outcomes = self.population.run(members, self.schedule, prune=prune, observer=observer)
        for index, outcome in outcomes:
            candidate = queue[index]
            if not rule.settles(candidate.slot, outcome.errors):
                continue
            steps = self.schedule.step_at(len(outcome.errors))
            trial = Trial(iteration, candidate.slot, candidate.position, outcome.errors, steps)
            settled.append(trial)
            self._report(trial)
            if self.hits_target(trial.errors):
                last_needed = min(last_needed, index)
        return settled

    def _report(self, trial: Trial) -> None:
        share = trial.iteration / self.swarm.iterations
        self.observer.report(TrialUpdate(STAGE, share, trial))
