"""Typing in Neovim with the plugin."""

import pytest
from editors.drivers import neovim, sample
from editors.drivers.manual import snippet
from editors.drivers.sample import ABOVE, GHOST, LINE, TYPED
from editors.drivers.waiting import containing, until

pytestmark = pytest.mark.real_model

IN_BRACKETS = TYPED + "compute_total()<Left>"
AROUND_CLOSER = ["yellow_items, tax_rate", " + shipping"]


@pytest.fixture(scope="module")
def shared_editor(tmp_path_factory, request):
    neovim.neovim_program()
    # On, as it would be for another server: nothing may be drawn twice.
    init = "vim.lsp.inline_completion.enable()\n" + snippet("Without a plugin manager", "lua")
    with neovim.running(init, tmp_path_factory.mktemp("nvim"), request.getfixturevalue("with_model")) as editor:
        yield editor


@pytest.fixture
def nvim(shared_editor):
    shared_editor.keys("<C-\\><C-N>")
    until(shared_editor.mode, "n")
    shared_editor.command("edit! totals.py | imapclear <buffer> | lua _G.messages = {}")
    shared_editor.lua(
        "for name in pairs(require('smol.config').options.settings) do "
        "require('smol').configure({ [name] = vim.NIL }) end"
    )
    until(shared_editor.statusline, containing(" · "))
    return shared_editor


def test_ghost_text_appears_and_tab_inserts_it(nvim):
    nvim.suggest()
    assert nvim.line() == TYPED
    assert nvim.statusline().endswith(" ms")
    nvim.keys("<Tab>")
    until(nvim.lines, [*ABOVE, LINE])
    nvim.keys("<Esc>u")
    until(nvim.line, TYPED)


@pytest.mark.parametrize(("key", "mode"), [("<Esc>", "n"), ("<C-c>", "n"), ("<C-]>", "i")])
def test_dismissing_clears_it(nvim, key, mode):
    nvim.suggest()
    nvim.keys(key)
    until(nvim.ghost, "")
    assert (nvim.line(), nvim.mode()) == (TYPED, mode)


def test_a_word_can_be_accepted(nvim):
    nvim.suggest()
    nvim.keys("<M-Right>")
    until(nvim.line, TYPED + "compute_total")
    assert nvim.ghost() == GHOST.removeprefix("compute_total")


def test_a_line_of_a_block_can_be_accepted(nvim):
    nvim.lua("require('smol').configure({ multiline = 'always', trigger = 'manual', maxTokens = 24 })")
    nvim.type_below("two = 2<CR>three = <M-\\>", above=["zero = 0", "one = 1"])
    until(nvim.ghost, lambda ghost: ghost.startswith("3\nfour = 4\n"))
    nvim.keys("<M-Down><M-Down>")
    until(nvim.lines, ["zero = 0", "one = 1", "two = 2", "three = 3", "four = 4"])


def test_typing_through_keeps_the_rest(nvim):
    nvim.suggest()
    nvim.keys("comp")
    until(nvim.line, TYPED + "comp")
    assert nvim.ghost() == GHOST.removeprefix("comp")


@pytest.mark.parametrize(
    ("keys", "line"),
    [("comp<Tab>", LINE), ("<M-Right>(y<Tab>", LINE), ("é<Tab>", TYPED + "é"), ("<BS><Tab>", TYPED.strip())],
)
def test_tab_straight_after_other_keys_never_damages_text(nvim, keys, line):
    nvim.suggest()
    nvim.keys(keys + "#<Esc>")
    until(nvim.mode, "n")
    assert nvim.line().removesuffix("#").rstrip() == line


@pytest.mark.parametrize("keys", ["<Tab>", "yel<Tab>", "<M-Right>" * 4 + "<Tab>", "<M-Right>" * 6])
def test_a_covered_closer_is_neither_doubled_nor_lost(nvim, keys):
    nvim.suggest(IN_BRACKETS, "".join(AROUND_CLOSER))
    assert nvim.ghost_parts() == AROUND_CLOSER
    nvim.keys(keys + "<Esc>")
    until(nvim.mode, "n")
    assert nvim.lines() == [*ABOVE, LINE]


def test_a_covered_closer_after_wide_characters(nvim):
    label = "print('é😀'); "
    nvim.type_below(label + IN_BRACKETS + "<M-\\>", above=[label + line for line in ABOVE])
    until(nvim.ghost_parts, AROUND_CLOSER)
    nvim.keys("<Tab>")
    until(nvim.line, label + LINE)


def test_tab_otherwise_does_what_it_did_before(nvim):
    nvim.command("inoremap <buffer> <Tab> MINE")
    nvim.suggest()
    nvim.keys("<Tab><Tab>")
    until(nvim.line, LINE + "MINE")
    nvim.suggest()
    nvim.keys("z<Tab>")
    until(nvim.line, TYPED + "zMINE")


def test_accepting_with_the_completion_menu_open(nvim):
    nvim.command("setlocal completeopt=menuone,noselect")
    nvim.suggest(TYPED + "comp<C-n>", GHOST.removeprefix("comp"))
    assert nvim.lua("return vim.fn.pumvisible()") == 1
    nvim.keys("<Tab>;<Esc>")
    until(nvim.lines, [*ABOVE, LINE + ";"])


def test_alternatives_can_be_cycled(nvim):
    nvim.lua("require('smol').configure({ trigger = 'manual', multiline = 'never', maxTokens = 12 })")
    nvim.type_below("import <M-\\>", above=["import os"])
    first = until(nvim.ghost, bool)
    nvim.keys("<M-]>")
    until(nvim.ghost, lambda ghost: ghost not in ("", first))
    nvim.keys("<M-[><Tab>")
    until(nvim.line, "import " + first)


def test_in_manual_mode_only_the_trigger_suggests(nvim):
    nvim.lua("require('smol').configure({ trigger = 'manual' })")
    nvim.type_below()
    until(nvim.last_reason, "off")
    assert nvim.ghost() == ""
    nvim.keys("<M-\\>")
    until(nvim.ghost, GHOST)


@pytest.mark.parametrize(("command", "status"), [("toggle", "smol: off"), ("toggle-language", "smol: off for python")])
def test_toggling_off_stops_it(nvim, command, status):
    nvim.suggest()
    nvim.command(f"Smol {command}")
    until(nvim.statusline, status)
    nvim.type_below()
    until(nvim.last_reason, "off")
    assert nvim.ghost() == ""
    nvim.command("Smol explain")
    until(nvim.messages, containing("Suggestions are off", "\n"))
    nvim.command(f"Smol {command}")
    until(nvim.statusline, containing(" · "))
    nvim.suggest()


def test_a_buffer_is_served_before_and_after_it_gets_a_name(nvim):
    nvim.command("enew! | set filetype=python")
    nvim.suggest()
    nvim.command("file renamed.py")
    nvim.suggest()


def test_the_plugin_asks_again_when_the_model_is_ready(nvim):
    nvim.lua("require('smol').configure({ minConfidence = 0 })")
    nvim.command("Smol restart")
    nvim.type_below()
    until(nvim.ghost, lambda ghost: ghost and GHOST.startswith(ghost))
    assert "stopped" not in nvim.messages()


def test_the_last_prompt_can_be_shown(nvim):
    nvim.suggest()
    nvim.keys("<Esc>:Smol prompt<CR>")
    until(lambda: "\n".join(nvim.lines()), containing("--- prefix from file://", "totals.py", ABOVE[0]))
    nvim.command("quit")


def test_a_brace_brings_its_closer(nvim):
    nvim.command("enew! | set filetype=go")
    nvim.type_below(sample.BRACE_TYPED, sample.BRACE_ABOVE)
    until(nvim.ghost, sample.BRACE_GHOST + "}")
    nvim.keys("<Tab>|")
    until(nvim.line, sample.BRACE_TYPED + sample.BRACE_GHOST + "|}")


def test_dismissed_text_does_not_come_back(nvim):
    nvim.suggest()
    nvim.keys("<C-]>z")
    until(nvim.line, TYPED + "z")
    nvim.keys("<BS>")
    until(nvim.last_reason, "filtered")
    assert nvim.ghost() == ""


def test_a_block_grows_while_the_user_pauses(nvim):
    nvim.lua(
        "_G.drawn = {}; local ghost = require('smol.ghost'); local draw = ghost.draw;"
        "ghost.draw = function(shown, ...) table.insert(_G.drawn, shown.text); draw(shown, ...) end"
    )
    # Where the gate cuts a real model's block depends on what earlier tests left open and edited.
    nvim.lua("require('smol').configure({ minConfidence = 0 })")
    nvim.type_below("", sample.BLOCK_ABOVE)
    until(nvim.ghost, sample.BLOCK)
    drawn = [text for text in dict.fromkeys(nvim.lua("return _G.drawn")) if sample.BLOCK.startswith(text)]
    assert len(drawn) > 2 and drawn == sorted(drawn, key=len)


def test_the_picker_says_what_each_model_costs(nvim):
    nvim.lua("vim.ui.select = function(models, how) vim.notify(how.format_item(models[1])) end")
    nvim.command("Smol model")
    until(nvim.messages, containing("granite-4.0-350m (Apache-2.0). 0.7 GB. Fits this"))
