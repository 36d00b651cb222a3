"""Fits the numbers in inference/edits/weights.toml on the commits of some git repositories.

python benchmarks/fit_next_edits.py gather REPO... --since 2021-01-01 --hunks 4500 > PROPOSALS
python benchmarks/fit_next_edits.py fit PROPOSALS... > FILE && mv FILE inference/edits/weights.toml

`gather` follows the current numbers, so after a large change to the rules, gather and fit twice.
"""

import argparse
import asyncio
import json
import random
import sys
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.edit_query import EditQuery, NextEdit
from smol_lsp.inference.edits.acceptance_model import AcceptanceModel, Floats, fitted_weights, model_terms
from smol_lsp.inference.edits.features import features
from smol_lsp.inference.edits.finder import EditFinder, best_of
from smol_lsp.inference.loading.loader import load
from smol_lsp.inference.query import ModelConfig
from smol_lsp.inference.text.languages import Language
from smol_lsp.models.catalog import DEFAULT_MODEL
from smol_lsp.server.documents.documents import Place
from smol_lsp.server.measure.changes import Change
from smol_lsp.server.measure.pending_hunks import PendingFile, choose_commits
from smol_lsp.server.measure.repository import Repository
from smol_lsp.server.settings.schema import Settings
from smol_lsp.server.workspace import Workspace

Row = dict[str, Any]

# People don't always work from the top down, so this share of files is begun at a random hunk.
_SHARE_BEGUN_ANYWHERE = 1 / 3
_SHARE_MADE_BY_LINE = 1 / 2
# These stand in for the languages that have no grammar.
_SHARE_UNPARSED = 1 / 6
# The model is the slow part. It scores this many of a commit's proposals, of those where its word could matter.
_SCORED_A_COMMIT = 8
_SCORED_LOG_ODDS = (-1.3, 2.5)
# A commit with more right proposals than this counts as if it had this many.
_FULL_COMMIT = 6
# These were chosen with a third of the projects held out in turn.
_HIDDEN_UNITS = 16
_PENALTY = 100.0
_STEPS = 400
_LEARNING_RATE = 0.03
_NEWTON_STEPS = 12
_HEADER = """\
# Written by benchmarks/fit_next_edits.py, but for the bars. acceptance_model.py says what the numbers are.
# The first is the lowest at which 85% of next edits are right on the tuning set, and the second is even odds.
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["gather", "fit"])
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--since")
    parser.add_argument("--hunks", type=int, default=4500)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    arguments = parser.parse_args()
    if arguments.action == "fit":
        rows = [json.loads(line) for path in arguments.paths for line in path.read_text().splitlines()]
        print(as_toml(fit(rows)), end="")
        return
    finder = EditFinder(load(ModelConfig(arguments.model)).model.for_next_edits)
    for path in arguments.paths:
        for change in choose_commits(Repository(path), arguments.since, arguments.hunks, 0, lambda _: True):
            asyncio.run(write_rows(change, finder))


async def write_rows(change: Change, finder: EditFinder) -> None:
    is_parsed = random.Random(f"parse {change.commit.id}").random() >= _SHARE_UNPARSED
    rows = [row async for row in Gathering(change, finder, is_parsed).rows()]
    unsure = [row for row in rows if _SCORED_LOG_ODDS[0] < row["log odds"] < _SCORED_LOG_ODDS[1]]
    for row in random.Random(change.commit.id).sample(unsure, min(len(unsure), _SCORED_A_COMMIT)):
        row["probability"] = finder.score(row["question"], CancelFlag())
    for row in rows:
        sys.stdout.write(json.dumps({key: value for key, value in row.items() if key != "question"}) + "\n")


class Gathering:
    """Makes one commit's hunks, takes what is right of what would show without the model, and dismisses the rest."""

    def __init__(self, change: Change, finder: EditFinder, is_parsed: bool) -> None:
        self._name, self._finder, self._is_parsed = change.commit.id, finder, is_parsed
        self._files = {f"file:///project/{file.path}": PendingFile(file) for file in change.files}
        self._workspace = Workspace(folders=[PurePath("/project")])
        self._workspace.configure(Settings(project_context="open"))
        documents = self._workspace.documents
        self._documents = {uri: documents.open(uri, f.change.language, f.text) for uri, f in self._files.items()}
        self._declined: set[NextEdit] = set()

    async def rows(self) -> AsyncIterator[Row]:
        rng = random.Random(self._name)
        by_line = rng.random() < _SHARE_MADE_BY_LINE
        for uri, file in self._files.items():
            first = rng.randrange(len(file.hunks) or 1) if rng.random() < _SHARE_BEGUN_ANYWHERE else 0
            for hunk in file.hunks[first:] + file.hunks[:first]:
                while not hunk.is_done:
                    index, _, new = hunk.advance(by_line)
                    line = file.around(hunk)[0].count("\n") + index
                    async for row in self._follow(NextEdit(uri, line, (), tuple(new))):
                        yield row

    async def _follow(self, made: NextEdit | None) -> AsyncIterator[Row]:
        follows_an_accept = False
        while made and (query := await self._query_after(made, follows_an_accept)):
            rows, made = self._judged(query)
            follows_an_accept = True
            for row in rows:
                yield row

    async def _query_after(self, edit: NextEdit, follows_an_accept: bool) -> EditQuery | None:
        document, documents = self._documents[edit.source], self._workspace.documents
        documents.set_text(document, self._files[edit.source].text)
        if follows_an_accept:
            documents.history.close()
        assert document.buffer is not None
        offset = document.buffer.offset(edit.line + max(len(edit.new) - 1, 0), 0)
        query = await self._workspace.edit_query(Place(document, offset, offset))
        if not (isinstance(query, EditQuery) and query.edits):
            return None
        unparsed = (replace(file, language=_without_grammar(file.language)) for file in query.files)
        files = query.files if self._is_parsed else tuple(unparsed)
        return replace(query, files=files, declined=frozenset(self._declined), follows_an_accept=follows_an_accept)

    def _judged(self, query: EditQuery) -> tuple[list[Row], NextEdit | None]:
        """A row for each of the best proposals, and the edit that was accepted."""
        proposals, rows, clearing = self._finder.propose(query, CancelFlag()), [], []
        certain = [(each, 0.0) for each in proposals if each.is_certain]
        for proposal, odds in certain or best_of(proposals, query, bar=lambda *_: 0):
            edit = proposal.edit
            lines = self._files[edit.source].text.split("\n")
            lines[edit.line : edit.line + len(edit.old)] = edit.new
            step = self._files[edit.source].step_to("\n".join(lines))
            if proposal.is_certain or odds > 0:
                clearing.append((proposal.place, edit, step))
            if not proposal.is_certain:
                row = {"commit": self._name, "features": features(proposal, query, len(proposals)), "log odds": odds}
                rows.append(row | {"right": step is not None, "question": self._finder.question_about(proposal, query)})
        if not clearing:
            return rows, None
        _, edit, step = min(clearing, key=lambda each: each[0])
        if step is None:
            self._declined.add(edit.identity)
            return rows, None
        hunk, lines = step
        hunk.lines = lines
        return rows, edit


def _without_grammar(language: Language) -> Language:
    return replace(language, id="", lexer=language.lexer or language.id)


def fit(rows: Sequence[Row]) -> AcceptanceModel:
    """The network on every row, and then the model's terms on those that it scored."""
    names = list(rows[0]["features"])
    inputs = np.array([[row["features"][name] for name in names] for row in rows], float)
    # The constant stays one, and a rare feature is not blown up.
    means, spreads = inputs.mean(0) * (np.array(names) != "always"), np.maximum(inputs.std(0), 0.2)
    first, hidden = _fit_network((inputs - means) / spreads, *_outcomes(rows))
    first /= spreads[:, None]
    first[names.index("always")] -= means @ first
    network = replace(fitted_weights(), features=dict(zip(names, first.round(3), strict=True)), hidden=hidden.round(3))
    scored = [row for row in rows if "probability" in row]
    terms = np.array([model_terms(network.log_odds(row["features"]), row["probability"]) for row in scored])
    return replace(network, model=_fit_logistic(terms, *_outcomes(scored)).round(3))


def _outcomes(rows: Sequence[Row]) -> tuple[Floats, Floats]:
    """Whether each was right, and how much it counts."""
    counts = Counter(row["commit"] for row in rows if row["right"])
    shares = [_FULL_COMMIT / max(counts[row["commit"]], _FULL_COMMIT) for row in rows]
    return np.array([row["right"] for row in rows], float), np.array(shares)


def _fit_network(inputs: Floats, right: Floats, shares: Floats) -> tuple[Floats, Floats]:
    """By Adam, on all the rows at once."""
    rng = np.random.default_rng(0)
    first, hidden = rng.normal(0, 0.1, (inputs.shape[1], 1 + _HIDDEN_UNITS)), rng.normal(0, 0.1, _HIDDEN_UNITS)
    moments = [np.zeros((2, *weights.shape)) for weights in (first, hidden)]
    for step in range(1, _STEPS + 1):
        sums = inputs @ first
        units = np.maximum(sums[:, 1:], 0)
        errors = shares * (1 / (1 + np.exp(-sums[:, 0] - units @ hidden)) - right)
        gradients = inputs.T @ np.column_stack([errors, np.outer(errors, hidden) * (units > 0)]), units.T @ errors
        for weights, gradient, (mean, square) in zip((first, hidden), gradients, moments, strict=True):
            gradient += _PENALTY * weights
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            rate = _LEARNING_RATE * (1 - step / _STEPS) / (1 - 0.9**step)
            weights -= rate * mean / (np.sqrt(square / (1 - 0.99**step)) + 1e-6)
    return first, hidden


def _fit_logistic(inputs: Floats, right: Floats, shares: Floats) -> Floats:
    """By Newton's method."""
    weights = np.zeros(inputs.shape[1])
    for _ in range(_NEWTON_STEPS):
        chances = 1 / (1 + np.exp(-inputs @ weights))
        curvature = (inputs.T * (shares * chances * (1 - chances))) @ inputs
        weights -= np.linalg.solve(curvature, inputs.T @ (shares * (chances - right)))
    return weights


def as_toml(weights: AcceptanceModel) -> str:
    bars = [f"bar = {weights.bar}", f"bar_when_repeated = {weights.bar_when_repeated}"]
    lines = [*bars, f"model = {weights.model.tolist()}", f"hidden = {weights.hidden.tolist()}"]
    known = (f"{json.dumps(name)} = {row.tolist()}" for name, row in weights.features.items())
    return "\n".join([_HEADER, *lines, "", "[features]", *known]) + "\n"


if __name__ == "__main__":
    main()
