"""Serves one tab at a time. Each gets a language server of its own, and all share the one model."""

import asyncio
import json
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from typing import Any

from aiohttp import WSCloseCode, WSMsgType, web
from lsprotocol import types

from smol_lsp.server.playground.documents import Offered
from smol_lsp.server.playground.guard import refusal
from smol_lsp.server.protocol.configuration import SECTION
from smol_lsp.server.protocol.lsp import SmolServer
from smol_lsp.server.settings.layers import SettingsLayer
from smol_lsp.server.window import Shared

_NOTHING_STORED = SettingsLayer("the playground", {"diskCache": False})


class Tabs:
    def __init__(self, flags: SettingsLayer, documents: Sequence[Offered]) -> None:
        self._layers = (flags, _NOTHING_STORED)
        self._documents = documents
        # It outlives each tab, so a reload neither loads the model again nor stops a download.
        self.shared = Shared(may_clear_disk_cache=False)
        self._newest: web.WebSocketResponse | None = None
        self._turn = asyncio.Lock()
        self._server: SmolServer | None = None
        # What the next tab starts from. The browser must not keep the user's own file.
        self._settings: object = {}
        self._texts: dict[str, str] = {}

    def as_left(self) -> dict[str, object]:
        self._keep_texts()
        return {"settings": self._settings, "texts": self._texts}

    async def serve(self, tab: web.WebSocketResponse) -> None:
        previous, self._newest = self._newest, tab
        if previous is not None:
            await previous.close(message=b"The playground is open in another tab.")
        async with self._turn:
            server, writer = SmolServer(self._layers, self.shared), _Writer(tab)
            server.protocol.set_writer(writer, include_headers=False)
            self._server = server
            try:
                await server.protocol.answer(self._permitted_messages(tab))
            finally:
                self._keep_texts()
                self._server = None
                server.close()
                writer.close()

    async def _permitted_messages(self, tab: web.WebSocketResponse) -> AsyncIterator[Any]:
        async for frame in tab:
            message: Any = _parsed(frame.data) if frame.type is WSMsgType.TEXT else None
            if reason := refusal(message, self._documents):
                await tab.close(code=WSCloseCode.POLICY_VIOLATION, message=reason.encode())
                return
            if message.get("method") == types.WORKSPACE_DID_CHANGE_CONFIGURATION:
                self._settings = message["params"]["settings"][SECTION]
            elif message.get("method") == types.TEXT_DOCUMENT_DID_CLOSE:
                self._keep_texts()
            yield message

    def _keep_texts(self) -> None:
        for offered in self._documents:
            document = self._server.documents.get(offered.uri) if self._server and offered.is_users else None
            if document and document.buffer is not None:
                self._texts[offered.uri] = document.buffer.text(0, len(document.buffer))


class _Writer:
    """pygls's own sends binary frames, and raises in a task of its own once the tab has gone."""

    def __init__(self, tab: web.WebSocketResponse) -> None:
        self._unsent: asyncio.Queue[bytes] = asyncio.Queue()
        self._sending = asyncio.ensure_future(self._send(tab))

    def write(self, data: bytes) -> None:
        self._unsent.put_nowait(data)

    def close(self) -> None:
        self._sending.cancel()

    async def _send(self, tab: web.WebSocketResponse) -> None:
        with suppress(ConnectionError):
            while True:
                await tab.send_str((await self._unsent.get()).decode())


def _parsed(frame: str) -> Any:
    try:
        return json.loads(frame)
    except (ValueError, RecursionError):
        return None
