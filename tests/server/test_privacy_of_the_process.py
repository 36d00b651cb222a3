"""The claims of docs/privacy.md about the network, the log, the disk and a model's own code."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from smol_lsp.models.store import ensure_bundle
from support.checkpoints import write_checkpoint
from support.editor import folders, spawned
from support.hub import REPOSITORY, Hub

WATCHED = """
import sys
def audit(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "subprocess.Popen"):
        print("reached out:", event, file=sys.stderr)
sys.addaudithook(audit)
from smol_lsp.server.cli import main
sys.exit(main())
"""


@pytest.mark.parametrize("disk_cache", [True, False])
def test_a_session_uses_no_network_logs_no_source_and_stores_only_what_is_listed(tiny_model, home, disk_cache):
    ensure_bundle(tiny_model, "int8")
    with spawned("--verbose", command=[sys.executable, "-c", WATCHED], stderr=subprocess.PIPE) as editor:
        settings = {"model": tiny_model, "device": "cpu", "diskCache": disk_cache}
        editor.start(settings, workspaceFolders=folders(Path("/project"))).ready("canary = ‸")
        for char in "abc":
            editor.type(char)
            editor.ask()
            editor.call("smol/idle")
    log = editor.process.stderr.read().decode()
    assert " ms" in log and "canary" not in log and "reached out" not in log
    assert {path.name for path in home.iterdir()} == ({"models", "cache"} if disk_cache else {"models"})
    assert {path.name for path in home.glob("cache/*")} <= {"suggestions-v2"}


def test_a_models_code_is_neither_downloaded_nor_run(tmp_path, home, monkeypatch):
    folder = write_checkpoint(tmp_path / "served", auto_map={"AutoModel": "modeling.Model"})
    mark = tmp_path / "ran"
    (folder / "modeling.py").write_text(f"open({str(mark)!r}, 'w')")
    escape = f"{{{{ cycler.__init__.__globals__.os.mkdir({str(mark)!r}) }}}}"
    (folder / "tokenizer_config.json").write_text(json.dumps({"chat_template": escape}))
    with Hub(folder) as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        command = [sys.executable, "-c", WATCHED, "pull", REPOSITORY, "--device", "cpu"]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "reached out" in done.stderr and "get tokenizer_config.json" in hub.steps
    assert not mark.exists() and not any("modeling" in step for step in hub.steps)
