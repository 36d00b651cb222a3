"""Text that the user has just deleted or dismissed, which is not offered again at that place."""

from collections.abc import Callable
from dataclasses import dataclass

from smol_lsp.inference.query import Query
from smol_lsp.inference.text.cuts import is_word
from smol_lsp.server.history.steps import Step

_PLACE_CHARACTERS = 100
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

    def changed(self, step: Step) -> None:
        in_line, gone, come = step.difference
        before, earlier = f"{step.above}\n{in_line}" if step.first_line else in_line, self._deleted
        if come.strip():
            self.written(step.uri)
        elif gone and not come:
            # One backspace after another is one deletion.
            goes_on = earlier and earlier.document == step.uri and _end_of(before + gone).endswith(earlier.before)
            self._deleted = _Declined(step.uri, _end_of(before), gone + (earlier.text if earlier and goes_on else ""))
            self._keep(lambda each: each.is_behind(step.uri, before))

    def written(self, document: str) -> None:
        if self._deleted and self._deleted.document == document:
            self._deleted = None

    def forget(self, document: str | None = None) -> None:
        self._keep(lambda each: document not in (None, each.document))

    def holds(self, query: Query, suggestion: str) -> bool:
        """Asking anywhere else ends the refusal."""
        self._keep(lambda each: each.is_behind(query.document, query.before))
        here = (
            each for each in (self._dismissed, self._deleted) if each and _end_of(query.before).endswith(each.before)
        )
        return bool(suggestion) and any(_is_same(each.text.strip(), suggestion.strip()) for each in here)

    def _keep(self, wanted: Callable[[_Declined], bool]) -> None:
        self._dismissed, self._deleted = (
            each if each and wanted(each) else None for each in (self._dismissed, self._deleted)
        )


def _end_of(before: str) -> str:
    """Within two lines, which is all that a step knows of."""
    return "\n".join(before.rstrip(" \t")[-_PLACE_CHARACTERS:].split("\n")[-2:])


def _is_same(declined: str, suggestion: str) -> bool:
    """Part of it, or all of it and then more than the rest of a word."""
    if declined.startswith(suggestion):
        return True
    if len(declined) < _LEAST_MEANT or not suggestion.startswith(declined):
        return False
    return not (is_word(declined[-1]) and is_word(suggestion[len(declined)]))
