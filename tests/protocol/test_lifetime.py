"""The server goes when the editor does, whatever its worker is stuck in."""

import json
import subprocess
import sys

import pytest

from support.editor import COMMAND, PATIENCE_SECONDS, patched, spawned

# Each makes one stage block for good, after saying that it has begun.
STUCK_IN = {
    "download": "from smol_lsp.models.sources.download import Repository as owner; name = '__init__'",
    "build": "from smol_lsp.models.build import builder as owner; name = 'build'",
    "prefill": "from smol_lsp.inference.runtime.kv_cache import KvCache as owner; name = 'extend'",
}
STUCK = """
import logging, threading
{}
setattr(owner, name, lambda *a, **k: (logging.getLogger("smol_lsp").warning("stuck"), threading.Event().wait()))
"""
SHARING = pytest.mark.parametrize("sharing", ["--shared-engine", "--no-shared-engine"])


@SHARING
@pytest.mark.parametrize("stage", STUCK_IN)
@pytest.mark.parametrize("how", ["end of input", "the editor's death"])
def test_it_exits_in_any_stage(stage, how, sharing, tiny_model):
    parent = subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE)
    with (
        parent,
        spawned(sharing, command=patched(STUCK.format(STUCK_IN[stage])), stderr=subprocess.PIPE) as editor,
    ):
        editor.start({} if stage == "download" else {"model": tiny_model}, processId=parent.pid).open("total = ‸")
        request = editor.start_asking(invoked=True)
        assert editor.process.stderr.readline() == b"WARNING stuck\n"
        assert editor.why()
        if how == "end of input":
            editor.hang_up()
            assert "error" in editor.reply(request)
        parent.kill() if how != "end of input" else None
        assert editor.process.wait(PATIENCE_SECONDS) == 1
        parent.kill()


@SHARING
@pytest.mark.parametrize("shuts_down", [True, False])
def test_the_exit_status_tells_whether_it_was_shut_down(shuts_down, sharing):
    with spawned(sharing) as editor:
        editor.start()
        if shuts_down:
            editor.call("shutdown")
        editor.notify("exit")
        assert editor.process.wait(PATIENCE_SECONDS) == (0 if shuts_down else 1)


@SHARING
def test_it_exits_at_the_end_of_input_though_its_replies_are_not_read(sharing):
    messages = [{"method": "initialize", "params": {"capabilities": {}}}, *[{"method": "smol/prompt"}] * 30_000]
    bodies = (json.dumps({"jsonrpc": "2.0", "id": number, **each}).encode() for number, each in enumerate(messages))
    with subprocess.Popen([*COMMAND, "--stdio", sharing], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            process.stdin.write(b"".join(b"Content-Length: %d\r\n\r\n%b" % (len(body), body) for body in bodies))
            process.stdin.close()
            assert process.wait(PATIENCE_SECONDS) == 1
        finally:
            process.kill()
