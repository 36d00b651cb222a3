"""The forward pass in NumPy, a layer at a time, for what the builder must learn about a model."""

from collections import defaultdict

import numpy as np

from smol_lsp.models.build.parallel import in_parallel, slices
from smol_lsp.models.build.recurrent import sigmoid, silu
from smol_lsp.models.build.weights import Layer, Linear, ModelWeights, rotary_tables
from smol_lsp.models.sources.checkpoint import Floats

_TOKENS_A_THREAD = 256


class ForwardPass:
    def __init__(self, weights: ModelWeights, prompts: list[list[int]]) -> None:
        """The prompts are of one length."""
        self._weights, self._shape, self._length = weights, weights.architecture, len(prompts[0])
        self._cos, self._sin = rotary_tables(self._shape, self._length)
        embedded = weights.embedding_of([token for prompt in prompts for token in prompt])
        self._residual = embedded * np.float32(self._shape.embedding_multiplier)  # [tokens, hidden]
        # The largest magnitude so far in the "residual" stream, the MLP's "product" and "elsewhere".
        self.peaks: defaultdict[str, float] = defaultdict(float)

    def pass_through(self, layer: Layer) -> None:
        """Leaves each product's inputs in its `samples`."""
        x = self._watch("residual", self._residual)
        normed = self._norm(x, layer.attention_norm)
        packed = self._watch("elsewhere", _apply(layer.qkv, normed))
        mixed = [self._mix(normed[prompt], packed[prompt], layer) for prompt in slices(len(x), self._length)]
        x = self._watch("residual", x + _apply(layer.output, self._watch("elsewhere", np.concatenate(mixed))))
        gate, up = np.split(_apply(layer.gate_up, self._norm(x, layer.mlp_norm)), 2, axis=-1)
        self._watch("elsewhere", gate)
        product = self._watch("product", silu(gate) * self._watch("product", up))
        self._residual = self._watch("residual", x + self._watch("residual", _apply(layer.down, product)))

    def last_hidden(self) -> Floats:
        hidden: Floats = self._norm(self._residual[-1], self._weights.final_norm())
        return hidden

    def _mix(self, normed: Floats, packed: Floats, layer: Layer) -> Floats:
        if layer.recurrent:
            return layer.recurrent.apply(normed, packed)
        if not self._shape.gated_attention:
            return self._attend(packed, layer)
        packed, gate = np.split(packed, [-self._shape.heads * self._shape.head_size], axis=-1)
        return self._attend(packed, layer) * sigmoid(gate)

    def _attend(self, packed: Floats, layer: Layer) -> Floats:
        shape, tokens = self._shape, len(packed)
        heads = packed.reshape(tokens, -1, shape.head_size).swapaxes(0, 1)
        queries, keys, values = np.split(heads, [shape.heads, shape.heads + shape.kv_heads])
        if layer.query_key_norms:
            queries = self._norm(queries, layer.query_key_norms[0])
            keys = self._norm(keys, layer.query_key_norms[1])
        keys, values = (np.repeat(part, shape.heads // shape.kv_heads, axis=0) for part in (keys, values))
        scores = self._rotate(queries) @ self._rotate(keys).swapaxes(1, 2) * shape.attention_scale
        scores = np.where(np.tri(tokens, dtype=bool), scores, -np.inf)
        shares = np.exp(scores - scores.max(axis=-1, keepdims=True))
        attended: Floats = shares / shares.sum(axis=-1, keepdims=True) @ values
        return attended.swapaxes(0, 1).reshape(tokens, -1)

    def _rotate(self, x: Floats) -> Floats:
        cos, sin = self._cos, self._sin
        low, high, still = np.split(x, [cos.shape[1], 2 * cos.shape[1]], axis=-1)
        return np.concatenate([low * cos - high * sin, high * cos + low * sin, still], axis=-1)

    def _norm(self, x: Floats, gain: Floats) -> Floats:
        normed: Floats = x / np.sqrt((x * x).mean(axis=-1, keepdims=True) + self._shape.norm_epsilon) * gain
        return self._watch("elsewhere", normed)

    def _watch(self, place: str, values: Floats) -> Floats:
        self.peaks[place] = max(self.peaks[place], float(values.max()), -float(values.min()))
        return values


def _apply(linear: Linear, x: Floats) -> Floats:
    linear.samples = x
    parts = in_parallel(lambda tokens: x[tokens] @ linear.weight.T, slices(len(x), _TOKENS_A_THREAD))
    product: Floats = np.concatenate(parts)
    return product if linear.bias is None else product + linear.bias
