"""The part of an export that turns each window into its probabilities."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from bdx.diagnosis.model import Model
from bdx.diagnosis.onnx import tracing
from bdx.diagnosis.onnx.graph import Graph, Tensor
from bdx.signal.resample import band_taps


def classify(graph: Graph, model: Model, *inputs: Tensor) -> Tensor:
    """Add the nodes that map the windows, and perhaps their rpm, to `[batch, label]`.

    Each window is prepared as a recording of its own, so no row depends on its neighbours.
    """

    def add_window(body: Graph, window: Tensor, *rpm: Tensor) -> list[Tensor]:
        centred = tracing.inline(body, _centred, window)
        filtered = Tensor(keep_band(body, centred.name, model.steps.band), centred.shape)
        return [tracing.inline(body, partial(_probabilities, model), window, filtered, *rpm)]

    [by_window] = tracing.scan(graph, "window", add_window, *inputs)
    return by_window


def keep_band(graph: Graph, signal: str, share: float) -> str:
    """Do what `resample.keep_band` does to `[channel, time]`, unless the whole band is kept.

    It is written as nodes, since a traced function could not take a recording of any length.
    """
    if share == 1:
        return signal
    # The file finds the part above the band, and subtracts it. The sums over the taps then stay
    # small. Summing the kept part in float32 would round ten times as coarsely.
    low_pass = band_taps(share)
    reach = len(low_pass) // 2
    high_pass = -low_pass
    high_pass[reach] += 1
    kernel = high_pass.astype(np.float32).reshape(1, 1, -1)
    padded = graph("Pad", signal, [0, reach, 0, reach], mode="reflect")
    above = graph("Conv", graph("Unsqueeze", padded, [1]), kernel)
    return graph("Sub", signal, graph("Squeeze", above, [1]))


def _centred(window: jax.Array) -> jax.Array:
    """Map `[time, channel]` to `[channel, time]` without its offset.

    An ONNX file computes in float32, where a large offset would drown the signal in rounding.
    """
    return (window - window.mean(0)).T


def _probabilities(
    model: Model, window: jax.Array, filtered: jax.Array, rpm: jax.Array | float = 0.0
) -> jax.Array:
    """Return `[label]`; zeros if nothing in the window moves.

    Args:
        model: The model that is exported.
        window: The raw `[time, channel]`.
        filtered: The same as `[channel, time]`, without its offset and within the model's band.
        rpm: The shaft's speed, or 0 if it is not known.
    """
    steps = model.steps
    probabilities = jnp.ones(1)
    if model.classifier is not None:
        signal = filtered.T
        if steps.scaling == "dataset":
            signal += window.mean(0)
        speeds = jnp.reshape(rpm / (60 * steps.sample_rate_hz), 1)
        temperature: Any = jnp.where(rpm > 0, model.temperature, model.temperature_without_rpm)
        probabilities = model.probabilities(steps.standardize(signal[None]), speeds, temperature)[0]
    return jnp.where((window != window[0]).any(), probabilities, 0)
