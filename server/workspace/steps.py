"""A client's change, in ranges or as the full text, becomes the whole lines that it touched."""

from collections.abc import Sequence
from dataclasses import dataclass

from rapidfuzz.distance import Postfix, Prefix

from smol_lsp.server.text_files import normalized
from smol_lsp.server.workspace.edit_history import MOST_LINES, Step
from smol_lsp.server.workspace.text_buffer import Edit, TextBuffer

# A client that waits before it sends can have this many keys in one change.
_MOST_EDITS = 64
_MOST_UNITS = 2**14


@dataclass(frozen=True)
class Touched:
    """Lines that a change is about to touch, with one more on each side."""

    first_line: int
    lines_below: int
    lines: list[str]

    def step(self, uri: str, changed: TextBuffer) -> Step | None:
        new = _with_neighbours(changed, self.first_line, self.lines_below)
        return Step(uri, self.first_line, tuple(self.lines[1:-1]), tuple(new[1:-1]), new[0], new[-1]) if new else None


def touched_by(edits: Sequence[Edit], buffer: TextBuffer) -> Touched | None:
    """None where they are too many or too large, or replace text with one name in several places."""
    names = [edit.text for edit in edits if len(edit.text.strip()) > 1 and edit.start != edit.end]
    if len(edits) > _MOST_EDITS or len(set(names)) < len(names):
        return None
    last_line = first_line = lines_below = buffer.last_line
    for edit in edits:
        start, end = sorted((min(edit.start[0], last_line), min(edit.end[0], last_line)))
        first_line = min(first_line, start)
        lines_below = min(lines_below, last_line - end)
        last_line += normalized(edit.text).count("\n") - (end - start)
    return touched_between(buffer, first_line, lines_below)


def changed_lines(old: str, new: str) -> tuple[int, int]:
    """How many lines are the same above the change, and below it. At least one of each text is left."""
    old_lines, new_lines = normalized(old).split("\n"), normalized(new).split("\n")
    above = Prefix.similarity(old_lines[:-1], new_lines[:-1])
    return above, Postfix.similarity(old_lines[above + 1 :], new_lines[above + 1 :])


def touched_between(buffer: TextBuffer, lines_above: int, lines_below: int) -> Touched | None:
    lines = _with_neighbours(buffer, lines_above, lines_below)
    return Touched(lines_above, lines_below, lines) if lines else None


def _with_neighbours(buffer: TextBuffer, first_line: int, lines_below: int) -> list[str]:
    last_line = buffer.last_line - lines_below
    start = buffer.offset(max(first_line - 1, 0), 0)
    end = buffer.offset(last_line + 1, _MOST_UNITS + 1)
    if not 0 <= last_line - first_line <= MOST_LINES or end - start > _MOST_UNITS:
        return []
    lines = normalized(buffer.text(start, end)).split("\n")
    return [*[""] * (first_line == 0), *lines, *[""] * (lines_below == 0)]
