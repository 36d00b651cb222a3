"""The frequencies of rotary position embedding, under each kind of scaling."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from smol_lsp.models.errors import SmolError

Settings = Mapping[str, Any]


@dataclass(frozen=True)
class Rope:
    kind: str
    # Radians for each position, one for each pair of the features that turn. Those come first in a head.
    frequencies: tuple[float, ...]
    magnitude: float = 1.0


def read_rope(config: Mapping[str, Any], head_size: int, may_be_partial: bool) -> Rope:
    settings = {
        "rope_theta": config.get("rope_theta", 10_000.0),
        "partial_rotary_factor": config.get("partial_rotary_factor", 1),
        "original_max_position_embeddings": config["max_position_embeddings"],
    }
    given = config.get("rope_scaling") or config.get("rope_parameters") or {}
    settings |= {key: value for key, value in given.items() if value is not None}
    kind = settings.get("rope_type") or settings.get("type") or "default"
    if kind not in _DIVISORS:
        raise SmolError(f"This model can't be used: its RoPE scaling, {kind!r}, is not supported.")
    turned = int(head_size * settings["partial_rotary_factor"])
    if turned != head_size and not (may_be_partial and turned in range(16, head_size, 16)):
        raise SmolError("This model can't be used: it rotates only a part of each head.")
    plain = [math.pow(settings["rope_theta"], -index / turned) for index in range(0, turned, 2)]
    divisors = _DIVISORS[kind](settings, plain)
    frequencies = tuple(frequency / divisor for frequency, divisor in zip(plain, divisors, strict=True))
    return Rope(kind, frequencies, _yarn_magnitude(settings) if kind == "yarn" else 1.0)


def _blend(share_scaled: float, factor: float) -> float:
    share = min(max(share_scaled, 0), 1)
    return 1 / (share / factor + 1 - share)


def _llama3(settings: Settings, plain: list[float]) -> list[float]:
    low, high = settings["low_freq_factor"], settings["high_freq_factor"]
    turns = [frequency * settings["original_max_position_embeddings"] / math.tau for frequency in plain]
    return [_blend((high - turned) / (high - low), settings["factor"]) for turned in turns]


def _yarn(settings: Settings, plain: list[float]) -> list[float]:
    def pair_that_turns(times: float) -> float:
        wavelength = settings["original_max_position_embeddings"] / times
        return len(plain) * math.log(wavelength / math.tau) / math.log(settings["rope_theta"])

    first, last = pair_that_turns(settings.get("beta_fast") or 32), pair_that_turns(settings.get("beta_slow") or 1)
    if settings.get("truncate", True):
        first, last = math.floor(first), math.ceil(last)
    first, last = max(first, 0), min(last, 2 * len(plain) - 1)
    return [_blend((pair - first) / (last - first or 1e-3), settings["factor"]) for pair in range(len(plain))]


def _yarn_magnitude(settings: Settings) -> float:
    def magnitude(strength: float) -> float:
        return 1 + 0.1 * strength * math.log(max(settings["factor"], 1))

    if "attention_factor" in settings:
        return float(settings["attention_factor"])
    if settings.get("mscale") and settings.get("mscale_all_dim"):
        return magnitude(settings["mscale"]) / magnitude(settings["mscale_all_dim"])
    return magnitude(1)


# What each kind divides the plain frequencies by.
_DIVISORS: dict[str, Callable[[Settings, list[float]], list[float]]] = {
    "default": lambda settings, plain: [1.0] * len(plain),
    # It scales only past `max_position_embeddings`, where no prompt goes.
    "dynamic": lambda settings, plain: [1.0] * len(plain),
    "linear": lambda settings, plain: [settings["factor"]] * len(plain),
    "llama3": _llama3,
    "yarn": _yarn,
    # GGUF files hold llama3's divisors ready-made.
    "listed": lambda settings, plain: list(settings["divisors"]),
}
