"""`bdx export`."""

from collections.abc import Sequence

from bdx.cli import flags, output
from bdx.core.errors import BdxError
from bdx.diagnosis.model import load
from bdx.diagnosis.onnx.export import export


def run(arguments: Sequence[str], started: float) -> None:
    """Write a model as an ONNX file."""
    values, _, positional = flags.parse(arguments, {"out": str, "overwrite": bool})
    [folder], out = flags.take(positional, "MODEL"), values["out"]
    if not out:
        raise BdxError("Name the file to write: bdx export MODEL --out=FILE.onnx.")
    model = load(folder)
    facts, steps = export(model, out, overwrite=bool(values["overwrite"])), model.preprocessing
    if values["json"]:
        output.show_json({"file": out, **facts})
        return
    channels = zip(steps.channels, steps.units or [""] * len(steps.channels), strict=True)
    output.show(
        f"File: {out}",
        f"Input windows: [batch, {steps.window}, {len(steps.channels)}] at "
        f"{steps.sample_rate_hz:g} Hz, of "
        + ", ".join(f"{c} ({u})" if u else c for c, u in channels),
        *["Input rpm: [batch], with 0 where it is not known"] * (facts["inputs"] != ["windows"]),
        f"Output probabilities: [batch, {len(model.labels)}], of {', '.join(model.labels)}",
    )
