"""The fitted ranker, and the gate that reads its probabilities."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from smol_lsp.inference.query import Evidence, Piece
from smol_lsp.inference.ranking.features import NAMES, features, log_probabilities
from smol_lsp.inference.ranking.ngrams import Ngrams
from smol_lsp.inference.ranking.ranker import rerank
from smol_lsp.inference.text.cursor import read_cursor
from smol_lsp.inference.text.verdict import is_settled, judge
from smol_lsp.inference.tokens.generate import _chances
from support.scripted import query_at

FILLER = "".join(f"def step_{number}(value):\n    return value + {number}\n" for number in range(2000))
EXCEPTIONS = "class BadParameter(UsageError):\n    pass\n" + "    raise BadParameter(message)\n" * 4


def project(*texts):
    return Evidence(project=(Ngrams.of(FILLER, *texts),))


def ranked(written, chances, evidence):
    probabilities = np.array(list(chances.values()), np.float32)
    return dict(zip(chances, rerank(written, b"", list(chances), probabilities, evidence), strict=True))


@pytest.mark.parametrize("typed", [b"", b" "])
def test_the_space_before_a_number_keeps_the_models_probability(typed):
    evidence = Evidence(recent=(Ngrams.of("one = 1\ntwo = 2\nthree = 3\nfour = 4\n"),))
    probabilities = np.array([0.99, 0.003, 0.002], np.float32)
    shares = rerank(b"four = 4\nfive =", typed, [b" ", b" five", b" one"], probabilities, evidence)
    assert shares[0] == pytest.approx(0.99) and shares.sum() <= 1


def test_features_count_what_their_names_say():
    evidence = Evidence(file=(Ngrams.of("x = self.total\n    y = self.totals\nz = other.total + self.size\n"),))
    scores = log_probabilities(np.array([0.5, 0.2], np.float32))
    rows = features(b"w = self", b"", [b".total", b".name"], scores, evidence)
    column = dict(zip(NAMES, rows.T, strict=True))

    def counts(name):
        return np.expm1(4 * column[name]).round().tolist()

    assert counts("file 1 count") == [0, 0, 0] and counts("project 0 count") == [0, 0, 0]
    assert counts("file 0 count")[:2] == [3, 0] and counts("file whole name")[:2] == [2, 0]
    rows = features(b"w = self.", b"", [b"total", b"name"], scores, evidence)
    column = dict(zip(NAMES, rows.T, strict=True))
    assert counts("file 1 count") == [2, 0, 1] and counts("file 1 of") == [3, 3, 3]
    assert column["is unlisted"].tolist() == [0, 0, 1]


def test_the_projects_name_beats_the_models_guess():
    guesses = {b"Error": 0.5, b"Request": 0.2, b"Parameter": 0.05}
    with_it = ranked(b"from .exceptions import Bad", guesses, project(EXCEPTIONS))
    without = ranked(b"from .exceptions import Bad", guesses, project())
    assert max(with_it, key=with_it.get) == b"Parameter"
    assert max(without, key=without.get) == b"Error"


def test_a_name_that_the_project_lacks_is_doubted():
    guesses = {b"Error": 0.8, b"Request": 0.05}
    lacking = ranked(b"    raise Bad", guesses, project(EXCEPTIONS))[b"Error"]
    having = ranked(b"    raise Bad", guesses, project(EXCEPTIONS.replace("Parameter", "Error")))[b"Error"]
    assert lacking < 0.6 and having > 0.8


def test_a_character_is_as_likely_as_all_the_tokens_that_write_it():
    assert _chances(b"x):\n", 1, [b"x):\n", b"x),", b"x)", b"x."], [0.4, 0.25, 0.25, 0.1]) == (0.9, 0.4, 0.4)


def shown(text, pieces, threshold=0.48, language="python", **options):
    cursor = read_cursor(query_at(text, language, invoked=False, **options))
    suggestion = judge(cursor, [Piece(*piece) for piece in pieces], threshold).suggestion
    return suggestion and suggestion.text


@pytest.mark.parametrize(
    ("text", "pieces", "expected"),
    [
        ("x = ‸", [("1", 1), ("\n", 1)], None),
        ("f(‸)", [("a", 1), (")\n", 1)], None),
        ("x = ‸", [("ab", 0.6), ("\n", 1)], None),
        ("x = ‸", [("ab", 0.8), ("\n", 1)], "ab"),
        ("x = ‸", [("abcdefgh", 0.6), ("\n", 1)], "abcdefgh"),
        ("x = ‸", [("a_long_and_sure_name", 1), (".b", 0.6), ("\n", 1)], "a_long_and_sure_name"),
        ("x = ‸", [("ab", 1), (".a_long_and_likely_name", 0.6), ("\n", 1)], "ab.a_long_and_likely_name"),
        ("x = f(‸", [("ab", 1), ("),\n", 0.4, (0.95, 0.4, 0.4))], "ab)"),
    ],
)
def test_the_gate_weighs_keys_saved_against_a_wrong_suggestion(text, pieces, expected):
    assert shown(text, pieces) == expected


@pytest.mark.parametrize(
    ("typed", "name", "chance", "is_broad", "is_shown"),
    [
        ("raise Bad", "Parameter", 0.7, True, True),
        ("raise Bad", "Parameters", 0.7, True, False),
        ("raise Bad", "Paramet", 0.7, True, False),
        ("raise Bad", "Parameters", 0.95, True, True),
        ("raise Bad", "Parameters", 0.7, False, True),
        ("BadParameters = Bad", "Parameters", 0.7, True, True),
    ],
)
def test_a_name_that_a_large_project_lacks_must_be_surer(typed, name, chance, is_broad, is_shown):
    query = replace(query_at(typed + "‸", invoked=False), evidence=replace(project(EXCEPTIONS), is_broad=is_broad))
    verdict = judge(read_cursor(query), [Piece(name, chance), Piece("\n", 1)], 0.48)
    assert verdict.silence == (None if is_shown else "low confidence")


def test_with_the_gate_off_one_character_shows():
    assert shown("x = ‸", [("1", 0.1), ("\n", 1)], threshold=0) == "1"


@pytest.mark.parametrize(
    ("sure", "options", "expected"),
    [
        (0.95, {}, "len(xs)\n    return total"),
        (0.3, {}, "len(xs)"),
        (0.95, {"multiline": "never"}, "len(xs)"),
        (0.95, {"language": "markdown"}, "len(xs)"),
    ],
)
def test_it_carries_on_into_a_line_that_is_sure(sure, options, expected):
    pieces = [("len(xs)\n", 0.95), ("    return", sure), (" total\n", 1), ("    x", 0.1)]
    assert shown("def f(xs):\n    total = ‸\n", pieces, **options) == expected


WORDS = st.sampled_from(["a", "total", " +", " b", ".size", "(", ")", "()", ",", "\n"])
PIECES = st.lists(st.tuples(WORDS, st.sampled_from([0.3, 0.55, 0.8, 0.95, 1.0])), min_size=1, max_size=10)


@given(PIECES, st.floats(0.01, 1), st.floats(0.01, 1))
def test_a_higher_min_confidence_never_shows_more(pieces, one, other):
    laxer, stricter = (shown("x = ‸", pieces, bar, multiline="never") or "" for bar in sorted((one, other)))
    assert laxer.startswith(stricter)


@given(PIECES)
def test_stopping_early_loses_nothing(pieces):
    pieces = [Piece(*piece) for piece in pieces]
    cursor = read_cursor(query_at("x = ‸", invoked=False, multiline="never"))
    needed = next((n for n in range(1, len(pieces)) if is_settled(cursor, pieces[:n], 0.48)), len(pieces))
    early, late = (judge(cursor, some, 0.48).suggestion for some in (pieces[:needed], pieces))
    assert (early and replace(early, confidence=0)) == (late and replace(late, confidence=0))
