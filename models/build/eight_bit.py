"""Eight-bit weights with a scale for each block of a row, in the layout of MatMulNBits."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import onnx

from smol_lsp.models.build.block_product import block_product
from smol_lsp.models.build.quantize import quantize_blocks
from smol_lsp.models.build.writer import GraphWriter
from smol_lsp.models.sources.checkpoint import Floats

BLOCK = 128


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
