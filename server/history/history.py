"""Joins keystrokes, pastes, accepts and undos into whole edits, and leaves out the work of tools."""

from collections import deque
from dataclasses import dataclass, field, replace
from time import monotonic

from smol_lsp.inference.edit_query import NextEdit
from smol_lsp.server.history.declined import Declined
from smol_lsp.server.history.steps import MOST_LINES, Step

# A rename is followed for as long as the edit to its definition is among these.
_REMEMBERED = 200
_SHOWN_TO_COMPLETIONS = 24
_REMEMBERED_SECONDS = 600
_REMEMBERED_DISMISSALS = 200
# No person changes two places this soon after one another.
_BURST_SECONDS = 0.03
_TYPING_SECONDS = 2


@dataclass(eq=False)
class Entry:
    joined: Step
    last: Step
    at: float = field(default_factory=lambda: monotonic())
    # Whether its line was blank at some point. What is written there then is new code.
    was_blank: bool = False


class History:
    """It holds text that was deleted. So it is fed only while it is on, and forgets in one place."""

    def __init__(self) -> None:
        self.is_on = False
        # Oldest first.
        self._entries: deque[Entry] = deque(maxlen=_REMEMBERED)
        # The newest entry, while a change to its lines would still join it.
        self.open: Entry | None = None
        self.declined = Declined()
        self.declined_edits: deque[NextEdit] = deque(maxlen=_REMEMBERED_DISMISSALS)
        self._tool_at = self._asked_at = -_BURST_SECONDS

    def switch(self, is_on: bool) -> None:
        self.is_on = is_on
        if not is_on:
            self.forget()
            self.declined_edits.clear()

    def recent(self, for_next_edit: bool = False) -> list[Step]:
        """Each entry's changes as one, the oldest first."""
        self._asked_at = monotonic() if for_next_edit else self._asked_at
        for entry in [entry for entry in self._entries if monotonic() - entry.at >= _REMEMBERED_SECONDS]:
            self.discard(entry)
            if not self._entries:
                self.declined.forget()
        steps = [entry.joined for entry in self._entries if entry.joined.old != entry.joined.new]
        return steps if for_next_edit else steps[-_SHOWN_TO_COMPLETIONS:]

    def is_changing(self, uri: str, line: int) -> bool:
        """Whether the edit under way starts at that line."""
        step = self.open.joined if self.open and not self.open.was_blank else None
        return step is not None and step.old != step.new and (step.uri, step.whole.line) == (uri, line)

    def record(self, step: Step) -> None:
        entry = self.open
        self.declined.changed(step)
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
        if self.open and self.open.last is step and not "".join(step.new).strip():
            self.open.was_blank = True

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
        self.declined.forget(uri)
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
