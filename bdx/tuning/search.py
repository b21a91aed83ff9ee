"""The search as a job, in five stages.

1. Read the recordings, and cut them into training, validation and test windows.
2. Claim the workdir, and restore the search's snapshot if there is one.
3. Let the swarm try candidates, with a snapshot after each iteration. Hosts share this stage.
4. Train the winner afresh, for longer.
5. Score it once on the test part, and write the results.
"""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import jax
import numpy as np
import optax

from bdx import methods
from bdx.core.errors import BdxError, require_seed
from bdx.core.settings import flatten
from bdx.heads import attributes
from bdx.heads.attributes import Classes
from bdx.methods.recipe import Fit, Job, as_fit, tasks_of
from bdx.pipeline import sources
from bdx.pipeline.windows import Dataset
from bdx.readers.manifest import Inputs
from bdx.swarm import trials
from bdx.swarm.loop import STAGE, Search, SearchUpdate
from bdx.swarm.trials import Progress, Trial
from bdx.training import hosts
from bdx.training.padding import Family
from bdx.training.placement import Population
from bdx.training.progress import Observer, Update
from bdx.training.schedule import Schedule
from bdx.training.trainer import DIVERGED
from bdx.tuning import interrupts, results, snapshots, workdir
from bdx.tuning.config import SearchConfig
from bdx.tuning.results import FinishedSearch, SearchResult

_MAY_CHANGE = ("swarm.iterations", "time_limit_s")  # between the runs of one job
_CURVE_POINTS = 10  # on the winner's learning curve
_log = logging.getLogger(__name__)


def run(
    config: SearchConfig,
    inputs: Inputs,
    *,
    folder: Path | None = None,
    seed: int = 0,
    cluster: hosts.Cluster | None = None,
    observer: Observer = Observer(),
    started: float | None = None,
) -> SearchResult | None:
    """Run or resume the search in the workdir `folder`. Hosts other than the first return None.

    `bdx.search` describes the other arguments, and has an example.
    """
    started = started or time.monotonic()
    seed = require_seed(seed)
    as_given = workdir.first_format_job(folder) is not None
    config = replace(config, data=sources.resolved(config.data, inputs, as_given=as_given))
    dataset, class_attributes = _load(config, inputs, seed, as_given=as_given)
    identity = _identity(config, dataset, seed)
    digest = workdir.digest(identity)
    folder = folder or Path("runs", f"{config.data.source}-{digest[:8]}")

    # The workdir and Ctrl-C are held to the end, but the other hosts leave after the swarm.
    with ExitStack() as held:
        with hosts.joined(cluster):
            interrupted = held.enter_context(interrupts.first_is_gentle())
            is_first_host = jax.process_index() == 0
            progress = Progress()
            if is_first_host:
                held.enter_context(workdir.claim(folder, identity))
                progress = snapshots.restore(folder)
            progress = _agree(progress, identity=f"{digest} {config.swarm.iterations}")
            if progress.trials:
                _log.info("Resuming %s after %d candidates.", folder, len(progress.trials))
            earlier_seconds = progress.seconds

            def seconds_used() -> float:
                return earlier_seconds + time.monotonic() - started

            def should_stop() -> bool:
                return interrupted() or config.out_of_time(started) or observer.should_stop()

            def save(progress: Progress) -> None:
                if is_first_host:
                    snapshots.save(folder, progress._replace(seconds=seconds_used()))

            search = build(config, dataset, seed)
            search = replace(search, observer=replace(observer, should_stop=should_stop))
            progress = _run_swarm(search, progress, save)
        if not is_first_host:
            return None

        winner = winner_of(search, progress)
        reason = _stop_reason(search, progress, winner, out_of_time=config.out_of_time(started))
        # Only one core is busy from here on, so another can load the report's libraries.
        threading.Thread(target=results.preload_report, daemon=True).start()
        finished = FinishedSearch(
            config=config,
            dataset=dataset,
            search=search,
            progress=progress,
            winner=winner,
            stop_reason=reason,
            fits=_fit_method(config, dataset, class_attributes, search, winner),
        )
        return results.write(folder, finished, clock=seconds_used)


def build(
    config: SearchConfig, dataset: Dataset, seed: int, family: Family | None = None
) -> Search:
    """Return the search that `config` describes, with its data on the device.

    Args:
        config: The search's settings.
        dataset: The windows to train on, and those that score the candidates.
        seed: Fixes the swarm's path, the initial weights and the batches.
        family: The networks to try; by default those of the config's space.
    """
    family = family or config.space.family(len(dataset.classes))
    tasks = tasks_of(dataset, config.data.fitness_windows)
    schedule = Schedule(
        steps=config.train.steps,
        checkpoints=config.train.checkpoints,
        batch_size=config.train.batch_size,
        seed=seed,
    )
    return Search(
        population=Population(family, tasks, config.placement),
        space=config.space.build(),
        swarm=config.swarm,
        schedule=schedule,
        target=config.target_fitness,
    )


def winner_of(search: Search, progress: Progress) -> Trial:
    """Return the best trial of a search that has run."""
    winner = trials.best(progress.trials, search.fitness)
    assert winner is not None  # A search never stops before one candidate is fully trained.
    return winner


def train_winner(search: Search, winner: Trial, steps: int, job: Job) -> list[Fit]:
    """Train the winner afresh, with a learning rate that falls to zero along a cosine.

    Args:
        search: The search that found the winner.
        winner: Its best trial.
        steps: How long to train.
        job: Says how many runs to fit on each of the search's tasks, and with which seeds.
    """
    _log.info("Training the best candidate for %d steps.", steps)
    best = search.member(winner.position)
    schedule = Schedule(
        steps=steps,
        checkpoints=min(steps, _CURVE_POINTS),
        batch_size=search.schedule.batch_size,
        seed=search.schedule.seed,
        decay=optax.cosine_decay_schedule(1.0, steps),
    )
    members = job.members(best)
    outcomes = job.journal.train("the winner", search.population, members, schedule)
    if any(DIVERGED in outcome.errors for outcome in outcomes):
        raise BdxError(
            f"Even the best candidate diverged, at a learning rate of {best.learning_rate:g}. "
            "Lower --config.space.learning_rate."
        )
    family = search.population.family
    return [
        as_fit(family, member, outcome, schedule, held_out=search.fitness.windows)
        for member, outcome in zip(members, outcomes, strict=True)
    ]


def _load(
    config: SearchConfig, inputs: Inputs, seed: int, *, as_given: bool
) -> tuple[Dataset, Classes]:
    """Return the windows, and each class's attributes if the method learns them.

    `as_given` is for a workdir of format 1: see `workdir.first_format_job`.
    """
    method = methods.get(config.method)
    method.check_window(config.data.window)
    recordings = sources.recordings(config.data, inputs, seed)
    if as_given:
        recordings = workdir.in_first_format_order(recordings, inputs)
    dataset = sources.cut(config.data, recordings, seed, as_given=as_given)
    class_attributes = attributes.describe(recordings) if method.learns_attributes else {}
    return dataset, class_attributes


def _identity(config: SearchConfig, dataset: Dataset, seed: int) -> dict[str, Any]:
    """Return all that must stay the same for a search to resume."""
    settings = {name: value for name, value in flatten(config).items() if name not in _MAY_CHANGE}
    return settings | {"seed": seed, "data": dataset.fingerprint()}


def _agree(progress: Progress, *, identity: str) -> Progress:
    """Return the first host's progress, once all hosts are known to run the same search."""
    by_host = hosts.gather(trials.pack(progress) | {"identity": np.array(identity)})
    identities = {str(arrays["identity"]) for arrays in by_host}
    if len(identities) > 1:
        raise BdxError("The hosts differ in settings or data. Run the same command on each.")
    return trials.unpack(by_host[0])


def _run_swarm(search: Search, start: Progress, save: Callable[[Progress], None]) -> Progress:
    """Run the search from `start` to its end, saving and reporting each iteration."""

    def report(progress: Progress) -> None:
        share = progress.iteration / search.swarm.iterations
        search.observer.report(SearchUpdate(STAGE, share, search, progress))

    progress = start
    report(progress)
    for progress in search.run(start):
        save(progress)
        report(progress)
    search.observer.report(Update(STAGE, share=1))
    return progress


def _stop_reason(search: Search, progress: Progress, winner: Trial, *, out_of_time: bool) -> str:
    if search.hits_target(winner.errors):
        return "target" if any(winner.errors) else "zero_fitness"
    if progress.iteration >= search.swarm.iterations:
        return "iterations"
    return "time_limit" if out_of_time else "interrupted"


def _fit_method(
    config: SearchConfig, dataset: Dataset, class_attributes: Classes, search: Search, winner: Trial
) -> list[Fit]:
    """Train the winner on each task, and then the head that the method puts on its network."""
    tasks = tasks_of(dataset)
    job = Job(
        tasks=tasks,
        classes=len(dataset.classes),
        seed=search.schedule.seed,
        choose_once=True,
        attributes=[class_attributes for _ in tasks],
    )
    fits = train_winner(search, winner, config.train.final_steps, job)
    method = methods.get(config.method)
    return method.add_heads(method.config, job, fits)
