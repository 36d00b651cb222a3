"""Closed files, places with no text, fixes and the changed line, over the protocol and with a scripted model."""

import pytest
from protocol.test_next_edits import CODE, accept, ask, no_clock, rename  # noqa: F401

from smol_lsp.inference.edits import project
from smol_lsp.server.index import index
from support.editor import folders
from support.scripted import readable
from support.stored import stored_texts

OURS = {"experimental": {"smol": {"nextEdits": True, "jumps": True}}}
LIBRARY = "def count‸(rows):\n    return len(rows)\n"
USE = "import library\n\nprint('é😀', library.count([]))\n"


@pytest.fixture
def begin(editor, model, tmp_path, monkeypatch):
    """Opens `library.py` in a folder that has these files too."""
    monkeypatch.setattr(index, "_GIVE_WAY_SECONDS", 0.001)

    def start(files, text=LIBRARY, capabilities=OURS, root=tmp_path, **settings):
        for name, content in files.items():
            (tmp_path / name).write_text(content)
        editor.start({"debounceMs": 1} | settings, capabilities=capabilities, workspaceFolders=folders(root))
        editor.ready(text, uri=(root / "library.py").as_uri()).call("smol/idle")
        # To the version that `ask` names.
        editor.type("")
        return editor

    return start


def explained(editor):
    return editor.call("smol/explain")["nextEdit"]["message"]


def error_at(line, character, message, **more):
    place = {"line": line, "character": character}
    return {"diagnostics": [{"range": {"start": place, "end": place}, "message": message, **more}]}


def test_a_closed_file_is_gone_to_and_its_edit_is_made_from_the_editors_text(begin, tmp_path):
    rename(editor := begin({"a b.py": USE, "c.py": USE}))
    (jump,) = ask(editor)
    assert jump["textDocument"] == {"uri": (tmp_path / "a b.py").as_uri(), "version": None}
    assert (jump["isJump"], jump["text"], jump["remaining"], jump["mayBeMore"]) == (True, "", 1, False)
    assert jump["range"]["start"] == jump["range"]["end"] == {"line": 2, "character": 21}
    editor.open(f"# changed since\n{USE}", uri=jump["textDocument"]["uri"])
    editor.type("")
    accept(editor)
    assert editor.text == f"# changed since\n{USE}".replace("count", "width")
    assert (tmp_path / "a b.py").read_text() == USE and ask(editor)[0]["remaining"] == 0


@pytest.mark.parametrize(
    ("files", "settings"),
    [
        ({".smolignore": "use.py"}, {}),
        ({".gitignore": "use.py"}, {}),
        ({}, {"exclude": ["use.py"]}),
        ({}, {"projectContext": "open"}),
        ({".gitignore": "library.py"}, {}),
    ],
)
def test_a_file_that_may_not_be_shared_is_neither_gone_to_nor_named(begin, files, settings):
    rename(editor := begin({"use.py": USE} | files, **settings))
    assert ask(editor) == [] and "use.py" not in explained(editor)


def test_a_file_is_passed_over_once_it_is_ignored_or_a_link(begin, tmp_path, tmp_path_factory):
    rename(editor := begin({"use.py": USE, "other.py": USE}))
    assert ask(editor)[0]["remaining"] == 1
    (outside := tmp_path_factory.mktemp("outside") / "use.py").write_text(USE)
    (tmp_path / "other.py").unlink()
    (tmp_path / "other.py").symlink_to(outside)
    assert ask(editor)[0]["remaining"] == 0
    (tmp_path / ".smolignore").write_text("use.py")
    assert ask(editor) == []


def test_a_folder_opened_through_a_link_keeps_that_spelling(begin, tmp_path, tmp_path_factory):
    (link := tmp_path_factory.mktemp("links") / "project").symlink_to(tmp_path)
    rename(editor := begin({"use.py": USE}, root=link))
    assert ask(editor)[0]["textDocument"]["uri"] == (link / "use.py").as_uri()


@pytest.mark.parametrize("capabilities", [None, {"experimental": {"smol": {"nextEdits": True}}}])
def test_a_client_that_cant_open_a_file_is_told_what_is_left(begin, capabilities):
    rename(editor := begin({"a.py": USE, "b.py": USE}, capabilities=capabilities))
    assert ask(editor) == []
    assert explained(editor).startswith("2 places remain in other files") and "a.py, line 3" in explained(editor)


def test_the_count_says_when_files_were_left_unread(begin, monkeypatch):
    monkeypatch.setattr(project, "MOST_CLOSED_FILES", 2)
    rename(editor := begin({f"{name}.py": USE for name in "abc"}))
    assert [ask(editor)[0][key] for key in ("remaining", "mayBeMore")] == [1, True]


def test_a_rename_outlasts_more_files_than_guesses_are_looked_for_in(begin):
    rename(editor := begin({f"use{number}.py": USE for number in range(20)}))
    for _ in range(20):
        editor.open(USE, uri=ask(editor)[0]["textDocument"]["uri"])
        editor.type("")
        accept(editor)
    assert ask(editor) == []


@pytest.mark.parametrize(("settings", "is_quoted"), [({}, True), ({"endpoint": "http://127.0.0.1:1"}, False)])
def test_an_endpoint_is_shown_no_closed_file(begin, model, settings, is_quoted):
    editor = begin({"use.py": USE}, LIBRARY.replace("‸(rows", "(rows‸"), projectContext="workspace", **settings)
    editor.type(", limit")
    assert ask(editor)[0]["isJump"]
    assert any("library.count([]" in readable(each.tokens) for each in model.prompts) == is_quoted


CALL = "def send(to‸):\n    pass\n\n\ndef main(delay):\n    send(1)\n"


@pytest.mark.parametrize(
    ("script", "text"),
    [
        ("delay)\n", ", delay"),
        ([("delay", 0.3), (")\n", 1)], ""),
        ("made_up)\n", ""),
        ("1, 2)\n", ""),
        ("'3f9a1c7be04d')\n", ""),
        ("1 +)\n", ""),
    ],
)
def test_the_model_writes_an_argument_or_else_the_place_is_offered(begin, model, script, text):
    (editor := begin({}, CALL)).type(", wait")
    model.script = script
    (edit,) = ask(editor)
    assert (edit["text"], edit["isJump"], edit["range"]["start"]) == (text, not text, {"line": 5, "character": 10})


def test_a_place_with_no_text_is_not_offered_where_the_user_is_or_once_dismissed(begin):
    (editor := begin({}, CALL)).type(", wait")
    assert ask(editor, position={"line": 5, "character": 10}) == [] and ask(editor)
    editor.notify("smol/editDismissed", {})
    assert ask(editor) == [] and explained(editor).startswith("library.py, line 6, was passed over, as you dismissed")


def test_explain_names_a_guess_under_the_bar_and_asking_by_hand_gives_it(begin, model):
    model.probability = 0.001
    rename(editor := begin({}, "look(count‸)\n\nclass Other:\n    size = [count]\n"))
    assert ask(editor) == [] and explained(editor).startswith("library.py, line 4, came closest, with a chance of ")
    assert ask(editor, context={"triggerKind": 1})[0]["text"] == "width"


def test_a_name_is_not_mended_while_it_may_become_another(begin):
    editor = begin({}, "def f(buffer):\n    print(‸)\n")
    for key in "buffe":
        editor.type(key)
    assert ask(editor) == []
    editor.cursor += 1
    assert ask(editor)[0]["text"] == "buffer"


ERROR = "def f(name):\n    return name.uper()‸\n"


def test_the_model_rewrites_a_line_that_another_server_reports(begin, model):
    editor, model.script = begin({}, ERROR), "return name.upper()\n"
    assert ask(editor) == ask(editor, context=error_at(1, 16, "No uper", severity=2)) == []
    assert ask(editor, context=error_at(1, 16, "No\nuper"))[0]["text"] == "upper"
    assert model.prompt_text.startswith("Fix: No uper\n@@\n def f(name):\n-    return name.uper()\n+")


def test_a_message_that_quotes_a_secret_is_not_shown_to_the_model(begin, model):
    editor, model.script = begin({}, ERROR), "return name.upper()\n"
    assert ask(editor, context=error_at(1, 16, "password = 'hunter2' is wrong")) == [] == model.prompts


@pytest.mark.parametrize(
    ("line", "script"), [("get(url, verfy=True)", "get(url, verify=False)\n"), ("password = 'hunter2' 1", "pass\n")]
)
def test_no_error_is_mended_by_turning_a_check_off_or_on_a_secrets_line(begin, model, line, script):
    editor, model.script = begin({}, f"from web import get, url\n{line}‸\n"), script
    assert ask(editor, context=error_at(1, 0, "Wrong")) == []


@pytest.mark.parametrize("diagnostics", [7, [7], [{"range": 1}], error_at(99, 99, "far")["diagnostics"]])
def test_bad_diagnostics_cost_one_answer_at_most(begin, model, diagnostics):
    editor, model.script = begin({}, ERROR), "return name.upper()\n"
    assert ask(editor, context={"diagnostics": diagnostics}) == []
    assert ask(editor, context=error_at(1, 16, "No uper"))


def delete_the_word(editor):
    editor.edit(editor.cursor - len("count"), editor.cursor, "")
    return editor


def test_ghost_text_in_a_changed_line_sees_it_as_it_was_and_is_not_stored(begin, model):
    editor, model.script = delete_the_word(begin({}, CODE)), "width, height):\n+more\n"
    assert editor.texts() == ["width"]
    assert model.prompt_text.endswith("-def area(count, height):\n+def area(")
    editor.until_idle()
    assert stored_texts() == {}


def test_what_was_deleted_is_not_suggested_back_but_a_longer_name_is(begin, model):
    editor, model.script = delete_the_word(begin({}, CODE)), "ount, height):\n"
    editor.type("c")
    assert editor.texts() == []
    editor.type("o")
    editor.call("workspace/executeCommand", {"command": "smol.reset"})
    model.script = "unter, height):\n"
    assert editor.texts(invoked=True) == ["unter"]


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        (CODE, {"nextEdits": False}),
        (CODE, {"endpoint": "http://127.0.0.1:1"}),
        ('password = "count‸"\n', {}),
    ],
)
def test_deleted_text_stays_out_of_the_prompt(begin, model, text, settings):
    delete_the_word(begin({}, text.replace("count", "other").replace("other‸", "count‸"), **settings)).texts(True)
    assert "count" not in model.prompt_text


@pytest.mark.parametrize(
    ("line", "key", "script", "shown"),
    [
        ("x = ‸first(a)", "m", [("ax(", 1), ("low", 0.1), (", first(a))\n", 1)], ["ax"]),
        ("x = ‸first(a)", "m", [("ax(low)\n", 1)], []),
        ("from m import ‸to_path", "f", [("rom_path", 1), (" as", 0.1), ("\n", 1)], ["rom_path, "]),
    ],
)
def test_in_front_of_a_word_the_sure_start_of_an_answer_shows_but_no_rival(begin, model, line, key, script, shown):
    editor, model.script = begin({}, f"{line}\nprint(from_path, to_path, max)\n"), script
    editor.type(key)
    assert editor.texts() == shown


def test_after_ghost_text_a_certain_edit_asks_the_model_nothing_more(begin, model):
    rename(editor := begin({}, CODE))
    model.script = ", height):\n"
    editor.texts()
    asked = len(model.prompts)
    assert ask(editor)[0]["text"] == "width" and len(model.prompts) == asked


def test_a_line_that_was_emptied_is_written_as_new_code(begin, model):
    editor, model.script = begin({}, "total = add(a)‸\n"), "add(a)\n"
    editor.edit(0, editor.cursor, "")
    editor.type("total = ")
    assert editor.texts() == ["add(a)"] and "@@" not in model.prompt_text
