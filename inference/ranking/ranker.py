"""One small hidden layer, whose output is added to each token's log probability."""

import tomllib
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from smol_lsp.inference.query import Evidence
from smol_lsp.inference.ranking.features import NAMES, features, log_probabilities

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class RankerWeights:
    hidden: Floats  # [features, units]
    bias: Floats  # [units]
    output: Floats  # [units]

    @property
    def checksum(self) -> int:
        return zlib.crc32(self.hidden.tobytes() + self.bias.tobytes() + self.output.tobytes())

    def adjustments(self, rows: Floats) -> Floats:
        adjustments: Floats = np.maximum(rows @ self.hidden + self.bias, 0) @ self.output
        return adjustments


@cache
def fitted_weights() -> RankerWeights:
    table = tomllib.loads(files("smol_lsp.inference.ranking").joinpath("weights.toml").read_text(encoding="utf-8"))
    hidden = [table["hidden"][name] for name in NAMES]
    return RankerWeights(*(np.array(values, np.float32) for values in (hidden, table["bias"], table["output"])))


def sharpened(probabilities: Floats, power: float | NDArray[np.floating]) -> Floats:
    """Each is raised to the power, and they add up to 1 again. A last entry is for the tokens that are not listed."""
    shares = np.exp(log_probabilities(probabilities) * power, dtype=np.float32)
    result: Floats = shares / shares.sum(axis=-1, keepdims=True)
    return result


def rerank(
    written: bytes, typed: bytes, spellings: Sequence[bytes], probabilities: Floats, evidence: Evidence
) -> Floats:
    """Calibrated probabilities for the same tokens. What they lack of 1 is the chance of any other."""
    scores = log_probabilities(probabilities)
    scores += fitted_weights().adjustments(features(written, typed, spellings, scores, evidence))
    shares = np.exp(scores - scores.max())
    # A bare space leads to a number, which is mostly new. N-grams can't tell it from the start of any other word.
    is_space = np.array([spelling == b" " for spelling in spellings])
    shares[:-1][is_space] = 0
    left = max(1 - float(probabilities[is_space].sum()), 0)
    ranked: Floats = np.where(is_space, probabilities, shares[:-1] / shares.sum() * left)
    return ranked
