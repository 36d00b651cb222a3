"""VS Code with a scripted model, for text that a real one can't be made to write."""

import os
import sys

from editors.drivers import vscode
from editors.drivers.manual import REPOSITORY
from editors.drivers.waiting import containing, until, until_after

SERVER = rf"""#!{sys.executable}
import sys
sys.path.insert(0, {str(REPOSITORY / "tests")!r})
from smol_lsp.inference.loading import loader
from smol_lsp.server.cli import main
from support.scripted import ScriptedModel
model = ScriptedModel([("\n\tif a {{\n", 1.0), ("\t\tb()", 0.1)])
loader.load = lambda *arguments: loader.Loaded(model, "Scripted.")
main()
"""


def test_a_brace_on_the_next_line_keeps_its_indentation(tmp_path):
    program = tmp_path / "bin/smol-lsp"
    program.parent.mkdir()
    program.write_text(SERVER)
    program.chmod(0o755)
    environment = {**os.environ, "PATH": f"{program.parent}{os.pathsep}{os.environ['PATH']}"}
    with vscode.running(tmp_path, environment, {"smol.multiline": "always"}) as code:
        path = tmp_path / "project/a.go"
        path.write_text("func f() {\n\tx := 0")
        code.open(path.name)
        code.wait_until_ready()
        code.page.locator(".editor-scrollable:visible").first.click()
        until_after(lambda: code.press("Control+End", "Backspace", "1"), code.ghost, containing("if a {}"))
        code.press("Tab")
        until(path.read_text, containing("if a"))
        code.press("Z")
        until(path.read_text, "func f() {\n\tx := 1\n\tif a {Z}")
