"""`bdx search`, which is also `python -m launch.pso_search`."""

import math
from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import Any

from bdx import search
from bdx.cli import flags, output, progress
from bdx.core.errors import BdxError
from bdx.core.settings import flatten, override
from bdx.training import hosts
from bdx.training.progress import Observer
from bdx.tuning.config import DEFAULT_METHOD, DEFAULT_PRESET, preset
from bdx.tuning.results import SearchResult

_FLAGS = {
    "config": str,
    "method": str,
    "data": str,
    "data_dir": str,
    "workdir": str,
    "coordinator": str,
    "hosts": int,
    "host_id": int,
    "helpfull": bool,
    **flags.GIVEN,
}


def run(arguments: Sequence[str], started: float) -> None:
    """Run the search that the arguments describe. `started` is the command's start time."""
    # The preset and the method decide which `--config.` flags there are.
    preset_name = flags.peek(arguments, "config") or DEFAULT_PRESET
    method = flags.peek(arguments, "method", "config.method") or DEFAULT_METHOD
    defaults = preset(preset_name, method)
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
            started=started,
        )
    if result is None:  # Only the first host has one.
        return
    output.tell(*result.summary.notes)
    if values["json"]:
        output.show_json(result.summary)
    else:
        show(result)


def _cluster(values: Mapping[str, Any]) -> hosts.Cluster | None:
    if values["coordinator"]:
        return hosts.cluster_of(values["coordinator"], values["hosts"], values["host_id"])
    if values["hosts"] is not None or values["host_id"] is not None:
        raise BdxError("--hosts and --host_id need --coordinator=ADDRESS:PORT, that of host 0.")
    return None


def show(result: SearchResult) -> None:
    """Print what the search found, and where to look."""
    summary = result.summary
    best = ", ".join(f"{name} {value:g}" for name, value in summary.best.items())
    output.show(
        f"Tuned and trained a {summary.method} network that tells {summary.classes} classes apart.",
        f"Best: {best}",
        f"Fitness: {summary.fitness:.4g}, the best of {summary.candidates} candidates "
        "(lower is better)",
        f"Test accuracy: {summary.test_accuracy:.2%} of {summary.windows['test']} windows",
        f"Model: {result.workdir / 'model'}",
        f"Report: {result.workdir / 'report.html'}",
    )
