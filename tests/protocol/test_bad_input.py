"""Whatever a client sends, each request gets a reply and the server goes on."""

import json
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from smol_lsp.server.documents import documents
from smol_lsp.server.protocol import wire
from support.editor import in_process, patched, spawned

PARSE, INVALID, NO_METHOD, PARAMS, NOT_INITIALIZED = -32700, -32600, -32601, -32602, -32002


@pytest.fixture
def working(editor, model):
    model.script = "10\n"
    return editor.start({"diskCache": False}).ready("total = ‸")


@pytest.mark.parametrize(
    ("body", "reply_id", "code"),
    [
        (b"{nonsense", None, PARSE),
        (b'{"jsonrpc": "2.0", "id": 71, "method": ', 71, PARSE),
        (b"[" * 100_000, None, PARSE),
        (b"", None, PARSE),
        (b"[1, 2]", None, INVALID),
        (b'{"jsonrpc": "2.0", "id": {}, "method": "shutdown"}', None, INVALID),
        (b'{"jsonrpc": "2.0", "id": 71}', 71, INVALID),
        (b'{"id": 71, "method": "shutdown"}', 71, INVALID),
        (b'{"jsonrpc": "2.0", "id": 71, "method": "initialize", "params": {"capabilities": {}}}', 71, INVALID),
        (b'{"jsonrpc": "2.0", "id": 71, "method": "initialized", "params": {}}', 71, INVALID),
        (b'{"jsonrpc": "2.0", "id": "a", "method": "no/such"}', "a", NO_METHOD),
        (b'{"jsonrpc": "2.0", "id": 71, "method": "textDocument/inlineCompletion"}', 71, PARAMS),
        (b'{"jsonrpc": "2.0", "id": 71, "method": "textDocument/inlineCompletion", "params": {"a": 1}}', 71, PARAMS),
        (b'{"jsonrpc": "2.0", "id": 71, "method": "workspace/executeCommand", "params": {"command": "x"}}', 71, PARAMS),
    ],
    ids=lambda value: str(value)[:60],
)
def test_a_bad_message_gets_an_error_and_no_pop_up(working, body, reply_id, code):
    working.send_body(body)
    assert working.reply(reply_id)["error"]["code"] == code
    assert working.texts() == ["10"]
    assert working.notifications("window/showMessage") == []


def test_bad_notifications_and_stray_bytes_are_passed_over(working):
    working.send_bytes(b"noise\r\n\r\nX-Header: 1\r\n")
    for method in ("$/cancelRequest", "textDocument/didOpen", "no/such", "textDocument/didChange"):
        working.notify(method, {"id": None})
        working.notify(method)
    working.send_body(b'{"jsonrpc": "2.0", "id": 99, "result": 1}')
    assert working.texts() == ["10"]


def test_requests_before_initialize_and_after_shutdown_are_refused(editor):
    assert editor.reply(editor.request("smol/explain"))["error"]["code"] == NOT_INITIALIZED
    assert editor.start().call("shutdown") is None
    assert editor.reply(editor.request("smol/explain"))["error"]["code"] == INVALID


def test_positions_out_of_range_mean_the_nearest_end(working):
    for position in ({"line": 0, "character": 999}, {"line": 99, "character": 0}):
        assert working.ask(position=position)[0]["range"]["start"] == {"line": 0, "character": 8}
    assert working.reply(working.start_asking(position={"line": -1, "character": 0}))["error"]["code"] == PARAMS


def test_an_unopened_document_is_not_read_from_disk(working, model, tmp_path):
    (tmp_path / "a.py").write_text("total = ")
    working.uri = (tmp_path / "a.py").as_uri()
    working.type("x")
    assert (working.ask(invoked=True), working.why(), model.prompts) == ([], "unsynced", [])


@pytest.mark.parametrize("fault", ["invalid edit", "huge message", "huge document"])
def test_a_document_that_was_lost_gets_no_answers_until_it_is_sent_again(working, monkeypatch, fault):
    monkeypatch.setattr(wire, "MOST_MESSAGE_BYTES", 20_000)
    monkeypatch.setattr(documents, "MOST_DOCUMENT_UNITS", 1000)
    for _ in range(2):
        if fault == "invalid edit":
            working.notify("textDocument/didChange", {"textDocument": {"uri": working.uri}, "contentChanges": 5})
        else:
            working.type("x" * (30_000 if fault == "huge message" else 2000))
    assert (working.ask(), working.why()) == ([], "unsynced")
    assert len(working.notifications("window/showMessage")) <= 1
    working.open("total = ‸")
    assert working.texts() == ["10"]


def test_bytes_that_are_not_utf8_keep_their_width(editor, model):
    model.script = "10\n"
    editor.start(encoding="utf-8")
    document = {"uri": "file:///a.py", "languageId": "python", "version": 1, "text": "café = x"}
    message = {"jsonrpc": "2.0", "method": "textDocument/didOpen", "params": {"textDocument": document}}
    editor.send_body(json.dumps(message, ensure_ascii=False).encode("latin-1"))
    editor.uri = document["uri"]
    editor.ask(invoked=True, position={"line": 0, "character": 6})
    assert model.prompt_text.endswith("caf? =")


def test_messages_leave_nothing_behind(working):
    for _ in range(20):
        working.tab()
        working.type(" + ")
    working.why()
    assert len(working.server.protocol._request_futures) <= 1


TEXT = st.text(st.sampled_from("a \t\n\r\f\v\x1c\x85\u2028\u2029é北🧭\0\ufeff\ud83d") | st.characters(), max_size=12)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
def test_the_servers_text_always_equals_the_editors(encoding):
    with in_process() as editor:
        editor.start({"enabled": False}, encoding)

        @settings(max_examples=60)
        @given(TEXT, st.lists(st.tuples(st.floats(0, 1), st.floats(0, 1), TEXT), max_size=12))
        def check(text, edits):
            editor.open(text.replace("‸", ""))
            for *shares, inserted in edits:
                places = [i for i in range(len(editor.text) + 1) if editor.text[max(i - 1, 0) : i + 1] != "\r\n"]
                editor.edit(*sorted(places[round(share * (len(places) - 1))] for share in shares), inserted)
            editor.why()
            buffer = editor.server.documents.get(editor.uri).buffer
            assert buffer.text(0, len(buffer), "surrogatepass") == editor.text

        check()


@pytest.mark.parametrize("is_shared", [True, False])
def test_native_output_never_reaches_the_protocol(tiny_model, is_shared):
    noisy = patched(
        "import os; from smol_lsp.inference.loading import lifecycle as l;"
        "l.return_free_memory = lambda: (os.write(1, b'native noise'), print('python noise', flush=True))"
    )
    sharing = "--shared-engine" if is_shared else "--no-shared-engine"
    with spawned("--verbose", sharing, command=noisy, stderr=subprocess.PIPE) as editor:
        editor.start({"model": tiny_model}).open("canary_total = ‸")
        assert editor.ask(invoked=True)
        editor.notify("textDocument/didChange", {"contentChanges": [{"text": ["canary"]}]})
        editor.why()
    log = editor.process.stderr.read()
    assert (b"native noise" in log and b"python noise" in log) != is_shared
    assert b"invalid params" in log and b"canary" not in log


def test_a_client_that_skips_initialized_still_gets_replies(editor, model):
    model.script = "10\n"
    editor.call("initialize", {"capabilities": {}})
    editor.open("total = ‸")
    assert editor.texts(invoked=True) == ["10"]


def test_capabilities_may_name_values_that_are_newer_than_the_server(editor, model):
    model.script = "10\n"
    newer = {
        "general": {"positionEncodings": ["utf-7", "utf-16"]},
        "workspace": {"symbol": {"symbolKind": {"valueSet": [1, 999]}}, "workspaceEdit": {"failureHandling": "retry"}},
        "textDocument": {"inlineCompletion": {}, "hover": {"contentFormat": ["html"]}},
    }
    assert editor.start(capabilities=newer, trace="compact").ready("total = ‸").texts() == ["10"]
