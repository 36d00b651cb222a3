"""A file part of the way from a commit's parent to the commit, and whether an edit is what the author did."""

import random
from collections.abc import Iterator
from dataclasses import dataclass

from rapidfuzz.distance import Indel, Postfix, Prefix

from smol_lsp.server.measure.changes import Change, FileChange, MayRead, ended_lines, file_changes
from smol_lsp.server.measure.repository import Repository

# More in one commit is mostly the work of a tool, and would outweigh the rest of a sample.
_MOST_HUNKS = 150


@dataclass(eq=False)
class PendingHunk:
    # The unchanged lines since the hunk before it. All lines keep their ends.
    above: list[str]
    lines: list[str]
    goal: list[str]
    # Whether it changes or deletes lines, where ghost text can't help.
    changes_lines: bool
    is_by_hand: bool = False

    @property
    def is_done(self) -> bool:
        return self.lines == self.goal

    @property
    def is_made_for_the_user(self) -> bool:
        return self.is_done and self.changes_lines and not self.is_by_hand

    def advance(self, by_line: bool) -> tuple[int, list[str], list[str]]:
        """The user makes all of it, or else its next line. Gives that line's index, and what went and came."""
        self.is_by_hand = True
        first, old, new = 0, self.lines, self.goal
        if by_line and len(old) == len(new):
            first = Prefix.similarity(old, new)
            old, new = [old[first]], [new[first]]
        self.lines = [*self.lines[:first], *new, *self.lines[first + len(old) :]]
        return first, old, new


class PendingFile:
    def __init__(self, change: FileChange) -> None:
        self.change = change
        old, new = ended_lines(change.old or ""), ended_lines(change.new)
        self.hunks: list[PendingHunk] = []
        end = 0
        for hunk in change.hunks:
            lines, goal = old[hunk.old.start : hunk.old.stop], new[hunk.new.start : hunk.new.stop]
            self.hunks.append(PendingHunk(old[end : hunk.old.start], lines, goal, bool(lines)))
            end = hunk.old.stop
        self._rest = old[end:]

    @property
    def text(self) -> str:
        return "".join(line for hunk in self.hunks for line in (*hunk.above, *hunk.lines)) + "".join(self._rest)

    def around(self, hunk: PendingHunk) -> tuple[str, str]:
        """The text before its lines, and after them."""
        earlier = self.hunks[: self.hunks.index(hunk)]
        before = "".join(line for each in earlier for line in (*each.above, *each.lines)) + "".join(hunk.above)
        return before, self.text[len(before) + len("".join(hunk.lines)) :]

    def has_pending_hunk_at(self, offset: int) -> bool:
        """Lines that are added there count too, from the end of the line above."""
        starts = ((len(self.around(hunk)[0]), hunk) for hunk in self.hunks if not hunk.is_done)
        return any(start - 1 <= offset < start + len("".join(hunk.lines)) for start, hunk in starts)

    def step_to(self, text: str) -> tuple[PendingHunk, list[str]] | None:
        """The hunk and its lines in `text`, if each line that went or came is one that the author's did."""
        now, start = self.text, 0
        for hunk in self.hunks:
            start += sum(map(len, hunk.above))
            end = start + sum(map(len, hunk.lines))
            new_end = end + len(text) - len(now)
            if not hunk.is_done and start <= new_end and text[:start] == now[:start] and text[new_end:] == now[end:]:
                lines = [line for line in ended_lines(text[start:new_end]) if line]
                if _is_on_the_way(hunk.lines, lines, hunk.goal):
                    return hunk, lines
            start = end
        return None


def _is_on_the_way(old: list[str], new: list[str], goal: list[str]) -> bool:
    head = Prefix.similarity(old, new)
    changed = len(old) + len(new) - 2 * (head + Postfix.similarity(old[head:], new[head:]))
    # Deleting a line that the author changed is not what they did.
    nears_its_length = abs(len(new) - len(goal)) <= abs(len(old) - len(goal))
    return changed > 0 and nears_its_length and Indel.distance(new, goal) == Indel.distance(old, goal) - changed


def choose_commits(
    repository: Repository, since: str | None, hunks: int, seed: int, may_read: MayRead
) -> Iterator[Change]:
    """Seeded whole commits, until this many hunks change or delete lines."""
    commits = repository.commits(since)
    random.Random(seed).shuffle(commits)
    for commit in commits:
        if hunks <= 0:
            return
        files = tuple(file_changes(repository, commit, may_read))
        all_hunks = [hunk for file in files for hunk in file.hunks]
        changing = sum(bool(hunk.old) for hunk in all_hunks)
        if changing and len(all_hunks) <= _MOST_HUNKS:
            hunks -= changing
            yield Change(commit, files)
