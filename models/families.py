"""A `config.json` becomes a frozen Architecture, or the reason why it can't. Families are data for the one builder."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from smol_lsp.models.delta_net import DeltaNetShape
from smol_lsp.models.errors import SmolError
from smol_lsp.models.rope import Rope, read_rope

_RECURRENT = re.compile("mamba|rwkv|recurrent|xlstm|linear_attention|conv|ssm|time_mix|wkv")
_EXPERT_KEYS = ("num_local_experts", "num_experts", "n_routed_experts", "moe_num_experts")
_ENCODER_TYPES = re.compile("bert|electra|mpnet|t5|bart")
_OTHER_TASKS = re.compile("For(MaskedLM|SequenceClassification|TokenClassification|QuestionAnswering)")
_DELTA_NET = "linear_attention"


@dataclass(frozen=True)
class Family:
    qkv_bias: bool = False
    query_key_norms: bool = False
    # Granite's hybrid class keeps gate and up in one tensor, under other names.
    shared_mlp: bool = False
    # Qwen3.5's ways: Gated DeltaNet in most layers, a gate on attention's result, and gains stored less 1.
    hybrid: bool = False
    # What `transformers` assumes where config.json is silent.
    defaults: Mapping[str, Any] = field(default_factory=dict)


FAMILIES = {
    "llama": Family(),
    "qwen2": Family(qkv_bias=True),
    "qwen3": Family(query_key_norms=True, defaults={"head_dim": 128}),
    "qwen3_5": Family(query_key_norms=True, hybrid=True, defaults={"head_dim": 256, "partial_rotary_factor": 0.25}),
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
    gated_attention: bool
    # What is added to each stored gain of a norm.
    gain_offset: float
    # By their indices, the layers that carry a state in place of attention.
    recurrent: Mapping[int, DeltaNetShape]

    @property
    def attention_layers(self) -> int:
        return self.layers - len(self.recurrent)

    @property
    def states(self) -> list[tuple[int, ...]]:
        return [state for layer in self.recurrent.values() for state in layer.states]


def decoder_config(config: Mapping[str, Any]) -> dict[str, Any]:
    """Beside a vision tower, the decoder's values are one level down. Alone, its type ends in `_text`."""
    merged = {**(config.get("text_config") or {}), **config}
    return merged | {"model_type": str(merged.get("model_type")).removesuffix("_text")}


def read_architecture(config: Mapping[str, Any]) -> Architecture:
    try:
        config = decoder_config(config)
        family = FAMILIES.get(config["model_type"])
        config = {**(family or Family()).defaults, **{k: value for k, value in config.items() if value is not None}}
        reason = _unsupported_kind(config, family)
        if family and not (reason := reason or _unsupported_feature(config)):
            return _architecture(config, family)
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        raise SmolError(f"The model's config.json has a missing or invalid value: {error}.") from error
    reason = reason or f"its type, {config.get('model_type')!r}, is not supported"
    raise SmolError(
        f"This model can't be used: {reason}. Choose a decoder of the Llama, Qwen2, Qwen3 or Qwen3.5 "
        "family, or a dense Granite; `smol-lsp models` lists some."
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
    attention_bias, layers = bool(config.get("attention_bias")), count("num_hidden_layers")
    recurrent = _delta_net_layers(config, layers) if family.hybrid else []
    return Architecture(
        model_type=config["model_type"],
        layers=layers,
        hidden=hidden,
        intermediate=count("shared_intermediate_size" if family.shared_mlp else "intermediate_size"),
        heads=heads,
        kv_heads=kv_heads,
        head_size=head_size,
        vocabulary=count("vocab_size"),
        max_positions=positions,
        norm_epsilon=float(config.get("rms_norm_eps", 1e-6)),
        rope=read_rope(config, head_size, may_be_partial=family.hybrid),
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
        gated_attention=family.hybrid,
        gain_offset=float(family.hybrid),
        recurrent={index: DeltaNetShape.read(count) for index in recurrent},
    )


def _delta_net_layers(config: Mapping[str, Any], layers: int) -> list[int]:
    if "layer_types" in config:
        found = [index for index in range(layers) if config["layer_types"][index] == _DELTA_NET]
    else:
        found = [index for index in range(layers) if (index + 1) % config.get("full_attention_interval", 4)]
    if len(found) == layers:
        raise ValueError("no layer has attention")
    return found


def _unsupported_kind(config: Mapping[str, Any], family: Family | None) -> str | None:
    """Holds for any model type, so that the reason is better than "unknown"."""
    model_type = config["model_type"]
    if any(config.get(key) for key in _EXPERT_KEYS):
        return "it is a mixture of experts"
    if layers := config.get("layer_types") or config.get("layers_block_type") or config.get("block_types"):
        kinds = {layer for layer in layers if _RECURRENT.search(layer)}
    else:
        kinds = {"mamba" for key in config if key.startswith(("mamba_", "ssm_")) and key != "mamba_ssm_dtype"}
        kinds = set(_RECURRENT.findall(model_type)) or kinds
    if kinds := kinds - ({_DELTA_NET} if family and family.hybrid else set()):
        return f"the recurrent layers of {model_type} ({', '.join(sorted(kinds))}) are not supported"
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
