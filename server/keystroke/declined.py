"""Text that the user has just deleted or dismissed, which is not offered again at that place."""

from dataclasses import dataclass

from smol_lsp.inference.query import Query
from smol_lsp.inference.text.cuts import is_word

PLACE_CHARACTERS = 100
# Less than this is a slip of the finger, and says nothing of what should follow it.
_LEAST_MEANT = 3


@dataclass(frozen=True)
class _Declined:
    document: str
    # The end of the text before it. Indenting again doesn't make it another place.
    before: str
    text: str

    def is_behind(self, document: str, before: str) -> bool:
        """Whether that cursor is at it, or further along its line."""
        start = before.rfind(self.before)
        return document == self.document and start >= 0 and "\n" not in before[start + len(self.before) :]


class Declined:
    def __init__(self) -> None:
        self._dismissed: _Declined | None = None
        self._deleted: _Declined | None = None

    def dismissed(self, document: str, before: str, text: str) -> None:
        self._dismissed = _Declined(document, _end_of(before), text)

    def deleted(self, document: str, before: str, text: str) -> None:
        # One backspace after another is one deletion.
        if self._deleted and self._deleted.document == document and _end_of(before + text) == self._deleted.before:
            text += self._deleted.text
        self._deleted = _Declined(document, _end_of(before), text)
        self._forget_unless_near(document, before)

    def written(self, document: str) -> None:
        if self._deleted and self._deleted.document == document:
            self._deleted = None

    def holds(self, query: Query, suggestion: str) -> bool:
        """Asking anywhere else ends the refusal."""
        self._forget_unless_near(query.document, query.before)
        here = (each for each in (self._dismissed, self._deleted) if each and each.before == _end_of(query.before))
        return bool(suggestion) and any(_is_same(each.text.strip(), suggestion.strip()) for each in here)

    def _forget_unless_near(self, document: str, before: str) -> None:
        if self._dismissed and not self._dismissed.is_behind(document, before):
            self._dismissed = None
        if self._deleted and not self._deleted.is_behind(document, before):
            self._deleted = None


def _end_of(before: str) -> str:
    return before.rstrip(" \t")[-PLACE_CHARACTERS:]


def _is_same(declined: str, suggestion: str) -> bool:
    """Part of it, or all of it and then more than the rest of a word."""
    if declined.startswith(suggestion):
        return True
    if len(declined) < _LEAST_MEANT or not suggestion.startswith(declined):
        return False
    return not (is_word(declined[-1]) and is_word(suggestion[len(declined)]))
