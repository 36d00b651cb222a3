"""Undoes what llama.cpp's converter does to Qwen3.5."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gguf import ReaderTensor

from smol_lsp.models.delta_net import DeltaNetShape
from smol_lsp.models.sources.checkpoint import Floats

FAMILY = "qwen35"
_NAMES = {
    "attn_qkv.weight": "in_proj_qkv.weight",
    "attn_gate.weight": "in_proj_z.weight",
    "ssm_beta.weight": "in_proj_b.weight",
    "ssm_alpha.weight": "in_proj_a.weight",
    "ssm_conv1d.weight": "conv1d.weight",
    "ssm_a": "A_log",
    "ssm_dt.bias": "dt_bias",
    "ssm_norm.weight": "norm.weight",
    "ssm_out.weight": "out_proj.weight",
}


class Qwen35:
    def __init__(self, setting: Callable[[str], Any], tensors: dict[str, ReaderTensor]) -> None:
        """It renames `tensors`, and parts those that newer converters join."""
        self._setting = setting
        key_heads, key_size, value_heads, values, window = (
            int(setting(f"ssm.{key}"))
            for key in ("group_count", "state_size", "time_step_rank", "inner_size", "conv_kernel")
        )
        shape = self._shape = DeltaNetShape(key_heads, key_size, value_heads, values // value_heads, window)
        joined = {
            "attn_qkv_gate.weight": ("attn_qkv.weight", "attn_gate.weight", shape.channels),
            "ssm_beta_alpha.weight": ("ssm_beta.weight", "ssm_alpha.weight", value_heads),
        }
        for name, tensor in list(tensors.items()):
            *layer, own = name.split(".", 3)
            parts = {own: tensor}
            if own in joined:
                first, second, rows = joined[own]
                parts = {first: _rows(tensor, slice(rows)), second: _rows(tensor, slice(rows, None))}
            elif own == "ssm_conv1d.weight":
                parts[own] = tensor._replace(shape=np.insert(tensor.shape, 1, 1), data=tensor.data[:, None])
            if parts.keys() <= _NAMES.keys():
                del tensors[name]
                tensors |= {".".join([*layer, "linear_attn", _NAMES[each]]): part for each, part in parts.items()}
        self._tensors = tensors

    def config(self) -> dict[str, Any]:
        shape, setting = self._shape, self._setting
        # A multi-token head is stored as further layers.
        layers = setting("block_count") - (setting("nextn_predict_layers") or 0)
        is_recurrent = (f"model.layers.{index}.linear_attn.A_log" in self._tensors for index in range(layers))
        return {
            "model_type": "qwen3_5",
            "num_hidden_layers": layers,
            "layer_types": ["linear_attention" if each else "full_attention" for each in is_recurrent],
            "partial_rotary_factor": setting("rope.dimension_count") / setting("attention.key_length"),
            "linear_num_key_heads": shape.key_heads,
            "linear_key_head_dim": shape.key_size,
            "linear_num_value_heads": shape.value_heads,
            "linear_value_head_dim": shape.value_size,
            "linear_conv_kernel_dim": shape.window,
        }

    def restored(self, name: str, values: Floats) -> Floats:
        if name.endswith("norm.weight"):
            return values if ".linear_attn." in name else values - 1
        if ".linear_attn." not in name:
            return values
        if name.endswith("A_log"):
            values = np.log(-values)
        # The value heads that share a key head were moved apart. They come after any queries and keys.
        shape = self._shape
        heads = values.T if "out_proj" in name else values[-shape.values :]
        heads[:] = (
            heads.reshape(shape.value_heads // shape.key_heads, shape.key_heads, -1).swapaxes(0, 1).reshape(heads.shape)
        )
        return values


def _rows(tensor: ReaderTensor, rows: slice) -> ReaderTensor:
    data = tensor.data[rows]
    return tensor._replace(shape=np.array([tensor.shape[0], len(data)], np.uint32), data=data)
