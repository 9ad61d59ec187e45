"""A transformer's steps as ONNX operators. Activations are matrices with one row a token."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from egzsl_export.graph import Graph, Value, onnx_type
from egzsl_export.layers import BlockActivation, Linear, Norm

QUICK_GELU = 1.702


class Operators:
    """In one floating-point type, with onnxruntime's fused operators."""

    def __init__(self, graph: Graph, dtype: DTypeLike) -> None:
        self.graph = graph
        self.dtype = dtype
        self.op = graph.op

    def floats(self, values: ArrayLike) -> NDArray[Any]:
        return np.asarray(values, self.dtype)

    def linear(self, x: Value, layer: Linear) -> str:
        return self.op("Gemm", x, self.floats(layer.weight), self.floats(layer.bias), transB=1)

    def norm(self, x: str, norm: Norm) -> str:
        gain, bias = self.floats(norm.gain), self.floats(norm.bias)
        return self.op("LayerNormalization", x, gain, bias, epsilon=norm.epsilon)

    def activation(self, x: str, kind: BlockActivation) -> str:
        if kind in ("quick_gelu", "silu"):
            return self.op("ms.QuickGelu", x, alpha=1.0 if kind == "silu" else QUICK_GELU)
        return self.op("Gelu", x, approximate="tanh" if kind == "gelu_tanh" else "none")

    def attention(
        self, query: str, key: str, value: str, heads: int, width: int, causal: bool
    ) -> str:
        """Of [pictures, tokens, width] inputs."""
        return self.op(
            "ms.MultiHeadAttention", query, key, value, num_heads=heads, unidirectional=int(causal)
        )

    def unit_rows(self, x: str) -> str:
        """In fp32, since a sum of squares can overflow fp16."""
        x = self.op("Cast", x, to=onnx_type(np.float32))
        return self.op("Div", x, self.op("ReduceL2", x, [1]))


class UnfusedOperators(Operators):
    """Standard operators only, for TensorRT, which does its own fusing."""

    def activation(self, x: str, kind: BlockActivation) -> str:
        if kind != "quick_gelu":
            return super().activation(x, kind)
        return self.op("Mul", x, self.op("Sigmoid", self.op("Mul", x, self.floats(QUICK_GELU))))

    def attention(
        self, query: str, key: str, value: str, heads: int, width: int, causal: bool
    ) -> str:
        assert not causal

        def by_head(x: str, order: list[int]) -> str:
            return self.op(
                "Transpose", self.op("Reshape", x, [0, 0, heads, width // heads]), perm=order
            )

        query = self.op("Mul", by_head(query, [0, 2, 1, 3]), self.floats((width // heads) ** -0.5))
        weights = self.op("Softmax", self.op("MatMul", query, by_head(key, [0, 2, 3, 1])))
        mixed = self.op("MatMul", weights, by_head(value, [0, 2, 1, 3]))
        return self.op("Transpose", mixed, perm=[0, 2, 1, 3])
