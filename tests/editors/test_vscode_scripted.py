"""VS Code with a scripted model, for what a real one can't be made to write or do."""

import os
import signal
import sys

import psutil
import pytest
from editors.drivers import vscode
from editors.drivers.manual import REPOSITORY
from editors.drivers.waiting import containing, until

from smol_lsp.models.catalog import DEFAULT_MODEL

SERVER = rf"""#!{sys.executable}
import json, os, pathlib, sys
sys.path.insert(0, {str(REPOSITORY / "tests")!r})
from smol_lsp.inference.loading import loader
from smol_lsp.models.sources.locate import locate
from support.patched import run_patched
from support.scripted import ScriptedModel

here = pathlib.Path(__file__).parent
if "--stdio" in sys.argv:
    (here / "pid").write_text(str(os.getpid()))
if (here / "crash").exists():
    sys.exit(1)

class Model(ScriptedModel):
    def generate(self, *arguments, **options):
        self.prompts.append(arguments[0])
        typed = self.prompt_text.rpartition("const sum = ")[2]
        lines = [line for line in ("order.items.reduce(add)\n", "order.total * rate\n") if line.startswith(typed)]
        self.script = lines[0].removeprefix(typed) if lines else ""
        if self.prompt_text.endswith("x := 1"):
            self.script = [("\n\tif a {{\n", 1.0), ("\t\tb()", 0.1)]
        return super().generate(*arguments, **options)

def load(config, *_):
    locate(config.model)
    return loader.Loaded(Model(), "Scripted.")

loader.load = load
run_patched()
"""


@pytest.fixture(scope="module")
def shared_editor(tmp_path_factory):
    folder = tmp_path_factory.mktemp("code")
    program = folder / "bin/smol-lsp"
    program.parent.mkdir()
    program.write_text(SERVER)
    program.chmod(0o755)
    changes = {"PATH": f"{program.parent}{os.pathsep}{os.environ['PATH']}", "SMOL_LSP_HOME": str(folder / "home")}
    # A test opens the pop-up there itself, so that it never races with the ghost text.
    settings = {"smol.multiline": "always", "[typescript]": {"editor.quickSuggestions": {"other": "off"}}}
    with vscode.running(folder, os.environ | changes, settings) as code:
        yield code


@pytest.fixture
def code(shared_editor):
    shared_editor.press("Escape")
    shared_editor.open("totals.py")
    shared_editor.wait_until_ready()
    shared_editor.clear_notifications()
    return shared_editor


def opened(code, name, text):
    path = code.folder / "project" / name
    path.write_text(text)
    code.open(name)
    code.focus_text()
    return path


def wait_for_typescript(code):
    """It fills the pop-up, and has started once it underlines the unfinished line."""
    code.page.locator(".editor-instance .squiggly-error").first.wait_for(state="attached")


def server_id(code):
    return int((code.folder / "bin/pid").read_text() or 0)


def test_a_brace_on_the_next_line_keeps_its_indentation(code):
    path = opened(code, "a.go", "func f() {\n\tx := 0")
    code.press("Control+End", "Backspace", "1")
    until(code.ghost, containing("if a {}"))
    code.press("Tab")
    until(path.read_text, containing("if a"))
    code.press("Z")
    until(path.read_text, "func f() {\n\tx := 1\n\tif a {Z}")


@pytest.mark.parametrize(("row", "ghost"), [("items", "items.reduce(add)"), ("name", ""), ("total", "total * rate")])
def test_ghost_text_never_contradicts_the_selected_row(code, row, ghost):
    above = "const order = { items: [1], name: 'a', total: 2 };\nconst sum = "
    path = opened(code, f"{row}.js", above + "order.")
    wait_for_typescript(code)
    code.press("Control+End", "Backspace", ".")
    until(code.selected_row, "items")
    until(code.ghost, "items.reduce(add)")
    code.press(*["ArrowDown"] * ["items", "name", "total"].index(row))
    until(code.selected_row, row)
    until(code.ghost, ghost, limit=10)
    code.press("Tab")
    until(path.read_text, f"{above}order.{ghost or row}")


def test_where_the_pop_up_opens_over_a_name_one_tab_takes_the_row_and_the_rest(code):
    above = "const orchard = 1, order = { items: [1] };\nconst sum = "
    path = opened(code, "name.ts", above + "or")
    wait_for_typescript(code)
    code.press("Control+End", "Backspace", "Backspace", "o", "r")
    until(code.ghost, "der.items.reduce(add)")
    code.press("Control+Space")
    # The row that the ghost text starts with is selected, though it is not the first.
    until(lambda: (code.selected_row(), code.ghost()), ("order", "der.items.reduce(add)"))
    code.press("Tab")
    until(path.read_text, above + "order.items.reduce(add)")


def test_with_a_hung_server_the_menu_opens_and_restarts_it(code):
    hung = server_id(code)
    os.kill(hung, signal.SIGSTOP)
    code.open_menu()
    until(code.menu_text, containing("Restart the server", "The server is not answering"))
    until(code.status, "smol: not answering")
    code.choose("Restart the server")
    code.wait_until_ready()
    until(lambda: psutil.pid_exists(hung), False)


def test_a_hang_is_noticed_while_typing_and_so_is_its_end(code):
    os.kill(server_id(code), signal.SIGSTOP)
    code.type_last_line()
    until(code.status, "smol: not answering")
    until(code.notifications, containing("not answering"))
    os.kill(server_id(code), signal.SIGCONT)
    code.wait_until_ready()


def test_a_bad_model_has_a_button_each_time_and_is_never_shown_as_running(code):
    code.page.evaluate(
        """id => { window.shown = []; const item = document.getElementById(id);
        new MutationObserver(() => shown.push(item.textContent))
          .observe(item, { subtree: true, childList: true, characterData: true }); }""",
        vscode.STATUS_ID,
    )
    for _ in range(2):
        code.menu("Pick a model")
        code.choose("Another model…")
        code.page.get_by_text("a folder or a GGUF file (Press").wait_for()
        code.type("absent\n")
        until(code.notifications, containing("'absent' is not a file"))
        until(code.status, "smol: error")
        assert code.notifications().count("'absent'") == 1
        code.clear_notifications()
        code.focus_text()
        code.press("Alt+Backslash")
        code.click("Pick a Model")
        code.choose(DEFAULT_MODEL)
        code.wait_until_ready()
    shown = code.page.evaluate("shown")
    assert shown and not any("absent" in text for text in shown)


def test_a_broken_settings_file_can_be_opened(code):
    path = code.folder / "home/config.toml"
    path.parent.mkdir(exist_ok=True)
    path.write_text("enabled = True")
    code.click("Open the File")
    until(lambda: code.text_of(".tab.active"), containing("config.toml"))
    # The editor takes the focus only once it shows, which would close the next test's menu.
    until(lambda: code.text_of(".view-lines:visible"), containing("enabled"))
    code.focus_text()
    path.unlink()


def test_with_the_server_down_models_are_listed_and_off_is_not_red(code):
    (code.folder / "bin/crash").touch()
    os.kill(server_id(code), signal.SIGKILL)
    until(code.notifications, "smol-lsp: The server stopped.")
    code.menu("Pick a model")
    until(code.menu_text, containing(DEFAULT_MODEL))
    code.press("Escape")
    code.menu("Turn suggestions off")
    until(code.status, "smol: off")
    code.focus_text()
    code.press("Alt+Backslash")
    code.click("Turn On")
    until(code.status, "smol: error")
    (code.folder / "bin/crash").unlink()
    code.click("Restart the Server")
    code.wait_until_ready()


def test_the_status_says_so_in_a_secret_file(code):
    opened(code, ".env", "KEY=")
    until(code.status, "smol: off in this file")


def test_the_log_is_no_language_to_turn_off(code):
    code.menu("Show the log")
    code.page.locator(".output-view .editor-scrollable").click()
    code.open_menu()
    until(code.menu_text, lambda text: "Show the log" in text and " off for " not in text, limit=10)
