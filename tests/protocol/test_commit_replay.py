"""`smol-lsp eval --commits`"""

import asyncio
import json
import os
import subprocess
from pathlib import PurePosixPath

import pytest

from smol_lsp.server.cli import main
from smol_lsp.server.measure.auto_closing import AutoClosing
from smol_lsp.server.measure.changes import choose_changes
from smol_lsp.server.measure.client import Client, position_of
from smol_lsp.server.measure.pending_hunks import PendingFile, choose_commits
from smol_lsp.server.measure.replay import summarize, type_commit
from smol_lsp.server.measure.repository import Checkout
from smol_lsp.server.measure.repository import Repository as History
from support.editor import folders
from support.scripted import evidence_text

BODY = "".join(f"old_{number}()\n" for number in range(20))


class Repository:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        self.git("init")

    def git(self, *arguments, day="2026-01-01"):
        identity = {f"GIT_{role}_{key}": "t" for role in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")}
        settings = {"GIT_COMMITTER_DATE": f"{day}T12:00:00Z", "GIT_CONFIG_GLOBAL": os.devnull}
        subprocess.run(
            ["git", *arguments], cwd=self.folder, env=os.environ | identity | settings, check=True, capture_output=True
        )

    def commit(self, files, day="2026-01-01"):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(exist_ok=True)
            (self.folder / name).write_bytes(text.encode())
        self.git("add", ".")
        self.git("commit", "-m", "m", day=day)

    def changes(self, since=None, characters=10**6):
        return choose_changes(History(self.folder), since, characters, 0, lambda _: True)


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path / "repository")


class Bridge(Client):
    """The measuring client's calls, made on the test's own editor, where the model is scripted."""

    def __init__(self, editor, on_ask):
        self.editor = self.protocol = editor
        self.request, self.on_ask, self.texts = editor.request, on_ask, {}

    async def ask(self, uri, cursor):
        self.editor.uri = uri
        return self.on_ask(lambda: self.editor.ask(position=position_of(self.texts[uri], cursor)))

    async def rest(self, seconds=None):
        self.editor.call("smol/idle")


def replay(repository, editor, on_ask):
    history = History(repository.folder)
    checkout = Checkout(history, repository.folder.with_name("scratch"))
    checkout.folder.mkdir()
    editor.start({"diskCache": False, "debounceMs": 1}, "utf-32", workspaceFolders=folders(checkout.folder))
    editor.ready("‸", uri="untitled:start", language="lua")

    async def type_all():
        client = Bridge(editor, on_ask)
        return [passage for change in repository.changes() async for passage in type_commit(client, checkout, change)]

    return asyncio.run(type_all())


def test_nothing_from_the_future_reaches_the_prompt_or_the_index(repository, editor, model):
    repository.commit({"a.py": BODY, "b.py": BODY, "closed.py": "from_the_start"})
    repository.commit({"a.py": f"t1()\nt2()\n{BODY}t3()\n", "b.py": f"{BODY}t4()\n", "c.py": "t5()\n"})
    repository.commit({"closed.py": "t6()\nfrom_the_start"})
    (repository.folder / "unsaved.py").write_text("t7()")
    seen = []

    def on_ask(ask):
        ask()
        text = model.prompt_text + evidence_text(model.evidence)
        assert "from_the_start" in text
        seen.append([number for number in range(1, 8) if f"t{number}" in text])
        return []

    replay(repository, editor, on_ask)
    # Each line is four keys, and its name is known after the second. The first line has an Enter too.
    typed = [0, 0, 1, 1, 1, *(line + is_named for line in range(1, 6) for is_named in (0, 0, 1, 1))]
    assert seen == [list(range(1, count + 1)) for count in typed]


def test_it_counts_keys_wrong_suggestions_and_invented_names(repository, editor, model):
    repository.commit({"a.py": BODY, "README.md": "Mentions elsewhere."})
    repository.commit({"a.py": BODY + "ab = f(c)\nif x:\n    go()\n"})
    command = {"command": "smol.accepted", "arguments": [0]}
    snippet = {"kind": "snippet", "value": " = f($0)"}
    offers = iter(["abx", "bx", snippet, "elsewhere", "", "\nif x:\n    go", "", "old_1"])

    def on_ask(ask):
        text = next(offers)
        return [{"insertText": text, "command": command}] if text else []

    summary = summarize(replay(repository, editor, on_ask))
    assert summary.pop("meanWaitMs") > 0 and summary == {
        "passages": 1,
        "characters": 20,
        "keystrokesSaved": 1 - 8 / 20,
        "shown": 5,
        "right": 2 / 5,
        "wrongPer100": 100 * 3 / 20,
        "inventedPer100": 100 * 1 / 20,
        "accepts": 2,
        "charactersPerAccept": (5 + 13) / 2,
        "multilineAccepts": 1,
    }


@pytest.mark.parametrize(
    ("marked", "after"),
    [
        ('f(a["b‸"], c)', '"])'),
        ('f("(‸", c)', '")'),
        ("fn f<'a>(x: &'a ‸str)", ")"),
        ("f(() => {‸\n    g();\n  });", "})"),
        ("f(() => {\n    g(‸);\n  });", ")\n  })"),
        ("f(() => {\n    g();\n  ‸});", "})"),
        ("f(a,\n    ‸b)", ")"),
        ("if (a) {‸", ""),
    ],
)
def test_the_editor_closes_pairs(marked, after):
    assert AutoClosing(marked.replace("‸", ""), "  ").after(marked.index("‸")) == after


def test_only_added_code_since_the_date_is_typed_and_all_of_it_if_there_is_room(repository):
    repository.commit({"a.py": BODY, "crlf.py": "a\r\nb\r\n", "old/moved.py": "m()\n"}, day="2025-01-01")
    repository.commit({"a.py": BODY + "early()\n"}, day="2025-06-01")
    repository.git("mv", "old/moved.py", "moved.py")
    many = "".join(f"old_{number}()\nnew()\n" for number in range(20))
    repository.commit({"a.py": many + "changed()\n", "crlf.py": "a\r\nnew()\r\nb\r\n", "notes.md": "Prose.\n"})
    (change,) = repository.changes(since="2025-11-01")
    typed = [file.addition(hunk) for file in change.files for hunk in file.hunks if (file.path, hunk) in change.typed]
    assert [addition.typed for addition in typed] == ["new()"] * 20
    assert (typed[-1].before, typed[-1].after) == ("a\n", "\nb\n")
    assert len(repository.changes(since="2025-11-01", characters=1)[0].typed) == 3


def test_a_file_may_take_a_folders_name(repository, tmp_path):
    repository.commit({"name/a.py": ""})
    repository.git("rm", "name/a.py")
    repository.commit({"name": "a file"})
    history = History(repository.folder)
    checkout = Checkout(history, tmp_path / "scratch")
    for commit, name in [("HEAD~", "name/a.py"), ("HEAD", "name"), ("HEAD~", "name/a.py")]:
        checkout.switch_to(commit)
        assert (checkout.folder / PurePosixPath(name)).is_file()


def test_the_command_leaves_the_checkout_as_it_was(repository, tiny_model, capsys):
    repository.commit({"a.py": BODY, "b.go": "package b\n"})
    repository.commit({"a.py": BODY + "f(a)\n", "b.go": "package b\nvar c\n", "private.py": "g()\n"})
    (repository.folder / "a.py").write_text("not committed")

    def state():
        return {
            path: (path.read_bytes(), path.stat().st_mtime_ns)
            for path in repository.folder.rglob("*")
            if path.is_file()
        }

    before = state()
    flags = "--model", tiny_model, "--exclude", "private.py", "--json"
    assert main(["eval", "--commits", str(repository.folder), *flags]) == 0
    rows = json.loads(capsys.readouterr().out)["results"]
    assert [(row["language"], row["characters"]) for row in rows] == [("all", 9), ("go", 5), ("python", 4)]
    assert state() == before


def test_it_names_what_it_cannot_use(repository, tmp_path, capsys):
    repository.commit({"a.py": BODY})
    for folder, said in [(tmp_path / "missing", "not a git repository"), (repository.folder, "adds code to type")]:
        assert main(["eval", "--commits", str(folder)]) == 1
        assert said in capsys.readouterr().err
    for flags, said in [
        ([], "either"),
        (["--commits=.", "--since=May"], "not a date"),
        ([".", "--since=2026-01-01"], "no effect"),
    ]:
        with pytest.raises(SystemExit):
            main(["eval", *flags])
        assert said in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "is_right"),
    [
        ("A\nb\nx\nc\n", True),
        ("a\nB\nx\nc\n", True),
        ("a\nb\nx\n", True),
        ("b\nx\nc\n", False),
        ("a\nb\nX\nc\n", False),
        ("A2\nb\nx\nc\n", False),
    ],
)
def test_a_next_edit_is_right_only_where_the_author_did_just_that(repository, text, is_right):
    repository.commit({"a.py": "a\nb\nx\nc\n"})
    repository.commit({"a.py": "A\nB\nx\n"})
    (change,) = choose_commits(History(repository.folder), None, 10, 0, lambda _: True)
    assert (PendingFile(change.files[0]).step_to(text) is not None) == is_right


@pytest.mark.real_model
def test_next_edits_are_reported_for_each_way_of_working(repository, capsys):
    code = "def area(count, height):\n    start()\n    check(count)\n    wait()\n    return count * height\n\nx = 1\n"
    repository.commit({"a.py": code})
    repository.commit({"a.py": code.replace("count", "item_count").replace("x = 1", "y = 2")})
    assert main(["eval", "--commits", str(repository.folder), "--only", "next-edits", "--json"]) == 0
    rows = json.loads(capsys.readouterr().out)["nextEdits"]
    assert [(row["edits"], row["hunks"], row["made"]) for row in rows] == [
        ("whole", 4, 0.5),
        ("typed", 4, 0.5),
        ("visited", 4, 0.5),
    ]


@pytest.mark.real_model
def test_a_rename_reaches_a_file_that_has_not_been_visited(repository, capsys):
    files = {"a.py": "def net_total(): ...\n", "b.py": "import a\n\na.net_total()\n"}
    repository.commit(files)
    repository.commit({name: text.replace("net_total", "gross") for name, text in files.items()})
    assert main(["eval", "--commits", str(repository.folder), "--only", "next-edits", "--json"]) == 0
    visited = json.loads(capsys.readouterr().out)["nextEdits"][-1]
    assert [visited[key] for key in ("edits", "made", "right", "jumps")] == ["visited", 0.5, 1, 0]


def test_the_part_of_a_changed_line_that_differs_is_what_is_typed(repository):
    repository.commit({"a.py": "x = f(old_name, 1)\ny = 2\n"})
    repository.commit({"a.py": "x = f(new_name + 2, 1)\ny = 2\nz = 3\n"})
    (change,) = choose_changes(History(repository.folder), None, 1, 0, lambda _: True, in_lines=True)
    ((_, hunk),) = change.typed
    added = change.files[0].addition(hunk)
    assert (added.before, added.text, added.after) == ("x = f(", "new_name + 2", ", 1)\ny = 2\n")
