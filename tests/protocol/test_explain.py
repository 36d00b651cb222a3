"""Explain is about the place and the state that the user is looking at."""

import pytest

from smol_lsp.inference.loading import loader
from smol_lsp.models.errors import SmolError
from smol_lsp.server import reasons

# Neovim's command line, less the plugin's name.
LONGEST_CAUSE = 68


def headline(editor, uri=None, line=0):
    place = {"textDocument": {"uri": uri or editor.uri}, "position": {"line": line, "character": 0}}
    return editor.call("smol/explain", place)["headline"]


@pytest.fixture
def unsure(editor, model):
    model.script = [("price", 0.1)]
    editor.start().ready("total = ‸\nprint(total)\n")
    assert editor.texts() == [] and headline(editor)["reason"] == "low confidence"
    return editor


def test_another_line_or_file_has_its_own(unsure):
    first = unsure.uri
    assert headline(unsure, line=1)["reason"] == "no request"
    unsure.open("x = ‸", uri="file:///project/other.py")
    assert headline(unsure)["reason"] == "no request"
    unsure.open("KEY=‸", uri="file:///project/.env")
    assert headline(unsure)["cause"] == "Off here: files with its name usually hold secrets."
    assert headline(unsure, first)["reason"] == "low confidence"


@pytest.mark.parametrize("off", [{"enabled": False}, {"disabledLanguages": ["python"]}, {"exclude": ["*.py"]}])
def test_it_follows_the_settings_with_no_request_between(unsure, off):
    unsure.configure(**off)
    assert headline(unsure)["reason"] in ("off", "excluded")
    unsure.texts()
    unsure.configure(enabled=True, disabledLanguages=[], exclude=[])
    assert headline(unsure)["reason"] in ("no request", "loading")


def test_a_dismissal_is_not_put_down_to_the_gate(editor, model):
    model.script = "price * count"
    editor.start().ready("total = ‸")
    assert editor.texts() and headline(editor)["reason"] == "shown"
    editor.notify("smol/dismissed", {"textDocument": {"uri": editor.uri}, "position": editor.position(editor.cursor)})
    assert headline(editor)["reason"] == "dismissed"
    assert editor.texts() == [] and {piece["fate"] for piece in editor.call("smol/pieces")} == {"unused"}


def test_a_model_that_has_failed_is_not_still_loading(editor, monkeypatch):
    def fail(*arguments):
        raise SmolError("There is no such model. Choose another.")

    monkeypatch.setattr(loader, "load", fail)
    editor.start().open("total = ‸")
    editor.texts()
    editor.wait_state("error")
    assert list(headline(editor).values()) == [
        "error",
        "The model is not working.",
        "There is no such model. Choose another.",
    ]


def test_indentation_is_named_as_such(editor, model):
    editor.start().ready("    ‸total = 1")
    assert editor.texts() == [] and "where Tab indents" in headline(editor)["cause"]


def test_each_cause_is_one_short_sentence_with_a_remedy():
    named = [each for each in vars(reasons).values() if isinstance(each, reasons.Reason)]
    for reason in [*named, *reasons.OF_COMPLETION.values(), *reasons.OF_NEXT_EDIT.values()]:
        assert len(reason.cause) <= LONGEST_CAUSE and reason.cause.count(".") == 1 and "`" not in reason.cause
        assert reason.remedy.endswith(".")
