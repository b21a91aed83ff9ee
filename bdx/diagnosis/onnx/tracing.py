"""From JAX functions of fixed shapes to ONNX nodes."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend.core import Jaxpr, JaxprEqn, Literal

from bdx.core.errors import BdxError
from bdx.diagnosis.onnx.graph import Complex, Graph, Tensor, Value
from bdx.diagnosis.onnx.layers import LAYER_RULES
from bdx.diagnosis.onnx.rules import COMPLEX_RULES, RULES
from bdx.kernels import backend

_UNCHANGED = ("copy", "optimization_barrier", "stop_gradient")
_REAL_RULES = RULES | LAYER_RULES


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

    for equation in _needed(jaxpr):
        results = _apply(graph, equation, list(map(read, equation.invars)))
        known |= dict(zip(equation.outvars, results, strict=True))
    return list(map(read, jaxpr.outvars))


def _needed(jaxpr: Jaxpr) -> list[JaxprEqn]:
    """Return the equations that the results depend on. A recurrent layer draws an unused key."""
    wanted = {id(variable) for variable in jaxpr.outvars}
    needed = []
    for equation in reversed(jaxpr.eqns):
        if wanted & set(map(id, equation.outvars)):
            wanted.update(map(id, equation.invars))
            needed.append(equation)
    return needed[::-1]


def _call(graph: Graph, inner: Any, operands: Sequence[Value]) -> list[Value]:
    """Add the nodes of a program within an equation. It may have constants of its own."""
    constants = map(_constant, getattr(inner, "consts", ()))
    return _translate(graph, getattr(inner, "jaxpr", inner), [*constants, *operands])


def _apply(graph: Graph, equation: JaxprEqn, operands: list[Value]) -> list[Value]:
    name = equation.primitive.name
    params = equation.params
    if name in _UNCHANGED:
        return operands
    if name == "scan":
        return _loop(graph, equation, operands)
    if inner := params.get("jaxpr") or params.get("call_jaxpr"):  # jit, or a custom gradient
        return _call(graph, inner, operands)
    if all(isinstance(operand, np.ndarray) for operand in operands):  # such as a weight's transform
        results = jax.tree.map(np.asarray, equation.primitive.bind(*operands, **params))
    else:
        operands = [_parted(operand) for operand in operands]
        is_complex = any(isinstance(operand, Complex) for operand in operands)
        rules = COMPLEX_RULES if is_complex else _REAL_RULES
        if name not in rules:
            raise _unknown(repr(name))
        try:
            results = rules[name](graph, equation, *operands)
        except AssertionError:  # A rule asserts the options that it knows.
            raise _unknown(f"a form of {name!r}") from None
    return list(results) if equation.primitive.multiple_results else [results]


def _unknown(operation: str) -> BdxError:
    return BdxError(
        f"JAX {jax.__version__} computes this model with {operation}, which bdx cannot write as "
        "ONNX. In a network of your own, replace that layer, or add a rule to "
        "bdx/diagnosis/onnx/layers.py. Otherwise export it under an older JAX."
    )


def _loop(graph: Graph, equation: JaxprEqn, operands: list[Value]) -> list[Value]:
    """Write `lax.scan`, whose operands are constants, a state and sequences, in that order."""
    inner = equation.params["jaxpr"]
    jaxpr = getattr(inner, "jaxpr", inner)

    def count_sequences(outside: Sequence[Any], inside: Sequence[Any]) -> int:
        return sum(one.aval.ndim > row.aval.ndim for one, row in zip(outside, inside, strict=True))

    sequences = count_sequences(equation.invars, jaxpr.invars)
    stacked = count_sequences(equation.outvars, jaxpr.outvars)
    constants = len(operands) - sequences - (len(equation.outvars) - stacked)
    if not sequences or any(isinstance(_parted(operand), Complex) for operand in operands):
        raise _unknown("a form of 'scan'")

    body = Graph(f"{graph.title}_loop{len(graph.nodes)}")
    rows = [
        Tensor(f"{body.title}_row{index}", variable.aval.shape, variable.aval.dtype)
        for index, variable in enumerate(jaxpr.invars[constants:])
    ]
    values = _call(body, inner, [*operands[:constants], *(row.name for row in rows)])
    outputs = {
        f"{body.title}_result{index}": Tensor(body.name(value), one.aval.shape, one.aval.dtype)
        for index, (value, one) in enumerate(zip(values, jaxpr.outvars, strict=True))
    }
    direction = int(equation.params["reverse"])
    directions = {"scan_input_directions": [direction] * sequences}
    if stacked:
        directions["scan_output_directions"] = [direction] * stacked
    names = graph.add(
        "Scan",
        operands[constants:],
        outputs=len(outputs),
        body=body.finish(rows, outputs),
        num_scan_inputs=sequences,
        **directions,
    )
    return list(names)


def _parted(value: Value) -> Value:
    """Split a complex constant into its two parts."""
    if isinstance(value, np.ndarray) and np.iscomplexobj(value):
        return Complex(value.real, value.imag)
    return value
