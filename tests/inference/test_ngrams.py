import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from smol_lsp.inference.ranking import ngrams
from smol_lsp.inference.ranking.ngrams import Ngrams, as_keys, comparable

TEXTS = st.lists(st.sampled_from(["a", "ab", "B", "é", "_", " ", ".", "(", "~", "\n", "\n  ", "1"]), max_size=60).map(
    "".join
)


def count(table, string):
    key = comparable(string.encode())
    first, past = table.ranks(as_keys([key, key + b"\xff"]))
    return past - first


def counted_by_hand(texts, string):
    unindented = (re.sub(r"\n +", "\n", text) for text in (*texts, string))
    *texts, string = unindented
    return sum(len(re.findall(rf"(?<!\w)(?=\w)(?={re.escape(string)})", text)) for text in texts)


@pytest.mark.parametrize("most_keys", [2**16, 3])
@given(st.lists(TEXTS, max_size=4), st.lists(TEXTS, max_size=4), st.data())
def test_counts_are_those_of_a_plain_search_after_any_change(most_keys, first, second, data):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ngrams, "_MOST_KEYS", most_keys)
        table = Ngrams().adding([comparable(text.encode()) for text in first])
        dropped = data.draw(st.sets(st.sampled_from(range(len(first))))) if first else set()
        table = table.keeping([n not in dropped for n in range(len(first))]).adding(
            [comparable(text.encode()) for text in second]
        )
        kept = [text for number, text in enumerate(first) if number not in dropped] + second
        for text in first + second:
            for start in range(0, len(text), 3):
                string = text[start : start + 1 + start % 7]
                assert count(table, string) == counted_by_hand(kept, string)
        assert (table.text, table.checksum) == (Ngrams.of(*kept).text, Ngrams.of(*kept).checksum)


def test_a_dropped_text_is_no_longer_in_memory():
    table = Ngrams().adding([comparable(b"canary")])
    assert comparable(b"canary") in table.text and comparable(b"canary") not in table.keeping([False]).text
