"""The command line. Each command's module is imported only when it runs, so that start-up stays quick."""

import importlib
import logging
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from smol_lsp.models.errors import SmolError, describe

_READING_SOURCE = ("complete", "playground", "serve", "eval", "bench")


def main(argv: Sequence[str] | None = None) -> int:
    # BLAS threads would only spin beside ONNX Runtime's.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        try:
            return _run(sys.argv[1:] if argv is None else argv)
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes once more as it exits, and would report that this failed too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1


def _run(argv: Sequence[str]) -> int:
    # Each editor window starts with this, and the parser's imports would double the time until it has joined.
    if list(argv) == ["--stdio"]:
        _run_stdio({}, verbose=False)

    from smol_lsp.server.arguments import parse

    arguments = parse(argv)
    if arguments.stdio:
        _run_stdio(arguments.settings_layer.values, arguments.verbose)

    from smol_lsp.models.migration import remove_old_caches
    from smol_lsp.server.settings.file import file_layer
    from smol_lsp.server.settings.layers import resolve
    from smol_lsp.server.terminal import err, printable

    start_logging(arguments.verbose)
    remove_old_caches()
    resolved = resolve([file_layer(), arguments.settings_layer])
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
        raise
    except (SmolError, OSError, MemoryError, ImportError) as error:
        err.print(f"error: {printable(describe(error))}")
        return 1
    except KeyboardInterrupt:
        return 130
    return status


def _run_stdio(flags: dict[str, object], verbose: bool) -> NoReturn:
    from smol_lsp.server.commands import stdio

    start_logging(verbose)
    stdio.run(flags)


def start_logging(verbose: bool) -> None:
    logging.basicConfig(format="%(levelname)s %(message)s", level=logging.WARNING)
    logging.getLogger("smol_lsp").setLevel(logging.DEBUG if verbose else logging.WARNING)
    # pygls and aiohttp log whole messages, source text included. The hub's hints are not about this program.
    for noisy in ("pygls", "aiohttp", "huggingface_hub"):
        logging.getLogger(noisy).propagate = False
        logging.getLogger(noisy).addHandler(logging.NullHandler())
    os.environ.setdefault("HF_HUB_VERBOSITY", "critical")
