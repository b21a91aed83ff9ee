"""How a CPU's cores share a population: each core takes the next cohort when it falls idle."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed

from bdx.core import threads
from bdx.training.padding import Family, Member

# Members that train in lockstep, by their index in the population.
Cohort = dict[int, Member]
# Says from a member's index and its held-out errors so far whether its training ends here.
Prune = Callable[[int, tuple[int, ...]], bool]


def cohorts(family: Family, members: Sequence[Member]) -> list[Cohort]:
    """Group members that share a task and a program, up to `Family.stack` at a time."""
    grouped: list[Cohort] = []
    filling: dict[object, Cohort] = {}
    for index, member in enumerate(members):
        kind = member.task, tuple(family.padded_widths(member).items())
        if kind not in filling or len(filling[kind]) == family.stack:
            filling[kind] = {}
            grouped.append(filling[kind])
        filling[kind][index] = member
    return grouped


def run[Result](
    train: Callable[[Cohort, Prune], Iterator[Result]],
    family: Family,
    members: Sequence[Member],
    should_end: Prune,
    *,
    width: int,
) -> Iterator[Result]:
    """Train each cohort on one core, and yield its members' results as it ends.

    Args:
        train: Trains one cohort, and asks the given function before each chunk of steps.
        family: The networks that the members come from.
        members: The networks to train.
        should_end: Says whether a member's training ends early.
        width: How many cohorts train at once; 0 for one on each core.
    """
    abandoned = threading.Event()  # so that an error in the caller does not wait for the rest

    def is_unwanted(index: int, errors: tuple[int, ...]) -> bool:
        return abandoned.is_set() or should_end(index, errors)

    def run_on_one_core(cohort: Cohort) -> list[Result]:
        return list(train(cohort, is_unwanted))

    with ThreadPoolExecutor(width or threads.cores()) as pool:
        try:
            futures = [pool.submit(run_on_one_core, one) for one in cohorts(family, members)]
            for future in as_completed(futures):
                yield from future.result()
        finally:
            abandoned.set()
