"""JAX's primitives as ONNX nodes. A rule takes the graph, the equation and the operands."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from jax import lax
from jax.extend.core import JaxprEqn

from bdx.diagnosis.onnx.graph import Complex, Graph

Rule = Callable[..., Any]
_ONE = np.float32(1)
# The primitives that are one operator of ONNX, without attributes.
_OPERATORS = {
    "abs": "Abs",
    "add": "Add",
    "and": "And",
    "div": "Div",
    "eq": "Equal",
    "exp": "Exp",
    "ge": "GreaterOrEqual",
    "gt": "Greater",
    "le": "LessOrEqual",
    "log": "Log",
    "logistic": "Sigmoid",
    "lt": "Less",
    "max": "Max",
    "min": "Min",
    "mul": "Mul",
    "neg": "Neg",
    "not": "Not",
    "or": "Or",
    "sign": "Sign",
    "sqrt": "Sqrt",
    "sub": "Sub",
}
_PAST_THE_START = -(2**62)  # ends a backward slice


def shape_of(equation: JaxprEqn, operand: int | None = None) -> tuple[int, ...]:
    """Return an operand's shape, or the first result's."""
    variable: Any = equation.outvars[0] if operand is None else equation.invars[operand]
    return tuple(variable.aval.shape)


def _dtype(equation: JaxprEqn) -> Any:
    """Return the first result's type."""
    variable: Any = equation.outvars[0]
    return variable.aval.dtype


def _reshape(graph: Graph, equation: JaxprEqn, x: Any) -> str:
    assert equation.params.get("dimensions") is None or equation.primitive.name == "squeeze"
    return graph("Reshape", x, shape_of(equation))


def _broadcast(graph: Graph, equation: JaxprEqn, x: Any) -> str:
    sizes = np.ones(len(shape_of(equation)), int)
    sizes[list(equation.params["broadcast_dimensions"])] = shape_of(equation, 0)
    return graph("Expand", graph("Reshape", x, sizes.tolist()), shape_of(equation))


def _slice(graph: Graph, equation: JaxprEqn, x: Any) -> str:
    starts = equation.params["start_indices"]
    ends = equation.params["limit_indices"]
    strides = equation.params["strides"] or [1] * len(starts)
    return graph("Slice", x, starts, ends, list(range(len(starts))), strides)


def _split(graph: Graph, equation: JaxprEqn, x: Any) -> list[str]:
    ends = np.cumsum([0, *equation.params["sizes"]]).tolist()
    axis = [equation.params["axis"]]
    return [graph("Slice", x, [start], [end], axis) for start, end in itertools.pairwise(ends)]


def _unstack(graph: Graph, equation: JaxprEqn, x: Any) -> list[str]:
    places = np.arange(len(equation.outvars))
    return [graph("Gather", x, place, axis=equation.params["axis"]) for place in places]


def _stack(graph: Graph, equation: JaxprEqn, *parts: Any) -> str:
    axis = equation.params["axis"]
    return graph("Concat", *(graph("Unsqueeze", part, [axis]) for part in parts), axis=axis)


def _reverse(graph: Graph, equation: JaxprEqn, x: Any) -> str:
    axes = equation.params["dimensions"]
    starts = steps = [-1] * len(axes)
    return graph("Slice", x, starts, [_PAST_THE_START] * len(axes), axes, steps)


def _pad(graph: Graph, equation: JaxprEqn, x: Any, fill: Any) -> str:
    before, after, between = zip(*equation.params["padding_config"], strict=True)
    assert not any(between)
    return graph("Pad", x, before + after, fill)


def _dot(graph: Graph, equation: JaxprEqn, left: Any, right: Any) -> str:
    """Bring the operands to `[batch, rows, summed]` and `[batch, summed, columns]`."""
    summed, batch = equation.params["dimension_numbers"]
    matrices = []
    for side, operand in enumerate((left, right)):
        shape = shape_of(equation, side)
        free = [axis for axis in range(len(shape)) if axis not in (*summed[side], *batch[side])]
        if side == 0:
            groups = batch[side], free, summed[side]
        else:
            groups = batch[side], summed[side], free
        ordered = graph("Transpose", operand, perm=list(itertools.chain(*groups)))
        sizes = [math.prod(shape[axis] for axis in group) for group in groups]
        matrices.append(graph("Reshape", ordered, sizes))
    return graph("Reshape", graph("MatMul", *matrices), shape_of(equation))


def _convolve(graph: Graph, equation: JaxprEqn, x: Any, kernel: Any) -> str:
    """Write Flax's own convolution. ONNX wants the channels before the spatial axes."""
    params = equation.params
    assert set(params["lhs_dilation"]) == {1} and params["batch_group_count"] == 1
    input_axes, kernel_axes, output_axes = params["dimension_numbers"]
    before, after = zip(*params["padding"], strict=True)
    convolved = graph(
        "Conv",
        graph("Transpose", x, perm=input_axes),
        graph("Transpose", kernel, perm=kernel_axes),
        strides=params["window_strides"],
        dilations=params["rhs_dilation"],
        pads=[*before, *after],
        group=params["feature_group_count"],
    )
    return graph("Transpose", convolved, perm=np.argsort(output_axes).tolist())


def _gather(graph: Graph, equation: JaxprEqn, x: Any, indices: Any) -> str:
    """Read the flat array. JAX itself says which places indices of zero would read."""
    shape = shape_of(equation, 0)
    numbers = equation.params["dimension_numbers"]
    sizes = equation.params["slice_sizes"]
    places = np.arange(math.prod(shape), dtype=np.int32).reshape(shape)
    zeros = np.zeros(shape_of(equation, 1), np.int32)
    read_at_zero = np.asarray(lax.gather(places, zeros, numbers, sizes))

    axes = list(numbers.start_index_map)
    strides = (np.array(places.strides)[axes] // places.itemsize).astype(np.int32)
    highest = (np.array(shape) - sizes)[axes].astype(np.int32)
    clipped = graph("Min", graph("Max", indices, np.int32(0)), highest)
    offsets = graph("ReduceSum", graph("Mul", clipped, strides), [-1], keepdims=0)
    spread = [
        1 if axis in numbers.offset_dims else size for axis, size in enumerate(read_at_zero.shape)
    ]
    wanted = graph("Add", read_at_zero, graph("Reshape", offsets, spread))
    return graph("Gather", graph("Reshape", x, [-1]), wanted)


def _fft(graph: Graph, equation: JaxprEqn, x: Any) -> Complex:
    """Transform the last axis, in float64, since a runtime's own rounding may be coarse."""
    kind = equation.params["fft_type"]
    [length] = equation.params["fft_lengths"]
    assert kind != lax.FftType.IRFFT
    parts = list(x) if isinstance(x, Complex) else [x]
    joined = graph("Concat", *(graph("Reshape", part, [-1, length, 1]) for part in parts), axis=2)
    lines = graph(
        "DFT",
        graph.cast(joined, np.float64),
        axis=1,
        inverse=int(kind == lax.FftType.IFFT),
        onesided=int(kind == lax.FftType.RFFT),
    )
    lines = graph.cast(lines, np.float32)
    real = graph("Gather", lines, np.int64(0), axis=2)
    imag = graph("Gather", lines, np.int64(1), axis=2)
    return Complex(
        graph("Reshape", real, shape_of(equation)), graph("Reshape", imag, shape_of(equation))
    )


def _convert(graph: Graph, equation: JaxprEqn, x: Any) -> Any:
    dtype = equation.params["new_dtype"]
    if dtype.kind != "c":
        return graph.cast(x, dtype)
    return x if isinstance(x, Complex) else Complex(x, np.zeros(shape_of(equation), np.float32))


def _sum(graph: Graph, equation: JaxprEqn, x: Any) -> str:
    """Add up in float64. A runtime adds in order, which loses more digits than JAX does."""
    wide = graph.cast(x, np.float64)
    total = graph("ReduceSum", wide, equation.params["axes"], keepdims=0, noop_with_empty_axes=1)
    return graph.cast(total, _dtype(equation))


def _running_sum(graph: Graph, equation: JaxprEqn, x: Any) -> str:
    totals = graph("CumSum", graph.cast(x, np.float64), np.int64(equation.params["axis"]))
    return graph.cast(totals, _dtype(equation))


def _extreme(operator: str) -> Rule:
    return lambda graph, equation, x: graph(operator, x, equation.params["axes"], keepdims=0)


def _truth(operator: str) -> Rule:
    """Return a rule that reduces booleans, which opset 18 does only to numbers."""

    def rule(graph: Graph, equation: JaxprEqn, x: Any) -> str:
        numbers = graph.cast(x, np.int32)
        return graph.cast(graph(operator, numbers, equation.params["axes"], keepdims=0), bool)

    return rule


def _place_of(operator: str) -> Rule:
    def rule(graph: Graph, equation: JaxprEqn, x: Any) -> str:
        [axis] = equation.params["axes"]
        return graph.cast(graph(operator, x, axis=axis, keepdims=0), equation.params["index_dtype"])

    return rule


def _sort(graph: Graph, equation: JaxprEqn, x: Any) -> list[str]:
    axis = equation.params["dimension"]
    count = [shape_of(equation)[axis]]
    values, _ = graph.add("TopK", (x, count), outputs=2, axis=axis, largest=0)
    return [values]


def _dynamic_slice(graph: Graph, equation: JaxprEqn, x: Any, *starts: Any) -> str:
    sizes = equation.params["slice_sizes"]
    firsts = graph(
        "Concat", *(graph("Reshape", graph.cast(start, np.int64), [1]) for start in starts), axis=0
    )
    firsts = graph("Min", firsts, (np.array(shape_of(equation, 0)) - sizes).tolist())
    return graph("Slice", x, firsts, graph("Add", firsts, sizes))


def _select(graph: Graph, equation: JaxprEqn, which: Any, no: Any, yes: Any) -> str:
    if _dtype(equation) == np.bool_:  # A runtime's Where may not take booleans.
        return graph("Or", graph("And", which, yes), graph("And", graph("Not", which), no))
    return graph("Where", which, yes, no)


def _power(graph: Graph, equation: JaxprEqn, x: Any) -> str:
    exponent = equation.params.get("y", 2)  # `square` has none
    return graph("Mul", x, x) if exponent == 2 else graph("Pow", x, np.float32(exponent))


def as_operator(operator: str) -> Rule:
    """Return the rule of a primitive that is one operator of ONNX, without attributes."""
    return lambda graph, equation, *operands: graph(operator, *operands)


RULES: dict[str, Rule] = {name: as_operator(operator) for name, operator in _OPERATORS.items()} | {
    "argmax": _place_of("ArgMax"),
    "argmin": _place_of("ArgMin"),
    "broadcast_in_dim": _broadcast,
    "complex": lambda graph, equation, real, imag: Complex(real, imag),
    "concatenate": lambda graph, equation, *parts: graph(
        "Concat", *parts, axis=equation.params["dimension"]
    ),
    "conv_general_dilated": _convolve,
    "convert_element_type": _convert,
    "cumsum": _running_sum,
    "dot_general": _dot,
    "dynamic_slice": _dynamic_slice,
    "fft": _fft,
    "gather": _gather,
    "integer_pow": _power,
    "log1p": lambda graph, equation, x: graph("Log", graph("Add", x, _ONE)),
    "ne": lambda graph, equation, x, y: graph("Not", graph("Equal", x, y)),
    "pad": _pad,
    "reduce_and": _truth("ReduceMin"),
    "reduce_max": _extreme("ReduceMax"),
    "reduce_min": _extreme("ReduceMin"),
    "reduce_or": _truth("ReduceMax"),
    "reduce_sum": _sum,
    "rem": lambda graph, equation, x, y: graph("Mod", x, y, fmod=1),
    "reshape": _reshape,
    "rev": _reverse,
    "rsqrt": lambda graph, equation, x: graph("Reciprocal", graph("Sqrt", x)),
    "select_n": _select,
    "slice": _slice,
    "sort": _sort,
    "split": _split,
    "square": _power,
    "squeeze": _reshape,
    "stack": _stack,
    "transpose": lambda graph, equation, x: graph(
        "Transpose", x, perm=equation.params["permutation"]
    ),
    "unstack": _unstack,
}


def _product(graph: Graph, equation: JaxprEqn, left: Complex, right: Complex) -> Complex:
    real = graph("Sub", graph("Mul", left.real, right.real), graph("Mul", left.imag, right.imag))
    imag = graph("Add", graph("Mul", left.real, right.imag), graph("Mul", left.imag, right.real))
    return Complex(real, imag)


def _magnitude(graph: Graph, equation: JaxprEqn, z: Complex) -> str:
    return graph("Sqrt", graph("Add", graph("Mul", z.real, z.real), graph("Mul", z.imag, z.imag)))


def _by_parts(rule: Rule) -> Rule:
    return lambda graph, equation, z: Complex(*(rule(graph, equation, part) for part in z))


# For equations that have a complex operand.
COMPLEX_RULES: dict[str, Rule] = {
    "abs": _magnitude,
    "convert_element_type": _convert,
    "fft": _fft,
    "imag": lambda graph, equation, z: z.imag,
    "mul": _product,
    "real": lambda graph, equation, z: z.real,
    "slice": _by_parts(_slice),
}
