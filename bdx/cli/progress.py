"""Showing progress on standard error."""

import math
import threading
import time
from contextlib import ExitStack
from datetime import timedelta

import jax
import rich.progress
from rich.console import Console

from bdx.core import threads
from bdx.swarm.rounds import STAGE, CandidateUpdate, Searching, SearchUpdate, TrialUpdate
from bdx.swarm.trials import Progress, Trial
from bdx.training.progress import Update

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
_HOURS_OF_STEPS = 10**6  # A CPU takes hours for so many training steps.
_LOG_EVERY_S = 15
_PACE_ITERATIONS = 3


class Stages:
    """Shows a bar for each running stage. A log file gets a line now and then instead."""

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
        self._tasks: dict[str, rich.progress.TaskID] = {}
        self._finished: set[str] = set()
        self._last_line_at = time.monotonic()
        self._lock = threading.Lock()

    def __enter__(self) -> "Stages":
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if console.is_terminal:
            self._bar.stop()

    def report(self, update: Update) -> None:
        """Show how much of a stage is done."""
        stage = update.stage
        with self._lock:
            if stage in self._finished:
                return
            if stage not in self._tasks:
                self._tasks[stage] = self._bar.add_task(stage, total=1)
            done = update.share >= 1
            self._bar.update(self._tasks[stage], completed=update.share, visible=not done)
            if done:
                self._finished.add(stage)
                self._print_line(f"{stage}: done")
            elif not console.is_terminal and time.monotonic() > self._last_line_at + _LOG_EVERY_S:
                self._print_line(f"{stage}: {update.share:.0%}")

    def _print_line(self, line: str) -> None:
        console.print(line)
        self._last_line_at = time.monotonic()


class SearchDisplay:
    """Shows a bar with the best fitness and the time left. A log file gets a line per iteration."""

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
        self._marks: list[tuple[float, int]] = []  # each iteration's time, and trials by then
        self._before_swarm = ExitStack()  # holds the bars of the untuned model's training
        self._stages: Stages | None = None
        self._lock = threading.Lock()

    def report(self, update: Update) -> None:
        """Show an update of the search. The swarm's last has no details, and ends the bar."""
        if isinstance(update, CandidateUpdate):  # Its `TrialUpdate` was shown already.
            return
        if isinstance(update, SearchUpdate):
            self._show_progress(update.search, update.progress)
        elif isinstance(update, TrialUpdate):
            self._show_trial(update.trial)
        elif update.stage == STAGE:
            self.close()
        else:
            self._show_stage(update)

    def _show_stage(self, update: Update) -> None:
        with self._lock:
            if self._stages is None:
                self._stages = self._before_swarm.enter_context(Stages())
        self._stages.report(update)

    def _show_progress(self, search: Searching, progress: Progress) -> None:
        self._search = search
        self._count = len(progress.trials)
        self._total = search.swarm.iterations * search.swarm.per_iteration
        self._best_fitness = min(map(search.final_fitness, progress.trials), default=math.inf)
        self._marks.append((time.monotonic(), self._count))
        if len(self._marks) == 1:
            self._before_swarm.close()
            self._warn_if_long()
            if console.is_terminal:
                self._bar.start()
        elif not console.is_terminal:
            iteration = f"{progress.iteration}/{search.swarm.iterations}"
            console.print(f"Iteration {iteration}: {self._status()}")
        self._bar.update(self._task, completed=self._count, total=self._total)

    def _show_trial(self, trial: Trial) -> None:
        self._count += 1
        self._best_fitness = min(self._best_fitness, self._search.final_fitness(trial))
        self._bar.update(self._task, completed=self._count, description=self._status())

    def close(self) -> None:
        """Stop the bars."""
        self._before_swarm.close()
        if console.is_terminal:
            self._bar.stop()

    def _status(self) -> str:
        # Pruning speeds the search up as it goes, so only the last few iterations set the pace.
        now = time.monotonic()
        first_mark = max(0, len(self._marks) - 1 - _PACE_ITERATIONS)
        then, count_then = self._marks[first_mark]
        seconds_per_trial = (now - then) / max(self._count - count_then, 1)
        seconds_left = (self._total - self._count) * seconds_per_trial
        seconds_left = max(0, min(seconds_left, self._deadline - now))
        return (
            f"{self._count}/{self._total} candidates, best fitness {self._best_fitness:.4g}, "
            f"{timedelta(seconds=round(seconds_left))} left"
        )

    def _warn_if_long(self) -> None:
        steps = (self._total - self._count) * self._search.most_steps
        cores = threads.cores() * jax.process_count()
        may_take_hours = steps >= _HOURS_OF_STEPS and self._deadline - time.monotonic() >= 3600
        if jax.default_backend() == "cpu" and may_take_hours:
            console.print(
                f"This search trains up to {self._total - self._count:,} networks, which can take "
                f"hours on a CPU ({cores} cores here). For a shorter run, add "
                "--config.swarm.size=8 --config.swarm.iterations=5, or --config.time_limit_s=600."
            )
