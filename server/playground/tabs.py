"""Serves one tab at a time. Each gets a language server of its own, and all share the one model."""

import asyncio
import json
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from typing import Any

from websockets import CloseCode, ConnectionClosed
from websockets.asyncio.server import ServerConnection, broadcast

from smol_lsp.server.playground.documents import Offered
from smol_lsp.server.playground.guard import refusal
from smol_lsp.server.playground.shared_worker import SharedWorker
from smol_lsp.server.protocol.lsp import SmolServer
from smol_lsp.server.settings.layers import SettingsLayer

_NOTHING_STORED = SettingsLayer("the playground", {"diskCache": False})


class Tabs:
    def __init__(self, flags: SettingsLayer, documents: Sequence[Offered]) -> None:
        self._layers = (flags, _NOTHING_STORED)
        self._documents = documents
        self._worker = SharedWorker()
        self._newest: ServerConnection | None = None
        self._turn = asyncio.Lock()

    async def serve(self, tab: ServerConnection) -> None:
        previous, self._newest = self._newest, tab
        if previous:
            await previous.close(reason="The playground is open in another tab.")
        async with self._turn:
            server = SmolServer(self._layers, self._worker.lend)
            server.protocol.set_writer(_Writer(tab), include_headers=False)
            try:
                await server.protocol.answer(self._permitted_messages(tab))
            finally:
                server.close()

    async def _permitted_messages(self, tab: ServerConnection) -> AsyncIterator[Any]:
        with suppress(ConnectionClosed):
            async for frame in tab:
                message = _parsed(frame)
                if reason := refusal(message, self._documents):
                    await tab.close(CloseCode.POLICY_VIOLATION, reason)
                    return
                yield message


class _Writer:
    """pygls's own sends binary frames, and raises in a task of its own once the tab has gone."""

    def __init__(self, tab: ServerConnection) -> None:
        self._tab = tab

    def write(self, data: bytes) -> None:
        broadcast([self._tab], data.decode())

    def close(self) -> None:
        """The socket closes when `Tabs.serve` returns."""


def _parsed(frame: str | bytes) -> Any:
    try:
        return json.loads(frame)
    except (ValueError, RecursionError):
        return None
