"""What prompt-lookup drafts save: the time to decode a line from a warm prompt, with them and without.

python benchmarks/drafts.py SOURCE_FOLDER [DEVICE]
"""

import sys
from pathlib import Path

from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.completion.engine import Engine
from smol_lsp.inference.loading.loader import load
from smol_lsp.inference.model.local import LocalModel
from smol_lsp.inference.query import ModelConfig, Options
from smol_lsp.models.catalog import DEFAULT_MODEL
from smol_lsp.server.commands.evaluate import answer
from smol_lsp.server.measure.corpus import read_files
from smol_lsp.server.measure.tasks import source_tasks
from smol_lsp.server.settings.schema import Settings

CURSORS = 30

model = load(ModelConfig(DEFAULT_MODEL, *sys.argv[2:3], context_tokens=640)).model
assert isinstance(model, LocalModel)
totals = {"with drafts": [0.0, 0], "without": [0.0, 0]}
for task in source_tasks(read_files([Path(sys.argv[1])], Settings()), CURSORS, 0, ["rest"]):
    model.prefill(Engine(model).planner.plan(task.query).prompt.tokens, CancelFlag())
    for name, without in zip(totals, (frozenset(), frozenset({"drafts"})), strict=True):
        model.predictions.clear()
        usage = answer(Engine(model), task, Options(without=without)).usage
        totals[name][0] += usage.total_seconds
        totals[name][1] += usage.generated_tokens
for name, (seconds, tokens) in totals.items():
    print(f"{name}: {1000 * seconds / tokens:.1f} ms a token over {tokens} tokens")
