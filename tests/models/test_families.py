import json

import pytest

from smol_lsp.models.errors import SmolError
from smol_lsp.models.families import read_architecture
from support.checkpoints import HYBRID_CONFIG, TINY_CONFIG, put_beside_a_vision_tower, write_family_checkpoint
from support.hub import REPOSITORY

HYBRID = TINY_CONFIG | HYBRID_CONFIG
GRANITE_4 = TINY_CONFIG | {"model_type": "granitemoehybrid", "mamba_d_state": 16, "shared_intermediate_size": 128}


@pytest.mark.parametrize(
    ("config", "reason"),
    [
        ({"model_type": "mamba2", "state_size": 16}, r"recurrent layers of mamba2 \(mamba\) are not"),
        ({"model_type": "rwkv", "attention_hidden_size": 768}, "recurrent layers of rwkv"),
        (GRANITE_4, r"granitemoehybrid \(mamba\)"),
        (GRANITE_4 | {"layer_types": ["mamba", "attention"]}, r"granitemoehybrid \(mamba\)"),
        ({"model_type": "qwen3_next", "layer_types": ["linear_attention"]}, r"qwen3_next \(linear_attention\)"),
        ({"model_type": "lfm2", "layer_types": ["conv", "full_attention"]}, r"lfm2 \(conv\)"),
        ({"model_type": "jamba", "mamba_d_state": 16, "attn_layer_period": 8}, r"jamba \(mamba\)"),
        ({"model_type": "qwen3_5_moe", "text_config": HYBRID | {"num_experts": 256}}, "mixture of experts"),
        (HYBRID | {"layer_types": ["mamba", "full_attention"]}, r"qwen3_5 \(mamba\)"),
        (HYBRID | {"layer_types": ["linear_attention"] * 3}, "no layer has attention"),
        (HYBRID | {"layer_types": ["full_attention"]}, "invalid value"),
        (HYBRID | {"linear_num_key_heads": 4}, "doesn't divide"),
        ({"model_type": "mixtral", "num_local_experts": 8}, "mixture of experts"),
        ({"model_type": "qwen3_moe", "num_experts": 128}, "mixture of experts"),
        (GRANITE_4 | {"layer_types": ["attention"], "num_local_experts": 4}, "mixture of experts"),
        ({"model_type": "bert"}, "is an encoder"),
        ({"model_type": "whisper", "is_encoder_decoder": True}, "is an encoder"),
        (TINY_CONFIG | {"architectures": ["LlamaForSequenceClassification"]}, "classifies"),
        ({"model_type": "gpt2"}, "its type, 'gpt2', is not supported"),
        (GRANITE_4 | {"layer_types": ["attention"]}, "rotary"),
        (TINY_CONFIG | {"hidden_act": "gelu"}, "activation is 'gelu'"),
        (TINY_CONFIG | {"quantization_config": {"quant_method": "awq"}}, "already quantised"),
        (TINY_CONFIG | {"rope_scaling": {"rope_type": "longrope"}}, "RoPE scaling, 'longrope'"),
        (TINY_CONFIG | {"partial_rotary_factor": 0.5}, "only a part of each head"),
        (TINY_CONFIG | {"head_dim": 24}, "multiple of 16"),
        (TINY_CONFIG | {"rope_scaling": {"rope_type": "linear"}}, "invalid value: 'factor'"),
        (TINY_CONFIG | {"hidden_size": None}, "invalid value: 'hidden_size'"),
        (TINY_CONFIG | {"num_hidden_layers": -1}, "num_hidden_layers is -1"),
        (TINY_CONFIG | {"num_key_value_heads": 3}, "doesn't divide"),
    ],
)
def test_each_refusal_gives_its_reason(config, reason):
    with pytest.raises(SmolError, match=reason):
        read_architecture(config)


def test_a_sliding_window_bounds_the_context_only_when_it_is_used():
    config = TINY_CONFIG | {"model_type": "qwen2", "sliding_window": 1024}
    assert read_architecture(config).max_positions == 2048
    assert read_architecture(config | {"use_sliding_window": True}).max_positions == 1024


def test_a_refused_model_costs_only_its_config(program, hub):
    (hub.folder / "config.json").write_text(json.dumps({"model_type": "mixtral", "num_local_experts": 8}))
    assert "mixture of experts" in program.fails("pull", REPOSITORY)
    assert hub.steps[-1] == "get config.json" and not any("safetensors" in step for step in hub.steps)


def test_without_a_list_every_fourth_layer_has_attention():
    config = HYBRID | {"layer_types": None, "num_hidden_layers": 8, "mamba_ssm_dtype": "float32"}
    assert list(read_architecture(config).recurrent) == [0, 1, 2, 4, 5, 6]


def test_a_shard_with_only_a_vision_tower_and_a_multi_token_head_is_not_fetched(program, hub):
    put_beside_a_vision_tower(write_family_checkpoint(hub.folder, **HYBRID_CONFIG))
    program.succeeds("pull", REPOSITORY)
    assert [step for step in hub.steps if step.startswith("get model-")] == [
        f"get model-0000{number}-of-00004.safetensors" for number in (1, 2, 3)
    ]
    assert not any("00004-of" in step for step in hub.steps)
