"""Runs `smol-lsp` with no time limit on a line, so that a busy machine gives the same suggestion as an idle one.

A block keeps its limit: it comes in parts, and grows to the same end.
"""

import sys
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2]))

from smol_lsp.inference.completion.engine import Engine
from smol_lsp.inference.text.cursor import read_cursor
from support.patched import run_patched

_complete = Engine.complete


def _complete_unhurried(engine, query, *arguments, **options):
    if query.invoked or not read_cursor(query).wants_block:
        query = replace(query, options=replace(query.options, time_budget=None))
    return _complete(engine, query, *arguments, **options)


if __name__ == "__main__":
    Engine.complete = _complete_unhurried
    raise SystemExit(run_patched())
