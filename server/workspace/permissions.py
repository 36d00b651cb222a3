"""What may be read: derived from the workspace folders, the settings and the disk, as they are now."""

import os
from dataclasses import dataclass
from pathlib import PurePath

from smol_lsp.server.workspace.disk import Disk
from smol_lsp.server.workspace.exclude_patterns import ExcludeList
from smol_lsp.server.workspace.ignore_files import is_gitignored, is_smolignored, repository_of
from smol_lsp.server.workspace.ignore_rules import ANY_FILE
from smol_lsp.server.workspace.secrets import is_secret_file

# Each key looks again at all that was seen on disk, so what old files needed is dropped now and then.
_MOST_SEEN = 256
_MOST_WATCHED_IGNORE_FILES = 128


@dataclass(frozen=True)
class Policy:
    """All that permission depends on, besides the disk."""

    folders: tuple[PurePath, ...] = ()
    # A list for each settings layer, so that one's `!` can't undo another's pattern.
    exclude: tuple[tuple[str, ...], ...] = ()


@dataclass(frozen=True)
class Permission:
    may_read: bool
    # Whether it may also be quoted in another file's prompt.
    may_share: bool = False
    # Its workspace folder, or else its repository. Only files of one project are shown together.
    project: PurePath | None = None
    # Its path as a prompt shows it.
    label: str = ""
    # Whether `project` is a workspace folder.
    is_in_a_folder: bool = False


class Permissions:
    """Reads the disk, so it is never used on the event loop."""

    def __init__(self, most_seen: int = _MOST_SEEN) -> None:
        self._most_seen = most_seen
        self._start_afresh(Policy())

    def update(self, policy: Policy) -> None:
        """Call this before each round of questions."""
        if policy != self._policy or len(self._disk) > self._most_seen or self._disk.has_changed():
            self._start_afresh(policy)

    def of(self, path: PurePath) -> Permission:
        if path not in self._known:
            try:
                self._known[path] = self._derive(path)
            except (OSError, ValueError):
                # No rule can be checked for a name that the system refuses.
                self._known[path] = Permission(may_read=False)
        return self._known[path]

    def may_share_within(self, folder: PurePath) -> bool:
        """False where that is sure of every file in it."""
        return self.of(folder / ANY_FILE).may_share

    def ignore_files_seen(self) -> Disk:
        """As many as another thread can afford to check for each key."""
        return self._disk.files_read(_MOST_WATCHED_IGNORE_FILES)

    def _start_afresh(self, policy: Policy) -> None:
        self._policy = policy
        self._exclude = [ExcludeList(patterns) for patterns in policy.exclude]
        self._disk = Disk()
        self._known: dict[PurePath, Permission] = {}

    def _derive(self, path: PurePath) -> Permission:
        if not path.is_absolute():
            is_excluded = is_secret_file(path) or any(each.names(path, path.parents) for each in self._exclude)
            return Permission(may_read=not is_excluded, may_share=not is_excluded)
        # A link is held to the rules for its own name and for its target's.
        real = self._disk.real_path(path)
        names = {PurePath(os.path.normpath(path)), real}
        if any(self._is_excluded(name) for name in names):
            return Permission(may_read=False)
        may_share = not any(is_gitignored(name, self._folder_of(name), self._disk) for name in names)
        folder = self._folder_of(real)
        project = folder or repository_of(real, self._disk)
        label = real.relative_to(project).as_posix() if project else path.name
        return Permission(True, may_share, project, label.encode(errors="replace").decode(), folder is not None)

    def _is_excluded(self, path: PurePath) -> bool:
        if is_secret_file(path) or is_smolignored(path, self._disk):
            return True
        return any(each.names(path, self._pattern_bases(path)) for each in self._exclude)

    def _pattern_bases(self, path: PurePath) -> list[PurePath]:
        """Where an anchored pattern starts. While that is unknown, it may start anywhere."""
        if folders := self._folders_around(path):
            return folders
        if repository := repository_of(path, self._disk):
            return [repository, PurePath(path.anchor)]
        return list(path.parents)

    def _folder_of(self, path: PurePath) -> PurePath | None:
        return max(self._folders_around(path), key=lambda folder: len(folder.parts), default=None)

    def _folders_around(self, path: PurePath) -> list[PurePath]:
        folders = {*self._policy.folders, *map(self._disk.real_path, self._policy.folders)}
        return [folder for folder in folders if folder in path.parents]
