"""`smol-lsp --stdio`"""

import asyncio
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from smol_lsp.server.settings.layers import SettingsLayer

# The worker's Python code must not keep the event loop from a key for the default 5 ms.
THREAD_SWITCH_SECONDS = 0.0005


def run(flags: Sequence[SettingsLayer]) -> NoReturn:
    # Native libraries print to descriptor 1, so the protocol takes a copy and 1 becomes standard error.
    protocol_output = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    sys.setswitchinterval(THREAD_SWITCH_SECONDS)

    from smol_lsp.inference.worker import Worker
    from smol_lsp.server.protocol.lifetime import exit_soon
    from smol_lsp.server.protocol.lsp import SmolServer

    async def serve() -> NoReturn:
        try:
            status = await SmolServer(flags, Worker).protocol.serve(sys.stdin.buffer, protocol_output, exit_soon)
        except BrokenPipeError:
            status = 1
        # A normal exit would wait for native threads. All that is on disk is safe to stop in the middle.
        os._exit(status)

    asyncio.run(serve())
