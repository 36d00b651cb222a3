"""Tiny random GGUF files, laid out as llama.cpp's converter lays them out."""

import gguf
import numpy as np

from support.checkpoints import CONTROL_TOKENS, TINY_CONFIG, family_tensors, tiny_tokenizer

ARCHITECTURES = {name: architecture for architecture, name in gguf.MODEL_ARCH_NAMES.items()}


def write_gguf(path, splitter="gpt-2", extra=lambda writer: None, tensors=None, **changes):
    config = TINY_CONFIG | changes
    family, heads = config["model_type"], config["num_attention_heads"]
    head_size = config.get("head_dim") or config["hidden_size"] // heads
    tensors, blocks = tensors or family_tensors(config), config["num_hidden_layers"]
    if family == "qwen3_5_text":
        family, blocks, tensors = "qwen35", blocks + config.get("mtp_num_hidden_layers", 0), converted(tensors, config)
    writer = gguf.GGUFWriter(path, family)
    writer.add_block_count(blocks)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_key_length(head_size)
    writer.add_value_length(head_size)
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    if family == "granite":
        writer.add_attention_scale(config["attention_multiplier"])
        writer.add_embedding_scale(config["embedding_multiplier"])
        writer.add_residual_scale(config["residual_multiplier"])
        writer.add_logit_scale(config["logits_scaling"])
    if family == "qwen35":
        add_hybrid_settings(writer, config)
    add_vocabulary(writer, splitter, config["vocab_size"])
    names = gguf.get_tensor_name_map(ARCHITECTURES[family], config["num_hidden_layers"])
    for name, tensor in tensors.items():
        if family in ("llama", "granite") and ("q_proj" in name or "k_proj" in name):
            order = np.arange(len(tensor)).reshape(-1, 2, head_size // 2).transpose(0, 2, 1)
            tensor = tensor[order.ravel()]
        writer.add_tensor(names.get_name(name, (".weight", ".bias")) or name, tensor)
    extra(writer)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def add_hybrid_settings(writer, config):
    writer.add_ssm_conv_kernel(config["linear_conv_kernel_dim"])
    writer.add_ssm_state_size(config["linear_key_head_dim"])
    writer.add_ssm_group_count(config["linear_num_key_heads"])
    writer.add_ssm_time_step_rank(config["linear_num_value_heads"])
    writer.add_ssm_inner_size(config["linear_num_value_heads"] * config["linear_value_head_dim"])
    writer.add_full_attention_interval(config["layer_types"].index("full_attention") + 1)
    writer.add_rope_dimension_count(config["head_dim"] // 4)
    writer.add_rope_dimension_sections([3, 3, 2, 0])
    writer.add_nextn_predict_layers(config.get("mtp_num_hidden_layers", 0))


def converted(tensors, config):
    """With `joins` in the config, as newer converters write them."""
    heads, changed = config["linear_num_value_heads"], {}

    def tiled(rows):
        values = min(len(rows), heads * config["linear_value_head_dim"])
        order = np.arange(values).reshape(config["linear_num_key_heads"], -1, values // heads).swapaxes(0, 1).ravel()
        return np.concatenate([rows[:-values], rows[-values:][order]])

    for name, tensor in tensors.items():
        if "norm" in name:
            changed[name] = tensor + ("linear_attn" not in name)
        elif "out_proj" in name:
            changed[name] = np.ascontiguousarray(tiled(tensor.T).T)
        elif "linear_attn" in name:
            stored = -np.exp(tensor) if "A_log" in name else tensor.squeeze()
            changed[name.replace("dt_bias", "dt_proj.bias")] = tiled(stored)
        else:
            changed[name] = tensor
    for layer, kind in enumerate(config["layer_types"]):
        if kind == "linear_attention" and config.get("joins"):
            for name, parts in {"attn_qkv_gate": ("qkv", "z"), "ssm_beta_alpha": "ba"}.items():
                halves = [changed.pop(f"model.layers.{layer}.linear_attn.in_proj_{part}.weight") for part in parts]
                changed[f"blk.{layer}.{name}.weight"] = np.concatenate(halves)
    return {
        f"blk.{name.split('.')[2]}.post_attention_norm.weight" if "post_attention" in name else name: tensor
        for name, tensor in changed.items()
    }


def add_vocabulary(writer, splitter, size):
    model = tiny_tokenizer()["model"]
    tokens = dict.fromkeys(model["vocab"], gguf.TokenType.NORMAL) | dict.fromkeys(
        CONTROL_TOKENS, gguf.TokenType.CONTROL
    )
    tokens |= {f"[PAD{index}]": gguf.TokenType.UNUSED for index in range(len(tokens), size)}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(splitter)
    writer.add_token_list(list(tokens))
    writer.add_token_types(list(tokens.values()))
    writer.add_token_merges([" ".join(pair) for pair in model["merges"]])
    writer.add_bos_token_id(len(model["vocab"]))
    writer.add_eos_token_id(len(model["vocab"]))
