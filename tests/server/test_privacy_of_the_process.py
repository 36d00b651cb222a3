"""The claims of docs/privacy.md about the network, the log, the disk and a model's own code."""

import json
import subprocess
from pathlib import Path

import pytest

from smol_lsp.models.store import ensure_bundle
from support.checkpoints import write_checkpoint
from support.editor import folders, patched, spawned
from support.hub import REPOSITORY, Hub

# The engine's standard error goes nowhere, so a file takes the report.
WATCHED = """
import os, socket
def audit(event, arguments):
    is_own_socket = event == "socket.connect" and arguments[0].family == socket.AF_UNIX
    is_engine = event == "subprocess.Popen" and "--as-engine" in arguments[1]
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "subprocess.Popen"):
        with open(os.environ["REPORT"], "a") as report:
            print("engine" if is_own_socket or is_engine else f"reached out: {event}", file=report)
sys.addaudithook(audit)
"""


@pytest.fixture
def report(tmp_path, monkeypatch):
    monkeypatch.setenv("REPORT", str(tmp_path / "report"))
    return tmp_path / "report"


@pytest.mark.parametrize("disk_cache", [True, False])
def test_a_session_uses_no_network_logs_no_source_and_stores_only_what_is_listed(tiny_model, home, disk_cache, report):
    ensure_bundle(tiny_model, "int8")
    with spawned("--verbose", command=patched(WATCHED), stderr=subprocess.PIPE) as editor:
        settings = {"model": tiny_model, "device": "cpu", "diskCache": disk_cache}
        editor.start(settings, workspaceFolders=folders(Path("/project"))).ready("canary = ‸")
        for char in "abc":
            editor.type(char)
            editor.ask()
            editor.call("smol/idle")
    log = editor.process.stderr.read().decode()
    assert " ms" in log and "canary" not in log
    assert set(report.read_text().splitlines()) == {"engine"}
    assert {path.name for path in home.iterdir()} == ({"models", "cache"} if disk_cache else {"models"})
    assert {path.name for path in home.glob("cache/*")} <= {"suggestions-v2"}


def test_a_models_code_is_neither_downloaded_nor_run(tmp_path, home, monkeypatch, report):
    folder = write_checkpoint(tmp_path / "served", auto_map={"AutoModel": "modeling.Model"})
    mark = tmp_path / "ran"
    (folder / "modeling.py").write_text(f"open({str(mark)!r}, 'w')")
    escape = f"{{{{ cycler.__init__.__globals__.os.mkdir({str(mark)!r}) }}}}"
    (folder / "tokenizer_config.json").write_text(json.dumps({"chat_template": escape}))
    with Hub(folder) as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        command = [*patched(WATCHED), "pull", REPOSITORY, "--device", "cpu"]
        subprocess.run(command, capture_output=True, text=True, check=True)
    assert "reached out" in report.read_text() and "get tokenizer_config.json" in hub.steps
    assert not mark.exists() and not any("modeling" in step for step in hub.steps)
