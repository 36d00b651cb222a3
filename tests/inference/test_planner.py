"""On a slow device: a quick first answer, and a full context after some idle time."""

from dataclasses import replace

import pytest

from smol_lsp.inference.cancel import CancelFlag, CancelledError
from smol_lsp.inference.completion.engine import Engine
from smol_lsp.inference.loading.loader import load
from smol_lsp.inference.query import ModelConfig
from support.scripted import query_at
from support.speeds import FixedSpeed

LINES = [f"v{number} = {number}\n" for number in range(900)]


@pytest.fixture
def start(tiny_model):
    def started(context_tokens=640):
        model = load(ModelConfig(tiny_model, "cpu", "float32", context_tokens=context_tokens)).model
        model.speed = FixedSpeed([1, 32], [0.02, 0.1])
        return Engine(model)

    return started


def at_line(number, typed="x = ", invoked=False, document="a.py"):
    text = "".join([*LINES[:number], typed, "‸\n", *LINES[number:]])
    return replace(query_at(text, invoked=invoked, max_tokens=6), document=document)


def usage(engine, query):
    used = engine.complete(query, CancelFlag()).usage
    return used.prompt_tokens, used.prompt_tokens - used.reused_tokens


def test_a_cold_position_starts_small_and_grows_while_idle(start):
    engine = start()
    assert usage(engine, at_line(300))[0] <= 160
    assert usage(engine, at_line(300, "x = a"))[1] <= 2
    engine.planner.grow(at_line(300, "x = a"), CancelFlag())
    size, computed = usage(engine, at_line(300, "x = ab"))
    assert size > 450 and computed <= 2


def test_a_short_pause_reaches_a_middling_context_and_a_longer_one_the_full(start, monkeypatch):
    engine = start(1024)
    prefill = engine.model.prefill

    def until_a_key(tokens, cancel, keeps_chunks):
        cancel.check()
        prefill(tokens, cancel)
        cancel.set()

    monkeypatch.setattr(engine.model, "prefill", until_a_key)
    with pytest.raises(CancelledError):
        engine.planner.grow(at_line(300), CancelFlag())
    size, computed = usage(engine, at_line(300))
    assert 450 < size <= 640 and computed <= 2
    engine.planner.grow(at_line(300), CancelFlag())
    size, computed = usage(engine, at_line(300))
    assert size > 800 and computed <= 2


def test_an_invoked_request_takes_the_full_context_at_once(start):
    assert usage(start(), at_line(300, invoked=True))[0] > 450


def test_a_nearby_line_and_a_file_seen_before_are_warm(start):
    engine = start()
    for query in (at_line(300), at_line(600, document="b.py")):
        engine.planner.grow(query, CancelFlag())
    for query in (at_line(300), at_line(298), at_line(301), at_line(600, document="b.py")):
        size, computed = usage(engine, query)
        assert size > 400 and computed < 40


def test_a_suffix_that_the_cursor_has_moved_into_is_not_used(start):
    engine = start()
    engine.planner.grow(at_line(300), CancelFlag())
    assert usage(engine, at_line(304))[0] <= 160


def test_looking_ahead_ends_by_itself_and_goes_past_the_gate(start):
    engine, seen = start(), []
    query = at_line(3)
    query = replace(query, options=replace(query.options, min_confidence=0.99))
    gated = engine.complete(query, CancelFlag()).pieces
    engine.prefetch(query, CancelFlag(), lambda prefetched: seen.append(prefetched.pieces))
    assert seen[-1][: len(gated)] == gated and len(gated) < len(seen[-1]) <= 48
