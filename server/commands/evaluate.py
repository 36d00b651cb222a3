"""`smol-lsp eval PATH...`"""

import json
import os
from argparse import Namespace
from collections import defaultdict
from dataclasses import replace
from itertools import product
from pathlib import Path

from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.completion.engine import Engine
from smol_lsp.inference.query import Completion, Multiline
from smol_lsp.server.measure.ablation import without
from smol_lsp.server.measure.corpus import read_files
from smol_lsp.server.measure.tasks import Task, humaneval_tasks, is_humaneval, source_tasks, with_stale_suffix
from smol_lsp.server.settings.schema import Settings
from smol_lsp.server.terminal import load_with_progress, out, print_rows, progress_bars, setup_of

_DEFAULT_CURSORS = 600
_COLUMNS = {
    "mode": ("mode", "{}"),
    "minConfidence": ("gate", "{}"),
    "language": ("language", "{}"),
    "cursors": ("cursors", "{}"),
    "exactMatch": ("exact", "{:.1%}"),
    "editSimilarity": ("similar", "{:.1%}"),
    "shown": ("shown", "{:.1%}"),
    "right": ("right", "{:.1%}"),
    "charactersSaved": ("saved", "{}"),
}


def run(arguments: Namespace, settings: Settings) -> int:
    scores: defaultdict[tuple[str, float, str], list[dict[str, float]]] = defaultdict(list)
    options = settings.options(gated=True)
    with without(arguments.without), Path(arguments.details or os.devnull).open("w", encoding="utf-8") as details:
        tasks = _tasks(arguments, settings)
        engine = Engine(load_with_progress(settings.model_config()))
        with progress_bars() as bars:
            # The gated run replays the other's predictions, so it costs almost nothing.
            for task, gate in bars.track(
                list(product(tasks, sorted({0.0, options.min_confidence}))), description="evaluating"
            ):
                multiline: Multiline = "always" if "\n" in task.truth.strip() else "never"
                query = replace(task.query, options=replace(options, min_confidence=gate, multiline=multiline))
                completion = engine.complete(query, CancelFlag())
                score = task.score(next(iter(completion.suggestions), None))
                for language in ("all", task.query.language):
                    scores[task.mode, gate, language].append(score)
                print(json.dumps(_detail(task, gate, completion, score)), file=details)
    rows = [
        {"mode": mode, "minConfidence": gate, "language": language, **_summary(group)}
        for (mode, gate, language), group in sorted(scores.items())
    ]
    model = engine.model
    if arguments.json:
        print(json.dumps({**setup_of(settings.model, model), "seed": arguments.seed, "results": rows}))
        return 0
    out.print(f"{settings.model} on {model.device} in {model.precision}, {model.context_tokens} tokens of context")
    print_rows(_COLUMNS, rows)
    return 0


def _summary(scores: list[dict[str, float]]) -> dict[str, float]:
    sums = {name: sum(score[name] for score in scores) for name in scores[0]}
    shares = {name: sums[name] / len(scores) for name in ("exactMatch", "editSimilarity", "shown")}
    return {"cursors": len(scores), **sums, **shares, "right": sums["right"] / max(sums["shown"], 1)}


def _tasks(arguments: Namespace, settings: Settings) -> list[Task]:
    tasks: list[Task] = []
    for path in filter(is_humaneval, arguments.paths):
        tasks += humaneval_tasks(path, arguments.cursors, arguments.seed)
    if folders := [path for path in arguments.paths if not is_humaneval(path)]:
        modes = ("rest", "closers") if arguments.mode == "both" else (arguments.mode,)
        files = read_files(folders, settings)
        tasks += source_tasks(
            files, arguments.cursors or _DEFAULT_CURSORS, arguments.seed, modes, arguments.first_lines
        )
    return [with_stale_suffix(task, arguments.stale_lines) for task in tasks]


def _detail(task: Task, gate: float, completion: Completion, score: dict[str, float]) -> dict[str, object]:
    return {
        "task": task.name,
        "mode": task.mode,
        "minConfidence": gate,
        "typed": task.query.before.rpartition("\n")[2],
        "truth": task.truth,
        "suggestion": completion.suggestions[0].text if completion.suggestions else None,
        "exact": score["exactMatch"],
        "right": score["right"],
        "pieces": [(piece.text, round(piece.probability, 4)) for piece in completion.pieces],
    }
