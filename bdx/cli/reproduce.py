"""`bdx reproduce`, which is also `python -m launch.reproduce`."""

from collections.abc import Sequence

from bdx import methods
from bdx.cli import flags, output, progress
from bdx.core.errors import BdxError
from bdx.core.settings import flatten, override
from bdx.papers import reproduce
from bdx.training.progress import Observer

_FLAGS = {
    **dict.fromkeys(("config", "data", "data_dir", "workdir"), str),
    "helpfull": bool,
    **flags.GIVEN,
}


def run(arguments: Sequence[str], started: float) -> None:
    """Run or resume one paper's experiment."""
    if not (name := flags.peek(arguments, "config")):
        raise BdxError(f"Say which paper to reproduce: --config={'|'.join(methods.PUBLISHED)}.")
    preset = reproduce.preset(name, flags.peek(arguments, "config.scale") or "quick")
    values, settings, positional = flags.parse(arguments, _FLAGS, flatten(preset))
    inputs, config = flags.inputs(values, positional), override(preset, settings)
    if values["helpfull"]:
        flags.show_settings(flatten(config))
        return
    with progress.Stages() as stages:
        options = (
            flags.path(values["workdir"]),
            values["seed"],
            Observer(report=stages.report),
            started,
        )
        summary, folder = reproduce.run(name, config, inputs, *options)
    output.tell(*summary["notes"])
    if values["json"]:
        output.show_json(summary)
        return
    table = reproduce.overview(summary)
    output.show_table(table.header, table.rows)
    if "baselines" in summary:
        output.show("")
        table = reproduce.rivals(summary)
        output.show_table(table.header, table.rows)
    output.show(f"Report: {folder / 'report.html'}")
