"""A workspace folder's files of one kind that may be shared, and their n-grams, which follow the disk."""

import os
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path, PurePath
from typing import NamedTuple

from smol_lsp.inference.ranking.ngrams import Ngrams, comparable
from smol_lsp.inference.text.languages import language_named, language_of_file
from smol_lsp.models.errors import SmolError
from smol_lsp.server.permission.ignore_rules import ANY_FILE
from smol_lsp.server.permission.permissions import Permissions
from smol_lsp.server.permission.secrets import holds_private_key, secret_free, secret_lines_blank
from smol_lsp.server.text_files import decode

LARGEST_FILE_BYTES = 300_000
# What others wrote or a tool made, even where git doesn't ignore it.
SKIPPED_FOLDERS = frozenset({"node_modules", "__pycache__", "site-packages", "target", "dist", "vendor"})
# Data and configuration, where secrets are likeliest and the hardest to tell.
_DATA_SUFFIXES = """
    .cfg .conf .config .csv .ini .ipynb .json .jsonc .jsonl .lock .log .plist .properties .sql .tf .toml .tsv .txt
    .xml .yaml .yml
"""
_NEVER_READ = frozenset(_DATA_SUFFIXES.split())
_MOST_FOLDERS = 20_000
_MOST_DEPTH = 64
_REMEMBERED_TEXTS = 64
# Sorting takes many times a batch's size in memory, and each batch copies the table. So they grow with it.
_LEAST_BATCH_BYTES = 2**16
_BATCH_SHARE = 1 / 48


class Stamp(NamedTuple):
    size: int
    changed_ns: int
    inode: int


class IndexedFiles:
    def __init__(self) -> None:
        self.ngrams = Ngrams()
        # In the order of the table's texts.
        self._stamps: dict[PurePath, Stamp] = {}
        # With its lines where they are, for a next edit. What this remembers goes with the index.
        self.read: Callable[[PurePath, Stamp], str] = lru_cache(_REMEMBERED_TEXTS)(
            lambda path, _: shareable_text(path, secret_lines_blank)
        )

    @property
    def paths(self) -> tuple[PurePath, ...]:
        return tuple(self._stamps)

    def follow(
        self, found: Mapping[PurePath, Stamp], changed: Collection[PurePath], give_way: Callable[[], None]
    ) -> Iterator[Ngrams]:
        """Drops what is gone or changed, and then adds the rest in batches. Gives the table after each."""
        kept = {path: stamp for path, stamp in self._stamps.items() if found.get(path) == stamp and path not in changed}
        self.ngrams = self.ngrams.keeping([path in kept for path in self._stamps])
        self._stamps = kept
        waiting = deque(path for path in found if path not in kept)
        if not waiting:
            yield self.ngrams
        while waiting:
            batch: dict[PurePath, bytes] = {}
            room = max(_LEAST_BATCH_BYTES, len(self.ngrams.text) * _BATCH_SHARE)
            while waiting and room > 0:
                give_way()
                path = waiting.popleft()
                batch[path] = comparable(shareable_text(path).encode())
                room -= len(batch[path])
            self.ngrams = self.ngrams.adding(list(batch.values()))
            self._stamps |= {path: found[path] for path in batch}
            yield self.ngrams


def kind_of(name: str) -> str:
    """Files of one kind are indexed together. Empty for one that is never read from disk."""
    suffix = os.path.splitext(name)[1].lower()  # noqa: PTH122  (a tenth of the cost, for every name on the way)
    if suffix in _NEVER_READ or name.startswith("."):
        return ""
    language = language_named(language_of_file(name))
    return language.family or language.id or suffix


def crawl(root: PurePath, near: PurePath, kind: str, permissions: Permissions) -> Iterator[tuple[PurePath, Stamp]]:
    """Spreads out from the folder `near`, both up and down. Links are not followed."""
    waiting = deque([near] if _may_crawl(root) else [])
    seen = {near}
    while waiting and len(seen) - len(waiting) < _MOST_FOLDERS:
        folder = waiting.popleft()
        neighbours = [] if folder == root else [folder.parent]
        for entry in _entries(folder) if _may_enter(root, folder, permissions) else ():
            with suppress(OSError):
                if entry.is_dir(follow_symlinks=False):
                    neighbours.append(folder / entry.name)
                elif kind_of(entry.name) == kind and entry.is_file(follow_symlinks=False):
                    path, status = folder / entry.name, entry.stat(follow_symlinks=False)
                    permission = permissions.of(path)
                    if status.st_size <= LARGEST_FILE_BYTES and permission.may_share and permission.project == root:
                        yield path, Stamp(status.st_size, status.st_mtime_ns, status.st_ino)
        waiting += (each for each in neighbours if each not in seen)
        seen.update(neighbours)


def shareable_text(path: PurePath, without_secrets: Callable[[str, bool], str] = secret_free) -> str:
    """Less the lines that look like secrets. Empty where it is not text, or holds a private key."""
    try:
        with Path(path).open("rb") as file:
            text = decode(file.read(LARGEST_FILE_BYTES), path.name, errors="replace")
    except (OSError, SmolError):
        return ""
    if "\0" in text or holds_private_key(text):
        return ""
    return without_secrets(text, language_named(language_of_file(path.name)).has_bare_strings)


def _may_crawl(folder: PurePath) -> bool:
    """Not a home folder, nor anything above one."""
    home = Path(os.path.realpath(os.path.expanduser("~")))  # noqa: PTH111  (Path.home can raise)
    return folder.is_absolute() and not home.is_relative_to(folder) and folder != folder.parent


def _may_enter(root: PurePath, folder: PurePath, permissions: Permissions) -> bool:
    names = folder.relative_to(root).parts
    is_skipped = len(names) > _MOST_DEPTH or any(name in SKIPPED_FOLDERS or name[0] == "." for name in names)
    return not is_skipped and permissions.of(folder / ANY_FILE).may_share


def _entries(folder: PurePath) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted(entries, key=lambda entry: entry.name)
    except OSError:
        return []
