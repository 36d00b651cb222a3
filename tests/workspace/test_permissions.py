"""Which files may be read, and which may be quoted to others."""

import unicodedata
from pathlib import Path, PurePath

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pygls import uris

from smol_lsp.server.documents.documents import path_of
from smol_lsp.server.permission import ignore_rules
from smol_lsp.server.permission.exclude_patterns import problem_with
from smol_lsp.server.permission.permissions import Permissions, Policy
from smol_lsp.server.settings.layers import SettingsLayer, resolve


def permission(path, *layers, folders=()):
    exclude = resolve([SettingsLayer("a place", {"exclude": list(each)}) for each in layers]).settings.exclude
    return Permissions(Policy(tuple(map(PurePath, folders)), exclude)).of(PurePath(path))


def may_read(*arguments, **options):
    return not permission(*arguments, **options).refusal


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


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"caf\xe9.py", "not saved as UTF-8"), ("secret.py".encode("utf-16-le"), "UTF-8"), (b"#" * (2**20 + 1), "1 MiB")],
    ids=["Latin-1", "unmarked UTF-16", "too large"],
)
def test_an_unreadable_smolignore_excludes_everything_under_it_and_is_named(tmp_path, content, cause):
    (tmp_path / ".smolignore").write_bytes(content)
    message = permission(tmp_path / "a.py").refusal.message
    assert cause in message and str(tmp_path / ".smolignore") in message


def test_a_latin_1_comment_in_a_smolignore_changes_nothing(tmp_path):
    (tmp_path / ".smolignore").write_bytes(b"# priv\xe9\r\nb.py\r\n")
    assert may_read(tmp_path / "a.py")
    assert f"{tmp_path / '.smolignore'} names it" in permission(tmp_path / "b.py").refusal.message


def test_a_long_ignore_file_compiles_only_the_patterns_that_could_match(tmp_path, monkeypatch):
    compiled, pattern = [], ignore_rules.Pattern
    monkeypatch.setattr(ignore_rules, "Pattern", lambda line: compiled.append(line) or pattern(line))
    (tmp_path / ".gitignore").write_text("".join(f"**/gen_{number}_x/*.[ch]\n" for number in range(40_000)))
    assert [permission(tmp_path / name).may_share for name in ("gen_77_x/a.c", "gen_77_x/a.py")] == [False, True]
    assert [line for line in compiled if b"gen" in line] == [b"**/gen_77_x/*.[ch]"]


@pytest.mark.parametrize(
    "name",
    ["/dev/shm/pass.Xk3v9QpL2mZa1/Ab12Cd-web-shop.txt", "/var/folders/ab/x/T/pass.Xk3v9QpL2mZa1/Ab12Cd-mail.txt",
     "/dev/shm/gopass-edit2716391/secret", "/home/me/.ansible/tmp/ansible-local-81234ab_c/tmpk2j4h1x9.yml",
     "/tmp/tmpk2j4h1x9.yml", "/tmp/kubectl-edit-2184730912.yaml", "/tmp/oc-edit-a1b2c.json",
     "/tmp/41235.credentials.yml", "/tmp/20261230-41235-1x9k2j-credentials.yml", "/tmp/20261230-41-1x9k-production.yml",
     "/tmp/2184730912/values.yaml", "/tmp/chezmoi-encrypted21847/.zshrc", "/srv/chart/prod.yaml.dec"],
)  # fmt: skip
def test_what_a_secret_editor_has_decrypted_is_not_read(name):
    assert "decrypted" in permission(name).refusal.message


@pytest.mark.parametrize(
    "name", ["/tmp/notes.txt", "/tmp/tmpk2j4h1x9/a.yml", "/src/pass.d/a.py", "/src/2026-01-plan.yml"]
)
def test_other_temporary_files_are(name):
    assert may_read(name)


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
        permissions = Permissions(Policy())
        assert {name for name in FILES if not permissions.of(theirs / name).may_share} == ignored
        assert {name for name in FILES if permissions.of(ours / name).refusal} == ignored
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
    assert [(not each.refusal, each.may_share) for each in found] == [(True, False), (True, True)]


def assert_as_git(git, checkout, names, folders=()):
    ignored = git(checkout, "check-ignore", *names).split()
    assert [name for name in names if not permission(checkout / name, folders=folders).may_share] == ignored
    return ignored


@pytest.mark.parametrize(
    ("condition", "applies"),
    [("", True), ("gitdir:ROOT/work/", True), ("gitdir:~/work/", True), ("gitdir:./work/", True), ("gitdir:app/", True),
     ("gitdir:ROOT/work/app/.git", None), ("gitdir/i:ROOT/WORK/", True), ("gitdir:ROOT/WORK/", False),
     ("gitdir:ROOT/play/", False), ("onbranch:team/", True), ("onbranch:team", False),
     ("hasconfig:remote.*.url:https://git.invalid/**", True), ("hasconfig:remote.*.url:ssh://**", False)],
)  # fmt: skip
def test_an_excludes_file_that_is_set_through_an_include(tmp_path, git, monkeypatch, condition, applies):
    monkeypatch.setenv("HOME", str(tmp_path))
    app = tmp_path / "work/app"
    git(tmp_path, "init", "-b", "team/one", app)
    git(app, "remote", "add", "origin", "https://git.invalid/team/app")
    git(app, "commit", "--allow-empty", "-m", "Start")
    git(app, "worktree", "add", "-b", "team/two", tmp_path / "worktree")
    (tmp_path / "usual").write_text("usual.py\n")
    (tmp_path / "list").write_text("local.py\n")
    (tmp_path / "outer").write_text("[include]\npath = inner\n")
    (tmp_path / "inner").write_text("[core]\nexcludesFile = ~/list\n")
    git(app, "config", "--global", "core.excludesFile", "~/usual")
    key = f"includeIf.{condition.replace('ROOT', str(tmp_path))}.path" if condition else "include.path"
    git(app, "config", "--global", key, "outer")
    for checkout in (app, tmp_path / "worktree"):
        ignored = assert_as_git(git, checkout, ["local.py", "usual.py", "main.py"])
        assert applies is None or ignored == ["local.py" if applies else "usual.py"]


def test_a_change_to_an_included_configuration_is_seen(tmp_path, git):
    git(tmp_path, "init", "app")
    git(tmp_path, "config", "--global", "include.path", "later")
    permissions = Permissions(Policy())
    assert permissions.of(tmp_path / "app/local.py").may_share
    (tmp_path / "list").write_text("local.py\n")
    (tmp_path / "later").write_text(f"[core]\nexcludesFile = {tmp_path}/list\n")
    assert permissions.update(Policy()) and not permissions.of(tmp_path / "app/local.py").may_share


@pytest.mark.parametrize("version", ["2", "4"])
def test_git_does_not_ignore_what_it_tracks(tmp_path, git, version):
    names = ["a.gen.py", "b.gen.py", "built/kept.py", "built/other.py"]
    git(tmp_path, "init")
    (tmp_path / ".gitignore").write_text("*.gen.py\nbuilt/\n")
    (tmp_path / "built").mkdir()
    for name in names:
        (tmp_path / name).touch()
    git(tmp_path, "add", "--force", *names[::2])
    git(tmp_path, "update-index", "--index-version", version)
    assert assert_as_git(git, tmp_path, names) == names[1::2]
    git(tmp_path, "rm", "--cached", "a.gen.py")
    assert "a.gen.py" in assert_as_git(git, tmp_path, names)


def test_a_clone_goes_with_its_folder_and_a_submodule_has_its_own_rules(tmp_path, git):
    app, source = tmp_path / "app", tmp_path / "source"
    for folder in (app, source):
        git(tmp_path, "init", folder)
        git(folder, "commit", "--allow-empty", "-m", "Start")
    git(app, "-c", "protocol.file.allow=always", "submodule", "add", source, "third/module")
    for name in ("third/clone", "third/clone/inner", "beside"):
        git(app, "clone", source, name)
    (app / ".gitignore").write_text("third/\nlocal.py\n")
    (app / ".git/modules/third/module/info/exclude").write_text("own.py\n")
    assert len(assert_as_git(git, app, ["third/clone/a.py", "third/clone/inner/a.py", "beside/a.py"], [app])) == 2
    assert assert_as_git(git, app / "third/module", ["a.py", "local.py", "own.py"], [app]) == ["own.py"]
    # As a home folder's repository of dotfiles ignores every project in it.
    assert assert_as_git(git, app / "third/clone", ["a.py"], [app / "third/clone"]) == []
