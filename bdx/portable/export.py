"""What goes into the file: raw windows to calibrated probabilities, and how to feed it."""

import json
from functools import partial
from importlib import metadata
from os import PathLike
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

from bdx import files
from bdx.datasets.preprocessing import Preprocessing
from bdx.errors import BdxError, require, require_extra
from bdx.heads import calibration
from bdx.model import Model
from bdx.signal.resample import band_taps


def export(
    model: Model, path: str | PathLike[str], *, overwrite: bool = False
) -> dict[str, object]:
    """Write one ONNX file, and return its metadata.

    Its inputs are `windows [batch, time, channel]` and, if the model uses it, `rpm [batch]`, with
    0 where that is not known. Its output is `probabilities [batch, label]`. All are float32.
    """
    require_extra("export", "onnx", "onnx")
    import onnx

    from bdx.portable import graph, tracing

    path, steps = Path(path), model.preprocessing
    require(path.suffix.lower() == ".onnx", "--out", str(path), "a name that ends in .onnx")
    if path.exists() and not overwrite:
        raise BdxError(f"{path} exists. Choose another name, or replace it with --overwrite.")
    if model.classifier is None:
        raise BdxError(
            "This model has one label, so it gives no probabilities to export. Use bdx diagnose."
        )
    inputs: dict[str, tuple[int, ...]] = {"windows": (steps.window, len(steps.channels))}
    inputs |= {"rpm": ()} if model.classifier.uses_speed else {}
    whole = onnx.helper.make_model(
        tracing.as_graph(partial(_probabilities, model), inputs, "probabilities"),
        opset_imports=[onnx.helper.make_opsetid("", graph.OPSET)],
        ir_version=graph.IR_VERSION,
        producer_name="bdx",
        producer_version=metadata.version("bdx-jax"),
        doc_string="windows [batch, time, channel] to probabilities [batch, label]",
    )
    facts: dict[str, object] = {
        "labels": model.labels,
        "sample_rate_hz": steps.sample_rate_hz,
        "window": steps.window,
        "channels": steps.channels,
        "units": steps.units,
        "inputs": list(inputs),
    }
    onnx.helper.set_model_props(whole, {name: json.dumps(value) for name, value in facts.items()})
    onnx.checker.check_model(whole)
    files.write_atomically(path, whole.SerializeToString())
    return facts


def _probabilities(model: Model, window: jax.Array, rpm: jax.Array | float = 0.0) -> jax.Array:
    assert model.classifier is not None
    steps = model.preprocessing
    speeds = jnp.reshape(rpm / (60 * steps.sample_rate_hz), 1)
    chances = model.classifier.traced(_prepared(steps, window)[None], speeds)
    return calibration.cooled(chances, model.temperature)[0]


def _prepared(steps: Preprocessing, window: jax.Array) -> jax.Array:
    """Return `[time, channel]` as `steps` make it of a recording that is one window long."""
    mean, deviation = np.array([steps.mean, steps.deviation], np.float32)
    x = window - (window.mean(0) if steps.scaling == "window" else mean)
    if steps.band < 1:
        taps = band_taps(steps.band)
        padded = jnp.pad(x.T, ((0, 0), (len(taps) // 2,) * 2), mode="reflect")
        size = 2 ** padded.shape[1].bit_length()
        lines = jnp.fft.fft(padded, size) * np.fft.fft(taps, size).astype(np.complex64)
        x = jnp.fft.ifft(lines).real[:, len(taps) - 1 : padded.shape[1]].T
    if steps.scaling == "window":
        x -= x.mean(0)
    spread = jnp.sqrt((x * x).mean(0)) if steps.scaling == "window" else deviation
    return x / jnp.where(spread > 0, spread, 1)
