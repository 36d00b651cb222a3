"""In Neovim, a later call can keep more out, but not less."""

import pytest
from editors.drivers import neovim
from editors.drivers.manual import snippet
from editors.drivers.waiting import until

STRICT = "{ exclude = { 'totals.py' }, disabledLanguages = 'go', diskCache = false, projectContext = 'none' }"
LOOSE = """{ exclude = { 'other.py', '!totals.py' }, disabledLanguages = { 'lua' },
  diskCache = true, projectContext = 'workspace' }"""
CALLS = {
    "setup": "require('smol').setup({ settings = %s })",
    "configure": "require('smol').configure(%s)",
    "lsp.config": "vim.lsp.config('smol', { settings = { smol = %s } })",
}


@pytest.fixture
def started(tmp_path, bare_machine, server_program):
    def start(*lines):
        init = "\n".join([snippet("Without a plugin manager", "lua"), *lines])
        path = f"{server_program.parent}:{bare_machine['PATH']}"
        return neovim.running(init, tmp_path, bare_machine | {"PATH": path})

    return start


def sent(nvim):
    until(lambda: nvim.lua("return #vim.lsp.get_clients({ bufnr = 0 })"), 1)
    return nvim.lua("return vim.lsp.get_clients()[1].settings.smol")


@pytest.mark.parametrize(
    ("first", "then"), [("setup", "setup"), ("setup", "configure"), ("configure", "setup"), ("lsp.config", "setup")]
)
def test_the_stricter_call_wins(started, first, then):
    with started(CALLS[first] % STRICT, CALLS[then] % LOOSE) as nvim:
        assert sent(nvim) == {
            "exclude": ["totals.py", "other.py"],
            "disabledLanguages": ["go", "lua"],
            "diskCache": False,
            "projectContext": "none",
        }
        nvim.type_below()
        until(nvim.last_reason, "excluded")


def test_the_same_call_twice_keeps_its_exceptions(started):
    with started(*[CALLS["setup"] % "{ exclude = { '*.py', '!totals.py' } }"] * 2) as nvim:
        assert sent(nvim) == {"exclude": ["*.py", "!totals.py"]}


def test_what_is_undone_on_purpose_is_undone(started):
    settings = "{ enabled = false, exclude = { 'a.py' }, disabledLanguages = { 'python' } }"
    with started(CALLS["setup"] % settings, CALLS["setup"] % "{ enabled = true }") as nvim:
        assert sent(nvim)["enabled"] is False
        nvim.lua(CALLS["configure"] % "{ enabled = true, exclude = vim.NIL }")
        nvim.command("Smol toggle-language")
        assert sent(nvim) == {"enabled": True, "exclude": None, "disabledLanguages": []}
