"""The main job: search, train the winner, test it once, and write the results."""

import logging
import threading
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import optax

from bdx import methods
from bdx.core.errors import BdxError, require_seed
from bdx.core.settings import flatten
from bdx.heads import attributes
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
from bdx.tuning import checkpoints, interrupts, results, workdir
from bdx.tuning.config import SearchConfig
from bdx.tuning.results import SearchResult

_MAY_CHANGE = ("swarm.iterations", "time_limit_s")
_CURVE_POINTS = 10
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
    """Run or resume the search in `folder`. Hosts other than the first return None.

    `started` is the `time.monotonic()` from which the time limit counts; by default, now.
    `bdx.search` describes the other arguments.
    """
    started = started or time.monotonic()
    seed = require_seed(seed)
    as_given = workdir.first_format_job(folder) is not None
    config = replace(config, data=sources.resolved(config.data, inputs, as_given=as_given))
    method = methods.get(config.method)
    method.check_window(config.data.window)
    recordings = sources.recordings(config.data, inputs, seed)
    if as_given:
        recordings = workdir.in_first_format_order(recordings, inputs)
    dataset = sources.cut(config.data, recordings, seed, as_given=as_given)
    described = attributes.describe(recordings) if method.learns_attributes else {}
    del recordings
    settings = {name: value for name, value in flatten(config).items() if name not in _MAY_CHANGE}
    identity = settings | {"seed": seed, "data": dataset.fingerprint()}
    digest = workdir.digest(identity)
    folder = folder or Path("runs", f"{config.data.source}-{digest[:8]}")

    def out_of_time() -> bool:
        return 0 < config.time_limit_s <= time.monotonic() - started

    with ExitStack() as held:
        with hosts.joined(cluster):
            interrupted = held.enter_context(interrupts.first_is_gentle())
            leads, progress = jax.process_index() == 0, Progress()
            if leads:
                held.enter_context(workdir.claim(folder, identity))
                progress = checkpoints.restore(folder)
            progress = _agree(progress, f"{digest} {config.swarm.iterations}")
            earlier_s = progress.seconds
            if progress.trials:
                _log.info("Resuming %s after %d candidates.", folder, len(progress.trials))

            search = build(config, dataset, seed)

            def should_stop() -> bool:
                return interrupted() or out_of_time() or observer.should_stop()

            def report(progress: Progress) -> None:
                share = progress.iteration / config.swarm.iterations
                observer.report(SearchUpdate(STAGE, share, search, progress))

            search = replace(search, observer=replace(observer, should_stop=should_stop))
            report(progress)
            for progress in search.run(progress):  # noqa: B020
                if leads:
                    seconds = earlier_s + time.monotonic() - started
                    checkpoints.save(folder, progress._replace(seconds=seconds))
                report(progress)
            observer.report(Update(STAGE, 1))
        if not leads:
            return None

        winner = trials.best(progress.trials, search.fitness)
        assert winner is not None
        if search.hits_target(winner.errors):
            reason = "target" if any(winner.errors) else "zero_fitness"
        elif progress.iteration >= config.swarm.iterations:
            reason = "iterations"
        else:
            reason = "time_limit" if out_of_time() else "interrupted"
        # The report's libraries take seconds to load, and only one core is busy from here on.
        threading.Thread(target=results.preload, daemon=True).start()
        tasks = tasks_of(dataset)
        job = Job(tasks, len(dataset.classes), 1, seed, True, [described] * len(tasks))
        fits = train_winner(search, winner, config.train.final_steps, job)
        fits = method.add_heads(method.config, job, fits)
        return results.write(
            folder,
            results.Finished(config, dataset, search, progress, winner, reason, fits),
            lambda: earlier_s + time.monotonic() - started,
        )


def build(
    config: SearchConfig, dataset: Dataset, seed: int, family: Family | None = None
) -> Search:
    """Return the search that `config` describes, with its data on the device."""
    family, train = family or config.space.family(len(dataset.classes)), config.train
    population = Population(
        family, tasks_of(dataset, config.data.fitness_windows), config.placement
    )
    schedule = Schedule(train.steps, train.checkpoints, train.batch_size, seed)
    return Search(population, config.space.build(), config.swarm, schedule, config.target_fitness)


def _agree(progress: Progress, identity: str) -> Progress:
    """Return the first host's progress, once all hosts are known to run the same search."""
    everyone = hosts.gather(trials.pack(progress) | {"identity": np.array(identity)})
    if len({str(arrays["identity"]) for arrays in everyone}) > 1:
        raise BdxError("The hosts differ in settings or data. Run the same command on each.")
    return trials.unpack(everyone[0])


def train_winner(search: Search, winner: Trial, steps: int, job: Job) -> list[Fit]:
    """Train the winner afresh: each of the job's runs, on each of the search's tasks."""
    _log.info("Training the best candidate for %d steps.", steps)
    member, population = search.member(winner.position), search.population
    batch_size, seed = search.schedule.batch_size, search.schedule.seed
    decay = optax.cosine_decay_schedule(1.0, steps)
    schedule = Schedule(steps, min(steps, _CURVE_POINTS), batch_size, seed, decay)
    members = job.members(member)
    outcomes = job.journal.train("the winner", population, members, schedule)
    if any(DIVERGED in outcome.errors for outcome in outcomes):
        raise BdxError(
            f"Even the best candidate diverged, at a learning rate of {member.learning_rate:g}. "
            "Lower --config.space.learning_rate."
        )
    held_out = search.fitness.windows
    return [
        as_fit(population.family, run, outcome, schedule, held_out=held_out)
        for run, outcome in zip(members, outcomes, strict=True)
    ]
