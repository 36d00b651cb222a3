"""The engine's side of the HTTP front. Its window has no folder and no history, so nothing is read or stored."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import PurePath
from typing import Any

from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.jobs import Job, Priority
from smol_lsp.inference.query import Options
from smol_lsp.models.errors import SmolError, describe
from smol_lsp.server import reasons
from smol_lsp.server.daemon.relay import CHAT_TEXT
from smol_lsp.server.http_api.held_texts import KEPT_SECONDS, HeldTexts
from smol_lsp.server.http_api.requests import Cursor
from smol_lsp.server.keystroke.completer import accept_mark
from smol_lsp.server.permission.exclude_patterns import ExcludeList
from smol_lsp.server.permission.secrets import why_secret
from smol_lsp.server.protocol.items import short_of_closers
from smol_lsp.server.protocol.rpc import StrictProtocol
from smol_lsp.server.settings.schema import Settings
from smol_lsp.server.text_files import normalized
from smol_lsp.server.window import Window

_BAD_REQUEST, _UNAVAILABLE = 400, 503


@dataclass(frozen=True)
class _Infill:
    cursor: Cursor
    max_tokens: int | None


@dataclass(frozen=True)
class _Chat:
    # What each `CHAT_TEXT` for it carries.
    number: int
    messages: list[dict[str, str]]
    options: Options
    stops: list[str]


class HttpHandlers:
    """A result with a `refusal` has the HTTP `status` for it too."""

    def __init__(
        self, window: Window, until_configured: Callable[[], Awaitable[None]], protocol: StrictProtocol
    ) -> None:
        self._window = window
        self._until_configured = until_configured
        self._protocol = protocol
        self._held = HeldTexts(window)
        self._expiry: asyncio.TimerHandle | None = None
        self.handlers = {"smol/load": self._load, "smol/infill": self._infill, "smol/chat": self._chat}

    async def _load(self, params: object) -> dict[str, Any]:
        """It waits for a build and a load, which take seconds, but not for a download."""
        await self._until_configured()
        status = self._window.status
        while (settings := self._window.workspace.settings) and settings.enabled and status.state.stage != "ready":
            self._window.lease.start_loading()
            if status.state.stage == "error":
                return _refused(_UNAVAILABLE, status.state.message)
            if status.state.stage == "downloading":
                return _refused(_UNAVAILABLE, f"{reasons.LOADING.message} Now: {status.state.message.rstrip('.')}.")
            status.changed.clear()
            await status.changed.wait()
        if settings and settings.enabled:
            return {}
        return _refused(_UNAVAILABLE, status.settings_error or reasons.DISABLED.message)

    async def _infill(self, params: object) -> dict[str, Any]:
        asked, completer = self._protocol.structured(params, _Infill), self._window.completer
        if refusal := await self._load(None):
            return refusal
        cursor, settings = asked.cursor, self._window.status.settings
        # A prompt draws on only the start of a long text, and the newest chunks come last.
        chunks = _permitted(cursor.chunks[::-1], settings)
        related = await asyncio.to_thread("\n".join, chunks) if cursor.chunks else ""
        before, after, related = map(normalized, (cursor.before, cursor.after, related))
        self._drop_unused()
        place, was_accepted = self._held.place_in(before, after, cursor.language, related)
        place.most_tokens = asked.max_tokens
        completer.accepted = accept_mark(before) if was_accepted else completer.accepted
        outcome = await completer.complete(place)
        if outcome.reason.code == "error":
            return _refused(_UNAVAILABLE, outcome.reason.message)
        usage, shown = outcome.completion.usage, outcome.completion.suggestions
        # These clients insert the text as it is, so it can't take over the editor's closers.
        text = short_of_closers(shown[0], outcome.query).text if shown and outcome.query else ""
        self._held.suggested(place, text)
        is_whole = asked.max_tokens is None or usage.generated_tokens < asked.max_tokens
        return {"text": text, "is_whole": is_whole, **asdict(usage)}

    async def _chat(self, params: object) -> dict[str, Any]:
        # Imported late, as few windows need Jinja.
        from smol_lsp.inference.completion.chat import Chat
        from smol_lsp.models.store import chat_template

        def on_text(text: str) -> None:
            self._window.call_soon(lambda: self._protocol.notify(CHAT_TEXT, {"number": asked.number, "text": text}))

        asked, cancel = self._protocol.structured(params, _Chat), CancelFlag()
        if refusal := await self._load(None):
            return refusal
        try:
            template = await asyncio.to_thread(chat_template, self._window.status.settings.model)
        except (SmolError, OSError) as error:
            return _refused(_BAD_REQUEST, describe(error))
        chat = Chat(template, asked.messages, asked.options, asked.stops, on_text, cancel)
        job = Job(Priority.REQUEST, lambda engine, interrupt: chat.run(engine.model, interrupt), True, cancel=cancel)
        try:
            result = await asyncio.shield(asyncio.wrap_future(self._window.chat_lease().submit(job).result))
        finally:
            cancel.set()
        if result is None:
            return _refused(_UNAVAILABLE, "The model failed, or was unloaded, in the middle of this answer. Ask again.")
        return _refused(_BAD_REQUEST, result.refusal) if result.refusal else asdict(result)

    def _drop_unused(self) -> None:
        """Now, and again once no request has come for long enough."""
        self._held.drop_unused()
        if self._expiry:
            self._expiry.cancel()
        self._expiry = asyncio.get_running_loop().call_later(KEPT_SECONDS + 1, self._held.drop_unused)


def _permitted(chunks: Sequence[tuple[str, str]], settings: Settings) -> Iterator[str]:
    """llama.vim sends lines of any file that was open, with its name. That is judged as a name, and never opened."""
    lists = [ExcludeList(patterns) for patterns in settings.exclude]
    for name, text in chunks:
        path = PurePath(name.replace("\\", "/") or "unnamed")
        if not (why_secret(path) or settings.disables("", path) or any(it.names(path, path.parents) for it in lists)):
            yield text


def _refused(status: int, refusal: str) -> dict[str, Any]:
    return {"status": status, "refusal": refusal}
