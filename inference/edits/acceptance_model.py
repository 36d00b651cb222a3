"""The chance that the user wants just this edit: a logistic regression on its features and the model's word."""

import math
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from smol_lsp.inference.edit_query import NextEdit
from smol_lsp.inference.edits.features import is_left_broken

Floats = NDArray[np.float64]

_LEAST_PROBABILITY = 1e-5
# Where the last edit left a line broken, the fitted numbers are too shy, as commits have few such plain cases.
# It is offered after one example if the model gives it this much, whatever the fit.
_LEAST_FOR_BROKEN = 0.016
# What the model is asked to score differs for each.
SHAPES = ("changes", "adds", "deletes")


@dataclass(frozen=True)
class AcceptanceModel:
    # Only an edit with at least this chance is offered.
    bar: float
    features: Mapping[str, float]
    # For each shape, the weights of `model_terms`.
    model: Floats

    def log_odds(self, features: Mapping[str, float]) -> float:
        """Before the model has been asked."""
        fitted = sum(weight * features[name] for name, weight in self.features.items())
        if not is_left_broken(features):
            return fitted
        from_the_model = float(self.model[SHAPES.index("changes")] @ model_terms(_LEAST_FOR_BROKEN))
        least = math.log(self.bar / (1 - self.bar)) - from_the_model - features["rank"] / 100
        return max(fitted, least + self.features["examples"] * features["examples"])

    def chance(self, log_odds: float, edit: NextEdit, probability: float) -> float:
        """`probability` is the model's, for the edit's text."""
        return 1 / (1 + math.exp(-log_odds - self.model[shape_of(edit)] @ model_terms(probability)))


def shape_of(edit: NextEdit) -> int:
    return SHAPES.index("adds" if not edit.old else "changes" if edit.new else "deletes")


def model_terms(probability: float) -> Floats:
    return np.array([1, math.log(max(probability, _LEAST_PROBABILITY)) / 4, probability])


@cache
def fitted_weights() -> AcceptanceModel:
    table = tomllib.loads(files("smol_lsp.inference.edits").joinpath("weights.toml").read_text(encoding="utf-8"))
    model = np.array([table["model"][shape] for shape in SHAPES])
    return AcceptanceModel(table["bar"], table["features"], model)
