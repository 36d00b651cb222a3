"""Which `.smolignore` and git ignore files apply to a path, and what they say of it."""

import os
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path, PurePath

from dulwich.config import ConfigFile, StackedConfig
from dulwich.ignore import default_user_ignore_filter_path

from smol_lsp.models.errors import SmolError
from smol_lsp.server.text_files import decode
from smol_lsp.server.workspace.disk import Disk, UnreadableError
from smol_lsp.server.workspace.ignore_rules import Rules, is_ignored

IGNORE_FILE = ".smolignore"
IGNORE_FILES = (IGNORE_FILE, ".gitignore")


def repository_of(path: PurePath, disk: Disk) -> PurePath | None:
    return next((folder for folder in path.parents if disk.exists(folder / ".git")), None)


def is_smolignored(path: PurePath, disk: Disk) -> bool:
    return _is_named(path, [(folder, folder / IGNORE_FILE) for folder in reversed(path.parents)], disk)


def is_gitignored(path: PurePath, workspace_folder: PurePath | None, disk: Disk) -> bool:
    """Outside a repository too, where a `.gitignore` still shows what isn't meant to be shared."""
    repository = repository_of(path, disk)
    top = repository or workspace_folder or PurePath(path.anchor)
    files = [(folder, folder / ".gitignore") for folder in reversed(path.parents) if folder.is_relative_to(top)]
    if repository is None:
        return _is_named(path, files, disk)
    try:
        shared = [(repository, file) for file in _repository_wide_files(repository, disk)]
    except (UnreadableError, OSError, RuntimeError, ValueError):
        return True
    return _is_named(path, [*shared, *files], disk)


def _repository_wide_files(repository: PurePath, disk: Disk) -> list[PurePath]:
    git = repository / ".git"
    # In a worktree or a submodule, it is a file that says where the folder is.
    if pointer := os.fsdecode(disk.read(git)).removeprefix("gitdir:").strip():
        git = repository / pointer
        git /= os.fsdecode(disk.read(git / "commondir")).strip()
    configs = StackedConfig.default_backends()
    if disk.read(git / "config"):
        configs.insert(0, ConfigFile.from_path(git / "config"))
    users_file = Path(default_user_ignore_filter_path(StackedConfig(configs))).expanduser()
    return [repository / users_file, git / "info" / "exclude"]


def _is_named(path: PurePath, files: Iterable[tuple[PurePath, PurePath]], disk: Disk) -> bool:
    """`files` pairs each folder with its ignore file, the weakest first."""
    try:
        contents = [(folder, file.name, disk.read(file)) for folder, file in files]
        return is_ignored(path, [(folder, _parsed(name, content)) for folder, name, content in contents if content])
    except (UnreadableError, SmolError):
        # A list that can't be read might name this file.
        return True


@lru_cache(maxsize=64)
def _parsed(name: str, content: bytes) -> Rules:
    """Git takes its own files as bytes. Ours is text, as any editor saves it."""
    text = decode(content, name) if name == IGNORE_FILE else content.decode("utf-8-sig", "surrogateescape")
    return Rules(text.split("\n"))
