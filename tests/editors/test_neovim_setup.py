"""Installing the plugin, and what it says when something is missing."""

import shutil
import subprocess
import sys

import psutil
import pytest
from editors.drivers import neovim, sample, terminal
from editors.drivers.manual import REPOSITORY, snippet
from editors.drivers.requirements import program
from editors.drivers.waiting import containing, saved_text, until

pytestmark = pytest.mark.real_model

WITHOUT_A_MANAGER = snippet("Without a plugin manager", "lua")
STATUSLINE = """vim.o.statusline = "%{v:lua.require'smol'.statusline()}"\n"""


def health(nvim):
    nvim.command("checkhealth smol")
    until(lambda: "\n".join(nvim.lines()), containing("Plugin"))
    return "\n".join(nvim.lines())


def commit_all(clone):
    git = [program("git"), "-C", clone, "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Change"]):
        subprocess.run([*git, *arguments], check=True, capture_output=True)


def test_the_plugin_installs_updates_and_removes_its_own_server(tmp_path, bare_machine, with_model):
    clone = tmp_path / "smol-lsp"
    for name in ("editors/nvim", "editors/web", "inference", "models", "server"):
        shutil.copytree(REPOSITORY / name, clone / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("editors/install.json", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(REPOSITORY / name, clone / name)
    commit_all(clone)
    (tmp_path / "init.lua").write_text(snippet("Neovim", "lua", clone) + STATUSLINE)
    (tmp_path / "totals.py").write_text(sample.TEXT)
    homes = {f"XDG_{kind}_HOME": str(tmp_path / kind.lower()) for kind in ("CONFIG", "DATA", "STATE")}
    environment = with_model | homes | {"PATH": bare_machine["PATH"]}
    server = tmp_path / "data/nvim/smol-lsp"

    def wait_for_state(wanted):
        until(nvim.screen, containing(" · "))
        nvim.press(":Smol", "Enter")
        until(nvim.screen, containing(wanted))

    with terminal.running(
        [neovim.neovim_program(), "-n", "-u", "init.lua", "totals.py"], tmp_path, environment
    ) as nvim:
        until(nvim.screen, containing("These plugins will be installed"))
        nvim.press("y")
        until(nvim.screen, containing("Install smol-lsp's server?", "MB of packages, then a 712 MB model"))
        nvim.press("1", "Enter")
        until(nvim.screen, containing("Installing smol-lsp"))
        until((tmp_path / "state/nvim/smol-lsp-install.log").exists, True)
        until((server / "receipt.json").exists, True, limit=500)
        wait_for_state("Running on")
        # Asked by hand, as this copy of the server has its time limit for automatic requests.
        nvim.press("Escape", "Go", sample.TYPED, "M-\\")
        until(nvim.screen, containing(sample.LINE))

        loader = clone / "inference/loading/loader.py"
        loader.write_text(loader.read_text().replace("Running on", "Updated, on"))
        commit_all(clone)
        first_receipt = saved_text(server / "receipt.json")
        nvim.press("Escape", ":lua vim.pack.update(nil, { force = true }); vim.cmd('Smol restart')", "Enter")
        until(lambda: saved_text(server / "receipt.json"), lambda receipt: receipt != first_receipt)
        wait_for_state("Updated, on")
        assert not list(tmp_path.glob("data/nvim/site/pack/*/opt/smol-lsp/build"))

        nvim.press(":Smol uninstall", "Enter")
        until(server.exists, False)


@pytest.mark.parametrize(
    "machine",
    [
        "{ sysname = 'Darwin', machine = 'x86_64', release = '24.1.0' }",
        "{ sysname = 'Darwin', machine = 'arm64', release = '22.6.0' }",
        "musl",
    ],
)
def test_an_unsupported_platform_is_told_so_before_any_download(tmp_path, bare_machine, machine):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/getconf").symlink_to(program("false"))
    pretend = f"vim.uv.os_uname = function() return {machine} end\n"
    init = (f"vim.env.PATH = '{tmp_path}/bin'\n" if machine == "musl" else pretend) + WITHOUT_A_MANAGER
    with neovim.running(init, tmp_path, bare_machine) as nvim:
        nvim.command("Smol install")
        until(lambda: nvim.messages().count("ONNX Runtime has no build for this machine"), 2)
    assert not (tmp_path / "data/nvim/smol-lsp").exists()


def test_a_python_without_wheels_is_not_used(tmp_path, bare_machine):
    python = tmp_path / "bin/python3"
    python.parent.mkdir()
    check = "import sys; sys.version_info = (3, 15, 0); exec(sys.argv[3])"
    python.write_text(f'#!/bin/sh\nexec {sys.executable} -c "{check}" "$@"\n')
    python.chmod(0o755)
    agree = f"vim.env.PATH = '{python.parent}'; vim.ui.select = function(offers, _, choose) choose(offers[1]) end\n"
    with neovim.running(agree + WITHOUT_A_MANAGER, tmp_path, bare_machine) as nvim:
        nvim.command("Smol install")
        until(nvim.messages, containing("needs uv, or a 64-bit Python from 3.11 to 3.14"))


def test_an_install_ends_with_neovim(tmp_path, bare_machine):
    uv, noted = tmp_path / "bin/uv", tmp_path / "pid"
    uv.parent.mkdir()
    uv.write_text(f"#!/bin/sh\necho $$ > {noted}\nexec {program('sleep')} 200\n")
    uv.chmod(0o755)
    agree = f"vim.env.PATH = '{uv.parent}'; vim.ui.select = function(offers, _, choose) choose(offers[1]) end\n"
    with neovim.running(agree + WITHOUT_A_MANAGER, tmp_path, bare_machine) as nvim:
        nvim.command("Smol install")
        installer = int(saved_text(noted))
    until(lambda: psutil.Process(installer).status() if psutil.pid_exists(installer) else "zombie", "zombie")


def test_the_help_tags_are_current(tmp_path):
    committed = REPOSITORY / "editors/nvim/doc"
    shutil.copy(committed / "smol.txt", tmp_path)
    command = [neovim.neovim_program(), "--clean", "--headless", "-c", "helptags .", "-c", "quit"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert (tmp_path / "tags").read_text() == (committed / "tags").read_text()


def test_with_no_server_and_then_no_network_each_failure_says_what_to_do(tmp_path, bare_machine, server_program):
    with neovim.running(WITHOUT_A_MANAGER, tmp_path, bare_machine) as nvim:
        until(nvim.messages, containing(":Smol install"))
        nvim.keys("Gox<Tab>y<Esc>")
        until(nvim.line, "x   y")
        assert nvim.messages().count("is not installed") == 1
        assert ":Smol install" in health(nvim)

        nvim.command(f"quit | let $PATH = '{server_program.parent}:' . $PATH | Smol restart")
        until(nvim.messages, containing("Could not download", "Check the network"))
        until(nvim.statusline, "smol: error")
        assert "Check the network" in health(nvim)


def test_a_server_that_exits_is_reported(tmp_path, bare_machine):
    init = WITHOUT_A_MANAGER.replace("setup()", "setup({ cmd = { 'false' }, maxTokens = 8 })")
    with neovim.running(init, tmp_path, bare_machine) as nvim:
        until(nvim.messages, containing("The server stopped", ":Smol restart", "`maxTokens` is not an option"))
        until(nvim.statusline, "smol: error")


def test_the_first_file_is_held_to_an_anchored_pattern(tmp_path, with_model):
    init = WITHOUT_A_MANAGER.replace("setup()", "setup({ settings = { exclude = { '/totals.py' } } })")
    with neovim.running(init, tmp_path, with_model) as nvim:
        until(lambda: nvim.lua("return #vim.lsp.get_clients({ bufnr = 0 })"), 1)
        nvim.type_below()
        until(nvim.last_reason, "excluded")


def test_only_a_project_is_given_to_the_server_to_read(tmp_path, with_model):
    for name in ("cloned/.git/HEAD", "unpacked/go.mod"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    with neovim.running(WITHOUT_A_MANAGER, tmp_path, with_model) as nvim:
        until(lambda: nvim.lua("return #vim.lsp.get_clients({ bufnr = 0 })"), 1)
        nvim.command("edit cloned/a.py")
        nvim.command("cd unpacked | edit b.go")
        folders = [str(tmp_path / "cloned"), str(tmp_path / "unpacked")]
        until(lambda: nvim.lua("return vim.lsp.buf.list_workspace_folders()"), folders)
