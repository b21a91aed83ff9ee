"""From a JAX function of one window to an ONNX graph of any number of them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np
import onnx
from jax.extend.core import Jaxpr, JaxprEqn, Literal

from bdx.errors import BdxError
from bdx.portable.graph import Complex, Graph, Value
from bdx.portable.rules import COMPLEX_RULES, RULES

_UNCHANGED = ("copy", "optimization_barrier", "stop_gradient")


def as_graph(
    function: Callable[..., jax.Array], inputs: Mapping[str, tuple[int, ...]], output: str
) -> onnx.GraphProto:
    """Return `function` as a scan over a leading axis. `inputs` are its arguments' shapes."""
    traced = jax.make_jaxpr(function)(*(np.zeros(shape, np.float32) for shape in inputs.values()))
    body, rows = Graph(), {f"one_of_{name}": shape for name, shape in inputs.items()}
    [result] = _translate(body, traced.jaxpr, [*map(np.asarray, traced.consts), *rows])
    shape = traced.out_avals[0].shape
    step = body.finish("window", rows, {body("Identity", result): shape})
    whole = Graph()
    whole.nodes.append(
        onnx.helper.make_node("Scan", list(inputs), [output], body=step, num_scan_inputs=len(rows))
    )
    batched = {name: ("batch", *shape) for name, shape in inputs.items()}
    return whole.finish("bdx", batched, {output: ("batch", *shape)})


def _translate(graph: Graph, jaxpr: Jaxpr, arguments: Sequence[Value]) -> list[Value]:
    known = dict(zip([*jaxpr.constvars, *jaxpr.invars], arguments, strict=True))

    def read(variable: Any) -> Value:
        if isinstance(variable, Literal):
            return np.asarray(variable.val, variable.aval.dtype)  # type: ignore[attr-defined]
        return known[variable]

    for equation in jaxpr.eqns:
        results = _apply(graph, equation, list(map(read, equation.invars)))
        known |= dict(zip(equation.outvars, results, strict=True))
    return list(map(read, jaxpr.outvars))


def _apply(graph: Graph, equation: JaxprEqn, operands: list[Value]) -> list[Value]:
    name, params = equation.primitive.name, equation.params
    if name in _UNCHANGED:
        return operands
    if inner := params.get("jaxpr") or params.get("call_jaxpr"):  # jit, or a custom gradient
        return _translate(graph, inner.jaxpr, [*map(np.asarray, inner.consts), *operands])
    if all(isinstance(operand, np.ndarray) for operand in operands):  # such as a weight's transform
        results = jax.tree.map(np.asarray, equation.primitive.bind(*operands, **params))
    else:
        operands = [_parted(operand) for operand in operands]
        rules = COMPLEX_RULES if any(isinstance(own, Complex) for own in operands) else RULES
        if name not in rules:
            raise BdxError(
                f"JAX {jax.__version__} computes this model with {name!r}, which bdx cannot write "
                "as ONNX. Export it under an older JAX."
            )
        results = rules[name](graph, equation, *operands)
    return list(results) if equation.primitive.multiple_results else [results]


def _parted(value: Value) -> Value:
    is_complex = isinstance(value, np.ndarray) and value.dtype.kind == "c"
    return Complex(value.real, value.imag) if is_complex else value  # type: ignore[union-attr]
