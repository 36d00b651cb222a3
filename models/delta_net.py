"""The sizes of a Gated DeltaNet layer, which carries a state forward in place of attention."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class DeltaNetShape:
    key_heads: int
    key_size: int
    value_heads: int
    value_size: int
    # How many tokens its convolution sees.
    window: int

    @classmethod
    def read(cls, count: Callable[[str, int], int]) -> "DeltaNetShape":
        """`count` gives a value of config.json, or else this default."""
        shape = cls(
            count("linear_num_key_heads", 16),
            count("linear_key_head_dim", 128),
            count("linear_num_value_heads", 32),
            count("linear_value_head_dim", 128),
            count("linear_conv_kernel_dim", 4),
        )
        if shape.value_heads % shape.key_heads:
            raise ValueError(f"linear_num_key_heads is {shape.key_heads}, which doesn't divide {shape.value_heads}")
        return shape

    @property
    def keys(self) -> int:
        return self.key_heads * self.key_size

    @property
    def values(self) -> int:
        return self.value_heads * self.value_size

    @property
    def channels(self) -> int:
        """Queries, keys and values."""
        return 2 * self.keys + self.values

    @property
    def states(self) -> tuple[tuple[int, ...], ...]:
        """What it carries: the convolution's last inputs, and each head's memory."""
        return (1, self.window - 1, self.channels), (1, self.value_heads, self.key_size, self.value_size)

    def products(self, hidden: int) -> dict[str, tuple[dict[str, int], int, bool]]:
        """As `tensors.layer_products` gives them."""
        return {
            "qkv": ({"linear_attn.in_proj_qkv": self.channels, "linear_attn.in_proj_z": self.values}, hidden, False),
            "output": ({"linear_attn.out_proj": hidden}, self.values, False),
        }

    def other_tensors(self, hidden: int) -> dict[str, tuple[int, ...]]:
        return {
            "linear_attn.in_proj_b.weight": (self.value_heads, hidden),
            "linear_attn.in_proj_a.weight": (self.value_heads, hidden),
            "linear_attn.conv1d.weight": (self.channels, 1, self.window),
            "linear_attn.A_log": (self.value_heads,),
            "linear_attn.dt_bias": (self.value_heads,),
            "linear_attn.norm.weight": (self.value_size,),
        }
