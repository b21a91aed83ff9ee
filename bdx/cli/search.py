"""`bdx search`, which is also `python -m launch.pso_search`."""

import math
from collections.abc import Sequence

from bdx.cli import flags, output, progress
from bdx.core.errors import BdxError
from bdx.core.settings import flatten, override
from bdx.training import hosts
from bdx.training.progress import Observer
from bdx.tuning import config, search
from bdx.tuning.results import SearchResult

_FLAGS = {
    **dict.fromkeys(("config", "method", "data", "data_dir", "workdir", "coordinator"), str),
    **dict.fromkeys(("hosts", "host_id"), int),
    "helpfull": bool,
    **flags.GIVEN,
}


def run(arguments: Sequence[str], started: float) -> None:
    """Run the search that the arguments describe. `started` is the command's start time."""
    method = flags.peek(arguments, "method", "config.method") or "dscnn"
    preset = config.preset(flags.peek(arguments, "config") or "own", method)
    values, settings, positional = flags.parse(arguments, _FLAGS, flatten(preset))
    inputs, chosen = flags.inputs(values, positional), override(preset, settings)
    if values["helpfull"]:
        flags.show_settings(flatten(chosen))
        return
    cluster = None
    if values["coordinator"]:
        cluster = hosts.cluster_of(values["coordinator"], values["hosts"], values["host_id"])
    elif values["hosts"] is not None or values["host_id"] is not None:
        raise BdxError("--hosts and --host_id need --coordinator=ADDRESS:PORT, that of host 0.")
    display = progress.Display(started + (chosen.time_limit_s or math.inf))
    try:
        result = search.run(
            chosen,
            inputs,
            folder=flags.path(values["workdir"]),
            seed=values["seed"],
            cluster=cluster,
            observer=Observer(report=display.report),
            started=started,
        )
    finally:
        display.close()
    if result:
        _print(result, as_json=values["json"])


def _print(result: SearchResult, *, as_json: bool) -> None:
    summary = result.summary
    output.tell(*summary["notes"])
    if as_json:
        output.show_json(summary)
        return
    output.show(
        "Best: " + ", ".join(f"{name} {value:g}" for name, value in summary["best"].items()),
        f"Fitness: {summary['fitness']:.4g}, the best of {summary['candidates']} candidates",
        f"Test accuracy: {summary['test_accuracy']:.2%} of {summary['windows']['test']} windows",
        f"Model: {result.workdir / 'model'}",
        f"Report: {result.workdir / 'report.html'}",
    )
