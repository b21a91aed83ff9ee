"""What goes into the file: raw windows to probabilities and a verdict, and how to feed it."""

import json
import logging
from dataclasses import dataclass
from importlib import metadata
from os import PathLike
from pathlib import Path

from bdx.core import files
from bdx.core.errors import BdxError, require, require_extra
from bdx.core.results import Result
from bdx.diagnosis.model import Model

_log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Metadata(Result):
    """How to feed an ONNX file and read its answers. The file holds each field as JSON.

    Attributes:
        labels: Those of the output `probabilities`, in order.
        sample_rate_hz: The rate that the windows must have.
        window: Their length in samples.
        channels: Their channels, in order.
        units: Each channel's unit, or "" where it is not known.
        inputs: The names of the file's inputs.
        outputs: The names of its outputs.
        verdicts: Every text that the output `verdict` can hold.
        least_windows: With fewer windows, the verdict is `too short`.
    """

    labels: tuple[str, ...]
    sample_rate_hz: float
    window: int
    channels: tuple[str, ...]
    units: tuple[str, ...]
    inputs: list[str]
    outputs: list[str]
    verdicts: list[str]
    least_windows: int


def export(model: Model, path: str | PathLike[str], *, overwrite: bool = False) -> Metadata:
    """Write one ONNX file, and return its metadata.

    Its inputs are one recording's consecutive `windows [batch, time, channel]` and, if the model
    uses it, `rpm [batch]`, with 0 where that is not known. Its outputs are `probabilities
    [batch, label]`, the recording's `verdict` and `novelty`, and `differs [moment]`.

    Args:
        model: What `bdx.train` or `bdx.load` returned.
        path: The file to write, whose name ends in `.onnx`.
        overwrite: Whether a file that is already there may be replaced.

    Example:
        >>> import tempfile
        >>> import bdx
        >>> from bdx.datasets.simulate import simulate
        >>> model = bdx.train([simulate("healthy", 20_480, seed=seed) for seed in range(3)])
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     bdx.export(model, f"{folder}/model.onnx").outputs
        ['probabilities', 'verdict', 'novelty', 'differs']
    """
    require_extra("export", "onnx", "onnx")
    import onnx

    from bdx.diagnosis.onnx import classifying, graph, judging

    path = Path(path)
    steps = model.steps
    require(path.suffix.lower() == ".onnx", "--out", str(path), "a name that ends in .onnx")
    if path.exists() and not overwrite:
        raise BdxError(f"{path} exists. Choose another name, or replace it with --overwrite.")
    inputs = [graph.Tensor("windows", ("batch", steps.window, len(steps.channels)))]
    if model.uses_rpm:
        inputs.append(graph.Tensor("rpm", ("batch",)))
    nodes = graph.Graph("bdx")
    by_window = classifying.classify(nodes, model, *inputs)
    outputs = judging.judge(nodes, model, "windows", by_window)._asdict()
    whole = onnx.helper.make_model(
        nodes.finish(inputs, outputs),
        opset_imports=[onnx.helper.make_opsetid("", graph.OPSET)],
        ir_version=graph.IR_VERSION,
        producer_name="bdx",
        producer_version=metadata.version("bdx-jax"),
        doc_string="One recording's windows [batch, time, channel] to probabilities and a verdict",
    )
    facts = Metadata(
        labels=model.labels,
        sample_rate_hz=steps.sample_rate_hz,
        window=steps.window,
        channels=steps.channels,
        units=steps.units,
        inputs=[tensor.name for tensor in inputs],
        outputs=list(outputs),
        verdicts=judging.verdicts(model),
        least_windows=judging.least_windows(model),
    )
    onnx.helper.set_model_props(whole, {name: json.dumps(value) for name, value in facts.items()})
    onnx.checker.check_model(whole)
    if model.bearing_head is not None or model.follows_speed:
        _log.warning(
            "The file holds the network alone. It neither follows a varying speed nor judges "
            "other machines by their bearing's lines, as bdx diagnose does with this model."
        )
    files.write_atomically(path, whole.SerializeToString())
    return facts
