"""A client's change, in ranges or as the full text, becomes the whole lines that it touched."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from rapidfuzz.distance import Postfix, Prefix

from smol_lsp.inference.edit_query import Lines, WholeEdit
from smol_lsp.server.documents.text_buffer import Edit, TextBuffer
from smol_lsp.server.text_files import normalized

# A client that waits before it sends can have this many keys in one change.
_MOST_EDITS = 64
_MOST_UNITS = 2**14
MOST_LINES = 200
# A key, or an opener with its closer.
_MOST_TYPED = 2
_LAYOUT = re.compile(r"""[\s"'`,;()]""")


@dataclass(frozen=True)
class Step:
    """One change, as the whole lines that it touched."""

    uri: str
    first_line: int
    old: Lines
    new: Lines
    above: str
    below: str

    @cached_property
    def difference(self) -> tuple[str, str, str]:
        """The text before the change, what went, and what came."""
        old, new = "\n".join(self.old), "\n".join(self.new)
        head = Prefix.similarity(old, new)
        tail = Postfix.similarity(old[head:], new[head:])
        return old[:head], old[head : len(old) - tail], new[head : len(new) - tail]

    @property
    def is_key(self) -> bool:
        return len(self.difference[2].strip()) <= _MOST_TYPED

    @property
    def is_by_a_tool(self) -> bool:
        """It changes several places at once, or only how the text is laid out."""
        _, gone, come = self.difference
        kept = set(gone.split("\n")[1:-1]) & set(come.split("\n")[1:-1])
        is_layout = bool(gone) and not self.is_key and _LAYOUT.sub("", gone) == _LAYOUT.sub("", come)
        return is_layout or any(_LAYOUT.sub("", line).strip("{}[]") for line in kept)

    def may_end_at(self, line: int, before_cursor: str) -> bool:
        """The cursor may also stand before a closer that came with the key."""
        before, _, come = self.difference
        *above, last = (before + come).split("\n")
        ends = (last, last[:-1]) if len(come) > 1 or not last[-1:].isalnum() else (last,)
        return line == self.first_line + len(above) and before_cursor in ends

    def goes_on_with(self, later: "Step") -> bool:
        """Going back to a line that was just typed or pasted begins another edit."""
        before, _, come = self.difference
        skipped = 0 if self.is_key else (before + come).rstrip("\n").count("\n")
        start = later.first_line - self.first_line
        return self.uri == later.uri and start < len(self.new) and skipped < start + len(later.old)

    def followed_by(self, later: "Step") -> "Step":
        start = later.first_line - self.first_line
        end = start + len(later.old)
        over, under = later.old[: max(-start, 0)], later.old[len(self.new) - start :]
        return Step(
            self.uri,
            min(self.first_line, later.first_line),
            (*over, *self.old, *under),
            (*self.new[: max(start, 0)], *later.new, *self.new[end:]),
            later.above if start <= 0 else self.above,
            later.below if end >= len(self.new) else self.below,
        )

    @cached_property
    def whole(self) -> WholeEdit:
        head = Prefix.similarity(self.old, self.new)
        tail = Postfix.similarity(self.old[head:], self.new[head:])
        old, new = (lines[head : len(lines) - tail] for lines in (self.old, self.new))
        around = (self.above, *self.new, self.below)
        return WholeEdit(self.uri, old, new, around[head], around[head + len(new) + 1], self.first_line + head)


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
    old, new = normalized(old), normalized(new)
    head = Prefix.similarity(old, new)
    tail = Postfix.similarity(old[head:], new[head:])
    return old.count("\n", 0, head), old.count("\n", len(old) - tail)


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
