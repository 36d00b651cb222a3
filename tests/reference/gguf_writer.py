"""Tiny random GGUF files, laid out as llama.cpp's converter lays them out."""

import gguf
import numpy as np

from support.checkpoints import CONTROL_TOKENS, TINY_CONFIG, family_tensors, tiny_tokenizer

ARCHITECTURES = {name: architecture for architecture, name in gguf.MODEL_ARCH_NAMES.items()}


def write_gguf(path, splitter="gpt-2", extra=lambda writer: None, tensors=None, **changes):
    config = TINY_CONFIG | changes
    family, heads = config["model_type"], config["num_attention_heads"]
    head_size = config.get("head_dim") or config["hidden_size"] // heads
    writer = gguf.GGUFWriter(path, family)
    writer.add_block_count(config["num_hidden_layers"])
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
    add_vocabulary(writer, splitter, config["vocab_size"])
    names = gguf.get_tensor_name_map(ARCHITECTURES[family], config["num_hidden_layers"])
    for name, tensor in (tensors or family_tensors(config)).items():
        if family in ("llama", "granite") and ("q_proj" in name or "k_proj" in name):
            order = np.arange(len(tensor)).reshape(-1, 2, head_size // 2).transpose(0, 2, 1)
            tensor = tensor[order.ravel()]
        writer.add_tensor(names.get_name(name, (".weight", ".bias")), tensor)
    extra(writer)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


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
