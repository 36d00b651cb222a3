"""Tiny random checkpoints, which go through the real builder."""

import json
from importlib.resources import files

import numpy as np
from safetensors.numpy import load_file, save_file
from tokenizers import Tokenizer

CONTROL_TOKENS = ["<|endoftext|>", "<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>", "<|file_sep|>"]
WORDS = [" return", " value", " values", "def", " in", " for", "    ", "   ", "):", " =", "self", "total", "\n\n", "é"]
TINY_CONFIG = {
    "model_type": "llama",
    "hidden_act": "silu",
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "num_hidden_layers": 2,
    "max_position_embeddings": 2048,
    "rms_norm_eps": 1e-5,
    "rope_theta": 10000.0,
    "tie_word_embeddings": False,
    "vocab_size": 320,
}


def tiny_tokenizer():
    hidden = [byte for byte in range(256) if byte <= 32 or 127 <= byte <= 160 or byte == 173]
    letters = [chr(256 + hidden.index(byte)) if byte in hidden else chr(byte) for byte in range(256)]
    vocabulary, merges = dict(zip(letters, range(256), strict=True)), []
    for word in WORDS:
        spelled = "".join(letters[byte] for byte in word.encode())
        for end in range(2, len(spelled) + 1):
            if spelled[:end] not in vocabulary:
                vocabulary[spelled[:end]] = len(vocabulary)
                merges.append([spelled[: end - 1], spelled[end - 1]])
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
    flags = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False}
    return {
        "version": "1.0",
        "added_tokens": [
            # As in real models, the fill-in-the-middle markers are not flagged as special.
            {"id": len(vocabulary) + index, "content": token, "special": index == 0, **flags}
            for index, token in enumerate(CONTROL_TOKENS)
        ],
        "normalizer": None,
        "pre_tokenizer": byte_level,
        "post_processor": None,
        "decoder": byte_level,
        "model": {"type": "BPE", "vocab": vocabulary, "merges": merges},
    }


def tiny_tensors(config, seed=0):
    random = np.random.RandomState(seed)
    hidden, inner, vocabulary = config["hidden_size"], config["intermediate_size"], config["vocab_size"]
    head = config.get("head_dim") or hidden // config["num_attention_heads"]
    queries, keys = head * config["num_attention_heads"], head * config["num_key_value_heads"]

    def matrix(outputs, inputs, spread=1.0):
        return (random.standard_normal((outputs, inputs)) * spread / np.sqrt(inputs)).astype(np.float32)

    def gain(size):
        return (1 + 0.2 * random.standard_normal(size)).astype(np.float32)

    tensors = {"model.embed_tokens.weight": matrix(vocabulary, hidden, 4), "model.norm.weight": gain(hidden)}
    if not config["tie_word_embeddings"]:
        # Only printable ASCII and line ends are likely, so that answers look like lines of text.
        tensors["lm_head.weight"] = matrix(vocabulary, hidden, 3)
        tensors["lm_head.weight"][[token for token in range(vocabulary) if not (32 <= token < 127 or token == 10)]] *= (
            0.1
        )
    products = {
        "self_attn.q_proj": (queries, hidden),
        "self_attn.k_proj": (keys, hidden),
        "self_attn.v_proj": (keys, hidden),
        "self_attn.o_proj": (hidden, queries),
        "mlp.gate_proj": (inner, hidden),
        "mlp.up_proj": (inner, hidden),
        "mlp.down_proj": (hidden, inner),
    }
    for layer in range(config["num_hidden_layers"]):
        prefix = f"model.layers.{layer}"
        tensors |= {f"{prefix}.{name}.weight": matrix(*shape) for name, shape in products.items()}
        tensors |= {f"{prefix}.{name}.weight": gain(hidden) for name in ("input_layernorm", "post_attention_layernorm")}
    return tensors


def write_checkpoint(folder, tensors=None, **changes):
    config = TINY_CONFIG | changes
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "tokenizer.json").write_text(json.dumps(tiny_tokenizer()))
    save_file(tensors or tiny_tensors(config), folder / "model.safetensors")
    return folder


BIGRAM_CONFIG = {"hidden_size": 384, "num_hidden_layers": 1}


def bigram_tensors(spoilt=None, scale=1):
    """A model that knows which token follows which in some code. Once it has seen `spoilt`, it writes noise."""
    config = TINY_CONFIG | BIGRAM_CONFIG
    hidden, size = config["hidden_size"], config["vocab_size"]
    tokenizer = Tokenizer.from_str(json.dumps(tiny_tokenizer())).compile()
    tokens = tokenizer.encode(files("smol_lsp.inference.loading").joinpath("calibration_sample.toml").read_text()).ids
    counts = np.full((size, size), 0.01)
    np.add.at(counts, (tokens[1:], tokens[:-1]), 1)
    tensors = {name: np.full_like(each, "norm" in name) for name, each in tiny_tensors(config).items()}
    tensors["model.embed_tokens.weight"][:, :size] = np.eye(size)
    tensors["lm_head.weight"][:, :size] = scale * np.log(counts / counts.sum(axis=0)) / np.sqrt(hidden)
    if spoilt:
        # Attention is even, so every later token gets a share of this one, in a dimension that no token has.
        tensors["model.layers.0.self_attn.v_proj.weight"][0, tokenizer.get_vocab()[spoilt]] = 1
        tensors["model.layers.0.self_attn.o_proj.weight"][-1, 0] = 100
        tensors["lm_head.weight"][:, -1] = np.random.RandomState(0).standard_normal(size) / 8
    return tensors


def family_tensors(config):
    """`tiny_tensors`, with what the config's family adds or names differently."""
    tensors, random = tiny_tensors(config), np.random.RandomState(1)
    biased = ["q_proj", "k_proj", "v_proj"] * (config["model_type"] == "qwen2")
    biased += ["q_proj", "k_proj", "v_proj", "o_proj"] * bool(config.get("attention_bias"))
    biased += ["gate_proj", "up_proj", "down_proj"] * bool(config.get("mlp_bias"))
    for name, weight in list(tensors.items()):
        stem, part = name.removesuffix(".weight"), name.split(".")[-2]
        if part in biased:
            tensors[f"{stem}.bias"] = (0.3 * random.standard_normal(len(weight))).astype(np.float32)
        if config["model_type"] == "qwen3" and part in ("q_proj", "k_proj"):
            gain = 1 + 0.3 * random.standard_normal(config["head_dim"])
            tensors[name.replace("_proj", "_norm")] = gain.astype(np.float32)
    if config["model_type"] == "qwen3_5_text":
        _make_hybrid(tensors, config, random)
    if config["model_type"] == "granitemoehybrid":
        for layer in range(config["num_hidden_layers"]):
            gate, up, down = (tensors.pop(f"model.layers.{layer}.mlp.{p}_proj.weight") for p in ("gate", "up", "down"))
            tensors[f"model.layers.{layer}.shared_mlp.input_linear.weight"] = np.concatenate([gate, up])
            tensors[f"model.layers.{layer}.shared_mlp.output_linear.weight"] = down
    return tensors


HYBRID_CONFIG = {
    "model_type": "qwen3_5_text",
    "num_hidden_layers": 3,
    "layer_types": ["linear_attention", "full_attention", "linear_attention"],
    "head_dim": 64,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 6,
    "linear_key_head_dim": 16,
    "linear_value_head_dim": 32,
    "linear_conv_kernel_dim": 4,
}


def _make_hybrid(tensors, config, random):
    hidden, head, heads = config["hidden_size"], config["head_dim"], config["linear_num_value_heads"]
    values = heads * config["linear_value_head_dim"]
    channels = 2 * config["linear_num_key_heads"] * config["linear_key_head_dim"] + values

    def noise(*shape):
        return (random.standard_normal(shape) / np.sqrt(shape[-1])).astype(np.float32)

    for name in [name for name in tensors if "norm" in name]:
        tensors[name] -= 1
    for layer, kind in enumerate(config["layer_types"]):
        prefix = f"model.layers.{layer}"
        added = {
            "self_attn.q_proj.weight": noise(2 * head * config["num_attention_heads"], hidden),
            "self_attn.q_norm.weight": 2 * noise(head),
            "self_attn.k_norm.weight": 2 * noise(head),
        }
        if kind == "linear_attention":
            for part in "qkvo":
                del tensors[f"{prefix}.self_attn.{part}_proj.weight"]
            outputs = {"qkv": channels, "z": values, "a": heads, "b": heads}
            added = {f"linear_attn.in_proj_{part}.weight": noise(size, hidden) for part, size in outputs.items()} | {
                "linear_attn.conv1d.weight": noise(channels, 1, config["linear_conv_kernel_dim"]),
                "linear_attn.A_log": noise(heads),
                # From heads that forget at once to heads that remember thousands of tokens.
                "linear_attn.dt_bias": np.linspace(-9, 1, heads, dtype=np.float32),
                "linear_attn.norm.weight": 1 + noise(config["linear_value_head_dim"]),
                # It then adds about as much as attention does, whose average of many values is small.
                "linear_attn.out_proj.weight": 0.4 * noise(hidden, values),
            }
        tensors |= {f"{prefix}.{name}": tensor for name, tensor in added.items()}


def put_beside_a_vision_tower(folder):
    """As Qwen3.5 is published, but with the tower and the multi-token head in the last shard alone."""
    text = json.loads((folder / "config.json").read_text()) | {"mtp_num_hidden_layers": 1, "mamba_ssm_dtype": "float32"}
    (folder / "config.json").write_text(json.dumps({"model_type": "qwen3_5", "text_config": text, "vision_config": {}}))
    tensors = load_file(folder / "model.safetensors")
    moved = {name.replace("model.", "model.language_model."): tensor for name, tensor in tensors.items()}
    save_file(moved, folder / "model.safetensors")
    unread = np.full(4, np.nan, np.float32)
    return split_into_shards(folder, unused={"model.visual.merger.norm.weight": unread, "mtp.norm.weight": unread})


def write_family_checkpoint(folder, **changes):
    return write_checkpoint(folder, family_tensors(TINY_CONFIG | changes), **changes)


def split_into_shards(folder, unused=None):
    """Three shards, and a fourth that holds only the `unused` tensors."""
    tensors = load_file(folder / "model.safetensors")
    (folder / "model.safetensors").unlink()
    shards = [dict(sorted(tensors.items())[start::3]) for start in range(3)] + ([unused] if unused else [])
    names = {}
    for number, shard in enumerate(shards, 1):
        name = f"model-{number:05}-of-{len(shards):05}.safetensors"
        save_file(shard, folder / name)
        names |= dict.fromkeys(shard, name)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"metadata": {}, "weight_map": names}))
    return folder
