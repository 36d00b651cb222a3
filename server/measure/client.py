"""A minimal editor that drives `smol-lsp --stdio` over the real protocol."""

import asyncio
import json
import os
import sys
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import psutil

from smol_lsp.models.errors import SmolError
from smol_lsp.server.settings.schema import Settings, as_json

_AUTOMATIC, _INVOKED = 2, 1


class Client:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self.process = process
        self.status: dict[str, Any] = {}
        # Set by `smol/suggestionGrew`.
        self.has_grown = False
        self._status_changed = asyncio.Event()
        self._replies: dict[int, asyncio.Future[Any]] = {}
        self._last_id = self._version = 0
        self._reader = asyncio.ensure_future(self._read())

    @classmethod
    async def start(
        cls, settings: Mapping[str, object], folder: Path | None = None, is_like_ours: bool = False
    ) -> "Client":
        """With `is_like_ours`, it takes what only this project's own clients do."""
        pipe = asyncio.subprocess.PIPE
        command = sys.executable, "-m", "smol_lsp.server", "--stdio"
        client = cls(await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe))
        capabilities = {
            "general": {"positionEncodings": ["utf-32"]},
            "textDocument": {"inlineCompletion": {}},
            "experimental": {"smol": dict.fromkeys(("closePairs", "growth", "nextEdits"), is_like_ours)},
        }
        params = {"processId": os.getpid(), "capabilities": capabilities, "initializationOptions": settings}
        await client.request("initialize", params | {"rootUri": folder.as_uri() if folder else None})
        client.notify("initialized", {})
        return client

    async def close(self) -> None:
        if self.process.returncode is None:
            await self.request("shutdown", None)
            self.notify("exit", None)
        await self.process.wait()
        await self._reader

    async def until(self, state: str) -> None:
        while self.status.get("state") != state:
            if self.status.get("state") == "error":
                raise SmolError(self.status["message"])
            self._status_changed.clear()
            await self._status_changed.wait()

    async def until_idle(self) -> None:
        await asyncio.shield(self.request("smol/idle", None))

    def resident_bytes(self) -> int:
        return int(psutil.Process(self.process.pid).memory_info().rss)

    def cpu_seconds(self) -> float:
        times = psutil.Process(self.process.pid).cpu_times()
        return float(times.user + times.system)

    def open(self, uri: str, language: str, text: str) -> None:
        document = {"uri": uri, "languageId": language, "version": self._version, "text": text}
        self.notify("textDocument/didOpen", {"textDocument": document})

    def edit(self, uri: str, start: tuple[int, int], end: tuple[int, int], text: str) -> None:
        self._version += 1
        change = {"range": {"start": _position(start), "end": _position(end)}, "text": text}
        document = {"uri": uri, "version": self._version}
        self.notify("textDocument/didChange", {"textDocument": document, "contentChanges": [change]})

    def complete(self, uri: str, cursor: tuple[int, int], invoked: bool = False) -> asyncio.Future[Any]:
        context = {"triggerKind": _INVOKED if invoked else _AUTOMATIC}
        params = {"textDocument": {"uri": uri}, "position": _position(cursor), "context": context}
        return self.request("textDocument/inlineCompletion", params)

    async def next_edits(self, uri: str, cursor: tuple[int, int]) -> list[dict[str, Any]]:
        params = {"textDocument": {"uri": uri}, "position": _position(cursor)}
        edits: list[dict[str, Any]] = (await self.request("textDocument/copilotInlineEdit", params))["edits"]
        return edits

    def cancel_last(self) -> None:
        self.notify("$/cancelRequest", {"id": self._last_id})

    def request(self, method: str, params: object) -> asyncio.Future[Any]:
        """The future's result is None where the reply is an error."""
        self._last_id += 1
        reply = self._replies[self._last_id] = asyncio.get_running_loop().create_future()
        self._send({"id": self._last_id, "method": method, "params": params})
        return reply

    def notify(self, method: str, params: object) -> None:
        self._send({"method": method, "params": params})

    def _send(self, message: dict[str, object]) -> None:
        if self._reader.done() or self.process.stdin is None:
            raise SmolError("The server stopped. Run `smol-lsp doctor`.")
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))

    async def _read(self) -> None:
        assert self.process.stdout is not None
        try:
            while True:
                header = await self.process.stdout.readuntil(b"\r\n\r\n")
                message = json.loads(await self.process.stdout.readexactly(int(header.split()[1])))
                if message.get("method") == "smol/status":
                    self.status = message["params"]
                    self._status_changed.set()
                elif message.get("method") == "smol/suggestionGrew":
                    self.has_grown = True
                elif "method" not in message:
                    # A second reply to one request finds no future, and fails loudly.
                    self._replies.pop(message["id"]).set_result(message.get("result"))
        except asyncio.IncompleteReadError:
            pass
        finally:
            self.status = {"state": "error", "message": "The server stopped. Run `smol-lsp doctor`."}
            self._status_changed.set()
            for reply in self._replies.values():
                reply.set_exception(SmolError(self.status["message"]))


@asynccontextmanager
async def ready_client(
    settings: Settings, folder: Path | None = None, is_like_ours: bool = False
) -> AsyncIterator[Client]:
    """Its model is loaded, and no stored answer can flatter it."""
    client = await Client.start(as_json(replace(settings, disk_cache=False)), folder, is_like_ours)
    try:
        client.open("untitled:start", "", "")
        await client.until("ready")
        yield client
    finally:
        await client.close()


def _position(place: tuple[int, int]) -> dict[str, int]:
    return {"line": place[0], "character": place[1]}
