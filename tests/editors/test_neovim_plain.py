"""Neovim with only the lines that the docs give."""

import pytest
from editors.drivers import neovim
from editors.drivers.manual import snippet
from editors.drivers.sample import ABOVE, GHOST, LINE, TYPED
from editors.drivers.waiting import until

pytestmark = pytest.mark.real_model


@pytest.fixture(scope="module")
def nvim(tmp_path_factory, request):
    neovim.neovim_program()
    init = snippet("Neovim without the plugin", "lua")
    environment, wait_until_ready = request.getfixturevalue("overheard")
    with neovim.running(init, tmp_path_factory.mktemp("nvim"), environment) as editor:
        wait_until_ready()
        yield editor


@pytest.mark.parametrize("typed_on", ["", "comp"])
def test_tab_inserts_the_ghost_text(nvim, typed_on):
    nvim.suggest()
    nvim.keys(typed_on + "<Tab>")
    until(nvim.lines, [*ABOVE, LINE])


@pytest.mark.parametrize("typed_on", ["", "yel"])
def test_a_covered_closer_is_neither_doubled_nor_lost(nvim, typed_on):
    nvim.suggest(TYPED + "compute_total()<Left>", GHOST.removeprefix("compute_total("))
    nvim.keys(typed_on + "<Tab>")
    until(nvim.lines, [*ABOVE, LINE])


def test_tab_after_typing_something_else_inserts_nothing(nvim):
    nvim.suggest()
    nvim.keys("zz<Tab>")
    until(nvim.line, lambda line: line != TYPED)
    assert nvim.line().rstrip() == TYPED + "zz"


def test_escape_clears_it(nvim):
    nvim.suggest()
    nvim.keys("<Esc>")
    until(nvim.ghost, "")
    assert nvim.line() == TYPED
