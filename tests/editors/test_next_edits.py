"""Renaming a parameter by typing, in each editor, with the real model."""

import pytest
from editors.drivers import neovim, vscode
from editors.drivers.manual import snippet
from editors.drivers.sample import CHECKOUT
from editors.drivers.waiting import containing, saved_text, until

pytestmark = pytest.mark.real_model

NAME = "order_lines"


def renamed(count):
    """The text once the parameter and this many of its three uses have the new name."""
    return CHECKOUT.replace("items", NAME, count + 1)


class InNeovim:
    def __init__(self, nvim):
        self.nvim = nvim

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
        self.nvim.keys({"Tab": "<Tab>", "Escape": "<Esc>", "undo": "u", "spoil and Tab": "ggO#<Tab><Esc>"}[key])


class InVsCode:
    def __init__(self, code):
        self.code = code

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
        self.code.press(*keys.get(key, [key]))


@pytest.fixture(scope="module", params=["Neovim", "VS Code"])
def editor(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("edits")
    if request.param == "Neovim":
        neovim.neovim_program()
        with neovim.running(
            snippet("Without a plugin manager", "lua"), folder, request.getfixturevalue("with_model")
        ) as nvim:
            yield InNeovim(nvim)
    else:
        vscode.program("code-server")
        with vscode.running(folder, request.getfixturevalue("with_model"), {}) as code:
            yield InVsCode(code)


def take_one(editor, number):
    until(editor.shown, {"old": "items", "new": NAME, "hint": "Tab to jump"})
    editor.press("Tab")
    until(editor.shown, {"old": "items", "new": NAME, "hint": "Tab to accept"})
    editor.press("Tab")
    until(editor.text, renamed(number))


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
    until(lambda: editor.shown().get("hint"), "Tab: next edit below, line 82")
    editor.press("Tab")
    until(editor.shown, {"old": "items", "new": NAME, "hint": "Tab to accept"})
