"""What goes into the file: raw windows to probabilities and a verdict, and how to feed it."""

import json
from functools import partial
from importlib import metadata
from os import PathLike
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from bdx.core import files
from bdx.core.errors import BdxError, require, require_extra
from bdx.diagnosis.model import Model
from bdx.heads import calibration
from bdx.pipeline.preprocessing import Preprocessing
from bdx.signal.resample import band_taps


def export(
    model: Model, path: str | PathLike[str], *, overwrite: bool = False
) -> dict[str, object]:
    """Write one ONNX file, and return its metadata.

    Its inputs are one recording's consecutive `windows [batch, time, channel]` and, if the model
    uses it, `rpm [batch]`, with 0 where that is not known. Its outputs are `probabilities
    [batch, label]`, the recording's `verdict` and `novelty`, and `differs [moment]`.

    Args:
        model: What `bdx.train` or `bdx.load` returned.
        path: The file to write, whose name ends in `.onnx`.
        overwrite: Whether a file that is already there may be replaced.

    >>> import tempfile
    >>> import bdx
    >>> from bdx.datasets.simulate import simulate
    >>> model = bdx.train([simulate("healthy", 20_480, seed=seed) for seed in range(3)])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     bdx.export(model, f"{folder}/model.onnx")["outputs"]
    ['probabilities', 'verdict', 'novelty', 'differs']
    """
    require_extra("export", "onnx", "onnx")
    import onnx

    from bdx.diagnosis.onnx import graph, judging, tracing

    path = Path(path)
    steps = model.preprocessing
    require(path.suffix.lower() == ".onnx", "--out", str(path), "a name that ends in .onnx")
    if path.exists() and not overwrite:
        raise BdxError(f"{path} exists. Choose another name, or replace it with --overwrite.")
    inputs = [graph.Tensor("windows", ("batch", steps.window, len(steps.channels)))]
    if model.uses_rpm:
        inputs.append(graph.Tensor("rpm", ("batch",)))
    nodes = graph.Graph("bdx")

    def classify_window(body: graph.Graph, *row: graph.Tensor) -> list[graph.Tensor]:
        return [tracing.inline(body, partial(_probabilities, model), *row)]

    [by_window] = tracing.scan(nodes, "window", classify_window, *inputs)
    outputs = judging.judge(nodes, model, "windows", by_window)._asdict()
    whole = onnx.helper.make_model(
        nodes.finish(inputs, outputs),
        opset_imports=[onnx.helper.make_opsetid("", graph.OPSET)],
        ir_version=graph.IR_VERSION,
        producer_name="bdx",
        producer_version=metadata.version("bdx-jax"),
        doc_string="One recording's windows [batch, time, channel] to probabilities and a verdict",
    )
    facts: dict[str, object] = {
        "labels": model.labels,
        "sample_rate_hz": steps.sample_rate_hz,
        "window": steps.window,
        "channels": steps.channels,
        "units": steps.units,
        "inputs": [tensor.name for tensor in inputs],
        "outputs": list(outputs),
        "verdicts": judging.verdicts(model),
        "least_windows": judging.least_windows(model),
    }
    onnx.helper.set_model_props(whole, {name: json.dumps(value) for name, value in facts.items()})
    onnx.checker.check_model(whole)
    files.write_atomically(path, whole.SerializeToString())
    return facts


def _probabilities(model: Model, window: jax.Array, rpm: jax.Array | float = 0.0) -> jax.Array:
    """Map `[time, channel]` to `[label]`; to zeros if nothing in it moves."""
    steps = model.preprocessing
    chances = jnp.ones(1)
    if model.classifier is not None:
        speeds = jnp.reshape(rpm / (60 * steps.sample_rate_hz), 1)
        temperature: Any = jnp.where(rpm > 0, model.temperature, model.temperature_without_rpm)
        raw = model.classifier.probabilities(_prepared(steps, window), speeds)
        chances = calibration.with_temperature(raw, temperature)[0]
    return jnp.where((window != window[0]).any(), chances, 0)


def _prepared(steps: Preprocessing, window: jax.Array) -> jax.Array:
    """Return `[1, time, channel]` as `steps` make it of a recording that is one window long."""
    # An ONNX file computes in float32, where a large offset would drown the signal in rounding.
    offset = window.mean(0)
    signal = window - offset
    if steps.band < 1:
        signal = _filtered(signal, band_taps(steps.band))
    if steps.scaling == "dataset":
        signal += offset
    return steps.standardize(signal[None])


def _filtered(signal: jax.Array, taps: np.ndarray) -> jax.Array:
    """Convolve `[time, channel]` with centred `taps`, by FFT, after mirroring its ends."""
    reach = len(taps) // 2
    padded = jnp.pad(signal.T, ((0, 0), (reach, reach)), mode="reflect")
    size = 2 ** padded.shape[1].bit_length()
    lines = jnp.fft.fft(padded, size) * np.fft.fft(taps, size).astype(np.complex64)
    return jnp.fft.ifft(lines).real[:, len(taps) - 1 : padded.shape[1]].T
