"""Reuse, chunking, drafts and cancels never change what a cold, token-by-token run gives."""

from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from smol_lsp.inference.cancel import CancelFlag, CancelledError
from smol_lsp.inference.loading.loader import load
from smol_lsp.inference.query import ModelConfig, Options
from smol_lsp.inference.runtime.device import CPU
from smol_lsp.inference.runtime.kv_cache import KvCache, common_length
from smol_lsp.inference.runtime.providers import open_session
from smol_lsp.inference.tokens.healing import Prompt
from support.speeds import FixedSpeed

STEPS = 4
FRAGMENTS = st.sampled_from(
    ["def total(values):\n", "    return", " sum(values)", " = 1\n", "x", "é北", "for v in values"]
)


class CancelAfter(CancelFlag):
    def __init__(self, checks):
        super().__init__()
        self._checks = checks

    def check(self):
        self._checks -= 1
        if self._checks < 0:
            raise CancelledError


class SetOnceArmed(CancelFlag):
    def check(self):
        super().check()
        self.set()


def open_model(name):
    return load(ModelConfig(name, "cpu", "float32", context_tokens=512)).model


def check_edits(model, longest, examples, steps):
    session = open_session(model.bundle, CPU, 1)
    cold_buffer = session.allocate(600)

    def cold(tokens):
        tokens, written = list(tokens), []
        for past, token in enumerate(tokens[:-1]):
            session.run(cold_buffer, past, [token], 0, False, None)
        for _ in range(STEPS):
            (prediction,) = session.run(cold_buffer, len(tokens) - 1, tokens[-1:], 1, False, None)
            tokens.append(prediction.token)
            probability = prediction.sharpened(model.sharpness).probability
            written.append((prediction.token, pytest.approx(probability, abs=1e-3)))
        return written

    class Edits(RuleBasedStateMachine):
        @initialize(first=st.lists(FRAGMENTS, min_size=2, max_size=longest // 6))
        def open_files(self, first):
            model.predictions.clear()
            for slot in model.kv.slots:
                slot.tokens = ()
            self.text, self.other = "".join(first), "import os\n" * (longest // 10)

        @rule(text=FRAGMENTS)
        def type(self, text):
            self.text += text
            self.ask()

        @rule(place=st.floats(0, 1), removed=st.integers(0, 9), text=FRAGMENTS)
        def edit(self, place, removed, text):
            at = int(place * len(self.text))
            self.text = self.text[:at] + text + self.text[at + removed :]

        @rule(count=st.integers(1, 9))
        def backspace(self, count):
            self.text = self.text[:-count] or "x"
            self.ask()

        @rule()
        def switch_files(self):
            self.text, self.other = self.other, self.text

        @rule(chunk=st.sampled_from([16, 24, 64]), are_drafts_free=st.booleans())
        def change_speed(self, chunk, are_drafts_free):
            model.speed = FixedSpeed([1, chunk], [0.1 if are_drafts_free else 0.1 / chunk, 0.1])

        @rule(wrong=st.lists(st.integers(32, 126), min_size=1, max_size=9), right=st.integers(0, STEPS))
        def draft(self, wrong, right):
            drafted = [token for token, _ in cold(self.prompt().tokens)][:right] + wrong
            model.predictions.clear()
            next(iter(model.generate(replace(self.prompt(), draft=tuple(drafted)), Options(), False, CancelFlag())), 0)
            model.predictions.clear()
            self.ask()

        @rule(checks=st.integers(0, 30), breaks_a_pass=st.booleans())
        def idle(self, checks, breaks_a_pass):
            with suppress(CancelledError):
                model.prefill(self.prompt().tokens, SetOnceArmed() if breaks_a_pass else CancelAfter(checks))

        @rule(length=st.integers(1, STEPS))
        def score(self, length):
            tokens, probabilities = zip(*cold(self.prompt().tokens)[:length], strict=True)
            found = model.predictions_of(self.prompt().tokens, tokens, CancelFlag())
            assert [each.sharpened(model.sharpness).probability for each in found] == list(probabilities)

        @rule(checks=st.integers(0, 6), is_idle_work=st.booleans())
        def cancel(self, checks, is_idle_work):
            with suppress(CancelledError):
                list(islice(model.generate(self.prompt(), Options(), False, CancelAfter(checks), is_idle_work), STEPS))

        @rule()
        def ask(self):
            generation = model.generate(self.prompt(), Options(max_tokens=STEPS), False, CancelFlag())
            list(generation)
            expected = cold(self.prompt().tokens)
            # Only a control token ends an answer early.
            length = next(
                (n for n, (token, _) in enumerate(expected, 1) if not model.tokenizer.spellings[token]), STEPS
            )
            assert [step[:2] for step in generation.steps[:STEPS]] == expected[:length]

        def prompt(self):
            return Prompt(tuple(model.tokenizer.encode(self.text)[:longest]))

    run_state_machine_as_test(Edits, settings=settings(max_examples=examples, stateful_step_count=steps))


@pytest.mark.parametrize("kind", ["tiny_model", "tiny_hybrid"])
def test_edits_with_a_tiny_model(kind, request):
    check_edits(open_model(request.getfixturevalue(kind)), longest=300, examples=40, steps=20)


def test_edits_with_a_hybrid_whose_passes_are_padded(tiny_hybrid, load_like_cuda):
    load_like_cuda()
    check_edits(open_model(tiny_hybrid), longest=300, examples=20, steps=20)


@pytest.mark.real_model
@pytest.mark.parametrize("name", ["granite-4.0-350m", "SmolLM2-135M-Instruct"])
def test_edits_with_a_real_model(name):
    check_edits(open_model(name), longest=24, examples=3, steps=9)


@pytest.fixture
def model(tiny_model):
    model = open_model(tiny_model)
    model.speed = FixedSpeed([1, 8], [0.1 / 8, 0.1])
    return model


def test_a_cancel_keeps_finished_prefill(model):
    tokens, kept = tuple(range(33, 170)), [0]
    for _ in range(3):
        with pytest.raises(CancelledError):
            next(iter(model.generate(Prompt(tokens), Options(), False, CancelAfter(3))))
        kept.append(model.reusable(tokens))
    assert kept == [0, 32, 64, 96]


def test_a_failed_pass_leaves_only_valid_rows_listed(model):
    slot, _ = model.kv.claim((1, 2, 3))
    model.kv.extend(slot, 0, [1, 2, 3], 1, False, None)
    with pytest.raises(Exception, match="out of data bounds"):
        model.kv.extend(slot, 2, [10**6], 1, False, None)
    assert slot.tokens == (1, 2)


def test_an_interrupt_stops_a_pass_that_has_begun(model):
    slot, _ = model.kv.claim((1, 2, 3))
    with pytest.raises(CancelledError):
        model.kv.extend(slot, 0, [1, 2, 3], 1, False, SetOnceArmed())
    assert slot.tokens == ()
    assert model.kv.extend(slot, 0, [1, 2, 3], 1, False, CancelFlag())


def test_a_superseded_generation_is_joined_where_the_typing_agrees(model, monkeypatch):
    prompt = Prompt(tuple(model.tokenizer.encode("total = ")))
    first = model.generate(prompt, Options(), False, CancelFlag())
    pieces = list(islice(first, 4))
    monkeypatch.setattr(KvCache, "extend", None)
    typed_on = Prompt((*prompt.tokens, first.steps[0][0]))
    assert list(islice(model.generate(typed_on, Options(), False, CancelFlag()), 3)) == pieces[1:]


def test_switching_between_files_keeps_each_in_a_slot(model):
    files = [(7, *[letter] * 200) for letter in b"abc"]
    for tokens in files:
        model.prefill(tokens, CancelFlag())
    assert [model.reusable(tokens) for tokens in files] == [201] * 3


def test_int8_does_not_depend_on_the_chunk(tiny_model):
    kv, tokens = load(ModelConfig(tiny_model, "cpu", "int8")).model.kv, list(range(40, 80))
    whole = kv.extend(kv.slots[0], 0, tokens, 1, True, None)[0].logits
    single = [kv.extend(kv.slots[1], past, [token], 1, True, None) for past, token in enumerate(tokens)][-1][0].logits
    assert np.abs(whole - single).max() < 0.05 * whole.std()


@pytest.mark.parametrize("differs_at", [0, 5, 23, 24, 39, 40])
def test_common_length(differs_at):
    assert common_length((*range(40),), (*range(differs_at), *[-1] * 9)) == differs_at


@pytest.mark.parametrize("most_rows", [3, 48])
def test_a_score_is_the_product_of_each_tokens_probability_in_one_plain_pass(tiny_model, most_rows):
    model = load(ModelConfig(tiny_model, "cpu", "float32")).model
    prompt, answer, expected = tuple(range(40, 80)), (), 1.0
    for rank in (0, 1, 0, 2, 0, 0, 1):
        logits = model.kv.extend(model.kv.slots[0], 0, prompt + answer, 1, True, None)[0].logits
        answer += (int(np.argsort(-logits)[rank]),)
        expected *= np.exp(logits[answer[-1]]) / np.exp(logits).sum()
    model.for_next_edits.kv.most_rows = most_rows
    # The second time, the cache holds all of it.
    for _ in range(2):
        assert model.for_next_edits.score(prompt, answer, CancelFlag()) == pytest.approx(expected, rel=1e-3, abs=0)
