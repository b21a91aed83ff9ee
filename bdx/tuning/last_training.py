"""Training the winner and the untuned network afresh, partly on cores that the swarm leaves idle.

At an iteration's end, some cores wait for the last candidates. They train the untuned network,
which needs nothing from the swarm. After that they train the best candidate so far, which is often
the winner. A network on a core of its own learns the same whenever it trains, so no result changes.
"""

import threading
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import optax

from bdx.core import threads
from bdx.methods.recipe import Fit, as_fit
from bdx.swarm import trials
from bdx.swarm.loop import Search
from bdx.swarm.rounds import SearchUpdate, TrialUpdate
from bdx.training.journal import Journal
from bdx.training.padding import Member
from bdx.training.placement import Population
from bdx.training.progress import Observer, Update
from bdx.training.schedule import Schedule
from bdx.training.trainer import DIVERGED

_CURVE_POINTS = 10  # on a learning curve


def schedule_of(search: Search, steps: int) -> Schedule:
    """Return a last training, whose learning rate falls to zero along a cosine."""
    return replace(
        search.schedule,
        steps=steps,
        checkpoints=min(steps, _CURVE_POINTS),
        decay=optax.cosine_decay_schedule(1.0, steps),
    )


def train(
    population: Population,
    members: Sequence[Member],
    schedule: Schedule,
    journal: Journal = Journal(),
) -> list[Fit | None]:
    """Train the members afresh, side by side. One that diverges gives None."""
    outcomes = journal.train("the winner", population, members, schedule)
    held_out = len(population.tasks[0].held_out.labels)
    fits: list[Fit | None] = []
    for member, outcome in zip(members, outcomes, strict=True):
        if DIVERGED in outcome.errors:
            fits.append(None)
        else:
            fits.append(as_fit(population.family, member, outcome, schedule, held_out=held_out))
    return fits


class LastTraining:
    """Follows a search by its updates, and trains ahead while a core is idle. Close it after use.

    Args:
        search: Has the family, the data and the batches.
        untuned: The network that the winner must beat.
        steps: How long each of the two trains.
    """

    def __init__(self, search: Search, untuned: Member, *, steps: int) -> None:
        self.untuned = untuned
        self.population = _widened(search.population, untuned)
        self.schedule = schedule_of(search, steps)
        self._search = search
        # A `vmap` leaves nothing idle, and a width limits how many networks may train at once.
        self._trains_apart = not self.population.vmap and not self.population.config.width
        self._pool = ThreadPoolExecutor(max_workers=2)
        self._changed = threading.Condition()  # guards the fields below
        self._untuned_run: Future[list[Fit | None]] | None = None
        self._leader_run: Future[list[Fit | None]] | None = None
        self._leader_is_dropped = threading.Event()
        self._leader: Member | None = None
        self._candidates_left = 0  # in this iteration
        self._is_swarm_over = False
        self._is_closed = threading.Event()

    def report(self, update: Update) -> None:
        """Take note of how many candidates are still to end, and of the best so far."""
        with self._changed:
            if isinstance(update, TrialUpdate):
                self._candidates_left -= 1
            elif isinstance(update, SearchUpdate) and self._trains_apart:
                self._candidates_left = self._search.swarm.per_iteration
                best = trials.best(update.progress.trials, self._search.fitness)
                self._begin(None if best is None else self._search.member(best.position))
            self._changed.notify_all()

    def finish(self, winner: Member) -> list[Fit | None]:
        """Return the winner and the untuned network, trained. One that diverges gives None."""
        if not self._trains_apart:
            return train(self.population, [winner, self.untuned], self.schedule)
        with self._changed:
            self._begin(winner)
            self._is_swarm_over = True
            self._changed.notify_all()
        assert self._leader_run is not None and self._untuned_run is not None
        return self._leader_run.result() + self._untuned_run.result()

    def close(self) -> None:
        """End whatever still trains."""
        with self._changed:
            self._is_closed.set()
            self._leader_is_dropped.set()
            self._changed.notify_all()
        self._pool.shutdown(wait=False)

    def _begin(self, leader: Member | None) -> None:
        """Start the untuned network once, and the leader whenever it is another."""
        if self._untuned_run is None:
            self._untuned_run = self._pool.submit(self._train, self.untuned, self._is_closed)
        if leader is not None and leader != self._leader:
            self._leader_is_dropped.set()
            self._leader_is_dropped = threading.Event()
            self._leader = leader
            self._leader_run = self._pool.submit(self._train, leader, self._leader_is_dropped)

    def _train(self, member: Member, is_dropped: threading.Event) -> list[Fit | None]:
        def may_go_on() -> bool:
            assert self._untuned_run is not None
            has_turn = member is self.untuned or self._untuned_run.done()
            has_core = self._candidates_left < threads.cores()
            return (has_turn and has_core) or self._is_swarm_over or is_dropped.is_set()

        def wait_for_core() -> bool:  # The trainer asks before each chunk of steps.
            with self._changed:
                self._changed.wait_for(may_go_on)
            return is_dropped.is_set()

        journal = Journal(observer=Observer(should_stop=wait_for_core))
        return train(self.population, [member], self.schedule, journal)


def _widened(population: Population, member: Member) -> Population:
    """Return a population that also holds `member`, whose widths may lie above the space's."""
    widest = population.family.widest
    widths: dict[str, Any] = {
        name: max(width, vars(widest)[name]) for name, width in member.widths.items()
    }
    family = replace(population.family, widest=widest.clone(**widths))
    return Population(family, population.tasks, population.config)
