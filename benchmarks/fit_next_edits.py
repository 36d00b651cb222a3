"""Fits the numbers in inference/edits/weights.toml on the commits of some git repositories.

python benchmarks/fit_next_edits.py gather REPO... --since 2021-01-01 --hunks 4000 > PROPOSALS
python benchmarks/fit_next_edits.py fit PROPOSALS... > weights.toml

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
from smol_lsp.inference.edits.acceptance_model import (
    SHAPES,
    AcceptanceModel,
    Floats,
    fitted_weights,
    model_terms,
    shape_of,
)
from smol_lsp.inference.edits.features import features
from smol_lsp.inference.edits.finder import MOST_SCORED, EditFinder
from smol_lsp.inference.edits.proposals import propose
from smol_lsp.inference.loading.loader import load
from smol_lsp.inference.query import ModelConfig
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
_LEAST_SCORED_CHANCE = 0.1
_NEWTON_STEPS = 12
_PENALTY = 5.0
# A commit with more right proposals than this counts as if it had this many.
_FULL_COMMIT = 6
_HEADER = """\
# Written by benchmarks/fit_next_edits.py, but for the bar. The features are those of features.py.
# The bar is the lowest at which 80% are right on the tuning projects' commits since 2025-11-01.
# An edit's log odds are: features @ their weights + model_terms @ model[its shape]
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["gather", "fit"])
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--since")
    parser.add_argument("--hunks", type=int, default=4000)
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
    async for row in Gathering(change, finder).rows():
        sys.stdout.write(json.dumps(row) + "\n")


class Gathering:
    """Makes one commit's hunks, takes what is right of what would show, and dismisses the rest."""

    def __init__(self, change: Change, finder: EditFinder) -> None:
        self._name, self._finder = change.commit.id, finder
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
                    async for row in self._follow(NextEdit(uri, line, (), tuple(new)), was_pasted=not by_line):
                        yield row

    async def _follow(self, made: NextEdit | None, was_pasted: bool) -> AsyncIterator[Row]:
        while made and (query := await self._query_after(made)):
            rows, made = self._judged(replace(query, was_pasted=was_pasted and query.was_pasted))
            was_pasted = False
            for row in rows:
                yield row

    async def _query_after(self, edit: NextEdit) -> EditQuery | None:
        document = self._documents[edit.source]
        self._workspace.documents.set_text(document, self._files[edit.source].text)
        assert document.buffer is not None
        offset = document.buffer.offset(edit.line + max(len(edit.new) - 1, 0), 0)
        query = await self._workspace.edit_query(Place(document, offset, offset))
        return replace(query, declined=frozenset(self._declined)) if isinstance(query, EditQuery) else None

    def _judged(self, query: EditQuery) -> tuple[list[Row], NextEdit | None]:
        """A row for each of the best proposals, and the edit that was accepted."""
        weights, cancel, rows, clearing = fitted_weights(), CancelFlag(), [], []
        described = [(proposal, features(proposal, query)) for proposal in propose(query, cancel)]
        described.sort(key=lambda each: -weights.log_odds(each[1]))
        for proposal, known in described[:MOST_SCORED]:
            edit, odds = proposal.edit, weights.log_odds(known)
            if weights.chance(odds, edit, 1) < _LEAST_SCORED_CHANCE:
                continue
            probability = self._finder.score(self._finder.question_about(proposal, query), cancel)
            lines = self._files[edit.source].text.split("\n")
            lines[edit.line : edit.line + len(edit.old)] = edit.new
            step = self._files[edit.source].step_to("\n".join(lines))
            row = {"commit": self._name, "features": known, "shape": shape_of(edit), "probability": probability}
            rows.append(row | {"right": step is not None})
            if weights.chance(odds, edit, probability) >= weights.bar:
                clearing.append((proposal.place, edit, step))
        if not clearing:
            return rows, None
        _, edit, step = min(clearing, key=lambda each: each[0])
        if step is None:
            self._declined.add(edit.identity)
            return rows, None
        hunk, lines = step
        hunk.lines = lines
        return rows, edit


def fit(rows: Sequence[Row]) -> AcceptanceModel:
    """Logistic regression, by Newton's method."""
    names = list(rows[0]["features"])
    inputs = np.array([[*(row["features"][name] for name in names), *_terms(row)] for row in rows], float)
    right = np.array([row["right"] for row in rows], float)
    counts = Counter(row["commit"] for row in rows if row["right"])
    shares = np.array([_FULL_COMMIT / max(counts[row["commit"]], _FULL_COMMIT) for row in rows])
    # The constant takes what the shapes have in common, so their terms can be read as the model's own.
    penalty = np.diag([_PENALTY * (name != "always") for name in (*names, *range(inputs.shape[1] - len(names)))])
    weights = np.zeros(inputs.shape[1])
    for _ in range(_NEWTON_STEPS):
        chances = 1 / (1 + np.exp(-inputs @ weights))
        gradient = inputs.T @ (shares * (chances - right)) + penalty @ weights
        weights -= np.linalg.solve((inputs.T * (shares * chances * (1 - chances))) @ inputs + penalty, gradient)
    by_name = dict(zip(names, weights.round(2).tolist(), strict=False))
    return AcceptanceModel(fitted_weights().bar, by_name, weights[len(names) :].reshape(len(SHAPES), -1).round(2))


def _terms(row: Row) -> Floats:
    terms = np.zeros((len(SHAPES), len(model_terms(1))))
    terms[row["shape"]] = model_terms(row["probability"])
    return terms.ravel()


def as_toml(weights: AcceptanceModel) -> str:
    model = (f"{shape} = {row.tolist()}" for shape, row in zip(SHAPES, weights.model, strict=True))
    known = (f"{json.dumps(name)} = {weight}" for name, weight in weights.features.items())
    return _HEADER + "\n" + "\n".join([f"bar = {weights.bar}", "", "[model]", *model, "", "[features]", *known]) + "\n"


if __name__ == "__main__":
    main()
