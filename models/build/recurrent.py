"""A recurrent layer, between its two large products: its weights, its NumPy pass and its part of the graph.

Its state and rates are float32 in every precision, as an error in them stays for all later tokens.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from onnx.helper import make_node

from smol_lsp.models.build.writer import MICROSOFT, GraphWriter, element_type
from smol_lsp.models.bundle import Shape
from smol_lsp.models.delta_net import DeltaNetShape
from smol_lsp.models.sources.checkpoint import Floats

# Added to the squared length of a query or a key.
_LENGTH_EPSILON = 1e-6
_END = 2**62


@dataclass
class DeltaNet:
    shape: DeltaNetShape
    # Reads the layer's normed input: how strongly each head writes, and then how fast it forgets. [2 * heads, hidden]
    rates: Floats
    taps: Floats  # [window, channels]
    decay_bias: Floats
    decay_scale: Floats
    gain: Floats
    epsilon: float

    @classmethod
    def read(cls, shape: DeltaNetShape, tensor: Callable[[str], Floats], epsilon: float) -> "DeltaNet":
        return cls(
            shape,
            rates=np.concatenate([tensor(f"linear_attn.in_proj_{part}.weight") for part in "ba"]),
            taps=tensor("linear_attn.conv1d.weight")[:, 0].T,
            decay_bias=tensor("linear_attn.dt_bias"),
            decay_scale=-np.exp(tensor("linear_attn.A_log")),
            gain=tensor("linear_attn.norm.weight"),
            epsilon=epsilon,
        )

    def apply(self, normed: Floats, packed: Floats) -> Floats:
        """One prompt, from an empty state. `packed` is [tokens, channels + values]."""
        shape, tokens = self.shape, len(packed)
        mixed, gate = np.split(packed, [shape.channels], axis=-1)
        padded = np.pad(mixed, ((shape.window - 1, 0), (0, 0)))
        mixed = silu(np.sum([tap * padded[start : start + tokens] for start, tap in enumerate(self.taps)], axis=0))
        both = mixed[:, : 2 * shape.keys].reshape(tokens, -1, shape.key_size)
        both = both / np.sqrt((both * both).sum(axis=-1, keepdims=True) + _LENGTH_EPSILON)
        queries, keys = (both[:, heads, None] for heads in self._shared_heads())
        values = mixed[:, 2 * shape.keys :].reshape(tokens, shape.value_heads, 1, -1)
        writing, forgetting = np.split(normed @ self.rates.T, 2, axis=-1)
        strengths = sigmoid(writing)[..., None, None]
        decays = np.exp(self.decay_scale * np.logaddexp(forgetting + self.decay_bias, 0))[..., None, None]
        memory, read = np.zeros(shape.states[1][1:], np.float32), np.empty_like(values)
        for token, key in enumerate(keys):
            memory *= decays[token]
            memory += key.swapaxes(1, 2) * (strengths[token] * (values[token] - key @ memory))
            read[token] = queries[token] @ memory * shape.key_size**-0.5
        read *= self.gain / np.sqrt((read * read).mean(axis=-1, keepdims=True) + self.epsilon)
        return read.reshape(tokens, -1) * silu(gate)

    def write(self, graph: GraphWriter, normed: str, packed: str, states: list[tuple[str, str]]) -> str:
        """`states` names each of the shape's states, before the pass and after it."""
        shape = self.shape
        mixed, gate = graph.split(packed, shape.channels, shape.values)
        both, values = graph.split(self._convolve(graph, mixed, *states[0]), 2 * shape.keys, shape.values)
        unit = np.full(shape.key_size, shape.key_size**-0.5, np.float32)
        both = _norm_each_head(graph, both, unit, _LENGTH_EPSILON / shape.key_size)
        queries, keys = (
            _joined(graph, graph.op("Gather", both, graph.integers(*heads), axis=2)) for heads in self._shared_heads()
        )
        rates = graph.op("MatMul", normed, graph.constant(self.rates.T))
        writing, forgetting = graph.split(rates, shape.value_heads, shape.value_heads)
        forgetting = graph.op("Softplus", graph.op("Add", forgetting, graph.constant(self.decay_bias)))
        decay = graph.op("Mul", forgetting, graph.constant(self.decay_scale))
        # `GatedDeltaNet` does most of this in one node, but takes six times as long on the CPU.
        read, _ = graph.node(
            "LinearAttention",
            [queries, keys, values, states[1][0], decay, graph.op("Sigmoid", writing)],
            [graph.name("read"), states[1][1]],
            q_num_heads=shape.value_heads,
            kv_num_heads=shape.value_heads,
            domain=MICROSOFT,
        )
        return graph.op("Mul", _joined(graph, _norm_each_head(graph, read, self.gain, self.epsilon)), graph.silu(gate))

    def _convolve(self, graph: GraphWriter, x: str, before: str, after: str) -> str:
        """`CausalConvWithState` takes two or three times as long on the CPU."""
        padded, kept = graph.op("Concat", before, x, axis=1), self.shape.window - 1

        def tokens(start: int, end: int) -> list[str]:
            return [padded, *map(graph.integers, (start, end or _END, 1))]

        graph.node("Slice", tokens(-kept, 0), [after])
        total = graph.op("Mul", x, graph.constant(self.taps[-1]))
        for start, tap in enumerate(self.taps[:-1]):
            earlier = graph.op("Slice", *tokens(start, start - kept))
            total = graph.op("Add", total, graph.op("Mul", earlier, graph.constant(tap)))
        return graph.silu(total)

    def _shared_heads(self) -> tuple[list[int], list[int]]:
        """Among the heads of queries and then keys, the two that each value head uses."""
        shape = self.shape
        heads = [head * shape.key_heads // shape.value_heads for head in range(shape.value_heads)]
        return heads, [shape.key_heads + head for head in heads]


def adapt_to_cuda(graph: GraphWriter, shape: Shape) -> None:
    """Changes a written graph, so that a padded pass leaves the states of its last real token.

    The new input `places` counts the pass's tokens. On CUDA, `GatedDeltaNet` makes a prefill three times as fast.
    """
    (_, kept, _), (_, heads, key_size, value_size), *_ = shape.states
    last = graph.op("Gather", "rows", graph.integers(-1))
    is_real = graph.op("LessOrEqual", graph.input("places", np.int32, [1, "tokens", 1]), last)
    mask = graph.op("Cast", is_real, to=element_type(np.float32))
    for node in graph.nodes("LinearAttention"):
        (*joined, before, decay, strength), (result, after) = node.input, node.output
        apart = (graph.op("Reshape", each, graph.integers(0, 0, heads, -1)) for each in joined)
        vectors = [graph.op("Cast", each, to=element_type(shape.activations)) for each in apart]
        # With both rates at zero, a token neither forgets nor writes.
        rates = [graph.op("Mul", rate, mask) for rate in (decay, strength)]
        read, _ = graph.node(
            "GatedDeltaNet", [*vectors, "", *rates, before], [graph.name("read"), after], domain=MICROSOFT
        )
        node.CopyFrom(make_node("Cast", [_joined(graph, read)], [result], node.name, to=element_type(np.float32)))
        # It keeps each head's memory transposed.
        graph.redeclare((before, after), np.float32, (1, heads, value_size, key_size))
    recent = graph.op("Add", last, graph.constant(np.arange(1, kept + 1, dtype=np.int32)))
    for node in graph.nodes("Slice"):
        if node.output[0].startswith("state."):
            node.CopyFrom(make_node("Gather", [node.input[0], recent], node.output, node.name, axis=1))


def sigmoid(x: Floats) -> Floats:
    result: Floats = (1 + np.tanh(x / 2)) / 2
    return result


def silu(x: Floats) -> Floats:
    return x * sigmoid(x)


def _norm_each_head(graph: GraphWriter, x: str, gain: Floats, epsilon: float) -> str:
    heads = graph.op("Reshape", x, graph.integers(0, 0, -1, len(gain)))
    return graph.rms_norm(heads, graph.constant(gain), epsilon)


def _joined(graph: GraphWriter, heads: str) -> str:
    return graph.op("Reshape", heads, graph.integers(0, 0, -1))
