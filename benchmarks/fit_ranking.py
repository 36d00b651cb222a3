"""Fits the numbers in inference/ranking/weights.toml on the commits of some git repositories.

python benchmarks/fit_ranking.py REPO... --since 2025-11-01 [--output FILE]

With --check it fits nothing, and compares the model alone with the model re-ranked by the current numbers.
"""

import argparse
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from forced_typing import Case, Forced, Step, cases, forced, steps
from numpy.typing import NDArray

from smol_lsp.inference.loading.loader import load
from smol_lsp.inference.model.local import LocalModel
from smol_lsp.inference.query import Evidence, ModelConfig
from smol_lsp.inference.ranking.features import NAMES, context_of, features, log_probabilities
from smol_lsp.inference.ranking.ranker import Floats, RankerWeights, fitted_weights
from smol_lsp.inference.runtime.session import Prediction
from smol_lsp.inference.tokens.tokenizer import Tokenizer
from smol_lsp.models.catalog import DEFAULT_MODEL

CONTEXTS = (640, 2048)
_UNITS = 24
_EPOCHS = 8
_BATCH_STEPS = 512
_LEARNING_RATE = 0.01
_WEIGHT_DECAY = 0.02
_HEADER = """\
# Written by benchmarks/fit_ranking.py. Each of the hidden layer's rows is for one feature in features.py.
# A token's log probability is raised by: max(features @ hidden + bias, 0) @ output
"""


class Example(NamedTuple):
    rows: Floats
    scores: Floats
    # The last row stands for a token that the model didn't list.
    true_row: int


class Batch(NamedTuple):
    rows: Floats
    scores: Floats
    # Where each step's rows start, and how many it has.
    starts: NDArray[np.intp]
    sizes: NDArray[np.intp]
    true_rows: NDArray[np.intp]

    @classmethod
    def of(cls, examples: Sequence[Example]) -> "Batch":
        rows, scores, true_rows = zip(*examples, strict=True)
        sizes = np.array([len(each) for each in scores])
        starts = np.cumsum(sizes) - sizes
        return cls(np.concatenate(rows), np.concatenate(scores), starts, sizes, starts + true_rows)

    def probabilities(self, adjustments: Floats | float) -> Floats:
        scores = self.scores + adjustments
        shares = np.exp(scores - np.maximum.reduceat(scores, self.starts).repeat(self.sizes))
        return shares / np.add.reduceat(shares, self.starts).repeat(self.sizes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("repositories", nargs="+", type=Path, metavar="REPO")
    parser.add_argument("--since")
    parser.add_argument("--characters", type=int, default=55_000, help="from each repository")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--device", default="cpu", choices=["cpu", "webgpu"], help="one that returns all logits")
    parser.add_argument("--check", action="store_true")
    parser.add_argument("--output", type=Path, default=Path(__file__).parents[1] / "inference/ranking/weights.toml")
    arguments = parser.parse_args()
    contexts = CONTEXTS[:1] if arguments.check else CONTEXTS
    model = load(ModelConfig(arguments.model, arguments.device, context_tokens=max(contexts))).model
    assert isinstance(model, LocalModel)
    gathered: list[Example] = []
    for repository in arguments.repositories:
        for number, case in enumerate(cases(repository, arguments.since, arguments.characters)):
            passage = forced(case, model.layouts[0], model.tokenizer, contexts[number % len(contexts)])
            predicted = steps(passage, _predictions(model, passage), model.tokenizer)
            evidence = [query.evidence for query in case.queries] if arguments.check else varied_evidence(case)
            gathered += examples(passage, predicted, evidence, model.tokenizer)
    weights = fitted_weights() if arguments.check else fit(gathered)
    report(Batch.of(gathered), weights)
    if not arguments.check:
        arguments.output.write_text(as_toml(weights), encoding="utf-8")


def varied_evidence(case: Case) -> list[Evidence]:
    """Some cases lack the index, and some of those the open files too, as users' settings may have it."""
    tables = {0: 0, 1: 1, 2: 1}.get(zlib.crc32(case.name.encode()) % 10)
    return [replace(query.evidence, project=query.evidence.project[:tables]) for query in case.queries]


def examples(
    passage: Forced, predicted: Iterable[Step], evidence: Sequence[Evidence], tokenizer: Tokenizer
) -> Iterator[Example]:
    """`evidence` has an entry for each line."""
    for index, typed, prediction in predicted:
        true_token, listed = passage.tokens[index], prediction.tokens.tolist()
        line = tokenizer.spell(passage.tokens[passage.first : index])[passage.typed :].count(b"\n")
        scores = log_probabilities(prediction.probabilities)
        rows = features(
            context_of(passage.tokens[:index], tokenizer.spellings),
            tokenizer.spellings[true_token][:typed],
            [tokenizer.spellings[token] for token in listed],
            scores,
            evidence[min(line, len(evidence) - 1)],
        )
        yield Example(rows, scores, listed.index(true_token) if true_token in listed else len(listed))


def fit(gathered: Sequence[Example], units: int = _UNITS) -> RankerWeights:
    """AdamW on the cross-entropy of the true token."""
    random = np.random.default_rng(0)
    order = random.permutation(len(gathered))
    batches = [Batch.of([gathered[i] for i in some]) for some in np.array_split(order, -(-len(order) // _BATCH_STEPS))]
    hidden = random.normal(0, len(NAMES) ** -0.5, (len(NAMES), units))
    parameters = [each.astype(np.float32) for each in (hidden, np.zeros(units), random.normal(0, 0.01, units))]
    means = [np.zeros_like(each) for each in parameters]
    squares = [np.zeros_like(each) for each in parameters]
    schedule = np.concatenate([random.permutation(len(batches)) for _ in range(_EPOCHS)])
    for step, number in enumerate(schedule, 1):
        rate = _LEARNING_RATE * (1 - step / len(schedule))
        gradients = _gradients(RankerWeights(*parameters), batches[number])
        for parameter, mean, square, gradient in zip(parameters, means, squares, gradients, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.001 * (gradient**2 - square)
            direction = mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
            parameter -= rate * (direction + _WEIGHT_DECAY * parameter)
    return RankerWeights(*(each.round(2) for each in parameters))


def report(batch: Batch, weights: RankerWeights) -> None:
    for name, adjustments in {"The model alone": 0.0, "Re-ranked": weights.adjustments(batch.rows)}.items():
        probabilities = batch.probabilities(adjustments)
        loss = -np.log(probabilities[batch.true_rows]).mean()
        probabilities[batch.starts + batch.sizes - 1] = 0
        peaks = np.maximum.reduceat(probabilities, batch.starts)
        right = (probabilities[batch.true_rows] == peaks).mean()
        print(f"{name}: {len(peaks)} steps, loss {loss:.3f}, likeliest right {right:.1%}, expected {peaks.mean():.1%}")


def as_toml(weights: RankerWeights) -> str:
    def row(values: Floats) -> str:
        return "[" + ", ".join(f"{value:5.2f}" for value in values) + "]"

    keys = [f'"{name}"'.ljust(max(map(len, NAMES)) + 2) for name in NAMES]
    hidden = (f"{key} = {row(values)}" for key, values in zip(keys, weights.hidden, strict=True))
    layers = f"bias   = {row(weights.bias)}", f"output = {row(weights.output)}", "", "[hidden]", *hidden
    return _HEADER + "\n" + "\n".join(layers) + "\n"


def _gradients(weights: RankerWeights, batch: Batch) -> tuple[Floats, Floats, Floats]:
    active = np.maximum(batch.rows @ weights.hidden + weights.bias, 0)
    errors = batch.probabilities(active @ weights.output)
    errors[batch.true_rows] -= 1
    errors /= len(batch.starts)
    inner = np.outer(errors, weights.output) * (active > 0)
    return batch.rows.T @ inner, inner.sum(axis=0), errors @ active


def _predictions(model: LocalModel, passage: Forced) -> list[Prediction]:
    ids, rows = passage.tokens[:-1], len(passage.tokens) - passage.first
    return model.kv.extend(model.kv.slots[0], 0, ids, rows, logits=True, interrupt=None)


if __name__ == "__main__":
    main()
