"""Installing the plugin, and what it says when something is missing."""

import shutil
import subprocess

import pytest
from editors.drivers import neovim
from editors.drivers.manual import REPOSITORY, snippet
from editors.drivers.requirements import program
from editors.drivers.waiting import containing, until

pytestmark = pytest.mark.real_model


def health(nvim):
    nvim.command("checkhealth smol")
    until(lambda: "\n".join(nvim.lines()), containing("Plugin"))
    return "\n".join(nvim.lines())


def test_vim_pack_loads_it_from_the_subfolder(tmp_path, bare_machine):
    clone = tmp_path / "clone"
    shutil.copytree(REPOSITORY / "editors/nvim", clone / "editors/nvim")
    git = [program("git"), "-C", clone, "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Add the plugin"]):
        subprocess.run([*git, *arguments], check=True, capture_output=True)
    agree = "vim.fn.confirm = function() return 1 end\n"
    with neovim.running(agree + snippet("With vim.pack", "lua", clone), tmp_path, bare_machine) as nvim:
        assert nvim.lua("return vim.fn.exists(':Smol')") == 2
        nvim.command("help smol-keys")
        assert nvim.lua("return vim.fn.expand('%:p')").endswith("opt/smol-lsp/editors/nvim/doc/smol.txt")


def test_the_help_tags_are_current(tmp_path):
    committed = REPOSITORY / "editors/nvim/doc"
    shutil.copy(committed / "smol.txt", tmp_path)
    command = [neovim.neovim_program(), "--clean", "--headless", "-c", "helptags .", "-c", "quit"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert (tmp_path / "tags").read_text() == (committed / "tags").read_text()


def test_with_no_server_and_then_no_network_each_failure_says_what_to_do(tmp_path, bare_machine, server_program):
    with neovim.running(snippet("Neovim", "lua"), tmp_path, bare_machine) as nvim:
        until(nvim.messages, containing(f"uv tool install '{REPOSITORY}'", ":Smol restart"))
        nvim.keys("Gox<Tab>y<Esc>")
        until(nvim.line, "x   y")
        assert nvim.messages().count("was not found") == 1
        assert "uv tool install" in health(nvim)

        nvim.command(f"quit | let $PATH = '{server_program.parent}:' . $PATH | Smol restart")
        until(nvim.messages, containing("Could not download", "Check the network"))
        assert nvim.statusline() == "smol: error"
        assert "Check the network" in health(nvim)


def test_a_server_that_exits_is_reported(tmp_path, bare_machine):
    init = snippet("Neovim", "lua").replace("setup()", "setup({ cmd = { 'false' }, maxTokens = 8 })")
    with neovim.running(init, tmp_path, bare_machine) as nvim:
        until(nvim.messages, containing("The server stopped", ":Smol restart", "`maxTokens` is not an option"))
        assert nvim.statusline() == "smol: error"


def test_the_first_file_is_held_to_an_anchored_pattern(tmp_path, with_model):
    init = snippet("Neovim", "lua").replace("setup()", "setup({ settings = { exclude = { '/totals.py' } } })")
    with neovim.running(init, tmp_path, with_model) as nvim:
        until(lambda: nvim.lua("return #vim.lsp.get_clients({ bufnr = 0 })"), 1)
        nvim.type_below()
        until(nvim.last_reason, "excluded")


def test_only_a_project_is_given_to_the_server_to_read(tmp_path, with_model):
    for name in ("cloned/.git/HEAD", "unpacked/go.mod"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    with neovim.running(snippet("Neovim", "lua"), tmp_path, with_model) as nvim:
        until(lambda: nvim.lua("return #vim.lsp.get_clients({ bufnr = 0 })"), 1)
        nvim.command("edit cloned/a.py")
        nvim.command("cd unpacked | edit b.go")
        folders = [str(tmp_path / "cloned"), str(tmp_path / "unpacked")]
        until(lambda: nvim.lua("return vim.lsp.buf.list_workspace_folders()"), folders)
