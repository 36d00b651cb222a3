"""Switches techniques off, to measure them. It replaces their functions, so the product itself has no switches.

As a program, it is `smol-lsp --stdio` without the techniques that its arguments name.
"""

import math
import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import replace
from unittest.mock import AsyncMock, patch

from smol_lsp.inference.query import Query
from smol_lsp.inference.text.prompt import _chosen_passages
from smol_lsp.inference.tokens.healing import Prompt
from smol_lsp.server.cli import main


def _gives(value: object) -> Callable[..., object]:
    return lambda *_: value


def _own(query: Query) -> Query:
    return replace(query, passages=tuple(each for each in query.passages if each.source == query.document))


TECHNIQUES: dict[str, dict[str, object]] = {
    "healing": {"inference.completion.planner.heal": lambda tokens, _: Prompt(tuple(tokens))},
    "suffix": {"inference.text.prompt._fit_suffix": _gives("")},
    "path": {"inference.text.layout.name_comment": _gives("")},
    "similar": {"inference.text.prompt._chosen_passages": _gives([])},
    "related": {"inference.text.prompt._chosen_passages": lambda query, *rest: _chosen_passages(_own(query), *rest)},
    "edits": {"server.index.retrieval._edited_passage": _gives(None)},
    "siblings": {"inference.text.cursor.draft_after": _gives("")},
    "old-line": {"server.workspace.changed_line": _gives(None)},
    "following": {"server.keystroke.ghost_text.GhostText._rest": _gives(None)},
    "retry": {"inference.completion.engine._MOST_ALTERNATIVES_TRIED": 0},
    "drafts": {"inference.model.local.draft": _gives([])},
    "ranking": {
        "inference.tokens.generate.rerank": lambda written, typed, spellings, probabilities, evidence: probabilities,
        "inference.text.confidence._familiar_length": _gives(math.inf),
    },
    "prefetch": {"inference.completion.engine.Engine.prefetch": _gives(None)},
    "speculation": {"server.keystroke.completer.Completer._speculate": AsyncMock()},
}


def without(names: Iterable[str]) -> ExitStack:
    stack = ExitStack()
    # `similar` takes away all that `related` does, and so comes after it.
    for name in sorted(names):
        for target, replacement in TECHNIQUES[name].items():
            stack.enter_context(patch(f"smol_lsp.{target}", replacement))
    return stack


if __name__ == "__main__":
    with without(sys.argv[1:]):
        main(["--stdio", "--no-shared-engine"])
