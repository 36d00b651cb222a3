from dataclasses import replace
from itertools import groupby

import pytest
from hypothesis import given
from hypothesis import strategies as st

from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.completion.engine import Engine
from smol_lsp.inference.query import Passage, PromptPart
from smol_lsp.inference.text.layout import Surroundings, lay_out, layout_for, possible_layouts
from smol_lsp.models.bundle import Markup
from smol_lsp.server.documents.documents import Place
from smol_lsp.server.measure.ablation import without
from smol_lsp.server.settings.schema import Settings
from smol_lsp.server.workspace import Workspace
from support.scripted import ScriptedModel, query_at

FILLER = "".join(f"filler_{number} = {number}\n" for number in range(400))


def prompt_for(query):
    model = ScriptedModel("x")
    Engine(model).complete(query, CancelFlag())
    return model.prompt_text


def test_the_suffix_comes_first_and_leaves_closers_out():
    expected = "«<|fim_prefix|>»«<|fim_suffix|>»below\n«<|fim_middle|>»above\nf("
    assert prompt_for(query_at("above\nf(‸)\nbelow\n")) == prompt_for(query_at("above\nf(‸\nbelow\n")) == expected
    assert "»x)\nbelow\n«" in prompt_for(query_at("above\nf(‸x)\nbelow\n"))


def test_with_the_prefix_first_typing_and_enter_only_append():
    model = ScriptedModel("x")
    engine = Engine(model)
    for typed in ("", "f(", "f(1)\ng("):
        query = query_at(f"above = 123\n{typed}‸\nbelow\n", invoked=False, prompt_style="prefix-first")
        parts = engine.complete(query, CancelFlag()).prompt
        assert model.prompt_text.startswith("«<|fim_prefix|>»above = 123\n«<|fim_suffix|>»below\n«<|fim_middle|>»")
        assert model.prompt_text.endswith("»" + typed)
        assert "".join(part.text for part in parts) == model.prompt_text.replace("«", "").replace("»", "")


def test_only_a_barely_begun_file_is_named():
    assert prompt_for(replace(query_at("‸", language="lua"), path="a/b.lua")).endswith("»-- a/b.lua\n")
    assert "b.py" not in prompt_for(replace(query_at(FILLER[:400] + "‸"), path="b.py"))


@pytest.mark.parametrize(
    ("uri", "language", "name"),
    [
        ("untitled:Untitled-1", "go", "// main.go\n"),
        ("untitled:Untitled-1", "sh", "# main.sh\n"),
        ("untitled:tool.go", "go", "// tool.go\n"),
        ("untitled:Untitled-1", "yaml", ""),
        ("untitled:Untitled-1", "plaintext", ""),
    ],
)
def test_an_untitled_buffer_shows_the_model_its_language(uri, language, name):
    workspace = Workspace(Settings())
    document = workspace.documents.open(uri, language, "")
    assert prompt_for(workspace.query_now(Place(document, 0, 0))).rpartition("»")[2] == name


@pytest.mark.parametrize("place", ["above", "below", "related"])
def test_code_like_the_cursors_is_brought_in(place):
    alike = "socket = dial(address)\nsocket.handshake(version)\n"
    text = (alike if place == "above" else "") + FILLER + "socket = dial(address)\n‸\n" + FILLER
    before, after = (text + (alike if place == "below" else "")).split("‸")
    workspace = Workspace(Settings())
    workspace.documents.open("untitled:other", "python", alike if place == "related" else FILLER)
    document = workspace.documents.open("untitled:main", "python", before + after)
    query = workspace.query_now(Place(document, len(before), len(before)))
    assert "socket.handshake(version)" in prompt_for(query)
    with without(["similar"]):
        assert "handshake" not in prompt_for(query)
    with without(["related"]):
        assert ("handshake" in prompt_for(query)) == (place != "related")


@given(st.text(max_size=30), st.integers(0, 3000), st.integers(64, 700), st.sampled_from(["auto", "prefix-first"]))
def test_the_prompt_fits_its_budget_and_ends_at_the_cursor(unit, repeats, budget, style):
    model, text = ScriptedModel("x"), unit.replace("‸", "") * repeats
    model.context_tokens = budget
    Engine(model).complete(replace(query_at(f"{text}e‸{text}", prompt_style=style), lead_in=text[:5000]), CancelFlag())
    assert 0 < len(model.prompts[0].tokens) <= budget
    assert model.prompt_text.endswith("e")


def test_the_start_moves_only_in_large_steps_while_typing():
    model, text = ScriptedModel("x"), FILLER
    engine = Engine(model)
    for char in "".join(f"name_{number} = filler_{number}\n" for number in range(30)):
        text += char
        engine.complete(query_at(text + "‸\nend\n", invoked=False), CancelFlag())
    moves = sum(
        new.tokens[: len(old.tokens) - 8] != old.tokens[:-8]
        for old, new in zip(model.prompts, model.prompts[1:], strict=False)
    )
    assert 0 < moves <= len(model.prompts) // 30


AROUND = Surroundings("file:///a.py", "a.py", "python", [Passage("file:///b.py", "b.py", "near")], "", "later\n", 1000)
FIM = {"<|fim_prefix|>": 1, "<|fim_suffix|>": 2, "<|fim_middle|>": 3}
DEEPSEEK = {f"<\uff5cfim▁{name}\uff5c>": token for token, name in enumerate(("begin", "hole", "end"), 1)}


@pytest.mark.parametrize(
    ("controls", "style", "expected"),
    [
        (FIM, "auto", [0, 1, 2, "later\n", 3, "near\n"]),
        (FIM, "plain", [0, "near\n"]),
        (FIM, "suffix-prefix-middle", [0, 2, "later\n", 1, "near\nabove\n", 3]),
        ({"<file_sep>": 5}, "suffix-separator", [0, "later\n", 5, "near\n"]),
        ({"<file_sep>": 5}, "auto", [0, "later\n\n\nnear\n"]),
        ({}, "prefix-first", [0, "later\n\n\nnear\n"]),
        (
            FIM | {"<|repo_name|>": 4, "<|file_sep|>": 5},
            "auto",
            [0, 4, "workspace\n", 5, "b.py\nnear\n", 5, "a.py\n", 1, "above\n", 2, "later\n", 3],
        ),
        (
            FIM | {"<|repo_name|>": 4, "<|file_sep|>": 5},
            "suffix-first",
            [0, 4, "workspace\n", 5, "b.py\nnear\n", 5, "a.py\n", 1, 2, "later\n", 3],
        ),
        ({"▁<PRE>": 1, "▁<SUF>": 2, "▁<MID>": 3}, "auto", [0, 1, 2, "later\n", 3, "near\n"]),
        (DEEPSEEK, "auto", [0, 1, "near\nabove\n", 2, "later\n", 3]),
        ({"<s>": 6, "<e>": 7}, "chat", [6, "user\nContinue this text.", 7, 6, "assistant\nnear\n"]),
    ],
)
def test_the_layout_follows_the_tokenizers_markers(controls, style, expected):
    markup = Markup(controls, [0], ["<s>user\n", "<e><s>assistant\n"])
    layouts = possible_layouts(markup)
    layout = next((each for each in layouts if each.name == style != each.style), layout_for(style, layouts, markup))
    (head, interlude), joined = lay_out(layout, AROUND), []
    whole = [*head, PromptPart("prefix", "above\n"), *interlude] if interlude else head
    for is_token, run in groupby(whole, lambda part: isinstance(part, int)):
        parts = list(run)
        joined += parts if is_token else filter(None, ["".join(part.text for part in parts)])
    assert joined == expected
