"""What a rollback costs a hybrid model. That it changes no answer is tested with the KV cache."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest

from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.completion.engine import Engine
from smol_lsp.inference.loading.loader import load
from smol_lsp.inference.model import local
from smol_lsp.inference.query import ChangedLine, ModelConfig, PromptPart
from smol_lsp.inference.runtime import providers
from smol_lsp.inference.runtime.device import CPU, CUDA
from smol_lsp.inference.runtime.hybrid_session import HybridSession
from smol_lsp.inference.runtime.kv_cache import KvCache
from smol_lsp.inference.tokens.healing import heal
from smol_lsp.inference.tokens.landmarks import LANDMARKS
from smol_lsp.models.summary import MOST_CHECKPOINTS
from smol_lsp.server.measure.rates import model_rates
from support.scripted import query_at
from support.speeds import FixedSpeed

ABOVE = "".join(f"value_{number} = total({number})\n" for number in range(12))
LINES = ["    for value in values:", "        total = total + value", "    return total, len(values)"]


class Typist:
    def __init__(self, name, monkeypatch):
        self.model = load(ModelConfig(name, "cpu", "float32", context_tokens=640)).model
        self.model.speed = self.model.for_next_edits.speed = FixedSpeed([1, 32], [0.004, 0.1])
        self.engine, self.passes, self.states = Engine(self.model), [], set()
        carry = HybridSession.carry

        def watched(session, before, after, buffer, past, ids, *more):
            self.passes.append((past, ids))
            self.states.add(after)
            return carry(session, before, after, buffer, past, ids, *more)

        monkeypatch.setattr(HybridSession, "carry", watched)

    def ask(self, typed, pauses=False, **changes):
        """Gives the part of the prompt that it computed."""
        query = replace(query_at(f"{ABOVE}{typed}‸\nprint(total)\n", max_tokens=5), **changes)
        self.passes.clear()
        prompt = self.engine.planner.plan(query).prompt.tokens
        self.engine.complete(query, CancelFlag())
        computed = self.model.tokenizer.spell(prompt[min((past for past, _ in self.passes), default=len(prompt)) :])
        if pauses:
            self.engine.look_ahead(query, CancelFlag(), lambda _: None)
        return computed.decode()


@pytest.fixture(params=["plain", "padded"])
def typist(request, tiny_hybrid, load_like_cuda, monkeypatch):
    if request.param == "padded":
        load_like_cuda()
    return Typist(tiny_hybrid, monkeypatch)


@pytest.mark.parametrize("pauses", [False, True])
def test_a_key_or_a_backspace_computes_at_most_its_own_line(typist, pauses, monkeypatch):
    # In a long line, what was predicted at its start would be forgotten.
    monkeypatch.setattr(local, "_REMEMBERED_PREDICTIONS", 8)
    text = "\n".join(LINES)
    assert len(typist.ask("    f")) > len(ABOVE)
    # Without a pause, only the line above has a checkpoint to go back to.
    back_to = 5 if pauses else len(LINES[0]) + 6
    for end in [*range(6, len(text)), *range(len(text), back_to, -1)]:
        computed, own_line = typist.ask(text[:end], pauses), text[:end].rpartition("\n")[2]
        # Healing takes back the line end, and the token before it.
        assert len(computed) <= len(own_line) + len(" value\n"), text[:end]


@pytest.mark.parametrize(("typed", "drafted", "passes"), [("", "\nabc", 2), ("x", "abc", 1)])
def test_only_at_a_lines_start_is_a_draft_cut_off_to_leave_a_checkpoint(typist, typed, drafted, passes):
    kv, tokenizer = typist.model.kv, typist.model.tokenizer
    prompt, draft = heal(tokenizer.encode(ABOVE + typed), tokenizer).tokens, tuple(tokenizer.encode(drafted))
    slot, _ = kv.claim(prompt)
    found = kv.extend(slot, kv.rewind(slot, 0, prompt), (*prompt, *draft), 1 + len(draft), False, None)
    assert sum(past + len(ids) >= len(prompt) for past, ids in typist.passes) == passes
    assert (kv.reusable((*prompt, 90)) == len(prompt)) == (passes == 2)
    alone = [kv.extend(slot, 0, (*prompt, *draft[:count]), 1, False, None)[0] for count in range(1 + len(draft))]
    assert [each.probability for each in found] == pytest.approx([each.probability for each in alone], abs=1e-4)


def test_an_edit_further_up_replays_from_the_frames_end(typist):
    typist.ask("x = 1", pauses=True)
    frame = typist.engine.planner.plan(query_at(f"{ABOVE}x = 1‸\nprint(total)\n")).frame
    typist.ask("x = 1", before=ABOVE.replace("total(6)", "total(66)") + "x = 1")
    assert typist.passes[0][0] == len(frame.head) > 0


def test_a_changed_lines_diff_comes_and_goes_without_a_long_replay(typist):
    diff = (PromptPart("edit", "@@\n-a = 1\n+a = 2\n"), PromptPart("edit", "@@\n above\n-b = 1\n+"))
    typist.ask("b = 1")
    typist.ask("b = 2", pauses=True, changed_line=ChangedLine("b = 1", diff))
    assert typist.ask("b = 2\nc = 1").startswith("\nb = 2")


def test_each_further_next_edit_computes_only_its_own_hunk(typist):
    model, history = typist.model.for_next_edits, "@@\n-a = 1\n+a = 2\n" * 6
    encode, starts = model.tokenizer.encode, []
    for name in "bcd":
        typist.passes.clear()
        model.score(tuple(encode(f"{history}@@\n {name}\n x\n-y\n-z\n")), tuple(encode("+w\n")), CancelFlag())
        starts.append(typist.passes[0][0])
    assert starts == [0, *[len(encode(history)) - 1] * 2]


def test_the_states_of_one_window_are_bounded(typist):
    # With a state as large as a real model's, a window has two slots.
    del typist.model.kv.slots[2:]
    edits = typist.model.for_next_edits
    for turn in range(40):
        typist.ask(f"{'x = 1' * turn}\n" * (turn % 5) + "y = ", pauses=turn % 3 == 0, path=f"file_{turn % 4}.py")
        edits.score(tuple(edits.tokenizer.encode(f"@@\n-a\n@@\n {turn}\n-b\nc")), (65, 66, 67), CancelFlag())
    assert 2 * LANDMARKS < len(typist.states) <= MOST_CHECKPOINTS


def test_a_replay_that_stops_part_way_spoils_nothing_after_it(typist):
    kv, prompt = typist.model.kv, tuple(typist.model.tokenizer.encode(ABOVE + "x = 1"))

    def logits_after(tokens):
        slot, held = kv.claim(tokens)
        start = kv.rewind(slot, min(held, len(tokens) - 1), prompt)
        return kv.extend(slot, start, tokens[start:], 1, True, None)[0].logits

    fresh = logits_after((*prompt, 65))
    logits_after(prompt[:-40])
    np.testing.assert_allclose(logits_after((*prompt, 65)), fresh, atol=1e-3)


def test_the_benchmarks_decoding_is_timed_without_a_replay(typist):
    tokens = [*range(40, 90)]
    model_rates(typist.model, tokens)
    assert {len(ids) for _, ids in typist.passes} == {len(tokens), 1}


def test_a_dense_model_has_none_of_this(tiny_model):
    assert type(load(ModelConfig(tiny_model, "cpu")).model.kv) is KvCache


def test_a_device_without_the_recurrent_operator_is_passed_over(tiny_hybrid, like_cuda, monkeypatch):
    """ONNX Runtime would run that one on the CPU, and copy the state there and back in every layer."""
    real = onnxruntime.InferenceSession
    monkeypatch.setattr(providers, "require", lambda device: None)
    monkeypatch.setattr(providers, "check_provider", lambda *arguments: None)
    monkeypatch.setattr(providers, "WEBGPU", SimpleNamespace())
    on_the_cpu = lambda *arguments, **options: real(*arguments, **options | {"providers": [CPU.provider]})  # noqa: E731
    monkeypatch.setattr(onnxruntime, "InferenceSession", on_the_cpu)
    loaded = load(ModelConfig(tiny_hybrid))
    assert loaded.model.device == "cpu"
    assert [each.reason for each in loaded.passed_over if each.device == CUDA.name] == [
        "ONNX Runtime has no GatedDeltaNet here, which this model's recurrent layers need."
    ]
