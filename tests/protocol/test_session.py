"""The server as a process, seen through pytest-lsp."""

import asyncio

import pytest
import pytest_lsp
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from support.editor import COMMAND

URI = "file:///project/stats.py"
CAPABILITIES = types.ClientCapabilities(
    text_document=types.TextDocumentClientCapabilities(inline_completion=types.InlineCompletionClientCapabilities()),
    window=types.WindowClientCapabilities(work_done_progress=True),
)


@pytest.fixture
async def client():
    client = await pytest_lsp.ClientServerConfig(server_command=[*COMMAND, "--stdio"]).start()
    client.states = []
    client.feature("smol/status")(lambda params: client.states.append(params.state))
    yield client
    await client.shutdown_session()
    await client.stop()


async def start(client, text=None, **settings):
    options = {"diskCache": False, **settings}
    result = await client.initialize_session(types.InitializeParams(CAPABILITIES, initialization_options=options))
    if text is not None:
        client.text_document_did_open(types.DidOpenTextDocumentParams(types.TextDocumentItem(URI, "python", 1, text)))
    return result


def ask(client, line, character, kind=types.InlineCompletionTriggerKind.Invoked):
    params = types.InlineCompletionParams(
        types.InlineCompletionContext(kind), types.TextDocumentIdentifier(URI), types.Position(line, character)
    )
    return asyncio.ensure_future(client.text_document_inline_completion_async(params))


async def test_the_handshake_comes_before_any_model(client, home):
    capabilities = (await start(client)).capabilities
    assert capabilities.inline_completion_provider is not None
    assert capabilities.completion_provider is None
    assert capabilities.text_document_sync.change == types.TextDocumentSyncKind.Incremental
    assert set(capabilities.execute_command_provider.commands) == {"smol.reset", "smol.accepted"}
    await client.protocol.send_request_async("smol/explain")
    assert not home.exists()


async def test_progress_covers_the_build_and_the_load(client, tiny_model):
    await start(client, "total = ", model=tiny_model)
    assert await ask(client, 0, 8)
    while not any(
        isinstance(reports[-1], types.WorkDoneProgressEnd) for reports in client.progress_reports.values() if reports
    ):
        await asyncio.sleep(0.01)
    ((first, *middle, _),) = client.progress_reports.values()
    assert isinstance(first, types.WorkDoneProgressBegin)
    assert {"building", "loading"} <= {report.message.split()[0] for report in middle}
    assert list(dict.fromkeys(client.states)) == ["idle", "loading", "ready"]


async def test_a_cancelled_request_is_answered_and_the_next_works(client, tiny_model):
    await start(client, "total = ", model=tiny_model)
    params = types.InlineCompletionParams(
        types.InlineCompletionContext(types.InlineCompletionTriggerKind.Invoked),
        types.TextDocumentIdentifier(URI),
        types.Position(0, 8),
    )
    waiting = client.protocol.send_request(types.TEXT_DOCUMENT_INLINE_COMPLETION, params, msg_id="first")
    client.cancel_request(types.CancelParams("first"))
    with pytest.raises(JsonRpcException) as raised:
        await asyncio.wrap_future(waiting)
    assert raised.value.code == types.LSPErrorCodes.RequestCancelled
    assert await ask(client, 0, 8)


@pytest.mark.real_model
async def test_thirty_keys_with_the_real_model(client):
    below = "\n\ndef total(values):\n    return sum(values)\n"
    await start(client, "def mean(values):\n    \n" + below, minConfidence=0, multiline="never")
    assert "values" in (await ask(client, 1, 4))[0].insert_text
    typed, requests = "return sum(values) / len(value", []
    for count, char in enumerate(typed, 1):
        place = types.Position(1, 3 + count)
        change = types.TextDocumentContentChangePartial(types.Range(place, place), char)
        document = types.VersionedTextDocumentIdentifier(version=1 + count, uri=URI)
        client.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))
        requests.append(ask(client, 1, 4 + count, types.InlineCompletionTriggerKind.Automatic))
        await asyncio.sleep(0)
    answers = await asyncio.gather(*requests)
    assert len(answers) == 30
    for count, items in enumerate(answers, 1):
        assert all(item.range.start == types.Position(1, 4 + count) for item in items)
        assert not any(item.insert_text.startswith(typed[count - 2 : count]) for item in items if count > 2)
    assert answers[-1][0].insert_text.startswith("s")
