"""The HTTP front is one more window of the engine, and so recovers as an editor's does."""

import asyncio
import json
from collections.abc import AsyncGenerator, Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from typing import Any

from smol_lsp.server.daemon.relay import CHAT_TEXT, Relay, greeting_for, join_engine
from smol_lsp.server.daemon.replay import as_frame
from smol_lsp.server.http_api.requests import RefusedError
from smol_lsp.server.settings.layers import SettingsLayer

# A request names no file, so one text must not learn from another. Nor does it say who asked, or what was edited.
_FOR_HTTP = {"projectContext": "none", "diskCache": False, "nextEdits": False, "trigger": "auto"}


class EngineClient:
    def __init__(self, flags: SettingsLayer, is_shared: bool, on_status: Callable[[dict[str, Any]], object]) -> None:
        loop, greeting = asyncio.get_running_loop(), greeting_for({flags.origin: flags.values, "HTTP": _FOR_HTTP})
        self.status: dict[str, Any] = {}
        self.has_been_ready = False
        self.has_ended = asyncio.Event()
        self._on_status = on_status
        self._numbers = count()
        self._waiting: dict[int, asyncio.Queue[str | dict[str, Any]]] = {}
        # Sending waits while an engine starts.
        self._sender = ThreadPoolExecutor(1, "smol-sender")
        self._relay = Relay(
            greeting,
            join_engine(greeting) if is_shared else None,
            lambda body: loop.call_soon_threadsafe(self._received, json.loads(body)),
            lambda _: loop.call_soon_threadsafe(self.has_ended.set),
        )
        capabilities: dict[str, Any] = {"textDocument": {"inlineCompletion": {}}}
        self._send({"id": "start", "method": "initialize", "params": {"processId": None, "capabilities": capabilities}})
        self._send({"method": "initialized", "params": {}})

    async def ask(self, method: str, params: dict[str, Any]) -> dict[str, Any]:
        (result,) = [each async for each in self.stream(method, params) if isinstance(each, dict)]
        return result

    async def stream(self, method: str, params: dict[str, Any]) -> AsyncGenerator[str | dict[str, Any], None]:
        """Any pieces of text, and then the result. Closing it early cancels the work."""
        number, is_answered = next(self._numbers), False
        queue = self._waiting[number] = asyncio.Queue()
        self._send({"id": number, "method": method, "params": params | {"number": number}})
        try:
            while isinstance(item := await queue.get(), str):
                yield item
            is_answered = True
        finally:
            del self._waiting[number]
            if not is_answered:
                self._send({"method": "$/cancelRequest", "params": {"id": number}})
        if "error" in item:
            raise RefusedError("The engine ended or failed before it could answer. Ask again.", 503)
        if item["result"].get("refusal"):
            raise RefusedError(item["result"]["refusal"], item["result"]["status"])
        yield item["result"]

    def close(self) -> None:
        self._sender.submit(self._relay.end_of_input)

    def _send(self, message: dict[str, Any]) -> None:
        self._sender.submit(self._relay.send, as_frame(message))

    def _received(self, message: dict[str, Any]) -> None:
        method, params = message.get("method"), message.get("params", {})
        if method == "smol/status":
            self.status = params
            self.has_been_ready |= params["state"] == "ready"
            self._on_status(params)
        elif method == CHAT_TEXT and (queue := self._waiting.get(params["number"])):
            queue.put_nowait(params["text"])
        elif method is None and (queue := self._waiting.get(message["id"])):
            queue.put_nowait(message)
