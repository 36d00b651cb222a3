"""One keystroke's policy: whether to answer, and from where."""

import asyncio
import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from smol_lsp.inference.jobs import Priority
from smol_lsp.inference.query import MOST_ANSWER_TOKENS, MOST_DIFF_BYTES, Completion, Evidence, Piece, Query, Sources
from smol_lsp.inference.text.cursor import read_cursor
from smol_lsp.inference.text.filters import would_steal_tab
from smol_lsp.inference.workers import Lease
from smol_lsp.server import reasons
from smol_lsp.server.documents.documents import Document, Place
from smol_lsp.server.keystroke.ghost_text import GhostText
from smol_lsp.server.keystroke.idle_work import IdleWork
from smol_lsp.server.keystroke.running_jobs import RunningJobs
from smol_lsp.server.keystroke.type_through import TypeThroughCache
from smol_lsp.server.reasons import Reason
from smol_lsp.server.settings.schema import Settings
from smol_lsp.server.workspace import FRESH_SECONDS, Workspace

# VS Code gives up on a request at 750 ms while a word is being typed.
_AUTOMATIC_DECODE_SECONDS = 0.35
_INVOKED_DECODE_SECONDS = 20.0
_INVOKED_ITEMS = 3
# A diff makes the model too sure. This raises the gate until it is wrong no more often than without one.
_CHANGED_LINE_POWER = 0.85
# Another file may change faster than the model answers, so later tries use none.
_TRIES_WITH_OTHER_FILES = 2
# Many editors ask straight after the edit, and then speculation would only check permission twice.
_SPECULATE_AFTER_SECONDS = 0.005
# By then the reply has gone, and a GPU has decoded ahead.
_FORESEE_AFTER_SECONDS = 0.02
_INDENTING = Completion(silence="filtered")


@dataclass(frozen=True)
class Outcome:
    reason: Reason
    query: Query | None = None
    completion: Completion = field(default_factory=Completion)


class Completer:
    def __init__(self, workspace: Workspace, lease: Lease, why_not_ready: Callable[[], Reason | None]) -> None:
        self._workspace = workspace
        self._lease = lease
        self._why_not_ready = why_not_ready
        self._type_through = TypeThroughCache()
        self._jobs = RunningJobs(lease, workspace.indexes.give_way_until)
        self.idle_work = IdleWork(lease, self._prefetched)
        self.ghost_text = GhostText(workspace.documents.history.declined)
        self._speculation: asyncio.Task[None] | None = None
        self._last_request: Place | None = None
        self._foreseeing: asyncio.TimerHandle | None = None
        # The `accept_mark` of the last item that was accepted.
        self.accepted: object = None
        # Whether the client can put the cursor before a suggestion's closers.
        self.closes_pairs = False
        self._expected: tuple[Place, Piece] | None = None

    def forget(self, uri: str | None = None) -> None:
        """Drops all that was made for one document, or for all."""
        self._expected = None
        self._type_through.forget(uri)
        self.ghost_text.forget(uri)
        self.idle_work.stop(uri)
        self._jobs.stop(uri)
        if self._last_request and uri in (None, self._last_request.document.uri):
            self._last_request = None

    def changed(self, document: Document, cursor: int | None) -> None:
        """`cursor` is where a request is likely to come, if the edit looks typed."""
        self._jobs.stop(document.uri)
        # A log that grows is no place to spend the model on.
        if cursor is not None and self._is_in_use(document):
            self._stop_speculating()
            self._speculation = asyncio.ensure_future(self._speculate(Place(document, cursor, cursor, invoked=False)))

    def expected_at(self, place: Place) -> Piece | None:
        """How the model went on from there, shown or not."""
        asked, piece = self._expected or (None, None)
        is_same = (
            asked
            and asked.is_current
            and (asked.document, asked.start, asked.selected) == (place.document, place.start, "")
        )
        return piece if is_same else None

    async def complete(self, place: Place) -> Outcome:
        self._stop_speculating()
        self._last_request = place
        outcome = await self._answer(place)
        self._note_expected(place, outcome.completion)
        self._foresee_soon()
        if outcome.query is None:
            return outcome
        completion = self.ghost_text.without_shrinking(place, outcome.query, outcome.completion)
        text = next((suggestion.text for suggestion in completion.suggestions), "")
        if self.ghost_text.show(place, outcome.query, text):
            return Outcome(reasons.OF_COMPLETION[None] if text else outcome.reason, outcome.query, completion)
        return Outcome(reasons.DECLINED, outcome.query, replace(completion, suggestions=(), silence="filtered"))

    async def _answer(self, place: Place) -> Outcome:
        query = await self._query(place)
        if isinstance(query, Query) and not place.invoked:
            if reason := self._why_not_ready():
                self._lease.start_loading()
                return Outcome(reason)
            if completion := self._at_once(query):
                self._jobs.stop(query.document)
                self.idle_work.after_type_through(query)
                reason = reasons.INDENTING if completion is _INDENTING else reasons.OF_COMPLETION[completion.silence]
                return Outcome(reason, query, completion)
            if self._settings.debounce_ms:
                await asyncio.sleep(self._settings.debounce_ms / 1000)
                query = await self._query(place)
        return (
            Outcome(query) if isinstance(query, Reason) else await self._from_the_model(place, query, Priority.REQUEST)
        )

    async def _from_the_model(self, place: Place, query: Query, priority: Priority, tries: int = 0) -> Outcome:
        self.idle_work.stop()
        running = self._jobs.start(query if tries < _TRIES_WITH_OTHER_FILES else _by_itself(query), priority)
        folders = self._workspace.folders
        try:
            completion = await asyncio.shield(running.completion)
        except asyncio.CancelledError:
            # A newer request in the document may be about to join it.
            if self._last_request is place or not self._is_in_use(place.document):
                self._jobs.stop(query.document, running)
            raise
        self._jobs.stop(query.document, running)
        if completion is None:
            return Outcome(
                reasons.OVERTAKEN if running.job.cancel.is_set() else self._why_not_ready() or reasons.FAILED
            )
        is_fresh = time.monotonic() - running.started < FRESH_SECONDS and folders is self._workspace.folders
        current = query if is_fresh and place is self._last_request and place.is_current else await self._query(place)
        if isinstance(current, Reason):
            return Outcome(current)
        if not current.sources.still_hold(completion.prompt, completion.ranked_by):
            return await self._from_the_model(place, current, priority, tries + 1)
        self._type_through.store(current, completion)
        self.idle_work.after_answer(current, completion, looks_ahead=self._settings.trigger != "manual")
        return Outcome(reasons.OF_COMPLETION[completion.silence], current, completion)

    async def _speculate(self, place: Place) -> None:
        await asyncio.sleep(_SPECULATE_AFTER_SECONDS)
        if isinstance(query := await self._query(place), Query):
            self._lease.start_loading()
            if not (self._why_not_ready() or self._settings.debounce_ms):
                known = (
                    self._at_once(query) or (await self._from_the_model(place, query, Priority.SPECULATION)).completion
                )
                self._note_expected(place, known)

    def _note_expected(self, place: Place, completion: Completion) -> None:
        self._expected = (place, completion.pieces[0]) if completion.pieces else None

    def _stop_speculating(self) -> None:
        if self._speculation:
            self._speculation.cancel()

    def _prefetched(self, query: Query, completion: Completion) -> None:
        self._type_through.store(query, completion)
        self.ghost_text.grow(self._type_through, self._last_request)
        self._foresee_soon()

    def _foresee_soon(self) -> None:
        if self._foreseeing:
            self._foreseeing.cancel()
        loop = asyncio.get_running_loop()
        self._foreseeing = loop.call_later(_FORESEE_AFTER_SECONDS, self.ghost_text.foresee, self._type_through)

    async def _query(self, place: Place) -> Query | Reason:
        query, invoked = await self._workspace.query(place), place.invoked
        if not place.is_current:
            return reasons.OVERTAKEN
        if isinstance(query, Reason):
            if query.code != "off":
                self.forget(place.document.uri)
            return query
        options = replace(
            self._settings.options(gated=not invoked),
            closes_pairs=self.closes_pairs,
            items=_INVOKED_ITEMS if invoked else 1,
            time_budget=_INVOKED_DECODE_SECONDS if invoked else _AUTOMATIC_DECODE_SECONDS,
        )
        options = replace(options, max_tokens=min(options.max_tokens, place.most_tokens or MOST_ANSWER_TOKENS))
        if query.changed_line:
            # Past the line's end, the model would go on with the diff.
            most_tokens = min(options.max_tokens, MOST_ANSWER_TOKENS - MOST_DIFF_BYTES)
            options = replace(options, multiline="never", max_tokens=most_tokens)
            options = replace(options, min_confidence=options.min_confidence**_CHANGED_LINE_POWER)
        return replace(query, invoked=invoked, after_accept=self.accepted == accept_mark(query.before), options=options)

    @property
    def _settings(self) -> Settings:
        """A query was just made, so they are known."""
        return self._workspace.settings or Settings()

    def _at_once(self, query: Query) -> Completion | None:
        cursor = read_cursor(query)
        return _INDENTING if would_steal_tab(cursor) else self._type_through.find(cursor)

    def _is_in_use(self, document: Document) -> bool:
        return self._last_request is None or self._last_request.document is document


def _by_itself(query: Query) -> Query:
    """With no sources, the planner can't keep an earlier prompt's passages either."""
    return replace(query, changed_line=None, passages=(), sources=Sources(), evidence=Evidence())


def accept_mark(text_up_to_cursor: str) -> int:
    """Names the place where an accepted item ends, whether its edit or its command arrives first."""
    return zlib.crc32(text_up_to_cursor[-200:].encode()) >> 1
