"""Changes begun by typing and finished by Tab, in each editor, with the real model."""

import pytest
from editors.drivers import neovim, vscode
from editors.drivers.manual import snippet
from editors.drivers.sample import CHECKOUT
from editors.drivers.waiting import containing, saved_text, until

pytestmark = pytest.mark.real_model

NAME = "order_lines"
PROJECT = {
    "pyproject.toml": "",
    "pricing.py": "def net_total(lines):\n    return sum(lines)\n",
    "invoice.py": "import pricing\n\nprint(pricing.net_total([1]))\n",
    "report.py": "import pricing\n\nREVENUE = pricing.net_total([2])\n",
    "mail.py": "class Mailer:\n    def __init__(self, host):\n        self.host = host\n",
    "notify.py": "from mail import Mailer\n\n\ndef notify(host, port):\n    return Mailer(host)\n",
    "alert.py": "from mail import Mailer\n\nALERTS = Mailer('localhost')\n",
    "read.py": "import json\n\nHOME = 1\n",
    "digest.py": "def digest(buffer):\n    size = 1\n",
    "misspelt.py": "def area(width, height):\n    return width * heigth\n",
    "reported.js": "const numbers = [1, 2];\nconst doubled = 2;\nconsole.log(numbres);\n",
}


def write_project(folder):
    folder.mkdir(exist_ok=True)
    for name, text in PROJECT.items():
        (folder / name).write_text(text)
    (folder / "jsconfig.json").write_text('{"compilerOptions": {"checkJs": true}}')


def renamed(count):
    """The text once the parameter and this many of its three uses have the new name."""
    return CHECKOUT.replace("items", NAME, count + 1)


class InNeovim:
    def __init__(self, nvim):
        self.nvim = nvim

    def begin(self, name, line, column, gone, text):
        self.nvim.keys("<C-\\><C-N>")
        self.nvim.command(f"silent! %bwipeout! | edit {name}")
        until(self.nvim.statusline, containing(" · "))
        self.nvim.lua("vim.lsp.get_clients({ name = 'smol' })[1]:request_sync('smol/idle', vim.empty_dict(), 99000)")
        self.nvim.keys(f"{line}G0{column}li{'<Del>' * gone}{text}<Esc>")

    def report_error(self, line, column, message):
        error = {"lnum": line - 1, "col": column, "message": message}
        self.nvim.lua("vim.diagnostic.set(vim.api.nvim_create_namespace('other'), 0, { ... })", error)

    def text_of(self, name):
        return "\n".join([*self.nvim.lua("return vim.fn.getbufline(vim.fn.bufadd(...), 1, '$')", name), ""])

    def rename(self, name, text=CHECKOUT):
        self.nvim.keys("<C-\\><C-N>")
        self.nvim.command(f"silent! %bwipeout! | edit {name}.py")
        self.nvim.lua("vim.api.nvim_buf_set_lines(0, 0, -1, true, ...)", text.splitlines())
        until(self.nvim.statusline, containing(" · "))
        self.nvim.keys(f"gg0f(lciw{NAME}<Esc>")

    def text(self):
        return "\n".join([*self.nvim.lines(), ""])

    def shown(self):
        return self.nvim.edit_shown()

    def press(self, key):
        keys = {
            "Tab": "<Tab>",
            "Escape": "<Esc>",
            "undo": "u",
            "spoil and Tab": "ggO#<Tab><Esc>",
            "ask": ":Smol edit<CR>",
        }
        self.nvim.keys(keys[key])


class InVsCode:
    def __init__(self, code):
        self.code, self.project = code, code.folder / "project"

    def begin(self, name, line, column, gone, text):
        self.code.command("View: Close All Editors")
        self.code.open(name)
        self.code.wait_until_ready()
        self.code.focus_text()
        self.code.press("Control+Home", *["ArrowDown"] * (line - 1), *["ArrowRight"] * column, *["Delete"] * gone)
        self.code.type(text)

    def text_of(self, name):
        return saved_text(self.project / name)

    def rename(self, name, text=CHECKOUT):
        self.path = self.code.folder / f"project/{name}.py"
        self.code.command("View: Close All Editors")
        self.path.write_text(text)
        self.code.open(self.path.name)
        self.code.wait_until_ready()
        self.code.focus_text()
        self.code.press("Control+Home", *["ArrowRight"] * CHECKOUT.index("items"), *["Delete"] * len("items"))
        self.code.type(NAME)

    def text(self):
        return saved_text(self.path)

    def shown(self):
        return self.code.edit_shown()

    def press(self, key):
        # VS Code doesn't save by itself after an undo that overtakes a save.
        keys = {"undo": ["Control+z", "Control+s"], "spoil and Tab": ["Control+Home", "Enter", "ArrowUp", "#", "Tab"]}
        self.code.press(*(keys | {"ask": ["Alt+Shift+Backslash"]}).get(key, [key]))


@pytest.fixture(scope="module", params=["Neovim", "VS Code"])
def editor(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("edits")
    write_project(folder if request.param == "Neovim" else folder / "project")
    if request.param == "Neovim":
        neovim.neovim_program()
        with neovim.running(
            snippet("Without a plugin manager", "lua"), folder, request.getfixturevalue("with_model")
        ) as nvim:
            yield InNeovim(nvim)
    else:
        vscode.program("code-server")
        with vscode.running(folder, request.getfixturevalue("with_model"), {"editor.quickSuggestions": False}) as code:
            yield InVsCode(code)


def take_one(editor, number):
    more = f" ({3 - number} more)" * (number < 3)
    until(editor.shown, {"old": "items", "new": NAME, "hint": f"Tab to jump{more}"})
    editor.press("Tab")
    until(editor.shown, {"old": "items", "new": NAME, "hint": f"Tab to accept{more}"})
    editor.press("Tab")
    until(editor.text, renamed(number))


def press_tab_at(editor, *hints):
    for hint in hints:
        until(lambda: editor.shown().get("hint"), hint)
        editor.press("Tab")


def is_made_and_undone(editor, name, old, new, typed=("", "")):
    """`typed` is the user's own change to that file."""
    before = PROJECT[name].replace(*typed)
    until(lambda: editor.text_of(name), before.replace(old, new))
    editor.press("undo")
    return until(lambda: editor.text_of(name), before)


def test_a_rename_goes_through_two_closed_files(editor):
    editor.begin("pricing.py", 1, len("def "), len("net"), "grand")
    press_tab_at(editor, "Tab: next edit in invoice.py, line 3 (1 more)", "Tab to accept (1 more)")
    until(lambda: editor.text_of("invoice.py"), containing("pricing.grand_total([1])"))
    press_tab_at(editor, "Tab: next edit in report.py, line 3", "Tab to accept")
    assert is_made_and_undone(editor, "report.py", "net_total", "grand_total")


def test_a_parameter_is_stored_and_threaded_to_its_callers(editor):
    editor.begin("mail.py", 2, len("    def __init__(self, host"), 0, ", port")
    press_tab_at(editor, "Tab to jump (2 more)", "Tab to accept (2 more)")
    until(lambda: editor.text_of("mail.py"), containing("self.host = host\n        self.port = port\n"))
    press_tab_at(editor, "Tab: next edit in notify.py, line 5 (1 more)", "Tab to accept (1 more)")
    until(lambda: editor.shown().get("hint"), "Tab: next edit in alert.py, line 3")
    assert is_made_and_undone(editor, "notify.py", "Mailer(host)", "Mailer(host, port)")


def test_an_import_is_made_from_where_the_cursor_is(editor):
    editor.begin("read.py", 3, len("HOME = "), 1, "Path.home()")
    press_tab_at(editor, "Tab to import Path from pathlib")
    assert is_made_and_undone(editor, "read.py", "json\n", "json\nfrom pathlib import Path\n", ("1", "Path.home()"))


def test_a_misspelt_name_is_mended(editor):
    editor.begin("digest.py", 2, len("    size = "), 1, "len(bufer)")
    press_tab_at(editor, "Tab to accept")
    assert is_made_and_undone(editor, "digest.py", "bufer", "buffer", ("1", "len(bufer)"))


def test_asking_by_hand_mends_what_was_there_before(editor):
    editor.begin("misspelt.py", 2, len("    return "), 0, "")
    editor.press("ask")
    press_tab_at(editor, "Tab to accept")
    assert is_made_and_undone(editor, "misspelt.py", "heigth", "height")


def test_another_servers_error_is_mended(editor):
    """VS Code's own JavaScript server reports it."""
    editor.begin("reported.js", 2, len("const doubled = "), 1, "4")
    if isinstance(editor, InNeovim):
        until(lambda: editor.text_of("reported.js"), containing("= 4"))
        editor.report_error(3, len("console.log("), "Cannot find name 'numbres'.")
    press_tab_at(editor, "Tab to jump", "Tab to accept")
    assert is_made_and_undone(editor, "reported.js", "numbres", "numbers", ("= 2", "= 4"))


def test_tab_goes_through_the_three_uses_and_one_undo_takes_one_back(editor):
    editor.rename("through")
    for number in (1, 2, 3):
        take_one(editor, number)
    editor.press("undo")
    until(editor.text, renamed(2))
    assert editor.shown() == {}


def test_escape_dismisses_it_and_tab_is_tab_again(editor):
    editor.rename("dismissed")
    take_one(editor, 1)
    until(editor.shown, containing("old"))
    editor.press("Escape")
    until(editor.shown, {})
    editor.press("Tab")
    editor.press("Tab")
    assert editor.shown() == {} and editor.text().count(NAME) == 2


def test_typing_while_one_shows_applies_nothing_stale(editor):
    editor.rename("stale")
    until(editor.shown, containing("old"))
    editor.press("spoil and Tab")
    until(lambda: editor.text().startswith("#"), True)
    assert editor.text().partition("\n")[2] == renamed(0)


def test_an_edit_out_of_sight_has_a_hint_and_tab_goes_there(editor):
    far = CHECKOUT.replace("    if not", "\n" * 80 + "    if not")
    editor.rename("far", far)
    until(lambda: editor.shown().get("hint"), "Tab: next edit below, line 82 (2 more)")
    editor.press("Tab")
    until(editor.shown, {"old": "items", "new": NAME, "hint": "Tab to accept (2 more)"})
