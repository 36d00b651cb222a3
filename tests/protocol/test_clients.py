"""Each client says what its source says in `initialize`, and applies an item as its source does."""

import re

import pytest

from smol_lsp.inference.loading import loader
from smol_lsp.models.errors import SmolError

LSP4IJ = {"name": "PyCharm 2025.2", "version": "PyCharm (build PY-252.23892.439)"}
SUBLIME = {"completionItem": {"snippetSupport": True, "insertTextModeSupport": {"valueSet": [2]}}, "insertTextMode": 2}


def menu(editor, completion, marked):
    editor.start({"multiline": "always"}, capabilities={"textDocument": {"completion": completion}}).ready(marked)
    params = {"textDocument": {"uri": editor.uri}, "position": editor.position(editor.cursor)}
    return editor.call("textDocument/completion", params)["items"]


def test_lsp_mode_gets_ghost_text_and_no_menu(editor, model):
    editor.start(capabilities={"textDocument": {"inlineCompletion": None}}).ready("x = ‸")
    assert "completionProvider" not in editor.capabilities


def test_lsp4ij_gets_text_that_fits_in_front_of_the_closers(editor, model):
    model.script = "values, 0) + 1\n"
    editor.start(clientInfo=LSP4IJ).ready("x = max(‸)")
    (item,) = editor.ask()
    assert item["range"]["start"] == item["range"]["end"]
    assert editor.accept(item) == "x = max(values, 0)"


def test_jupyterlab_gets_text_to_put_in_place_of_the_word(editor, model):
    others = ", lowest_price, highest_offer, median_of_last_week, closing_rate, opening_bid, 0"
    model.script = f"lues{others}) + 1\n"
    (item,) = menu(editor, {}, "x = max(va‸)")
    assert item["label"].endswith("…")
    assert item["insertText"] == "values" + others
    assert item["textEdit"]["newText"] == item["insertText"] + ") + 1"


@pytest.mark.parametrize("completion", [SUBLIME, {"insertTextMode": 2}, {}])
def test_a_block_is_indented_once(editor, model, completion):
    block = "if cheap:\n        show('$1\\\\')\n    return price"
    model.script = block + "\n\n\ndef other():\n"
    (item,) = menu(editor, completion, "def f(price):\n    ‸")
    text = item["textEdit"]["newText"]
    if item["insertTextFormat"] == 2:
        assert not re.search(r"(?<!\\)\$", text)
        text = re.sub(r"\\(.)", r"\1", text)
    assert (text.replace("\n", "\n    ") if completion else text) == block
    assert item["insertTextMode"] == (2 if completion else 1)


def test_a_model_is_not_called_ready_before_it_is(editor, model, monkeypatch):
    editor.start().ready("x = ‸")

    def fail(config, *_):
        raise SmolError(f"There is no {config.model}.")

    good = loader.load
    for _ in range(2):
        monkeypatch.setattr(loader, "load", fail)
        since = len(editor.messages)
        editor.configure(model="absent")
        assert editor.wait_state("error", since)["cause"] == "model"
        monkeypatch.setattr(loader, "load", good)
        since = len(editor.messages)
        editor.configure()
        editor.wait_state("ready", since)
    statuses = editor.notifications("smol/status")
    assert {each["state"] for each in statuses if each["model"] == "absent"} == {"idle", "loading", "error"}
    assert all(each["model"] == "absent" for each in statuses if each["state"] == "error")
    assert [each["message"] for each in editor.notifications("window/showMessage")] == [
        "smol-lsp: There is no absent."
    ] * 2


def test_a_client_that_shows_errors_is_not_sent_them_twice(editor, model, home):
    home.mkdir()
    (home / "config.toml").write_text("enabled = True")
    editor.start(capabilities={"experimental": {"smol": {"showsErrors": True}}})
    editor.call("smol/documentState", {"uri": "file:///a.py"})
    status = editor.wait_state("error")
    assert (status["cause"], status["file"]) == ("settings", str(home / "config.toml"))
    assert editor.notifications("window/showMessage") == []


@pytest.mark.parametrize(
    ("name", "language", "reason"),
    [("a.py", "python", "on"), (".env", "properties", "excluded"), ("a.md", "markdown", "off")],
)
def test_a_client_can_ask_whether_a_document_is_served(editor, model, name, language, reason):
    editor.start({"disabledLanguages": ["md"], "trigger": "manual"}).open("", f"file:///project/{name}", language)
    assert editor.call("smol/documentState", {"uri": editor.uri})["reason"] == reason
    assert editor.call("smol/documentState", {"uri": "file:///closed.py"})["reason"] == "unsynced"
