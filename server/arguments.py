"""The commands' arguments, and their help. Each command's help fits 24 lines of 80 columns."""

import argparse
import re
import textwrap
from collections.abc import Callable, Sequence
from datetime import date
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from smol_lsp.server.commands.stdio import COMMAND_LINE
from smol_lsp.server.settings.layers import SettingsLayer
from smol_lsp.server.settings.schema import SCHEMA

_FLAG_TYPES = {"integer": int, "number": float}
_ABOUT_SETTINGS = "Each setting is a flag too, such as --model. --help-settings lists them."
_FORMATTER = partial(argparse.RawDescriptionHelpFormatter, max_help_position=24)

_AddArgument = Callable[..., object]


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    """Exits after help, or a usage error. `module` names the command's module, and `settings_layer` has its flags."""
    parser = argparse.ArgumentParser(
        "smol-lsp",
        **_style(
            "(--stdio | --version | COMMAND) [FLAGS]",
            "Private, instant ghost-text completion from a small local model.",
            "complete main.py:12",
        ),
    )
    parser.add_argument("--stdio", action="store_true", help="run the language server")
    parser.add_argument("--verbose", action="store_true", help="log timings and faults, never source text")
    parser.add_argument(
        "--version", action="version", version=f"smol-lsp {version('smol-lsp')}", help=argparse.SUPPRESS
    )
    # Some clients pass this to every server.
    parser.add_argument("--clientProcessId", help=argparse.SUPPRESS)
    commands = parser.add_subparsers(dest="command", prog="smol-lsp", metavar="COMMAND [...]", title="commands")

    def command(name: str, usage: str, summary: str, example: str, module: str = "") -> _AddArgument:
        style = _style(f"{usage} [FLAGS]".lstrip(), summary, f"{name} {example}".rstrip())
        added = commands.add_parser(name, help=summary, **style)
        added.set_defaults(module=module or name)
        added.add_argument("--verbose", action="store_true", default=argparse.SUPPRESS, help=argparse.SUPPRESS)
        group = added.add_argument_group("arguments")
        if name not in ("playground", "pull", "serve", "stop"):
            group.add_argument("--json", action="store_true", help="print JSON")
        return group.add_argument

    _complete(command("complete", "FILE[:LINE[:COL]]", "print one suggestion", "- --path src/app.py < draft.py"))
    _playground(command("playground", "[FILE]", "try it in a browser", "src/app.py --model SmolLM2-360M"))
    add = command("serve", "[--port N]", "answer Zed, llama.vim and others over HTTP", "--port 8012")
    add("--port", type=_port, default=8012, metavar="N", help="listen on this port of 127.0.0.1 (8012)")
    command("stop", "", "stop the engine that your windows share", "")
    add = command("pull", "[MODEL]", "download and build a model", "SmolLM2-360M")
    add("name", nargs="?", metavar="MODEL", help="the `model` setting by default")
    add = command("models", "[ACTION] [MODEL]", "list, inspect, trim and remove models", "show SmolLM2-360M")
    actions = ["list", "show", "trim", "remove"]
    add("action", nargs="?", choices=actions, default="list", metavar="ACTION", help="%(choices)s")
    add("name", nargs="?", metavar="MODEL", help="a catalog name, a Hugging Face id or a path")
    add = command("cache", "[clear]", "show what is on disk, or clear the cache", "clear")
    add("action", nargs="?", choices=["clear"], metavar="clear", help="remove stored suggestions")
    command("doctor", "", "check the installation and say how to fix it", "--device cpu")
    summary, example = "measure the quality of suggestions", "--commits ~/my-project --since 2025-11-01"
    _evaluate(command("eval", "(PATH... | --commits REPO)", summary, example, module="evaluate"))
    _bench(command("bench", "[PATH...]", "replay typing and measure the wait", "~/my-project --scenario forward"))

    arguments = parser.parse_args(argv)
    if arguments.command is None and not arguments.stdio:
        parser.exit(2, parser.format_help())
    if arguments.command == "eval":
        _choose_evaluation(commands.choices["eval"], arguments)
    flags = {name: getattr(arguments, name) for name in SCHEMA if hasattr(arguments, name)}
    arguments.settings_layer = SettingsLayer(COMMAND_LINE, flags)
    return arguments


def _style(usage: str, summary: str, example: str) -> dict[str, Any]:
    return {
        "usage": f"%(prog)s {usage}",
        "description": summary[0].upper() + summary[1:].rstrip(".") + ".",
        "epilog": f"Example: smol-lsp {example}\n{_ABOUT_SETTINGS}",
        "formatter_class": _FORMATTER,
        "parents": [_unlisted_flags()],
        "add_help": False,
        # An abbreviation that works today would break when a later flag starts the same way.
        "allow_abbrev": False,
    }


def _complete(add: _AddArgument) -> None:
    add("place", metavar="FILE[:LINE[:COL]]", help="1-based, the end by default; - reads stdin")
    add("--path", type=Path, metavar="FILE", help="with -: the file that the text stands for")
    add("--language", metavar="ID", help="where the file's name doesn't tell")
    add("--show-prompt", action="store_true", help="also print what the model was given")


def _playground(add: _AddArgument) -> None:
    add("file", nargs="?", type=Path, metavar="FILE", help="start from a copy of this file")
    add("--port", type=_port, metavar="N", help="listen on this port of 127.0.0.1 (27615)")
    add("--no-browser", action="store_true", help="only print the URL")


def _evaluate(add: _AddArgument) -> None:
    add("paths", nargs="*", type=Path, metavar="PATH", help="source folders or HumanEval files")
    add("--cursors", type=_positive, metavar="N", help="how many (600 in source, all of HumanEval)")
    modes = ["rest", "closers", "both"]
    add("--mode", choices=modes, default="rest", metavar="MODE", help="what is left of the line: %(choices)s")
    add("--without", action="append", default=[], type=_technique, metavar="NAME", help="switch a technique off")
    add("--stale-lines", type=int, default=0, metavar="N", help="use the suffix of a cursor N lines further down")
    add("--first-lines", type=_positive, metavar="N", help="put cursors in each file's first N lines")
    add("--commits", action="append", type=Path, metavar="REPO", help="type a git history again, in place of PATH")
    add("--since", type=_day, metavar="YYYY-MM-DD", help="with --commits: leave out earlier ones")
    add("--characters", type=_positive, metavar="N", help="with --commits: how much to type (3,000)")
    add("--hunks", type=_positive, metavar="N", help="with --commits: how many to change (100)")
    add(
        "--only",
        choices=["completions", "changed-lines", "next-edits"],
        metavar="PART",
        help="with --commits: %(choices)s",
    )
    add("--seed", type=int, default=0, metavar="N", help="chooses the sample")
    add("--details", type=Path, metavar="FILE", help="write each answer as a line of JSON")


def _bench(add: _AddArgument) -> None:
    add("paths", nargs="*", type=Path, metavar="PATH", help="source to retype (smol-lsp's own)")
    add("--lines", type=_positive, default=24, metavar="N", help="how many lines each scenario retypes")
    add("--seed", type=int, default=0, metavar="N", help="chooses the lines")
    scenarios = ["forward", "mixed", "hurried", "busy"]
    add("--scenario", action="append", choices=scenarios, metavar="NAME", help="%(choices)s (all but busy)")
    add("--delay", type=_positive, default=0, metavar="MS", help="ask this long after each key, as some editors do")
    add("--without", action="append", default=[], type=_technique, metavar="NAME", help="switch a technique off")
    add("--peer", metavar="URL", help="a running llama-server to measure in the same run")


def _choose_evaluation(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> None:
    if bool(arguments.paths) == bool(arguments.commits):
        parser.error("eval takes either PATH or --commits REPO")
    for_cursors = "cursors", "stale_lines", "first_lines"
    others = for_cursors if arguments.commits else ("since", "characters", "hunks", "only")
    if given := [name for name in others if getattr(arguments, name)]:
        flag = "--" + given[0].replace("_", "-")
        parser.error(f"{flag} has no effect {'with' if arguments.commits else 'without'} --commits")
    if arguments.commits:
        arguments.module = "evaluate_commits"


def _unlisted_flags() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(add_help=False, argument_default=argparse.SUPPRESS)
    parser.add_argument("-h", "--help", action="help", help=argparse.SUPPRESS)
    parser.add_argument("--help-settings", action=_ListSettings, nargs=0, help=argparse.SUPPRESS)
    for name, schema in SCHEMA.items():
        options: dict[str, Any] = {"type": _FLAG_TYPES.get(schema["type"], str), "choices": schema.get("enum")}
        if schema["type"] == "boolean":
            options = {"action": argparse.BooleanOptionalAction}
        elif schema["type"] == "array":
            options = {"action": "append"}
        parser.add_argument(_flag(name), dest=name, help=argparse.SUPPRESS, **options)
    return parser


class _ListSettings(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        for name, schema in SCHEMA.items():
            value = "|".join(schema.get("enum", ["VALUE"]))
            print(f"{_flag(name)}, --no{_flag(name)[1:]}" if schema["type"] == "boolean" else f"{_flag(name)} {value}")
            print(textwrap.indent(textwrap.fill(schema["description"], 74), "    "))
        parser.exit()


def _flag(setting: str) -> str:
    return "--" + re.sub("([A-Z])", r"-\1", setting).lower()


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least 1")
    return int(text)


def _technique(text: str) -> str:
    from smol_lsp.server.measure.ablation import TECHNIQUES

    if text not in TECHNIQUES:
        raise argparse.ArgumentTypeError(f"{text!r} is not one of {', '.join(TECHNIQUES)}")
    return text


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"{text!r} is not a port from 0 to 65535")
    return int(text)


def _day(text: str) -> str:
    try:
        return date.fromisoformat(text).isoformat()
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a date such as 2025-11-01") from None
