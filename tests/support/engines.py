"""Mocks of serving engines on loopback, in the shapes that their sources give."""

import json
import math
import select
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from support.scripted import tokenizer

_TRIAL = [{"x": 0.5}]


class _Engine(BaseHTTPRequestHandler):
    """An answer is an HTTP status, "stall", or a list with each token's rivals and their shares, the chosen first."""

    def do_GET(self):
        mock, length = self.server, int(self.headers.get("Content-Length", 0))
        mock.targets.append(self.path)
        body = json.loads(self.rfile.read(length)) if length else None
        route = urlsplit(self.path).path
        if route == "/api/generate" and "prompt" not in body:
            self.load(body)
        elif route in self.generating:
            mock.requests.append((body, self.headers.get("Authorization")))
            self.generate(route, body)
        elif mock.other_routes or (answer := self.describe(route, body)) is None:
            self.reply(mock.other_routes or 404, {"detail": "Not Found"})
        else:
            self.reply(200, answer)

    do_POST = do_GET

    def next_answer(self, most_tokens):
        return _TRIAL if most_tokens == 1 else self.server.answers.pop(0) if self.server.answers else []

    def stream(self, kind, lines):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write("".join(lines).encode())

    def reply(self, status, body):
        self.send_response(status)
        self.send_header("Retry-After", "200")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *arguments):
        pass


class Vllm(_Engine):
    generating = ("/v1/completions",)

    def describe(self, route, body):
        if route == "/tokenize":
            return {"tokens": self.server.encode(body["prompt"])}
        listed = [
            {"id": name, "object": "model", "owned_by": "vllm"} for name in ("other", "team/tiny-chat", "team/tiny")
        ]
        return {"object": "list", "data": listed} if route == "/v1/models" else None

    def generate(self, route, body):
        mock = self.server
        if mock.refused_fields & body.keys() or (mock.wants_text and not isinstance(body["prompt"], str)):
            return self.reply(400, {"error": {"message": "invalid request"}})
        answer = self.next_answer(body["max_tokens"])
        if isinstance(answer, int):
            return self.reply(answer, {"error": {"message": f"no: {self.headers.get('Authorization')}"}})
        if answer == "stall":
            mock.stalled.set()
            self.rfile.read(1)
            return mock.hung_up.set()
        choices = [*(self._choice(rivals, body) for rivals in answer), {"text": "", "finish_reason": "stop"}]
        events = [f"data: {json.dumps({'choices': [choice]})}\n\n" for choice in choices]
        return self.stream("text/event-stream", [*events, "data: [DONE]\n\n"])

    def _choice(self, rivals, body):
        top = {text: math.log(share) for text, share in rivals.items()}
        token = next(iter(top))
        is_skipped = token in tokenizer().markup.control_tokens and body.get("skip_special_tokens", True)
        logprobs = {"tokens": [token], "token_logprobs": [top[token]], "top_logprobs": [top]}
        return {"text": "" if is_skipped else token, "logprobs": logprobs if "logprobs" in body else None}


class VllmBehindSocks(Vllm):
    """Agrees to connect to any IPv4 address, and then answers by itself."""

    def handle(self):
        self.rfile.read(self.rfile.read(2)[1])
        self.wfile.write(b"\x05\x00")
        self.rfile.read(10)
        self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))
        super().handle()


class Ollama(_Engine):
    generating = ("/api/generate", "/v1/completions")

    def describe(self, route, body):
        names = self.server.names
        return {
            "/api/version": {"version": "0.24.0"},
            "/api/tags": {"models": [{"name": name, "model": name} for name in names]},
            "/api/show": self.server.about,
            "/v1/models": {"data": [{"id": name, "owned_by": "library"} for name in names]},
        }.get(route)

    def load(self, body):
        """As the real one does, it gives up if the client has hung up."""
        mock = self.server
        mock.loads.append(body)
        mock.stalled.set()
        while not mock.may_load.wait(0.005):
            if select.select([self.connection], [], [], 0)[0]:
                return mock.hung_up.set()
        return self.reply(200, {"response": "", "done": True, "done_reason": "load"})

    def generate(self, route, body):
        if route == "/v1/completions":
            return self.stream("text/event-stream", ['data: {"choices": [{"text": "Sure! Here is"}]}\n\n'])
        answer = self.next_answer(body["options"]["num_predict"]) if body.get("raw") else [{"Sure! Here is": 1}]
        if answer == "error":
            return self.stream("application/x-ndjson", ['{"error": "the runner has stopped"}\n'])
        events = [
            *(self._event(rivals, body) for rivals in answer),
            {"response": "", "done": True, "done_reason": "stop"},
        ]
        return self.stream("application/x-ndjson", [json.dumps(event) + "\n" for event in events])

    def _event(self, rivals, body):
        top = [{"token": text, "logprob": math.log(share)} for text, share in rivals.items()]
        event = {"model": body["model"], "response": top[0]["token"], "done": False}
        if body.get("logprobs") and "logprobs" not in self.server.refused_fields:
            event["logprobs"] = [top[0] | {"top_logprobs": top[: body.get("top_logprobs", 0)]}]
        return event


@contextmanager
def serving(engine):
    with ThreadingHTTPServer(("127.0.0.1", 0), engine) as server:
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        server.targets, server.requests, server.answers = [], [], []
        server.stalled, server.hung_up = threading.Event(), threading.Event()
        server.loads, server.may_load = [], threading.Event()
        server.may_load.set()
        # How it differs from the usual.
        server.wants_text, server.refused_fields, server.other_routes = False, set(), None
        server.encode = tokenizer().encode
        server.names = ["llama3.2:latest", "tiny:q8_0"]
        end = tokenizer().markup.control_tokens["<|endoftext|>"]
        server.about = {"model_info": {"tokenizer.ggml.eos_token_id": end}}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
