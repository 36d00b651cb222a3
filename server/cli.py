"""The command line. Each command's module is imported only when it runs, so that start-up stays quick."""

import importlib
import logging
import os
import sys
from argparse import Namespace
from collections.abc import Sequence

from smol_lsp.models.errors import SmolError, describe
from smol_lsp.models.migration import remove_old_caches
from smol_lsp.server.arguments import parse
from smol_lsp.server.settings.file import file_layer
from smol_lsp.server.settings.layers import resolve

_READING_SOURCE = ("complete", "playground", "serve", "eval", "bench")


def main(argv: Sequence[str] | None = None) -> int:
    # BLAS threads would only spin beside ONNX Runtime's.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        try:
            return _run(parse(argv))
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes once more as it exits, and would report that this failed too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1


def _run(arguments: Namespace) -> int:
    start_logging(arguments.verbose)
    try:
        remove_old_caches()
    except SmolError as error:
        logging.getLogger(__name__).warning("%s", error)
    if arguments.stdio:
        from smol_lsp.server.commands import stdio

        stdio.run(arguments.settings_layer)

    from smol_lsp.server.terminal import err, printable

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


def start_logging(verbose: bool) -> None:
    logging.basicConfig(format="%(levelname)s %(message)s", level=logging.WARNING)
    logging.getLogger("smol_lsp").setLevel(logging.DEBUG if verbose else logging.WARNING)
    # pygls and aiohttp log whole messages, source text included. The hub's hints are not about this program.
    for noisy in ("pygls", "aiohttp", "huggingface_hub"):
        logging.getLogger(noisy).propagate = False
        logging.getLogger(noisy).addHandler(logging.NullHandler())
    os.environ.setdefault("HF_HUB_VERBOSITY", "critical")
