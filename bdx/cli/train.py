"""`bdx train`."""

from collections.abc import Sequence
from pathlib import Path

from bdx import Model, methods, train
from bdx.cli import flags, output, progress
from bdx.core.errors import BdxError, require
from bdx.core.settings import flatten, override
from bdx.diagnosis import store
from bdx.diagnosis.train import preset
from bdx.training.progress import Observer

_FLAGS = {
    "data": str,
    "out": str,
    "method": str,
    "config": str,  # another name for --method
    "overwrite": bool,
    "helpfull": bool,
    "window": int,
    "adapt_to": str,
    "adaptation": str,
    "logdir": str,
    **flags.GIVEN,
    **flags.BEARING,
}


def run(arguments: Sequence[str], started: float) -> None:
    """Train a model, and save it. `started` is the command's start time."""
    # The method decides which `--config.` flags there are.
    method = flags.peek(arguments, "method", "config") or methods.DEFAULT
    defaults = preset(method)
    values, settings, positional = flags.parse(arguments, _FLAGS, flatten(defaults))
    if values["window"] is not None:
        require(values["window"] > 0, "--window", values["window"], "positive")
        settings["data.window"] = values["window"]
    config = override(defaults, settings)
    if values["helpfull"]:
        flags.show_settings(flatten(config))
        return

    inputs = flags.inputs(values, positional)
    out = flags.path(values["out"])
    if inputs.data is None or out is None:
        raise BdxError("Give the recordings and the model's folder: bdx train DATA --out=MODEL.")
    with progress.Stages() as stages:
        model = train(
            inputs.data,
            method=method,
            settings=settings,
            adapt_to=flags.path(values["adapt_to"]),
            adaptation=values["adaptation"],
            out=out,
            overwrite=bool(values["overwrite"]),
            **inputs.given._asdict(),
            **flags.bearing(values),
            seed=values["seed"],
            observer=Observer(report=stages.report),
            logdir=flags.path(values["logdir"]),
            started=started,
        )
    output.tell(*model.summary.notes)
    if values["json"]:
        output.show_json(model.summary)
    else:
        _show(model, out)


def _show(model: Model, folder: Path) -> None:
    summary = model.summary
    low, high = summary.accuracy_interval
    figure = "Accuracy" if len(model.labels) > 1 else "Not flagged"
    adapted = []
    if summary.adaptation:
        count = summary.adaptation["recordings"]
        matched = count - summary.adaptation["unmatched"]
        adapted.append(
            f"Adapted to {count} new recordings, of which {matched} were matched with a label. "
            "The accuracy above is not theirs."
        )
    output.show(
        f"Labels: {', '.join(model.labels)}",
        f"{figure} on held-out {summary.split}: {summary.accuracy:.2%} "
        f"(95% interval: {low:.1%} to {high:.1%})",
        *adapted,
        f"Model: {folder}",
        f"Report: {folder / store.REPORT}",
    )
