"""Writes an ONNX graph whose weights go straight to disk, so that memory holds one tensor at a time."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
from numpy.typing import DTypeLike, NDArray
from onnx import helper, numpy_helper

MICROSOFT = "com.microsoft"
# ONNX Runtime maps a tensor in place of copying it when it starts on an allocation boundary.
_ALIGNMENT = 64 * 1024
_LARGEST_INLINE_BYTES = 32 * 1024


def element_type(dtype: DTypeLike) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


class GraphWriter:
    def __init__(self, weights_file: BinaryIO | None = None, start: onnx.GraphProto | None = None) -> None:
        """With `start`, it adds to a graph that was written before."""
        self._weights_file = weights_file
        self._graph = start or onnx.GraphProto(name="decoder")
        self._name_prefix = "added_" if start else ""
        self._uses: Counter[str] = Counter()
        self._inline: dict[tuple[str, tuple[int, ...], bytes], str] = {}

    def input(self, name: str, dtype: DTypeLike, shape: Sequence[int | str]) -> str:
        self._graph.input.append(helper.make_tensor_value_info(name, element_type(dtype), shape))
        return name

    def output(self, name: str, dtype: DTypeLike, shape: Sequence[int | str]) -> str:
        self._graph.output.append(helper.make_tensor_value_info(name, element_type(dtype), shape))
        return name

    def redeclare(self, names: Sequence[str], dtype: DTypeLike, shape: Sequence[int]) -> None:
        for value in (*self._graph.input, *self._graph.output):
            if value.name in names:
                value.type.CopyFrom(helper.make_tensor_type_proto(element_type(dtype), shape))

    def constant(self, array: NDArray[Any]) -> str:
        if array.nbytes > _LARGEST_INLINE_BYTES:
            return self.table([array])
        key = (array.dtype.str, array.shape, array.tobytes())
        if key not in self._inline:
            self._inline[key] = self.name("constant")
            self._graph.initializer.append(numpy_helper.from_array(array, self._inline[key]))
        return self._inline[key]

    def integers(self, *values: int) -> str:
        return self.constant(np.array(values, np.int64))

    def table(self, blocks: Iterable[NDArray[Any]]) -> str:
        """A constant given as blocks of rows."""
        file = self._weights_file
        assert file is not None
        file.write(bytes(-file.tell() % _ALIGNMENT))
        offset, rows = file.tell(), 0
        for block in blocks:
            file.write(np.ascontiguousarray(block).data)
            rows += len(block)
        tensor = self._graph.initializer.add(
            name=self.name("weight"),
            dims=(rows, *block.shape[1:]),
            data_type=element_type(block.dtype),
            data_location=onnx.TensorProto.EXTERNAL,
        )
        place = {"location": Path(file.name).name, "offset": offset, "length": file.tell() - offset}
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
        return str(tensor.name)

    def op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        return self.node(kind, inputs, [self.name(kind)], **attributes)[0]

    def node(self, kind: str, inputs: Sequence[str], outputs: list[str], **attributes: Any) -> list[str]:
        self._graph.node.append(helper.make_node(kind, inputs, outputs, self.name("node"), **attributes))
        return outputs

    def split(self, x: str, *sizes: int, axis: int = -1) -> list[str]:
        return self.node("Split", [x, self.integers(*sizes)], [self.name("part") for _ in sizes], axis=axis)

    def rms_norm(self, x: str, gain: str, epsilon: float) -> str:
        return self.op("SimplifiedLayerNormalization", x, gain, epsilon=epsilon, axis=-1)

    def silu(self, x: str) -> str:
        return self.op("QuickGelu", x, alpha=1.0, domain=MICROSOFT)

    def nodes(self, kind: str) -> list[onnx.NodeProto]:
        return [node for node in self._graph.node if node.op_type == kind]

    def fuse(self, kinds: Sequence[str], fused: str) -> None:
        """Puts one operator in place of each run of these, from its first input to its last output."""
        nodes, index = list(self._graph.node), 0
        while index < len(nodes):
            run = nodes[index : index + len(kinds)]
            if [node.op_type for node in run] == list(kinds):
                ends = run[0].input[:1], run[-1].output
                nodes[index : index + len(kinds)] = [helper.make_node(fused, *ends, run[0].name, domain=MICROSOFT)]
            index += 1
        self._graph.ClearField("node")
        self._graph.node.extend(nodes)

    def name(self, stem: str) -> str:
        self._uses[stem] += 1
        return f"{self._name_prefix}{stem}_{self._uses[stem]}"

    def save(self, path: Path) -> None:
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid(MICROSOFT, 1)]
        model = helper.make_model(self._graph, opset_imports=opsets, ir_version=10, producer_name="smol-lsp")
        path.write_bytes(model.SerializeToString())
