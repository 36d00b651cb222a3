"""A block that doesn't fit an automatic request goes on while the user pauses."""

from itertools import pairwise

import pytest

from smol_lsp.inference.runtime.speed import Speed
from smol_lsp.server.keystroke import completer
from support.editor import OUR_CLIENTS

BLOCK = "total = 0\n    for x in xs:\n        total += x\n    return total"


@pytest.fixture
def slow(editor, model, monkeypatch):
    """A request's time ends with its first token, and idle work waits for `model.may_step`."""
    monkeypatch.setattr(completer, "_AUTOMATIC_DECODE_SECONDS", 1e-9)
    model.script, model.cache, model.speed = BLOCK + "\n\n\nx = 1\n", model, Speed([1], [1e-6])
    model.reusable = model.prefill = model.release = lambda *arguments, **options: 0
    generate = model.generate

    def generate_when_allowed(*arguments, is_idle_work, evidence):
        if is_idle_work:
            model.may_step.clear()
            model.started.set()
        yield from generate(*arguments)

    model.generate = lambda *a, **k: generate_when_allowed(*a, **k) if "is_idle_work" in k else generate(*a)

    def begin(capabilities):
        editor.start({"diskCache": False, "maxTokens": 400}, capabilities=capabilities).ready("def f(xs):\n    ‸\n")
        editor.ask()
        while model.may_step.is_set():
            editor.why()
        return editor

    return begin


def test_it_grows_in_whole_statements_and_never_shrinks(slow, model, monkeypatch):
    editor, offers = slow(OUR_CLIENTS), []
    server = editor.server._completer.ghost_text
    notify = server.on_growth
    server.on_growth = lambda place: (offers.append(server._shown.text), notify(place))
    model.may_step.set()
    editor.until_idle()
    assert editor.texts() == [BLOCK]
    assert all(longer.startswith(text) for text, longer in pairwise(offers))
    assert [text for text in offers if "\n" in text] == [BLOCK.rpartition("\n")[0], BLOCK]
    place = {"textDocument": {"uri": editor.uri}, "position": {"line": 1, "character": 4}}
    assert editor.notifications("smol/suggestionGrew") == [place] * len(offers)


@pytest.mark.parametrize("reason", ["a plain client", "an edit", "a dismissal"])
def test_it_is_not_announced_after(slow, model, reason):
    editor = slow(None if reason == "a plain client" else OUR_CLIENTS)
    if reason == "an edit":
        editor.edit(0, 0, "\n" * 600)
    elif reason == "a dismissal":
        editor.notify(
            "smol/dismissed", {"textDocument": {"uri": editor.uri}, "position": editor.position(editor.cursor)}
        )
    editor.why()
    model.may_step.set()
    editor.until_idle()
    assert model.steps > len(BLOCK) and editor.notifications("smol/suggestionGrew") == []


def test_a_sure_line_grows_into_the_next_and_tab_after_tab_needs_no_pass(editor, model):
    lines = "first(a)\nsecond(b)\n", "third(c)\n", "fourth(d)\n", "fifth(e)\n"
    # Each start is too unsure to join the lines before it, and sure enough once they are accepted.
    parts = [(lines[0], 1.0), *((line, 0.6) for line in lines[1:])]
    model.cache, model.speed = model, Speed([1], [1e-6])
    model.reusable = model.prefill = model.release = lambda *arguments, **options: 0
    generate, asked = model.generate, []

    def going_on(prompt, *arguments, is_idle_work=False, evidence):
        written = editor.text.removeprefix("x = ").rstrip("\n")
        done = sum(line.rstrip() in written for line in lines)
        model.script = [("\n", 1.0), *parts[done:]] if done else parts
        asked.append(is_idle_work)
        return generate(prompt, *arguments)

    model.generate = going_on
    editor.start({"diskCache": False, "minConfidence": 0.4}, capabilities=OUR_CLIENTS).ready("x = ‸\n")
    assert editor.texts() == ["first(a)"]
    editor.call("smol/idle")
    assert editor.notifications("smol/suggestionGrew")
    assert editor.texts() == ["first(a)\nsecond(b)"]
    for line in lines[1:]:
        editor.tab()
        assert editor.texts() == ["\n" + line.rstrip()]
        editor.call("smol/idle")
    assert asked.count(False) == 1
