"""An HTTP client sends a window that slides with the cursor, and no name. Here it becomes a document that holds still.

Otherwise each line that came into view or left it would move the prompt's start, and cost a whole prefill.
"""

import time
from dataclasses import dataclass
from itertools import count

from rapidfuzz.distance import Prefix

from smol_lsp.server.documents.documents import Document, Place
from smol_lsp.server.window import Window

_MOST_HELD = 8
KEPT_SECONDS = 600.0
# On each side of the cursor. No prompt reaches further.
_MOST_CHARACTERS = 100_000
# Two windows show the same file if this share of one side's text is the same in both.
_LEAST_SHARE = 0.5
# A shorter overlap could be chance, and would bring another file's text into the prompt.
_LEAST_TO_EXTEND = 120
_SOUGHT_CHARACTERS = 80


@dataclass(eq=False)
class _Held:
    document: Document
    before: str = ""
    after: str = ""
    related: str = ""
    # The last suggestion made at its cursor.
    suggested: str = ""
    used_at: float = 0.0


class HeldTexts:
    def __init__(self, window: Window) -> None:
        self._window = window
        self._documents = window.workspace.documents
        # The last used last.
        self._held: list[_Held] = []
        self._numbers = count()

    def place_in(self, before: str, after: str, language: str, related: str) -> tuple[Place, bool]:
        """And whether the last suggestion there has just been accepted."""
        held, before, after = self._matched(before[-_MOST_CHARACTERS:], after[:_MOST_CHARACTERS], language)
        document, was_accepted = held.document, bool(held.suggested) and before == held.before + held.suggested
        self._held = [*(each for each in self._held if each is not held), held]
        self._drop(self._held[:-_MOST_HELD])
        if related != held.related:
            # It has the same path, so it counts as part of that document and of no other.
            self._documents.open(_related_to(document), language, related)
        if (before, after) != (held.before, held.after):
            self._documents.set_text(document, before + after)
            self._window.changed(document, None)
        held.before, held.after, held.related, held.used_at = before, after, related, time.monotonic()
        assert document.buffer is not None
        cursor = document.buffer.width(before)
        return Place(document, cursor, cursor, invoked=False), was_accepted

    def suggested(self, place: Place, text: str) -> None:
        for held in self._held:
            if held.document is place.document and place.is_current:
                held.suggested = text

    def drop_unused(self) -> None:
        self._drop([each for each in self._held if time.monotonic() - each.used_at >= KEPT_SECONDS])

    def _matched(self, before: str, after: str, language: str) -> tuple[_Held, str, str]:
        for held in (each for each in reversed(self._held) if each.document.language == language):
            text = held.before + held.after
            above, below = _from_the_same_start(text, before), _from_the_same_start(text[::-1], after[::-1])
            # Two files can share a licence or an ending, so a side that is long enough to tell must agree.
            agreeing = len(before) * (above is not None) + len(after) * (below is not None)
            if agreeing >= _LEAST_SHARE * len(before + after):
                return held, before if above is None else above, after if below is None else below[::-1]
        return _Held(self._documents.open(f"smol-http:{next(self._numbers)}", language, "")), before, after

    def _drop(self, unwanted: list[_Held]) -> None:
        for held in unwanted:
            self._held.remove(held)
            self._documents.close(_related_to(held.document))
            self._documents.close(held.document.uri)
            self._window.completer.forget(held.document.uri)


def _related_to(document: Document) -> str:
    return f"{document.uri}#related"


def _from_the_same_start(held: str, side: str) -> str | None:
    """`side` runs from the window's edge to the cursor. Gives it from where `held` starts, if the two overlap."""
    least = _LEAST_SHARE * len(side)
    if side and Prefix.similarity(held, side) >= least:
        return side
    # The edge has moved towards the cursor, and what it passed is kept.
    start = held.find(side[:_SOUGHT_CHARACTERS])
    while 0 <= start <= _MOST_CHARACTERS and len(side) >= _LEAST_TO_EXTEND:
        if Prefix.similarity(held[start : start + len(side)], side) >= max(least, _LEAST_TO_EXTEND):
            return held[:start] + side
        start = held.find(side[:_SOUGHT_CHARACTERS], start + _SOUGHT_CHARACTERS)
    # It has moved away, and the new lines are left out until they are the larger part.
    start = side.find(held[:_SOUGHT_CHARACTERS])
    return side[start:] if side and start >= 0 and Prefix.similarity(held, side[start:]) >= least else None
