"""Cursors with a known answer: from HumanEval's infilling files, or from any source code."""

import gzip
import json
import random
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from rapidfuzz.distance import Levenshtein

from smol_lsp.inference.query import Query, Suggestion
from smol_lsp.inference.text.indentation import indentation
from smol_lsp.inference.text.languages import language_named
from smol_lsp.inference.text.pairs import Scanner
from smol_lsp.models.errors import SmolError
from smol_lsp.server.command_query import query_for_text, query_in
from smol_lsp.server.measure.corpus import Line, SourceFile, sample_lines
from smol_lsp.server.settings.schema import Settings
from smol_lsp.server.text_files import decode, normalized
from smol_lsp.server.workspace import MOST_RELATED_FILES, Workspace


@dataclass(frozen=True)
class Task:
    name: str
    mode: str
    query: Query
    truth: str
    # What an editor would have inserted after the cursor. The truth contains it.
    closers: str = ""

    def score(self, suggestion: Suggestion | None) -> dict[str, float]:
        text, replaces = (suggestion.text, suggestion.replaces) if suggestion else ("", 0)
        finished, truth = (text + self.closers[replaces:]).rstrip(), self.truth
        if self.mode == "humaneval":
            # As that benchmark's own exact match does.
            text, finished, truth = text.strip(), finished.strip(), truth.strip()
        is_right = suggestion is not None and truth.startswith(text)
        return {
            "exactMatch": finished == truth,
            "editSimilarity": Levenshtein.normalized_similarity(finished, truth),
            "shown": suggestion is not None,
            "right": is_right,
            "charactersSaved": (len(text) - replaces) * is_right,
        }


def is_humaneval(path: Path) -> bool:
    return path.name.lower().endswith((".jsonl", ".jsonl.gz"))


def humaneval_tasks(path: Path, count: int | None, seed: int) -> list[Task]:
    try:
        data = path.read_bytes()
        lines = decode(gzip.decompress(data) if path.suffix.lower() == ".gz" else data, str(path)).split("\n")
    except (OSError, EOFError, zlib.error) as error:
        raise SmolError(f"Could not read {path}: {error}.") from error
    tasks = []
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            row = json.loads(line)
            before, truth, after = (normalized(row[key]) for key in ("prompt", "canonical_solution", "suffix"))
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise SmolError(
                f"Line {number} of {path} is not JSON with `prompt`, `canonical_solution` and `suffix`."
            ) from error
        if truth.endswith("\n"):
            # In an editor, the missing line's end is there already.
            truth, after = truth[:-1], "\n" + after
        query = replace(query_for_text(before, after, "python"), path="solution.py")
        tasks.append(Task(str(row.get("task_id", number)), "humaneval", query, truth))
    if not tasks:
        raise SmolError(f"{path} holds no task.")
    return random.Random(seed).sample(tasks, count) if count and count < len(tasks) else tasks


def source_tasks(
    files: Sequence[SourceFile], count: int, seed: int, modes: Sequence[str], first_lines: int | None = None
) -> list[Task]:
    rng, tasks = random.Random(seed), []
    for line in sample_lines(files, count, rng, first_lines):
        column = rng.randrange(len(indentation(line.text)), len(line.text))
        # The files beside it stand in for the editor's other tabs.
        siblings = [f for f in files if f is not line.file and _are_siblings(f, line.file)]
        tabs = rng.sample(siblings, min(len(siblings), MOST_RELATED_FILES))
        tasks += [_source_task(line, column, mode, tabs) for mode in modes]
    return tasks


def with_stale_suffix(task: Task, lines: int) -> Task:
    """As if the cursor had come from `lines` further down, or up, and the prompt had kept its suffix."""
    above, (rest, *below) = task.query.before.split("\n")[:-1], task.query.after.split("\n")
    stale = below[lines:] if lines >= 0 else above[lines:] + below
    return replace(task, query=replace(task.query, after="\n".join([rest, *stale])))


def auto_closers(line: str, column: int, language_id: str) -> str:
    """The line's closers for what was opened on it before the cursor."""
    scanner = Scanner(language_named(language_id))
    scanner.start_line(line)
    scanner.read(column)
    scanner.opens_new = True
    scanner.read()
    closings = (each for each in scanner.closings if each.index >= column and each.pair and not each.pair.is_new)
    return "".join(each.closer for each in closings if not each.closer.isalpha())


def _source_task(line: Line, column: int, mode: str, tabs: Sequence[SourceFile]) -> Task:
    file, offset = line.file, line.start + column
    closers = auto_closers(line.text, column, file.language) if mode == "closers" else ""
    line_end = file.text.find("\n", offset)
    after = closers + (file.text[line_end:] if line_end >= 0 else "")
    # The user's settings chose the files already. The disk holds the answer, so it is not indexed.
    workspace = Workspace(Settings(project_context="open"), [file.root])
    for tab in tabs:
        workspace.documents.open(tab.path.as_uri(), tab.language, tab.text)
    query = query_in(workspace, file.path.as_uri(), file.language, file.text[:offset], after, file.path)
    number = file.text.count("\n", 0, offset) + 1
    return Task(f"{file.label}:{number}:{column + 1}", mode, query, line.text[column:], closers)


def _are_siblings(first: SourceFile, second: SourceFile) -> bool:
    return first.language == second.language and first.path.parent == second.path.parent
