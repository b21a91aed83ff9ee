"""The paper's search as a job, in five stages.

1. Read the recordings, and cut them into training, validation and test windows.
2. Claim the workdir, and restore the search's snapshot if there is one.
3. Let the swarm try candidates, with a snapshot after each iteration. Hosts share this stage.
4. Train the winner afresh, for longer, beside the untuned network. Keep the better on validation.
5. Score it once on the test part, and write the results.
"""

import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import jax

from bdx import methods
from bdx.core.errors import require_seed
from bdx.heads import attributes
from bdx.heads.attributes import Classes
from bdx.methods.recipe import Fit, Job, tasks_of
from bdx.pipeline import sources
from bdx.pipeline.windows import Dataset
from bdx.readers.manifest import Inputs
from bdx.swarm import trials
from bdx.swarm.loop import Search
from bdx.swarm.trials import Progress, Trial
from bdx.training.placement import PlacementConfig, Population
from bdx.training.progress import Observer, Update
from bdx.training.schedule import Schedule
from bdx.training.trainer import DIVERGED
from bdx.tuning import final, job, last_training, results, workdir
from bdx.tuning.config import SearchConfig
from bdx.tuning.job import Circumstances, Swarmed
from bdx.tuning.last_training import LastTraining
from bdx.tuning.results import FinishedSearch, SearchResult

_log = logging.getLogger(__name__)


def run(
    config: SearchConfig, inputs: Inputs, circumstances: Circumstances, *, seed: int = 0
) -> SearchResult | None:
    """Run or resume the search. Hosts other than the first return None.

    `bdx.search` describes the arguments, and has an example.
    """
    seed = require_seed(seed)
    as_given = workdir.first_format_job(circumstances.folder) is not None
    config = replace(config, data=sources.resolved(config.data, inputs, as_given=as_given))
    dataset, class_attributes = _load(config, inputs, seed, as_given=as_given)
    identity = _identity(config, dataset, seed, circumstances.folder)
    circumstances = circumstances.with_default_folder(config.data.source, identity)
    assert circumstances.folder is not None

    with ExitStack() as held:
        last: LastTraining

        def observed(observer: Observer, placement: PlacementConfig) -> Search:
            nonlocal last
            search = build(replace(config, placement=placement), dataset, seed)
            untuned = final.untuned_member(config, classes=len(dataset.classes), seed=seed)
            last = LastTraining(search, untuned, steps=config.train.final_steps)
            held.callback(last.close)
            return replace(search, observer=observer)

        def report(update: Update) -> None:
            if jax.process_index() == 0:  # No other host trains the winner.
                last.report(update)
            circumstances.observer.report(update)

        followed = replace(circumstances, observer=replace(circumstances.observer, report=report))
        swarm = job.swarmed(
            observed,
            identity,
            followed,
            placement=config.placement,
            time_limit_s=config.time_limit_s,
        )
        done = held.enter_context(swarm)
        if done is None:
            return None
        finished = _finish(config, dataset, class_attributes, done, last)
        return results.write(circumstances.folder, finished, clock=done.seconds_used)


def _finish(
    config: SearchConfig,
    dataset: Dataset,
    class_attributes: Classes,
    done: Swarmed[Search],
    last: LastTraining,
) -> FinishedSearch:
    """Train the finalists, and meanwhile prepare those outputs that do not need them."""
    winner = winner_of(done.search, done.progress)
    member = done.search.member(winner.position)
    if DIVERGED in winner.errors:  # Every candidate did, so the space is at fault.
        raise final.divergence(final.WINNER, member)
    stop_reason = done.stop_reason
    if done.search.hits_target(winner.errors):
        stop_reason = "target" if any(winner.errors) else "zero_fitness"
    steps = config.train.final_steps
    _log.info("Training the best candidate and the untuned network for %d steps.", steps)
    with ThreadPoolExecutor(max_workers=1) as pool:
        prepared = pool.submit(results.prepare, config, dataset, done, winner)
        finalists = final.choose(config, dataset, class_attributes, last, member)
    return FinishedSearch(
        config=config,
        dataset=dataset,
        search=done.search,
        progress=done.progress,
        winner=winner,
        stop_reason=stop_reason,
        finalists=finalists,
        prepared=prepared.result(),
    )


def build(config: SearchConfig, dataset: Dataset, seed: int) -> Search:
    """Return the search that `config` describes, with its data on the device.

    Args:
        config: The search's settings.
        dataset: The windows to train on, and those that score the candidates.
        seed: Fixes the swarm's path, the initial weights and the batches.
    """
    family = config.space.family(len(dataset.classes), config.options)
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


def train_winner(search: Search, winner: Trial, steps: int, runs: Job) -> list[Fit]:
    """Train the winner afresh, with a learning rate that falls to zero along a cosine.

    Args:
        search: The search that found the winner.
        winner: Its best trial.
        steps: How long to train.
        runs: Says how many runs to fit on each of the search's tasks, and with which seeds.
    """
    _log.info("Training the best candidate for %d steps.", steps)
    best = search.member(winner.position)
    schedule = last_training.schedule_of(search, steps)
    fits = last_training.train(search.population, runs.members(best), schedule, runs.journal)
    if any(fit is None for fit in fits):
        raise final.divergence(final.WINNER, best)
    return [fit for fit in fits if fit is not None]


def _identity(
    config: SearchConfig, dataset: Dataset, seed: int, folder: Path | None
) -> dict[str, Any]:
    """Return the job's identity, in which changed options are part of the method's name.

    A workdir that lists no options thus resumes with the defaults, and with no others. The length
    of the last training changes no candidate, so a workdir resumes with any.
    """
    settings = job.identity_of(config, seed=seed, data=dataset.fingerprint())
    identity = {name: value for name, value in settings.items() if not name.startswith("method.")}
    changes = [f"{name}={value}" for name, value in config.changed_options().items()]
    if changes:
        identity["method"] = f"{config.method} with {', '.join(changes)}"
    stored = workdir.stored_job(folder) or {}
    identity["train.final_steps"] = stored.get("train.final_steps", config.train.final_steps)
    return identity


def _load(
    config: SearchConfig, inputs: Inputs, seed: int, *, as_given: bool
) -> tuple[Dataset, Classes]:
    """Return the windows, and each class's attributes if the method learns them.

    `as_given` is for a workdir of format 1: see `workdir.first_format_job`.
    """
    method = methods.get(config.method)
    method.check_window(config.data.window)
    config.space.check_window(config.data.window, config.options)
    recordings = sources.recordings(config.data, inputs, seed)
    if as_given:
        recordings = workdir.in_first_format_order(recordings, inputs)
    dataset = sources.cut(config.data, recordings, seed, as_given=as_given)
    class_attributes = attributes.describe(recordings) if method.learns_attributes else {}
    return dataset, class_attributes
