"""A model is tried on sample code when it is first loaded."""

import json
import math
import shutil

import pytest
from reference.gguf_writer import write_gguf
from reference.llama_cpp import llama_url, needs_llama_cpp

from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.completion.engine import Engine
from smol_lsp.inference.loading import calibration, on_device
from smol_lsp.inference.loading.loader import load
from smol_lsp.inference.model.local import LocalModel
from smol_lsp.inference.query import ModelConfig
from smol_lsp.models.catalog import DEFAULT_MODEL
from smol_lsp.models.errors import SmolError
from support.checkpoints import BIGRAM_CONFIG, bigram_tensors, write_checkpoint
from support.engines import Vllm, serving
from support.hub import REPOSITORY, Hub
from support.scripted import query_at

SPOILT = "<|fim_middle|>"


@pytest.fixture(autouse=True)
def checked(home, monkeypatch):
    monkeypatch.delenv(calibration.SWITCH)


@pytest.fixture
def hub(tmp_path):
    with Hub(write_checkpoint(tmp_path / "served", bigram_tensors(SPOILT), **BIGRAM_CONFIG)) as running:
        yield running


def bigram(folder, **how):
    return ModelConfig(str(write_checkpoint(folder, bigram_tensors(**how), **BIGRAM_CONFIG)), "cpu", "float32")


def complete(model, marked, **options):
    return Engine(model).complete(query_at(marked, max_tokens=3, **options), CancelFlag())


def prompt_of(model, **options):
    return "".join(part.text for part in complete(model, "above‸\nbelow\n", **options).prompt)


def test_a_layout_with_a_spoilt_control_token_is_not_chosen_unless_it_is_named(tmp_path):
    sound, spoilt = load(bigram(tmp_path / "sound")), load(bigram(tmp_path / "spoilt", spoilt=SPOILT))
    assert SPOILT in prompt_of(sound.model)
    assert prompt_of(spoilt.model) == "below\n\n\nabove"
    assert SPOILT in prompt_of(spoilt.model, prompt_style="prefix-first")
    assert spoilt.calibration.losses["suffix-first"] > 2 * spoilt.calibration.losses["plain"]


@pytest.mark.parametrize(
    ("losses", "chosen"),
    [
        ({"usual": 1.04, "other": 1.0, "plain": 1.5}, "usual"),
        ({"usual": 1.06, "other": 1.0, "plain": 1.5}, "other"),
        ({"usual": 1.01, "other": 1.02, "plain": 1.0}, "plain"),
    ],
)
def test_a_tie_goes_to_the_usual_layout_but_never_against_plain(losses, chosen):
    assert calibration._chosen(losses) == chosen


def test_a_bundle_that_exists_is_tried_once_and_offline(program, hub, home):
    program.succeeds("pull", REPOSITORY, SMOL_LSP_CHECK_MODEL="0")
    assert "when the model is first loaded" in program.succeeds("models", "show", REPOSITORY)
    hub.steps.clear()
    said = "suffix-blank-lines. Loss on sample code"
    assert said in program.succeeds("doctor", "--model", REPOSITORY)
    (record,) = home.glob("models/*/calibration/*")
    written = record.stat().st_mtime_ns
    assert "so plain is used" in program.succeeds("doctor", "--model", REPOSITORY, "--prompt-style", "plain")
    assert f"Prompt on cpu, int8: {said}" in program.succeeds("models", "show", REPOSITORY)
    (shown,) = json.loads(program.succeeds("models", "show", REPOSITORY, "--json"))["prompts"]
    assert shown["layout"] == "suffix-blank-lines" and shown["losses"]["suffix-first"] > shown["losses"]["plain"]
    assert record.stat().st_mtime_ns == written and not hub.steps


@pytest.mark.parametrize(
    "damage", ["", "[]", '{"format": 2}', '{"format": 1, "where": "", "losses": {"odd": 1}, "sharpness": 9}']
)
def test_a_record_that_cannot_be_used_is_measured_again(tmp_path, home, damage):
    config = bigram(tmp_path / "model")
    first = load(config).calibration
    next(home.glob("models/*/calibration/*")).write_text(damage)
    assert load(config).calibration == first


def test_a_model_that_scores_like_noise_is_refused_each_time(tiny_model):
    for _ in range(2):
        with pytest.raises(SmolError, match=r"little better than noise.*Choose another `model`"):
            load(ModelConfig(tiny_model, "cpu"))


def test_a_gpu_that_fails_in_the_check_gives_way_to_the_cpu(tmp_path, monkeypatch):
    config, load_on_device = bigram(tmp_path / "model"), on_device.load_on_device

    def with_a_failing_gpu(_, report, avoid, make_room):
        model, refusals = load_on_device(config, report, avoid, make_room)
        if "cuda" not in avoid:
            model.device, model.kv.extend = "cuda", None
        return model, refusals

    monkeypatch.setattr(on_device, "load_on_device", with_a_failing_gpu)
    assert load(ModelConfig(config.model)).calibration.where == "cpu, float32"


def test_a_model_that_is_too_sure_meets_the_gate_and_the_bar_as_a_sound_one_does(tmp_path):
    def beliefs(scale):
        model = load(bigram(tmp_path / str(scale), scale=scale)).model
        prompt, answer = (tuple(model.tokenizer.encode(text)) for text in ("rea", "di"))
        first = complete(model, "x = (‸").pieces[0]
        return first.probability, model.for_next_edits.score(prompt, answer, CancelFlag())

    assert beliefs(1.6) == pytest.approx(beliefs(1), rel=0.15)


@needs_llama_cpp
def test_over_an_endpoint_too_the_spoilt_layout_is_not_chosen(tmp_path):
    path = write_gguf(tmp_path / "spoilt.gguf", tensors=bigram_tensors(SPOILT), **BIGRAM_CONFIG)
    with llama_url(path) as url, pytest.MonkeyPatch.context() as patch:
        # Each token that the server doesn't write costs a request, and this model writes few.
        passages = calibration._passages()[:2]
        patch.setattr(calibration, "_passages", lambda: passages)
        assert SPOILT not in prompt_of(load(ModelConfig(str(path), endpoint=url)).model)


@pytest.mark.parametrize(
    ("answer", "chance"),
    [
        ([{"a": 0.5}, {"b": 0.5}, {"c": 1}], 0.25),
        ([{"ab": 0.5}, {"c": 0.5}], 0.25),
        ([{"a": 0.5}, {"b": 0.5}, {"x": 0.6, "c": 0.2}], 0.05),
        ([{"a": 0.5}, {"b": 0.5}, {"x": 0.6, "y": 0.2}], 0.005),
        ([{"abx": 0.5}], 0.01),
    ],
)
def test_a_server_is_scored_by_the_rivals_that_it_lists(tiny_model, monkeypatch, answer, chance):
    monkeypatch.setenv(calibration.SWITCH, "0")
    with serving(Vllm) as server:
        model = load(ModelConfig(tiny_model, endpoint=server.url)).model
        server.answers = [answer]
        assert math.exp(-model.loss((10,), tuple(b"abc"), CancelFlag())) == pytest.approx(chance)


def test_a_server_that_limits_the_check_is_still_used_and_the_user_is_told(tiny_model, home):
    with serving(Vllm) as server:
        server.answers = [429]
        loaded = load(ModelConfig(tiny_model, endpoint=server.url))
    assert "layout is unchecked" in loaded.warning and not list(home.glob("models/*/calibration/*"))


@pytest.mark.real_model
def test_the_default_model_keeps_its_layout_after_a_short_check_and_is_the_reference(home, monkeypatch):
    for folder in home.glob("models/*granite*/calibration"):
        shutil.rmtree(folder)
    scored, loss = [], LocalModel.loss
    monkeypatch.setattr(LocalModel, "loss", lambda *given: scored.extend(given[1] + given[2]) or loss(*given))
    loaded = load(ModelConfig(DEFAULT_MODEL, "cpu"))
    assert (loaded.calibration.layout, loaded.model.sharpness) == ("suffix-first", 1)
    assert 0 < len(scored) < 1300
    assert calibration.best_power(loaded.model, CancelFlag()) == pytest.approx(calibration.REFERENCE_POWER, abs=0.025)
