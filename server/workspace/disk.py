"""Reads what permission depends on, and can tell cheaply whether any of it has changed since."""

import os
from collections.abc import Callable
from pathlib import Path, PurePath
from typing import TypeVar, cast

_Seen = TypeVar("_Seen")

MOST_IGNORE_FILE_BYTES = 2**20


class UnreadableError(Exception):
    """A file is there, but what it says is unknown."""


class Disk:
    def __init__(self) -> None:
        self._seen: dict[tuple[Callable[[str], object], str], object] = {}

    def __len__(self) -> int:
        return len(self._seen)

    def has_changed(self) -> bool:
        return any(look(path) != seen for (look, path), seen in self._seen.items())

    def files_read(self, most: int) -> "Disk":
        """At most this many: first those that are there, and then the topmost."""
        keys = [(look, path) for look, path in self._seen if look is _content]
        keys.sort(key=lambda key: (self._seen[key] == b"", key[1].count(os.sep)))
        part = Disk()
        part._seen = {key: self._seen[key] for key in keys[:most]}
        return part

    def exists(self, path: PurePath) -> bool:
        return self._look(_exists, path)

    def real_path(self, path: PurePath) -> PurePath:
        return PurePath(self._look(os.path.realpath, path))

    def read(self, path: PurePath) -> bytes:
        """Empty where there is no such file."""
        content = self._look(_content, path)
        if content is None:
            raise UnreadableError
        return content

    def _look(self, look: Callable[[str], _Seen], path: PurePath) -> _Seen:
        key = look, str(path)
        if key not in self._seen:
            self._seen[key] = look(str(path))
        return cast(_Seen, self._seen[key])


def _exists(path: str) -> bool:
    """Most of these files don't, and this is the quickest way to hear so."""
    return os.access(path, os.F_OK)


def _content(path: str) -> bytes | None:
    """The bytes themselves, since a file's time can stay the same through a quick change."""
    if not _exists(path) or not Path(path).is_file():
        return b""
    try:
        with Path(path).open("rb") as file:
            content = file.read(MOST_IGNORE_FILE_BYTES + 1)
    except OSError:
        return None
    return content if len(content) <= MOST_IGNORE_FILE_BYTES else None
