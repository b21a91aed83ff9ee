"""`bdx search`, which is also `python -m launch.pso_search`."""

import math
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from bdx import search
from bdx.cli import flags, output, progress
from bdx.core.errors import BdxError
from bdx.core.settings import flatten, override
from bdx.training import hosts
from bdx.training.progress import Observer
from bdx.tuning import presets
from bdx.tuning.final import WINNER
from bdx.tuning.fit.results import ENSEMBLE, FitSummary
from bdx.tuning.results import SearchResult

_MOST_VARIABLES_NAMED = 3
_FLAGS = {
    "config": str,
    "method": str,
    "data": str,
    "data_dir": str,
    "workdir": str,
    "logdir": str,
    "coordinator": str,
    "hosts": int,
    "host_id": int,
    "helpfull": bool,
    **flags.GIVEN,
}


def run(arguments: Sequence[str], started: float) -> None:
    """Run the search that the arguments describe. `started` is the command's start time."""
    # The preset and the method decide which `--config.` flags there are.
    preset_name = flags.peek(arguments, "config")
    method = flags.peek(arguments, "method", "config.method")
    defaults = presets.choose(
        preset_name,
        method,
        settings=[name for name in presets.WIDTHS if flags.peek(arguments, f"config.{name}")],
        folder=flags.path(flags.peek(arguments, "workdir")),
    )
    values, settings, positional = flags.parse(arguments, _FLAGS, flatten(defaults))
    inputs = flags.inputs(values, positional)
    config = override(defaults, settings)
    if values["helpfull"]:
        flags.show_settings(flatten(config))
        return

    deadline = started + (config.time_limit_s or math.inf)
    with closing(progress.SearchDisplay(deadline)) as display:
        result = search(
            inputs.data,
            config=preset_name,
            method=method,
            settings=settings,
            workdir=values["workdir"],
            data_dir=inputs.data_dir,
            **inputs.given._asdict(),
            seed=values["seed"],
            cluster=_cluster(values),
            observer=Observer(report=display.report),
            logdir=flags.path(values["logdir"]),
            started=started,
        )
    if result is None:  # Only the first host has one.
        return
    output.tell(*result.summary.notes)
    if values["json"]:
        output.show_json(result.summary)
    elif isinstance(result.summary, FitSummary):
        _show_fit(result.summary, result.workdir)
    else:
        show(result)


def _cluster(values: Mapping[str, Any]) -> hosts.Cluster | None:
    if values["coordinator"]:
        return hosts.cluster_of(values["coordinator"], values["hosts"], values["host_id"])
    if values["hosts"] is not None or values["host_id"] is not None:
        raise BdxError("--hosts and --host_id need --coordinator=ADDRESS:PORT, that of host 0.")
    return None


def _show_fit(summary: FitSummary, workdir: Path) -> None:
    """Print what the default search kept, what that bought, and where to look."""

    def with_interval(accuracy: float, interval: Sequence[float]) -> str:
        return f"{accuracy:.1%} (95% interval {interval[0]:.1%} to {interval[1]:.1%})"

    kept = f"the untuned {summary.method}, which no ensemble clearly beat"
    if summary.kept == ENSEMBLE:
        kept = f"an ensemble of the {len(summary.ensemble)} best"
    mattered = ", ".join(list(summary.importance)[:_MOST_VARIABLES_NAMED])
    output.show(
        f"Tried {summary.candidates} candidates that tell {summary.classes} classes apart.",
        f"Kept: {kept}, with {summary.parameters:,} parameters",
        f"Test accuracy: {with_interval(summary.test_accuracy, summary.test_interval)}",
        f"Without tuning: {with_interval(summary.default_accuracy, summary.default_interval)}",
        *([f"What mattered most: {mattered}"] if mattered else []),
        f"Model: {workdir / 'model'}",
        f"Report: {workdir / 'report.html'}",
    )


def show(result: SearchResult) -> None:
    """Print what the search found, and where to look."""
    summary = result.summary
    best = ", ".join(f"{name} {value:g}" for name, value in summary.best.items())
    if summary.kept == WINNER:
        kept = f"the winner. The untuned network scores {summary.default_accuracy:.2%} on the test"
    else:
        kept = "the untuned network, which did better than the winner on validation"
    output.show(
        f"Tuned and trained a {summary.method} network that tells {summary.classes} classes apart.",
        f"Best: {best}",
        f"Fitness: {summary.fitness:.4g}, the best of {summary.candidates} candidates "
        "(lower is better)",
        f"Kept: {kept}",
        f"Test accuracy: {summary.test_accuracy:.2%} of {summary.windows['test']} windows",
        f"Model: {result.workdir / 'model'}",
        f"Report: {result.workdir / 'report.html'}",
    )
