"""`endpoint`, against a mock in the shape of vLLM's API and against a real llama-server, both on loopback."""

import json
import logging
import math
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import pytest
from reference.gguf_writer import write_gguf
from reference.llama_cpp import llama_url, needs_llama_cpp

from smol_lsp.inference.cancel import CancelFlag, CancelledError
from smol_lsp.inference.completion.engine import Engine
from smol_lsp.inference.endpoint import connection
from smol_lsp.inference.loading import lifecycle
from smol_lsp.inference.loading.loader import load
from smol_lsp.inference.query import ModelConfig, Options
from smol_lsp.inference.tokens.healing import Prompt
from smol_lsp.models.errors import SmolError
from smol_lsp.models.progress import ignore_progress
from support.editor import PATIENCE_SECONDS, in_process
from support.scripted import query_at, readable, tokenizer


class MockEngine(BaseHTTPRequestHandler):
    def do_GET(self):
        self.reply(200, {"data": [{"id": "other"}, {"id": "team/tiny"}]})

    def do_POST(self):
        mock, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/tokenize":
            return self.reply(200, {"tokens": mock.encode(body["prompt"])})
        mock.requests.append((body, self.headers.get("Authorization")))
        if mock.wants_text and not isinstance(body["prompt"], str):
            return self.reply(400, {"error": {"message": "prompt must be a string"}})
        answer = mock.answers.pop(0) if mock.answers and body["max_tokens"] > 1 else []
        if isinstance(answer, int):
            return self.reply(answer, {"error": {"message": f"no: {self.headers.get('Authorization')}"}})
        if answer == "stall":
            mock.stalled.set()
            self.rfile.read(1)
            return mock.hung_up.set()
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for rivals in answer:
            top = {text: math.log(share) for text, share in rivals.items()}
            text = next(iter(top))
            logprobs = {"tokens": [text], "token_logprobs": [top[text]], "top_logprobs": [top]}
            self.wfile.write(f"data: {json.dumps({'choices': [{'text': text, 'logprobs': logprobs}]})}\n\n".encode())
        self.wfile.write(b'data: {"choices": [{"text": "", "finish_reason": "stop"}]}\n\ndata: [DONE]\n\n')
        return None

    def reply(self, status, body):
        self.send_response(status)
        self.send_header("Retry-After", "200")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def mock(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), MockEngine) as server:
        server.requests, server.answers, server.wants_text, server.encode = [], [], False, tokenizer().encode
        server.stalled, server.hung_up = threading.Event(), threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def remote(model, url):
    return load(ModelConfig(model, endpoint=url), ignore_progress, CancelFlag()).model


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
        assert httpx2.get(f"{url}/slots").json()[0]["is_processing"]
        cancel.set()
        with pytest.raises(CancelledError):
            list(pieces)
        while (slot := httpx2.get(f"{url}/slots").json()[0])["is_processing"]:
            time.sleep(0.02)
        progress = slot["next_token"][0] if isinstance(slot["next_token"], list) else slot["next_token"]
        assert progress["n_decoded"] < 900


@pytest.mark.parametrize(("written", "probability"), [("total\n+more", 0.4), ("totals\n", 0), ("tot", 0)])
def test_a_next_edit_is_scored_by_whether_the_server_writes_it(mock, tiny_model, written, probability):
    model = remote(tiny_model, mock.url)
    mock.answers = [[{"+": 0.8}, {written: 0.5}]]
    prompt, answer = (tuple(model.tokenizer.encode(text)) for text in ("-count\n", "+total\n"))
    assert model.aside.score(prompt, answer, CancelFlag()) == pytest.approx(probability)
