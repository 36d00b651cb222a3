"""Finished answers and KV snapshots, in a bounded cache that only its owner can read."""

import hashlib
import logging
import shutil
import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar

import diskcache
from diskcache.core import MODE_BINARY, MODE_RAW

from smol_lsp.models.folders import remove_folder
from smol_lsp.models.home import cache_folder

_log = logging.getLogger(__name__)
_Result = TypeVar("_Result")

FORMAT_VERSION = 1
SIZE_LIMITS = {"suggestions": 32 * 2**20, "snapshots": 512 * 2**20}
# By default SQLite would keep the whole database in memory, twice.
_TUNING = {"cull_limit": 2, "sqlite_cache_size": 128, "sqlite_mmap_size": 0}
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

    def __init__(self, kind: str) -> None:
        self._folder, self._size_limit = folder() / f"{kind}-v{FORMAT_VERSION}", SIZE_LIMITS[kind]
        self._cache: diskcache.Cache | None = None
        self._database_id: int | None = None
        self._has_warned = False

    def get(self, key: object) -> bytes | None:
        value = self._guarded(lambda cache: cache.get(_digest(key)))
        return value if isinstance(value, bytes) else None

    def set(self, key: object, value: bytes) -> None:
        if len(value) <= self._size_limit // 2:
            self._guarded(lambda cache: cache.set(_digest(key), value))

    def close(self) -> None:
        if self._cache is not None:
            self._cache.close()
        self._cache = None

    def _guarded(self, action: Callable[[diskcache.Cache], _Result]) -> _Result | None:
        try:
            # After `cache clear`, another server may have made the folder again, with a database of its own.
            if self._cache is None or self._database_id != self._database_on_disk():
                self.close()
                self._cache = self._open()
                self._database_id = self._database_on_disk()
            return action(self._cache)
        except _FAULTS as error:
            if not self._has_warned:
                _log.warning("The disk cache in %s failed, so it is passed over: %s", self._folder, error)
            self._has_warned = True
            if not isinstance(error, (diskcache.Timeout, OSError)):
                self.close()
                shutil.rmtree(self._folder, ignore_errors=True)
            return None

    def _database_on_disk(self) -> int | None:
        try:
            return Path(self._folder, diskcache.core.DBNAME).stat().st_ino
        except FileNotFoundError:
            return None

    def _open(self) -> diskcache.Cache:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder().chmod(0o700)
        # diskcache retries a damaged database for a minute. SQLite itself says so at once.
        with closing(sqlite3.connect(self._folder / diskcache.core.DBNAME, timeout=1)) as database:
            database.execute("PRAGMA schema_version")
        return diskcache.Cache(
            str(self._folder), timeout=0.05, disk=BytesOnlyDisk, size_limit=self._size_limit, **_TUNING
        )


def _digest(key: object) -> str:
    return hashlib.sha256(repr(key).encode()).hexdigest()
