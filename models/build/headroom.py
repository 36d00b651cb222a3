"""Keeps a model's activations inside float16, which ends at 65,504."""

import math
from dataclasses import dataclass

import numpy as np

from smol_lsp.models.build.forward import ForwardPass
from smol_lsp.models.build.weights import ModelWeights
from smol_lsp.models.errors import DoesNotFitError

_LARGEST = float(np.finfo(np.float16).max)
# How far other prompts may pass the measured peak. Past that, logits are not finite, and the session says so.
_MARGIN = 4


@dataclass(frozen=True)
class Divisors:
    """Powers of two that change no result: the norms and the down weights undo them."""

    residual: int = 1
    product: int = 1


_LEAST = Divisors(residual=8, product=32)


def float16_divisors(weights: ModelWeights, ids: list[int]) -> Divisors:
    """The largest activations come at a prompt's first tokens, so a short one finds them."""
    forward = ForwardPass(weights, [ids])
    for index in range(weights.architecture.layers):
        forward.pass_through(weights.layer(index))
    peaks = forward.peaks
    if not peaks["elsewhere"] < _LARGEST or not all(map(math.isfinite, peaks.values())):
        raise DoesNotFitError("This model's activations don't fit in float16. Set `precision` to int8 or float32.")
    return Divisors(_divisor(peaks["residual"], _LEAST.residual), _divisor(peaks["product"], _LEAST.product))


def _divisor(peak: float, least: int) -> int:
    return 1 << math.ceil(math.log2(max(peak * _MARGIN / _LARGEST, least)))
