"""Turns the residual stream once and for all, so that most of a layer's products need no rotation of their own.

A norm without a gain doesn't mind a rotation. So each gain moves into the next weights, which also turn it back.
"""

import math

import numpy as np

from smol_lsp.models.build.quantize import hadamard
from smol_lsp.models.build.weights import Layer
from smol_lsp.models.build.writer import GraphWriter
from smol_lsp.models.families import Architecture
from smol_lsp.models.sources.checkpoint import Floats


class StreamRotation:
    """It mixes within blocks and then across them, so an outlier is spread over every feature at little cost."""

    def __init__(self, architecture: Architecture) -> None:
        self._shape = architecture
        self._within = hadamard(architecture.hidden)
        blocks = architecture.hidden // len(self._within)
        # Hartley's matrix is as flat as Hadamard's, to a factor of 1.4, and exists at every size.
        angles = 2 * np.pi * np.outer(np.arange(blocks), np.arange(blocks)) / blocks
        signs = np.random.default_rng(0).choice([-1, 1], blocks)
        self._across: Floats = ((np.cos(angles) + np.sin(angles)) * signs / math.sqrt(blocks)).astype(np.float32)

    def fold_into(self, layer: Layer) -> None:
        if layer.recurrent:
            layer.recurrent.rates = self._turned(layer.recurrent.rates * layer.attention_norm)
        for gain, reader in ((layer.attention_norm, layer.qkv), (layer.mlp_norm, layer.gate_up)):
            reader.weight = self._turned(reader.weight * gain)
        layer.attention_norm = layer.mlp_norm = np.ones_like(layer.mlp_norm)
        for writer in (layer.output, layer.down):
            writer.weight = self._turned(writer.weight.T).T
            writer.bias = None if writer.bias is None else self._turned(writer.bias)
        if not self._shape.gated_attention:
            self._turn_values(layer)

    def _turn_values(self, layer: Layer) -> None:
        """Attention only averages values, so a rotation within each head passes through it. A gate would not let it."""
        values, within = slice(-self._shape.kv_heads * self._shape.head_size, None), hadamard(self._shape.head_size)
        layer.qkv.weight[values] = _in_blocks(layer.qkv.weight[values].T, within).T
        if layer.qkv.bias is not None:
            layer.qkv.bias[values] = _in_blocks(layer.qkv.bias[values], within)
        layer.output.weight = _in_blocks(layer.output.weight, within)

    def turn(self, graph: GraphWriter, x: str) -> str:
        return self._write(graph, x, self._across, self._within)

    def turn_back(self, graph: GraphWriter, x: str) -> str:
        return self._write(graph, x, self._across.T, self._within.T)

    def _turned(self, rows: Floats) -> Floats:
        blocks = _in_blocks(rows, self._within).reshape(-1, len(self._across), len(self._within))
        turned: Floats = (self._across @ blocks).reshape(rows.shape)
        return turned

    def _write(self, graph: GraphWriter, x: str, across: Floats, within: Floats) -> str:
        blocks = graph.op("Reshape", x, graph.integers(-1, len(across), len(within)))
        turned = graph.op("MatMul", graph.constant(across), graph.op("MatMul", blocks, graph.constant(within)))
        return graph.op("Reshape", turned, graph.integers(1, -1, self._shape.hidden))


def _in_blocks(rows: Floats, matrix: Floats) -> Floats:
    return (rows.reshape(-1, len(matrix)) @ matrix).reshape(rows.shape)
