"""`endpoint`, against mocks of vLLM and Ollama and against a real llama-server, all on loopback."""

import ipaddress
import logging
import time

import httpx2
import pytest
from reference.gguf_writer import write_gguf
from reference.llama_cpp import llama_url, needs_llama_cpp

from smol_lsp.inference.cancel import CancelFlag, CancelledError
from smol_lsp.inference.completion.engine import Engine
from smol_lsp.inference.endpoint import connection, ollama_api
from smol_lsp.inference.endpoint.api import best_match
from smol_lsp.inference.loading import lifecycle
from smol_lsp.inference.loading.loader import load
from smol_lsp.inference.query import ModelConfig, Options
from smol_lsp.inference.tokens.healing import Prompt
from smol_lsp.models.errors import SmolError
from smol_lsp.models.progress import ignore_progress
from support.editor import PATIENCE_SECONDS, in_process
from support.engines import Ollama, Vllm, VllmBehindSocks, serving
from support.scripted import query_at, readable


@pytest.fixture
def mock():
    with serving(Vllm) as server:
        yield server


@pytest.fixture
def ollama():
    with serving(Ollama) as server:
        yield server


@pytest.fixture(autouse=True)
def proxy(monkeypatch):
    """Every test runs as it would in an office. This answers in the endpoint's place, and notes what it was sent."""
    with serving(Vllm) as server:
        for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
            monkeypatch.setenv(name.upper(), "" if name == "no_proxy" else server.url.removesuffix("/v1"))
        yield server


def remote(model, url, **more):
    return load(ModelConfig(model, endpoint=url, **more), ignore_progress, CancelFlag()).model


def suggest(model, marked, **options):
    return [each.text for each in Engine(model).complete(query_at(marked, **options), CancelFlag()).suggestions]


def test_our_prompt_filters_and_gate_still_apply(mock, tiny_model, monkeypatch):
    monkeypatch.setenv(connection.KEY_VARIABLE, "key-123")
    model = remote(tiny_model, mock.url)
    mock.answers = [[{"a": 0.9}, {", ": 0.9}, {"b": 0.2}, {")\n": 1}]] * 2
    assert suggest(model, "f(‸)\nlater") == ["a, b"]
    assert suggest(model, "f(‸)\nlater", min_confidence=0.5) == ["a,"]
    body, authorization = mock.requests[-1]
    assert readable(body["prompt"]) == "«<|fim_prefix|>»«<|fim_suffix|>»later«<|fim_middle|>»f("
    assert (body["model"], body["temperature"], authorization) == ("team/tiny", 0, "Bearer key-123")


@pytest.mark.parametrize(
    ("answers", "second_prompt"),
    [
        ([[{" return": 0.5}, {" 1\n": 1}]], None),
        ([[{" pass": 0.5, " return": 0.3}], [{" 1\n": 1}]], "x; return"),
        ([[{" pass": 0.5, " if": 0.3}], [{"urn": 1}, {" 1\n": 1}]], "x; ret"),
    ],
)
def test_healing_goes_as_far_as_the_api_allows(mock, tiny_model, answers, second_prompt):
    model = remote(tiny_model, mock.url)
    mock.requests, mock.answers = [], answers
    assert suggest(model, "x; ret‸") == ["urn 1"]
    prompts = [readable(body["prompt"]).rpartition("»")[2] for body, _ in mock.requests]
    assert prompts == ["x;", *filter(None, [second_prompt])]


def test_a_carriage_return_alone_makes_no_empty_piece(mock, tiny_model):
    model = remote(tiny_model, mock.url)
    mock.answers = [[{"a": 1}, {"\r": 0.5}, {"\n": 0.8}]]
    first, second, *_ = model.generate(Prompt((1,), b""), Options(), False, CancelFlag())
    assert (first.text, second.text, second.probability) == ("a", "\n", pytest.approx(0.4))


def test_a_server_that_takes_only_text_gets_no_marker_from_the_document(mock, tiny_model):
    mock.wants_text, mock.answers = True, [[{"1": 1}, {"<|fim_prefix|>2\n": 1}]]
    assert suggest(remote(tiny_model, mock.url), "'<|fim_middle|>';‸") == ["1"]
    assert mock.requests[-1][0]["prompt"] == "<|fim_prefix|><|fim_suffix|><|fim_middle|>'< |fim_middle|>';"


def test_another_models_tokenizer_is_refused(mock, tiny_model):
    mock.encode = lambda text: [1, 2, 3]
    with pytest.raises(SmolError, match="Set `model` to the model that it serves"):
        remote(tiny_model, mock.url)


@pytest.mark.parametrize(
    ("fault", "said"), [(401, "SMOL_LSP_API_KEY"), (429, "HTTP 429"), (503, "HTTP 503"), ("stall", "timed out")]
)
def test_a_failing_endpoint_is_left_alone_for_a_while(mock, tiny_model, monkeypatch, caplog, fault, said):
    caplog.set_level(logging.DEBUG, "smol_lsp")
    monkeypatch.setenv(connection.KEY_VARIABLE, "key-123")
    monkeypatch.setattr(lifecycle, "_FIRST_RETRY_SECONDS", 200)
    monkeypatch.setattr(connection, "TIMEOUT", httpx2.Timeout(2))
    with in_process() as editor:
        editor.start({"model": tiny_model, "endpoint": mock.url, "diskCache": False}).ready("x;‸")
        status = editor.wait_state("ready")
        assert status["device"] == "endpoint" and mock.url[:-3] in status["message"]
        mock.answers = [fault, [{"1\n": 1}]]
        assert editor.ask() == []
        assert said in editor.wait_state("error")["message"]
        asked = len(mock.requests)
        for char in "ab;":
            editor.type(char)
            assert editor.ask() == []
        assert len(mock.requests) == asked
        assert editor.texts(invoked=True) == ["1"]
        assert len(editor.notifications("window/showMessage")) == 1
    assert "key-123" not in caplog.text + str(editor.messages)


def test_a_silent_endpoint_does_not_hold_up_the_next_key(mock, tiny_model, monkeypatch):
    monkeypatch.setattr(connection, "TIMEOUT", None)
    with in_process() as editor:
        editor.start({"model": tiny_model, "endpoint": mock.url}).ready("x‸")
        mock.answers = ["stall", [{"10\n": 1}]]
        editor.type(";")
        assert mock.stalled.wait(PATIENCE_SECONDS)
        editor.type(";")
        assert editor.texts() == ["10"]
        assert mock.hung_up.wait(PATIENCE_SECONDS)


def test_a_dead_endpoint_is_named(mock, tiny_model):
    mock.shutdown()
    mock.server_close()
    with pytest.raises(SmolError, match=r"can't be reached .* clear `endpoint`"):
        remote(tiny_model, mock.url)


@needs_llama_cpp
def test_llama_server_gives_the_answer_that_we_compute(tmp_path):
    path = write_gguf(tmp_path / "tiny.gguf")
    answers = []
    with llama_url(path) as url:
        # Sampling from one token is greedy, and is not re-ranked.
        for settings in ({"endpoint": url}, {"precision": "float32", "device": "cpu", "temperature": 1, "topK": 1}):
            with in_process() as editor:
                editor.start({"model": str(path), "maxTokens": 8, **settings}).open("a; b; c;‸")
                answers.append(editor.texts(invoked=True)[:1])
    assert answers[0] == answers[1] != []


@needs_llama_cpp
def test_a_cancel_frees_llama_servers_slot(tmp_path):
    path = write_gguf(tmp_path / "slow.gguf", hidden_size=768, intermediate_size=3072, num_hidden_layers=6)
    with llama_url(path, "--ignore-eos", "-c", "1024") as url:
        cancel = CancelFlag()
        pieces = iter(remote(str(path), url).generate(Prompt((97, 59)), Options(max_tokens=900), False, cancel))
        next(pieces)
        assert httpx2.get(f"{url}/slots", trust_env=False).json()[0]["is_processing"]
        cancel.set()
        with pytest.raises(CancelledError):
            list(pieces)
        while (slot := httpx2.get(f"{url}/slots", trust_env=False).json()[0])["is_processing"]:
            time.sleep(0.02)
        progress = slot["next_token"][0] if isinstance(slot["next_token"], list) else slot["next_token"]
        assert progress["n_decoded"] < 900


@pytest.mark.parametrize(("written", "probability"), [("total\n+more", 0.4), ("totals\n", 0), ("tot", 0)])
def test_a_next_edit_is_scored_by_whether_the_server_writes_it(mock, tiny_model, written, probability):
    model = remote(tiny_model, mock.url)
    mock.answers = [[{"+": 0.8}, {written: 0.5}]]
    prompt, answer = (tuple(model.tokenizer.encode(text)) for text in ("-count\n", "+total\n"))
    assert model.for_next_edits.score(prompt, answer, CancelFlag()) == pytest.approx(probability)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_no_proxy_sees_what_is_sent_to_this_machine(mock, proxy, tiny_model, host):
    remote(tiny_model, mock.url.replace("127.0.0.1", host))
    assert mock.requests and proxy.targets == []


def test_another_host_is_reached_through_the_proxy_unless_the_system_bypasses_it(mock, proxy, tiny_model, monkeypatch):
    # The mock stands for another host, so that nothing is sent off this machine.
    monkeypatch.setattr(ipaddress.IPv4Address, "is_loopback", False)
    remote(tiny_model, mock.url)
    assert f"{mock.url}/completions" in proxy.targets and mock.targets == []
    monkeypatch.setattr(connection, "proxy_bypass", lambda host: host == "127.0.0.1")
    remote(tiny_model, mock.url)
    assert mock.requests


def test_a_socks_proxy_carries_the_prompts(mock, tiny_model, monkeypatch):
    monkeypatch.setattr(ipaddress.IPv4Address, "is_loopback", False)
    with serving(VllmBehindSocks) as socks:
        monkeypatch.setenv("HTTP_PROXY", f"socks5://127.0.0.1:{socks.server_port}")
        remote(tiny_model, mock.url)
        assert socks.requests and mock.targets == []
    monkeypatch.setenv("HTTP_PROXY", f"socks4://me:secret@127.0.0.1:{mock.server_port}")
    with pytest.raises(SmolError, match="take an http, https or socks5 URL") as raised:
        remote(tiny_model, mock.url)
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(
    ("model", "served", "wanted"),
    [
        ("SmolLM2-360M", ["hf/SmolLM2-360M-Instruct", "hf/SmolLM2-360M"], 1),
        ("SmolLM2-360M-Instruct", ["hf/SmolLM2-360M", "hf/SmolLM2-360M-Instruct"], 1),
        ("ibm-granite/granite-4.0-350m", ["granite4:350m-h", "granite4:3b", "granite4:350m"], 2),
        ("granite-4.0-350m", ["granite-4.0-350m-base", "/models/granite-4.0-350m-Q8_0.gguf"], 1),
        ("granite-4.0-350m", ["llama3.2:latest", "hf.co/ibm-granite/granite-4.0-350m-GGUF:Q4_K_M"], 1),
        ("Qwen2.5-Coder-1.5B", ["qwen2.5-coder:0.5b-base", "qwen2.5-coder:1.5b-base"], 1),
        ("Qwen2.5-Coder-3B", ["qwen2.5-coder:32b"], None),
        (
            "Qwen2.5-Coder-1.5B",
            ["qwen2.5-coder:1.5b", "qwen2.5-coder:1.5b-instruct", "qwen2.5-coder:1.5b-base-q8_0"],
            2,
        ),
        ("Qwen2.5-Coder-1.5B", ["Qwen2.5-Coder-1.5B-Instruct", "Qwen2.5-Coder-1.5B-Q4_K_M.gguf"], 1),
        ("Qwen/Qwen2.5-Coder-1.5B-Instruct", ["qwen2.5-coder:1.5b-base", "qwen2.5-coder:1.5b"], 1),
        ("Qwen/Qwen2.5-1.5B", ["qwen2.5-coder:1.5b-base", "qwen2.5-math:1.5b"], None),
        ("ibm-granite/granite-4.0-350m-base", ["granite-4.0-350m", "granite-4.0-350m-base"], 1),
        ("granite-4.0-350m", ["granite4:350m-base", "granite4:350m"], 1),
        ("granite-4.0-350m", ["granite4:350m-h", "ibm-granite/granite-4.0-h-350m"], None),
        ("ibm-granite/granite-4.0-h-350m", ["granite4:350m", "granite4:350m-h"], 1),
    ],
)
def test_the_served_name_is_the_one_most_like_the_models(model, served, wanted):
    assert best_match(model, served) == (None if wanted is None else served[wanted])


def test_a_setting_names_the_served_model(mock, tiny_model):
    with in_process() as editor:
        editor.start({"model": tiny_model, "endpoint": mock.url, "endpointModel": "other"}).ready("x;‸")
    assert mock.requests[-1][0]["model"] == "other"


@pytest.mark.parametrize("status", [401, 403, 404, 500])
def test_a_gateway_may_forbid_all_but_the_completions(mock, tiny_model, status):
    mock.other_routes, mock.answers = status, [[{"1\n": 1}]]
    assert suggest(remote(tiny_model, mock.url), "x;‸") == ["1"]


def test_text_after_a_separator_is_not_joined_on(mock, tiny_model):
    mock.answers = [[{"one": 1}, {"<|fim_prefix|>": 1}, {"two\n": 1}]]
    assert suggest(remote(tiny_model, mock.url), "x;‸") == ["one"]


def test_a_server_that_refuses_unknown_fields_is_not_sent_them(mock, tiny_model):
    mock.refused_fields, mock.answers = {"skip_special_tokens"}, [[{"ab": 0.1}, {"\n": 1}]]
    assert suggest(remote(tiny_model, mock.url), "x;‸", min_confidence=0.5) == []
    assert not isinstance(mock.requests[-1][0]["prompt"], str)


def test_ollama_gets_our_own_prompt_and_the_gate_applies(ollama, tiny_model):
    model = remote(tiny_model, ollama.url)
    ollama.answers = [[{"a": 0.9}, {", ": 0.9}, {"b": 0.2}, {")\n": 1}]] * 2
    assert suggest(model, "f(‸)\nlater") == ["a, b"]
    assert suggest(model, "f(‸)\nlater", min_confidence=0.5) == ["a,"]
    body = ollama.requests[-1][0]
    assert body["prompt"] == "<|fim_prefix|><|fim_suffix|>later<|fim_middle|>f("
    assert (body["model"], body["options"]["temperature"], model.caveat) == ("tiny:q8_0", 0, "")


@pytest.mark.parametrize(("seconds", "sent"), [(None, 900), (0, -1)])
def test_ollama_holds_the_model_for_as_long_as_we_would(ollama, tiny_model, seconds, sent):
    with in_process() as editor:
        editor.start({"model": tiny_model, "endpoint": ollama.url, "idleUnloadSeconds": seconds}).ready("x;‸")
    assert {body["keep_alive"] for body in (*ollama.loads, *(body for body, _ in ollama.requests))} == {sent}


def test_no_key_aborts_ollamas_reload(ollama, tiny_model, monkeypatch):
    with in_process() as editor:
        editor.start({"model": tiny_model, "endpoint": ollama.url, "diskCache": False}).ready("x;‸")
        editor.call("smol/idle")
        monkeypatch.setattr(ollama_api, "_MAY_BE_UNLOADED_SECONDS", 0)
        ollama.loads, ollama.answers = [], [[{"10\n": 1}]]
        ollama.may_load.clear()
        ollama.stalled.clear()
        editor.type(";")
        assert ollama.stalled.wait(PATIENCE_SECONDS)
        for char in "ab;":
            editor.type(char)
        assert not ollama.hung_up.wait(0.3) and len(ollama.loads) == 1
        ollama.may_load.set()
        assert editor.texts() == ["10"]


def test_ollamas_lone_model_is_used_only_if_it_is_named(ollama, tiny_model):
    ollama.names = ["llama3.2:latest"]
    with pytest.raises(SmolError, match=r"It has: llama3\.2:latest\. Pull it there, or set `endpointModel`"):
        remote(tiny_model, ollama.url)
    assert remote(tiny_model, ollama.url, endpoint_model="llama3.2").api.name == "llama3.2"


@pytest.mark.parametrize(
    ("about", "said"),
    [
        ({"model_info": {"tokenizer.ggml.eos_token_id": 128009}}, "whose tokenizer is not that of"),
        ({"model_info": None, "remote_host": "https://cloud.invalid:443"}, "pass your code on to another host"),
    ],
)
def test_a_model_that_ollama_cannot_run_for_us_is_refused(ollama, tiny_model, about, said):
    ollama.about = about
    with pytest.raises(SmolError, match=said):
        remote(tiny_model, ollama.url)
    assert ollama.requests == []


def test_an_error_in_ollamas_stream_is_a_failure(ollama, tiny_model):
    model = remote(tiny_model, ollama.url)
    ollama.answers = ["error"]
    with pytest.raises(SmolError, match="failed while answering"):
        suggest(model, "x;‸")


@pytest.mark.parametrize("kind", ["mock", "ollama"])
def test_an_endpoint_without_log_probabilities_gets_one_warning(request, tiny_model, kind):
    server = request.getfixturevalue(kind)
    # An older Ollama ignores the field, where a strict server refuses it.
    server.refused_fields, server.answers = {"logprobs"}, [[{"ab\n": 0.1}]]
    with in_process() as editor:
        editor.start({"model": tiny_model, "endpoint": server.url, "diskCache": False}).ready("x;‸")
        assert editor.texts() == ["ab"]
        (warning,) = editor.notifications("window/showMessage")
        assert "gives no log-probabilities" in warning["message"]
