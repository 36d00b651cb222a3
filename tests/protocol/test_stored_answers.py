"""What docs/privacy.md says is kept on disk, and for how long. The secrets are made up."""

import pytest

from support.editor import folders, in_process
from support.stored import stored_texts, text_on_disk


@pytest.fixture
def answer(editor, model, tmp_path):
    """Has the model write that in that file, and gives all that is stored afterwards."""
    (tmp_path / "app").mkdir()
    editor.start(workspaceFolders=folders(tmp_path / "app")).ready("‸", uri="untitled:start", language="lua")

    def write(script, name="app/main.py", text="total = ‸"):
        model.script = f"{script}\n"
        editor.open(text, uri=(tmp_path / name).as_uri())
        assert editor.texts() == [script]
        editor.until_idle()
        return sorted(text.strip() for text in stored_texts().values())

    return write


@pytest.mark.parametrize(
    ("name", "text", "script"),
    [
        ("outside.py", "total = ‸", "canary"),
        ("app/local.py", "total = ‸", "canary"),
        ("app/main.py", "password = ‸", "'canary'"),
        ("app/main.py", "‸", "api_key = 'canary'"),
        ("app/main.py", "password = 'canary'\nlogin(‸", "'canary')"),
    ],
    ids=["outside the folder", "ignored by git", "a secret's line", "a secret answer", "a secret copied from above"],
)
def test_some_answers_are_shown_and_not_stored(answer, home, tmp_path, name, text, script):
    (tmp_path / "app/.gitignore").write_text("local.py")
    assert answer(script, name, text) == []
    assert answer("kept", "app/other.py") == ["kept"] and "canary" not in text_on_disk(home)


def test_nor_is_one_with_a_name_that_only_another_file_has(answer, editor, tmp_path):
    (tmp_path / "app/closed.py").write_text("canary = 1")
    answer("kept")
    editor.call("smol/idle")
    assert answer("canary", text="other = ‸") == ["kept"]


@pytest.mark.parametrize("file", ["main.pyi", "quoted.pyi"])
@pytest.mark.parametrize("by", ["exclude", "disabledLanguages", ".smolignore", ".gitignore", "an event", "a restart"])
def test_an_answer_is_removed_with_any_file_that_it_was_made_from(answer, editor, home, tmp_path, file, by):
    answer("kept", "app/other.py", "other = ‸")
    editor.close(editor.uri)
    editor.open("client = connect(host)\nclient.login(canary)\n", uri=(tmp_path / "app/quoted.pyi").as_uri())
    assert answer("login(canary)", "app/main.pyi", "client = connect(host)\nclient.‸") == ["kept", "login(canary)"]
    if by in ("exclude", "disabledLanguages"):
        editor.configure(**{by: [file if by == "exclude" else ".pyi"]})
    elif by == "a restart":
        with in_process() as other:
            other.start({"exclude": [file], "diskCache": False}).until_idle()
    elif by == "an event":
        (tmp_path / ".smolignore").write_text(file)
        event = {"uri": (tmp_path / ".smolignore").as_uri(), "type": 1}
        editor.notify("workspace/didChangeWatchedFiles", {"changes": [event]})
    else:
        (tmp_path / "app" / by).write_text(file)
        editor.call("smol/documentState", {"uri": editor.uri})
    editor.until_idle()
    assert "canary" not in text_on_disk(home) and "kept\n" in stored_texts().values()
