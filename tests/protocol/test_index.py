"""What the workspace index holds, and when. The secrets are made up."""

import os
import re
import threading
import time

import pytest

from smol_lsp.server import workspace
from smol_lsp.server.index import files as indexed_files
from smol_lsp.server.index import index
from smol_lsp.server.keystroke import completer
from support.editor import PATIENCE_SECONDS, folders, spawned
from support.scripted import evidence_text

WATCHES = {"workspace": {"didChangeWatchedFiles": {"dynamicRegistration": True}}}


class Project:
    def __init__(self, folder, editor, model):
        self.folder, self.editor, self.model = folder, editor, model
        model.script = "value\n"

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())

    def start(self, files, main="main.py", roots=None, capabilities=None, **settings):
        self.write(files)
        roots = folders(self.folder) if roots is None else roots
        self.editor.start({"diskCache": False} | settings, capabilities=capabilities, workspaceFolders=roots)
        self.editor.ready("total = ‸", uri=(self.folder / main).as_uri())
        return self

    def known_now(self):
        """The canaries that the next request is ranked by."""
        assert self.editor.texts(invoked=True) == ["value"]
        return set(re.findall(r"canary_(\w+)", evidence_text(self.model.evidence)))

    def known(self):
        self.known_now()
        self.editor.call("smol/idle")
        return self.known_now()

    def start_held_request(self):
        """The model has begun, and waits for `may_step`."""
        self.editor.until_idle()
        self.model.started.clear()
        self.model.may_step.clear()
        request = self.editor.start_asking(invoked=True)
        assert self.model.started.wait(PATIENCE_SECONDS)
        return request

    def tell(self, *names):
        changes = [{"uri": (self.folder / name).as_uri(), "type": 2} for name in names]
        self.editor.notify("workspace/didChangeWatchedFiles", {"changes": changes})


@pytest.fixture
def project(tmp_path, editor, model, monkeypatch):
    monkeypatch.setattr(index, "_GIVE_WAY_SECONDS", 0.001)
    monkeypatch.setattr(index, "_RESCAN_SECONDS", 600)
    (tmp_path / "project").mkdir()
    return Project(tmp_path / "project", editor, model)


def test_it_holds_the_files_of_the_language_that_may_be_shared(project, tmp_path):
    (tmp_path / "outside.py").write_text("canary_outside")
    (project.folder / "link.py").symlink_to(tmp_path / "outside.py")
    (project.folder / "linked").symlink_to(tmp_path)
    os.mkfifo(project.folder / "pipe.py")
    files = {
        "a.py": "canary_beside",
        "deep/er/b.pyi": "canary_deep",
        "wide.py": "canary_wide\r\n".encode("utf-16"),
        "values.py": 'canary_kept = 1\npassword = "canary_password"\n',
        "signing.py": 'canary_signing = """-----BEGIN PRIVATE KEY-----',
        "latin.py": b"canary_latin \xe9",
        "huge.py": "canary_huge\n" * 30_000,
        "other.lua": "canary_lua",
        ".gitignore": "built/\n*.gen.py\n!kept.gen.py",
        "built/c.py": "canary_built",
        "c.gen.py": "canary_generated",
        "kept.gen.py": "canary_negated",
        "deep/.smolignore": "private.py",
        "deep/private.py": "canary_private",
        "excluded/d.py": "canary_excluded",
        ".env.py": "canary_env",
        ".venv/e.py": "canary_hidden",
        "node_modules/f.py": "canary_modules",
        "inner/g.py": "canary_inner",
    }
    project.start(files, roots=folders(project.folder, project.folder / "inner"), exclude=["excluded/"])
    assert project.known() == {"beside", "deep", "wide", "latin", "kept", "negated"}


def test_a_file_whose_ending_is_disabled_is_left_out(project):
    project.start({"a.py": "canary_source", "a.pyi": "canary_stub"}, disabledLanguages=[".pyi"])
    assert project.known() == {"source"}


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, {"closed", "open"}),
        ({"projectContext": "open"}, {"open"}),
        ({"projectContext": "none"}, set()),
        ({"endpoint": "http://127.0.0.1:9"}, {"open"}),
    ],
)
def test_the_setting_chooses_what_is_read(project, monkeypatch, settings, expected):
    read, shareable_text = [], indexed_files.shareable_text
    monkeypatch.setattr(indexed_files, "shareable_text", lambda path: read.append(path) or shareable_text(path))
    project.editor.start(settings, workspaceFolders=folders(project.folder))
    project.write({"closed.py": "canary_closed"})
    project.editor.open("total = canary_open\n" * 9, uri=(project.folder / "open.py").as_uri())
    project.editor.ready("total = 1\ntotal = ‸", uri=(project.folder / "main.py").as_uri())
    assert project.known() == expected
    assert bool(read) == ("closed" in expected)
    assert ("canary_open" in project.model.prompt_text) == ("open" in expected)


@pytest.mark.parametrize("root", ["none", "home", "above home"])
def test_without_a_project_root_nothing_is_crawled(project, monkeypatch, root):
    (project.folder / ".git").mkdir()
    monkeypatch.setenv("HOME", str(project.folder / {"home": "", "above home": "user", "none": "../user"}[root]))
    assert project.start({"a.py": "canary_a"}, roots=[] if root == "none" else None).known() == set()


@pytest.mark.parametrize("news", ["a save", "an event", "a branch switch", "none"])
def test_it_follows_the_disk(project, monkeypatch, news):
    project.start({"a.py": "canary_old", "b.py": "canary_deleted", "c.py": "canary_same"}, capabilities=WATCHES)
    assert project.known() == {"old", "deleted", "same"}
    (project.folder / "b.py").unlink()
    project.write({"a.py": "canary_changed", "new/d.py": "canary_added"})
    assert project.known() == {"old", "deleted", "same"}
    if news == "a save":
        project.editor.notify("textDocument/didSave", {"textDocument": {"uri": (project.folder / "a.py").as_uri()}})
    elif news == "none":
        monkeypatch.setattr(index, "_RESCAN_SECONDS", 0)
    else:
        project.tell("a.py" if news == "an event" else ".git/HEAD")
    assert project.known() == {"changed", "added", "same"}
    (registration,) = project.editor.notifications("client/registerCapability")
    assert "**/.git/HEAD" in str(registration)


def test_an_event_is_believed_where_the_files_stamp_is_the_same(project):
    project.start({"a.py": "canary_one"}).known()
    before = (project.folder / "a.py").stat()
    project.write({"a.py": "canary_two"})
    os.utime(project.folder / "a.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    project.tell("a.py")
    assert project.known() == {"two"}


@pytest.mark.parametrize(
    "by", ["exclude", ".smolignore", "sub/.smolignore", "sub/.gitignore", "a folder", "the setting"]
)
def test_the_very_next_request_does_without_a_file_that_is_no_longer_permitted(project, by):
    project.start({"sub/a.py": "canary_private", "b.py": "canary_public"})
    assert project.known() == {"private", "public"}
    if by == "exclude":
        project.editor.configure(exclude=["a.py"])
    elif by == "the setting":
        project.editor.configure(projectContext="open")
    elif by == "a folder":
        project.editor.change_folders(added=[project.folder / "sub"])
    else:
        project.write({by: "a.py"})
    assert "private" not in project.known_now()
    assert project.known() == (set() if by == "the setting" else {"public"})


@pytest.mark.parametrize("name", [".smolignore", ".gitignore"])
@pytest.mark.parametrize("was_there", [True, False])
def test_that_holds_for_each_of_hundreds_of_ignore_files(project, name, was_there):
    project.write({f"p{number}/src/{name}": "other.py" for number in range(299 + was_there)})
    project.start({f"p{number}/src/a.py": f"canary_{number}" for number in range(300)})
    assert len(project.known()) == 300
    for number in (299, 99):
        project.write({f"p{number}/src/{name}": "a.py"})
        assert str(number) not in project.known_now() and "0" in project.known()


def test_a_tracked_file_is_indexed_while_git_tracks_it(project, git):
    project.write({".gitignore": "built/", "built/a.py": "canary_tracked", "built/b.py": "canary_ignored"})
    git(project.folder, "init")
    git(project.folder, "add", "--force", "built/a.py")
    assert project.start({}).known() == {"tracked"}
    git(project.folder, "rm", "--cached", "built/a.py")
    assert project.known_now() == set()


def test_it_goes_64_folders_down(project):
    project.start({"d/" * depth + "a.py": f"canary_{depth}" for depth in (64, 65, 300)})
    assert project.known() == {"64"}


def test_a_save_reads_only_that_file_however_much_has_changed_before(project, monkeypatch):
    def texts(kind, count):
        return {f"{number}.py": f"canary_{kind}\n" + "x = 1\n" * 40_000 for number in range(count)}

    project.start(texts("old", 20)).known()
    project.write(texts("new", 15))
    project.tell("0.py")
    assert project.known() == {"old", "new"}
    read, shareable_text = [], indexed_files.shareable_text
    monkeypatch.setattr(indexed_files, "shareable_text", lambda path: read.append(path.name) or shareable_text(path))
    project.write({"3.py": "canary_saved"})
    project.tell("3.py")
    assert project.known() == {"old", "new", "saved"} and read == ["3.py"]


def test_an_answer_ranked_by_a_file_is_not_served_once_that_is_excluded(project):
    project.start({"a.py": "canary_private"}, diskCache=True).known()
    project.model.script = "canary_private\n"
    project.editor.type("x + ")
    assert project.editor.texts() == ["canary_private"]
    project.editor.until_idle()
    project.write({".smolignore": "a.py"})
    project.model.script = "value\n"
    assert project.editor.texts() == ["value"]


def test_nor_is_one_whose_file_was_excluded_while_the_model_ran(project, monkeypatch):
    monkeypatch.setattr(completer, "FRESH_SECONDS", 0)
    project.start({"a.py": "canary_private"}).known()
    project.model.script = "canary_private\n"
    request = project.start_held_request()
    project.write({".smolignore": "a.py"})
    project.model.script = "value\n"
    project.model.may_step.set()
    assert [item["insertText"] for item in project.editor.reply(request)["result"]] == ["value"]


def test_a_request_does_not_wait_for_it(project, monkeypatch):
    is_reading, may_read = threading.Event(), threading.Event()
    monkeypatch.setattr(indexed_files, "shareable_text", lambda _: is_reading.set() or (may_read.wait() and "canary_a"))
    project.start({"a.py": ""})
    assert is_reading.wait(PATIENCE_SECONDS)
    assert project.known_now() == set()
    may_read.set()
    assert project.known() == {"a"}


def test_it_leaves_the_cores_to_the_model_until_that_has_answered(project, monkeypatch):
    project.start({}).known()
    has_read = threading.Event()
    monkeypatch.setattr(indexed_files, "shareable_text", lambda _: has_read.set() or "canary_a")
    request = project.start_held_request()
    project.write({"a.py": ""})
    project.tell("a.py")
    assert not has_read.wait(0.5)
    project.model.may_step.set()
    project.editor.reply(request)
    assert project.known() == {"a"}


@pytest.mark.parametrize("limit", [("MOST_FILES", 3), ("MOST_FOLDERS", 2), ("MOST_BYTES", 3 * len("canary_0") + 1)])
def test_past_the_limit_the_nearest_files_are_kept(project, monkeypatch, limit):
    monkeypatch.setattr(index, *limit)
    names = ["z/y/a.py", "z/a.py", "a.py", "b/a.py", "b/c/a.py"]
    project.start({name: f"canary_{number}" for number, name in enumerate(names)}, main="z/y/main.py")
    assert project.known() == {"0", "1", "2"}


def test_saving_again_and_again_does_not_grow_it(project, monkeypatch):
    project.start({"a.py": "canary_a", "b.py": "canary_b"})
    for number in range(30):
        project.write({"a.py": f"canary_a{number}\n" * 100})
        project.tell("a.py")
        assert project.known() == {f"a{number}", "b"}
    assert len(project.model.evidence.project[-1].text) < 2000


def test_idle_waits_for_the_index_that_a_document_just_opened_starts(project, monkeypatch):
    def slowed(method):
        return lambda *arguments: time.sleep(0.2) or method(*arguments)

    for name in ("_own", "_indexed"):
        monkeypatch.setattr(workspace.Workspace, name, slowed(getattr(workspace.Workspace, name)))
    project.write({"a.py": "canary_a"})
    project.editor.start({"diskCache": False}, workspaceFolders=folders(project.folder))
    project.editor.open("total = ‸", uri=(project.folder / "main.py").as_uri())
    project.editor.call("smol/idle")
    assert [bool(state.indexed) for state in project.editor.server._workspace.index._states.values()] == [True]


def test_it_is_dropped_when_the_model_would_be_unloaded(project):
    project.write({"a.py": "canary_a"})
    project.editor.start({"idleUnloadSeconds": 0.5}, workspaceFolders=folders(project.folder))
    project.editor.ready("total = ‸", uri=(project.folder / "main.py").as_uri())
    project.editor.call("smol/idle")
    held = project.editor.server._workspace.index
    if thread := held._thread:
        thread.join(PATIENCE_SECONDS)
    assert held._used_at and not held._states


@pytest.mark.real_model
def test_the_real_model_takes_a_name_from_a_closed_file(tmp_path):
    (tmp_path / "exceptions.py").write_text("class BadOptionUsage(Exception):\n    pass\n")
    (tmp_path / "core.py").write_text("from .exceptions import BadOptionUsage\n\nraise BadOptionUsage(name)\n")
    with spawned() as editor:
        editor.start({"diskCache": False, "device": "cpu"}, workspaceFolders=folders(tmp_path))
        editor.ready("import sys\n\nfrom .exceptions import Bad‸\n", uri=(tmp_path / "parser.py").as_uri())
        editor.call("smol/idle")
        assert editor.texts(invoked=True)[0].startswith("OptionUsage")
        editor.configure(projectContext="open")
        assert not editor.texts(invoked=True)[0].startswith("OptionUsage")
