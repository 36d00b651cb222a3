"""Which `.smolignore` and git ignore files apply to a path, and what they say of it."""

import re
from functools import cache, lru_cache
from pathlib import PurePath

from smol_lsp.models.errors import SmolError
from smol_lsp.server.permission.disk import GITIGNORE, SMOLIGNORE, Disk, UnreadableError
from smol_lsp.server.permission.git_config import git_folder, repository_wide_ignore_files
from smol_lsp.server.permission.ignore_rules import ANY_FILE, Rules, ignored_by
from smol_lsp.server.text_files import decode

_UNDECODED_PATTERN = re.compile("(?m)^(?!#).*\ufffd")


class IgnoreFiles:
    """Works out once what holds for all of a folder, and so is as old as its `disk`."""

    def __init__(self, disk: Disk) -> None:
        self._disk = disk
        self.repository_around = cache(self._repository_around)
        self._lists_in = cache(self._read_lists_in)
        self._repository_wide = cache(self._read_repository_wide)

    def why_smolignored(self, path: PurePath) -> str | None:
        try:
            folder = ignored_by(path, self._lists_in(path.parent, PurePath(path.anchor), SMOLIGNORE))
        except UnreadableError as error:
            return f"{error}, and might name it"
        return f"{folder / SMOLIGNORE} names it" if folder else None

    def is_gitignored(self, path: PurePath, workspace_folder: PurePath | None, start: PurePath | None = None) -> bool:
        """Outside a repository too, where a `.gitignore` still shows what isn't meant to be shared."""
        start = start or path.parent
        repository = self.repository_around(start)
        try:
            lists = self._lists_in(start, repository or workspace_folder or PurePath(path.anchor), GITIGNORE)
            if repository is None:
                return bool(ignored_by(path, lists))
            if ignored_by(path, [*self._repository_wide(repository), *lists]):
                name = path.relative_to(repository).as_posix().removesuffix(f"/{ANY_FILE}")
                if not self._disk.is_tracked(git_folder(repository, self._disk) / "index", name):
                    return True
        except (UnreadableError, OSError, RuntimeError, ValueError):
            # What can't be read might name this file.
            return True
        # A clone inside the workspace goes with its folder. One that is the workspace answers only to itself.
        is_nested = workspace_folder in repository.parents
        return is_nested and self.is_gitignored(repository / ANY_FILE, workspace_folder, repository.parent)

    def _repository_around(self, folder: PurePath) -> PurePath | None:
        return next((each for each in (folder, *folder.parents) if self._disk.exists(each / ".git")), None)

    def _read_lists_in(self, folder: PurePath, top: PurePath, name: str) -> list[tuple[PurePath, Rules]]:
        """From `top` down, which is the weakest first."""
        folders = [*reversed(folder.parents), folder][len(top.parts) - 1 :]
        return [(each, _parsed(each / name, content)) for each in folders if (content := self._disk.read(each / name))]

    def _read_repository_wide(self, repository: PurePath) -> list[tuple[PurePath, Rules]]:
        files = repository_wide_ignore_files(repository, self._disk)
        return [(repository, _parsed(file, self._disk.read(file))) for file in files]


@lru_cache(maxsize=256)
def _parsed(file: PurePath, content: bytes) -> Rules:
    """Git takes its own files as bytes. Ours is text, as any editor saves it."""
    if file.name != SMOLIGNORE:
        return Rules(content.decode("utf-8-sig", "surrogateescape").split("\n"))
    try:
        text = decode(content, "", errors="replace")
    except SmolError:
        text = "\ufffd"
    if _UNDECODED_PATTERN.search(text):
        raise UnreadableError(f"{file} has a pattern that is not saved as UTF-8")
    return Rules(text.split("\n"))
