"""`bdx benchmark`, which is also `python -m launch.benchmark`."""

from collections.abc import Sequence

from bdx import methods
from bdx.api.benchmarking import benchmark
from bdx.bench import report, rows
from bdx.bench.config import BenchConfig
from bdx.bench.result import Benchmark
from bdx.cli import flags, output, progress

_TEXTS = ("data", "dataset", "data_dir", "subset", "conditions", "workdir", "logdir", "healthy")
_LISTS = ("methods", "tasks", "adaptation")
_FLAGS = {
    **dict.fromkeys((*_TEXTS, *_LISTS), str),
    "seeds": int,
    "window": int,
    "helpfull": bool,
    **flags.GIVEN,
}
_DEFAULT_SEEDS = 3


def run(arguments: Sequence[str], started: float) -> None:
    """Run or extend a benchmark, and print its tables."""
    models = rows.resolve(flags.peek(arguments, "methods") or methods.NAMES)
    values, settings, positional = flags.parse(
        arguments, _FLAGS, rows.all_settings(BenchConfig(), models)
    )
    inputs = flags.inputs(values, positional)
    if values["helpfull"]:
        flags.show_settings(rows.all_settings(*rows.configure(models, settings)))
        return
    with progress.Stages() as stages:
        result = benchmark(
            inputs.data,
            dataset=values["dataset"],
            methods={row.name: row.model for row in models},
            tasks=values["tasks"] or (),
            seeds=_DEFAULT_SEEDS if values["seeds"] is None else values["seeds"],
            adaptation=values["adaptation"] or (),
            window=values["window"],
            healthy=values["healthy"],
            settings=settings,
            workdir=values["workdir"],
            data_dir=inputs.data_dir,
            subset=values["subset"],
            conditions=values["conditions"] or (),
            **inputs.given._asdict(),
            seed=values["seed"],
            logdir=flags.path(values["logdir"]),
            observer=stages.report,
            started=started,
        )
    output.tell(*result.notes[len(result.left_out) :])  # The log began with the others.
    if values["json"]:
        output.show_json(result)
    else:
        _show(result)


def _show(result: Benchmark) -> None:
    for task in report.tasks_of(result):
        table = report.task_table(result, task)
        output.show(table.title)
        output.show_table(table.header, table.rows)
        output.show("")
    output.show(f"Report: {result.workdir / 'report.html'}")
