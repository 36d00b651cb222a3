"""Where an answer is said to have been cut, and by what."""

from itertools import groupby

import pytest

from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.completion.engine import Engine
from smol_lsp.inference.query import Completion, Piece, Suggestion
from smol_lsp.inference.runtime.speed import Speed
from smol_lsp.inference.text.cursor import read_cursor
from smol_lsp.inference.text.piece_status import PieceStatus, piece_statuses
from smol_lsp.server.measure.ablation import without
from support.scripted import ScriptedModel, query_at

UNSURE = [("price", 0.9), (" * ", 0.2), ("count\nx", 1.0)]


@pytest.mark.parametrize(
    ("script", "gate", "wanted"),
    [
        (UNSURE, 0.5, [("shown", "price"), ("gated", " ")]),
        (UNSURE, 0, [("shown", "price * count"), ("unused", "\n")]),
        ([("price", 0.1)], 0.5, [("gated", "p")]),
        ("price", 0.5, [("shown", "price"), ("unused", "∎")]),
        ("price # TODO: implement\n", 0.5, None),
    ],
)
def test_the_shown_pieces_are_the_suggestion_and_only_the_gates_cut_is_put_down_to_it(script, gate, wanted):
    query = query_at("total = ‸", min_confidence=gate)
    with without(["retry"]):
        completion = Engine(ScriptedModel(script)).complete(query, CancelFlag())
    pieces = groupby(piece_statuses(read_cursor(query), completion), key=lambda piece: piece.fate)
    found = [(fate, "".join(piece.text or "∎" for piece in alike)) for fate, alike in pieces]
    assert found == wanted if wanted else "gated" not in dict(found)
    assert dict(found).get("shown", "") == "".join(each.text for each in completion.suggestions)


def test_a_piece_that_is_cut_comes_in_two_parts_with_their_own_chances():
    pieces = (Piece("f(x", 0.5), Piece(")\n", 0.4, (0.9, 0.4)))
    completion = Completion((Suggestion("f(x)", written=4),), pieces=pieces)
    assert list(piece_statuses(read_cursor(query_at("y = ‸")), completion)) == [
        PieceStatus("f(x", 0.5, 0.5, 0, "shown"),
        PieceStatus(")", 0.9, 0.45, 0, "shown"),
        PieceStatus("\n", 0.4, 0.2, 0, "unused"),
    ]


@pytest.mark.parametrize("chance", [0.2, 0.3, 0.39, 0.5, 0.7])
@pytest.mark.parametrize("start", [[], [("price", 0.95)]])
@pytest.mark.parametrize("more", [" * tax", " * tax_rate + shipping_cost + handling_fee"])
def test_what_shows_clears_its_bar_and_what_the_gate_cuts_does_not(start, more, chance):
    query = query_at("total = a‸", min_confidence=0.48)
    completion = Engine(ScriptedModel([*start, (f"{more}\n", chance)])).complete(query, CancelFlag())
    last = {piece.fate: piece for piece in piece_statuses(read_cursor(query), completion)}
    cleared = {fate: piece.confidence >= piece.bar for fate, piece in last.items() if fate != "unused"}
    assert cleared and cleared == {fate: fate == "shown" for fate in cleared}


def test_the_rate_of_decoding_follows_single_steps_and_ignores_a_stall():
    speed = Speed([1, 32], [0.01, 0.1])
    assert speed.tokens_a_second == 100
    for tokens, seconds in [(1, 0.02), (32, 0.3), (1, 0.02), (1, 60)]:
        speed.observe(tokens, seconds)
    assert speed.tokens_a_second == 50
