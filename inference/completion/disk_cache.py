"""What the model wrote, under a hash of its prompt, in a bounded cache that only its owner can read."""

import json
import logging
import shutil
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import astuple
from pathlib import Path
from typing import Any, TypeVar

import diskcache
from diskcache.core import MODE_BINARY, MODE_RAW

from smol_lsp.inference.query import Piece
from smol_lsp.models.home import cache_folder, remove_folder

_log = logging.getLogger(__name__)
_Result = TypeVar("_Result")

FORMAT_VERSION = 2
_SETTINGS = {
    "size_limit": 32 * 2**20,
    "cull_limit": 2,
    # By default SQLite would keep the whole database in memory, twice.
    "sqlite_cache_size": 128,
    "sqlite_mmap_size": 0,
    # And it would leave a removed row's text in free pages, and in its write-ahead log.
    "sqlite_secure_delete": 1,
    "sqlite_journal_mode": "delete",
    # Waiting for the disk would hold up the next key.
    "sqlite_synchronous": 0,
}
_FAULTS = (sqlite3.Error, OSError, ValueError, TypeError, diskcache.Timeout)


def folder() -> Path:
    return cache_folder() / "cache"


def clear() -> None:
    remove_folder(folder())


class BytesOnlyDisk(diskcache.Disk):  # type: ignore[misc]
    """Unpickling a row that someone else wrote runs their code (CVE-2025-69872), so none ever is."""

    def get(self, key: Any, raw: bool) -> Any:
        if not raw:
            raise ValueError("the cache holds a pickled key")
        return super().get(key, raw)

    def fetch(self, mode: int, filename: str | None, value: Any, read: bool) -> Any:
        if mode not in (MODE_RAW, MODE_BINARY):
            raise ValueError("the cache holds a pickled row")
        return super().fetch(mode, filename, value, read)

    def store(self, value: Any, read: bool, key: Any = diskcache.UNKNOWN) -> Any:
        if type(value) is not bytes:
            raise TypeError("only bytes may be cached")
        return super().store(value, read, key)


class DiskCache:
    """Never fails: a fault is a miss, and a damaged cache is started afresh."""

    def __init__(self) -> None:
        self._database = folder() / f"suggestions-v{FORMAT_VERSION}" / diskcache.core.DBNAME
        self._cache: diskcache.Cache | None = None
        self._inode = 0
        self._has_warned = False

    def find(self, key: str) -> list[Piece]:
        def read(cache: diskcache.Cache) -> list[Piece]:
            return [Piece(text, share, tuple(chances)) for text, share, chances in json.loads(cache.get(key, "[]"))]

        return self._guarded(read) or []

    def store(self, key: str, pieces: Sequence[Piece], origin: Sequence[str]) -> None:
        """`origin` names what the answer was made from, for `remove_unless`."""
        value = json.dumps([astuple(piece) for piece in pieces]).encode()
        self._guarded(lambda cache: cache.set(key, value, tag=json.dumps(origin)), may_create=True)

    def remove_unless(self, may_keep: Callable[[list[str]], bool]) -> None:
        def remove(cache: diskcache.Cache) -> bool:
            with closing(sqlite3.connect(self._database)) as database:
                tags = [tag for (tag,) in database.execute("SELECT DISTINCT tag FROM Cache")]
            for tag in tags:
                if not may_keep(json.loads(tag)):
                    cache.evict(tag, retry=True)
            return True

        if self._database.exists() and not self._guarded(remove):
            self._start_afresh()

    def close(self) -> None:
        if self._cache is not None:
            self._cache.close()
        self._cache = None

    def _guarded(self, action: Callable[[diskcache.Cache], _Result], may_create: bool = False) -> _Result | None:
        try:
            inode = self._database.stat().st_ino if self._database.exists() else None
            if inode is None and not may_create:
                return None
            # After `cache clear`, another server may have made the folder again, with a database of its own.
            if self._cache is None or self._inode != inode:
                self._open()
            return action(self._cache)
        except _FAULTS as error:
            if not self._has_warned:
                _log.warning("The disk cache in %s failed, so it is passed over: %s", folder(), error)
            self._has_warned = True
            # Another server may be using it, which is no damage.
            if not isinstance(error, (diskcache.Timeout, OSError)) and "locked" not in str(error):
                self._start_afresh()
            return None

    def _start_afresh(self) -> None:
        self.close()
        shutil.rmtree(self._database.parent, ignore_errors=True)

    def _open(self) -> None:
        self.close()
        self._database.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder().chmod(0o700)
        # diskcache retries a damaged database for a minute. SQLite itself says so at once.
        with closing(sqlite3.connect(self._database)) as database:
            database.execute("PRAGMA schema_version")
        self._cache = diskcache.Cache(str(self._database.parent), timeout=0.05, disk=BytesOnlyDisk, **_SETTINGS)
        self._inode = self._database.stat().st_ino
