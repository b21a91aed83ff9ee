"""`bdx export`."""

from collections.abc import Sequence

from bdx import Model, export, load
from bdx.cli import flags, output
from bdx.core.errors import BdxError

_FLAGS = {"out": str, "overwrite": bool}


def run(arguments: Sequence[str], started: float) -> None:
    """Write a model as an ONNX file."""
    values, _, positional = flags.parse(arguments, _FLAGS)
    [folder] = flags.take(positional, "MODEL")
    out = values["out"]
    if not out:
        raise BdxError("Name the file to write: bdx export MODEL --out=FILE.onnx.")
    model = load(folder)
    metadata = export(model, out, overwrite=bool(values["overwrite"]))
    if values["json"]:
        output.show_json({"file": out, **metadata})
        return
    output.show(f"File: {out}", f"Input windows: {_describe_windows(model)}")
    if metadata["inputs"] != ["windows"]:
        output.show("Input rpm: [batch], with 0 where it is not known")
    output.show(f"Output probabilities: [batch, {len(model.labels)}], of {', '.join(model.labels)}")


def _describe_windows(model: Model) -> str:
    preprocessing = model.preprocessing
    channels = list(preprocessing.channels)
    for index, unit in enumerate(preprocessing.units or ()):
        if unit:
            channels[index] += f" ({unit})"
    shape = f"[batch, {preprocessing.window}, {len(channels)}]"
    return f"{shape} at {preprocessing.sample_rate_hz:g} Hz, of {', '.join(channels)}"
