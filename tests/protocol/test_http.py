"""`smol-lsp serve`, as OpenAI's own client and each editor's plugin ask it."""

import asyncio
import http.client
import json
import os
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import httpx2
import openai
import psutil
import pytest
from editors.drivers.waiting import until

from smol_lsp.models import store
from smol_lsp.models.chat_template import ChatTemplate
from smol_lsp.server.cli import main
from smol_lsp.server.daemon import control
from smol_lsp.server.http_api import held_texts, routes
from smol_lsp.server.http_api.engine_client import EngineClient
from smol_lsp.server.loopback import listen, serving
from smol_lsp.server.permission import disk
from smol_lsp.server.settings.layers import SettingsLayer
from support.editor import COMMAND, PATIENCE_SECONDS
from support.scripted import evidence_text

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

TEMPLATE = (
    "{% for m in messages %}<|file_sep|>{{ m.role }}:{{ m.content | trim }}{{ eos_token }}{% endfor %}<|file_sep|>"
)
HELLO = [{"role": "user", "content": "Hello"}]


class Front:
    def __init__(self, url):
        self.url, self.port = url, urlsplit(url).port
        self.http = httpx2.Client(base_url=url, trust_env=False, timeout=PATIENCE_SECONDS)
        self.openai = openai.OpenAI(base_url=f"{url}/v1", api_key="any", max_retries=0, http_client=self.http)

    def complete(self, prompt, **more):
        return self.openai.completions.create(model="any", prompt=prompt, **more).choices[0].text

    def chat(self, messages=HELLO, **more):
        return self.openai.chat.completions.create(model="any", messages=messages, **{"temperature": 0} | more)

    def infill(self, line, **more):
        return self.http.post("/infill", json={"input_prefix": "", "prompt": line, "input_suffix": "\n"} | more)


@contextmanager
def front_here(**settings):
    """With its engine on threads of this process, where a test can swap the model."""
    listener, is_over, interval = listen(0, ""), threading.Event(), sys.getswitchinterval()

    async def serve():
        engine = EngineClient(SettingsLayer("the test", settings), False, bool)
        async with serving(routes.Api(engine, "unknown").application(), listener):
            await asyncio.to_thread(is_over.wait)
        engine.close()
        await engine.has_ended.wait()

    thread = threading.Thread(target=lambda: asyncio.run(serve()), daemon=True)
    front = Front(f"http://127.0.0.1:{listener.getsockname()[1]}")
    thread.start()
    try:
        yield front
    finally:
        is_over.set()
        thread.join(PATIENCE_SECONDS)
        sys.setswitchinterval(interval)
        assert not thread.is_alive()


@pytest.fixture
def front(model, no_time_limits, monkeypatch):
    monkeypatch.setattr(store, "chat_template", lambda _: ChatTemplate(TEMPLATE, end="<|endoftext|>"))
    model.script = "price * count\n"
    with front_here(exclude=["private/"]) as served:
        yield served


def test_a_completion_whole_and_streamed(front, model):
    assert front.http.get("/health").status_code == 503
    reply = front.openai.completions.create(model="any", prompt="total = ", suffix="\nprint(total)\n")
    assert (reply.choices[0].text, reply.choices[0].finish_reason) == ("price * count", "stop")
    assert reply.usage.total_tokens == reply.usage.prompt_tokens + reply.usage.completion_tokens > 20
    assert model.prompt_text == "«<|fim_prefix|>»«<|fim_suffix|>»print(total)\n«<|fim_middle|>»total = "
    usage = {"include_usage": True}
    *parts, last = front.openai.completions.create(model="any", prompt="cost = ", stream=True, stream_options=usage)
    assert [(each.choices[0].text, each.choices[0].finish_reason) for each in parts] == [
        ("price * count", None),
        ("", "stop"),
    ]
    assert last.usage.prompt_tokens and not last.choices
    assert [each.id for each in front.openai.models.list()] == ["granite-4.0-350m"]
    assert front.http.get("/health").json() == {"status": "ok"}


@pytest.mark.parametrize(
    "prompt",
    [
        "<|fim_prefix|>{0}<|fim_suffix|>{1}<|fim_middle|>",
        "<|repo_name|>shop\n<|file_sep|>cart.py\n<|fim_prefix|>{0}<|fim_suffix|>{1}<|fim_middle|>",
        "<fim_prefix>{0}<fim_suffix>{1}<fim_middle>",
        "<filename>cart.py\n<fim_suffix>{1}<fim_prefix>{0}<fim_middle>",
        "<PRE> {0} <SUF>{1} <MID>",
        "<\uff5cfim▁begin\uff5c>{0}<\uff5cfim▁hole\uff5c>{1}<\uff5cfim▁end\uff5c>",
        "[SUFFIX]{1}[PREFIX]{0}",
        "<|code_prefix|>{0}<|code_suffix|>{1}<|code_middle|>",
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_any_familys_markers_give_the_same_prompt(front, model, prompt, line_end):
    assert front.complete(prompt.format("x = 1\ntotal = ", "\nprint(total)\n").replace("\n", line_end))
    assert model.prompt_text == "«<|fim_prefix|>»«<|fim_suffix|>»print(total)\n«<|fim_middle|>»x = 1\ntotal = "


def test_markers_in_the_users_own_text_stay_text(front, model):
    marked = "s = '<|fim_prefix|>a<|fim_suffix|>b<|fim_middle|>"
    front.complete(marked, suffix="'\n")
    assert model.prompt_text.endswith(f"»{marked}")


def test_it_has_the_gate_the_filters_and_healing(front, model):
    model.script = [("price", 0.2), ("\n", 1)]
    assert front.complete("unsure = ") == ""
    model.script = "rice)\n"
    # The editor's closer can't be covered, so the text ends in front of it.
    assert front.complete("print(p", suffix=")\n") == "rice"
    model.script = "rice):\n"
    assert front.complete("if has(p", suffix=")\n") == "rice"
    model.script = "ues\n"
    assert front.complete("for each in val") == "ues" and model.prompts[-1].typed == b" val"


def test_a_limit_or_a_stop_string_cuts_it(front, model):
    cut = front.openai.completions.create(model="any", prompt="a = ", max_tokens=7).choices[0]
    assert (cut.text, cut.finish_reason) == ("price", "length")
    assert front.complete("b = ", stop=["<|endoftext|>", " *"]) == front.complete("c = ", stop=" *") == "price"


def test_as_llama_vim_asks(front, model):
    warm_up = front.infill("", n_predict=0, input_suffix="", samplers=[], response_fields=[""])
    assert warm_up.json()["content"] == "" and model.loads == 1 and not model.prompts
    names = ["cart.py", ".env", "private/a.py", "/work/private/b.py", "C:\\work\\private\\c.py"]
    extra = [{"filename": name, "time": [1, 2], "text": f"total = canary{at}\n"} for at, name in enumerate(names)]
    reply = front.infill("total = ", input_extra=extra, n_predict=128, stop=[], n_indent=0)
    assert '"content":"price * count"' in reply.text and reply.json()["timings/predicted_n"] > 0
    seen = model.prompt_text + evidence_text(model.evidence)
    assert [f"canary{at}" in seen for at in range(5)] == [True, False, False, False, False]
    front.infill("another_file = ")
    assert "canary" not in model.prompt_text + evidence_text(model.evidence)
    # Vim sends bytes that are not UTF-8 as they are, and JSON can hold half of a character.
    assert front.http.post("/infill", content=b'{"prompt": "caf\xe9 \\ud83d = "}').json()["content"]


def test_as_minuet_continue_and_marimo_ask(front, model):
    body = {
        "prompt": "# language: python\n# indentation: use 4 spaces for a tab\ntotal = ",
        "suffix": "",
        "stream": True,
    }
    with ThreadPoolExecutor(3) as pool:
        replies = list(pool.map(lambda _: front.http.post("/v1/completions", json=body).text, range(3)))
    assert all('"text":"price * count"' in each and each.endswith("data: [DONE]\n\n") for each in replies)
    assert model.prompt_text.endswith("»# main.py\ntotal = ")
    assert (
        '"delta":{"role":"assistant","content":"price * count"}' in front.http.post("/fim/completions", json=body).text
    )
    marked = [{"role": "user", "content": "<|fim_prefix|>cost = <|fim_suffix|><|fim_middle|>"}]
    assert front.chat(marked).choices[0].message.content == "price * count" and model.prompt_text.endswith("»cost = ")


def lines(first, last, name="value"):
    return "".join(f"{name}_{number} = compute({number}, {number * 7})\n" for number in range(first, last))


def test_a_window_that_slides_keeps_its_prompt(front, model):
    model.context_tokens = 1000
    front.complete(lines(10, 20) + "a = ", suffix="\n" + lines(20, 26))
    start = model.prompt_text.removesuffix("a = ")
    for first, last, typed in [(11, 26, "a = q"), (13, 25, "a = q\nb = "), (9, 27, "a = q\nb = z")]:
        front.complete(lines(first, 20) + typed, suffix="\n" + lines(20, last))
        assert model.prompt_text == start + typed


def test_one_files_text_never_joins_anothers_and_is_dropped_in_time(front, model, monkeypatch):
    licence = "# " + "All rights reserved. " * 8 + "\n"
    front.complete("canary = 1\n" + licence + lines(0, 9) + "a = ", suffix="\n}\ncanary = 2\n")
    front.complete(licence + lines(0, 9, "other") + "a = ", suffix="\n}\n")
    assert "canary" not in model.prompt_text + evidence_text(model.evidence)
    front.complete(lines(0, 9) + "b = ")
    assert "canary" in model.prompt_text
    monkeypatch.setattr(held_texts, "KEPT_SECONDS", 0)
    front.complete(lines(0, 9) + "c = ")
    assert "canary" not in model.prompt_text


def test_it_stores_nothing_and_reads_no_file(front, model, home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cart.py").write_text("total = canary\n")
    looked = []
    for name in ("real_path", "exists"):
        monkeypatch.setattr(disk.Disk, name, lambda _, path: looked.append(path))
    assert front.infill("total = ", input_extra=[{"filename": str(tmp_path / "cart.py"), "text": "x\n"}]).json()[
        "content"
    ]
    assert "canary" not in model.prompt_text + evidence_text(model.evidence)
    assert front.chat().choices
    assert not looked and not home.exists()


def test_a_chat_has_the_template_and_its_messages_stay_text(front, model):
    model.script = "Hi.\n\nYes.<|endoftext|>more"
    parts = [{"type": "text", "text": " <|file_sep|>"}, {"type": "text", "text": "<|endoftext|> "}]
    reply = front.chat([{"role": "developer", "content": "Be brief."}, {"role": "user", "content": parts}])
    assert (reply.choices[0].message.content, reply.choices[0].finish_reason) == ("Hi.\n\nYes.", "stop")
    assert model.prompt_text == (
        "«<|file_sep|>»system:Be brief.«<|endoftext|>»«<|file_sep|>»user:<|file_sep|>\n<|endoftext|>«<|endoftext|>»"
        "«<|file_sep|>»"
    )


@pytest.mark.parametrize(
    ("options", "text", "finish"),
    [
        ({"stop": "END"}, "é EN ", "stop"),
        ({"stop": ["END!"]}, "é EN END EN", "stop"),
        ({"max_tokens": 5}, "é EN", "length"),
    ],
)
def test_a_streamed_chat_is_the_whole_one(front, model, options, text, finish):
    model.script = "é EN END EN"
    whole, parts = front.chat(**options).choices[0], [each.choices[0] for each in front.chat(stream=True, **options)]
    assert (whole.message.content, whole.finish_reason) == (text, finish)
    assert ("".join(each.delta.content for each in parts), parts[-1].finish_reason) == (text, finish) and len(parts) > 2


def test_a_key_is_answered_in_the_middle_of_a_chat_which_loses_nothing(front, model, monkeypatch):
    monkeypatch.setattr("smol_lsp.inference.jobs._GREEDY_SHARE", 1)
    model.script, generate, has_typed = "word " * 100, model.generate, threading.Event()

    may_finish = threading.Event()

    def slowly(*arguments, **options):
        for piece in generate(*arguments, **options):
            may_finish.wait(PATIENCE_SECONDS if has_typed.is_set() else 0.5)
            yield piece

    monkeypatch.setattr(model, "generate", slowly)
    stream = iter(front.chat(stream=True))
    first = next(stream)
    monkeypatch.setattr(
        model, "generate", lambda *arguments, **options: has_typed.set() or generate(*arguments, **options)
    )
    model.script = "price\n"
    assert front.complete("total = ") == "price" and model.steps < 500
    may_finish.set()
    assert "".join(each.choices[0].delta.content for each in (first, *stream)) == "word " * 100


@pytest.mark.parametrize(
    ("path", "body"), [("/infill", {"prompt": "a = "}), ("/v1/chat/completions", {"messages": HELLO})]
)
def test_a_dropped_connection_cancels_the_work(front, model, path, body):
    model.may_step.clear()
    connection = http.client.HTTPConnection("127.0.0.1", front.port)
    connection.request("POST", path, json.dumps(body))
    assert model.started.wait(PATIENCE_SECONDS) and not model.last_cancel.is_set()
    connection.close()
    until(model.last_cancel.is_set, True)


@pytest.mark.parametrize(
    "headers",
    [{"Host": "example.invalid:{}"}, {"Host": "127.0.0.1.example.invalid:{}"}, {"Host": "127.0.0.1:1"},
     {"Origin": "http://example.invalid"}, {"Origin": "null"}, {"Origin": "http://127.0.0.1:{}"},
     {"Sec-Fetch-Site": "cross-site"}],
    ids=str,
)  # fmt: skip
def test_a_web_page_or_a_foreign_host_is_refused(front, model, headers):
    headers = {name: value.format(front.port) for name, value in headers.items()}
    for method, path in [("POST", "/infill"), ("OPTIONS", "/v1/completions"), ("GET", "/v1/models")]:
        reply = front.http.request(method, path, json={"prompt": "a = "}, headers=headers)
        assert (reply.status_code, reply.json()["error"]["type"]) == (403, "permission_error")
    assert not model.prompts
    # Node's own fetch sends this one.
    assert front.http.get(
        "/v1/models", headers={"Host": f"localhost:{front.port}", "Sec-Fetch-Mode": "cors"}
    ).is_success


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("/v1/completions", b"{", 400, "not valid JSON"),
        ("/v1/completions", b"[" * 100_000, 400, "not valid JSON"),
        ("/v1/completions", [], 400, "must be a JSON object"),
        ("/v1/completions", {}, 400, "`prompt` must be one string"),
        ("/v1/completions", {"prompt": [1, 2]}, 400, "`prompt` must be a string"),
        ("/v1/completions", {"prompt": "a", "max_tokens": "9"}, 400, "`max_tokens` must be a whole number"),
        ("/v1/completions", {"prompt": "a", "n": 3}, 400, "`n` must be 1"),
        ("/v1/completions", {"prompt": "a", "stop": ["x"] * 65, "stream": True}, 400, "`stop` takes 64"),
        ("/v1/completions", {"prompt": "a" * routes.MOST_BODY_BYTES}, 413, "limit of 4 MiB"),
        ("/infill", {"input_extra": ["text"]}, 400, "Each of `input_extra`"),
        ("/v1/chat/completions", {"messages": []}, 400, "at least one"),
        ("/v1/chat/completions", {"messages": [{"role": "tool"}]}, 400, "`role` must be"),
        (
            "/v1/chat/completions",
            {"messages": [{"role": "user", "content": [{"type": "image_url"}]}]},
            400,
            "only text",
        ),
        ("/v1/chat/completions", {"messages": HELLO, "tools": [{}]}, 400, "`tools` is not supported"),
        ("/v1/chat/completions", b'{"messages": [{"role": "user"}], "temperature": NaN}', 400, "from 0 to 2"),
        ("/v1/chat/completions", {"messages": HELLO * 200, "stream": True}, 400, "must stay under 640"),
        ("/v1/chat/completions", {"messages": HELLO * 9000}, 400, "far too long"),
        ("/v1/embeddings", {}, 404, "Use POST /v1/completions"),
        ("/v1/models", {}, 405, "Method Not Allowed"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_gets_its_cause_in_openais_shape(front, path, body, status, cause):
    reply = front.http.post(path, content=body if isinstance(body, bytes) else json.dumps(body))
    error = reply.json()["error"]
    assert (
        reply.status_code == status
        and cause in error["message"]
        and error.keys() == {"message", "type", "param", "code"}
    )
    assert front.complete("total = ") == "price * count"


def test_past_the_limit_on_requests_at_once_it_refuses_at_once(front, model, monkeypatch):
    monkeypatch.setattr(routes, "MOST_AT_ONCE", 1)
    model.may_step.clear()
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(front.complete, "a = ")
        assert model.started.wait(PATIENCE_SECONDS)
        try:
            assert front.http.get("/v1/models").status_code == 429
        finally:
            model.may_step.set()
    assert first.result() == front.complete("b = ") == "price * count"


@pytest.mark.parametrize(
    ("settings", "cause"), [({"model": "no such"}, "is not a file"), ({"enabled": False}, "`enabled`")]
)
def test_while_it_cannot_answer_it_says_why(settings, cause):
    with front_here(**settings) as front:
        with pytest.raises(openai.InternalServerError, match=cause):
            front.complete("a = ")
        assert front.http.get("/health").status_code == 503


def test_a_model_with_no_template_is_refused_in_words_and_still_completes(tiny_model):
    with front_here(model=tiny_model, device="cpu") as front:
        with pytest.raises(openai.BadRequestError, match="has no chat template"):
            front.chat()
        assert front.infill("total = ").is_success


def test_a_port_in_use_or_its_own_port_as_the_endpoint_is_named(capsys):
    with socket.create_server(("127.0.0.1", 0)) as held:
        port = str(held.getsockname()[1])
        assert (
            main(["serve", "--port", port])
            == main(["serve", "--port", port, "--endpoint", f"http://localhost:{port}"])
            == 1
        )
    said = capsys.readouterr().err
    assert f"Could not listen on port {port}" in said and "`endpoint` names the port" in said


@pytest.mark.real_model
def test_the_command_with_a_real_model_and_an_engine_that_dies():
    subprocess.run([*COMMAND, "pull", "--device", "cpu"], check=True)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with ExitStack() as stack:
        command = [*COMMAND, "serve", "--port", "0", "--device", "cpu"]
        process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        stack.callback(process.kill)
        front = Front(process.stdout.readline().strip())
        assert [each.laddr.ip for each in psutil.Process(process.pid).net_connections() if not each.raddr] == [
            "127.0.0.1"
        ]
        # A request has a time limit, and on a busy machine the second goes on from where the first stopped.
        until(lambda: front.complete("import os\n\nfor name in os.li"), lambda text: text.startswith("stdir"))

        messages = [{"role": "user", "content": "What is the capital of France? Answer in one sentence."}]
        first = front.chat(messages)
        answer = first.choices[0].message.content
        assert "Paris" in answer and first.choices[0].finish_reason == "stop"
        messages += [{"role": "assistant", "content": answer}, {"role": "user", "content": "And of Italy?"}]
        second = front.chat(messages)
        assert "Rome" in second.choices[0].message.content
        assert second.usage.prompt_tokens_details.cached_tokens >= first.usage.total_tokens - 1

        story = [{"role": "user", "content": "Tell a long story."}]
        samples = [
            front.chat(story, temperature=1.5, seed=seed, max_tokens=12).choices[0].message for seed in (1, 1, 2)
        ]
        assert samples[0] == samples[1] != samples[2]

        stream = iter(front.chat(story, stream=True))
        next(stream)
        for _, record in control.engines():
            os.kill(record["pid"], signal.SIGKILL)
        with pytest.raises(openai.APIError, match="engine ended"):
            list(stream)
        assert "Rome" in front.chat(messages).choices[0].message.content
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE_SECONDS) == 0
