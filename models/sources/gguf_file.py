"""A GGUF file from llama.cpp or Ollama, read as a checkpoint."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from gguf import GGUFReader, dequantize

from smol_lsp.models.chat_template import ChatTemplate
from smol_lsp.models.errors import SmolError
from smol_lsp.models.sources import gguf_qwen35
from smol_lsp.models.sources.checkpoint import Floats
from smol_lsp.models.sources.gguf_tokenizer import tokenizer_definition
from smol_lsp.models.tensors import EMBEDDING, Shapes

_CONFIG_KEYS = {
    "block_count": "num_hidden_layers",
    "context_length": "max_position_embeddings",
    "embedding_length": "hidden_size",
    "feed_forward_length": "intermediate_size",
    "attention.head_count": "num_attention_heads",
    "attention.head_count_kv": "num_key_value_heads",
    "attention.key_length": "head_dim",
    "attention.layer_norm_rms_epsilon": "rms_norm_eps",
    "attention.causal": "is_causal",
    "attention.scale": "attention_multiplier",
    "attention.sliding_window": "sliding_window",
    "embedding_scale": "embedding_multiplier",
    "residual_scale": "residual_multiplier",
    "logit_scale": "logits_scaling",
    "expert_count": "num_local_experts",
    "rope.freq_base": "rope_theta",
}
_ROPE_KEYS = {
    "type": "rope_type",
    "factor": "factor",
    "original_context_length": "original_max_position_embeddings",
    "yarn_attn_factor": "attention_factor",
    "yarn_beta_fast": "beta_fast",
    "yarn_beta_slow": "beta_slow",
    "yarn_truncate": "truncate",
}
_NAME_PARTS = {
    "token_embd": "model.embed_tokens",
    "output_norm": "model.norm",
    "output": "lm_head",
    "blk": "model.layers",
    "attn_norm": "input_layernorm",
    "attn_q": "self_attn.q_proj",
    "attn_k": "self_attn.k_proj",
    "attn_v": "self_attn.v_proj",
    "attn_q_norm": "self_attn.q_norm",
    "attn_k_norm": "self_attn.k_norm",
    "attn_output": "self_attn.o_proj",
    "ffn_norm": "post_attention_layernorm",
    "post_attention_norm": "post_attention_layernorm",
    "ffn_gate": "mlp.gate_proj",
    "ffn_up": "mlp.up_proj",
    "ffn_down": "mlp.down_proj",
}
_ROPE_DIVISORS = "rope_freqs.weight"
# For these, llama.cpp's converter interleaves the two halves of each query and key head.
_INTERLEAVED = ("llama", "granite")


class GgufFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        with self._explained():
            self._reader = GGUFReader(path)
            self._family = self._lookup("general.architecture")
        if (self._lookup("split.count") or 1) > 1:
            raise SmolError(f"{path} is one part of a split GGUF. Join the parts with `llama-gguf-split --merge`.")
        self._tensors = {
            ".".join(_NAME_PARTS.get(part, part) for part in tensor.name.split(".")): tensor
            for tensor in self._reader.tensors
        }
        with self._explained():
            is_qwen35 = self._family == gguf_qwen35.FAMILY
            self._qwen35 = gguf_qwen35.Qwen35(self._setting, self._tensors) if is_qwen35 else None

    def shapes(self) -> Shapes:
        return {name: tuple(map(int, tensor.shape[::-1])) for name, tensor in self._tensors.items()}

    def config(self) -> dict[str, Any]:
        config = {name: self._setting(key) for key, name in _CONFIG_KEYS.items()}
        config = {name: value for name, value in config.items() if value is not None}
        config |= {
            "model_type": self._family,
            "vocab_size": self.shapes().get(EMBEDDING, (None,))[0],
            "tie_word_embeddings": "lm_head.weight" not in self._tensors,
            "attention_bias": "model.layers.0.self_attn.o_proj.bias" in self._tensors,
            "mlp_bias": "model.layers.0.mlp.up_proj.bias" in self._tensors,
            "use_sliding_window": bool(config.get("sliding_window")),
            "rope_scaling": self._rope_scaling(),
        }
        if self._qwen35:
            with self._explained():
                return config | self._qwen35.config()
        config["layer_types"] = [kind for kind in ("ssm", "shortconv") if any(kind in name for name in self._tensors)]
        if self._family == "granite" and self._setting("rope.scaling.finetuned") is False:
            config["position_embedding_type"] = "nope"
        return config

    def tokenizer(self) -> dict[str, Any]:
        with self._explained():
            return tokenizer_definition(self._lookup)

    def chat_template(self) -> ChatTemplate | None:
        if not isinstance(text := self._lookup("tokenizer.chat_template"), str):
            return None
        names = self._lookup("tokenizer.ggml.tokens")
        tokens = (self._lookup(f"tokenizer.ggml.{name}_token_id") for name in ("bos", "eos"))
        return ChatTemplate(text, *("" if token is None else names[token] for token in tokens))

    def tensor(self, name: str, rows: slice = slice(None)) -> Floats:
        tensor = self._tensors[name]
        try:
            values = np.array(dequantize(tensor.data[rows], tensor.tensor_type), np.float32)
        except NotImplementedError:
            raise SmolError(
                f"{self._path} holds tensors of type {tensor.tensor_type.name}, which can't be read. "
                "Take another quantisation of the model."
            ) from None
        if self._family in _INTERLEAVED and (".q_proj." in name or ".k_proj." in name):
            heads = self._setting("attention.head_count")
            if ".k_proj." in name:
                heads = self._setting("attention.head_count_kv") or heads
            return values.reshape(heads, -1, 2, *values.shape[1:]).swapaxes(1, 2).reshape(values.shape)
        return self._qwen35.restored(name, values) if self._qwen35 else values

    def _rope_scaling(self) -> dict[str, Any] | None:
        if _ROPE_DIVISORS in self._tensors:
            return {"rope_type": "listed", "divisors": self.tensor(_ROPE_DIVISORS).tolist()}
        scaling = {name: self._setting(f"rope.scaling.{key}") for key, name in _ROPE_KEYS.items()}
        return None if scaling["rope_type"] in (None, "none") else scaling

    def _setting(self, key: str) -> Any:
        value = self._lookup(f"{self._family}.{key}")
        # Some are listed for each layer.
        return value[0] if isinstance(value, list) and len(set(value)) == 1 else value

    def _lookup(self, key: str) -> Any:
        field = self._reader.get_field(key)
        return None if field is None else field.contents()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, IndexError, KeyError, TypeError, ArithmeticError) as error:
            raise SmolError(
                f"{self._path} is cut short or is not a GGUF file that can be read ({error}). Fetch it again."
            ) from error
