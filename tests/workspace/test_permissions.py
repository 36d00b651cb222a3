"""Which files may be read, and which may be quoted to others."""

import os
import subprocess
import unicodedata
from pathlib import Path, PurePath

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pygls import uris

from smol_lsp.server.workspace import ignore_rules
from smol_lsp.server.workspace.documents import path_of
from smol_lsp.server.workspace.exclude_patterns import problem_with
from smol_lsp.server.workspace.permissions import Permissions, Policy


def permission(path, *layers, folders=()):
    permissions = Permissions()
    permissions.update(Policy(tuple(map(PurePath, folders)), tuple(map(tuple, layers))))
    return permissions.of(PurePath(path))


def may_read(*arguments, **options):
    return permission(*arguments, **options).may_read


@pytest.mark.parametrize(
    "name",
    [".env", ".env.local", ".envrc", "prod.env", "TLS.PEM", "a.key", "id_ed25519", ".ssh/config", ".aws/credentials",
     ".npmrc", ".netrc", "credentials.json", "secrets.yaml", "main.tfvars", ".docker/config.json"],
)  # fmt: skip
def test_secrets_are_known_by_name(name, tmp_path):
    assert not may_read(tmp_path / name)


@pytest.mark.parametrize("name", ["environment.py", "keyboard.rs", "credentials/views.py", "secrets.py", "config.json"])
def test_code_about_secrets_is_not(name, tmp_path):
    assert may_read(tmp_path / name)


@pytest.mark.parametrize(
    "pattern",
    ["private/", "/private", "./private/", ".\\private", "private\\temp.py", "private\temp.py", "private\\*.py",
     " private/ ", "private//temp.py", "private/**/*.{py,ts}", "{private,other}/", "ROOT/private/", "ROOT/priv*/**",
     "ROOT/private/temp.py", "~/work/private/", "$HOME/work/private"],
)  # fmt: skip
@pytest.mark.parametrize("has_folder", [True, False])
def test_patterns_work_as_people_type_them(pattern, has_folder, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    root = tmp_path / "work"
    pattern, folders = pattern.replace("ROOT", str(root)), [root] * has_folder
    assert problem_with(pattern) is None
    assert not may_read(root / "private/temp.py", [pattern], folders=folders)
    assert may_read(root / "src/temp.py", [pattern], folders=folders)


@pytest.mark.parametrize(("typed", "stored"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_accents_match_however_they_are_composed(typed, stored, tmp_path):
    assert not may_read(tmp_path / unicodedata.normalize(stored, "privé/a.py"), [unicodedata.normalize(typed, "privé")])


@pytest.mark.parametrize("ignores_case", [True, False])
def test_case_counts_only_where_the_disk_usually_minds_it(ignores_case, tmp_path, monkeypatch):
    monkeypatch.setattr(ignore_rules, "IGNORES_CASE", ignores_case)
    assert may_read(tmp_path / "PRIVÉ/a.py", ["privé/"]) != ignores_case


def test_anchored_patterns_start_at_the_folder_or_the_repository_or_anywhere(tmp_path):
    nested, top = tmp_path / "src/gen/a.py", tmp_path / "gen/a.py"
    assert [may_read(path, ["/gen"], folders=[tmp_path]) for path in (nested, top)] == [True, False]
    assert [may_read(path, ["/gen"]) for path in (nested, top)] == [False, False]
    (tmp_path / ".git").mkdir()
    assert [may_read(path, ["/gen"]) for path in (nested, top)] == [True, False]
    assert not may_read(top, ["/gen"], folders=[tmp_path, tmp_path / "gen"])


def test_one_layer_cannot_bring_back_what_another_excludes(tmp_path):
    assert may_read(tmp_path / "a.sql", ["*.sql", "!a.sql"])
    assert not may_read(tmp_path / "a.sql", ["*.sql"], ["!a.sql"])
    assert not may_read(tmp_path / "priv/a.py", ["priv/", "!*.py"])


def test_links_are_held_to_their_targets_rules(tmp_path):
    real = tmp_path / "real"
    (real / "private").mkdir(parents=True)
    (tmp_path / "root").symlink_to(real)
    (real / "file.py").symlink_to("private/a.py")
    (real / "folder").symlink_to("private")
    (real / "settings.sh").symlink_to(".env")
    for name in ("file.py", "folder/a.py", "settings.sh", "private/a.py"):
        assert not may_read(tmp_path / "root" / name, ["/private"], folders=[tmp_path / "root"])
        assert not may_read(real / name, [f"{tmp_path}/root/private/"], folders=[real])
    assert may_read(real / "private/../a.py", ["/private"], folders=[real])


def test_the_nearest_smolignore_decides(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / ".smolignore").write_text("[z-a]\r\na[\r\n*.sql\r\n", "utf-16", newline="")
    (tmp_path / "sub/.smolignore").write_text("!schema.sql\n")
    assert [may_read(tmp_path / name) for name in ("a.py", "sub/a.sql", "sub/schema.sql")] == [True, False, True]


@pytest.mark.parametrize("content", [b"caf\xe9.py", b"#" * (2**20 + 1)], ids=["not UTF-8", "too large"])
def test_an_unreadable_smolignore_excludes_everything_under_it(tmp_path, content):
    (tmp_path / ".smolignore").write_bytes(content)
    assert not may_read(tmp_path / "a.py")


@pytest.mark.parametrize("name", ["a\0.py", "\ud83d.py"])
def test_a_name_that_the_system_refuses_is_not_read(tmp_path, name):
    assert not may_read(tmp_path / name)


def test_uris_are_decoded_once_and_a_cell_has_its_notebooks_path(monkeypatch):
    assert path_of("file:///src/C%23/app%2520") == PurePath("/src/C#/app%20")
    assert path_of("vscode-notebook-cell://ssh-remote%2Bhost/proj/a.ipynb#W0") == PurePath("/proj/a.ipynb")
    monkeypatch.setattr(uris, "IS_WIN", True)
    assert str(path_of("vscode-notebook-cell:/c%3A/proj/a.ipynb#W0")) == r"c:\proj\a.ipynb"


FOLDERS = ["a", "b", "a/b", "a/b/a", "é b"]
FILES = [f"{folder}/{name}".lstrip("/") for folder in ["", *FOLDERS] for name in ("a.py", "ab", "c.ts", "#x", "[")]
ATOMS = ["a", "b", "ab", "*", "**", "?", "/", "/", ".py", "[ab]", "[!a]", "[z-a]", "[[:alpha:]]", "[", "é", " ", "\\#"]
PATTERNS = st.builds(
    lambda sign, atoms: sign + "".join(atoms),
    st.sampled_from(["", "", "!", "!", "#"]),
    st.lists(st.sampled_from(ATOMS), min_size=1, max_size=4),
)
LISTS = st.lists(PATTERNS, max_size=5).map("\n".join)


@pytest.fixture
def git(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    (tmp_path / "gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")

    def run(folder, *arguments, **options):
        done = subprocess.run(["git", "-C", folder, *arguments], capture_output=True, **options)
        assert done.returncode in (0, 1), done.stderr
        return os.fsdecode(done.stdout)

    return run


def test_ignore_files_mean_what_they_mean_to_git(tmp_path, git):
    theirs, ours = tmp_path / "theirs", tmp_path / "ours"
    for root in (theirs, ours):
        for folder in FOLDERS:
            (root / folder).mkdir(parents=True, exist_ok=True)
    git(theirs, "init")
    counts = set()

    @settings(max_examples=250)
    @given(st.tuples(LISTS, LISTS, LISTS))
    def check(lists):
        for folder, text in zip(("", "a", "a/b"), lists, strict=True):
            (theirs / folder / ".gitignore").write_text(text, "utf-8")
            (ours / folder / ".smolignore").write_text(text, "utf-8")
        ignored = set(git(theirs, "check-ignore", "-z", "--stdin", input="\0".join(FILES).encode()).split("\0")) - {""}
        permissions = Permissions()
        assert {name for name in FILES if not permissions.of(theirs / name).may_share} == ignored
        assert {name for name in FILES if not permissions.of(ours / name).may_read} == ignored
        counts.add(len(ignored))

    check()
    assert len(counts) > 10


@pytest.mark.parametrize("place", ["info/exclude", "the user's default file", "core.excludesFile"])
@pytest.mark.parametrize("checkout", ["main", "worktree"])
def test_gits_other_ignore_files_count_too(tmp_path, git, place, checkout):
    git(tmp_path, "init", "main")
    git(tmp_path / "main", "commit", "--allow-empty", "-m", "Start")
    git(tmp_path / "main", "worktree", "add", "../worktree")
    file = Path(
        tmp_path, {"info/exclude": "main/.git/info/exclude", "core.excludesFile": "list"}.get(place, "git/ignore")
    )
    file.parent.mkdir(exist_ok=True)
    file.write_text("local.py\n")
    if place == "core.excludesFile":
        git(tmp_path, "config", "--global", place, file)
    assert git(tmp_path / checkout, "check-ignore", "local.py", "main.py") == "local.py\n"
    found = [permission(tmp_path / checkout / name) for name in ("local.py", "main.py")]
    assert [(each.may_read, each.may_share) for each in found] == [(True, False), (True, True)]
