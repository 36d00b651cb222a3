"""What may be read: derived from the workspace folders, the settings and the disk, as they are now."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePath

from smol_lsp.server import reasons
from smol_lsp.server.permission.disk import Disk, UnreadableError
from smol_lsp.server.permission.exclude_patterns import ExcludeList
from smol_lsp.server.permission.git_config import work_tree
from smol_lsp.server.permission.ignore_files import IgnoreFiles
from smol_lsp.server.permission.secrets import why_secret

# Each key looks again at all that was seen on disk, so what old files needed is dropped now and then.
_MOST_SEEN = 256


@dataclass(frozen=True)
class Policy:
    """All that permission depends on, besides the disk."""

    folders: tuple[PurePath, ...] = ()
    # A list for each settings layer, so that one's `!` can't undo another's pattern.
    exclude: tuple[tuple[str, ...], ...] = ()


@dataclass(frozen=True)
class Permission:
    # Why it may not be read at all.
    refusal: reasons.Reason | None = None
    # Whether it may be quoted in another file's prompt.
    may_share: bool = False
    # Its workspace folder, or else its repository. Only files of one project are shown together.
    project: PurePath | None = None
    # Its path as a prompt shows it.
    label: str = ""
    # Whether `project` is a workspace folder.
    is_in_a_folder: bool = False


class Permissions:
    """Reads the disk, so it is never used on the event loop."""

    def __init__(self, policy: Policy, most_seen: int = _MOST_SEEN) -> None:
        self._most_seen = most_seen
        self._start_afresh(policy)

    def update(self, policy: Policy) -> bool:
        """Call this before each round of questions. Gives whether a rule on disk has changed."""
        has_changed = self.disk.has_changed()
        if has_changed or policy != self._policy or len(self.disk) > self._most_seen:
            self._start_afresh(policy)
        return has_changed

    def of(self, path: PurePath) -> Permission:
        if path not in self._known:
            try:
                self._known[path] = self._derive(path)
            except (OSError, ValueError):
                self._known[path] = Permission(
                    reasons.excluded("no rule can be checked for this file's name", "Rename it.")
                )
        return self._known[path]

    def may_show_in_commit(self, message: PurePath, name: str, must_exist: bool) -> bool:
        """`name` is relative to the work tree. Where git didn't write the message, its own folder stands for that."""
        if message.parent.name != ".git" and not self.disk.exists(message.parent / "HEAD"):
            return self.of(message.parent / name).may_share
        with suppress(UnreadableError, OSError, ValueError):
            if tree := work_tree(message.parent, self.disk):
                return self.of(tree / name).may_share and (not must_exist or self.disk.exists(tree / name))
        return False

    def _start_afresh(self, policy: Policy) -> None:
        self._policy = policy
        self._exclude = [ExcludeList(patterns) for patterns in policy.exclude]
        self.disk = Disk()
        self._ignore_files = IgnoreFiles(self.disk)
        self._known: dict[PurePath, Permission] = {}

    def _derive(self, path: PurePath) -> Permission:
        # A link is held to the rules for its own name and for its target's.
        real = self.disk.real_path(path) if path.is_absolute() else path
        names = {PurePath(os.path.normpath(path)), real}
        if refusal := next(filter(None, map(self._why_excluded, names)), None):
            return Permission(refusal)
        if not path.is_absolute():
            # An unsaved document's name says something only where it is a file's, which others can import.
            return Permission(may_share=True, label=path.name if path.suffix else "")
        may_share = not any(self._ignore_files.is_gitignored(name, self._folder_of(name)) for name in names)
        folder = self._folder_of(real)
        project = folder or self._ignore_files.repository_around(real.parent)
        label = real.relative_to(project).as_posix() if project else path.name
        return Permission(None, may_share, project, label.encode(errors="replace").decode(), folder is not None)

    def _why_excluded(self, path: PurePath) -> reasons.Reason | None:
        if any(each.names(path, self._pattern_bases(path)) for each in self._exclude):
            return reasons.excluded("the setting `exclude` names it", "Take it out there to get suggestions.")
        if cause := why_secret(path):
            return reasons.excluded(cause)
        cause = self._ignore_files.why_smolignored(path) if path.is_absolute() else None
        return reasons.excluded(cause, "Change that file to get suggestions.") if cause else None

    def _pattern_bases(self, path: PurePath) -> list[PurePath]:
        """Where an anchored pattern starts. While that is unknown, it may start anywhere."""
        if folders := self._folders_around(path):
            return folders
        if path.is_absolute() and (repository := self._ignore_files.repository_around(path.parent)):
            return [repository, PurePath(path.anchor)]
        return list(path.parents)

    def _folder_of(self, path: PurePath) -> PurePath | None:
        return max(self._folders_around(path), key=lambda folder: len(folder.parts), default=None)

    def _folders_around(self, path: PurePath) -> list[PurePath]:
        folders = {*self._policy.folders, *map(self.disk.real_path, self._policy.folders)}
        return [folder for folder in folders if folder != path and path.is_relative_to(folder)]
