"""The chance that the user wants just this edit: one small hidden layer, and the model's word."""

import math
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from smol_lsp.inference.edit_query import NextEdit
from smol_lsp.inference.edits.features import BROKEN_USE

Floats = NDArray[np.float64]

_LEAST_PROBABILITY = 1e-5
# A use whose declaration was just renamed needs mending. Commits have too few plain renames to teach that.
_BROKEN_USE_LOG_ODDS = 0.5
# What the model is asked to score differs for each.
SHAPES = ("changes", "adds", "deletes")


@dataclass(frozen=True)
class Weights:
    # Only an edit with at least this chance is offered.
    bar: float
    # For each feature, its weight in each unit.
    hidden: Mapping[str, Floats]
    bias: Floats
    output: Floats
    # For each shape, the weights of `model_terms`.
    model: Floats

    def log_odds(self, features: Mapping[str, float]) -> float:
        """Before the model has been asked."""
        units = self.bias + np.array([features[name] for name in self.hidden]) @ np.array([*self.hidden.values()])
        fitted = float(np.maximum(units, 0) @ self.output)
        is_broken = features[BROKEN_USE] and not features["dismissed elsewhere"] and not features["age"]
        return max(fitted, _BROKEN_USE_LOG_ODDS - features["rank"] / 100) if is_broken else fitted

    def chance(self, log_odds: float, edit: NextEdit, probability: float) -> float:
        """`probability` is the model's, for the edit's text."""
        return 1 / (1 + math.exp(-log_odds - self.model[shape_of(edit)] @ model_terms(probability)))


def shape_of(edit: NextEdit) -> int:
    return SHAPES.index("adds" if not edit.old else "changes" if edit.new else "deletes")


def model_terms(probability: float) -> Floats:
    return np.array([1, math.log(max(probability, _LEAST_PROBABILITY)) / 4, probability])


@cache
def fitted_weights() -> Weights:
    table = tomllib.loads(files("smol_lsp.inference.edits").joinpath("weights.toml").read_text(encoding="utf-8"))
    hidden = {name: np.array(row) for name, row in table["hidden"].items()}
    model = np.array([table["model"][shape] for shape in SHAPES])
    return Weights(table["bar"], hidden, np.array(table["bias"]), np.array(table["output"]), model)
