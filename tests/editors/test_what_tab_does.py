"""In each editor, Tab does what the screen says. The model is scripted."""

import json
import os
import random
import sys
import time
from itertools import count

import pytest
from editors.drivers import neovim, vscode
from editors.drivers.manual import REPOSITORY, snippet
from editors.drivers.sample import CHECKOUT
from editors.drivers.waiting import containing, until

SERVER = rf"""#!{sys.executable}
import json, pathlib, sys
sys.path.insert(0, {str(REPOSITORY / "tests")!r})
from smol_lsp.inference.loading import loader
from support.patched import run_patched
from support.scripted import ScriptedModel

class Model(ScriptedModel):
    def generate(self, prompt, *arguments, **options):
        self.prompts.append(prompt)
        start, pieces = json.loads(pathlib.Path(__file__).with_name("script").read_text())
        _, found, typed = self.prompt_text.rpartition(start)
        self.script = []
        for text, chance in pieces if found and "".join(text for text, _ in pieces).startswith(typed) else ():
            self.script.append((text[len(typed) :], 1.0 if typed else chance))
            typed = typed[len(text) :]
        return super().generate(prompt, *arguments, **options)

loader.load = lambda *_: loader.Loaded(Model(), "Scripted.")
run_patched()
"""
NAME = "order_lines"
NUMBERS = count()
THEMES = ["Dark Modern", "Light Modern", "Default High Contrast", "Default High Contrast Light"]
_TEXT_SHOWN = """() => [...document.querySelectorAll(".editor-instance .lines-content > .view-lines > .view-line")]
  .sort((one, other) => one.offsetTop - other.offsetTop)
  .map((line) => [...line.querySelectorAll(":scope > span > :not([class*=ghost])")])
  .map((parts) => parts.map((each) => each.textContent).join(""))
  .join("\\n")"""
# In Neovim and in VS Code.
KEYS = {
    "word": ("<M-Right>", "Control+ArrowRight"),
    "line": ("<M-Down>", "Control+ArrowDown"),
    "select": ("<Esc>viw", "Control+Shift+ArrowLeft"),
    "pop-up": ("<Cmd>set completeopt=menuone,noselect<CR><C-N>", "Control+Space"),
    "close the pop-up": ("<C-E>", "Escape"),
    "snippet": ("<Cmd>lua vim.snippet.expand(', ${1:first}, ${2:second}')<CR>", vscode.SNIPPET_KEY),
}


class InNeovim:
    def __init__(self, nvim, folder):
        self.nvim, self.folder, self.ghost, self.shown, self.type = nvim, folder, nvim.ghost, nvim.edit_shown, nvim.keys

    def open(self, name, text, line, column):
        (self.folder / name).write_text(text)
        self.nvim.keys("<C-\\><C-N>")
        self.nvim.command(f"lua vim.snippet.stop()\nsilent! %bwipeout! | edit {name} | set nowrap")
        until(self.nvim.statusline, containing(" · "))
        self.nvim.keys(f"{line + 1}G0i{'<Right>' * column}")

    def text(self):
        return "\n".join([*self.nvim.lines(), ""])

    def press(self, *keys):
        self.nvim.keys("".join(KEYS[key][0] if key in KEYS else f"<{key.removeprefix('Arrow')}>" for key in keys))

    def cursor(self):
        return self.nvim.lua("return vim.api.nvim_win_get_cursor(0)")

    def is_in_sight(self):
        left, width = self.nvim.lua("return { vim.fn.winsaveview().leftcol, vim.fn.winwidth(0) }")
        return left < self.nvim.line().index("items") <= left + width - len("items" + NAME)


class InVsCode:
    def __init__(self, code):
        self.code, self.ghost, self.shown, self.type = code, code.ghost, code.edit_shown, code.type

    def open(self, name, text, line, column):
        self.code.command("View: Close All Editors")
        (self.code.folder / "project" / name).write_text(text)
        self.code.open(name)
        self.code.wait_until_ready()
        self.code.focus_text()
        self.code.press("Control+Home", *["ArrowDown"] * line, *["ArrowRight"] * column)

    def text(self):
        return self.code.page.evaluate(_TEXT_SHOWN).replace("\xa0", " ")

    def cursor(self):
        return self.code.text_of('[id="status.editor.selection"]')

    def press(self, *keys):
        self.code.press(*(KEYS[key][1] if key in KEYS else key for key in keys))

    def is_in_sight(self):
        parts = self.code.page.locator(".view-line [class*=TextEditorDecorationType]").all()
        editor = self.code.page.locator(".editor-scrollable:visible").first.bounding_box()
        boxes = [box for each in parts if (box := each.bounding_box())]
        return bool(boxes) and all(0 <= box["x"] - editor["x"] <= editor["width"] - box["width"] for box in boxes)


@pytest.fixture(scope="module")
def script(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bin")
    (folder / "smol-lsp").write_text(SERVER)
    (folder / "smol-lsp").chmod(0o755)
    (folder / "script").write_text('["unused", []]')
    return folder / "script"


@pytest.fixture(scope="module")
def start(script, tmp_path_factory):
    def prepared():
        folder = tmp_path_factory.mktemp("editor")
        path = f"{script.parent}{os.pathsep}{os.environ['PATH']}"
        return folder, os.environ | {"PATH": path, "SMOL_LSP_HOME": str(folder / "home")}

    return prepared


@pytest.fixture(scope="module")
def code(start):
    with vscode.running(*start(), {"editor.quickSuggestions": {"other": "off"}}) as running:
        yield InVsCode(running)


@pytest.fixture(scope="module")
def nvim(start):
    folder, environment = start()
    with neovim.running(snippet("Without a plugin manager", "lua"), folder, environment) as running:
        yield InNeovim(running, folder)


@pytest.fixture(params=["nvim", "code"])
def editor(request):
    return request.getfixturevalue(request.param)


BODY, LOOP = "function total(items) {\n  ‸\n}\n", "for (const it of items) {\n    if (it.ok) {\n      add(it);\n"
# The file's suffix and text, and what the model writes.
SUGGESTIONS = {
    "a block": ("js", BODY, [(LOOP + "    }\n  }\n}", 1)]),
    "a block that is cut": ("js", BODY, [(LOOP, 1), ("      more();\n", 0.15)]),
    "an added closer": ("py", "total = ‸\n", [("compute(price", 0.6), (", tax_rate", 0.55), (", ", 0.15)]),
    "a closer that is there": ("py", "total = sum(abs(‸))\n", [("row) for row in rows) + tax\n", 1)]),
    "an indented block": ("py", "def f(rows):\n    ‸\n", [("for row in rows:\n        add(row)\n\n\nx", 1)]),
}


def suggest(editor, script, case):
    suffix, marked, pieces = SUGGESTIONS[case]
    before, _, after = marked.partition("‸")
    script.write_text(json.dumps([before, pieces]))
    *above, typed = before.split("\n")
    # A key must ask for it, and to type an opener would bring a closer.
    editor.open(f"parts_{next(NUMBERS)}.{suffix}", f"{before}#{after}", len(above), len(typed))
    editor.press("Delete")
    until(editor.text, before + after)


def take(editor, key):
    """A word may be only a closer that is there already."""
    until(editor.ghost, bool)
    earlier = editor.cursor()
    editor.press(key)
    until(editor.cursor, lambda cursor: cursor != earlier)
    return editor.text()


@pytest.mark.parametrize("case", SUGGESTIONS)
def test_taken_in_parts_it_ends_as_it_does_whole(editor, script, case):
    suggest(editor, script, case)
    on_screen = until(editor.ghost, bool) + editor.text()
    whole, chance = take(editor, "Tab"), random.Random(case)
    assert sorted("".join(whole.split())) == sorted("".join(on_screen.split()))
    for first in (["line", "Tab"], ["word", "word"], chance.choices(["word", "line"], k=2)):
        suggest(editor, script, case)
        texts = []
        for key in [*first, *chance.choices(["word", "line", "Tab"], [8, 3, 1], k=40)]:
            texts.append(take(editor, key))
            if len(texts[-1]) >= len(whole) or key == "Tab":
                break
        assert texts[-1] == whole and (len(texts) > 1 or first[0] == "line"), texts


def test_following_a_block_while_the_file_is_saved_keeps_its_last_brace(code, script):
    suggest(code, script, "a block")
    until(code.ghost, containing("add(it)"))
    for key in ("line", "line", "word", "a"):
        take(code, key)
        code.press("Control+s")
        # Time for the index to change, and for a shorter answer to take its place.
        time.sleep(1)
    code.press("Tab")
    until(code.text, BODY.replace("‸", LOOP + "    }\n  }"))


def rename(editor, text=CHECKOUT):
    editor.open(f"renamed_{next(NUMBERS)}.py", text, 0, text.index("items"))
    editor.press(*["Delete"] * len("items"))
    editor.type(NAME)
    return until(lambda: editor.shown().get("hint"), bool)


def wait_for_no_hint(editor):
    until(editor.shown, {"old": "items", "new": NAME})


def test_with_a_selection_there_is_no_hint(editor):
    rename(editor)
    editor.press("select")
    wait_for_no_hint(editor)


def test_in_the_first_column_there_is_no_hint_and_tab_indents(editor):
    rename(editor)
    editor.press("Home")
    wait_for_no_hint(editor)
    editor.press("Tab")
    assert until(editor.text, lambda text: text.startswith((" ", "\t"))).count(NAME) == 1


def test_the_hint_goes_while_the_pop_up_is_open(editor):
    hint = rename(editor, CHECKOUT + f"{NAME}_seen = 0\n")
    for _ in range(2):
        editor.press("pop-up")
        wait_for_no_hint(editor)
        editor.press("close the pop-up")
        until(lambda: editor.shown().get("hint"), hint)
    editor.press("Tab")
    until(lambda: editor.shown().get("hint"), containing("Tab to accept"))


def test_in_a_snippet_there_is_no_hint_and_tab_goes_to_its_next_stop(editor):
    editor.open(f"snippet_{next(NUMBERS)}.py", "import json\n\nprint(1)\n", 2, len("print(1"))
    editor.press("snippet")
    until(editor.text, containing("first"))
    editor.type("Path.home")
    until(editor.shown, lambda shown: "new" in shown and "hint" not in shown)
    editor.press("Tab")
    editor.type("2")
    until(editor.text, "import json\n\nprint(1, Path.home, 2)\n")


@pytest.mark.parametrize("tail", ["", f' + "{"y" * 80}"'], ids=["at the end", "in the middle"])
def test_an_edit_far_to_the_right_is_shown_before_it_is_made(editor, tail):
    line = f'    return "{"x" * 150}" + items{tail}\n'
    assert rename(editor, f"def f(items):\n{line}").startswith("Tab: next edit ")
    editor.press("ArrowDown")
    until(lambda: editor.shown().get("hint"), containing("column 167"))
    editor.press("Tab")
    until(lambda: editor.shown().get("hint"), "Tab to accept")
    until(editor.is_in_sight, True)
    assert line in editor.text()
    editor.press("Tab")
    until(editor.text, containing(line.replace("items", NAME)))


def test_after_scrolling_away_tab_comes_back_and_makes_nothing(code):
    rename(code, CHECKOUT + "\n" * 200)
    code.press("Tab")
    until(lambda: code.shown().get("hint"), containing("Tab to accept"))
    code.press(*["Alt+PageDown"] * 3)
    until(code.shown, {})
    code.code.wait_for_explanation("A next edit was offered")
    code.press("Tab")
    until(lambda: code.shown().get("hint", ""), containing("Tab to accept"))
    assert code.shown()["old"] == "items" and code.text().count(NAME) == 1


def test_an_offer_reads_well_in_each_theme(code):
    rename(code)
    try:
        for theme in THEMES:
            code.code.use_theme(theme)
            looks = until(code.code.edit_looks, lambda looks: len(looks) == 2)
            assert min(each["contrast"] for each in looks.values()) >= 4.5 and looks["new"]["standsOut"], (theme, looks)
    finally:
        code.code.use_theme(THEMES[0])


def test_explain_is_about_the_file_and_the_state_in_sight_and_can_be_read_whole(code, script):
    script.write_text(json.dumps(["cost = ", [["price", 0.15]]]))
    code.open("unsure.py", "cost =\n", 0, len("cost ="))
    code.type(" ")
    code.code.wait_for_explanation("not sure enough. Ask for a suggestion by hand, or lower “minConfidence”.")
    until(code.code.notifications, "")
    code.press(vscode.EXPLAIN_KEY)
    message = code.code.page.locator(".notification-list-item-message")
    assert message.evaluate("it => it.scrollWidth <= it.clientWidth && it.scrollHeight <= it.clientHeight + 1")
    code.open("other.py", "x = 1\n", 0, 0)
    code.code.wait_for_explanation("Nothing has been asked for here yet")
    for label, cause in (("off", "Suggestions are off."), ("on", "Nothing has been asked")):
        code.code.menu(f"Turn suggestions {label}")
        code.code.focus_text()
        code.code.wait_for_explanation(cause)


def test_neovims_explain_is_about_its_buffer_too(nvim, script):
    script.write_text(json.dumps(["cost = ", [["price", 0.15]]]))
    nvim.open("unsure.py", "cost =\n", 0, len("cost ="))
    nvim.type(" ")
    until(nvim.nvim.last_reason, "low confidence")
    nvim.type("<Esc>")
    for command, cause in (("write", "not sure enough.\nAsk"), ("edit totals.py", "Nothing has been")):
        nvim.nvim.command(command)
        nvim.nvim.command("Smol explain")
        until(nvim.nvim.messages, containing(cause))
