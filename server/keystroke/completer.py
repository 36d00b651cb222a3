"""One keystroke's policy: whether to answer, and from where."""

import asyncio
import time
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial

from smol_lsp.inference.backend import Backend, BackendState, Job, Priority
from smol_lsp.inference.query import Completion, Evidence, Query, Sources
from smol_lsp.inference.text.cursor import read_cursor
from smol_lsp.inference.text.filters import would_steal_tab
from smol_lsp.server.keystroke.declined import Declined
from smol_lsp.server.keystroke.idle_work import IdleWork
from smol_lsp.server.keystroke.outcome import Outcome, Reason
from smol_lsp.server.keystroke.running_jobs import RunningJobs
from smol_lsp.server.keystroke.speculation import Speculation
from smol_lsp.server.keystroke.type_through import TypeThroughCache
from smol_lsp.server.workspace.documents import Document
from smol_lsp.server.workspace.workspace import FRESH_SECONDS, Place, Workspace

# VS Code gives up on a request at 750 ms while a word is being typed.
_AUTOMATIC_DECODE_SECONDS = 0.35
_INVOKED_DECODE_SECONDS = 20.0
_INVOKED_ITEMS = 3
# Another file may change faster than the model answers, so later tries use none.
_TRIES_WITH_OTHER_FILES = 2


@dataclass(frozen=True)
class Request:
    place: Place
    revision: int
    invoked: bool


@dataclass(frozen=True)
class _Offer:
    request: Request
    query: Query
    text: str


class Completer:
    def __init__(self, workspace: Workspace, backend: Backend, state: Callable[[], BackendState]) -> None:
        self._workspace = workspace
        self._backend = backend
        self._state = state
        self._type_through = TypeThroughCache()
        self._idle_work = IdleWork(workspace, backend, self._prefetched)
        self._starting = asyncio.Lock()
        self.declined = Declined()
        self._jobs = RunningJobs(backend, workspace.index.give_way_until)
        self._speculation = Speculation()
        self._last_request: Request | None = None
        self._accepted: int | None = None
        # The last answer, while the editor may still be showing it.
        self._offer: _Offer | None = None
        # What the client asked for in its capabilities.
        self.closes_pairs = False
        self.on_growth: Callable[[Place], None] | None = None

    def forget(self, uri: str | None = None) -> None:
        """Drops all that was made for one document, or for all."""
        self._type_through.forget(uri)
        if self._offer and uri in (None, self._offer.query.document):
            self._offer = None
        self.declined = Declined()
        self._idle_work.stop(uri)
        if uri:
            self._jobs.stop(uri)
        else:
            self._jobs.stop_all()
        if self._last_request and uri in (None, self._last_request.place.document.uri):
            self._last_request = None

    async def load_for(self, documents: Iterable[Document]) -> None:
        """Loads the model if any of these may get suggestions."""
        async with self._starting:
            for document in documents:
                if await self._workspace.may_read(document) and not self._is_off(document, invoked=False):
                    self._backend.start_loading()
                    self._workspace.start_indexing(document)
                    return

    async def until_idle(self) -> None:
        # A document that was just opened may be about to start the index.
        async with self._starting:
            pass
        await self._workspace.until_indexed()
        await self._idle_work.until_done()

    def postpone_speculation(self, document: Document) -> None:
        """The editor waits for a next edit there, and has not asked for the completion that its change announced."""
        if self._speculation.postpone(document.uri):
            self._jobs.stop(document.uri)

    def resume_idle_work(self) -> None:
        self._speculation.resume()
        if self._last_request and self._is_current(self._last_request):
            self._idle_work.resume()

    def dismissed(self, document: Document, offset: int) -> None:
        """The user may have typed through part of the offer, in a client that doesn't ask again for that."""
        offer, self._offer = self._offer, None
        if offer and offer.request.place.document is document and document.buffer is not None:
            typed = document.buffer.text(offer.request.place.start, offset)
            if offer.text.startswith(typed) and offer.text != typed:
                self.declined.dismissed(document.uri, offer.query.before + typed, offer.text[len(typed) :])

    def changed(self, document: Document, cursor: int | None) -> None:
        """`cursor` is where a request is likely to come, if the edit looks typed."""
        self._jobs.stop(document.uri)
        # A log that grows is no place to spend the model on.
        if cursor is not None and self._is_in_use(document):
            request = Request(Place(document, cursor, cursor), document.revision, invoked=False)
            self._speculation.start(document.uri, partial(self._speculate, request))

    def accepted(self, mark: int) -> None:
        self._accepted = mark

    async def complete(self, request: Request) -> Outcome:
        self._speculation.stop()
        self._last_request = request
        outcome = await self._answer(request)
        if outcome.query is None:
            return outcome
        text = next((suggestion.text for suggestion in outcome.completion.suggestions), "")
        if self.declined.holds(outcome.query, text) and not request.invoked:
            self._offer = None
            return Outcome(Reason.DECLINED, outcome.query, replace(outcome.completion, suggestions=()))
        self._offer = _Offer(request, outcome.query, text)
        return outcome

    async def _answer(self, request: Request) -> Outcome:
        query = await self._query(request)
        if isinstance(query, Reason):
            return Outcome(query)
        if not request.invoked:
            if outcome := self._without_the_model(request, query):
                return outcome
            if self._debounce_seconds():
                await asyncio.sleep(self._debounce_seconds())
                query = await self._query(request)
                if isinstance(query, Reason):
                    return Outcome(query)
        return await self._from_the_model(request, query, Priority.REQUEST)

    def _without_the_model(self, request: Request, query: Query) -> Outcome | None:
        if self._state().stage != "ready":
            self._backend.start_loading()
            return Outcome(Reason.MODEL_ERROR if self._state().stage == "error" else Reason.LOADING)
        completion = self._at_once(query)
        if completion is None:
            return None
        self._jobs.stop(query.document)
        self._idle_work.after_type_through(request.place, query)
        return Outcome(Reason.of(completion), query, completion)

    async def _from_the_model(self, request: Request, query: Query, priority: Priority, tries: int = 0) -> Outcome:
        running = self._jobs.start(query if tries < _TRIES_WITH_OTHER_FILES else _by_itself(query), priority)
        folders = self._workspace.folders
        try:
            completion = await asyncio.shield(running.completion)
        except asyncio.CancelledError:
            # A newer request in the document may be about to join it.
            if self._last_request is request or not self._is_in_use(request.place.document):
                self._jobs.stop(query.document, running)
            raise
        self._jobs.stop(query.document, running)
        if completion is None:
            return Outcome(self._why_unanswered(running.job))
        is_fresh = time.monotonic() - running.started < FRESH_SECONDS and folders is self._workspace.folders
        current = query if is_fresh and self._is_current(request) else await self._query(request)
        if isinstance(current, Reason):
            return Outcome(current)
        used = running.query.evidence
        was_ranked_alike = not used.project or used.project_checksum == current.evidence.project_checksum
        if not current.sources.still_hold(completion.prompt) or not was_ranked_alike:
            return await self._from_the_model(request, current, priority, tries + 1)
        self._type_through.store(current, completion)
        self._idle_work.after_answer(request.place, current, not self._is_off(request.place.document, invoked=False))
        return Outcome(Reason.of(completion), current, completion)

    async def _speculate(self, request: Request, priority: Priority) -> None:
        query = await self._query(request)
        if isinstance(query, Reason):
            return
        self._backend.start_loading()
        if self._state().stage == "ready" and not self._debounce_seconds() and self._at_once(query) is None:
            await self._from_the_model(request, query, priority)

    def _prefetched(self, query: Query, completion: Completion) -> None:
        """Tells the client when asking again would give it more."""
        self._type_through.store(query, completion)
        offer = self._offer
        if self.on_growth is None or offer is None or not self._is_current(offer.request):
            return
        cursor = read_cursor(offer.query)
        if offer.request.invoked or not (cursor.wants_block or cursor.may_carry_on):
            return
        found = self._type_through.find(cursor)
        text = found.suggestions[0].text if found and found.suggestions else ""
        if text != offer.text and text.startswith(offer.text) and not self.declined.holds(offer.query, text):
            self._offer = replace(offer, text=text)
            self.on_growth(offer.request.place)

    async def _query(self, request: Request) -> Query | Reason:
        document, invoked = request.place.document, request.invoked
        if self._is_off(document, invoked):
            return Reason.OFF
        query = await self._workspace.query(request.place)
        if request.revision != document.revision:
            return Reason.OVERTAKEN
        if not isinstance(query, Query):
            self.forget(document.uri)
            return Reason.of(query)
        if self._workspace.settings is None or self._is_off(document, invoked):
            return Reason.OFF
        options = replace(
            self._workspace.settings.options(gated=not invoked),
            closes_pairs=self.closes_pairs,
            items=_INVOKED_ITEMS if invoked else 1,
            time_budget=_INVOKED_DECODE_SECONDS if invoked else _AUTOMATIC_DECODE_SECONDS,
        )
        return replace(
            query, invoked=invoked, after_accept=self._accepted == accept_mark(query.before), options=options
        )

    def _is_off(self, document: Document, invoked: bool) -> bool:
        settings = self._workspace.settings
        return settings is not None and not settings.serves(document.language, document.path, invoked)

    def _debounce_seconds(self) -> float:
        return self._workspace.settings.debounce_ms / 1000 if self._workspace.settings else 0

    def _at_once(self, query: Query) -> Completion | None:
        cursor = read_cursor(query)
        return Completion(silence="filtered") if would_steal_tab(cursor) else self._type_through.find(cursor)

    def _is_current(self, request: Request) -> bool:
        """Whether neither an edit, another request nor a change of settings has come since."""
        return request is self._last_request and request.revision == request.place.document.revision

    def _is_in_use(self, document: Document) -> bool:
        return self._last_request is None or self._last_request.place.document is document

    def _why_unanswered(self, job: Job[Completion]) -> Reason:
        if job.cancel.is_set():
            return Reason.OVERTAKEN
        return Reason.MODEL_ERROR if self._state().stage == "error" else Reason.FAILED


def _by_itself(query: Query) -> Query:
    """With no sources, the planner can't keep an earlier prompt's passages either."""
    return replace(query, passages=(), sources=Sources(), evidence=Evidence())


def accept_mark(text_up_to_cursor: str) -> int:
    """Names the place where an accepted item ends, whether its edit or its command arrives first."""
    return zlib.crc32(text_up_to_cursor[-200:].encode()) >> 1
