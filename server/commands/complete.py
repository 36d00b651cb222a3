"""`smol-lsp complete FILE[:LINE[:COL]]`"""

import json
import re
import sys
import time
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.completion.engine import Engine
from smol_lsp.inference.query import Piece, Query
from smol_lsp.inference.text.cursor import read_cursor
from smol_lsp.inference.text.languages import language_of_file
from smol_lsp.inference.text.verdict import settled_text
from smol_lsp.models.errors import SmolError
from smol_lsp.server import prompt_view, reasons
from smol_lsp.server.command_query import query_in
from smol_lsp.server.settings.schema import Settings
from smol_lsp.server.terminal import err, load_with_progress, printable
from smol_lsp.server.text_files import MOST_DOCUMENT_BYTES, decode, read_text
from smol_lsp.server.workspace import Workspace

_STANDARD_INPUT = "stdin:"


def run(arguments: Namespace, settings: Settings) -> int:
    query = _read_query(arguments.place, arguments.path, arguments.language, settings)
    started = time.perf_counter()
    engine = Engine(load_with_progress(settings.model_config()))
    load_seconds = time.perf_counter() - started
    cursor, printed = read_cursor(query), ""

    def show(text: str) -> None:
        nonlocal printed
        if len(text) > len(printed) and not arguments.json:
            print(printable(text[len(printed) :]), end="", flush=True)
            printed = text

    def stream(pieces: tuple[Piece, ...]) -> None:
        show(settled_text(cursor, pieces))

    completion = engine.complete(query, CancelFlag(), stream)
    prompt = prompt_view.as_json(completion.prompt)
    suggestion, usage = next(iter(completion.suggestions), None), completion.usage
    if arguments.json:
        answer = {
            "text": suggestion.text if suggestion else "",
            "replaces": suggestion.replaces if suggestion else 0,
            "confidence": suggestion.confidence if suggestion else None,
            "reason": reasons.OF_COMPLETION[completion.silence].code,
            "model": settings.model,
            "device": engine.model.device,
            "precision": engine.model.precision,
            "promptTokens": usage.prompt_tokens,
            "reusedTokens": usage.reused_tokens,
            "generatedTokens": usage.generated_tokens,
            "loadMs": round(load_seconds * 1000, 1),
            "firstTokenMs": round(usage.first_token_seconds * 1000, 1),
            "totalMs": round(usage.total_seconds * 1000, 1),
        }
        print(json.dumps(answer | {"prompt": prompt} if arguments.show_prompt else answer))
    elif suggestion:
        show(suggestion.text + "\n")
    else:
        err.print(f"No suggestion. {reasons.OF_COMPLETION[completion.silence].message}")
    if arguments.show_prompt and not arguments.json:
        err.print(printable(prompt_view.as_text(prompt)))
    return 0


def _read_query(place: str, path: Path | None, language: str | None, settings: Settings) -> Query:
    name, line, column = _parse_place(place)
    if path and name != "-":
        raise SmolError("--path is for text on standard input. Give - as the file, or leave --path out.")
    if name == "-":
        uri = path.absolute().as_uri() if path else _STANDARD_INPUT
        text = decode(sys.stdin.buffer.read(MOST_DOCUMENT_BYTES + 1), "The input")
    else:
        uri = Path(name).absolute().as_uri()
        text = read_text(Path(name))
    offset = _offset(text, line, column)
    language = language or language_of_file(Path(path or name).name)
    query = query_in(Workspace(settings), uri, language, text[:offset], text[offset:], path or name)
    return replace(query, options=settings.options(gated=False))


def _parse_place(place: str) -> tuple[str, int | None, int | None]:
    """A file's own name may hold colons and digits, so the longest name that exists wins."""
    name, numbers = place, list[int]()
    while len(numbers) < 2 and not Path(name).exists() and (found := re.fullmatch(r"(.+):([0-9]+)", name, re.DOTALL)):
        name, numbers = found[1], [int(found[2]), *numbers]
    return name, next(iter(numbers), None), numbers[1] if len(numbers) > 1 else None


def _offset(text: str, line: int | None, column: int | None) -> int:
    if line is None:
        return len(text)
    lines = text.split("\n")
    if not 1 <= line <= len(lines):
        raise SmolError(f"There is no line {line}: the lines are 1 to {len(lines)}.")
    last_column = len(lines[line - 1]) + 1
    if column is not None and not 1 <= column <= last_column:
        raise SmolError(f"Line {line} has no column {column}: its columns are 1 to {last_column}.")
    return sum(len(each) + 1 for each in lines[: line - 1]) + (column or last_column) - 1
