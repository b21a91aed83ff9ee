"""The search loop. In each iteration it does three things:

1. It asks the optimiser for positions, each of which stands for a network and a learning rate.
2. It trains these candidates, each only for as long as the optimiser needs (see `pruning`).
3. It tells the optimiser their fitness.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from bdx.swarm import pruning, trials
from bdx.swarm.fitness import Fitness
from bdx.swarm.optimizer import Optimizer
from bdx.swarm.pruning import Rule
from bdx.swarm.space import Space
from bdx.swarm.swarm import SwarmConfig
from bdx.swarm.trials import Progress, Trial
from bdx.training import hosts
from bdx.training.padding import Member
from bdx.training.placement import Population
from bdx.training.progress import Observer, Update
from bdx.training.schedule import Schedule

STAGE = "search"
_PACEMAKERS = 4  # candidates trained fully at the start of a race, for the rest to race against

KnownErrors = dict[object, tuple[int, ...]]  # those of earlier trials, by `Member.key`


class Candidate(NamedTuple):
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
        optimizer = self.swarm.build(self.space.axes)
        start_key, key = jax.random.split(jax.random.key(self.schedule.seed))
        state = optimizer.init(start_key)
        if progress.optimizer:
            state = state._replace(**progress.optimizer)
        history = [trial for trial in progress.trials if trial.iteration < progress.iteration]
        current = list(progress.trials[len(history) :])  # the trials of the iteration under way
        known = self._errors_by_member(history)

        for iteration in range(progress.iteration, self.swarm.iterations):
            ask_key, tell_key = jax.random.split(jax.random.fold_in(key, iteration))
            positions = optimizer.ask(ask_key, state)
            queue = self._queue(np.asarray(positions))
            exact_rule = self._exact_rule(optimizer, state, candidates=len(queue))

            rivals = [trial.errors for trial in history] if self.swarm.race else []
            for wave in self._waves(queue, is_first_iteration=not history):
                rule = pruning.racing(exact_rule, rivals)
                current, stop = self._evaluate(iteration, wave, current, rule, known)
                if stop:
                    break
                slots = {candidate.slot for candidate in wave}
                rivals += [trial.errors for trial in current if trial.slot in slots]

            iterations_done = iteration
            if len(current) == len(queue):
                values = np.array([rule.value(trial.errors) for trial in current])
                state = optimizer.tell(tell_key, state, positions, jnp.asarray(values))
                iterations_done += 1
            history += current
            yield Progress(iterations_done, tuple(history), jax.device_get(state)._asdict())
            if stop:
                return
            known |= self._errors_by_member(current)
            current = []

    def _errors_by_member(self, finished: Sequence[Trial]) -> KnownErrors:
        return {self.member(trial.position).key: trial.errors for trial in finished}

    def _queue(self, positions: np.ndarray) -> list[Candidate]:
        """Return the candidates with the long jobs first, so that no core ends alone with one.

        Long jobs are wide networks, and probes, which lie near a best and so are pruned late.
        """

        def priority(candidate: Candidate) -> tuple[bool, int]:
            is_probe = candidate.slot >= self.swarm.size
            return is_probe, sum(candidate.member.widths.values())

        candidates = [
            Candidate(slot, tuple(position), self.member(position))
            for slot, position in enumerate(positions.tolist())
        ]
        return sorted(candidates, key=priority, reverse=True)

    def _exact_rule(self, optimizer: Optimizer, state: Any, *, candidates: int) -> Rule:
        """Return the rule that prunes only what cannot change the optimiser's path."""
        if self.swarm.prune and optimizer.bounds:
            return Rule(self.fitness, bounds=np.asarray(optimizer.bounds(state)))
        return Rule(self.fitness, bounds=np.full(candidates, np.inf, np.float32))

    def _waves(self, queue: list[Candidate], *, is_first_iteration: bool) -> list[list[Candidate]]:
        """Split the queue into groups that run one after the other."""
        if self.swarm.race and is_first_iteration:
            return [queue[:_PACEMAKERS], queue[_PACEMAKERS:]]
        return [queue]

    def _evaluate(
        self,
        iteration: int,
        queue: list[Candidate],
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
        trained, stop_requested = self._gather(trained_here)
        for candidate in to_train:
            if candidate.slot not in trained:
                continue
            trial = trained[candidate.slot]
            finished.append(trial)
            if self.hits_target(trial.errors):
                # Which later candidates had ended by then depends on timing, so they are left out.
                return sorted(finished), True
        return sorted(finished), stop_requested or len(trained) < len(to_train)

    def _gather(self, trained_here: list[Trial]) -> tuple[dict[int, Trial], bool]:
        """Return the trials of all hosts by slot, and whether any host wants to stop."""
        message = trials.pack_trials(trained_here) | {"stop": np.array(self.observer.should_stop())}
        messages = hosts.gather(message)
        trained = {}
        for arrays in messages:
            for trial in trials.unpack_trials(arrays):
                trained[trial.slot] = trial
        return trained, any(arrays["stop"] for arrays in messages)

    def _train(
        self, iteration: int, queue: list[Candidate], rule: Rule, *, has_result: bool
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


@dataclass(frozen=True)
class TrialUpdate(Update):
    """One of this host's candidates has ended."""

    trial: Trial


@dataclass(frozen=True)
class SearchUpdate(Update):
    """Where a search stands: at its start, after each iteration, and at a stop."""

    search: Search
    progress: Progress
