"""The engine's end of one window's connection. It has an event loop of its own, so it can hold up no other."""

import asyncio
import gc
import json
import logging
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from contextvars import ContextVar
from multiprocessing.connection import Connection

from smol_lsp.models.migration import remove_old_caches
from smol_lsp.server.daemon.address import GONE, Tag
from smol_lsp.server.protocol.lsp import SmolServer
from smol_lsp.server.protocol.rpc import messages_from
from smol_lsp.server.protocol.wire import Frame
from smol_lsp.server.settings.layers import SettingsLayer, Shell
from smol_lsp.server.settings.schema import Settings
from smol_lsp.server.window import Shared

# A worker's Python code must not keep an event loop from a key for the default 5 ms.
_THREAD_SWITCH_SECONDS = 0.0005

_current: ContextVar["Session | None"] = ContextVar("session", default=None)


def prepare_process() -> None:
    sys.setswitchinterval(_THREAD_SWITCH_SECONDS)
    remove_old_caches()


class Session:
    def __init__(self, connection: Connection, greeting: bytes, can_run_alone: bool) -> None:
        told = json.loads(greeting)
        self._layers = [SettingsLayer(*each) for each in told["layers"].items()]
        self._shell = Shell(told["environment"], told["folder"])
        self._log_level: int = told["logLevel"]
        self._connection = connection
        self._can_run_alone = can_run_alone
        self._reading, self._writing = threading.Lock(), threading.Lock()
        self._has_ended = False
        self._server: SmolServer | None = None

    def serve(self, shared: Shared) -> None:
        logger = logging.getLogger("smol_lsp")
        logger.setLevel(min(logger.getEffectiveLevel(), self._log_level))
        status = 1
        try:
            status = asyncio.run(self._serve(shared))
        finally:
            self.end(Tag.EXIT + b"%d" % status)
            # A server is full of cycles, and they hold the window's text.
            self._server = None
            gc.collect()
            # If the connection were closed in the middle of a read, the rest could come from another window's.
            with self._reading:
                pass

    def end(self, last_packet: bytes) -> None:
        with self._writing:
            self._send(last_packet)
            self._has_ended = True

    def write(self, data: bytes) -> None:
        """This and `close` make it pygls's writer."""
        with self._writing:
            self._send(Tag.MESSAGE + data)

    def close(self) -> None:
        """The connection closes when `serve` returns."""

    def log(self, level: int, line: str) -> None:
        """From any thread, none of which may wait for this window."""

        def send() -> None:
            with self._writing:
                self._send(Tag.LOG + line.encode(errors="backslashreplace"))

        if (server := self._server) and level >= self._log_level:
            server.window.call_soon(send)

    async def _serve(self, shared: Shared) -> int:
        _current.set(self)
        server = self._server = SmolServer(self._layers, shared, self._shell)
        server.on_settings = self._leave_if_told
        server.protocol.set_writer(self, include_headers=False)
        try:
            return await server.protocol.answer(messages_from(self._frames()))
        finally:
            server.close()

    def _frames(self) -> Iterator[Frame]:
        with suppress(*GONE):
            while (packet := self._next_packet()) != Tag.END_OF_INPUT:
                yield Frame(packet[1:], packet.startswith(Tag.TOO_LONG))

    def _next_packet(self) -> bytes:
        with self._reading:
            return Tag.END_OF_INPUT if self._has_ended else self._connection.recv_bytes()

    def _leave_if_told(self, settings: Settings) -> None:
        if self._can_run_alone and not settings.shared_engine:
            self.end(Tag.RUN_ALONE)

    def _send(self, packet: bytes) -> None:
        with suppress(*GONE):
            if not self._has_ended:
                self._connection.send_bytes(packet)


class LogToWindows(logging.Handler):
    """A window's own lines go to it alone. Those of a model or an index hold no text, and go to all."""

    def __init__(self, sessions: Sequence[Session]) -> None:
        super().__init__()
        self._sessions = sessions

    def emit(self, record: logging.LogRecord) -> None:
        own = _current.get()
        for session in [own] if own else list(self._sessions):
            session.log(record.levelno, f"{record.levelname} {record.getMessage()}")
