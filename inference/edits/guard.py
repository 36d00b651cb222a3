"""Keeps out what would take back the user's own edits, was declined, or leaves a pair open."""

from collections.abc import Iterator

from smol_lsp.inference.edit_query import EditQuery, NextEdit
from smol_lsp.inference.edits.words import balance, has_word


class Guard:
    def __init__(self, query: EditQuery) -> None:
        self._declined = query.declined
        self._written: set[tuple[str, str]] = set()
        self._removed: set[tuple[str, str]] = set()
        for edit in query.edits:
            old, new = ({(edit.source, line.strip()) for line in lines} for lines in (edit.old, edit.new))
            self._written |= new - old
            self._removed |= old - new

    def allows(self, edit: NextEdit, kind: str) -> bool:
        if edit.old == edit.new or edit.identity in self._declined:
            return False
        if balance("\n".join(edit.old)) != balance("\n".join(edit.new)):
            return False
        is_written = any((edit.source, line.strip()) in self._written for line in _telling(*edit.old, edit.anchor))
        added = (line for line in _telling(*edit.new) if line not in edit.old)
        brings_back = any((edit.source, line.strip()) in self._removed for line in added)
        # A line that the user wrote is as they want it, but for the second use of a name that they are changing.
        return not brings_back and (not is_written or kind in ("words", "uses"))


def _telling(*lines: str) -> Iterator[str]:
    """A lone bracket is in nearly every edit."""
    return filter(has_word, lines)
