"""From JAX functions of fixed shapes to ONNX nodes."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend.core import Jaxpr, JaxprEqn, Literal

from bdx.core.errors import BdxError
from bdx.diagnosis.onnx.graph import Complex, Graph, Tensor, Value
from bdx.diagnosis.onnx.rules import COMPLEX_RULES, RULES
from bdx.kernels import backend

_UNCHANGED = ("copy", "optimization_barrier", "stop_gradient")


def inline(graph: Graph, function: Callable[..., Any], *arguments: Any) -> Any:
    """Add the nodes that compute `function`. Its arguments and results are trees of `Tensor`."""
    shapes = jax.tree.map(
        lambda tensor: jax.ShapeDtypeStruct(tensor.shape, tensor.dtype), arguments
    )
    with backend.forms(accelerator=False):  # The rules are those for the CPU's forms.
        traced, like = jax.make_jaxpr(function, return_shape=True)(*shapes)
    names = [tensor.name for tensor in jax.tree.leaves(arguments)]
    values = _translate(graph, traced.jaxpr, [*map(_constant, traced.consts), *names])
    results = [
        Tensor(graph.name(value), result.shape, result.dtype)
        for value, result in zip(values, jax.tree.leaves(like), strict=True)
    ]
    return jax.tree.unflatten(jax.tree.structure(like), results)


def scan(
    graph: Graph, title: str, add_body: Callable[..., Sequence[Tensor]], *inputs: Tensor
) -> list[Tensor]:
    """Map over the inputs' leading axis. `add_body(body, *rows)` adds the nodes for one row."""
    body = Graph(title)
    rows = [
        Tensor(f"{title}_row{index}", tensor.shape[1:], tensor.dtype)
        for index, tensor in enumerate(inputs)
    ]
    results = add_body(body, *rows)
    outputs = {f"{title}_result{index}": result for index, result in enumerate(results)}
    names = graph.add(
        "Scan",
        [tensor.name for tensor in inputs],
        outputs=len(results),
        body=body.finish(rows, outputs),
        num_scan_inputs=len(rows),
    )
    return [
        Tensor(name, (inputs[0].shape[0], *result.shape), result.dtype)
        for name, result in zip(names, results, strict=True)
    ]


def _constant(array: Any) -> np.ndarray:
    """Return a constant in the type that JAX computes it in, such as int32 for NumPy's int64."""
    return np.asarray(array, jax.dtypes.canonicalize_dtype(array.dtype))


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
    name = equation.primitive.name
    params = equation.params
    if name in _UNCHANGED:
        return operands
    if inner := params.get("jaxpr") or params.get("call_jaxpr"):  # jit, or a custom gradient
        return _translate(graph, inner.jaxpr, [*map(_constant, inner.consts), *operands])
    if all(isinstance(operand, np.ndarray) for operand in operands):  # such as a weight's transform
        results = jax.tree.map(np.asarray, equation.primitive.bind(*operands, **params))
    else:
        operands = [_parted(operand) for operand in operands]
        is_complex = any(isinstance(operand, Complex) for operand in operands)
        rules = COMPLEX_RULES if is_complex else RULES
        if name not in rules:
            raise BdxError(
                f"JAX {jax.__version__} computes this model with {name!r}, which bdx cannot write "
                "as ONNX. Export it under an older JAX, or for a network of your own add a rule to "
                "bdx/diagnosis/onnx/rules.py."
            )
        results = rules[name](graph, equation, *operands)
    return list(results) if equation.primitive.multiple_results else [results]


def _parted(value: Value) -> Value:
    """Split a complex constant into its two parts."""
    if isinstance(value, np.ndarray) and np.iscomplexobj(value):
        return Complex(value.real, value.imag)
    return value
