"""The record of a search: each candidate's result, and where the optimiser stands."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bdx.swarm.fitness import Fitness
from bdx.training.hosts import Arrays

_NOT_SCORED = -2


class Trial(NamedTuple):
    """One candidate. Trials sort in the order they were asked for."""

    iteration: int  # from 0
    slot: int  # its place among the iteration's candidates
    position: tuple[float, ...]  # in the unit cube
    errors: tuple[int, ...]  # at each checkpoint that it reached
    steps: int  # really run; 0 if an earlier trial of the same candidate served


class Progress(NamedTuple):
    """All that a search needs to go on. `trials` may hold part of the current iteration."""

    iteration: int = 0  # how many are complete
    trials: tuple[Trial, ...] = ()
    optimizer: Arrays | None = None  # the fields of its state; None before the start
    seconds: float = 0.0


def best(trials: Sequence[Trial], fitness: Fitness) -> Trial | None:
    """Return the first of the fittest trials that ran to their end."""
    finished = (trial for trial in trials if fitness.is_final(trial.errors))
    return min(finished, key=lambda trial: (np.float32(fitness(trial.errors)), trial), default=None)


def pack_trials(trials: Sequence[Trial]) -> Arrays:
    """Return the trials as columns; no columns for no trials."""
    if not trials:
        return {}
    longest = max(len(trial.errors) for trial in trials)
    rows = [t._replace(errors=(*t.errors, *[_NOT_SCORED] * longest)[:longest]) for t in trials]
    return dict(zip(Trial._fields, map(np.array, zip(*rows, strict=True)), strict=True))


def unpack_trials(arrays: Arrays) -> tuple[Trial, ...]:
    """Undo `pack_trials`."""
    if "slot" not in arrays:
        return ()
    rows = zip(*(arrays[name].tolist() for name in Trial._fields), strict=True)
    return tuple(
        Trial(iteration, slot, tuple(position), tuple(e for e in errors if e != _NOT_SCORED), steps)
        for iteration, slot, position, errors, steps in rows
    )


def pack(progress: Progress) -> Arrays:
    """Return the progress as named arrays, for a checkpoint or another host."""
    state = {f"optimizer_{name}": array for name, array in (progress.optimizer or {}).items()}
    totals = {
        "iterations_done": np.array(progress.iteration),
        "seconds": np.array(progress.seconds),
    }
    return totals | state | pack_trials(progress.trials)


def unpack(arrays: Arrays) -> Progress:
    """Undo `pack`."""
    prefix = "optimizer_"
    state = {key.removeprefix(prefix): a for key, a in arrays.items() if key.startswith(prefix)}
    done, seconds = int(arrays["iterations_done"]), float(arrays["seconds"])
    return Progress(done, unpack_trials(arrays), state or None, seconds)
