"""Neovim's own ways beside ghost text: repeating, the built-in menu and snippets."""

import pytest
from editors.drivers import neovim
from editors.drivers.manual import snippet
from editors.drivers.sample import ABOVE, GHOST, LINE, TYPED
from editors.drivers.waiting import containing, until

pytestmark = pytest.mark.real_model

STARTED, REST = TYPED + "comp", GHOST.removeprefix("comp")


@pytest.fixture(scope="module")
def shared_editor(tmp_path_factory, request):
    neovim.neovim_program()
    init = snippet("Without a plugin manager", "lua")
    with neovim.running(init, tmp_path_factory.mktemp("nvim"), request.getfixturevalue("with_model")) as editor:
        yield editor


@pytest.fixture
def nvim(shared_editor):
    shared_editor.keys("<C-\\><C-N>")
    until(shared_editor.mode, "n")
    shared_editor.lua("vim.snippet.stop()")
    shared_editor.command("edit! totals.py | set noautocomplete completeopt& | imapclear <buffer>")
    # Text that a test deletes would be refused in the next.
    shared_editor.lua("require('smol').configure({ maxTokens = vim.b.changedtick % 200 + 96 })")
    until(shared_editor.statusline, containing(" · "))
    return shared_editor


def has_menu(nvim):
    return nvim.lua("return vim.fn.pumvisible() == 1")


def after_keys(nvim, lines, keys, ghost):
    nvim.lua("vim.api.nvim_buf_set_lines(0, 0, -1, true, ...)", lines)
    nvim.keys(keys)
    until(nvim.ghost, ghost)


@pytest.mark.parametrize("accept", ["<Tab>", "<M-Right>(y<Tab>"])
def test_dot_repeats_the_accepted_text(nvim, accept):
    nvim.suggest(STARTED, REST)
    nvim.keys(accept + ";<Esc>.")
    until(nvim.lines, [*ABOVE, LINE + ";", LINE + ";"])


def test_a_count_repeats_it(nvim):
    after_keys(nvim, ABOVE, "G2o" + STARTED, REST)
    nvim.keys("<Tab><Esc>")
    until(nvim.lines, [*ABOVE, LINE, LINE])


def test_cgn_repeats_it(nvim):
    # In a changed line, the model is as likely to copy the colour from the line above.
    typed = "compute_total(yellow"
    after_keys(nvim, [*ABOVE, TYPED + "XXX", "", "", "other = XXX"], f"gg/XXX<CR>cgn{typed}", GHOST.removeprefix(typed))
    nvim.keys("<Tab><Esc>.")
    until(nvim.lines, [*ABOVE, LINE, "", "", "other = " + GHOST])


def test_dot_repeats_an_accept_over_an_automatic_closer(nvim):
    nvim.command("inoremap <buffer> ( ()<C-G>U<Left>")
    nvim.suggest(TYPED + "compute_total(", "yellow_items, tax_rate + shipping")
    nvim.keys("<Tab><Esc>.")
    until(nvim.lines, [*ABOVE, LINE, LINE])


def test_a_macro_records_the_key_and_not_the_text(nvim):
    nvim.suggest(STARTED, REST)
    nvim.keys("<C-O>qa")
    until(nvim.ghost, REST)
    nvim.keys("<Tab><Esc>q")
    until(nvim.line, LINE)
    assert nvim.lua("return vim.fn.keytrans(vim.fn.getreg('a'))") == "<Tab><Esc>"


@pytest.mark.parametrize("options", ["menu,popup", "menuone,noselect", "menuone,noinsert", "menuone,noinsert,fuzzy"])
@pytest.mark.parametrize("key", ["<C-e>", "<C-n><C-e>"])
def test_the_menu_neither_hides_ghost_text_nor_takes_an_accept_back(nvim, options, key):
    is_automatic = options == "menu,popup"
    nvim.command(f"set completeopt={options} {'autocomplete' * is_automatic}")
    nvim.suggest(STARTED + "<C-n>" * (not is_automatic), REST)
    until(lambda: has_menu(nvim), True)
    nvim.keys(f"<Tab>{key}<Esc>")
    until(nvim.mode, "n")
    assert nvim.lines() == [*ABOVE, LINE]


def test_an_entry_in_the_line_hides_ghost_text_until_it_is_asked_for(nvim):
    nvim.command("set completeopt=menuone,noselect")
    nvim.suggest(STARTED + "<C-n>", REST)
    nvim.keys("<C-n>")
    until(nvim.line, TYPED + "compute_total")
    assert nvim.ghost() == ""
    nvim.keys("<M-\\>")
    until(nvim.ghost, GHOST.removeprefix("compute_total"))


def test_a_tab_that_is_mapped_to_the_menu_stays_so(nvim):
    nvim.command("set completeopt=menuone,noselect")
    nvim.command("inoremap <buffer><expr> <Tab> pumvisible() ? '<C-n>' : '<Tab>'")
    nvim.suggest(STARTED + "<C-n>", REST)
    nvim.keys("<Tab>")
    until(nvim.line, TYPED + "compute_total")
    nvim.keys("<C-y>")
    until(nvim.ghost, GHOST.removeprefix("compute_total"))
    nvim.keys("<Tab>")
    until(nvim.line, LINE)


@pytest.mark.parametrize(("keys", "line"), [("<Tab>", STARTED), ("<M-Down><Tab>", LINE)])
def test_tab_jumps_in_a_snippet(nvim, keys, line):
    expand = "<Cmd>lua vim.snippet.expand('yellow_total = $1\\n\\nprint($2)')<CR>"
    nvim.suggest(expand + "comp", REST)
    nvim.keys(keys + "x")
    until(nvim.lines, [*ABOVE, line, "", "print(x)"])


def test_a_mapping_of_ones_own_can_put_ghost_text_before_the_menu(tmp_path, with_model):
    init = snippet("Without a plugin manager", "lua").replace("setup()", "setup({ keys = { accept = false } })")
    init += "vim.o.completeopt = 'menuone,noselect'\n" + snippet("Tab with the built-in menu", "lua")
    with neovim.running(init, tmp_path, with_model) as nvim:
        until(nvim.statusline, containing(" · "))
        nvim.suggest(STARTED + "<C-n>", REST)
        nvim.keys("<Tab>")
        until(nvim.line, LINE)
        nvim.command("Smol disable")
        nvim.type_below("shi<C-n><Tab>")
        until(nvim.line, "shipping")
