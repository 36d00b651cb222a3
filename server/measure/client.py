"""A minimal editor that drives `smol-lsp --stdio` over the real protocol."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import psutil
from lsprotocol.converters import get_converter
from pygls.client import JsonRPCClient
from rapidfuzz.distance import Postfix, Prefix

from smol_lsp.models.errors import SmolError
from smol_lsp.server.settings.schema import Settings, as_json

_AUTOMATIC, _INVOKED = 2, 1
_CHANGED = 2


class Client(JsonRPCClient):
    """Messages are plain JSON, and places are offsets into `texts`."""

    process: psutil.Process

    def __init__(self) -> None:
        super().__init__(converter_factory=get_converter)
        self.texts: dict[str, str] = {}
        # Set by `smol/suggestionGrew`.
        self.has_grown = False
        self._status: dict[str, Any] = {}
        self.feature("smol/status")(lambda status: self._status.update(status))
        self.feature("smol/suggestionGrew")(lambda _: setattr(self, "has_grown", True))

    async def start(
        self,
        settings: Mapping[str, object],
        folder: Path | None = None,
        without: Sequence[str] = (),
        is_shared: bool = False,
    ) -> "Client":
        """With a workspace folder, it also takes what only this project's own clients do.

        By default it runs alone, so that it neither disturbs the user's windows nor finds their caches warm.
        """
        stdio = ("smol_lsp.server", "--stdio", *["--no-shared-engine"] * (not is_shared))
        program = ("smol_lsp.server.measure.ablation", *without) if without else stdio
        await self.start_io(sys.executable, "-m", *program)
        assert self._server and self._server.stderr
        self.process = psutil.Process(self._server.pid)
        self._async_tasks.append(asyncio.ensure_future(_pass_on(self._server.stderr)))
        capabilities = {
            "general": {"positionEncodings": ["utf-32"]},
            "textDocument": {"inlineCompletion": {}},
            "experimental": {"smol": dict.fromkeys(("closePairs", "growth", "nextEdits", "jumps"), folder is not None)},
        }
        params = {"processId": os.getpid(), "capabilities": capabilities, "initializationOptions": settings}
        await self.request("initialize", params | {"rootUri": folder and folder.as_uri()})
        self.protocol.notify("initialized", {})
        return self

    async def close(self) -> None:
        self.protocol.notify("exit")
        await self.stop()  # type: ignore[no-untyped-call]

    def request(self, method: str, params: object = None) -> asyncio.Future[Any]:
        """It is sent at once, and goes on if the future is cancelled."""
        if self.stopped:
            raise SmolError("The server stopped. Run `smol-lsp doctor`.")
        reply = asyncio.shield(self.protocol.send_request_async(method, params))
        # Nobody waits for some, which then fail as the server exits.
        reply.add_done_callback(lambda done: done.cancelled() or done.exception())
        return reply

    async def until(self, state: str) -> None:
        while self._status.get("state") != state:
            if self._status.get("state") == "error":
                raise SmolError(self._status["message"])
            await asyncio.gather(self.request("smol/pieces"), asyncio.sleep(0.02))

    async def rest(self, seconds: float | None = None) -> None:
        """It ends early once the server has nothing left to do."""
        await asyncio.wait([self.request("smol/idle")], timeout=seconds)

    def open(self, uri: str, language: str, text: str) -> None:
        self.texts[uri] = text
        self.tell("didOpen", uri, {"languageId": language, "text": text})

    def files_changed(self, paths: Sequence[Path]) -> None:
        events = [{"uri": path.as_uri(), "type": _CHANGED} for path in paths]
        self.protocol.notify("workspace/didChangeWatchedFiles", {"changes": events})

    def close_all(self) -> None:
        while self.texts:
            self.tell("didClose", self.texts.popitem()[0])

    def set(self, uri: str, text: str, cursor: int | None = None) -> None:
        """As one edit, which starts no later than the cursor."""
        old = self.texts[uri]
        start = Prefix.similarity(old, text[:cursor])
        kept = Postfix.similarity(old[start:], text[start:])
        if old != text:
            self.replace(uri, start, len(old) - kept, text[start : len(text) - kept])

    def replace(self, uri: str, start: int, end: int, text: str) -> None:
        old = self.texts[uri]
        self.texts[uri] = old[:start] + text + old[end:]
        span = {"start": position_of(old, start), "end": position_of(old, end)}
        self.tell("didChange", uri, contentChanges=[{"range": span, "text": text}])

    def tell(self, event: str, uri: str, document: Mapping[str, object] | None = None, **params: object) -> None:
        self.protocol.notify(
            f"textDocument/{event}", {"textDocument": {"uri": uri, "version": 0, **(document or {})}, **params}
        )

    def ask(self, uri: str, cursor: int, what: str = "inlineCompletion", invoked: bool = False) -> asyncio.Future[Any]:
        params = {"textDocument": {"uri": uri}, "position": position_of(self.texts[uri], cursor)}
        return self.request(
            f"textDocument/{what}", params | {"context": {"triggerKind": _INVOKED if invoked else _AUTOMATIC}}
        )

    def accept(self, item: Mapping[str, Any]) -> None:
        self.request("workspace/executeCommand", item["command"])


@asynccontextmanager
async def ready_client(settings: Settings, without: Sequence[str], folder: Path | None = None) -> AsyncIterator[Client]:
    """Its model is loaded, and no stored answer can flatter it."""
    client = await Client().start(as_json(replace(settings, disk_cache=False)), folder, without)
    try:
        client.tell("didOpen", "untitled:start", {"languageId": "", "text": ""})
        await client.until("ready")
        yield client
    except RuntimeError as error:
        raise SmolError(f"{error}. Run `smol-lsp doctor`.") from error
    finally:
        await client.close()


def position_of(text: str, offset: int) -> dict[str, int]:
    return {"line": text.count("\n", 0, offset), "character": offset - text.rfind("\n", 0, offset) - 1}


def offset_of(text: str, position: Mapping[str, int]) -> int:
    return sum(len(line) + 1 for line in text.split("\n")[: position["line"]]) + position["character"]


async def _pass_on(log: asyncio.StreamReader) -> None:
    """pygls leaves the server's log in a pipe, which would fill."""
    while block := await log.read(4096):
        print(block.decode(errors="replace"), end="", file=sys.stderr)
