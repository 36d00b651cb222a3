"""Joins keystrokes, pastes, accepts and undos into whole edits, and leaves out the work of tools."""

import re
from collections import deque
from dataclasses import dataclass, field, replace
from functools import cached_property
from time import monotonic

from rapidfuzz.distance import Postfix, Prefix

from smol_lsp.inference.edit_query import Lines, WholeEdit

MOST_LINES = 200
_REMEMBERED = 24
_REMEMBERED_SECONDS = 600
# No person changes two places this soon after one another.
_BURST_SECONDS = 0.03
_TYPING_SECONDS = 2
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
        return WholeEdit(self.uri, old, new, around[head], around[head + len(new) + 1])


@dataclass(eq=False)
class Entry:
    joined: Step
    last: Step
    at: float = field(default_factory=lambda: monotonic())


class EditHistory:
    def __init__(self) -> None:
        # Oldest first.
        self._entries: deque[Entry] = deque(maxlen=_REMEMBERED)
        # The newest entry, while a change to its lines would still join it.
        self.open: Entry | None = None
        self._tool_at = self._asked_at = -_BURST_SECONDS

    def whole_edits(self) -> tuple[WholeEdit, ...]:
        """Oldest first."""
        self._asked_at = monotonic()
        recent = (entry.joined.whole for entry in self._entries if monotonic() - entry.at < _REMEMBERED_SECONDS)
        return tuple(edit for edit in recent if edit.old != edit.new)

    @property
    def was_pasted(self) -> bool:
        return self.open is not None and self.open.joined is self.open.last and not self.open.last.is_key

    def record(self, step: Step) -> None:
        entry = self.open
        if step.old == step.new or (not step.is_key and self._is_typing_elsewhere(step.uri)):
            return
        if entry and self._is_burst(entry, step):
            self.discard(entry)
            self.record_tool(step.uri)
        elif step.is_by_a_tool or self._is_recent(self._tool_at):
            self.record_tool(step.uri)
        elif entry and entry.last.goes_on_with(step) and len(entry.joined.new) < MOST_LINES:
            entry.joined = entry.joined.followed_by(step)
            entry.last = step
            entry.at = monotonic()
        else:
            self.open = Entry(step, step)
            self._entries.append(self.open)

    def record_tool(self, uri: str) -> None:
        """Lines may have moved, so nothing joins what came before."""
        if not self._is_typing_elsewhere(uri):
            self.open = None
            self._tool_at = monotonic()

    def close(self) -> None:
        self.open = None

    def is_undo(self, entry: Entry) -> bool:
        edit = entry.joined.whole
        reverse = replace(edit, old=edit.new, new=edit.old)
        return any(other.joined.whole == reverse for other in self._entries)

    def discard(self, entry: Entry) -> None:
        if entry in self._entries:
            self._entries.remove(entry)
        if entry is self.open:
            self.open = None

    def forget(self, uri: str | None = None) -> None:
        for entry in [entry for entry in self._entries if uri in (None, entry.joined.uri)]:
            self.discard(entry)

    def _is_typing_elsewhere(self, uri: str) -> bool:
        """A log that grows meanwhile must not cut the user's edit in two."""
        entry = self.open
        if entry is None or entry.last.uri == uri or not entry.last.is_key:
            return False
        return entry.at > self._asked_at and monotonic() - entry.at < _TYPING_SECONDS

    def _is_burst(self, entry: Entry, step: Step) -> bool:
        """Neovim makes a rename's or a formatter's edits one by one, from the bottom up, and file after file."""
        last = entry.last
        if not self._is_recent(entry.at) or last.goes_on_with(step):
            return False
        if step.uri != last.uri:
            return step.difference[1:] == last.difference[1:]
        is_alone = entry.joined is last or step.difference[1:] == last.difference[1:]
        return is_alone and step.first_line < last.first_line

    def _is_recent(self, time: float) -> bool:
        """A client that has asked for an edit since then was not in the middle of a tool's run."""
        return time > self._asked_at and monotonic() - time < _BURST_SECONDS
