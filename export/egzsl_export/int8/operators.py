"""Linear layers in 8-bit integers, from onnxruntime's stock operators.

No scale depends on more than one token, so no picture depends on its batch-mates.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from egzsl_daemon.arrays import Floats
from egzsl_export.graph import Graph, Value
from egzsl_export.layers import Linear
from egzsl_export.operators import Operators

Input = Literal["levels", "signed", "gelu", "silu"]
"""A norm has evened out its tokens, and emits levels from -128 to 127 itself. Elsewhere a few
tokens are many times larger than the rest, so each gets its own scale."""

_FLOORS = {"gelu": 0.17, "silu": 0.29}  # No activation of the kind goes below minus this.
_ZERO = 32  # The levels set aside for their negative values.


@dataclass(frozen=True, eq=False)
class Int8Linear(Linear):
    levels: NDArray[np.int8]
    """[inputs, outputs]"""
    steps: Floats
    input: Input


class Int8Operators(Operators):
    def __init__(self, graph: Graph) -> None:
        super().__init__(graph, np.float32)
        self._rounded: dict[str, str] = {}

    def linear(self, x: Value, layer: Linear) -> str:
        if not isinstance(layer, Int8Linear):
            return super().linear(x, layer)
        assert isinstance(x, str)
        if layer.input in _FLOORS:
            return self._by_token(x, layer, x, _ZERO, _FLOORS[layer.input] / _ZERO)
        if layer.input == "signed":
            return self._by_token(x, layer, self.op("Abs", x), 128, 1e-12)
        zero = np.array(128, np.uint8)
        if x not in self._rounded:  # Query, key and value share one input.
            self._rounded[x] = self.op("QuantizeLinear", x, self.floats(1), zero)
        return self._product(self._rounded[x], zero, layer, layer.bias)

    def _by_token(
        self, x: str, layer: Int8Linear, sizes: str, zero_level: int, finest: float
    ) -> str:
        zero = np.array(zero_level, np.uint8)
        peaks = self.op("ReduceMax", sizes, [1], keepdims=0)
        steps = self.op("Mul", peaks, self.floats(1 / (255 - zero_level)))
        steps = self.op("Max", steps, self.floats(finest))
        zeros = self.op("Expand", zero, self.op("Shape", steps))
        y = self._product(self.op("QuantizeLinear", x, steps, zeros, axis=0), zero, layer, "")
        return self.op("Add", self.op("Mul", y, self.op("Unsqueeze", steps, [1])), layer.bias)

    def _product(self, levels: str, zero: Value, layer: Int8Linear, bias: Value) -> str:
        one = self.floats(1)
        return self.op(
            "ms.MatMulIntegerToFloat", levels, layer.levels, one, layer.steps, zero, "", bias
        )
