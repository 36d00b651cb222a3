"""`smol-lsp eval PATH...`"""

import json
from argparse import Namespace
from collections import defaultdict
from contextlib import nullcontext
from dataclasses import replace

from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.completion.engine import Engine
from smol_lsp.inference.query import Completion, Options
from smol_lsp.server.measure.corpus import read_files
from smol_lsp.server.measure.report import print_rows, setup_of
from smol_lsp.server.measure.scores import Score, score, summarize
from smol_lsp.server.measure.tasks import Task, humaneval_tasks, is_humaneval, source_tasks, with_stale_suffix
from smol_lsp.server.settings.schema import Settings
from smol_lsp.server.terminal import load_with_progress, out, progress_bars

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
    tasks = _tasks(arguments, settings)
    scores: defaultdict[tuple[str, float, str], list[Score]] = defaultdict(list)
    options = replace(settings.options(gated=True), without=frozenset(arguments.without))
    with arguments.details.open("w", encoding="utf-8") if arguments.details else nullcontext() as details:
        engine = Engine(load_with_progress(settings.model_config()))
        with progress_bars() as bars:
            for task in bars.track(tasks, description="evaluating"):
                # The gated run replays the other's predictions, so it costs almost nothing.
                for gate in sorted({0.0, options.min_confidence}):
                    completion = answer(engine, task, replace(options, min_confidence=gate))
                    result = score(task, next(iter(completion.suggestions), None))
                    for language in ("all", task.query.language):
                        scores[task.mode, gate, language].append(result)
                    if details:
                        print(json.dumps(_detail(task, gate, completion, result)), file=details)
    rows = [
        {"mode": mode, "minConfidence": gate, "language": language, **summarize(group)}
        for (mode, gate, language), group in sorted(scores.items())
    ]
    model = engine.model
    if arguments.json:
        print(json.dumps({**setup_of(settings.model, model), "seed": arguments.seed, "results": rows}))
        return 0
    out.print(f"{settings.model} on {model.device} in {model.precision}, {model.context_tokens} tokens of context")
    print_rows(_COLUMNS, rows)
    return 0


def answer(engine: Engine, task: Task, options: Options) -> Completion:
    options = replace(options, multiline="always" if "\n" in task.truth.strip() else "never")
    return engine.complete(replace(task.query, options=options), CancelFlag())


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


def _detail(task: Task, gate: float, completion: Completion, result: Score) -> dict[str, object]:
    return {
        "task": task.name,
        "mode": task.mode,
        "minConfidence": gate,
        "typed": task.query.before.rpartition("\n")[2],
        "truth": task.truth,
        "suggestion": completion.suggestions[0].text if completion.suggestions else None,
        "exact": result.is_exact,
        "right": result.is_right,
        "pieces": [(piece.text, round(piece.probability, 4)) for piece in completion.pieces],
    }
