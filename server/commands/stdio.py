"""`smol-lsp --stdio`"""

import os
import sys
import threading
from multiprocessing.connection import Connection
from typing import BinaryIO, NoReturn

from smol_lsp.server.daemon.relay import Relay, greeting_for, join_engine
from smol_lsp.server.daemon.replay import found_in
from smol_lsp.server.protocol.lifetime import exit_now, exit_soon, exit_with
from smol_lsp.server.protocol.wire import read_frames

COMMAND_LINE = "the command line"


def run(flags: dict[str, object]) -> NoReturn:
    """To join an engine that is running, it imports little and reads no settings. The engine does that."""
    # Native libraries print to descriptor 1, so the protocol takes a copy and 1 becomes standard error.
    output = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    greeting = greeting_for({COMMAND_LINE: flags})
    if flags.get("sharedEngine") is not False and (connection := join_engine(greeting, _file_allows_sharing)):
        _relay(greeting, connection, output)
    _run_alone(flags, output)


def _file_allows_sharing() -> bool:
    from smol_lsp.server.settings.file import file_layer
    from smol_lsp.server.settings.layers import resolve

    return resolve([file_layer()]).settings.shared_engine


def _relay(greeting: bytes, connection: Connection, output: BinaryIO) -> NoReturn:
    def deliver(body: bytes) -> None:
        try:
            output.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
            output.flush()
        except OSError:
            exit_now(1)

    relay = Relay(greeting, connection, deliver, exit_now)
    is_initialized = False
    for frame in read_frames(sys.stdin.buffer):
        relay.send(frame)
        if not is_initialized and found_in(message := frame.parsed(), "method") == "initialize":
            is_initialized = True
            exit_with(found_in(message, "params", "processId"))
    exit_soon()
    relay.end_of_input()
    while True:
        threading.Event().wait()


def _run_alone(flags: dict[str, object], output: BinaryIO) -> NoReturn:
    import asyncio

    from smol_lsp.server.daemon.session import prepare_process
    from smol_lsp.server.protocol.lsp import SmolServer
    from smol_lsp.server.settings.layers import SettingsLayer
    from smol_lsp.server.window import Shared

    async def serve() -> NoReturn:
        server = SmolServer([SettingsLayer(COMMAND_LINE, flags)], Shared())
        server.on_editor = exit_with
        try:
            status = await server.protocol.serve(sys.stdin.buffer, output, exit_soon)
        except BrokenPipeError:
            status = 1
        exit_now(status)

    prepare_process()
    asyncio.run(serve())
