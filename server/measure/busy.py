"""Other work that wants the cores, as a build does."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

# It ends by itself when its parent does, as that closes its input.
_SPINNING = """
import sys, threading
def spin():
    while True: pass
threading.Thread(target=spin, daemon=True).start()
sys.stdin.read()
"""


@contextmanager
def busy_processes(count: int) -> Iterator[None]:
    with ExitStack() as stack:
        for _ in range(count):
            stack.enter_context(subprocess.Popen([sys.executable, "-I", "-c", _SPINNING], stdin=subprocess.PIPE))
        yield
