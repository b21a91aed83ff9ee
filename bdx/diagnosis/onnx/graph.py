"""An ONNX graph under construction."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

OPSET = 18
IR_VERSION = 8  # the oldest that has this opset, so that older runtimes open the file


class Complex(NamedTuple):
    """ONNX computes on real numbers only."""

    real: Any
    imag: Any


Value = str | np.ndarray | Complex  # a tensor's name, a constant, or a pair of either


@dataclass(frozen=True)
class Tensor:
    """A value of a graph. A name in its shape stands for a size that only the input tells."""

    name: str
    shape: tuple[Any, ...]
    dtype: Any = np.float32


class Graph:
    """Nodes, and the constants that they read. A graph within another needs a title of its own."""

    def __init__(self, title: str) -> None:
        self.title = title
        self.nodes: list[onnx.NodeProto] = []
        self._constants: dict[object, onnx.TensorProto] = {}

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node, and return its output's name. A list or tuple is an int64 constant."""
        return self.add(operator, inputs, outputs=1, **attributes)[0]

    def add(
        self, operator: str, inputs: Sequence[Any], *, outputs: int, **attributes: Any
    ) -> list[str]:
        """Add a node with several outputs, and return their names."""
        node = f"{self.title}_{operator.lower()}{len(self.nodes)}"
        results = [f"{node}_{number}" for number in range(outputs)]
        names = list(map(self.name, inputs))
        self.nodes.append(helper.make_node(operator, names, results, **attributes))
        return results

    def name(self, value: Any) -> str:
        """Return a tensor's name. Equal constants share one."""
        if isinstance(value, str):
            return value
        array = np.asarray(value, np.int64 if isinstance(value, list | tuple) else None)
        key = array.shape, array.dtype, array.tobytes()
        if key not in self._constants:
            name = f"{self.title}_constant{len(self._constants)}"
            self._constants[key] = numpy_helper.from_array(array, name)
        return self._constants[key].name

    def cast(self, value: Any, dtype: Any) -> str:
        """Convert to a NumPy type."""
        return self("Cast", value, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def finish(self, inputs: Sequence[Tensor], outputs: dict[str, Tensor]) -> onnx.GraphProto:
        """Return the graph, with its outputs under these names."""
        for name, output in outputs.items():
            self.nodes.append(helper.make_node("Identity", [self.name(output.name)], [name]))
        return helper.make_graph(
            self.nodes,
            self.title,
            [_described(tensor.name, tensor) for tensor in inputs],
            [_described(name, tensor) for name, tensor in outputs.items()],
            list(self._constants.values()),
        )


def _described(name: str, tensor: Tensor) -> onnx.ValueInfoProto:
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(tensor.dtype))
    return helper.make_tensor_value_info(name, kind, tensor.shape)
