"""Rules for those primitives of Flax's layers and activations that no method of bdx uses."""

import math
from typing import Any

import numpy as np
from jax.extend.core import JaxprEqn

from bdx.diagnosis.onnx.graph import Graph
from bdx.diagnosis.onnx.rules import Rule, as_operator, shape_of

_ONE = np.float32(1)
_OPERATORS = {
    "add_any": "Add",
    "atan": "Atan",
    "ceil": "Ceil",
    "cos": "Cos",
    "erf": "Erf",
    "floor": "Floor",
    "pow": "Pow",
    "sin": "Sin",
    "tanh": "Tanh",
}


def _pooled(operator: str, *, fill: float) -> Rule:
    """Return the rule of a window's maximum or sum. It pools along one axis after the other."""

    def rule(graph: Graph, equation: JaxprEqn, x: Any) -> str:
        params = equation.params
        assert set(params["base_dilation"]) == set(params["window_dilation"]) == {1}
        before, after = zip(*params["padding"], strict=True)
        x = graph("Pad", x, before + after, np.float32(fill))
        sizes = np.add(shape_of(equation, 0), np.add(before, after)).tolist()
        windows = zip(params["window_dimensions"], params["window_strides"], strict=True)
        for axis, (width, stride) in enumerate(windows):
            if width == stride == 1:
                continue
            planes = [math.prod(sizes[:axis]), 1, sizes[axis], math.prod(sizes[axis + 1 :])]
            x = graph(
                operator, graph("Reshape", x, planes), kernel_shape=[width, 1], strides=[stride, 1]
            )
            if operator == "AveragePool":
                x = graph("Mul", x, np.float32(width))
            sizes[axis] = shape_of(equation)[axis]
        return graph("Reshape", x, shape_of(equation))

    return rule


def _clamp(graph: Graph, equation: JaxprEqn, low: Any, x: Any, high: Any) -> str:
    return graph("Min", graph("Max", x, low), high)


LAYER_RULES: dict[str, Rule] = {name: as_operator(onnx) for name, onnx in _OPERATORS.items()} | {
    "clamp": _clamp,
    "erfc": lambda graph, equation, x: graph("Sub", _ONE, graph("Erf", x)),
    "expm1": lambda graph, equation, x: graph("Sub", graph("Exp", x), _ONE),
    "is_finite": lambda graph, equation, x: graph("Less", graph("Abs", x), np.float32(np.inf)),
    "reduce_window_max": _pooled("MaxPool", fill=-np.inf),
    "reduce_window_sum": _pooled("AveragePool", fill=0),
}
