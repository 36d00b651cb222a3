"""VS Code with a scripted server, which notes the settings in force."""

import json
import os
import sys
from contextlib import contextmanager

from editors.drivers import vscode
from editors.drivers.manual import REPOSITORY
from editors.drivers.waiting import until

_SERVER = rf"""#!{sys.executable}
import json, pathlib, sys
sys.path.insert(0, {str(REPOSITORY / "tests")!r})
from smol_lsp.inference.loading import loader
from smol_lsp.server.protocol.status import Status
from smol_lsp.server.settings.schema import as_json
from support.patched import run_patched
from support.scripted import ScriptedModel

def apply(status, settings, *others, plainly=Status.apply):
    draft = pathlib.Path(__file__).with_name("draft")
    draft.write_text(json.dumps(as_json(settings)))
    draft.replace(draft.with_name("settings"))
    plainly(status, settings, *others)

Status.apply = apply
loader.load = lambda *_: loader.Loaded(ScriptedModel("done"), "Scripted.")
run_patched()
"""


@contextmanager
def running(folder, *settings, **options):
    program = folder / "bin/smol-lsp"
    program.parent.mkdir()
    program.write_text(_SERVER)
    program.chmod(0o755)
    program.with_name("settings").write_text("{}")
    changes = {"PATH": f"{program.parent}{os.pathsep}{os.environ['PATH']}", "SMOL_LSP_HOME": str(folder / "home")}
    with vscode.running(folder, os.environ | changes, *settings, **options) as code:
        yield code


def wait_for_settings(code, **wanted):
    def in_force():
        settings = json.loads((code.folder / "bin/settings").read_text())
        return {name: settings.get(name) for name in wanted}

    until(in_force, wanted)


def prefixed(**settings):
    return {f"smol.{name}": value for name, value in settings.items()}
