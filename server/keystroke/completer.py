"""One keystroke's policy: whether to answer, from where, and what to do with the time until the next."""

import asyncio
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace

from smol_lsp.inference.backend import Backend, BackendState, Job
from smol_lsp.inference.query import Completion, Query
from smol_lsp.inference.text.cursor import read_cursor
from smol_lsp.inference.text.filters import would_steal_tab
from smol_lsp.server.keystroke.outcome import Outcome
from smol_lsp.server.keystroke.type_through import TypeThroughCache
from smol_lsp.server.settings import Settings
from smol_lsp.server.workspace.context import shows_secret, snapshot
from smol_lsp.server.workspace.documents import Document, Documents

# VS Code gives up on a request at 750 ms while a word is being typed.
_AUTOMATIC_DECODE_SECONDS = 0.35
_INVOKED_DECODE_SECONDS = 20.0
_INVOKED_ITEMS = 3


@dataclass(frozen=True)
class Request:
    document: Document
    revision: int
    start: int
    end: int
    invoked: bool
    # What a selected pop-up item would put between `start` and `end`.
    selected: str = ""


@dataclass(frozen=True)
class _Running:
    job: Job
    document: Document
    completion: asyncio.Future[Completion | None]


class Completer:
    def __init__(self, documents: Documents, backend: Backend, state: Callable[[], BackendState]) -> None:
        self._documents, self._backend, self._state = documents, backend, state
        self.settings = Settings()
        self._results = TypeThroughCache()
        self._running: _Running | None = None
        # The request that the last edit announced, with the work already done for it.
        self._expected: tuple[Request, Query, Completion | None] | None = None
        self._requests = 0
        self._accepted: int | None = None
        self._looked_ahead_from: tuple[str, int] | None = None

    def apply(self, settings: Settings) -> None:
        self.settings = settings
        self.forget()

    def forget(self, uri: str | None = None) -> None:
        self._results.forget(uri)
        self._expected = None
        if self._running and uri in (None, self._running.document.uri):
            self._stop_running()
        self._backend.rest()
        self._looked_ahead_from = None

    def opened(self, document: Document) -> None:
        if self._refusal(document, invoked=False) is None:
            self._backend.start_loading()

    def changed(self, document: Document, cursor: int | None) -> None:
        """Starts on the request that is about to come."""
        if self._running and self._running.document is document:
            self._stop_running()
        if self._refusal(document, invoked=False):
            return
        self._backend.start_loading()
        if cursor is not None and not self.settings.debounce_ms and self._state().stage == "ready":
            request = Request(document, document.revision, cursor, cursor, invoked=False)
            if not shows_secret(query := self._query(request)):
                self._expected = request, query, (completion := self._at_once(query))
                if completion is None:
                    self._start(query, document)

    def accepted(self, mark: int) -> None:
        self._accepted, self._expected = mark, None

    async def complete(self, request: Request) -> tuple[Outcome, Query | None]:
        document, revision = request.document, request.revision
        self._requests += 1
        number = self._requests
        if refusal := self._refusal(document, request.invoked):
            return Outcome(refusal), None
        if revision != document.revision:
            return Outcome("too slow"), None
        expected, self._expected = self._expected, None
        if expected and expected[0] == request:
            _, query, completion = expected
        elif shows_secret(query := self._query(request)):
            return Outcome("excluded"), None
        else:
            completion = None
        if not request.invoked:
            if self._state().stage != "ready":
                self._backend.start_loading()
                return Outcome("error" if self._state().stage == "error" else "loading"), None
            if completion := completion or self._at_once(query):
                self._stop_running()
                self._look_ahead(query, only_from_new_line=True)
                return Outcome(completion.silence or "shown", completion.suggestions), query
            if self.settings.debounce_ms:
                await asyncio.sleep(self.settings.debounce_ms / 1000)
                if number != self._requests or revision != document.revision:
                    return Outcome("too slow"), None
        running = self._start(query, document)
        try:
            completion = await asyncio.shield(running.completion)
        except asyncio.CancelledError:
            if number == self._requests and running is self._running:
                self._stop_running()
            raise
        if completion is None or revision != document.revision or self._refusal(document, request.invoked):
            return Outcome("error" if self._state().stage == "error" else "too slow"), None
        return Outcome(completion.silence or "shown", completion.suggestions, completion.usage), query

    def _refusal(self, document: Document, invoked: bool) -> str | None:
        settings = self.settings
        if not settings.enabled or document.language in settings.disabled_languages:
            return "off"
        if settings.trigger == "manual" and not invoked:
            return "off"
        if document.buffer is None:
            return "unsynced"
        return None if document.may_be_read else "excluded"

    def _query(self, request: Request) -> Query:
        query = snapshot(self._documents, request.document, request.start, request.end, self.settings)
        before, invoked = query.before + request.selected, request.invoked
        options = replace(
            self.settings.options(gated=not invoked),
            items=_INVOKED_ITEMS if invoked else 1,
            time_budget=_INVOKED_DECODE_SECONDS if invoked else _AUTOMATIC_DECODE_SECONDS,
        )
        after_accept = self._accepted == accept_mark(before)
        return replace(query, before=before, invoked=invoked, after_accept=after_accept, options=options)

    def _at_once(self, query: Query) -> Completion | None:
        if would_steal_tab(read_cursor(query)):
            return Completion(silence="filtered")
        return self._results.find(query)

    def _start(self, query: Query, document: Document) -> _Running:
        running = self._running
        if running and running.job.query == query:
            return running
        self._stop_running()
        loop, job = asyncio.get_running_loop(), self._backend.submit(query)
        self._running = started = _Running(job, document, loop.create_future())
        job.result.add_done_callback(lambda _: loop.call_soon_threadsafe(self._finished, started))
        return started

    def _finished(self, running: _Running) -> None:
        if running is not self._running:
            return
        self._running, completion, query = None, running.job.result.result(), running.job.query
        running.completion.set_result(completion)
        if completion is None:
            return
        self._results.store(
            query, completion.pieces, len(completion.suggestions[0].text) if completion.suggestions else 0
        )
        self._look_ahead(query, only_from_new_line=False)

    def _stop_running(self) -> None:
        if self._running:
            self._running.job.cancel.set()
            # Its requests are answered now, not when the worker gets round to the flag.
            self._running.completion.set_result(None)
        self._running = None

    def _look_ahead(self, query: Query, only_from_new_line: bool) -> None:
        """Within a line, what was prefetched still holds, and idle work is better left alone."""
        place = query.document, query.before.rfind("\n")
        if self.settings.trigger == "manual" or (only_from_new_line and place == self._looked_ahead_from):
            return
        self._looked_ahead_from = place
        loop = asyncio.get_running_loop()
        self._backend.look_ahead(query, lambda pieces: loop.call_soon_threadsafe(self._results.store, query, pieces))


def accept_mark(text_up_to_cursor: str) -> int:
    """Names the place where an accepted item ends, whether its edit or its command arrives first."""
    return zlib.crc32(text_up_to_cursor[-200:].encode()) >> 1
