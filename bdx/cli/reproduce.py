"""`bdx reproduce`, which is also `python -m launch.reproduce`."""

from collections.abc import Sequence

from bdx import methods, reproduce
from bdx.cli import flags, output, progress
from bdx.core.errors import BdxError
from bdx.core.settings import flatten, override
from bdx.papers import report
from bdx.papers.reproduce import preset
from bdx.papers.result import Reproduction

_FLAGS = {
    "config": str,
    "data": str,
    "data_dir": str,
    "workdir": str,
    "logdir": str,
    "helpfull": bool,
    **flags.GIVEN,
}


def run(arguments: Sequence[str], started: float) -> None:
    """Run or resume one paper's experiment, and print its figures."""
    paper = flags.peek(arguments, "config")
    if not paper:
        raise BdxError(f"Say which paper to reproduce: --config={'|'.join(methods.PUBLISHED)}.")
    defaults = preset(paper, flags.peek(arguments, "config.scale") or "quick")
    values, settings, positional = flags.parse(arguments, _FLAGS, flatten(defaults))
    inputs = flags.inputs(values, positional)
    if values["helpfull"]:
        flags.show_settings(flatten(override(defaults, settings)))
        return
    with progress.Stages() as stages:
        result = reproduce(
            paper,
            inputs.data,
            settings=settings,
            workdir=values["workdir"],
            data_dir=inputs.data_dir,
            **inputs.given._asdict(),
            seed=values["seed"],
            logdir=flags.path(values["logdir"]),
            observer=stages.report,
            started=started,
        )
    output.tell(*result.notes)
    if values["json"]:
        output.show_json(result)
    else:
        _show(result)


def _show(result: Reproduction) -> None:
    overview = report.overview(result)
    output.show_table(overview.header, overview.rows)
    if result.baselines:
        rivals = report.rivals_overview(result)
        output.show("")
        output.show_table(rivals.header, rivals.rows)
    output.show(f"Report: {result.workdir / 'report.html'}")
