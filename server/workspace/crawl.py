"""Finds a workspace folder's files of one kind that may be shared, the nearest first."""

import os
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePath
from typing import NamedTuple

from smol_lsp.inference.text.languages import language_named, language_of_file
from smol_lsp.models.errors import SmolError
from smol_lsp.server.text_files import decode
from smol_lsp.server.workspace.permissions import Permissions
from smol_lsp.server.workspace.secrets import holds_private_key, secret_free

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


class Stamp(NamedTuple):
    size: int
    changed_ns: int
    inode: int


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
                    stamp = stamp_of(entry.path)
                    path = folder / entry.name
                    if stamp.size <= LARGEST_FILE_BYTES and _is_shared_in(root, path, permissions):
                        yield path, stamp
        waiting += (each for each in neighbours if each not in seen)
        seen.update(neighbours)


def stamp_of(path: str | PurePath) -> Stamp:
    status = os.lstat(path)
    return Stamp(status.st_size, status.st_mtime_ns, status.st_ino)


def shareable_text(path: PurePath) -> str:
    """Less the lines that look like secrets. Empty where it is not text, or holds a private key."""
    try:
        with Path(path).open("rb") as file:
            text = decode(file.read(LARGEST_FILE_BYTES), path.name)
    except (OSError, SmolError):
        return ""
    if "\0" in text or holds_private_key(text):
        return ""
    return secret_free(text, language_named(language_of_file(path.name)).has_bare_strings)


def _may_crawl(folder: PurePath) -> bool:
    """Not a home folder, nor anything above one."""
    home = Path(os.path.realpath(os.path.expanduser("~")))  # noqa: PTH111  (Path.home can raise)
    return folder.is_absolute() and not home.is_relative_to(folder) and folder != folder.parent


def _may_enter(root: PurePath, folder: PurePath, permissions: Permissions) -> bool:
    is_skipped = any(name in SKIPPED_FOLDERS or name[0] == "." for name in folder.relative_to(root).parts)
    return not is_skipped and permissions.may_share_within(folder)


def _is_shared_in(root: PurePath, path: PurePath, permissions: Permissions) -> bool:
    permission = permissions.of(path)
    return permission.may_share and permission.project == root


def _entries(folder: PurePath) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted(entries, key=lambda entry: entry.name)
    except OSError:
        return []
