"""The chance that the user wants just this edit: a small network on its features, and then the model's word."""

import math
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class AcceptanceModel:
    # Only an edit with at least this chance is offered. The second is for a change that the user has just made
    # twice, where the model agrees.
    bar: float
    bar_when_repeated: float
    # For each feature, its own weight and then one for each hidden unit. `hidden` has those units' weights.
    features: Mapping[str, Floats]
    hidden: Floats
    # The weights of `model_terms`.
    model: Floats

    def log_odds(self, features: Mapping[str, float]) -> float:
        """Before the model has been asked."""
        sums = np.array([features[name] for name in self.features], float) @ np.array(list(self.features.values()))
        return float(sums[0] + np.maximum(sums[1:], 0) @ self.hidden)

    def chance(self, log_odds: float, probability: float) -> float:
        """`probability` is the model's, for the edit's text."""
        return 1 / (1 + math.exp(-self.model @ model_terms(log_odds, probability)))


def model_terms(log_odds: float, probability: float) -> Floats:
    return np.array([1, log_odds, math.log(max(probability, 1e-5)), probability])


@cache
def fitted_weights() -> AcceptanceModel:
    table = tomllib.loads(files("smol_lsp.inference.edits").joinpath("weights.toml").read_text(encoding="utf-8"))
    features = {name: np.array(weights) for name, weights in table["features"].items()}
    hidden, model = np.array(table["hidden"]), np.array(table["model"])
    return AcceptanceModel(table["bar"], table["bar_when_repeated"], features, hidden, model)
