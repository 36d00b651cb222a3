"""Chooses commits to replay, and the passages in them to type."""

import random
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from smol_lsp.inference.edits.words import changed_span
from smol_lsp.inference.text.languages import language_named, language_of_file
from smol_lsp.models.errors import SmolError
from smol_lsp.server.index.files import LARGEST_FILE_BYTES
from smol_lsp.server.measure.corpus import LONGEST_LINE
from smol_lsp.server.measure.repository import Commit, Hunk, Repository
from smol_lsp.server.measure.typist import keys_for
from smol_lsp.server.permission.secrets import holds_private_key
from smol_lsp.server.text_files import decode

_TYPED_LINES = 12
# Each commit gives this many in turn, so that a large one can't outweigh the rest of a small sample.
_PASSAGES_A_TURN = 3
# More is the work of a tool.
_MOST_FILES = 30


@dataclass(frozen=True)
class Addition:
    """What a hunk adds, in the file as it is when that hunk's turn comes."""

    # Up to the first character that isn't blank, and from the end of the last such line.
    before: str
    after: str
    text: str
    # Whether it is part of a line that was there. What it replaces is deleted first.
    is_in_a_line: bool = False

    @property
    def typed(self) -> str:
        return "\n".join(self.text.split("\n")[:_TYPED_LINES]).rstrip()


@dataclass(frozen=True)
class FileChange:
    path: PurePosixPath
    language: str
    # None where the commit creates it.
    old: str | None
    new: str
    hunks: tuple[Hunk, ...]

    def text_after(self, hunk: Hunk) -> str:
        """The hunks below are not yet written."""
        return "".join(ended_lines(self.new)[: hunk.new.stop] + ended_lines(self.old or "")[hunk.old.stop :])

    def addition(self, hunk: Hunk) -> Addition | None:
        """New lines, or the part of one changed line that differs. None for any other hunk."""
        lines = ended_lines(self.new)
        above, added = "".join(lines[: hunk.new.start]), "".join(lines[hunk.new.start : hunk.new.stop])
        start, text = 0, added
        if hunk.old:
            start, _, text = changed_span(ended_lines(self.old or "")[hunk.old.start], added)
        is_typed = not hunk.old or len(hunk.old) == len(hunk.new) == 1
        if not (is_typed and text.strip()) or any(len(line) > LONGEST_LINE for line in added.split("\n")):
            return None
        # An editor brings a line's indentation, but a space within the line is a key.
        kept = text.rstrip("\n") if added[:start].strip() else text.strip()
        before = above + added[: start + text.index(kept)]
        return Addition(before, self.text_after(hunk)[len(before) + len(kept) :], kept, bool(hunk.old))


@dataclass
class Change:
    commit: Commit
    files: tuple[FileChange, ...]
    # The other hunks are applied whole.
    typed: set[tuple[PurePosixPath, Hunk]] = field(default_factory=set)
    characters: int = 0


MayRead = Callable[[PurePosixPath], bool]


def choose_changes(
    repository: Repository, since: str | None, characters: int, seed: int, may_read: MayRead, in_lines: bool = False
) -> list[Change]:
    """Seeded passages with at least this much to type, or all that there are. The oldest commit first."""
    rng = random.Random(seed)
    commits = repository.commits(since)
    rng.shuffle(commits)
    waiting: deque[Commit | Change] = deque(commits)
    chosen: dict[int, Change] = {}
    while waiting and characters > 0:
        change = waiting.popleft()
        if isinstance(change, Commit):
            change = Change(change, tuple(file_changes(repository, change, may_read)))
        additions = ((file.path, hunk, file.addition(hunk)) for file in change.files for hunk in file.hunks)
        wanted = ((path, hunk, added) for path, hunk, added in additions if added and added.is_in_a_line == in_lines)
        left = [(path, hunk, added) for path, hunk, added in wanted if (path, hunk) not in change.typed]
        for path, hunk, added in rng.sample(left, min(len(left), _PASSAGES_A_TURN)):
            change.typed.add((path, hunk))
            change.characters += keys_for(added.typed)
            characters -= keys_for(added.typed)
            chosen[change.commit.number] = change
        if len(left) > _PASSAGES_A_TURN:
            waiting.append(change)
    if not (chosen or in_lines):
        raise SmolError(f"No commit in {repository.folder}{f' since {since}' if since else ''} adds code to type.")
    return [chosen[number] for number in sorted(chosen)]


def file_changes(repository: Repository, commit: Commit, may_read: MayRead) -> Iterator[FileChange]:
    old, new = repository.changed_files(commit)
    changed = [path for path, blob in new.items() if old.get(path) != blob]
    # A moved file would count as typed from nothing.
    moved_names = {path.name for path in old if path not in new}
    for path in changed if len(changed) <= _MOST_FILES else ():
        language = language_of_file(path.name)
        is_moved = path not in old and path.name in moved_names
        if not language or language_named(language).is_prose or is_moved or not may_read(path):
            continue
        *old_text, new_text = (_text(repository.content(files[path])) for files in (old, new) if path in files)
        if new_text is not None and None not in old_text:
            yield FileChange(
                path, language, next(iter(old_text), None), new_text, tuple(repository.hunks(commit, path))
            )


def _text(content: bytes) -> str | None:
    """None where no person typed it."""
    with suppress(SmolError):
        text = decode(content, "")
        # Git's lines end only at LF.
        if (
            len(content) <= LARGEST_FILE_BYTES
            and text.count("\n") == content.count(b"\n")
            and not holds_private_key(text)
        ):
            return text
    return None


def ended_lines(text: str) -> list[str]:
    *whole, last = text.split("\n")
    return [*(line + "\n" for line in whole), last]
