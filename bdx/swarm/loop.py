"""The search: ask, train, tell."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from bdx.swarm import pruning, trials
from bdx.swarm.fitness import Fitness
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


class Candidate(NamedTuple):
    """A point that the optimiser asked for."""

    slot: int
    position: tuple[float, ...]
    member: Member


@dataclass(frozen=True)
class Search:
    """One search. Every random draw is keyed by `schedule.seed` and the iteration's number.

    Attributes:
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
        return Fitness(len(self.population.tasks[0].held_out.labels), self.schedule.checkpoints)

    def member(self, position: Sequence[float]) -> Member:
        """Return the network at a position."""
        return self.space.member(position, self.schedule.seed)

    def hits_target(self, errors: Sequence[int]) -> bool:
        """Return whether a candidate with these errors ends the search."""
        return self.fitness.is_final(errors) and self.fitness(errors) <= self.target

    def run(self, progress: Progress = Progress()) -> Iterator[Progress]:
        """Go on from `progress`. Yield it after each iteration, and after a part of one."""
        optimizer = self.swarm.build(self.space.axes)
        start_key, key = jax.random.split(jax.random.key(self.schedule.seed))
        state = optimizer.init(start_key)._replace(**progress.optimizer or {})
        history = [trial for trial in progress.trials if trial.iteration < progress.iteration]
        done = list(progress.trials[len(history) :])
        known = {self.member(trial.position).key: trial.errors for trial in history}
        if any(self.hits_target(trial.errors) for trial in progress.trials):
            return

        for iteration in range(progress.iteration, self.swarm.iterations):
            ask_key, tell_key = jax.random.split(jax.random.fold_in(key, iteration))
            asked = optimizer.ask(ask_key, state)
            queue = self._queue(np.asarray(asked))
            exact = Rule(self.fitness, np.full(len(queue), np.inf, np.float32))
            if self.swarm.prune and optimizer.bounds:
                exact = exact._replace(bounds=np.asarray(optimizer.bounds(state)))

            seen = [trial.errors for trial in history] if self.swarm.race else []
            first_of_race = self.swarm.race and not history
            for wave in (queue[:_PACEMAKERS], queue[_PACEMAKERS:]) if first_of_race else (queue,):
                rule = pruning.racing(exact, seen)
                done, stop = self._evaluate(iteration, wave, done, rule, known)
                seen += [t.errors for t in done if t.slot in {c.slot for c in wave}]
                if stop:
                    break

            complete = len(done) == len(queue)
            if complete:
                told = np.array([rule.value(trial.errors) for trial in done])
                state = optimizer.tell(tell_key, state, asked, jnp.asarray(told))
            history += done
            yield Progress(iteration + complete, tuple(history), jax.device_get(state)._asdict())
            if stop:
                return
            known |= {self.member(trial.position).key: trial.errors for trial in done}
            done = []

    def _queue(self, asked: np.ndarray) -> list[Candidate]:
        """Put long jobs first, so that no core is left alone with one at the end.

        Those are wide networks, and probes, which lie near a best and so are pruned late.
        """
        queue = [Candidate(i, tuple(p), self.member(p)) for i, p in enumerate(asked.tolist())]
        return sorted(
            queue, key=lambda c: (c.slot < self.swarm.size, -sum(c.member.widths.values()))
        )

    def _evaluate(
        self,
        iteration: int,
        queue: list[Candidate],
        done: list[Trial],
        rule: Rule,
        known: dict[object, tuple[int, ...]],
    ) -> tuple[list[Trial], bool]:
        """Add the queue's trials to `done`, each host taking a share. Also say whether to stop."""
        finished = {trial.slot for trial in done}
        done, todo = list(done), []
        for candidate in (candidate for candidate in queue if candidate.slot not in finished):
            errors = known.get(candidate.member.key, ()) if self.swarm.prune else ()
            if rule.settles(candidate.slot, errors):
                done.append(Trial(iteration, candidate.slot, candidate.position, errors, 0))
                self._report(done[-1])
            else:
                todo.append(candidate)

        share = todo[jax.process_index() :: jax.process_count()]
        own = self._train(iteration, share, rule, has_result=bool(iteration or done))
        gathered = hosts.gather(
            trials.pack_trials(own) | {"stop": np.array(self.observer.should_stop())}
        )
        new = {t.slot: t for arrays in gathered for t in trials.unpack_trials(arrays)}
        stop = len(new) < len(todo) or any(arrays["stop"] for arrays in gathered)
        # What else had ended when the target was hit depends on timing, so it is left out.
        for trial in (new[candidate.slot] for candidate in todo if candidate.slot in new):
            done.append(trial)
            if self.hits_target(trial.errors):
                return sorted(done), True
        return sorted(done), stop

    def _train(
        self, iteration: int, queue: list[Candidate], rule: Rule, *, has_result: bool
    ) -> list[Trial]:
        """Return the trials of those candidates that settle before a stop."""
        own: list[Trial] = []
        last_needed = len(queue)

        def prune(index: int, errors: tuple[int, ...]) -> bool:
            return index > last_needed or rule.settles(queue[index].slot, errors)

        def should_stop() -> bool:
            # A stop waits until there is a best model to end with.
            return (has_result or bool(own)) and self.observer.should_stop()

        members = [candidate.member for candidate in queue]
        observer = Observer(should_stop=should_stop)
        for index, outcome in self.population.run(
            members, self.schedule, prune=prune, observer=observer
        ):
            slot, position, _ = queue[index]
            if rule.settles(slot, outcome.errors):
                steps = self.schedule.step_at(len(outcome.errors))
                own.append(Trial(iteration, slot, position, outcome.errors, steps))
                self._report(own[-1])
                if self.hits_target(outcome.errors):
                    last_needed = min(last_needed, index)
        return own

    def _report(self, trial: Trial) -> None:
        self.observer.report(TrialUpdate(STAGE, trial.iteration / self.swarm.iterations, trial))


@dataclass(frozen=True)
class TrialUpdate(Update):
    """One of this host's candidates has ended."""

    trial: Trial


@dataclass(frozen=True)
class SearchUpdate(Update):
    """Where a search stands: at its start, and after each checkpoint."""

    search: Search
    progress: Progress
