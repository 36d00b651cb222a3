"""Empties real function bodies down to their docstring, and asks for them back.

    python benchmarks/blocks.py CORPUS/syntax-final [--device cuda]

It needs tree-sitter, tree-sitter-go, tree-sitter-rust and tree-sitter-typescript, which judge whether a file parses.
"""

import argparse
import ast
import random
from collections import Counter
from dataclasses import replace
from pathlib import Path

import tree_sitter
import tree_sitter_go
import tree_sitter_rust
import tree_sitter_typescript

from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.completion.engine import Engine
from smol_lsp.inference.loading.loader import load
from smol_lsp.server.command_query import query_for_text
from smol_lsp.server.measure.corpus import read_files
from smol_lsp.server.settings.schema import Settings

GRAMMARS = {
    "go": tree_sitter_go.language(),
    "rust": tree_sitter_rust.language(),
    "typescript": tree_sitter_typescript.language_typescript(),
    "typescriptreact": tree_sitter_typescript.language_tsx(),
}
FUNCTIONS = ("function_declaration", "method_declaration", "method_definition", "function_item", "arrow_function")
LEAST_LINES = 2


def tree_of(text, language):
    return tree_sitter.Parser(tree_sitter.Language(GRAMMARS[language])).parse(text.encode()).root_node


def parses(text, language):
    if language != "python":
        return not tree_of(text, language).has_error
    try:
        ast.parse(text)
    except SyntaxError:
        return False
    return True


def bodies(file):
    """The first line of each documented function's code, and the line past its last."""
    if file.language == "python":
        for node in ast.walk(ast.parse(file.text)):
            if isinstance(node, ast.FunctionDef) and ast.get_docstring(node) and len(node.body) > 1:
                yield node.body[0].end_lineno, node.end_lineno
        return
    lines, nodes = file.text.split("\n"), [tree_of(file.text, file.language)]
    while nodes:
        node = nodes.pop()
        nodes += node.children
        body = node.type in FUNCTIONS and node.child_by_field_name("body")
        # These languages keep the docstring above the function.
        if body and "block" in body.type and lines[node.start_point[0] - 1].lstrip().startswith(("//", "*/", "/**")):
            yield body.start_point[0] + 1, body.end_point[0]


def emptied(files, group):
    for file in files:
        if file.language.startswith(group) and parses(file.text, file.language):
            lines = file.text.split("\n")
            for first, end in bodies(file):
                code = [line for line in lines[first:end] if line.strip()]
                if len(code) >= LEAST_LINES:
                    indent = code[0][: len(code[0]) - len(code[0].lstrip())]
                    yield "\n".join([*lines[:first], indent]), "\n".join(["", *lines[end:]]), file.language


def ask(engine, settings, before, after, language, invoked):
    """With no time limit, which is what a pause gives an automatic request."""
    options = replace(settings.options(gated=not invoked), closes_pairs=True)
    query = replace(query_for_text(before, after, language), invoked=invoked, options=options)
    return next(iter(engine.complete(query, CancelFlag()).suggestions), None)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--bodies", type=int, default=50, help="for each language")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--context-tokens", type=int, default=640)
    parser.add_argument("--show", action="store_true", help="print each answer after which the file doesn't parse")
    arguments = parser.parse_args()
    settings = Settings(device=arguments.device, context_tokens=arguments.context_tokens)
    engine, files = Engine(load(settings.model_config()).model), read_files([arguments.folder], settings)
    for group in ("python", "go", "rust", "typescript"):
        counts = Counter()
        for before, after, language in random.Random(0).sample(list(emptied(files, group)), arguments.bodies):
            for manner, invoked in (("by hand", True), ("automatic", False)):
                found = ask(engine, settings, before, after, language, invoked)
                text = found.text + found.closers if found else ""
                is_sound = bool(text) and parses(before + text + after, language)
                counts[f"{manner}: shown"] += bool(text)
                counts[f"{manner}: parses"] += is_sound
                counts[f"{manner}: several lines"] += is_sound and "\n" in text
                if arguments.show and invoked and not is_sound:
                    print(f"{before[-200:]}‸{text}‸{after[:40]}\n{'=' * 40}")
        print(group, f"of {arguments.bodies}:", dict(counts), flush=True)


if __name__ == "__main__":
    main()
