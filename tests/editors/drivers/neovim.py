"""A real headless Neovim, driven by keys over its socket."""

import json
import re
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from editors.drivers import sample
from editors.drivers.requirements import missing, program
from editors.drivers.waiting import LIMIT_SECONDS, until

_KEEP_MESSAGES = "_G.messages = {}; vim.notify = function(text) table.insert(_G.messages, text) end\n"
_GHOST_PARTS = """
local parts = {}
for _, mark in ipairs(vim.api.nvim_buf_get_extmarks(0, -1, 0, -1, { details = true, type = 'virt_text' })) do
  local rows = { mark[4].virt_text and mark[4].virt_text[1][1] }
  for _, row in ipairs(mark[4].virt_lines or {}) do table.insert(rows, row[1][1]) end
  if mark[4].ns_id ~= vim.api.nvim_get_namespaces()['smol.edit'] then
    table.insert(parts, table.concat(rows, '\\n'))
  end
end
return parts
"""
_EDIT_SHOWN = """
local shown = vim.empty_dict()
local namespace = vim.api.nvim_get_namespaces()['smol.edit']
for _, mark in ipairs(vim.api.nvim_buf_get_extmarks(0, namespace, 0, -1, { details = true })) do
  local _, row, column, details = unpack(mark)
  if details.hl_group then
    shown.old = vim.api.nvim_buf_get_text(0, row, column, details.end_row, details.end_col, {})[1]
  elseif details.virt_lines then
    shown.new = vim.trim(details.virt_lines[1][1][1])
  else
    shown[details.virt_text_pos == 'inline' and 'new' or 'hint'] = vim.trim(details.virt_text[1][1])
  end
end
return shown
"""


def neovim_program() -> str:
    path = program("nvim")
    banner = subprocess.run([path, "--version"], capture_output=True, text=True, check=True).stdout
    if tuple(map(int, re.findall(r"\d+", banner)[:2])) < (0, 12):
        missing("Neovim 0.12 or later")
    return path


class Neovim:
    def __init__(self, path: str, socket: Path) -> None:
        self._remote = [path, "--clean", "--headless", "--server", str(socket)]

    def keys(self, keys: str) -> None:
        subprocess.run([*self._remote, "--remote-send", keys], check=True, timeout=LIMIT_SECONDS)

    def lua(self, code: str, argument: object = None):
        """Runs the body of a function, whose `...` is the argument."""
        call = "vim.json.encode({ (assert(loadstring(_A[1]))(_A[2])) })"
        payload = json.dumps([code, argument]).replace("'", "''")
        command = [*self._remote, "--remote-expr", f"luaeval('{call}', json_decode('{payload}'))"]
        done = subprocess.run(command, capture_output=True, text=True, timeout=LIMIT_SECONDS)
        assert done.returncode == 0, done.stderr
        return next(iter(json.loads(done.stdout)), None)

    def command(self, command: str) -> None:
        self.lua("vim.cmd(...)", command)

    def ghost_parts(self) -> list[str]:
        return self.lua(_GHOST_PARTS)

    def ghost(self) -> str:
        return "".join(self.ghost_parts())

    def edit_shown(self) -> dict[str, str]:
        return self.lua(_EDIT_SHOWN)

    def line(self) -> str:
        return self.lua("return vim.api.nvim_get_current_line()")

    def lines(self) -> list[str]:
        return self.lua("return vim.api.nvim_buf_get_lines(0, 0, -1, true)")

    def mode(self) -> str:
        return self.lua("return vim.fn.mode()")

    def statusline(self) -> str:
        return self.lua("return require('smol').statusline()")

    def messages(self) -> str:
        return "\n".join(self.lua("return _G.messages"))

    def last_reason(self) -> str:
        client = "vim.lsp.get_clients({ name = 'smol' })[1]"
        return self.lua(f"return {client}:request_sync('smol/explain', vim.empty_dict(), 60000).result.reason")

    def type_below(self, keys: str = sample.TYPED, above: list[str] = sample.ABOVE) -> None:
        """Resets the buffer to `above`, and types on a new last line."""
        self.keys("<C-\\><C-N>")
        until(self.mode, "n")
        self.lua("vim.api.nvim_buf_set_lines(0, 0, -1, true, ...)", above)
        self.keys("Go" + keys)
        until(self.mode, "i")

    def suggest(self, keys: str = sample.TYPED, ghost: str = sample.GHOST) -> None:
        self.type_below(keys)
        until(self.ghost, ghost)


@contextmanager
def running(init: str, folder: Path, environment: dict[str, str]) -> Iterator[Neovim]:
    path = neovim_program()
    (folder / "init.lua").write_text(_KEEP_MESSAGES + init, encoding="utf-8")
    (folder / "totals.py").write_text(sample.TEXT)
    homes = {f"XDG_{kind}_HOME": str(folder / kind.lower()) for kind in ("CONFIG", "DATA", "STATE")}
    # A socket's path must be short.
    with tempfile.TemporaryDirectory() as short, (folder / "output").open("w") as output:
        socket = Path(short) / "nvim"
        command = [path, "--headless", "-n", "-u", "init.lua", "--listen", str(socket), "totals.py"]
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        process = subprocess.Popen(command, cwd=folder, env=environment | homes, **streams)
        try:
            until(socket.exists, True)
            editor = Neovim(path, socket)
            until(lambda: editor.lua("return vim.v.vim_did_enter"), 1)
            yield editor
        finally:
            process.terminate()
            process.wait(LIMIT_SECONDS)
    assert "stack traceback" not in (printed := (folder / "output").read_text()), printed
