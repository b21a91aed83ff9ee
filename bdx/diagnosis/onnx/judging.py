"""The part of an export that turns a recording's windows into its verdict.

All that decides is traced from `diagnosis.verdict` and `diagnosis.views`. The nodes written here
only bring a recording of any length to the fixed shapes that tracing needs.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from bdx.core.verdicts import MIXED
from bdx.diagnosis import verdict, views
from bdx.diagnosis.model import Model
from bdx.diagnosis.onnx import tracing
from bdx.diagnosis.onnx.classifying import keep_band
from bdx.diagnosis.onnx.graph import Graph, Tensor
from bdx.diagnosis.views import Seen
from bdx.pipeline.align import LARGEST

# Where bdx refuses a recording with a message, the file gives one of these as its verdict.
REFUSALS = ("flat", "invalid", "too short")


class Judged(NamedTuple):
    """The file's outputs, in their order."""

    probabilities: Tensor
    verdict: Tensor
    novelty: Tensor
    differs: Tensor


def verdicts(model: Model) -> list[str]:
    """Return every verdict that the file can give."""
    return [*model.labels, MIXED, model.alarm, *REFUSALS]


def least_windows(model: Model) -> int:
    """Return how many windows a verdict needs."""
    return math.ceil(max(model.detector.stretches.values()) / model.steps.window)


def judge(graph: Graph, model: Model, windows: str, by_window: Tensor) -> Judged:
    """Add the nodes that judge `windows`, whose probabilities are `by_window [batch, label]`."""
    channels = len(model.steps.channels)
    signal = graph("Reshape", windows, [-1, channels])
    samples = _length(graph, signal)
    count = _length(graph, windows)
    # Without its first sample a flat channel is zero, and stays so in the filter.
    signal = graph("Sub", signal, graph("Slice", signal, [0], [1]))
    peaks = graph("ReduceMax", graph("Abs", signal), [0], keepdims=0)
    # Zero times a sample is NaN unless the sample is finite.
    not_a_number = graph("ReduceSum", graph("Mul", signal, np.float32(0)), keepdims=0)
    signal = graph("Transpose", signal, perm=[1, 0])
    signal = keep_band(graph, signal, model.steps.band)
    seen = {
        name: _look(graph, name, signal, samples, full=full, channels=channels)
        for name, full in model.detector.stretches.items()
    }
    finest = seen[model.detector.finest]
    sums = _sums(graph, by_window, count, finest)
    checks = Tensor(peaks, (channels,)), Tensor(not_a_number, ())
    index, novelty, odd, usable = tracing.inline(
        graph, partial(_decide, model), seen, samples, count, *sums, *checks
    )
    return Judged(
        probabilities=Tensor(
            graph("Where", usable.name, by_window.name, np.float32(0)), by_window.shape
        ),
        verdict=Tensor(graph("Gather", np.array(verdicts(model)), index.name), (), np.str_),
        novelty=novelty,
        differs=Tensor(_first(graph, odd.name, finest.count), ("moment",), np.bool_),
    )


def _decide(
    model: Model,
    seen: dict[str, Seen],
    samples: jax.Array,
    windows: jax.Array,
    total: jax.Array,
    by_moment: jax.Array,
    peaks: jax.Array,
    not_a_number: jax.Array,
) -> tuple[jax.Array, ...]:
    """Return the index into `verdicts`, the novelty, the odd moments, and whether all is usable."""
    evidence = verdict.evidence(seen, samples, windows, total, by_moment)
    found = verdict.assess(model.detector, evidence)
    dead = (peaks == 0) & ~np.array(model.steps.may_be_flat)
    flat = dead.any() | (total.sum() == 0)
    bad_samples = (not_a_number != 0) | (peaks > LARGEST).any()
    bad_results = ~(total.sum() >= 0) | ~(found.novelty >= 0)  # A comparison with NaN is false.
    invalid = bad_samples | bad_results
    short = windows < least_windows(model)
    cases = {
        "invalid": invalid,
        "flat": flat,
        "too short": short,
        MIXED: found.mixed,
        model.alarm: found.novelty > 1,
    }
    index = jnp.argmax(total)
    words = verdicts(model)[len(model.labels) :]
    for word, holds in reversed(cases.items()):  # The first that holds wins.
        index = jnp.where(holds, len(model.labels) + words.index(word), index)
    novelty = jnp.where(invalid | flat | short, np.inf, found.novelty)
    return index, novelty, found.odd & found.mixed, ~(invalid | flat)


def _length(graph: Graph, array: str) -> Tensor:
    first = graph("Gather", graph("Shape", array), np.int64(0))
    return Tensor(graph.cast(first, np.int32), (), np.int32)


def _as_index(graph: Graph, number: str) -> str:
    return graph("Reshape", graph.cast(number, np.int64), [1])


def _first(graph: Graph, array: str, count: Tensor) -> str:
    return graph("Slice", array, [0], _as_index(graph, count.name), [0])


def _look(
    graph: Graph, name: str, signal: str, samples: Tensor, *, full: int, channels: int
) -> Seen:
    """Do what `views.look` does to `[channel, time]`, and pad the stretches to their most."""
    count, starts = tracing.inline(graph, partial(views.layout, name, full=full), samples)
    padded = graph("Pad", signal, [0, 0, 0, full])  # so that a short recording is no error

    def describe(body: Graph, start: Tensor) -> Any:
        first = _as_index(body, start.name)
        stretch = body("Slice", padded, first, body("Add", first, [full]), [1])
        return tracing.inline(
            body,
            lambda x: [part[0] for part in views.describe(name, x[None], full)],
            Tensor(stretch, (channels, full)),
        )

    used = Tensor(_first(graph, starts.name, count), ("stretch",), np.int32)
    most = views.KINDS[name].most
    spare = _as_index(graph, graph("Sub", np.int32(most), count.name))
    pads = graph("Concat", [0], spare, axis=0)

    def pad_to_most(rows: Tensor) -> Tensor:
        # The empty name leaves out the value to pad with, which is then zero.
        return Tensor(graph("Pad", rows.name, pads, "", [0]), (most, *rows.shape[1:]))

    features, liveliness = tracing.scan(graph, name, describe, used)
    return Seen(pad_to_most(features), pad_to_most(liveliness), count)


def _sums(graph: Graph, by_window: Tensor, count: Tensor, moments: Seen) -> tuple[Tensor, Tensor]:
    """Add up the windows' probabilities: in all, `[label]`, and by moment, `[moment, label]`."""
    rows = moments.features.shape[0]
    labels = by_window.shape[1]
    first, last = tracing.inline(
        graph, partial(verdict.moment_windows, rows=rows), count, moments.count
    )
    running = graph("CumSum", graph.cast(by_window.name, np.float64), np.int64(0))
    totals = graph("Pad", running, [1, 0, 0, 0])
    by_moment = graph(
        "Sub", graph("Gather", totals, last.name), graph("Gather", totals, first.name)
    )
    return (
        Tensor(graph.cast(graph("Gather", totals, count.name), np.float32), (labels,)),
        Tensor(graph.cast(by_moment, np.float32), (rows, labels)),
    )
