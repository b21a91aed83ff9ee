"""Showing progress on standard error."""

import math
import threading
import time
from datetime import timedelta

import jax
import rich.progress
from rich.console import Console

from bdx.core import threads
from bdx.swarm import trials
from bdx.swarm.loop import Search, SearchUpdate, TrialUpdate
from bdx.swarm.trials import Progress, Trial
from bdx.training.progress import Update

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
_HOURS_OF_STEPS = 10**6


class Stages:
    """A bar for each running stage; in a log file, a line at its end and every quarter minute."""

    def __init__(self) -> None:
        self._bar = rich.progress.Progress(
            rich.progress.TextColumn("{task.description}", markup=False),
            rich.progress.BarColumn(bar_width=24),
            rich.progress.TaskProgressColumn(),
            rich.progress.TimeRemainingColumn(),
            console=console,
            refresh_per_second=2,
            speed_estimate_period=600,
            disable=not console.is_terminal,
        )
        self._tasks: dict[str, rich.progress.TaskID | None] = {}
        self._lock, self._said = threading.Lock(), time.monotonic()

    def __enter__(self) -> "Stages":
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if console.is_terminal:
            self._bar.stop()

    def report(self, update: Update) -> None:
        """Show how much of a stage is done."""
        stage, share = update.stage, update.share
        with self._lock:
            if stage not in self._tasks:
                self._tasks[stage] = self._bar.add_task(stage, total=1)
            if (task := self._tasks[stage]) is None:
                return
            self._bar.update(task, completed=share, visible=share < 1)
            if share >= 1 or (not console.is_terminal and time.monotonic() > self._said + 15):
                console.print(f"{stage}: {'done' if share >= 1 else format(share, '.0%')}")
                self._tasks[stage], self._said = None if share >= 1 else task, time.monotonic()


class Display:
    """A bar with the best fitness and the time left; in a log file, a line per iteration."""

    def __init__(self, deadline: float) -> None:
        """`deadline` is the `time.monotonic()` at which the time limit ends, or infinity."""
        self._deadline = deadline
        self._bar = rich.progress.Progress(
            rich.progress.BarColumn(bar_width=16),
            rich.progress.TextColumn("{task.description}", markup=False),
            console=console,
            refresh_per_second=2,
            disable=not console.is_terminal,
        )
        self._task = self._bar.add_task("compiling")
        self._marks: list[tuple[float, int]] = []  # the time and the count at each checkpoint

    def report(self, update: Update) -> None:
        """Show an update of the search. The last one has no details, and ends the display."""
        if isinstance(update, SearchUpdate):
            self._show_progress(update.search, update.progress)
        elif isinstance(update, TrialUpdate):
            self._show_trial(update.trial)
        else:
            self.close()

    def _show_progress(self, search: Search, progress: Progress) -> None:
        self._search, self._count, self._iteration = (
            search,
            len(progress.trials),
            progress.iteration,
        )
        self._total = search.swarm.iterations * search.swarm.per_iteration
        best = trials.best(progress.trials, search.fitness)
        self._best = search.fitness(best.errors) if best else math.inf
        self._marks.append((time.monotonic(), self._count))
        if len(self._marks) == 1:
            self._warn_if_long()
            if console.is_terminal:
                self._bar.start()
        elif not console.is_terminal:
            console.print(
                f"Iteration {self._iteration}/{search.swarm.iterations}: {self._status()}"
            )
        self._bar.update(self._task, completed=self._count, total=self._total)

    def _show_trial(self, trial: Trial) -> None:
        self._count += 1
        if self._search.fitness.is_final(trial.errors):
            self._best = min(self._best, self._search.fitness(trial.errors))
        self._bar.update(self._task, completed=self._count, description=self._status())

    def close(self) -> None:
        """Stop the bar."""
        if console.is_terminal:
            self._bar.stop()

    def _status(self) -> str:
        # Pruning speeds the search up as it goes, so only the last few iterations set the pace.
        now, (since, count) = time.monotonic(), self._marks[-4:][0]
        left = (self._total - self._count) * (now - since) / max(self._count - count, 1)
        left = max(0, min(left, self._deadline - now))
        return (
            f"{self._count}/{self._total} candidates, best fitness {self._best:.4g}, "
            f"{timedelta(seconds=round(left))} left"
        )

    def _warn_if_long(self) -> None:
        steps = (self._total - self._count) * self._search.schedule.steps
        cores = threads.cores() * jax.process_count()
        short = self._deadline - time.monotonic() < 3600 or steps < _HOURS_OF_STEPS
        if jax.default_backend() == "cpu" and not short:
            console.print(
                f"This search trains up to {self._total - self._count:,} networks, which can take "
                f"hours on a CPU ({cores} cores here). For a shorter run, add "
                "--config.swarm.size=8 --config.swarm.iterations=5, or --config.time_limit_s=600."
            )
