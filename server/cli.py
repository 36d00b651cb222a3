"""The command line. Each command's module is imported only when it runs, so that start-up stays quick."""

import argparse
import importlib
import logging
import os
import re
import sys
from collections.abc import Sequence
from datetime import date
from importlib.metadata import version
from pathlib import Path
from typing import Any

from smol_lsp.inference.query import TECHNIQUES
from smol_lsp.models.errors import SmolError, describe
from smol_lsp.server.settings.file import file_layer
from smol_lsp.server.settings.layers import SettingsLayer, resolve
from smol_lsp.server.settings.schema import SCHEMA

_FLAG_TYPES = {"integer": int, "number": float}
_READING_SOURCE = ("complete", "eval", "bench")


def main(argv: Sequence[str] | None = None) -> int:
    # BLAS threads would only spin beside ONNX Runtime's.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    parser = _parser()
    arguments = parser.parse_args(argv)
    _start_logging(getattr(arguments, "verbose", False))
    flags = {name: getattr(arguments, name) for name in SCHEMA if hasattr(arguments, name)}
    command_line = SettingsLayer("the command line", flags)
    if arguments.stdio:
        from smol_lsp.server.commands import serve

        serve.run([command_line])
    if arguments.command is None:
        parser.print_help(sys.stderr)
        return 2
    if arguments.command == "eval":
        _choose_evaluation(parser, arguments)

    from smol_lsp.server.terminal import err, printable

    resolved = resolve([file_layer(), command_line])
    if resolved.errors and arguments.command in _READING_SOURCE:
        err.print(f"error: {printable(' '.join(resolved.errors))}")
        return 1
    for warning in (*resolved.errors, *resolved.warnings):
        err.print(f"warning: {printable(warning)}")
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        command = importlib.import_module(f"smol_lsp.server.commands.{arguments.module}")
        status: int = command.run(arguments, resolved.settings)
    except BrokenPipeError:
        return 1
    except (SmolError, OSError, MemoryError, ImportError) as error:
        err.print(f"error: {printable(describe(error))}")
        return 1
    except KeyboardInterrupt:
        return 130
    return status


def _parser() -> argparse.ArgumentParser:
    shared = _shared_flags()
    description = "Private, instant ghost-text completion from a small local model."
    # An abbreviation that works today would break when a later flag starts the same way.
    parser = argparse.ArgumentParser("smol-lsp", description=description, parents=[shared], allow_abbrev=False)
    parser.add_argument("--stdio", action="store_true", help="run the language server")
    parser.add_argument("--version", action="version", version=f"smol-lsp {version('smol-lsp')}")
    # Some clients pass this to every server.
    parser.add_argument("--clientProcessId", help=argparse.SUPPRESS)
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    def command(name: str, summary: str, module: str = "", json: bool = True) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary, parents=[shared], allow_abbrev=False)
        added.set_defaults(module=module or name)
        if json:
            added.add_argument("--json", action="store_true", help="print JSON")
        return added

    complete = command("complete", "print one suggestion")
    complete.add_argument("place", metavar="FILE[:LINE[:COL]]", help="1-based, the end by default; - reads stdin")
    complete.add_argument("--language", help="the language id, where the file's name doesn't tell")
    complete.add_argument("--show-prompt", action="store_true", help="also print what the model was given")

    pull = command("pull", "download and build a model", json=False)
    pull.add_argument("name", nargs="?", metavar="MODEL")

    models = command("models", "list, inspect, trim and remove models")
    models.add_argument("action", nargs="?", choices=["list", "show", "trim", "remove"], default="list")
    models.add_argument("name", nargs="?", metavar="MODEL")

    cache = command("cache", "show the size of what is on disk, or clear the cache")
    cache.add_argument("action", nargs="?", choices=["clear"])

    command("doctor", "check the installation and say how to fix it")

    evaluate = command("eval", "measure the quality of suggestions", module="evaluate")
    evaluate.add_argument("paths", nargs="*", type=Path, metavar="PATH", help="source folders or HumanEval files")
    evaluate.add_argument(
        "--commits", action="append", type=Path, metavar="REPO", help="type a git history again, in place of PATH"
    )
    evaluate.add_argument("--since", type=_day, metavar="YYYY-MM-DD", help="with --commits: leave out earlier ones")
    evaluate.add_argument("--characters", type=_positive, metavar="N", help="with --commits: how much to type (3,000)")
    evaluate.add_argument("--hunks", type=_positive, metavar="N", help="with --commits: how many to change (100)")
    evaluate.add_argument("--only", choices=["completions", "next-edits"], help="with --commits: measure just this")
    evaluate.add_argument("--cursors", type=_positive, help="how many (600 in source, all of HumanEval)")
    evaluate.add_argument("--seed", type=int, default=0)
    evaluate.add_argument(
        "--mode", choices=["rest", "closers", "both"], default="rest", help="what is left of the line"
    )
    evaluate.add_argument("--without", action="append", default=[], choices=TECHNIQUES, help="switch a technique off")
    evaluate.add_argument(
        "--stale-lines", type=int, default=0, metavar="N", help="use the suffix of a cursor N lines further down"
    )
    evaluate.add_argument("--first-lines", type=_positive, metavar="N", help="put cursors in each file's first N lines")
    evaluate.add_argument("--details", type=Path, metavar="FILE", help="write each answer as a line of JSON")

    bench = command("bench", "replay typing through the server and measure the wait")
    bench.add_argument("paths", nargs="*", type=Path, metavar="PATH", help="source to retype (smol-lsp's own)")
    bench.add_argument("--lines", type=_positive, default=24, help="how many lines each scenario retypes")
    bench.add_argument("--seed", type=int, default=0)
    bench.add_argument(
        "--scenario", action="append", choices=["forward", "mixed", "hurried", "busy"], help="all but busy by default"
    )
    bench.add_argument("--peer", metavar="URL", help="a running llama-server to measure in the same run")
    return parser


def _choose_evaluation(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> None:
    if bool(arguments.paths) == bool(arguments.commits):
        parser.error("eval takes either PATH or --commits REPO")
    for_cursors = "cursors", "without", "stale_lines", "first_lines"
    others = for_cursors if arguments.commits else ("since", "characters", "hunks", "only")
    if given := [name for name in others if getattr(arguments, name)]:
        flag = "--" + given[0].replace("_", "-")
        parser.error(f"{flag} has no effect {'with' if arguments.commits else 'without'} --commits")
    if arguments.commits:
        arguments.module = "evaluate_commits"


def _shared_flags() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(add_help=False, argument_default=argparse.SUPPRESS)
    parser.add_argument("--verbose", action="store_true", help="log timings and faults, never source text")
    group = parser.add_argument_group("settings")
    for name, schema in SCHEMA.items():
        options: dict[str, Any] = {
            "type": _FLAG_TYPES.get(schema["type"], str),
            "choices": schema.get("enum"),
        }
        if schema["type"] == "boolean":
            options = {"action": argparse.BooleanOptionalAction}
        elif schema["type"] == "array":
            options = {"action": "append"}
        flag = "--" + re.sub("([A-Z])", r"-\1", name).lower()
        group.add_argument(flag, dest=name, help=schema["description"].replace("`", ""), **options)
    return parser


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least 1")
    return int(text)


def _day(text: str) -> str:
    try:
        return date.fromisoformat(text).isoformat()
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a date such as 2025-11-01") from None


def _start_logging(verbose: bool) -> None:
    logging.basicConfig(format="%(levelname)s %(message)s", level=logging.WARNING)
    logging.getLogger("smol_lsp").setLevel(logging.DEBUG if verbose else logging.WARNING)
    # pygls logs whole messages, source text included. The hub's hints are not about this program.
    for noisy in ("pygls", "huggingface_hub"):
        logging.getLogger(noisy).propagate = False
        logging.getLogger(noisy).addHandler(logging.NullHandler())
    os.environ.setdefault("HF_HUB_VERBOSITY", "critical")
