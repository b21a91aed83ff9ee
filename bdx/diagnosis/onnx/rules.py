"""JAX's primitives as ONNX nodes. A rule takes the graph, the equation and the operands."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from jax import lax
from jax.extend.core import JaxprEqn

from bdx.diagnosis.onnx.graph import Complex, Graph

Rule = Callable[..., Any]
_ONE = np.float32(1)
_ALIKE = {
    **{name: name.title() for name in ("add", "sub", "mul", "div", "max", "min", "and", "or")},
    **{name: name.title() for name in ("abs", "neg", "exp", "log", "sqrt", "not", "sign")},
    **{"gt": "Greater", "ge": "GreaterOrEqual", "lt": "Less", "le": "LessOrEqual", "eq": "Equal"},
    "logistic": "Sigmoid",
}


def _shape(equation: JaxprEqn, operand: int | None = None) -> tuple[int, ...]:
    """Return an operand's shape, or the first result's."""
    variable: Any = equation.outvars[0] if operand is None else equation.invars[operand]
    return tuple(variable.aval.shape)


def _reshape(g: Graph, equation: JaxprEqn, x: Any) -> str:
    assert equation.params.get("dimensions") is None or equation.primitive.name == "squeeze"
    return g("Reshape", x, _shape(equation))


def _broadcast(g: Graph, equation: JaxprEqn, x: Any) -> str:
    sizes = np.ones(len(_shape(equation)), int)
    sizes[list(equation.params["broadcast_dimensions"])] = _shape(equation, 0)
    return g("Expand", g("Reshape", x, sizes.tolist()), _shape(equation))


def _slice(g: Graph, equation: JaxprEqn, x: Any) -> str:
    starts, ends = equation.params["start_indices"], equation.params["limit_indices"]
    strides = equation.params["strides"] or [1] * len(starts)
    return g("Slice", x, starts, ends, list(range(len(starts))), strides)


def _split(g: Graph, equation: JaxprEqn, x: Any) -> list[str]:
    ends = np.cumsum([0, *equation.params["sizes"]]).tolist()
    axis = [equation.params["axis"]]
    return [g("Slice", x, ends[i : i + 1], ends[i + 1 : i + 2], axis) for i in range(len(ends) - 1)]


def _unstack(g: Graph, equation: JaxprEqn, x: Any) -> list[str]:
    places = np.arange(len(equation.outvars))
    return [g("Gather", x, place, axis=equation.params["axis"]) for place in places]


def _stack(g: Graph, equation: JaxprEqn, *parts: Any) -> str:
    axis = equation.params["axis"]
    return g("Concat", *(g("Unsqueeze", part, [axis]) for part in parts), axis=axis)


def _reverse(g: Graph, equation: JaxprEqn, x: Any) -> str:
    axes = equation.params["dimensions"]
    return g("Slice", x, [-1] * len(axes), [-(2**62)] * len(axes), axes, [-1] * len(axes))


def _pad(g: Graph, equation: JaxprEqn, x: Any, fill: Any) -> str:
    before, after, between = zip(*equation.params["padding_config"], strict=True)
    assert not any(between)
    return g("Pad", x, before + after, fill)


def _dot(g: Graph, equation: JaxprEqn, a: Any, b: Any) -> str:
    """Bring the operands to `[batch, rows, summed]` and `[batch, summed, columns]`."""
    summed, batch = equation.params["dimension_numbers"]
    matrices = []
    for side, operand in enumerate((a, b)):
        shape = _shape(equation, side)
        free = [axis for axis in range(len(shape)) if axis not in (*summed[side], *batch[side])]
        groups = (batch[side], summed[side], free) if side else (batch[side], free, summed[side])
        ordered = g("Transpose", operand, perm=[axis for group in groups for axis in group])
        matrices.append(g("Reshape", ordered, [math.prod(shape[i] for i in own) for own in groups]))
    return g("Reshape", g("MatMul", *matrices), _shape(equation))


def _gather(g: Graph, equation: JaxprEqn, x: Any, indices: Any) -> str:
    """Read the flat array. JAX itself says which places indices of zero would read."""
    shape, numbers = _shape(equation, 0), equation.params["dimension_numbers"]
    places = np.arange(math.prod(shape), dtype=np.int32).reshape(shape)
    zeros, sizes = np.zeros(_shape(equation, 1), np.int32), equation.params["slice_sizes"]
    first = np.asarray(lax.gather(places, zeros, numbers, sizes))
    axes = list(numbers.start_index_map)
    strides = (np.array(places.strides)[axes] // places.itemsize).astype(np.int32)
    last = (np.array(shape) - sizes)[axes].astype(np.int32)
    clipped = g("Min", g("Max", indices, np.int32(0)), last)
    offsets = g("ReduceSum", g("Mul", clipped, strides), [-1], keepdims=0)
    spread = [1 if axis in numbers.offset_dims else n for axis, n in enumerate(first.shape)]
    return g("Gather", g("Reshape", x, [-1]), g("Add", first, g("Reshape", offsets, spread)))


def _fft(g: Graph, equation: JaxprEqn, x: Any) -> Complex:
    """Transform the last axis, in float64, since a runtime's own rounding may be coarse."""
    kind, [length] = equation.params["fft_type"], equation.params["fft_lengths"]
    assert kind != lax.FftType.IRFFT
    parts = [g("Reshape", part, [-1, length, 1]) for part in (x if isinstance(x, Complex) else [x])]
    options = {"inverse": int(kind == lax.FftType.IFFT), "onesided": int(kind == lax.FftType.RFFT)}
    lines = g("DFT", g.cast(g("Concat", *parts, axis=2), np.float64), axis=1, **options)
    real, imag = (g("Gather", g.cast(lines, np.float32), np.int64(i), axis=2) for i in (0, 1))
    return Complex(g("Reshape", real, _shape(equation)), g("Reshape", imag, _shape(equation)))


def _convert(g: Graph, equation: JaxprEqn, x: Any) -> Any:
    dtype = equation.params["new_dtype"]
    if dtype.kind != "c":
        return g.cast(x, dtype)
    return x if isinstance(x, Complex) else Complex(x, np.zeros(_shape(equation), np.float32))


def _sum(operator: str) -> Rule:
    """Return a rule that adds up in float64. A runtime adds in order, which loses more digits."""

    def rule(g: Graph, equation: JaxprEqn, x: Any) -> str:
        wide, params = g.cast(x, np.float64), equation.params
        dtype = equation.outvars[0].aval.dtype  # type: ignore[attr-defined]
        if operator == "CumSum":
            return g.cast(g(operator, wide, np.int64(params["axis"])), dtype)
        return g.cast(g(operator, wide, params["axes"], keepdims=0, noop_with_empty_axes=1), dtype)

    return rule


def _truth(operator: str) -> Rule:
    """Return a rule that reduces booleans, which opset 18 does only to numbers."""

    def rule(g: Graph, equation: JaxprEqn, x: Any) -> str:
        return g.cast(g(operator, g.cast(x, np.int32), equation.params["axes"], keepdims=0), bool)

    return rule


def _place_of(operator: str) -> Rule:
    def rule(g: Graph, equation: JaxprEqn, x: Any) -> str:
        [axis] = equation.params["axes"]
        return g.cast(g(operator, x, axis=axis, keepdims=0), equation.params["index_dtype"])

    return rule


def _sort(g: Graph, equation: JaxprEqn, x: Any) -> list[str]:
    axis = equation.params["dimension"]
    return g.add("TopK", (x, [_shape(equation)[axis]]), outputs=2, axis=axis, largest=0)[:1]


def _dynamic_slice(g: Graph, equation: JaxprEqn, x: Any, *starts: Any) -> str:
    sizes = equation.params["slice_sizes"]
    firsts = g("Concat", *(g("Reshape", g.cast(start, np.int64), [1]) for start in starts), axis=0)
    firsts = g("Min", firsts, (np.array(_shape(equation, 0)) - sizes).tolist())
    return g("Slice", x, firsts, g("Add", firsts, sizes))


def _select(g: Graph, equation: JaxprEqn, which: Any, no: Any, yes: Any) -> str:
    if equation.outvars[0].aval.dtype == bool:  # type: ignore[attr-defined]
        return g("Or", g("And", which, yes), g("And", g("Not", which), no))
    return g("Where", which, yes, no)


def _power(g: Graph, equation: JaxprEqn, x: Any) -> str:
    exponent = equation.params.get("y", 2)
    return g("Mul", x, x) if exponent == 2 else g("Pow", x, np.float32(exponent))


def _alike(operator: str) -> Rule:
    return lambda g, equation, *operands: g(operator, *operands)


RULES: dict[str, Rule] = {name: _alike(operator) for name, operator in _ALIKE.items()} | {
    "argmax": _place_of("ArgMax"),
    "argmin": _place_of("ArgMin"),
    "broadcast_in_dim": _broadcast,
    "complex": lambda g, e, real, imag: Complex(real, imag),
    "concatenate": lambda g, e, *parts: g("Concat", *parts, axis=e.params["dimension"]),
    "convert_element_type": _convert,
    "cumsum": _sum("CumSum"),
    "dot_general": _dot,
    "dynamic_slice": _dynamic_slice,
    "fft": _fft,
    "gather": _gather,
    "integer_pow": _power,
    "log1p": lambda g, e, x: g("Log", g("Add", x, _ONE)),
    "ne": lambda g, e, a, b: g("Not", g("Equal", a, b)),
    "pad": _pad,
    "reduce_and": _truth("ReduceMin"),
    "reduce_max": lambda g, e, x: g("ReduceMax", x, e.params["axes"], keepdims=0),
    "reduce_min": lambda g, e, x: g("ReduceMin", x, e.params["axes"], keepdims=0),
    "reduce_or": _truth("ReduceMax"),
    "reduce_sum": _sum("ReduceSum"),
    "rem": lambda g, e, a, b: g("Mod", a, b, fmod=1),
    "reshape": _reshape,
    "rev": _reverse,
    "rsqrt": lambda g, e, x: g("Reciprocal", g("Sqrt", x)),
    "select_n": _select,
    "slice": _slice,
    "sort": _sort,
    "split": _split,
    "square": _power,
    "squeeze": _reshape,
    "stack": _stack,
    "transpose": lambda g, e, x: g("Transpose", x, perm=e.params["permutation"]),
    "unstack": _unstack,
}


def _product(g: Graph, equation: JaxprEqn, a: Complex, b: Complex) -> Complex:
    rr, ri, ir, ii = (g("Mul", one, other) for one in a for other in b)
    return Complex(g("Sub", rr, ii), g("Add", ri, ir))


def _by_parts(rule: Rule) -> Rule:
    return lambda g, equation, z: Complex(*(rule(g, equation, part) for part in z))


# For equations that have a complex operand.
COMPLEX_RULES: dict[str, Rule] = {
    "abs": lambda g, e, z: g("Sqrt", g("Add", *(g("Mul", part, part) for part in z))),
    "convert_element_type": _convert,
    "fft": _fft,
    "imag": lambda g, e, z: z.imag,
    "mul": _product,
    "real": lambda g, e, z: z.real,
    "slice": _by_parts(_slice),
}
