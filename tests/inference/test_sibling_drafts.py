"""A third block is drafted from the two above it, and the model checks the draft in one pass."""

from dataclasses import replace

import pytest

from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.completion.engine import Engine
from smol_lsp.inference.loading.loader import load
from smol_lsp.inference.query import ModelConfig
from smol_lsp.inference.text.sibling_draft import draft_after
from support.scripted import after_tab, query_at, tokenizer

BLOCK = (
    'def test_{0}():\n    reply = ask("{0}")\n    assert reply.kind == Kind.{1}\n    done(reply, wait_for_exit=True)'
)
TWO = "".join(BLOCK.format(name, name.upper()) + "\n\n\n" for name in ("hover", "rename"))
HEADER, _, BODY = BLOCK.format("code_lens", "CODE_LENS").partition("\n")


def test_the_draft_has_the_new_name_in_each_casing_and_follows_the_typing():
    assert draft_after(TWO + HEADER) == f"\n{BODY}"
    assert draft_after(f"{TWO}{HEADER}\n    reply = ") == BODY.removeprefix("    reply = ")


@pytest.mark.parametrize(
    "before",
    [
        TWO.partition("\n\n\n")[2] + HEADER,
        TWO.replace("done(", "stop(", 1) + HEADER,
        f"{TWO}{HEADER}\n    other",
        f"{TWO}class Other:\n    {HEADER}",
    ],
    ids=["one sibling", "siblings that differ", "the user wrote something else", "another parent"],
)
def test_there_is_no_draft_without_a_pattern(before):
    assert draft_after(before) == ""


@pytest.mark.parametrize(("probability", "lines"), [(0.7, 3), (0.05, 0)])
def test_a_draft_outweighs_the_models_doubt_but_not_its_veto(probability, lines, monkeypatch):
    # The script is written a byte at a time.
    monkeypatch.setattr(tokenizer(), "encode", lambda text: list(text.encode()))
    first, *others = BODY.lstrip().split("\n")
    script = [
        (first, probability),
        *(it for line in others for it in (("\n    ", 1), (line[4:], probability))),
        ("\n\n\nx", 1),
    ]
    result = after_tab(f"{TWO}{HEADER}\n    ‸", script, invoked=False, min_confidence=0.48)
    assert result == (f"{TWO}{HEADER}\n{BODY}‸" if lines else None)


def test_a_draft_takes_few_passes_and_changes_no_prediction(tiny_model, monkeypatch):
    model = load(ModelConfig(tiny_model, precision="float32")).model
    query, passes, extend = query_at("x = ‸", max_tokens=24), [], model.kv.extend
    prompt = Engine(model).planner.plan(query).prompt

    def tokens_written(prompt):
        model.predictions.clear()
        generation = model.generate(prompt, query.options, False, CancelFlag())
        list(generation)
        return tuple(step.token for step in generation.steps)

    plain = tokens_written(prompt)
    monkeypatch.setattr(model.kv, "extend", lambda *arguments: passes.append(1) or extend(*arguments))
    assert tokens_written(replace(prompt, draft=plain)) == plain and len(plain) > 20 and len(passes) <= 3
