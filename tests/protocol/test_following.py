"""A suggestion that the user follows doesn't shrink, and ends as it would have ended whole."""

import random

import pytest

from smol_lsp.inference.query import Suggestion
from smol_lsp.server.keystroke.following import rest_of
from support.editor import folders
from support.scripted import query_at

ABOVE = "function total(items) {\n  "
BLOCK = "for (const item of items) {\n    if (item.ok) {\n      add(item);\n    }\n  }"


@pytest.fixture
def shown(editor, model):
    model.script = BLOCK + "\n}"
    editor.start().ready(f"{ABOVE}‸\n}}\n", uri="file:///project/a.js", language="javascript")
    assert editor.texts() == [BLOCK]
    # Whatever it is asked from now on, the model has changed its mind.
    model.script = "other()"
    return editor


@pytest.mark.parametrize("seed", range(4))
def test_the_rest_stays_whole_after_any_parts(shown, seed):
    chance, done = random.Random(seed), 0
    while (end := done + chance.choice([1, 1, 3, BLOCK[done:].find("\n") + 1 or 2])) < len(BLOCK):
        shown.type(BLOCK[done:end])
        done = end
        assert shown.texts() == shown.texts() == [BLOCK[done:]]


def test_a_closer_that_the_editor_adds_on_the_way_is_taken_over(shown):
    shown.type("for ()")
    shown.cursor -= 1
    assert shown.tab() == f"{ABOVE}{BLOCK}\n}}\n"


@pytest.mark.parametrize("way", ["another key", "Esc", "by hand"])
def test_leaving_it_ends_it(shown, way):
    shown.type("for")
    assert shown.texts() == [BLOCK[3:]]
    if way == "Esc":
        shown.notify("smol/dismissed", {"textDocument": {"uri": shown.uri}, "position": shown.position(shown.cursor)})
    shown.type("m" if way == "another key" else " ")
    assert not any("\n" in text for text in shown.texts(invoked=way == "by hand"))


@pytest.mark.parametrize(("name", "text", "stays"), [("b.js", "let saved;\n", True), (".smolignore", "b.js\n", False)])
def test_it_outlasts_a_save_but_not_a_change_to_what_may_be_read(editor, model, tmp_path, name, text, stays):
    (tmp_path / "b.js").write_text("let other;\n")
    model.script = BLOCK + "\n}"
    editor.start(workspaceFolders=folders(tmp_path))
    editor.ready(f"{ABOVE}‸\n}}\n", uri=(tmp_path / "a.js").as_uri(), language="javascript")
    editor.call("smol/idle")
    assert editor.texts() == [BLOCK]
    model.script = "other()"
    (tmp_path / name).write_text(text)
    if stays:
        editor.notify("workspace/didChangeWatchedFiles", {"changes": [{"uri": (tmp_path / name).as_uri(), "type": 2}]})
        editor.call("smol/idle")
    editor.type("for")
    assert (editor.texts() == [BLOCK[3:]]) == stays


@pytest.mark.parametrize(
    ("now", "rest"),
    [
        ("x = f‸;", Suggestion("(a", closers=")")),
        ("x = f(‸;", Suggestion("a", closers=")")),
        ("x = f(‸);", Suggestion("a")),
        ("x = f(a‸);", None),
        ("x = f(‸];", None),
        ("y = f(‸;", None),
        ("x = f(‸;\nnew", None),
    ],
)
def test_its_own_closers_come_once(now, rest):
    assert rest_of(Suggestion("f(a", closers=")"), query_at("x = ‸;"), query_at(now)) == rest
