"""The inputs that `record.py` gives to other people's code, and that the tests give to ours."""

from pathlib import Path

from support.checkpoints import HYBRID_CONFIG

RECORDED = Path(__file__).parent / "recorded"

_GRANITE = {"attention_multiplier": 0.1, "embedding_multiplier": 3, "residual_multiplier": 0.4, "logits_scaling": 2}
_STRETCHED = {"factor": 8.0, "original_max_position_embeddings": 256}
# Changes to the tiny config.
FAMILIES = {
    "llama": {},
    "llama-tied": {"tie_word_embeddings": True, "num_key_value_heads": 4},
    "llama-biases": {"attention_bias": True, "mlp_bias": True},
    "llama-linear": {"rope_scaling": {"type": "linear", "factor": 4.0}},
    "llama-dynamic": {"rope_scaling": {"rope_type": "dynamic", "factor": 4.0}},
    "llama-llama3": {
        "rope_scaling": {"rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 4.0, **_STRETCHED}
    },
    "qwen2": {"model_type": "qwen2", "rope_theta": 1e6, "sliding_window": 8, "use_sliding_window": False},
    "qwen2-sliding": {"model_type": "qwen2", "sliding_window": 96, "use_sliding_window": True, "max_window_layers": 1},
    "qwen2-yarn": {"model_type": "qwen2", "rope_scaling": {"type": "yarn", **_STRETCHED}},
    "qwen3": {"model_type": "qwen3", "head_dim": 32},
    "qwen3-yarn": {
        "model_type": "qwen3",
        "head_dim": 32,
        "rope_parameters": {
            "rope_type": "yarn",
            "rope_theta": 5e4,
            "beta_fast": 16,
            "truncate": False,
            "mscale": 1.5,
            "mscale_all_dim": 0.5,
            **_STRETCHED,
        },
    },
    "qwen3.5": HYBRID_CONFIG,
    "granite": {"model_type": "granite", "tie_word_embeddings": True, **_GRANITE},
    "granite-4": {
        "model_type": "granitemoehybrid",
        "layer_types": ["attention", "attention"],
        "position_embedding_type": "rope",
        "num_local_experts": 0,
        "num_experts_per_tok": 0,
        "shared_intermediate_size": 128,
        **_GRANITE,
    },
}
TINY_IDS = [(index * index * 7 + index * 31) % 300 for index in range(96)]
TINY_ROWS = 2
LONG_IDS = [(index * index * 7 + index * 31 + index // 97) % 300 for index in range(2000)]

REAL_MODELS = ("granite-4.0-350m", "SmolLM2-135M-Instruct")
REAL_PROMPT = (
    "<|fim_prefix|><|fim_suffix|>\n    return total\n<|fim_middle|>def mean(values):\n    total = sum(values) / "
)
# Of each row of a real model's logits, one in this many is kept.
LOGIT_STRIDE = 499

CHAT = [
    {"role": "system", "content": "Answer briefly."},
    {"role": "user", "content": " What is 2 + 2?\n"},
    {"role": "assistant", "content": "4, naturally 🙂"},
    {"role": "user", "content": "Name three colours."},
]
CHAT_TOKENS = 24
# What the templates of Llama, Gemma and Mistral use, and the two real ones don't.
CHAT_TEMPLATE = """{{ bos_token }}
{% for message in messages %}
    {% if message.role == 'system' %}{% continue %}{% endif %}
    {% if message.role == 'tool' %}{{ raise_exception('No tools.') }}{% endif %}
<|file_sep|>{{ message.role | tojson }} {{ message.content | trim | tojson }}{{ eos_token }}
{% endfor %}
{% if add_generation_prompt %}<|file_sep|>{% endif %}"""

TEXTS = [
    "def area(width, height):\n    return width * height\n",
    " leading space",
    "trailing spaces   ",
    "\n\n\n",
    "\tif x:\n\t\tpass\r\n\x0c  \t \n",
    " " * 37 + "deep",
    "x = 1234567 + 0.5e-10 - 0xFF",
    "I'll say it's DON'T",
    "naïve café, cafe\u0301",
    "变量 = '你好，世界'  # こんにちは",  # noqa: RUF001
    "привет مرحبا नमस्ते ٣٤",
    "🙂 👩\u200d👩\u200d👧 \U0001d518",
    "no\u00a0break\u2003wide\u2028line\ufeff",
    "nul\x00 escape\x1b[0m",
    "<|endoftext|>",
    "a<|end_of_text|>b <|im_start|>user<|im_end|>",
    "<|fim_prefix|>x<|fim_suffix|>y<|fim_middle|>",
    "<file_sep><|file_sep|> <s></s><unk> <0x41>",
    "<tool_call><think>",
]
