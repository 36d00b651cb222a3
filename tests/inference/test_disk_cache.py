import hashlib
import os
import stat
from pathlib import Path

import diskcache
import pytest

from smol_lsp.inference.completion import disk_cache
from smol_lsp.inference.completion.disk_cache import DiskCache
from smol_lsp.inference.completion.stored_answers import StoredAnswers
from smol_lsp.inference.query import Evidence, Piece
from smol_lsp.inference.tokens.healing import Prompt
from smol_lsp.models.home import size_on_disk


class Payload:
    def __init__(self, mark):
        self.mark = mark

    def __reduce__(self):
        return Path.touch, (self.mark,)


def test_a_pickled_row_is_refused_not_run(tmp_path):
    ours = DiskCache("suggestions")
    ours.set("key", b"value")
    with diskcache.Cache(disk_cache.folder() / "suggestions-v1") as plain:
        (key,) = plain
        plain[key] = Payload(tmp_path / "ran")
        plain[key]
    # The library's own Disk does run it.
    (tmp_path / "ran").unlink()
    assert ours.get("key") is None
    assert not (tmp_path / "ran").exists()


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_only_the_user_can_enter_the_folder():
    disk_cache.folder().mkdir(mode=0o755, parents=True)
    DiskCache("suggestions").set("key", b"value")
    assert stat.S_IMODE(disk_cache.folder().stat().st_mode) == 0o700


def test_it_stays_within_its_bound(monkeypatch):
    monkeypatch.setitem(disk_cache.SIZE_LIMITS, "snapshots", 2**20)
    cache = DiskCache("snapshots")
    for number in range(40):
        cache.set(number, bytes(200_000))
    assert cache.get(39) == bytes(200_000)
    cache.close()
    assert size_on_disk(disk_cache.folder()) < 1.3 * 2**20


@pytest.mark.parametrize("damage", ["garbage", "cut short", "cleared"])
def test_a_damaged_cache_starts_afresh(damage):
    cache = DiskCache("suggestions")
    cache.set("key", b"old")
    database = next(disk_cache.folder().rglob("cache.db"))
    if damage == "cleared":
        disk_cache.clear()
    else:
        cache.close()
        database.write_bytes(b"not a database" * 999 if damage == "garbage" else database.read_bytes()[:5000])
    assert cache.get("key") is None
    cache.set("key", b"new")
    assert cache.get("key") == b"new"


def test_a_folder_that_cannot_be_made_is_only_a_miss(home, caplog):
    home.write_text("a file stands in the way")
    cache = DiskCache("suggestions")
    cache.set("key", b"value")
    assert cache.get("key") is None
    assert caplog.text.count("passed over") == 1


def test_after_a_clear_every_server_writes_to_the_one_new_database():
    first, second = DiskCache("snapshots"), DiskCache("snapshots")
    first.set("old", b"value")
    disk_cache.clear()
    second.set("new", b"value")
    first.set("large", bytes(200_000))
    assert (second.get("large"), first.get("old")) == (bytes(200_000), None)


def test_an_answer_is_found_under_the_key_of_the_first_release():
    key = b"('model', Prompt(tokens=(1, 2), typed=b'a'), False)"
    with diskcache.Cache(disk_cache.folder() / "suggestions-v1") as plain:
        plain[hashlib.sha256(key).hexdigest()] = b'[["x", 0.5]]'
    assert StoredAnswers("model").find(Prompt((1, 2), b"a"), False, Evidence()) == [Piece("x", 0.5)]
