"""The tensors that an architecture uses, under the names that `transformers` gives them."""

import math
from collections.abc import Mapping

from smol_lsp.models.errors import SmolError
from smol_lsp.models.families import Architecture

Shapes = Mapping[str, tuple[int, ...]]

EMBEDDING = "model.embed_tokens.weight"
FINAL_NORM = "model.norm.weight"


def head_name(architecture: Architecture) -> str:
    return EMBEDDING if architecture.tied_embeddings else "lm_head.weight"


def decoder_name(stored: str) -> str:
    """Beside a vision tower, the decoder's tensors are one level down."""
    return stored.replace("model.language_model.", "model.")


def layer_products(a: Architecture, index: int) -> dict[str, tuple[dict[str, int], int, bool]]:
    """Each fused product of a layer: the outputs of its parts, its inputs, and whether it has a bias."""
    queries, keys = a.heads * a.head_size, a.kv_heads * a.head_size
    qkv = {"self_attn.q_proj": queries * (1 + a.gated_attention), "self_attn.k_proj": keys, "self_attn.v_proj": keys}
    gate_up, down = {"mlp.gate_proj": a.intermediate, "mlp.up_proj": a.intermediate}, "mlp.down_proj"
    if a.shared_mlp:
        gate_up, down = {"shared_mlp.input_linear": 2 * a.intermediate}, "shared_mlp.output_linear"
    return {
        "qkv": (qkv, a.hidden, a.qkv_bias),
        "output": ({"self_attn.o_proj": a.hidden}, queries, a.output_bias),
        "gate_up": (gate_up, a.hidden, a.mlp_bias),
        "down": ({down: a.hidden}, a.intermediate, a.mlp_bias),
    } | (a.recurrent[index].products(a.hidden) if index in a.recurrent else {})


def used_tensors(a: Architecture) -> Shapes:
    table = (a.vocabulary, a.hidden)
    layers = {
        f"model.layers.{index}.{name}": shape for index in range(a.layers) for name, shape in _layer(a, index).items()
    }
    return {EMBEDDING: table, **layers, FINAL_NORM: (a.hidden,), head_name(a): table}


def _layer(a: Architecture, index: int) -> Shapes:
    layer: dict[str, tuple[int, ...]] = {
        f"{norm}_layernorm.weight": (a.hidden,) for norm in ("input", "post_attention")
    }
    if index in a.recurrent:
        layer |= a.recurrent[index].other_tensors(a.hidden)
    elif a.query_key_norms:
        layer |= {f"self_attn.{norm}_norm.weight": (a.head_size,) for norm in "qk"}
    for parts, inputs, has_bias in layer_products(a, index).values():
        layer |= {f"{part}.weight": (outputs, inputs) for part, outputs in parts.items()}
        layer |= {f"{part}.bias": (outputs,) for part, outputs in parts.items() if has_bias}
    return layer


def parameter_count(architecture: Architecture) -> int:
    return sum(map(math.prod, used_tensors(architecture).values()))


def check_tensors(architecture: Architecture, found: Shapes) -> None:
    for name, shape in used_tensors(architecture).items():
        if name not in found:
            raise SmolError(f"The model's weights lack the tensor {name}. Fetch all of its files again.")
        if tuple(found[name]) != shape:
            raise SmolError(
                f"The tensor {name} has shape {tuple(found[name])}, but the model's config implies {shape}."
            )
