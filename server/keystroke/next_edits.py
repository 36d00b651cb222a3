"""When to look for a next edit, and what became of the last one."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from smol_lsp.inference.backend import Backend, BackendState, Job
from smol_lsp.inference.edit_query import EditAnswer, EditQuery, NextEdit
from smol_lsp.server.keystroke.completer import Completer
from smol_lsp.server.keystroke.outcome import EditOutcome, EditReason
from smol_lsp.server.workspace.documents import Document
from smol_lsp.server.workspace.edit_history import Entry
from smol_lsp.server.workspace.workspace import FRESH_SECONDS, Place, Workspace

# A shorter gap between two keys is still typing.
PAUSE_SECONDS = 0.3
_REMEMBERED_DISMISSALS = 200


@dataclass(eq=False)
class _Offer:
    edit: NextEdit
    # Said only by clients that don't tell of a dismissal.
    was_shown: bool = False


class NextEdits:
    def __init__(
        self, workspace: Workspace, backend: Backend, state: Callable[[], BackendState], completer: Completer
    ) -> None:
        self._workspace = workspace
        self._backend = backend
        self._state = state
        self._completer = completer
        self._declined: deque[NextEdit] = deque(maxlen=_REMEMBERED_DISMISSALS)
        self._offer: _Offer | None = None
        self._job: Job[Any] | None = None
        # The document of the newest request, until that is overtaken.
        self._asking: Place | None = None
        self._reload_checks: set[asyncio.Task[None]] = set()
        # Whether the client can show an edit in another document.
        self.goes_elsewhere = False

    def stop(self) -> None:
        self._asking = None
        if self._job:
            self._job.cancel.set()

    async def until_idle(self) -> None:
        if self._job:
            await asyncio.shield(asyncio.wrap_future(self._job.result))

    def changed(self, document: Document) -> bool:
        """Gives whether the change was the offered edit."""
        history = self._workspace.documents.history
        if self._asking and self._asking.document is document:
            self.stop()
        if history is None or (entry := history.open) is None or entry.last.uri != document.uri:
            return False
        offer, self._offer = self._offer, None
        if offer and _is_made_by(offer.edit, entry):
            history.close()
            return True
        if offer and offer.was_shown and entry.joined is entry.last:
            self._declined.append(offer.edit.identity)
        if not entry.last.is_key and not history.is_undo(entry):
            check = asyncio.ensure_future(self._discard_if_reloaded(document, entry))
            self._reload_checks.add(check)
            check.add_done_callback(self._reload_checks.discard)
        return False

    def shown(self) -> None:
        if self._offer:
            self._offer.was_shown = True

    def dismissed(self) -> None:
        if self._offer:
            self._declined.append(self._offer.edit.identity)
        self._offer = None

    async def suggest(self, place: Place, invoked: bool) -> EditOutcome:
        self.stop()
        if self._is_off(place.document, invoked):
            return EditOutcome(EditReason.OFF)
        self._asking = place
        try:
            await self._until_paused(invoked)
            outcome = None
            while self._asking is place and outcome is None:
                self._completer.postpone_speculation(place.document)
                outcome = await self._try(place, invoked)
            if self._asking is place:
                self._completer.resume_idle_work()
            return outcome or EditOutcome(EditReason.OVERTAKEN)
        except asyncio.CancelledError:
            if self._asking is place:
                self.stop()
            raise

    async def _try(self, place: Place, invoked: bool) -> EditOutcome | None:
        """None where a completion took the model, or what the answer was made from has changed."""
        query = await self._query(place, invoked)
        if not isinstance(query, EditQuery):
            return EditOutcome(query)
        if not query.edits:
            return EditOutcome(EditReason.NOTHING)
        if self._state().stage != "ready":
            return EditOutcome(EditReason.MODEL_ERROR if self._state().stage == "error" else EditReason.LOADING)
        started, revisions = time.monotonic(), self._revisions(query)
        job = self._job = self._backend.find_edit(query)
        answer = await asyncio.shield(asyncio.wrap_future(job.result))
        if answer is None:
            return None if job.cancel.is_set() else EditOutcome(EditReason.FAILED)
        is_fresh = time.monotonic() - started < FRESH_SECONDS and revisions == self._revisions(query)
        if answer.edit and not is_fresh and not _still_holds(answer, query, await self._query(place, invoked)):
            return None
        if self._asking is not place:
            return None
        self._offer = _Offer(answer.edit) if answer.edit else None
        if answer.edit:
            self._job = self._backend.look_past_edit(query, answer.edit)
        return EditOutcome(EditReason.of(answer), answer)

    async def _query(self, place: Place, invoked: bool) -> EditQuery | EditReason:
        await asyncio.gather(*map(asyncio.shield, self._reload_checks))
        query = await self._workspace.edit_query(place)
        if self._asking is not place:
            return EditReason.OVERTAKEN
        if not isinstance(query, EditQuery):
            return EditReason[query.name]
        typed = None if invoked else self._typed(place)
        return replace(query, typed=typed, declined=frozenset(self._declined), goes_elsewhere=self.goes_elsewhere)

    async def _until_paused(self, invoked: bool) -> None:
        if (entry := self._typing()) and not invoked:
            await asyncio.sleep(entry.at + PAUSE_SECONDS - time.monotonic())

    def _typing(self) -> Entry | None:
        history = self._workspace.documents.history
        return history.open if history and history.open and history.open.last.is_key else None

    def _typed(self, place: Place) -> str | None:
        """The cursor's line up to the cursor, if the last key was pressed there."""
        entry, buffer = self._typing(), place.document.buffer
        if entry is None or buffer is None or entry.last.uri != place.document.uri:
            return None
        line, column = buffer.position(place.start)
        typed = buffer.text(place.start - column, place.start)
        return typed if entry.last.may_end_at(line, typed) else None

    def _is_off(self, document: Document, invoked: bool) -> bool:
        settings = self._workspace.settings
        if settings is None:
            return False
        return not (settings.next_edits and settings.serves(document.language, document.path, invoked))

    def _revisions(self, query: EditQuery) -> list[object]:
        documents = (self._workspace.documents.get(file.source) for file in query.files)
        return [self._workspace.folders, *(document and (document, document.revision) for document in documents)]

    async def _discard_if_reloaded(self, document: Document, entry: Entry) -> None:
        history = self._workspace.documents.history
        if history and await self._workspace.is_as_on_disk(document):
            history.discard(entry)


def _is_made_by(edit: NextEdit, entry: Entry) -> bool:
    made = entry.last.whole
    return made.source == edit.source and (made.old, made.new) == (edit.old, edit.new)


def _still_holds(answer: EditAnswer, query: EditQuery, current: EditQuery | EditReason) -> bool:
    """Whether each document that it drew on is still permitted, and its own is unchanged."""
    if not isinstance(current, EditQuery) or answer.edit is None:
        return False
    files = {file.source: file for file in current.files}
    is_permitted = all(part.source in files for part in answer.prompt)
    return is_permitted and files[answer.edit.source] in query.files
