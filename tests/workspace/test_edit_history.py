import pytest
from hypothesis import given
from hypothesis import strategies as st

from smol_lsp.inference.edit_query import WholeEdit
from smol_lsp.server.documents.documents import Documents
from smol_lsp.server.documents.text_buffer import Edit
from smol_lsp.server.history import history
from smol_lsp.server.measure.client import position_of
from smol_lsp.server.measure.hunk_keys import keys_between

TEXT = "def f(count):\n    start()\n    use(count)\n    wait()\n    return count\n"


class Typist:
    def __init__(self, sends_ranges, text=TEXT):
        self.documents, self.sends_ranges, self.text, self.now = Documents(), sends_ranges, text, 0
        self.documents.history.switch(True)
        self.document = self.documents.open("untitled:a", "python", text)

    def replace(self, start, end, text, seconds=1):
        self.now += seconds
        edit = Edit(*(tuple(position_of(self.text, offset).values()) for offset in (start, end)), text)
        self.text = self.text[:start] + text + self.text[end:]
        if self.sends_ranges:
            self.documents.edit(self.document, [edit])
        else:
            self.documents.set_text(self.document, self.text)

    def type_to(self, text):
        for key in keys_between(self.text, text):
            self.replace(*key)
        assert self.text == text

    def edits(self):
        return [(edit.old, edit.new) for edit in self.whole_edits()]

    def whole_edits(self):
        return tuple(step.whole for step in self.documents.history.recent(for_next_edit=True))


@pytest.fixture(params=["ranges", "whole text"])
def typist(request, monkeypatch):
    typist = Typist(request.param == "ranges")
    monkeypatch.setattr(history, "monotonic", lambda: typist.now)
    return typist


def test_keys_slips_and_a_paste_make_one_edit(typist):
    typist.type_to(TEXT.replace("f(count", "f(totla"))
    typist.replace(9, 11, "al_size")
    whole = WholeEdit("untitled:a", ("def f(count):",), ("def f(total_size):",), "", "    start()")
    assert typist.whole_edits() == (whole,)


def test_each_place_is_an_edit_of_its_own(typist):
    typist.type_to(TEXT.replace("start()", "start()\n    log()"))
    typist.type_to(typist.text.replace("    wait()\n", ""))
    assert typist.edits() == [((), ("    log()",)), (("    wait()",), ())]


def test_a_line_that_is_opened_and_then_filled_is_one_added_line(typist):
    for start, key in [(0, "\n"), (0, "x"), (1, "y")]:
        typist.replace(start, start, key)
    assert typist.edits() == [((), ("xy",))]


def test_an_edit_that_is_typed_back_is_none(typist):
    typist.type_to(TEXT.replace("wait", "stop"))
    typist.type_to(TEXT)
    assert typist.edits() == []


def test_old_edits_expire_and_go_with_their_document(typist):
    typist.type_to(TEXT.replace("wait", "stop"))
    typist.now += 601
    typist.type_to(typist.text.replace("start", "begin"))
    assert len(typist.edits()) == 1
    typist.documents.close(typist.document.uri)
    assert typist.edits() == []


@pytest.mark.parametrize(
    "made",
    [TEXT.replace("count", "total"), TEXT.replace("use(count)", "use(\n        count,\n    )")],
    ids=["several places at once", "layout"],
)
def test_a_tools_change_teaches_nothing(typist, made):
    typist.replace(0, len(TEXT), made)
    assert typist.edits() == []


@pytest.mark.parametrize(("seconds", "taught"), [(0.001, 0), (1, 3)])
def test_nor_does_a_rename_that_comes_piece_by_piece_from_the_bottom_up(typist, seconds, taught):
    for start in reversed([index for index in range(len(TEXT)) if TEXT.startswith("count", index)]):
        typist.replace(start, start + 5, "total", seconds)
    assert len(typist.edits()) == taught


def test_nor_one_in_a_single_message_but_batched_keys_do():
    typist = Typist(True, "f(count)\ng(count)\n")
    typist.documents.edit(typist.document, [Edit((line, 2), (line, 7), "total") for line in (1, 0)])
    assert typist.edits() == []
    typist.documents.edit(
        typist.document, [Edit((0, 7 + at), (0, 7 + at), key) for at, key in enumerate("_of_all_of_it")]
    )
    assert typist.edits() == [(("f(total)",), ("f(total_of_all_of_it)",))]


@given(
    st.booleans(), st.lists(st.tuples(st.integers(0, 3), st.integers(0, 2), st.text("ab\n", max_size=2)), max_size=12)
)
def test_the_edits_lead_from_the_first_text_to_the_last(sends_ranges, keys):
    typist, cursor = Typist(sends_ranges, "one\ntwo\nthree"), 5
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(history, "monotonic", lambda: typist.now)
        for back, length, text in keys:
            cursor = min(max(cursor - back, 0), len(typist.text))
            typist.replace(cursor, min(cursor + length, len(typist.text)), text)
            cursor += len(text)
    lines = ["one", "two", "three"]
    for step in (entry.joined for entry in typist.documents.history._entries):
        assert tuple(lines[step.first_line :][: len(step.old)]) == step.old
        lines[step.first_line : step.first_line + len(step.old)] = step.new
    assert "\n".join(lines) == typist.text


def test_a_rename_in_lines_that_were_just_pasted_is_an_edit_of_its_own(typist):
    typist.replace(0, 0, "def g(size):\n    return size\n")
    typist.type_to(typist.text.replace("size", "length", 1))
    assert typist.edits()[1:] == [(("def g(size):",), ("def g(length):",))]


@pytest.mark.parametrize("lines", [1, 300])
def test_a_log_that_grows_does_not_cut_an_edit_in_two(typist, lines):
    log = typist.documents.open("untitled:log", "log", "")
    typist.type_to(TEXT.replace("f(count", "f(tot"))
    typist.documents.edit(log, [Edit((0, 0), (0, 0), "started\n" * lines)])
    typist.type_to(TEXT.replace("f(count", "f(total"))
    assert typist.edits() == [(("def f(count):",), ("def f(total):",))]
