"""Text that the user has just deleted or dismissed, which is not offered again at that place."""

from collections import deque

from smol_lsp.inference.query import Query
from smol_lsp.inference.text.cuts import is_word

_REMEMBERED = 8
PLACE_CHARACTERS = 200
# Less than this is a slip of the finger, and says nothing of what should follow it.
_LEAST_MEANT = 3


class Declined:
    def __init__(self) -> None:
        self._dismissed: deque[tuple[tuple[str, str], str]] = deque(maxlen=_REMEMBERED)
        # The document, the text before the deletion, and all that was deleted there in a row.
        self._deleted: tuple[str, str, str] | None = None

    def dismissed(self, query: Query, text: str) -> None:
        self._dismissed.append((_place(query.document, query.before), text))

    def deleted(self, document: str, before: str, text: str) -> None:
        if self._deleted and self._deleted[0] == document and (before + text).endswith(self._deleted[1]):
            text += self._deleted[2]
        self._deleted = document, before[-PLACE_CHARACTERS:], text

    def holds(self, query: Query, suggestion: str) -> bool:
        declined = list(self._dismissed)
        if self._deleted:
            document, before, text = self._deleted
            declined.append((_place(document, before), text))
        here = _place(query.document, query.before)
        return any(place == here and _is_same(text.strip(), suggestion.strip()) for place, text in declined)


def _place(document: str, before: str) -> tuple[str, str]:
    """Indenting again doesn't make it another place."""
    return document, before.rstrip(" \t")[-PLACE_CHARACTERS // 2 :]


def _is_same(declined: str, suggestion: str) -> bool:
    """Part of it, or all of it and then more than the rest of a word."""
    if declined.startswith(suggestion):
        return True
    goes_on = suggestion.removeprefix(declined)
    return (
        len(declined) >= _LEAST_MEANT and goes_on != suggestion and not (is_word(declined[-1]) and is_word(goes_on[0]))
    )
