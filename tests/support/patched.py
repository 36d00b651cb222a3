"""For a program that patches the server and then runs it. Its engine is the same program, so the patch holds there."""

import os
import sys
import zlib

from smol_lsp.server.cli import main
from smol_lsp.server.daemon import control, process

_AS_ENGINE = "--as-engine"


def run_patched():
    if sys.argv[1:2] == [_AS_ENGINE]:
        return process.main(*sys.argv[2:])
    program = sys.orig_argv[1 : len(sys.orig_argv) - len(sys.argv) + 1]
    control.COMMAND = [sys.executable, *program, _AS_ENGINE]
    # No other program joins it.
    os.environ["SMOL_LSP_PATCHED"] = str(zlib.crc32(repr(program).encode()))
    return main()
