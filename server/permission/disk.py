"""Reads what permission depends on, and can tell cheaply whether any of it has changed since."""

import os
import time
from collections.abc import Callable, Container
from functools import lru_cache
from pathlib import Path, PurePath
from typing import TypeVar, cast

_Seen = TypeVar("_Seen")

SMOLIGNORE, GITIGNORE = IGNORE_FILES = (".smolignore", ".gitignore")
MOST_IGNORE_FILE_BYTES = 2**20
# About 40,000 files. Past it, git's ignore rules hold for tracked files too.
_MOST_GIT_INDEX_BYTES = 4 * 2**20
# A file's times can stay the same through a second change this soon after the first.
_UNSETTLED_SECONDS = 2


class UnreadableError(Exception):
    """A file is there, but what it says is unknown. The text names it and the cause."""


class Disk:
    def __init__(self) -> None:
        self._seen: dict[tuple[Callable[[str], object], str], object] = {}
        # The indexes of git that have listed a file that was asked about.
        self._tracking: set[str] = set()

    def __len__(self) -> int:
        return len(self._seen)

    def has_changed(self) -> bool:
        return any(look(path) != seen for (look, path), seen in self._seen.items())

    def rules_for(self, folders: Container[str]) -> "Disk":
        """Only the files whose change could forbid what is now shared in these folders."""
        part = Disk()
        for (look, path), seen in self._seen.items():
            folder, name = os.path.split(path)
            if (look is _content and (name not in IGNORE_FILES or folder in folders)) or path in self._tracking:
                part._seen[look, path] = seen
        return part

    def exists(self, path: PurePath) -> bool:
        return self._look(_exists, path)

    def real_path(self, path: PurePath) -> PurePath:
        return PurePath(self._look(os.path.realpath, path))

    def read(self, path: PurePath) -> bytes:
        """Empty where there is no such file."""
        content = self._look(_content, path)
        if isinstance(content, str):
            raise UnreadableError(f"{path} {content}")
        return content

    def is_tracked(self, git_index: PurePath, name: str) -> bool:
        """For a folder, whether anything in it is."""
        if is_listed := os.fsencode(name) in self._look(_tracked, git_index):
            self._tracking.add(str(git_index))
        return is_listed

    def _look(self, look: Callable[[str], _Seen], path: PurePath) -> _Seen:
        key = look, str(path)
        if key not in self._seen:
            self._seen[key] = look(str(path))
        return cast(_Seen, self._seen[key])


def _exists(path: str) -> bool:
    """Most of these files don't, and this is the quickest way to hear so."""
    return os.access(path, os.F_OK)


def _content(path: str) -> bytes | str:
    """Text says why it can't be read."""
    try:
        if not _exists(path):
            return b""
        status = os.stat(path)  # noqa: PTH116  (half the cost, for each key)
        is_settled = time.time() - status.st_ctime > _UNSETTLED_SECONDS < time.time() - status.st_mtime
        return (_read if is_settled else _read.__wrapped__)(path, status.st_ino, status.st_mtime_ns, status.st_ctime_ns)
    except OSError as error:
        return f"can't be read ({error.strerror})"


@lru_cache(maxsize=4096)
def _read(path: str, *stamp: int) -> bytes | str:
    if not Path(path).is_file():
        return b""
    with Path(path).open("rb") as file:
        content = file.read(MOST_IGNORE_FILE_BYTES + 1)
    return content if len(content) <= MOST_IGNORE_FILE_BYTES else "is over the limit of 1 MiB"


def _tracked(git_index: str) -> frozenset[bytes]:
    try:
        # Git writes a new file for each change.
        status = Path(git_index).stat()
        return _listed(git_index, status.st_size, status.st_ino, status.st_mtime_ns)
    except OSError:
        return frozenset()


@lru_cache(maxsize=8)
def _listed(git_index: str, size: int, *stamp: int) -> frozenset[bytes]:
    """Its files, and their folders."""
    # Imported late: it takes a tenth of a second, and most documents never need it.
    from dulwich.index import Index

    try:
        names = [name.rstrip(b"/").split(b"/") for name in Index(git_index)] if size <= _MOST_GIT_INDEX_BYTES else []
    except Exception:
        # dulwich raises many kinds for a damaged or a newer index. Tracking nothing is the safe answer.
        names = []
    return frozenset(b"/".join(parts[:end]) for parts in names for end in range(1, len(parts) + 1))
