"""The forward pass, as one ONNX graph that serves prefill, decoding and drafts."""

from collections.abc import Callable
from itertools import count
from pathlib import Path

import numpy as np

from smol_lsp.models.build.formats import Activations, Format, Product, narrowed
from smol_lsp.models.build.headroom import Divisors
from smol_lsp.models.build.recurrent import DeltaNet
from smol_lsp.models.build.rotation import StreamRotation
from smol_lsp.models.build.weights import Layer, Linear, ModelWeights, rotary_tables
from smol_lsp.models.build.writer import MICROSOFT, GraphWriter, element_type
from smol_lsp.models.bundle import GRAPH_FILE, WEIGHTS_FILE
from smol_lsp.models.progress import Progress, Report
from smol_lsp.models.sources.checkpoint import Floats


def write_graph(
    weights: ModelWeights,
    format: Format,
    divisors: Divisors,
    positions: int,
    observe: Callable[[Layer], None],
    folder: Path,
    report: Report,
) -> None:
    """`observe` sees each layer's float32 weights, before they are rescaled or rounded."""
    with (folder / WEIGHTS_FILE).open("wb") as weights_file:
        graph = GraphWriter(weights_file)
        _Decoder(graph, weights, format, divisors, positions).forward(observe, report)
        graph.save(folder / GRAPH_FILE)


class _Decoder:
    def __init__(
        self, graph: GraphWriter, weights: ModelWeights, format: Format, divisors: Divisors, positions: int
    ) -> None:
        self._graph, self._weights, self._format = graph, weights, format
        self._shape = weights.architecture
        self._divisors = divisors
        self._epsilon = self._shape.norm_epsilon / self._divisors.residual**2
        self._embedded = self._embed()
        self._rows = graph.input("rows", np.int32, ["rows"])
        self._lengths = (
            graph.input("seqlens_k", np.int32, [1]),
            graph.input("total_sequence_length", np.int32, []),
        )
        self._rotary = [self._constant(table) for table in rotary_tables(self._shape, positions)]
        self._cache_numbers, self._state_numbers = count(), count()

    def forward(self, observe: Callable[[Layer], None], report: Report) -> None:
        graph, shape, format = self._graph, self._shape, self._format
        rotation = StreamRotation(shape) if format.rotated_products else None
        after_norm, after_attention = format.rotated_products or (format.product, format.product)
        if shape.gated_attention:
            after_attention = format.product
        residual = rotation.turn(graph, self._embedded) if rotation else self._embedded  # [1, tokens, hidden]
        update = None
        for index in range(shape.layers):
            report(Progress("building", "building the ONNX graph", index / (shape.layers + 1)))
            layer = self._weights.layer(index)
            observe(layer)
            self._rescale(layer)
            if rotation:
                rotation.fold_into(layer)
            x, residual = self._add_and_norm(residual, update, layer.attention_norm)
            packed = self._linear(x, layer.qkv, after_norm)
            if layer.recurrent:
                x = self._recurrent(x, packed, layer.recurrent)
            else:
                x = (self._gated_attention if shape.gated_attention else self._attention)(packed, layer)
            if index == shape.layers - 1:
                # Past the last attention, only the rows that need logits matter. [1, rows, hidden]
                x, residual = (graph.op("Gather", value, self._rows, axis=1) for value in (x, residual))
            x, residual = self._add_and_norm(residual, self._linear(x, layer.output, after_attention), layer.mlp_norm)
            update = self._linear(self._gated(self._linear(x, layer.gate_up, after_norm)), layer.down, format.product)
        if rotation and update:
            residual, update = rotation.turn_back(graph, graph.op("Add", residual, update)), None
        x, _ = self._add_and_norm(residual, update, self._weights.final_norm())
        if format.rough_head:
            graph.node("Identity", [x], [graph.output("hidden", format.activations, [1, "rows", shape.hidden])])
        logits = format.head_product(graph, x, self._weights.head, format.activations)
        graph.node("Identity", [logits], [graph.output("logits", format.activations, [1, "rows", shape.vocabulary])])

    def _embed(self) -> str:
        graph, format = self._graph, self._format
        if format.rough_head:
            x = graph.input("embedded", format.activations, [1, "tokens", self._shape.hidden])
        else:
            # Only the rows in use become resident on the CPU, so this table is not quantised.
            stored: Activations = np.float32 if format.exact else np.float16
            table = graph.table(narrowed(block, stored) for block in self._weights.embedding())
            x = graph.op("Gather", table, graph.input("ids", np.int32, [1, "tokens"]))
            x = self._cast(x, stored, format.activations)
        factor = self._shape.embedding_multiplier / self._divisors.residual
        return graph.op("Mul", x, self._constant(np.array(factor, np.float32)))

    def _rescale(self, layer: Layer) -> None:
        layer.gate_up.scale_outputs(1 / self._divisors.product, rows=slice(self._shape.intermediate, None))
        layer.down.weight *= self._divisors.product
        layer.down.scale_outputs(1 / self._divisors.residual)
        layer.output.scale_outputs(1 / self._divisors.residual)

    def _add_and_norm(self, residual: str, update: str | None, gain: Floats) -> tuple[str, str]:
        """The normalised sum, and the sum."""
        graph = self._graph
        if update is None:
            return graph.rms_norm(residual, self._constant(gain), self._epsilon), residual
        normed, _, _, total = graph.node(
            "SkipSimplifiedLayerNormalization",
            [update, residual, self._constant(gain)],
            [graph.name("normed"), "", "", graph.name("residual")],
            epsilon=self._epsilon,
            domain=MICROSOFT,
        )
        return normed, total

    def _recurrent(self, normed: str, packed: str, unit: DeltaNet) -> str:
        graph, dtype = self._graph, self._format.activations
        states = [
            (graph.input(f"past_state.{number}", np.float32, size), graph.output(f"state.{number}", np.float32, size))
            for size, number in zip(unit.shape.states, self._state_numbers, strict=False)
        ]
        normed, packed = (self._cast(each, dtype, np.float32) for each in (normed, packed))
        return self._cast(unit.write(graph, normed, packed, states), np.float32, dtype)

    def _gated_attention(self, packed: str, layer: Layer) -> str:
        graph, shape = self._graph, self._shape
        width = shape.heads * shape.head_size
        packed, gate = graph.split(packed, width + 2 * shape.kv_heads * shape.head_size, width)
        return graph.op("Mul", self._attention(packed, layer), graph.op("Sigmoid", gate))

    def _attention(self, packed: str, layer: Layer) -> str:
        """`packed` is [1, tokens, (heads + 2 * kv_heads) * head_size]."""
        graph, shape, dtype = self._graph, self._shape, self._format.activations
        if layer.query_key_norms:
            packed = self._norm_queries_and_keys(packed, *layer.query_key_norms)
        index = next(self._cache_numbers)
        cache: list[int | str] = [1, shape.kv_heads, "capacity", shape.head_size]
        past = [graph.input(f"past_key_values.{index}.{part}", dtype, cache) for part in ("key", "value")]
        present = [graph.output(f"present.{index}.{part}", dtype, cache) for part in ("key", "value")]
        return graph.node(
            "GroupQueryAttention",
            [packed, "", "", *past, *self._lengths, *self._rotary],
            [graph.name("attended"), *present],
            num_heads=shape.heads,
            kv_num_heads=shape.kv_heads,
            scale=shape.attention_scale,
            do_rotary=1,
            domain=MICROSOFT,
        )[0]

    def _norm_queries_and_keys(self, packed: str, query_gain: Floats, key_gain: Floats) -> str:
        graph, shape = self._graph, self._shape
        heads = graph.op("Reshape", packed, graph.integers(0, 0, -1, shape.head_size))
        queries, keys, values = graph.split(heads, shape.heads, shape.kv_heads, shape.kv_heads, axis=2)
        queries = graph.rms_norm(queries, self._constant(query_gain), shape.norm_epsilon)
        keys = graph.rms_norm(keys, self._constant(key_gain), shape.norm_epsilon)
        return graph.op("Reshape", graph.op("Concat", queries, keys, values, axis=2), graph.integers(0, 0, -1))

    def _gated(self, gate_up: str) -> str:
        graph = self._graph
        gate, up = graph.node("Split", [gate_up], [graph.name("gate"), graph.name("up")], axis=-1, num_outputs=2)
        return graph.op("Mul", graph.silu(gate), up)

    def _linear(self, x: str, linear: Linear, product: Product) -> str:
        y = product(self._graph, x, linear, self._format.activations)
        return y if linear.bias is None else self._graph.op("Add", y, self._constant(linear.bias))

    def _cast(self, x: str, source: Activations, target: Activations) -> str:
        return x if source is target else self._graph.op("Cast", x, to=element_type(target))

    def _constant(self, values: Floats) -> str:
        return self._graph.constant(narrowed(values, self._format.activations))
