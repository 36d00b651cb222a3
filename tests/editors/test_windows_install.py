"""Both installers on a simulated Windows on Arm, whose only Python is an app execution alias.

There, libuv's `stat` fails on an alias while `access` and `lstat` work, and before 1.52 its `uname` says "unknown".
"""

import json
import subprocess
import sys

import pytest
from editors.drivers import neovim, node
from editors.drivers.manual import REPOSITORY, snippet
from editors.drivers.waiting import containing, until

IN_NODE = """
const [fs, os] = [require("node:fs"), require("node:os")];
Object.defineProperties(process, { platform: { value: "win32" }, arch: { value: "arm64" } });
Object.assign(os, { type: () => "Windows_NT", release: () => "10.0.26100", machine: () => "unknown" });
fs.statSync = () => { throw Object.assign(new Error("permission denied"), { code: "EACCES" }); };
"""
IN_NEOVIM = """
local has = vim.fn.has
vim.fn.has = function(feature) return feature == 'win32' and 1 or has(feature) end
vim.fn.executable = function() return 0 end
vim.fn.jobstart = function() error('E475: not executable') end
vim.uv.os_uname = function() return { sysname = 'Windows_NT', release = '10.0.26100', machine = 'unknown' } end
vim.env.PROCESSOR_ARCHITECTURE = 'ARM64'
vim.ui.select = function(offers, _, choose) vim.notify(offers[1].label); choose(offers[1]) end
"""


@pytest.fixture
def alias(tmp_path):
    """It passes the check of its version, and fails at anything else. Beside it is a folder with a program's name."""
    (tmp_path / "WindowsApps/uv.exe").mkdir(parents=True)
    python = tmp_path / "WindowsApps/python.exe"
    python.write_text('#!/bin/sh\necho "ran $*"\n[ "$2" = -c ]\n')
    python.chmod(0o755)
    return python


def test_the_extension_offers_the_install_and_finds_the_python(alias):
    before = f"{IN_NODE}process.env.PATH = {json.dumps(str(alias.parent))}"
    assert "60 MB of packages" in node.evaluated("installPlan", "it.installOffers()?.size ?? ''", before)
    commands = node.evaluated("installPlan", "it.commands('create', 'own', 'wheel')", before)
    assert commands == [{"program": str(alias), "args": ["-I", "-m", "venv", "own"]}]


def test_the_plugin_offers_the_install_and_runs_the_python(tmp_path, alias, bare_machine):
    # A project's own folder is never searched.
    (tmp_path / "uv.exe").touch()
    init = f"{IN_NEOVIM}vim.env.PATH = '.;{alias.parent}'\n{snippet('Without a plugin manager', 'lua')}"
    with neovim.running(init, tmp_path, bare_machine) as nvim:
        nvim.command("Smol install")
        until(nvim.messages, containing("60 MB of packages", "No virtual environment could be made"))
    assert "ran -I -m venv" in (tmp_path / "state/nvim/smol-lsp-install.log").read_text()


@pytest.mark.parametrize(
    ("platform", "minor", "is_taken"), [("win-arm64", 11, False), ("win-arm64", 12, True), ("win-amd64", 11, True)]
)
def test_only_a_python_with_wheels_for_its_processor_is_taken(platform, minor, is_taken):
    check = json.loads((REPOSITORY / "editors/install.json").read_text())["pythonCheck"]
    pretend = f"import sys, sysconfig; sysconfig.get_platform = lambda: {platform!r}; sys.version_info = (3, {minor}); "
    assert (subprocess.run([sys.executable, "-c", pretend + check]).returncode == 0) == is_taken
