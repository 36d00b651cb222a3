import pytest

from smol_lsp.server.documents.documents import Place
from smol_lsp.server.documents.text_buffer import Edit
from smol_lsp.server.history import history
from smol_lsp.server.settings.schema import Settings
from smol_lsp.server.workspace import Workspace


@pytest.fixture(autouse=True)
def no_clock(monkeypatch):
    monkeypatch.setattr(history, "_BURST_SECONDS", 0)


LINES = "".join(f"line_{number}()\n" for number in range(60))


class Session:
    def __init__(self, folder, sends_ranges, **settings):
        self.workspace = Workspace(Settings(**{"project_context": "open"} | settings), [folder])
        self.documents, self.sends_ranges = self.workspace.documents, sends_ranges
        self.main, self.other = (self.documents.open((folder / n).as_uri(), "python", LINES) for n in ("a.py", "b.py"))

    def replace(self, document, first, last, text):
        if self.sends_ranges:
            self.documents.edit(document, [Edit((first, 0), (last, 0), text)])
        else:
            lines = document.buffer.text(0, len(document.buffer)).splitlines(keepends=True)
            self.documents.set_text(document, "".join([*lines[:first], text, *lines[last:]]))

    def edits(self, line=50):
        offset = self.main.buffer.offset(line, 0)
        query = self.workspace.query_now(Place(self.main, offset, offset))
        return [passage.text.split() for passage in query.passages if passage.is_edit]


@pytest.fixture(params=["ranges", "whole text"])
def session(request, tmp_path):
    return Session(tmp_path, request.param == "ranges")


def test_the_last_three_edits_come_newest_first_wherever_they_have_moved(session):
    for line, name in [(40, "oldest"), (30, "older"), (20, "old")]:
        session.replace(session.other, line, line, f"{name}()\n")
    session.replace(session.main, 5, 6, "new()\n")
    session.replace(session.other, 2, 9, "")
    newest, own, old = session.edits()
    assert (newest[:2], own[:2], old[:2]) == (["line_1()", "line_9()"], ["line_4()", "new()"], ["line_19()", "old()"])


def test_lines_that_were_edited_again_are_quoted_once_and_deleted_text_is_gone(session):
    session.replace(session.other, 10, 10, "first(canary)\n")
    session.replace(session.other, 11, 11, "second()\n")
    session.replace(session.other, 10, 11, "first()\n")
    (edit,) = session.edits()
    assert edit[:2] == ["line_9()", "first()"] and "canary" not in str(edit)


def test_the_edit_at_the_cursor_is_not_quoted(session):
    session.replace(session.main, 49, 49, "here()\n")
    assert session.edits() == [] and len(session.edits(line=10)) == 1


@pytest.mark.parametrize("reason", ["a secret", "closed", "ignored", "a reload"])
def test_an_edit_is_not_quoted_after(session, tmp_path, reason):
    text = {"a secret": 'password = "canary"\n', "a reload": "canary()\n" * 300}.get(reason, "canary()\n")
    session.replace(session.other, 10, 10, text)
    if reason == "closed":
        session.documents.close(session.other.uri)
    elif reason == "ignored":
        (tmp_path / ".gitignore").write_text("b.py")
    assert session.edits() == []


def test_a_formatters_run_is_no_edit(tmp_path):
    session = Session(tmp_path, sends_ranges=True)
    session.documents.edit(session.other, [Edit((line, 0), (line, 0), " ") for line in range(0, 60, 5)])
    assert session.edits() == []
