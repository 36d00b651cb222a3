"""A `config.json` becomes a frozen Architecture, or the reason why it can't. Families are data for the one builder."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from smol_lsp.models.errors import SmolError
from smol_lsp.models.rope import Rope, read_rope

_RECURRENT = re.compile("mamba|rwkv|recurrent|xlstm|linear_attention|conv|ssm|time_mix|wkv")
_ATTENTION_KEYS = ("attn_layer_indices", "attn_layer_idx", "attn_layer_period", "num_attention_heads")
_EXPERT_KEYS = ("num_local_experts", "num_experts", "n_routed_experts", "moe_num_experts")
_ENCODER_TYPES = re.compile("bert|electra|mpnet|t5|bart")
_OTHER_TASKS = re.compile("For(MaskedLM|SequenceClassification|TokenClassification|QuestionAnswering)")
_NO_ROLLBACK = "whose state can't be rolled back when you edit"


@dataclass(frozen=True)
class Family:
    qkv_bias: bool = False
    query_key_norms: bool = False
    # Granite's hybrid class keeps gate and up in one tensor, under other names.
    shared_mlp: bool = False
    # What `transformers` assumes where config.json is silent.
    defaults: Mapping[str, Any] = field(default_factory=dict)


FAMILIES = {
    "llama": Family(),
    "qwen2": Family(qkv_bias=True),
    "qwen3": Family(query_key_norms=True, defaults={"head_dim": 128}),
    "granite": Family(defaults={"attention_multiplier": 1}),
    "granitemoehybrid": Family(
        shared_mlp=True,
        defaults={"attention_multiplier": 1, "layer_types": ["mamba"], "position_embedding_type": "nope"},
    ),
}


@dataclass(frozen=True)
class Architecture:
    model_type: str
    layers: int
    hidden: int
    intermediate: int
    heads: int
    kv_heads: int
    head_size: int
    vocabulary: int
    max_positions: int
    norm_epsilon: float
    rope: Rope
    tied_embeddings: bool
    qkv_bias: bool
    output_bias: bool
    mlp_bias: bool
    query_key_norms: bool
    shared_mlp: bool
    attention_scale: float
    embedding_multiplier: float
    residual_multiplier: float
    logits_divisor: float


def read_architecture(config: Mapping[str, Any]) -> Architecture:
    try:
        family = FAMILIES.get(config.get("model_type", ""))
        config = {**(family or Family()).defaults, **{k: value for k, value in config.items() if value is not None}}
        reason = _unsupported_kind(config)
        if family and not (reason := reason or _unsupported_feature(config)):
            return _architecture(config, family)
    except (KeyError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        raise SmolError(f"The model's config.json has a missing or invalid value: {error}.") from error
    reason = reason or f"its type, {config.get('model_type')!r}, is not supported"
    raise SmolError(
        f"This model can't be used: {reason}. Choose a dense decoder of the Llama, Qwen2, Qwen3 "
        "or Granite family; `smol-lsp models` lists some."
    )


def _architecture(config: Mapping[str, Any], family: Family) -> Architecture:
    def count(key: str, default: int | None = None) -> int:
        value = config[key] if default is None else config.get(key, default)
        if not isinstance(value, int) or value < 1:
            raise ValueError(f"{key} is {value!r}")
        return value

    hidden, heads = count("hidden_size"), count("num_attention_heads")
    head_size, kv_heads = count("head_dim", hidden // heads), count("num_key_value_heads", heads)
    if heads % kv_heads:
        raise ValueError(f"num_key_value_heads is {kv_heads}, which doesn't divide {heads} heads")
    if head_size % 16:
        raise SmolError(f"This model can't be used: its head size, {head_size}, is not a multiple of 16.")
    positions = count("max_position_embeddings")
    if config.get("use_sliding_window"):
        # Up to the window's length, sliding attention is full attention.
        positions = min(positions, count("sliding_window", 4096))
    attention_bias = bool(config.get("attention_bias"))
    return Architecture(
        model_type=config["model_type"],
        layers=count("num_hidden_layers"),
        hidden=hidden,
        intermediate=count("shared_intermediate_size" if family.shared_mlp else "intermediate_size"),
        heads=heads,
        kv_heads=kv_heads,
        head_size=head_size,
        vocabulary=count("vocab_size"),
        max_positions=positions,
        norm_epsilon=float(config.get("rms_norm_eps", 1e-6)),
        rope=read_rope(config, head_size),
        tied_embeddings=bool(config.get("tie_word_embeddings")),
        qkv_bias=family.qkv_bias or attention_bias,
        output_bias=attention_bias and not family.qkv_bias,
        mlp_bias=bool(config.get("mlp_bias")),
        query_key_norms=family.query_key_norms,
        shared_mlp=family.shared_mlp,
        attention_scale=float(config.get("attention_multiplier", head_size**-0.5)),
        embedding_multiplier=float(config.get("embedding_multiplier", 1)),
        residual_multiplier=float(config.get("residual_multiplier", 1)),
        logits_divisor=float(config.get("logits_scaling", 1)),
    )


def _unsupported_kind(config: Mapping[str, Any]) -> str | None:
    """Holds for any model type, so that the reason is better than "unknown"."""
    model_type = str(config.get("model_type"))
    layers = config.get("layer_types") or config.get("layers_block_type") or config.get("block_types")
    if layers:
        recurrent = [bool(_RECURRENT.search(layer)) for layer in layers]
        has_state, has_attention = any(recurrent), not all(recurrent)
    else:
        has_state = bool(_RECURRENT.search(model_type)) or any(key.startswith(("mamba_", "ssm_")) for key in config)
        has_attention = "rwkv" not in model_type and any(config.get(key) for key in _ATTENTION_KEYS)
    if has_state and has_attention:
        return f"it is a hybrid of attention and recurrent layers, {_NO_ROLLBACK}"
    if has_state:
        return f"it is a recurrent model, {_NO_ROLLBACK}"
    if any(config.get(key) for key in _EXPERT_KEYS):
        return "it is a mixture of experts"
    if config.get("is_encoder_decoder") or _ENCODER_TYPES.search(model_type) or config.get("is_causal") is False:
        return "it is an encoder or encoder-decoder model, which doesn't continue text"
    if any(_OTHER_TASKS.search(name) for name in config.get("architectures") or ()):
        return "it classifies or encodes text, and doesn't continue it"
    return None


def _unsupported_feature(config: Mapping[str, Any]) -> str | None:
    """Holds for a model of a known family."""
    if (activation := config.get("hidden_act", "silu")) not in ("silu", "swish"):
        return f"its activation is {activation!r}, and only SiLU is supported"
    if config.get("position_embedding_type", "rope") != "rope":
        return "it doesn't use rotary position embedding"
    if config.get("quantization_config") or config.get("quantization"):
        return "its safetensors are already quantised, so take the original model or a GGUF file"
    return None
