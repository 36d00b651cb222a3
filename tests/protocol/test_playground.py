"""What the playground's server refuses, and how it starts and ends. The page itself is in tests/editors."""

import asyncio
import gc
import http.client
import json
import os
import shlex
import socket
import sys
import time
from contextlib import contextmanager
from urllib.parse import urlsplit

import psutil
import pytest
from websockets import CloseCode, ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from smol_lsp.inference.completion import disk_cache
from smol_lsp.server.cli import main
from smol_lsp.server.commands import playground
from smol_lsp.server.playground.documents import MOST_CHARACTERS
from support.editor import PATIENCE_SECONDS
from support.playground import in_process, interrupt, spawned

SAMPLE = {"uri": "untitled:cart.py", "languageId": "python", "version": 1, "text": "total = "}
ASKING = {"textDocument": SAMPLE, "position": {"line": 0, "character": 8}, "context": {"triggerKind": 1}}


@pytest.fixture
def url(model):
    with in_process() as served:
        yield served


def get(url, path=None, **headers):
    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.netloc)
    connection.request("GET", path or parts.path, headers=headers)
    response = connection.getresponse()
    return response.status, response.read().decode(), response.headers


def socket_of(url, **options):
    options = {"origin": f"http://{urlsplit(url).netloc}", "proxy": None} | options
    return connect(f"{url.replace('http', 'ws', 1)}lsp", **options)


def send(tab, method, params, **more):
    tab.send(json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more}))


def first(tab, wanted):
    while not wanted(message := json.loads(tab.recv(PATIENCE_SECONDS))):
        pass
    return message


def call(tab, method, params):
    send(tab, method, params, id=method)
    return first(tab, lambda message: message.get("id") == method)["result"]


@contextmanager
def started(url):
    with socket_of(url) as tab:
        call(tab, "initialize", {"processId": None, "capabilities": {"textDocument": {"inlineCompletion": {}}}})
        send(tab, "initialized", {})
        send(tab, "textDocument/didOpen", {"textDocument": SAMPLE})
        first(tab, lambda message: message.get("params", {}).get("state") == "ready")
        yield tab


def closing_of(tab):
    """A request follows, so that a socket left open fails the test at once."""
    with pytest.raises(ConnectionClosed) as closed:
        send(tab, "smol/models", {}, id="after")
        first(tab, lambda message: message.get("id") == "after")
    return closed.value.rcvd.code, closed.value.rcvd.reason


def test_the_page_is_served_with_a_policy_that_keeps_it_off_the_network(url):
    status, body, headers = get(url)
    assert status == 200 and "<textarea" in body
    assert "default-src 'self'" in headers["Content-Security-Policy"] and headers["Referrer-Policy"] == "no-referrer"
    assert get(url, Host=f"localhost:{urlsplit(url).port}")[0] == 200


@pytest.mark.parametrize("token", ["", "/x", "/{short}", "/{token}x", "/%C3%A9"])
@pytest.mark.parametrize("name", ["", "start.json", "lsp"])
def test_nothing_is_served_without_the_token(url, token, name):
    right = urlsplit(url).path.strip("/")
    path = f"{token.format(token=right, short=right[:-1])}/{name}"
    status, body, _ = get(url, path, Origin=f"http://{urlsplit(url).netloc}")
    assert (status, body) == (403, "Open the whole URL that `smol-lsp playground` printed.\n")


def test_other_programs_cookies_are_no_obstacle(url):
    assert get(url, Cookie="; ".join(f"other{number}={'x' * 4000}" for number in range(100)))[0] == 200


def test_it_keeps_to_one_port_and_says_when_it_cannot(monkeypatch, capsys):
    with socket.create_server(("127.0.0.1", 0)) as held:
        monkeypatch.setattr(playground, "USUAL_PORT", usual := held.getsockname()[1])
        with playground._usual_listener() as listener:
            assert listener.getsockname()[1] != usual and "is in use" in capsys.readouterr().err
    with playground._usual_listener() as listener:
        assert listener.getsockname()[1] == usual


def test_each_run_has_a_long_token_of_its_own(url):
    with in_process() as other:
        assert urlsplit(url).path != urlsplit(other).path and len(urlsplit(other).path) > 32


@pytest.mark.parametrize("host", ["example.invalid:{port}", "127.0.0.1.example.invalid:{port}", "127.0.0.1", ""])
def test_another_host_is_refused_even_with_the_token(url, host):
    status, body, _ = get(url, Host=host.format(port=urlsplit(url).port))
    assert status == 403 and "only at 127.0.0.1" in body


@pytest.mark.parametrize("origin", ["http://example.invalid", "http://127.0.0.1", "null", None])
def test_another_origin_gets_no_socket_and_no_file(url, origin):
    with pytest.raises(InvalidStatus, match="403"), socket_of(url, origin=origin):
        pass
    assert origin is None or get(f"{url}start.json", Origin=origin)[0] == 403


@pytest.mark.parametrize("name", ["../../pyproject.toml", "..%2Finstall.json", "../install.json", "__init__.py"])
def test_only_the_pages_own_files_are_served(url, name):
    assert get(url + name)[0] == 404


def settings(**values):
    return "workspace/didChangeConfiguration", {"settings": {"smol": values}}


FOLDER = {"uri": "file:///project", "name": "project"}
FORBIDDEN = [
    settings(endpoint="http://127.0.0.1:9"),
    settings(model="./model.gguf"),
    settings(model="someone/some-model"),
    settings(model=["granite-4.0-350m"]),
    settings(minConfidence=0, diskCache=True),
    settings(smol={"model": "./model.gguf"}),
    ("workspace/didChangeWorkspaceFolders", {"event": {"added": [FOLDER], "removed": []}}),
    ("workspace/didChangeWatchedFiles", {"changes": [{"uri": "file:///project/a.py", "type": 1}]}),
    ("textDocument/didOpen", {"textDocument": SAMPLE | {"uri": "file:///project/a.py"}}),
    ("textDocument/didOpen", {"textDocument": SAMPLE | {"languageId": "git-commit"}}),
    ("textDocument/didSave", {"textDocument": {"uri": "file:///project/config.toml"}}),
    ("textDocument/didOpen", None),
]


@pytest.mark.parametrize(("method", "params"), FORBIDDEN)
def test_a_page_that_names_a_file_a_path_or_an_endpoint_is_closed(url, model, method, params):
    with started(url) as tab:
        send(tab, method, params)
        code, reason = closing_of(tab)
    assert code == CloseCode.POLICY_VIOLATION and reason.startswith("The page") and model.loads == 1


@pytest.mark.parametrize(
    "params",
    [
        {"rootUri": FOLDER["uri"]},
        {"rootPath": "/project"},
        {"workspaceFolders": [FOLDER]},
        {"initializationOptions": {"model": "./model.gguf"}},
        {"processId": os.getpid()},
    ],
)
def test_nor_may_it_name_them_in_initialize(url, params):
    with socket_of(url) as tab:
        send(tab, "initialize", {"processId": None, "capabilities": {}} | params, id=1)
        assert closing_of(tab) == (CloseCode.POLICY_VIOLATION, "The page may name no folder, process or option.")


def test_nor_in_its_answer_when_asked_for_settings(url):
    with socket_of(url) as tab:
        call(tab, "initialize", {"processId": None, "capabilities": {"workspace": {"configuration": True}}})
        send(tab, "initialized", {})
        asked = first(tab, lambda message: message.get("method") == "workspace/configuration")
        tab.send(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": [{"model": "./model.gguf"}]}))
        assert closing_of(tab)[0] == CloseCode.POLICY_VIOLATION


@pytest.mark.parametrize(
    "frame",
    ["{", "[]", b"\xff", json.dumps({"jsonrpc": "2.0", "method": "initialized"}).ljust(8 * MOST_CHARACTERS + 1)],
    ids=["not JSON", "a list", "not text", "too long"],
)
def test_a_bad_message_ends_that_tab_alone(url, frame):
    with started(url) as tab, pytest.raises(ConnectionClosed):
        tab.send(frame)
        call(tab, "smol/models", {})
    with started(url) as tab:
        assert call(tab, "smol/models", {})


def test_a_second_tab_takes_over_the_loaded_model_and_the_first_leaves_nothing_behind(url, model):
    model.script = "price * count"
    with started(url) as old, started(url) as new:
        assert closing_of(old) == (CloseCode.NORMAL_CLOSURE, "The playground is open in another tab.")
        assert call(new, "textDocument/inlineCompletion", ASKING)[0]["insertText"] == "price * count"
        assert model.loads == 1
        gc.collect()
        tasks = [each for each in gc.get_objects() if isinstance(each, asyncio.Task) and not each.done()]
        assert sum("_watch_file" in repr(task) for task in tasks) == 1


def test_it_stores_nothing_and_its_reset_spares_the_editors_cache(url, model, home, monkeypatch):
    cleared = []
    monkeypatch.setattr(disk_cache, "clear", lambda: cleared.append(True))
    model.script = "price * count"
    with started(url) as tab:
        call(tab, "textDocument/inlineCompletion", ASKING)
        call(tab, "workspace/executeCommand", {"command": "smol.reset"})
        call(tab, "textDocument/inlineCompletion", ASKING)
    assert model.loads == 2 and not cleared and not (home / "cache").exists()


def test_the_command_listens_on_loopback_opens_the_browser_and_ends_on_ctrl_c(tmp_path, tiny_model):
    file, opened = tmp_path / "my <b>.py", tmp_path / "opened"
    file.write_bytes("\ufeffé = 1\r\n".encode("utf-16-le"))
    browser = shlex.join([sys.executable, "-c", "import sys; open(sys.argv[1], 'w').write(sys.argv[2])", str(opened)])
    with spawned(str(file), "--model", tiny_model, env=os.environ | {"BROWSER": f"{browser} %s"}) as process:
        listening = [each.laddr.ip for each in psutil.Process(process.pid).net_connections() if not each.raddr]
        assert listening == ["127.0.0.1"]
        copy = json.loads(get(f"{process.url}start.json")[1])["documents"][0]
        assert (copy["title"], copy["language"], copy["after"]) == ("my <b>.py", "python", "é = 1\n")
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (opened.exists() and (ticket := opened.read_text())):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        # Other users can see a command line.
        assert urlsplit(process.url).path.strip("/") not in ticket
        assert get(ticket)[2]["Location"] == process.url and get(ticket)[0] == 403
        # Browsers open connections ahead, and may never use them.
        with started(process.url), socket.create_connection(("127.0.0.1", urlsplit(process.url).port)):
            assert interrupt(process) == (0, "The playground is at that URL. Ctrl+C stops it.\n")


def test_a_port_in_use_is_named(capsys):
    with socket.create_server(("127.0.0.1", 0)) as held:
        port = held.getsockname()[1]
        assert main(["playground", "--no-browser", "--port", str(port)]) == 1
    assert f"Could not listen on port {port}: Address already in use" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        (".env", "KEY=1", "usually hold secrets"),
        ("long.py", "x" * (MOST_CHARACTERS + 1), "limit of 500,000 characters"),
        ("absent.py", None, "No such file"),
    ],
    ids=["secret", "long", "absent"],
)
def test_a_file_that_it_cannot_take_is_refused_with_the_cause(tmp_path, capsys, name, text, cause):
    if text:
        (tmp_path / name).write_text(text)
    # With a port in use, a file that was wrongly taken ends the command too.
    with socket.create_server(("127.0.0.1", 0)) as held:
        assert main(["playground", str(tmp_path / name), "--port", str(held.getsockname()[1])]) == 1
    assert cause in capsys.readouterr().err
