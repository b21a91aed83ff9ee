"""An ONNX graph under construction."""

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


class Graph:
    """Nodes, and the constants that they read."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self._constants: dict[object, onnx.TensorProto] = {}

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node, and return its output's name. A list or tuple is an int64 constant."""
        output = f"{operator.lower()}{len(self.nodes)}"
        names = list(map(self.name, inputs))
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def name(self, value: Any) -> str:
        """Return a tensor's name. Equal constants share one."""
        if isinstance(value, str):
            return value
        array = np.asarray(value, np.int64 if isinstance(value, list | tuple) else None)
        key = array.shape, array.dtype, array.tobytes()
        if key not in self._constants:
            self._constants[key] = numpy_helper.from_array(array, f"constant{len(self._constants)}")
        return self._constants[key].name

    def cast(self, value: Any, dtype: Any) -> str:
        """Convert to a NumPy type."""
        return self("Cast", value, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def finish(self, name: str, inputs: dict[str, Any], outputs: dict[str, Any]) -> onnx.GraphProto:
        """Return the graph. Its float32 inputs and outputs are given as names and shapes."""
        ends = (
            [helper.make_tensor_value_info(k, onnx.TensorProto.FLOAT, v) for k, v in own.items()]
            for own in (inputs, outputs)
        )
        return helper.make_graph(
            self.nodes, name, next(ends), next(ends), list(self._constants.values())
        )
