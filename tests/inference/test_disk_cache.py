import os
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import diskcache
import pytest

from smol_lsp.inference.completion import disk_cache
from smol_lsp.inference.completion.disk_cache import DiskCache
from smol_lsp.inference.query import Piece
from smol_lsp.models.home import size_on_disk
from support.stored import text_on_disk

SMALL, LARGE = [Piece("value", 0.5, (0.5,) * 5)], [Piece("x" * 200_000, 1)]


class Payload:
    def __init__(self, mark):
        self.mark = mark

    def __reduce__(self):
        return Path.touch, (self.mark,)


def test_a_pickled_row_is_refused_not_run(tmp_path):
    ours = DiskCache()
    ours.store("key", SMALL, [])
    with diskcache.Cache(disk_cache.folder() / "suggestions-v2") as plain:
        (key,) = plain
        plain[key] = Payload(tmp_path / "ran")
        plain[key]
    # The library's own Disk does run it.
    (tmp_path / "ran").unlink()
    assert ours.find("key") == []
    assert not (tmp_path / "ran").exists()


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_only_the_user_can_enter_the_folder():
    disk_cache.folder().mkdir(mode=0o755, parents=True)
    DiskCache().store("key", SMALL, [])
    assert stat.S_IMODE(disk_cache.folder().stat().st_mode) == 0o700


def test_it_stays_within_its_bound(monkeypatch):
    monkeypatch.setitem(disk_cache._SETTINGS, "size_limit", 2**20)
    cache = DiskCache()
    for number in range(40):
        cache.store(str(number), LARGE, [])
    assert cache.find("39") == LARGE
    cache.close()
    assert size_on_disk(disk_cache.folder()) < 1.3 * 2**20


@pytest.mark.parametrize("damage", ["garbage", "cut short", "cleared"])
def test_a_damaged_cache_starts_afresh(damage):
    cache = DiskCache()
    cache.store("key", SMALL, [])
    database = next(disk_cache.folder().rglob("cache.db"))
    if damage == "cleared":
        disk_cache.clear()
    else:
        cache.close()
        database.write_bytes(b"not a database" * 999 if damage == "garbage" else database.read_bytes()[:5000])
    assert cache.find("key") == []
    cache.store("key", LARGE, [])
    assert cache.find("key") == LARGE


def test_a_folder_that_cannot_be_made_is_only_a_miss(home, caplog):
    home.write_text("a file stands in the way")
    cache = DiskCache()
    cache.store("key", SMALL, [])
    assert cache.find("key") == []
    assert caplog.text.count("passed over") == 1


def test_after_a_clear_every_server_writes_to_the_one_new_database():
    first, second = DiskCache(), DiskCache()
    first.store("old", SMALL, [])
    disk_cache.clear()
    second.store("new", SMALL, [])
    first.store("large", LARGE, [])
    assert (second.find("large"), first.find("old")) == (LARGE, [])


def test_a_removed_answer_leaves_no_byte_behind_while_another_server_has_the_cache_open(home):
    first, second = DiskCache(), DiskCache()
    for number in range(200):
        first.store(str(number), [Piece("canary" if number % 2 else "kept", 0.5)] * number, [str(number % 2)])
    assert "canary" in text_on_disk(home)
    second.remove_unless(lambda origin: origin == ["0"])
    assert "canary" not in text_on_disk(home)
    assert (first.find("1"), first.find("2")) == ([], [Piece("kept", 0.5)] * 2)


def test_a_cache_that_another_server_is_writing_is_a_miss_and_stays():
    cache = DiskCache()
    cache.store("key", SMALL, [])
    with closing(sqlite3.connect(next(disk_cache.folder().rglob("cache.db")))) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert cache.find("key") == []
    assert cache.find("key") == SMALL
