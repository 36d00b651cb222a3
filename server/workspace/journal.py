"""Where the user has edited lately. It holds places and no text, so what was deleted is gone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from smol_lsp.server.workspace.text_buffer import Edit

_REMEMBERED = 16
# More at once is the work of a formatter, or a file read again from disk.
_MOST_EDITS = 8
_MOST_LINES = 200


@dataclass(frozen=True)
class Edited:
    uri: str
    first_line: int
    last_line: int


class Journal:
    def __init__(self) -> None:
        # Oldest first.
        self._entries: list[Edited] = []

    def newest_first(self) -> Iterator[Edited]:
        return reversed(self._entries)

    def record(self, uri: str, edits: Sequence[Edit]) -> None:
        if len(edits) > _MOST_EDITS:
            self.forget(uri)
            return
        for edit in edits:
            first, last = sorted((edit.start[0], edit.end[0]))
            self.replace_lines(uri, first, last, first + edit.text.count("\n"))

    def forget(self, uri: str) -> None:
        self._entries = [entry for entry in self._entries if entry.uri != uri]

    def replace_lines(self, uri: str, first: int, old_last: int, new_last: int) -> None:
        """Entries that it touches join it, and those below it move."""
        shift = new_last - old_last
        joined = Edited(uri, first, new_last)
        kept = []
        for entry in self._entries:
            if entry.uri != uri or entry.last_line < first - 1:
                kept.append(entry)
            elif entry.first_line > old_last + 1:
                kept.append(Edited(uri, entry.first_line + shift, entry.last_line + shift))
            else:
                last = max(joined.last_line, entry.last_line + shift)
                joined = Edited(uri, min(joined.first_line, entry.first_line), last)
        if max(old_last, new_last) - first <= _MOST_LINES:
            kept.append(joined)
        self._entries = kept[-_REMEMBERED:]
