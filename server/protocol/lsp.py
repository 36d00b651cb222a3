"""The handlers: each turns LSP types into a call, and its result back."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from importlib.metadata import version
from typing import Any

from cattrs import BaseValidationError
from lsprotocol import types
from pygls.lsp.server import LanguageServer

from smol_lsp.models.home import config_file
from smol_lsp.server import reasons
from smol_lsp.server.daemon.replay import DOCUMENT_TEXT, REPLAYED
from smol_lsp.server.documents.documents import Document, Place, path_of
from smol_lsp.server.http_api.handlers import HttpHandlers
from smol_lsp.server.keystroke.completer import Outcome
from smol_lsp.server.keystroke.next_edits import EditOutcome
from smol_lsp.server.protocol.changes import apply_changes, offsets_of
from smol_lsp.server.protocol.client_traits import ClientTraits, read_traits
from smol_lsp.server.protocol.configuration import Configuration
from smol_lsp.server.protocol.explanation import Explanation
from smol_lsp.server.protocol.file_watcher import FileWatcher
from smol_lsp.server.protocol.inline_edits import INLINE_EDIT, InlineEditParams, diagnostics_in, inline_edit
from smol_lsp.server.protocol.items import ACCEPTED, inline_item, menu_item
from smol_lsp.server.protocol.model_list import model_list
from smol_lsp.server.protocol.rpc import CONVERTER, StrictProtocol
from smol_lsp.server.protocol.status import Status
from smol_lsp.server.settings.layers import SettingsLayer, Shell
from smol_lsp.server.settings.schema import Settings
from smol_lsp.server.text_files import normalized
from smol_lsp.server.window import Shared, Window

_log = logging.getLogger(__name__)
_VERSION = version("smol-lsp")


class SmolServer(LanguageServer):
    protocol: StrictProtocol

    def __init__(self, flags: Sequence[SettingsLayer], shared: Shared, shell: Shell | None = None) -> None:
        super().__init__("smol-lsp", _VERSION, protocol_cls=StrictProtocol, converter_factory=lambda: CONVERTER)
        # Told the editor's process id, and each new value of the settings.
        self.on_editor: Callable[[int | None], object] = bool
        self.on_settings: Callable[[Settings], object] = bool
        self._client = ClientTraits()
        self._status = Status(self)
        self._watcher = FileWatcher(self)
        self.window = Window(shared, self._status)
        self._workspace = self.window.workspace
        self._completer = self.window.completer
        self._next_edits = self.window.next_edits
        self.documents = self._workspace.documents
        self._configuration = Configuration(self, flags, shell or Shell(), self._apply, self._status)
        self._last = Explanation(self._status, self._workspace)
        for_http = HttpHandlers(self.window, self._configuration.until_settled, self.protocol)
        self.protocol.on_lost_edit = self._lose
        handlers: dict[str, Callable[[Any], object]] = {
            types.INITIALIZE: self._initialize,
            types.INITIALIZED: self._configure,
            types.WORKSPACE_DID_CHANGE_CONFIGURATION: self._configure,
            types.TEXT_DOCUMENT_DID_OPEN: self._did_open,
            types.TEXT_DOCUMENT_DID_CHANGE: self._did_change,
            types.TEXT_DOCUMENT_DID_SAVE: self._did_save,
            types.TEXT_DOCUMENT_DID_CLOSE: self._did_close,
            types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS: self._did_change_folders,
            types.WORKSPACE_DID_CHANGE_WATCHED_FILES: self._did_change_files,
            INLINE_EDIT: self._inline_edit,
            "textDocument/didFocus": lambda _: self._next_edits.focused(),
            "textDocument/didShowInlineEdit": lambda _: self._next_edits.shown(),
            "smol/dismissed": self._dismissed,
            "smol/documentState": self._document_state,
            "smol/editDismissed": self._edit_dismissed,
            "smol/explain": self._explain,
            "smol/idle": self._idle,
            "smol/models": self._models,
            "smol/pieces": self._last.pieces,
            "smol/prompt": self._last.prompt,
            DOCUMENT_TEXT: self._document_text,
            REPLAYED: lambda _: self.documents.history.forget(),
            **for_http.handlers,
        }
        for method, handler in handlers.items():
            self._on(method, handler)
        self._on(types.TEXT_DOCUMENT_INLINE_COMPLETION, self._inline_completion, types.InlineCompletionOptions())
        self.protocol.fm.commands.update({"smol.reset": lambda *_: self.window.reset(), ACCEPTED: self._accepted})

    def close(self) -> None:
        """For a process that outlives its client."""
        self._configuration.close()
        self._status.close()
        self.window.close()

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
        uris = [*(folder.uri for folder in params.workspace_folders or ()), self.workspace.root_uri]
        self._workspace.set_folders(tuple(path_of(uri) for uri in uris if uri))
        self._configuration.initialize(params.initialization_options)
        self.on_editor(params.process_id)
        self._client = read_traits(params)
        self._completer.closes_pairs = self._client.closes_pairs
        self._completer.ghost_text.on_growth = self._grew if self._client.asks_on_growth else None
        self._next_edits.goes_elsewhere = self._client.has_next_edits
        self._next_edits.jumps = self._client.has_next_edits and self._client.jumps
        self._status.client_shows_errors = self._client.shows_errors
        if not self._client.has_ghost_text:
            # In a client with ghost text, this would feed the pop-up that hides it.
            options = types.CompletionOptions(trigger_characters=[" ", ".", "(", "["])
            self._on(types.TEXT_DOCUMENT_COMPLETION, self._completion, options)

    def _did_change_folders(self, params: types.DidChangeWorkspaceFoldersParams) -> None:
        removed = {path_of(folder.uri) for folder in params.event.removed}
        kept = (folder for folder in self._workspace.folders if folder not in removed)
        self.window.set_folders((*kept, *(path_of(folder.uri) for folder in params.event.added)))

    def _configure(self, params: object) -> None:
        self._configuration.refresh(getattr(params, "settings", None))

    def _apply(self, settings: Settings | None) -> None:
        if settings:
            self.on_settings(settings)
        self.window.apply(settings)
        if settings and settings.indexes_workspace and self._workspace.folders:
            self._watcher.start()

    async def _did_open(self, params: types.DidOpenTextDocumentParams) -> None:
        item = params.text_document
        self._completer.forget(item.uri)
        document = self.documents.open(item.uri, item.language_id, item.text)
        document.version = item.version
        await self._configuration.until_settled()
        await self.window.load_for([document])

    def _did_change(self, params: types.DidChangeTextDocumentParams) -> None:
        if document := self.documents.get(params.text_document.uri):
            cursor = apply_changes(self.documents, document, params.content_changes)
            document.version = params.text_document.version
            self.window.changed(document, cursor)

    async def _did_save(self, params: types.DidSaveTextDocumentParams) -> None:
        path = path_of(params.text_document.uri)
        self.window.files_changed([path])
        if path.name == config_file().name:
            await self._configuration.read_file()

    def _did_change_files(self, params: types.DidChangeWatchedFilesParams) -> None:
        self.window.files_changed([path_of(change.uri) for change in params.changes])

    def _did_close(self, params: types.DidCloseTextDocumentParams) -> None:
        self.documents.close(params.text_document.uri)
        self._completer.forget(params.text_document.uri)

    def _lose(self, uri: str) -> None:
        if document := self.documents.get(uri):
            self.documents.lose(document)
        self._status.tell_once(f"{path_of(uri).name}: {reasons.UNSYNCED.message}")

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
        started = time.perf_counter()
        outcome, place = Outcome(reasons.OVERTAKEN), None
        try:
            document = self.documents.get(uri)
            if document is None or document.buffer is None:
                outcome = Outcome(_why_unsynced(document))
                return []
            selected = normalized(selected.encode(errors="replace").decode())
            place = Place(document, *offsets_of(span, document.buffer), selected, invoked)
            await self._configuration.until_settled()
            outcome = await self._completer.complete(place)
            suggestions = outcome.completion.suggestions
            items = (make_item(each, outcome.query, place, document.buffer, self._client) for each in suggestions)
            return [item for item in items if item]
        finally:
            self._last.completed(outcome, place, time.perf_counter() - started)

    async def _inline_edit(self, params: object) -> dict[str, object]:
        started = time.perf_counter()
        outcome, place = EditOutcome(reasons.OVERTAKEN), None
        try:
            asked = self.protocol.structured(params, InlineEditParams)
            document = self.documents.get(asked.textDocument.uri)
            if document is None or document.buffer is None:
                outcome = EditOutcome(_why_unsynced(document))
                return {"edits": []}
            offset = document.buffer.offset(asked.position.line, asked.position.character)
            place = Place(document, offset, offset, invoked=asked.is_invoked)
            await self._configuration.until_settled()
            if place.is_current and asked.textDocument.version in (None, document.version):
                diagnostics = diagnostics_in(asked, document.buffer, self.protocol.structured)
                outcome = await self._next_edits.suggest(place, diagnostics)
            may_miscount = self.documents.encoding != "utf-16" and not self._client.has_next_edits
            item = inline_edit(outcome.answer, self.documents, may_miscount)
            return {"edits": [item] if item else []}
        except BaseValidationError:
            # Copilot's clients show an error as a pop-up, at each pause.
            _log.warning("The params of %s are invalid.", INLINE_EDIT)
            return {"edits": []}
        finally:
            self._last.edited(outcome, place, time.perf_counter() - started)

    def _grew(self, place: Place) -> None:
        if place.document.buffer is not None:
            position = types.Position(*place.document.buffer.position(place.end))
            params = types.TextDocumentPositionParams(types.TextDocumentIdentifier(place.document.uri), position)
            self.protocol.notify("smol/suggestionGrew", params)

    def _dismissed(self, params: object) -> None:
        place = self.protocol.structured(params, types.TextDocumentPositionParams)
        document = self.documents.get(place.text_document.uri)
        if document and document.buffer is not None:
            self._completer.ghost_text.dismissed(
                document, document.buffer.offset(place.position.line, place.position.character)
            )
            self._last.dismissed(is_next_edit=False)

    def _edit_dismissed(self, params: object) -> None:
        self._next_edits.dismissed()
        self._last.dismissed(is_next_edit=True)

    async def _document_state(self, params: object) -> dict[str, str]:
        uri = self.protocol.structured(params, types.TextDocumentIdentifier).uri
        await self._configuration.until_settled()
        document = self.documents.get(uri)
        refusal = await self._workspace.refusal(document) if document else reasons.UNSYNCED
        reason = refusal or reasons.Reason("on", "This document gets suggestions.", "")
        return {"reason": reason.code, "message": reason.message}

    async def _explain(self, params: object) -> dict[str, object]:
        await self._configuration.until_settled()
        if not (isinstance(params, dict) and "textDocument" in params):
            return self._last.as_json()
        place = self.protocol.structured(params, types.TextDocumentPositionParams)
        headline = await self._last.headline(self.documents.get(place.text_document.uri), place.position.line)
        return self._last.as_json() | {"headline": headline}

    async def _idle(self, params: object) -> None:
        await self._configuration.until_settled()
        await self.window.until_idle()

    async def _models(self, params: object) -> list[dict[str, object]]:
        await self._configuration.until_settled()
        return await asyncio.to_thread(model_list, self._status.settings, self._status.state.device)

    def _document_text(self, params: object) -> str | None:
        document = self.documents.get(self.protocol.structured(params, types.TextDocumentIdentifier).uri)
        buffer = document.buffer if document else None
        return None if buffer is None else buffer.text(0, len(buffer))

    def _accepted(self, *arguments: object) -> None:
        self._completer.accepted = next(iter(arguments), self._completer.accepted)


def _why_unsynced(document: Document | None) -> reasons.Reason:
    return reasons.TOO_LARGE if document and document.is_too_large else reasons.UNSYNCED
