import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from smol_lsp.server.documents.text_buffer import Edit, TextBuffer
from support.editor import position_of

TEXT = st.text("ab\r\n\n\f\u2028é北🧭", max_size=20)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
@settings(max_examples=150)
@given(TEXT, st.integers(1, 5), st.data())
def test_tiny_chunks_behave_as_one_string(encoding, text, chunk_units, data):
    buffer = TextBuffer(text, encoding, chunk_units)
    for _ in range(6):
        places = [i for i in range(len(text) + 1) if text[max(i - 1, 0) : i + 1] != "\r\n" or not i]
        for index in places:
            position = tuple(position_of(text, index, encoding).values())
            assert buffer.offset(*position) == buffer.width(text[:index])
            assert buffer.position(buffer.width(text[:index])) == position
        for number, line in enumerate(re.split("\r\n|\r|\n", text)):
            assert buffer.text(buffer.offset(number, 0), buffer.offset(number, 999)) == line
        start, end = sorted(data.draw(st.sampled_from(places)) for _ in range(2))
        inserted = data.draw(TEXT)
        buffer.replace(buffer.width(text[:start]), buffer.width(text[:end]), inserted)
        text = text[:start] + inserted + text[end:]
        assert buffer.text(0, len(buffer)) == text


PLACES = st.tuples(st.integers(0, 9), st.integers(0, 9))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
@settings(max_examples=60)
@given(st.data(), st.sampled_from([["\n", "\r\n"], ["\n", "\r"]]))
def test_many_edits_at_once_equal_one_at_a_time(encoding, data, ends):
    texts = st.lists(st.sampled_from(["a", "é", "🧭", *ends]), max_size=8).map("".join)
    text, edits = data.draw(texts), data.draw(st.lists(st.builds(Edit, PLACES, PLACES, texts), min_size=20))
    together, apart = TextBuffer(text, encoding), TextBuffer(text, encoding)
    assert together.apply(edits) == [apart.apply([edit]) for edit in edits][-1]
    assert together._units(0, len(together)) == apart._units(0, len(apart))


def test_a_formatters_edits_do_not_each_rebuild_a_chunk(monkeypatch):
    buffer, rebuilt, splice = TextBuffer("x=1\n" * 5000, "utf-16"), [], TextBuffer._splice
    monkeypatch.setattr(TextBuffer, "_splice", lambda *arguments: rebuilt.append(1) or splice(*arguments))
    buffer.apply([Edit((line, 1), (line, 2), " = ") for line in range(5000)])
    assert (buffer.text(0, len(buffer)), len(rebuilt)) == ("x = 1\n" * 5000, 2)


def test_a_surrogate_pair_can_arrive_in_halves():
    buffer = TextBuffer("\ud83e", "utf-16")
    assert buffer.text(0, 1) == "\ufffd"
    buffer.replace(1, 1, "\udded")
    assert buffer.text(0, 2) == "🧭"
