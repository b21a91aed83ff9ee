"""`bdx train`."""

from collections.abc import Sequence

from bdx import methods
from bdx.cli import flags, output, progress
from bdx.core.errors import BdxError, require
from bdx.core.settings import flatten, override
from bdx.diagnosis import store, train
from bdx.readers import manifest
from bdx.training.journal import Journal
from bdx.training.progress import Observer

_FLAGS = {
    **dict.fromkeys(("data", "out", "method", "config"), str),
    **dict.fromkeys(("overwrite", "helpfull"), bool),
    "window": int,
    **flags.GIVEN,
}


def run(arguments: Sequence[str], started: float) -> None:
    """Train a model, and save it."""
    method = flags.peek(arguments, "method", "config") or methods.DEFAULT
    values, settings, positional = flags.parse(arguments, _FLAGS, flatten(train.preset(method)))
    if values["window"] is not None:
        require(values["window"] > 0, "--window", values["window"], "positive")
        settings["data.window"] = values["window"]
    config = override(train.preset(method), settings)
    if values["helpfull"]:
        flags.show_settings(flatten(config))
        return
    (data, _, given), out = flags.inputs(values, positional), flags.path(values["out"])
    if data is None or out is None:
        raise BdxError("Give the recordings and the model's folder: bdx train DATA --out=MODEL.")
    store.require_free(out, overwrite=bool(values["overwrite"]))
    recordings = manifest.load(data, given)
    with progress.Stages() as stages:
        journal = Journal(observer=Observer(report=stages.report))
        model = train.run(method, config, recordings, values["seed"], journal, started)
    model.save(out, overwrite=bool(values["overwrite"]))
    summary = model.summary
    output.tell(*summary["notes"])
    if values["json"]:
        output.show_json(summary)
        return
    low, high = summary["accuracy_interval"]
    figure = "Accuracy" if model.classifier else "Not flagged"
    output.show(
        f"Labels: {', '.join(model.labels)}",
        f"{figure} on held-out {summary['split']}: {summary['accuracy']:.2%} "
        f"(95% interval: {low:.1%} to {high:.1%})",
        f"Model: {out}",
        f"Report: {out / store.REPORT}",
    )
