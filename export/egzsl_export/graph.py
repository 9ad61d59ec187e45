"""Writing an ONNX graph whose weights lie in a safetensors file beside it."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike, NDArray
from onnx import helper, numpy_helper
from safetensors.numpy import save

Value = str | NDArray[Any] | Sequence[int]
"""The name of a value in the graph, or a constant."""

_OPSET = 20
_IR_VERSION = 9
_CONTRIB = "com.microsoft"
_INLINE_BYTES = 1024


class Graph:
    def __init__(self, stored: Mapping[str, NDArray[Any]] | None = None) -> None:
        """Constants that are parts of the `stored` arrays are not written a second time."""
        self._stored = dict(stored or {})
        self._nodes: list[onnx.NodeProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._constants: dict[str, NDArray[Any]] = {}

    def input(self, name: str, dtype: DTypeLike, shape: Sequence[int | str]) -> str:
        self._inputs.append(helper.make_tensor_value_info(name, onnx_type(dtype), shape))
        return name

    def op(self, kind: str, *inputs: Value, **attributes: Any) -> str:
        return self.ops(1, kind, *inputs, **attributes)[0]

    def ops(self, count: int, kind: str, *inputs: Value, **attributes: Any) -> list[str]:
        """An operator with `count` outputs. `ms.` names one of onnxruntime's own."""
        domain = _CONTRIB if kind.startswith("ms.") else None
        kind = kind.removeprefix("ms.")
        name = f"{kind}_{len(self._nodes)}"
        outputs = [f"{name}:{index}" for index in range(count)]
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        self._nodes.append(helper.make_node(kind, names, outputs, name, None, domain, **attributes))
        return outputs

    def save(self, path: Path, weights: Path, outputs: Mapping[str, str]) -> None:
        """Writes the graph and its weights. `outputs` maps public names to fp32 values."""
        places = {
            name: self._place(array)
            for name, array in self._constants.items()
            if array.nbytes > _INLINE_BYTES
        }
        # Not save_file, whose files only their owner can read.
        weights.write_bytes(save(self._stored))
        starts = _data_starts(weights)

        initializers = []
        for name, array in self._constants.items():
            if name not in places:
                initializers.append(numpy_helper.from_array(array, name))
                continue
            holder, offset = places[name]
            tensor = onnx.TensorProto(name=name, data_type=onnx_type(array.dtype), dims=array.shape)
            tensor.data_location = onnx.TensorProto.EXTERNAL
            tensor.external_data.add(key="location", value=weights.name)
            tensor.external_data.add(key="offset", value=str(starts[holder] + offset))
            tensor.external_data.add(key="length", value=str(array.nbytes))
            initializers.append(tensor)

        graph = helper.make_graph(
            self._nodes + [helper.make_node("Identity", [outputs[key]], [key]) for key in outputs],
            path.stem,
            self._inputs,
            [helper.make_tensor_value_info(key, onnx.TensorProto.FLOAT, None) for key in outputs],
            initializers,
        )
        opsets = [helper.make_opsetid("", _OPSET), helper.make_opsetid(_CONTRIB, 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)
        path.write_bytes(model.SerializeToString())

    def _constant(self, value: NDArray[Any] | Sequence[int]) -> str:
        name = f"constant_{len(self._constants)}"
        dtype = None if isinstance(value, np.ndarray) else np.int64
        self._constants[name] = np.asarray(value, dtype, order="C")
        return name

    def _place(self, array: NDArray[Any]) -> tuple[str, int]:
        """The stored array that holds this one, and how many bytes into it."""
        for holder, whole in self._stored.items():
            offset = array.ctypes.data - whole.ctypes.data
            if 0 <= offset <= whole.nbytes - array.nbytes:
                return holder, offset
        name = f"weight_{len(self._stored)}"
        self._stored[name] = array
        return name, 0


def onnx_type(dtype: DTypeLike) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def _data_starts(weights: Path) -> dict[str, int]:
    with weights.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        header = json.loads(file.read(length))
    return {name: 8 + length + entry["data_offsets"][0] for name, entry in header.items()}
