"""When to look for a next edit, and what became of the last one."""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from smol_lsp.inference.edit_query import Diagnostic, EditAnswer, EditQuery, NextEdit
from smol_lsp.inference.edits.examples import LONGEST_LINE
from smol_lsp.inference.jobs import Job, Priority
from smol_lsp.inference.query import Piece
from smol_lsp.inference.text.languages import language_named
from smol_lsp.inference.workers import Lease
from smol_lsp.server import reasons
from smol_lsp.server.documents.documents import Document, Place
from smol_lsp.server.history.history import Entry
from smol_lsp.server.permission.secrets import shows_a_secret
from smol_lsp.server.reasons import Reason
from smol_lsp.server.workspace import FRESH_SECONDS, Workspace

# A shorter gap between two keys is still typing.
PAUSE_SECONDS = 0.3
# In lines from the cursor's.
_DIAGNOSTIC_REACH = 2
_MOST_DIAGNOSTICS = 3
_LONGEST_MESSAGE = 200


@dataclass(frozen=True)
class EditOutcome:
    reason: Reason
    answer: EditAnswer = field(default_factory=EditAnswer)


@dataclass(eq=False)
class _Offer:
    edit: NextEdit
    # Only for clients that don't tell of a dismissal.
    was_shown: bool


class NextEdits:
    def __init__(
        self,
        workspace: Workspace,
        lease: Lease,
        why_not_ready: Callable[[], Reason | None],
        expected_at: Callable[[Place], Piece | None],
    ) -> None:
        self._expected_at = expected_at
        self._workspace = workspace
        self._history = workspace.documents.history
        self._lease = lease
        self._why_not_ready = why_not_ready
        self._offer: _Offer | None = None
        self._was_accepted = False
        self._diagnostics: tuple[Diagnostic, ...] = ()
        self._job: Job[Any] | None = None
        # The document of the newest request, until that is overtaken.
        self._asking: Place | None = None
        self._reload_checks: set[asyncio.Task[None]] = set()
        # Whether the client can show an edit in another document.
        self.goes_elsewhere = False
        # Whether it can open a file, and go to a place that has no edit.
        self.jumps = False
        self._tells_of_showing = False
        # sidekick.nvim does, and tells of nothing else.
        self._tells_of_focus = False

    def stop(self) -> None:
        self._asking = None
        if not self._history.is_on:
            self._offer = None
        if self._job:
            self._job.cancel.set()

    async def until_idle(self) -> None:
        if self._job:
            await asyncio.shield(asyncio.wrap_future(self._job.result))

    def changed(self, document: Document) -> bool:
        """Gives whether the change was the offered edit."""
        history = self._history
        if self._asking and self._asking.document is document:
            self.stop()
        if (entry := history.open) is None or entry.last.uri != document.uri:
            return False
        offer, self._offer = self._offer, None
        self._was_accepted = offer is not None and _is_made_by(offer.edit, entry)
        if self._was_accepted:
            history.close()
            return True
        if offer and offer.was_shown and entry.joined is entry.last:
            self._history.declined_edits.append(offer.edit.identity)
        if not entry.last.is_key and not history.is_undo(entry):
            check = asyncio.ensure_future(self._discard_if_reloaded(document, entry))
            self._reload_checks.add(check)
            check.add_done_callback(self._reload_checks.discard)
        return False

    def focused(self) -> None:
        self._tells_of_focus = True

    def shown(self) -> None:
        self._tells_of_showing = True
        if self._offer:
            self._offer.was_shown = True

    def dismissed(self) -> None:
        if self._offer:
            self._history.declined_edits.append(self._offer.edit.identity)
        self._offer = None

    async def suggest(self, place: Place, diagnostics: Sequence[Diagnostic] = ()) -> EditOutcome:
        self.stop()
        self._diagnostics = _nearest(diagnostics, place)
        self._workspace.documents.touch(place.document)
        # Such a client asks again with nothing changed only once the user has cleared what it showed.
        if self._offer and self._offer.was_shown and self._tells_of_focus and not self._tells_of_showing:
            self.dismissed()
        self._asking = place
        try:
            if (entry := self._typing()) and not place.invoked:
                await asyncio.sleep(entry.at + PAUSE_SECONDS - time.monotonic())
            outcome = None
            while self._asking is place and outcome is None:
                outcome = await self._try(place)
            return outcome or EditOutcome(reasons.OVERTAKEN)
        except asyncio.CancelledError:
            if self._asking is place:
                self.stop()
            raise

    async def _try(self, place: Place) -> EditOutcome | None:
        """None where what the answer was made from has changed."""
        query = await self._query(place)
        if isinstance(query, Reason):
            return EditOutcome(query)
        has_cause = query.edits or query.diagnostics or query.invoked
        if reason := (self._why_not_ready() if has_cause else reasons.OF_NEXT_EDIT["nothing"]):
            if place.invoked:
                self._lease.start_loading()
            return EditOutcome(reason)
        started, revisions = time.monotonic(), self._revisions(query)
        job = self._job = self._lease.submit(
            Job(Priority.NEXT_EDIT, lambda engine, cancel: engine.edits.find(query, cancel))
        )
        answer = await asyncio.shield(asyncio.wrap_future(job.result))
        if answer is None:
            return None if job.cancel.is_set() else EditOutcome(reasons.FAILED)
        is_fresh = time.monotonic() - started < FRESH_SECONDS and revisions == self._revisions(query)
        if answer.edit and not is_fresh and not _still_holds(answer, query, await self._query(place)):
            return None
        if self._asking is not place:
            return None
        is_silent = not (self.goes_elsewhere or self._tells_of_showing)
        self._offer = _Offer(answer.edit, was_shown=is_silent) if answer.edit else None
        if answer.edit:
            # The next in a chain is worked out while the user looks at this one.
            following = Job(Priority.NEXT_EDIT, lambda engine, cancel: engine.edits.look_ahead(query, answer, cancel))
            self._job = self._lease.submit(following)
        return EditOutcome(reasons.of_next_edit(answer), answer)

    async def _query(self, place: Place) -> EditQuery | Reason:
        await asyncio.gather(*map(asyncio.shield, self._reload_checks))
        query = await self._workspace.edit_query(place)
        if self._asking is not place:
            return reasons.OVERTAKEN
        if isinstance(query, Reason):
            return query
        typed, declined = None if place.invoked else self._typed(place), frozenset(self._history.declined_edits)
        query = replace(query, typed=typed, declined=declined, follows_an_accept=self._was_accepted)
        query = replace(query, expected=self._expected_at(place), diagnostics=self._diagnostics, invoked=place.invoked)
        return replace(query, goes_elsewhere=self.goes_elsewhere, jumps=self.jumps)

    def _typing(self) -> Entry | None:
        entry = self._history.open
        return entry if entry and entry.last.is_key else None

    def _typed(self, place: Place) -> str | None:
        """The cursor's line up to the cursor, if the last key was pressed there."""
        entry, buffer = self._typing(), place.document.buffer
        if entry is None or buffer is None or entry.last.uri != place.document.uri:
            return None
        line, column = buffer.position(place.start)
        typed = buffer.text(place.start - column, place.start)
        return typed if entry.last.may_end_at(line, typed) else None

    def _revisions(self, query: EditQuery) -> list[object]:
        documents = (self._workspace.documents.get(file.source) for file in query.files)
        return [self._workspace.folders, *(document and (document, document.revision) for document in documents)]

    async def _discard_if_reloaded(self, document: Document, entry: Entry) -> None:
        if await self._workspace.is_as_on_disk(document):
            self._history.discard(entry)


def _is_made_by(edit: NextEdit, entry: Entry) -> bool:
    made = entry.last.whole
    return made.source == edit.source and (made.old, made.new) == (edit.old, edit.new)


def _nearest(diagnostics: Sequence[Diagnostic], place: Place) -> tuple[Diagnostic, ...]:
    """Not where the line, or the message that may quote it, looks like a secret."""
    buffer = place.document.buffer
    assert buffer is not None
    line, is_bare = buffer.position(place.start)[0], language_named(place.document.language).has_bare_strings
    near = [each for each in diagnostics if abs(each.line - line) <= _DIAGNOSTIC_REACH]
    kept = []
    for each in sorted(near, key=lambda each: abs(each.line - line))[:_MOST_DIAGNOSTICS]:
        text = buffer.text(buffer.offset(each.line, 0), buffer.offset(each.line, LONGEST_LINE))
        message = " ".join(each.message[:_LONGEST_MESSAGE].split())
        if not (shows_a_secret(text, is_bare) or shows_a_secret(message, False)):
            kept.append(replace(each, message=message))
    return tuple(kept)


def _still_holds(answer: EditAnswer, query: EditQuery, current: EditQuery | Reason) -> bool:
    """Whether each file that it drew on is still permitted, and its own is unchanged."""
    if not isinstance(current, EditQuery) or (file := answer.file) is None:
        return False
    sources = {each.source for each in current.files}
    if file.is_closed and current.closed and file.label in current.closed:
        sources.add(file.source)
    # An import is taken from closed files too.
    is_permitted = all(part.source in sources for part in answer.prompt) and (current.closed or not query.closed)
    return bool(is_permitted) and file.source in sources and (file.is_closed or file in current.files)
