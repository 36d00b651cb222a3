"""A git history as commits, files and hunks. The repository is never changed.

dulwich reads its objects. git itself finds the hunks, as no library puts their edges where people see them.
"""

import os
import re
import shutil
import stat
import subprocess
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from dulwich.diff_tree import tree_changes
from dulwich.errors import NotGitRepository
from dulwich.object_store import iter_tree_contents
from dulwich.objects import ObjectID, TreeEntry
from dulwich.repo import Repo

from smol_lsp.models.errors import SmolError

_HUNK = re.compile(rb"(?m)^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")
# Each regular file's blob.
Files = dict[PurePosixPath, ObjectID]


@dataclass(frozen=True)
class Commit:
    id: str
    parent: str
    # Its place in the history, from the oldest.
    number: int


@dataclass(frozen=True)
class Hunk:
    """Line numbers from 0: those that go from the parent's file, and those of the commit's that take their place."""

    old: range
    new: range


class Repository:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            self._objects = Repo.discover(folder.resolve(strict=True)).object_store
        except (NotGitRepository, OSError):
            raise SmolError(f"{folder} is not a git repository.") from None

    def commits(self, since: str | None) -> list[Commit]:
        """Oldest first, and only those with one parent."""
        dates = [f"--since={since}T00:00:00Z"] if since else []
        listed = self._git("rev-list", "--reverse", "--parents", "--min-parents=1", "--max-parents=1", *dates, "HEAD")
        pairs = (line.split() for line in listed.decode().splitlines())
        return [Commit(own, parent, number) for number, (own, parent) in enumerate(pairs)]

    def files(self, commit: str) -> Files:
        return _regular(iter_tree_contents(self._objects, self._tree(commit)))

    def changed_files(self, commit: Commit) -> tuple[Files, Files]:
        """Those of the parent and of the commit, but only where they differ."""
        changes = list(tree_changes(self._objects, self._tree(commit.parent), self._tree(commit.id)))
        return _regular(change.old for change in changes), _regular(change.new for change in changes)

    def content(self, blob: ObjectID) -> bytes:
        if blob not in self._objects:
            raise SmolError(f"{self.folder} lacks the file {blob.decode()}. Use a full clone.")
        return self._objects[blob].as_raw_string()

    def hunks(self, commit: Commit, path: PurePosixPath) -> list[Hunk]:
        options = "-p", "-U0", "--no-renames", "--indent-heuristic"
        patch = self._git("diff-tree", *options, commit.parent, commit.id, "--", f":(top,literal){path}")
        return [Hunk(_lines(*found.group(1, 2)), _lines(*found.group(3, 4))) for found in _HUNK.finditer(patch)]

    def words_in(self, commit: str, words: Collection[str]) -> set[str]:
        """Those that some text file of the commit holds."""
        if not words:
            return set()
        options = "-I", "-h", "-o", "-w", "-F", "--no-color", "--no-line-number", "--no-column", "-f", "-"
        found = self._git("grep", *options, commit, "--", ":/", given="\n".join(words).encode(), may_find_none=True)
        return set(found.decode(errors="replace").split())

    def _tree(self, commit: str) -> ObjectID:
        return ObjectID(self._git("rev-parse", f"{commit}^{{tree}}").strip())

    def _git(self, *arguments: str, given: bytes = b"", may_find_none: bool = False) -> bytes:
        # A partial clone would otherwise go to the network, and write what it got.
        environment = os.environ | {"GIT_NO_LAZY_FETCH": "1"}
        command = "git", "-C", str(self.folder), *arguments
        try:
            done = subprocess.run(command, input=given, capture_output=True, env=environment, check=False)
        except FileNotFoundError:
            raise SmolError("Replaying commits needs git. Install it, and put it on the PATH.") from None
        if done.returncode not in ((0, 1) if may_find_none else (0,)):
            cause = done.stderr.decode(errors="replace").strip().partition("\n")[0].removeprefix("fatal: ")
            raise SmolError(f"git could not read {self.folder}: {cause}")
        return done.stdout


class Checkout:
    """A commit's files in a scratch folder."""

    def __init__(self, repository: Repository, folder: Path) -> None:
        self.repository = repository
        self.folder = folder
        # A file that has been saved since has no blob.
        self._files: dict[PurePosixPath, ObjectID | None] = {}

    def switch_to(self, commit: str) -> list[Path]:
        """Writes only what differs, as a branch switch does, and gives those paths."""
        wanted = self.repository.files(commit)
        gone = [self.folder / name for name in self._files if name not in wanted]
        for path in gone:
            path.unlink()
        changed = [name for name, blob in wanted.items() if self._files.get(name) != blob]
        for name in changed:
            self.save(name, self.repository.content(wanted[name]))
        self._files = dict(wanted)
        return gone + [self.folder / name for name in changed]

    def save(self, name: PurePosixPath, content: bytes) -> None:
        self._files[name], path = None, self.folder / name
        # A file may take the name of a folder that has been emptied.
        shutil.rmtree(path, ignore_errors=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


def _regular(entries: Iterable[TreeEntry | None]) -> Files:
    """In git's order. Links and submodules are left out, and so is a name that leads out of the tree."""
    named = ((PurePosixPath(os.fsdecode(e.path)), e.sha) for e in sorted(filter(None, entries)) if stat.S_ISREG(e.mode))
    return {path: blob for path, blob in named if not path.is_absolute() and not {"..", ".git"} & set(path.parts)}


def _lines(first: bytes, count: bytes | None) -> range:
    """For no lines, git names the one before the place."""
    length = int(count or 1)
    start = int(first) - bool(length)
    return range(start, start + length)
