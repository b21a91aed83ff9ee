"""Running any search as a job: its workdir, its snapshots, its hosts, its time limit and Ctrl-C."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from bdx.core.errors import BdxError
from bdx.core.settings import flatten
from bdx.swarm import trials
from bdx.swarm.rounds import STAGE, CandidateUpdate, Searching, SearchUpdate
from bdx.swarm.trials import Progress
from bdx.training import hosts
from bdx.training.placement import PlacementConfig
from bdx.training.progress import Observer, Update
from bdx.tuning import interrupts, snapshots, workdir

# The first two may change between the runs of one job, and its workdir settles the third.
_MAY_CHANGE = ("swarm.iterations", "time_limit_s", "placement.compute_type")
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Circumstances:
    """All that may differ between the runs of one search, and changes none of its candidates.

    Attributes:
        folder: The workdir.
        cluster: The hosts that share the search.
        observer: Receives the progress, and may end the search early.
        started: The `time.monotonic()` from which the time limit counts.
    """

    folder: Path | None = None
    cluster: hosts.Cluster | None = None
    observer: Observer = Observer()
    started: float = field(default_factory=time.monotonic)

    def with_default_folder(self, source: str, identity: dict[str, Any]) -> "Circumstances":
        """Give a job that has no workdir one under `runs/`, named by its data and its identity."""
        default = Path("runs", f"{source}-{workdir.digest(identity)[:8]}")
        return replace(self, folder=self.folder or default)


class Swarmed[AnySearch: Searching](NamedTuple):
    """A search whose swarm has ended."""

    search: AnySearch
    progress: Progress
    stop_reason: str  # iterations, time_limit or interrupted
    seconds_used: Callable[[], float]  # by all runs of the job, until now


def identity_of(config: Any, *, seed: int, data: str) -> dict[str, Any]:
    """Return all that must stay the same for a search to resume. `data` is a fingerprint."""
    settings = {name: value for name, value in flatten(config).items() if name not in _MAY_CHANGE}
    return settings | {"seed": seed, "data": data}


@contextmanager
def swarmed[AnySearch: Searching](
    build: Callable[[Observer, PlacementConfig], AnySearch],
    identity: dict[str, Any],
    circumstances: Circumstances,
    *,
    placement: PlacementConfig,
    time_limit_s: float,
) -> Iterator[Swarmed[AnySearch] | None]:
    """Run or resume a search. Then hold its workdir and Ctrl-C while the caller writes the results.

    Args:
        build: Makes the search, with the observer and the placement that it is given. It is called
            once the hosts have joined.
        identity: See `identity_of`.
        circumstances: Without a folder, nothing is saved.
        placement: As the user set it. All hosts take the compute type of the first one's workdir.
        time_limit_s: When the swarm stops; 0 for no limit.

    Yields:
        The search and its trials on the first host, and None on the others.
    """
    observer = circumstances.observer

    def seconds_in_this_run() -> float:
        return time.monotonic() - circumstances.started

    def is_out_of_time() -> bool:
        return 0 < time_limit_s <= seconds_in_this_run()

    with ExitStack() as held:
        with hosts.joined(circumstances.cluster):
            interrupted = threading.Event()
            is_first_host = jax.process_index() == 0
            folder = circumstances.folder if is_first_host else None
            start = Progress()
            if folder:
                placement = held.enter_context(workdir.claim(folder, identity, placement))
                start = snapshots.restore(folder)

            def should_stop() -> bool:
                return interrupted.is_set() or is_out_of_time() or observer.should_stop()

            search = build(replace(observer, should_stop=should_stop), _of_first_host(placement))
            # Until here there is no model to finish with, so Ctrl-C aborts.
            held.enter_context(interrupts.first_is_gentle(interrupted))
            start = _agree(start, identity=f"{workdir.digest(identity)} {search.swarm.iterations}")
            if start.trials:
                _log.info(
                    "Resuming %s after %d candidates.", circumstances.folder, len(start.trials)
                )

            def seconds_used() -> float:
                return start.seconds + seconds_in_this_run()

            progress = start
            # Each run reports all trials, so that its log is whole even if it resumes.
            _report(observer, search, progress, reported=0)
            with snapshots.saving(folder) as start_saving:
                reported = len(start.trials)
                for progress in search.run(start):
                    start_saving(progress._replace(seconds=seconds_used()))
                    _report(observer, search, progress, reported=reported)
                    reported = len(progress.trials)
            observer.report(Update(STAGE, share=1))

        if progress.iteration >= search.swarm.iterations:
            stop_reason = "iterations"
        elif is_out_of_time():
            stop_reason = "time_limit"
        else:
            stop_reason = "interrupted"
        yield Swarmed(search, progress, stop_reason, seconds_used) if is_first_host else None


def _of_first_host(placement: PlacementConfig) -> PlacementConfig:
    """Return this host's placement, with the first host's compute type."""
    by_host = hosts.gather({"compute_type": np.array(placement.chosen_type())})
    return replace(placement, compute_type=str(by_host[0]["compute_type"]))


def _agree(progress: Progress, *, identity: str) -> Progress:
    """Return the first host's progress, once all hosts are known to run the same search."""
    by_host = hosts.gather(trials.pack(progress) | {"identity": np.array(identity)})
    identities = {str(arrays["identity"]) for arrays in by_host}
    if len(identities) > 1:
        raise BdxError("The hosts differ in settings or data. Run the same command on each.")
    return trials.unpack(by_host[0])


def _report(observer: Observer, search: Searching, progress: Progress, *, reported: int) -> None:
    """Say where the search stands, after the scores of all but the first `reported` trials."""
    share = progress.iteration / search.swarm.iterations
    if jax.process_index() == 0:
        best = min(map(search.final_fitness, progress.trials[:reported]), default=math.inf)
        for number, trial in enumerate(progress.trials[reported:], start=reported + 1):
            scores = search.scores(trial)
            best = min(best, search.final_fitness(trial))
            if best < math.inf:
                scores["best_fitness"] = float(best)
            observer.report(CandidateUpdate(STAGE, share, scores=scores, step=number))
    observer.report(SearchUpdate(STAGE, share, search, progress))
