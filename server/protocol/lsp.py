"""The handlers: each turns LSP types into a call, and its result back."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict
from importlib.metadata import version
from pathlib import PurePath
from typing import Any

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from smol_lsp.inference.backend import Backend, BackendState
from smol_lsp.models import catalog
from smol_lsp.server.keystroke.completer import Completer, Request
from smol_lsp.server.keystroke.outcome import EXPLANATIONS, Outcome
from smol_lsp.server.protocol.configuration import Configuration
from smol_lsp.server.protocol.items import ACCEPTED, inline_item, menu_item
from smol_lsp.server.protocol.lifetime import exit_with
from smol_lsp.server.protocol.rpc import StrictProtocol
from smol_lsp.server.protocol.status import Status
from smol_lsp.server.settings import Settings, SettingsLayer
from smol_lsp.server.text_files import normalized
from smol_lsp.server.workspace.documents import Document, Documents, path_of
from smol_lsp.server.workspace.exclusions import IGNORE_FILE

_log = logging.getLogger(__name__)

MakeBackend = Callable[[Callable[[BackendState], None]], Backend]
_LONGEST_TYPED = 500
_AUTO_PAIRS = ("()", "[]", "{}", '""', "''", "``")


class SmolServer(LanguageServer):
    protocol: StrictProtocol

    def __init__(self, layers: Sequence[SettingsLayer], make_backend: MakeBackend) -> None:
        super().__init__("smol-lsp", version("smol-lsp"), protocol_cls=StrictProtocol)
        loop = asyncio.get_running_loop()
        self.documents, self._status = Documents(), Status(self)

        def on_state(state: BackendState) -> None:
            loop.call_soon_threadsafe(self._status.update, state)

        self._backend = make_backend(on_state)
        self._completer = Completer(self.documents, self._backend, lambda: self._status.state)
        self._configuration = Configuration(self, layers, self._apply, self._status.tell_once)
        self._last: tuple[Outcome, float | None] = Outcome("no request"), None
        self.protocol.on_lost_edit = self._lose
        handlers: dict[str, Callable[[Any], object]] = {
            types.INITIALIZE: self._initialize,
            types.INITIALIZED: self._configure,
            types.WORKSPACE_DID_CHANGE_CONFIGURATION: self._configure,
            types.TEXT_DOCUMENT_DID_OPEN: self._did_open,
            types.TEXT_DOCUMENT_DID_CHANGE: self._did_change,
            types.TEXT_DOCUMENT_DID_SAVE: self._did_save,
            types.TEXT_DOCUMENT_DID_CLOSE: self._did_close,
            types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS: self._read_folders,
            "smol/explain": self._explain,
            "smol/models": self._models,
        }
        for method, handler in handlers.items():
            self._on(method, handler)
        self._on(types.TEXT_DOCUMENT_INLINE_COMPLETION, self._inline_completion, types.InlineCompletionOptions())
        self.protocol.fm.commands.update({"smol.reset": self._reset, ACCEPTED: self._accepted})

    def report_server_error(self, error: Exception, source: Any) -> None:
        """No pop-up, and not the error's text, which could quote a document."""
        _log.warning("A message failed: %s", type(error).__name__)

    def _on(self, method: str, handler: Callable[[Any], Any], options: object = None) -> None:
        # pygls's decorator sets attributes on the handler, which a bound method doesn't allow.
        self.protocol.fm.features[method] = handler
        if options is not None:
            self.protocol.fm.feature_options[method] = options

    def _initialize(self, params: types.InitializeParams) -> None:
        self.documents.encoding = types.PositionEncodingKind(self.workspace.position_encoding).value
        self._read_folders(None)
        self._configuration.initialize(params.initialization_options)
        exit_with(params.process_id)
        text_document = params.capabilities.text_document
        if not (text_document and text_document.inline_completion):
            # In a client with ghost text, this would feed the pop-up that hides it.
            options = types.CompletionOptions(trigger_characters=[" ", ".", "(", "["])
            self._on(types.TEXT_DOCUMENT_COMPLETION, self._completion, options)

    def _read_folders(self, params: object) -> None:
        uris = [*self.workspace.folders, self.workspace.root_uri]
        self.documents.roots = [PurePath(path_of(uri)) for uri in uris if uri]

    async def _configure(self, params: object) -> None:
        await self._configuration.refresh(getattr(params, "settings", None))

    def _apply(self, settings: Settings) -> None:
        self.documents.set_exclude(settings.exclude)
        self._completer.apply(settings)
        self._backend.configure(settings.model_config(), settings.idle_unload_seconds)
        self._status.apply(settings)
        if not settings.enabled:
            self._backend.unload()
        self._load_if_needed()

    def _load_if_needed(self) -> None:
        for document in self.documents.in_opening_order():
            self._completer.opened(document)

    async def _did_open(self, params: types.DidOpenTextDocumentParams) -> None:
        item = params.text_document
        self._completer.forget(item.uri)
        document = self.documents.open(item.uri, item.language_id, item.text)
        await self._prepared(document)
        self._completer.opened(document)

    def _did_change(self, params: types.DidChangeTextDocumentParams) -> None:
        if (document := self.documents.get(params.text_document.uri)) is None:
            return
        cursor = None
        for change in params.content_changes:
            if isinstance(change, types.TextDocumentContentChangePartial):
                self.documents.edit(document, _pair(change.range.start), _pair(change.range.end), change.text)
                cursor = document.last_edit - (change.text in _AUTO_PAIRS) if _looks_typed(change) else None
            else:
                self.documents.set_text(document, change.text)
        if self._configuration.settled.is_set():
            self._completer.changed(document, cursor if len(params.content_changes) == 1 else None)

    def _did_save(self, params: types.DidSaveTextDocumentParams) -> None:
        if params.text_document.uri.endswith(IGNORE_FILE):
            for document in self.documents.in_opening_order():
                self.documents.check_disk(document, force=True)

    def _did_close(self, params: types.DidCloseTextDocumentParams) -> None:
        self.documents.close(params.text_document.uri)
        self._completer.forget(params.text_document.uri)

    def _lose(self, uri: str) -> None:
        if document := self.documents.get(uri):
            self.documents.lose(document)
        self._status.tell_once(f"{PurePath(path_of(uri)).name}: {EXPLANATIONS['unsynced']}")

    async def _inline_completion(self, params: types.InlineCompletionParams) -> list[types.InlineCompletionItem]:
        invoked = params.context.trigger_kind == types.InlineCompletionTriggerKind.Invoked
        selected = params.context.selected_completion_info
        span = selected.range if selected else types.Range(params.position, params.position)
        return await self._items(
            params.text_document.uri, span, invoked, selected.text if selected else "", inline_item
        )

    async def _completion(self, params: types.CompletionParams) -> types.CompletionList:
        span = types.Range(params.position, params.position)
        return types.CompletionList(True, await self._items(params.text_document.uri, span, False, "", menu_item))

    async def _items(
        self, uri: str, span: types.Range, invoked: bool, selected: str, make_item: Callable[..., Any]
    ) -> list[Any]:
        started, outcome = time.perf_counter(), Outcome("too slow")
        try:
            if (document := self.documents.get(uri)) is None or (buffer := document.buffer) is None:
                outcome = Outcome("unsynced")
                return []
            start, end = sorted((buffer.offset(*_pair(span.start)), buffer.offset(*_pair(span.end))))
            selected = normalized(selected.encode(errors="replace").decode())
            request = Request(document, document.revision, start, end, invoked, selected)
            await self._prepared(document)
            outcome, query = await self._completer.complete(request)
            items = (make_item(suggestion, query, request, buffer) for suggestion in outcome.suggestions)
            return [item for item in items if item]
        finally:
            self._last = outcome, (time.perf_counter() - started) * 1000
            _log.debug("%s in %.1f ms", outcome.reason, self._last[1])

    async def _prepared(self, document: Document) -> None:
        """Waits only just after start-up, or just after the document was opened."""
        await self._configuration.until_settled()
        self.documents.check_disk(document)
        if document.excluded_on_disk is None and document.disk_check:
            document.excluded_on_disk = await asyncio.shield(document.disk_check)

    def _explain(self, params: object) -> dict[str, object]:
        outcome, milliseconds = self._last
        detail = f" {self._status.state.message}" if outcome.reason in ("loading", "error") else ""
        return {
            "reason": outcome.reason,
            "message": EXPLANATIONS[outcome.reason] + detail,
            "latencyMs": milliseconds,
            "promptTokens": outcome.usage and outcome.usage.prompt_tokens,
            "reusedTokens": outcome.usage and outcome.usage.reused_tokens,
        }

    def _models(self, params: object) -> list[dict[str, object]]:
        return [{key: asdict(entry)[key] for key in ("name", "repository", "licence")} for entry in catalog.entries()]

    def _reset(self, *arguments: object) -> None:
        self._completer.forget()
        self._backend.reset()
        self._load_if_needed()

    def _accepted(self, *arguments: object) -> None:
        if arguments and isinstance(arguments[0], int):
            self._completer.accepted(arguments[0])


def _looks_typed(change: types.TextDocumentContentChangePartial) -> bool:
    """A key or an accepted suggestion, after which a request is likely. A paste or a reformat is neither."""
    return change.range.start.line == change.range.end.line and len(change.text) <= _LONGEST_TYPED


def _pair(position: types.Position) -> tuple[int, int]:
    return position.line, position.character
