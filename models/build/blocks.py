"""Products with weights that have a scale for each block of a row: ONNX Runtime's MatMulNBits."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import onnx
from numpy.typing import DTypeLike

from smol_lsp.models.build.quantize import quantize_blocks
from smol_lsp.models.build.writer import MICROSOFT, GraphWriter
from smol_lsp.models.sources.checkpoint import Floats

BLOCK = 128


def block_product(
    graph: GraphWriter, x: str, tensors: Sequence[str], shape: tuple[int, int], bits: int, block: int, dtype: DTypeLike
) -> str:
    """`tensors` are the levels, the scales and any zero points of a matrix whose `shape` is [outputs, inputs]."""
    outputs, inputs = shape
    sizes = {"K": inputs, "N": outputs, "bits": bits, "block_size": block}
    # The CPU's fast kernels round the input to 8 bits too, a block at a time, so an outlier spoils only its own.
    accuracy = {"accuracy_level": 4} if dtype is np.float32 else {}
    return graph.op("MatMulNBits", x, *tensors, domain=MICROSOFT, **sizes, **accuracy)


@dataclass(frozen=True)
class BlockMatrix:
    """A matrix [outputs, inputs] that is stored once, to multiply by and to look rows up in. For the CPU."""

    levels: str
    scales: str
    outputs: int
    inputs: int

    @classmethod
    def write(cls, graph: GraphWriter, parts: Iterable[Floats]) -> "BlockMatrix":
        """`parts` are its rows, some at a time."""
        levels, scales, inputs = quantize_blocks(parts, BLOCK)
        return cls(graph.constant(levels), graph.constant(scales), len(levels), inputs)

    def product(self, graph: GraphWriter, x: str) -> str:
        return block_product(graph, x, (self.levels, self.scales), (self.outputs, self.inputs), 8, BLOCK, np.float32)

    def rows(self, graph: GraphWriter, ids: str) -> str:
        levels = graph.op("Cast", graph.op("Gather", self.levels, ids), to=onnx.TensorProto.FLOAT)
        scales = graph.op("Unsqueeze", graph.op("Gather", self.scales, ids), graph.integers(-1))
        blocks = graph.op("Mul", graph.op("Sub", levels, graph.constant(np.array(128, np.float32))), scales)
        padded = graph.op("Reshape", blocks, graph.integers(0, 0, -1))
        return graph.op("Slice", padded, graph.integers(0), graph.integers(self.inputs), graph.integers(2))
