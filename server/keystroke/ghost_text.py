"""The last answer, while the editor may still be showing it: it can be followed or dismissed, and it can grow."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from smol_lsp.inference.query import Completion, Query
from smol_lsp.inference.text.cursor import read_cursor
from smol_lsp.server.documents.documents import Document, Place
from smol_lsp.server.history.declined import Declined
from smol_lsp.server.keystroke.following import extends, rest_of
from smol_lsp.server.keystroke.type_through import TypeThroughCache


@dataclass
class _Shown:
    place: Place
    query: Query
    text: str


class GhostText:
    def __init__(self, declined: Declined) -> None:
        self._declined = declined
        self._shown: _Shown | None = None
        # The last answer but for those beside a pop-up's row, and whether it is the rest of an earlier one.
        self._followed: tuple[Query, Completion, bool] | None = None
        # For a client that asks again when it is told to.
        self.on_growth: Callable[[Place], None] | None = None

    def without_shrinking(self, place: Place, query: Query, completion: Completion) -> Completion:
        """While the user follows a suggestion, its rest stands unless the new answer goes further."""
        rest = None if place.invoked else self._rest(query)
        if rest and not any(extends(each, rest.suggestions[0]) for each in completion.suggestions[:1]):
            is_as_written = "".join(piece.text for piece in completion.pieces).startswith(rest.suggestions[0].text)
            shown = replace(rest.suggestions[0], written=len(rest.suggestions[0].text) * is_as_written)
            pieces = completion.pieces if is_as_written else ()
            completion = replace(rest, suggestions=(shown,), pieces=pieces, usage=completion.usage)
        if not place.selected:
            self._followed = query, completion, rest is not None
        return completion

    def show(self, place: Place, query: Query, text: str) -> bool:
        """False where the user has just declined it."""
        is_declined = self._declined.holds(query, text) and not place.invoked
        self._shown = None if is_declined else _Shown(place, query, text)
        if is_declined:
            self._followed = None
        return not is_declined

    def forget(self, uri: str | None) -> None:
        if self._shown and uri in (None, self._shown.query.document):
            self._shown = None
        if (followed := self._followed) and uri in (None, followed[0].document):
            self._followed = None

    def stop_following(self) -> None:
        """On any thread, once less may be read: a name in the rest may be from a file that is kept out now."""
        self._followed = None

    def dismissed(self, document: Document, offset: int) -> None:
        """The user may have typed through part of it, in a client that doesn't ask again for that."""
        shown, self._shown, self._followed = self._shown, None, None
        if shown and shown.place.document is document and document.buffer is not None:
            typed = document.buffer.text(shown.place.start, offset)
            if shown.text.startswith(typed) and shown.text != typed:
                self._declined.dismissed(document.uri, shown.query.before + typed, shown.text[len(typed) :])

    def foresee(self, type_through: TypeThroughCache) -> None:
        if (shown := self._shown) and shown.place.is_current and not shown.place.invoked:
            type_through.foresee(shown.query, shown.text)

    def grow(self, type_through: TypeThroughCache, last_request: Place | None) -> None:
        """Tells the client when asking again would give it more."""
        shown = self._shown
        if not (self.on_growth and shown and shown.place is last_request and shown.place.is_current):
            return
        cursor = read_cursor(shown.query)
        found = (
            type_through.find(cursor)
            if (cursor.wants_block or cursor.may_carry_on) and not shown.place.invoked
            else None
        )
        text = found.suggestions[0].text if found and found.suggestions else ""
        if text != shown.text and text.startswith(shown.text) and not self._declined.holds(shown.query, text):
            shown.text = text
            self.on_growth(shown.place)

    def _rest(self, query: Query) -> Completion | None:
        if (followed := self._followed) is None:
            return None
        then, answer, was_followed = followed
        is_following = query.document == then.document and (was_followed or query.before != then.before)
        # Following it changes this document, and with each save the index too. Neither outdates it.
        from_others = (part for part in answer.prompt if part.source != query.document)
        if not (is_following and query.sources.still_hold(from_others)):
            return None
        rest = next(filter(None, (rest_of(each, then, query) for each in answer.suggestions)), None)
        return Completion((rest,), prompt=answer.prompt) if rest else None
