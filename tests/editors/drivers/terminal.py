"""A program in a real terminal: tmux, with a socket of its own."""

import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from editors.drivers.requirements import program


class Terminal:
    def __init__(self, socket: Path) -> None:
        self.tmux = [program("tmux"), "-S", str(socket), "-f", "/dev/null"]

    def press(self, *keys: str) -> None:
        subprocess.run([*self.tmux, "send-keys", *keys], check=True)

    def type(self, text: str) -> None:
        self.press("-l", text)

    def screen(self) -> str:
        return subprocess.run([*self.tmux, "capture-pane", "-p"], check=True, capture_output=True, text=True).stdout


@contextmanager
def running(command: Sequence[str], folder: Path, environment: dict[str, str]) -> Iterator[Terminal]:
    # A socket's path must be short.
    with tempfile.TemporaryDirectory() as short:
        terminal = Terminal(Path(short) / "tmux")
        start = [*terminal.tmux, "new-session", "-d", "-x", "140", "-y", "30", *command]
        subprocess.run(start, cwd=folder, env=environment, check=True)
        try:
            yield terminal
        finally:
            subprocess.run([*terminal.tmux, "kill-server"], capture_output=True)
