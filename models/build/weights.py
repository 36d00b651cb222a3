"""A checkpoint's tensors as the graph wants them: fused, with the family's multipliers folded in."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from smol_lsp.models.build.recurrent import DeltaNet
from smol_lsp.models.errors import DamagedFileError
from smol_lsp.models.families import Architecture
from smol_lsp.models.sources.checkpoint import Checkpoint, Floats
from smol_lsp.models.tensors import EMBEDDING, FINAL_NORM, check_tensors, head_name, layer_products

_ROWS_AT_A_TIME = 8192


@dataclass
class Linear:
    weight: Floats  # [outputs, inputs]
    bias: Floats | None = None
    # Inputs that it met in the latest forward pass. [tokens, inputs]
    samples: Floats | None = None

    def scale_outputs(self, factor: float, rows: slice = slice(None)) -> None:
        self.weight[rows] *= factor
        if self.bias is not None:
            self.bias[rows] *= factor


@dataclass
class Layer:
    attention_norm: Floats
    # Queries, keys and values, and then their result's gate, if it has one.
    qkv: Linear
    query_key_norms: tuple[Floats, Floats] | None
    # In place of attention.
    recurrent: DeltaNet | None
    output: Linear
    mlp_norm: Floats
    gate_up: Linear
    down: Linear


class ModelWeights:
    def __init__(self, checkpoint: Checkpoint, architecture: Architecture) -> None:
        check_tensors(architecture, checkpoint.shapes())
        self._checkpoint = checkpoint
        self.architecture = architecture

    def embedding(self) -> Iterator[Floats]:
        """Blocks of rows, without the family's multiplier, so that a tied head can share them."""
        return self._vocabulary_rows(EMBEDDING)

    def embedding_of(self, ids: list[int]) -> Floats:
        rows = {token: self._read(EMBEDDING, slice(token, token + 1)) for token in set(ids)}
        return np.concatenate([rows[token] for token in ids])

    def head(self) -> Iterator[Floats]:
        return self._vocabulary_rows(head_name(self.architecture))

    def final_norm(self) -> Floats:
        return self._gain(FINAL_NORM) / np.float32(self.architecture.logits_divisor)

    def layer(self, index: int) -> Layer:
        a, prefix = self.architecture, f"model.layers.{index}"

        def read(name: str) -> Floats:
            return self._read(f"{prefix}.{name}")

        def gain(name: str) -> Floats:
            return self._gain(f"{prefix}.{name}.weight")

        def fuse(parts: Collection[str], kind: str) -> Floats:
            tensors = [read(f"{part}.{kind}") for part in parts]
            if a.gated_attention and "self_attn.q_proj" in parts:
                # Each head's queries are stored with its gate.
                both, keys, values = tensors
                halves = both.reshape(a.heads, 2, a.head_size, -1)
                queries, gate = (halves[:, half].reshape(-1, *both.shape[1:]) for half in (0, 1))
                tensors = [queries, keys, values, gate]
            return np.concatenate(tensors)

        products = {
            name: Linear(fuse(parts, "weight"), fuse(parts, "bias") if has_bias else None)
            for name, (parts, _, has_bias) in layer_products(a, index).items()
        }
        recurrent = DeltaNet.read(a.recurrent[index], read, a.norm_epsilon) if index in a.recurrent else None
        norms = (gain("self_attn.q_norm"), gain("self_attn.k_norm")) if a.query_key_norms and not recurrent else None
        layer = Layer(
            attention_norm=gain("input_layernorm"),
            query_key_norms=norms,
            recurrent=recurrent,
            mlp_norm=gain("post_attention_layernorm"),
            **products,
        )
        layer.output.scale_outputs(a.residual_multiplier)
        layer.down.scale_outputs(a.residual_multiplier)
        return layer

    def _vocabulary_rows(self, name: str) -> Iterator[Floats]:
        total = self.architecture.vocabulary
        for start in range(0, total, _ROWS_AT_A_TIME):
            yield self._read(name, slice(start, min(start + _ROWS_AT_A_TIME, total)))

    def _gain(self, name: str) -> Floats:
        return self._read(name) + np.float32(self.architecture.gain_offset)

    def _read(self, name: str, rows: slice = slice(None)) -> Floats:
        tensor = self._checkpoint.tensor(name, rows)
        if not np.isfinite(tensor).all():
            raise DamagedFileError(f"The tensor {name} holds values that are not finite. Fetch the model again.")
        return tensor


def rotary_tables(architecture: Architecture, positions: int) -> tuple[Floats, Floats]:
    """The cosines and sines of rotary position embedding, each [positions, pairs of features]."""
    rope = architecture.rope
    angles = np.outer(np.arange(positions), rope.frequencies)
    return (np.cos(angles) * rope.magnitude).astype(np.float32), (np.sin(angles) * rope.magnitude).astype(np.float32)
