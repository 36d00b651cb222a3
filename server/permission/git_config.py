"""Where a repository keeps its own files, and what its configuration says, includes and all."""

import io
import os
from contextlib import suppress
from pathlib import Path, PurePath

from dulwich.config import ConfigFile, StackedConfig, get_win_system_paths, get_xdg_config_home_path
from dulwich.ignore import default_user_ignore_filter_path

from smol_lsp.server.permission.disk import Disk
from smol_lsp.server.permission.ignore_rules import Rules


def git_folder(repository: PurePath, disk: Disk) -> PurePath:
    """In a worktree or a submodule, `.git` is a file that says where the folder is."""
    return repository / (_line(repository / ".git", disk).removeprefix("gitdir:").strip() or ".git")


def work_tree(git: PurePath, disk: Disk) -> PurePath | None:
    """The other way. None where the folder doesn't say, as with `--separate-git-dir`."""
    if link := _line(git / "gitdir", disk):
        return disk.real_path(git / link).parent
    with suppress(KeyError):
        return disk.real_path(git / os.fsdecode(_config(git, disk).get("core", "worktree")))
    return git.parent if git.name == ".git" else None


def repository_wide_ignore_files(repository: PurePath, disk: Disk) -> list[PurePath]:
    """The weakest first."""
    git = git_folder(repository, disk)
    users_file = Path(default_user_ignore_filter_path(_config(git, disk))).expanduser()
    return [repository / users_file, git / _line(git / "commondir", disk) / "info" / "exclude"]


def _config(git: PurePath, disk: Disk) -> StackedConfig:
    """dulwich's own stack follows no `includeIf` in the user's files, and reads behind the back of `disk`."""
    local = git / _line(git / "commondir", disk) / "config"

    def read(path: PurePath) -> ConfigFile:
        def is_in(pattern: str, ignore_case: bool = False) -> bool:
            pattern = f"{path.parent.as_posix()}{pattern[1:]}" if pattern.startswith("./") else pattern
            pattern = os.path.expanduser(pattern).replace(os.sep, "/")  # noqa: PTH111  (a Path drops the last slash)
            pattern = pattern if PurePath(pattern).is_absolute() else f"**/{pattern}"
            return any(_matches(pattern, each.as_posix(), ignore_case) for each in (git, disk.real_path(git)))

        def has_remote(pattern: str) -> bool:
            own = ConfigFile.from_file(io.BytesIO(disk.read(local)), expand_includes=False)
            urls = (value for section in own.sections() for name, value in own.items(section) if name == b"url")
            return any(_matches(pattern, os.fsdecode(url)) for url in urls)

        conditions = {
            "gitdir:": is_in,
            "gitdir/i:": lambda pattern: is_in(pattern, ignore_case=True),
            "onbranch:": lambda pattern: _matches(f"ref: refs/heads/{pattern}", _line(git / "HEAD", disk)),
            "hasconfig:remote.*.url:": has_remote,
        }
        return ConfigFile.from_path(
            path, file_opener=lambda name: io.BytesIO(disk.read(PurePath(name))), condition_matchers=conditions
        )

    return StackedConfig(
        [read(path) for path in (git / "config.worktree", local, *map(PurePath, _outer_config_files()))]
    )


def _outer_config_files() -> list[str]:
    """The user's and the system's, the strongest first."""
    users = [os.path.expanduser("~/.gitconfig"), get_xdg_config_home_path("git", "config")]  # noqa: PTH111
    systems = list(get_win_system_paths()) if os.name == "nt" else ["/etc/gitconfig"]
    named = {scope: os.environ.get(f"GIT_CONFIG_{scope}") for scope in ("GLOBAL", "SYSTEM")}
    users, systems = ([name] if name else usual for name, usual in zip(named.values(), (users, systems), strict=True))
    return users if os.environ.get("GIT_CONFIG_NOSYSTEM") else users + systems


def _matches(pattern: str, text: str, ignore_case: bool = False) -> bool:
    """A condition's pattern must match all of the text, and a last slash stands for anything below."""
    pattern += "**" * pattern.endswith("/")
    return bool(Rules([f"/{pattern.lstrip('/')}"], ignore_case).decide(text.lstrip("/"), False))


def _line(path: PurePath, disk: Disk) -> str:
    return os.fsdecode(disk.read(path)).strip()
