"""A git history as commits, files and hunks. Only plumbing commands run, so the repository is never changed."""

import os
import re
import subprocess
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from smol_lsp.models.errors import SmolError

_REGULAR_FILE = b"100"
_HUNK = re.compile(rb"(?m)^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")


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


class History:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def commits(self, since: str | None) -> list[Commit]:
        """Oldest first, and only those with one parent."""
        dates = [f"--since={since}T00:00:00Z"] if since else []
        listed = self._git("rev-list", "--reverse", "--parents", "--min-parents=1", "--max-parents=1", *dates, "HEAD")
        pairs = (line.split() for line in listed.decode().splitlines())
        return [Commit(own, parent, number) for number, (own, parent) in enumerate(pairs)]

    def files(self, commit: str) -> dict[PurePosixPath, str]:
        """Each regular file's blob. Links and submodules are left out, and so is a name that leads out of the tree."""
        files = {}
        for entry in self._git("ls-tree", "-r", "-z", "--full-tree", commit).split(b"\0")[:-1]:
            details, _, name = entry.partition(b"\t")
            path = PurePosixPath(os.fsdecode(name))
            if details.startswith(_REGULAR_FILE) and _stays_inside(path):
                files[path] = details.split()[2].decode()
        return files

    def changed_files(self, commit: Commit) -> tuple[dict[PurePosixPath, str], dict[PurePosixPath, str]]:
        """The same for the parent and for the commit, but only where they differ."""
        fields = self._git("diff-tree", "-r", "-z", "--no-renames", commit.parent, commit.id).split(b"\0")
        sides: tuple[dict[PurePosixPath, str], dict[PurePosixPath, str]] = {}, {}
        for details, name in zip(fields[::2], fields[1::2], strict=False):
            path, words = PurePosixPath(os.fsdecode(name)), details.lstrip(b":").split()
            for files, mode, blob in zip(sides, words[:2], words[2:4], strict=True):
                if mode.startswith(_REGULAR_FILE) and _stays_inside(path):
                    files[path] = blob.decode()
        return sides

    def contents(self, blobs: Sequence[str]) -> Iterator[bytes]:
        output = self._git("cat-file", "--batch", given="".join(f"{blob}\n" for blob in blobs).encode())
        start = 0
        for blob in blobs:
            header_end = output.index(b"\n", start)
            size = output[start:header_end].split()[-1]
            if not size.isdigit():
                raise SmolError(f"{self.folder} lacks the file {blob}. Use a full clone.")
            start = header_end + int(size) + 2
            yield output[header_end + 1 : start - 1]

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


def _stays_inside(path: PurePosixPath) -> bool:
    return not path.is_absolute() and not {"..", ".git"} & set(path.parts)


def _lines(first: bytes, count: bytes | None) -> range:
    """For no lines, git names the one before the place."""
    length = int(count or 1)
    start = int(first) - bool(length)
    return range(start, start + length)
