"""Starts, joins, lists and stops engines."""

import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from smol_lsp.models.errors import SmolError
from smol_lsp.models.home import cache_folder
from smol_lsp.server.daemon.address import ANSWER_SECONDS, STARTED, Address, Tag, private_folder

COMMAND = [sys.executable, "-P", "-m", "smol_lsp.server.daemon.process"]
# This exits at once, so the engine is no child of the editor, which may end all of those when it closes.
_DETACHING = """
import subprocess, sys
flags = getattr(subprocess, "CREATE_NO_WINDOW", 0)
subprocess.Popen(sys.argv[1:], stdin=0, stdout=1, stderr=2, start_new_session=True, creationflags=flags)
"""
_START_SECONDS = 15.0
_RETRY_SECONDS = 0.05


def join(greeting: bytes, may_start: Callable[[], bool]) -> Connection | None:
    address, deadline = Address.ours(), time.monotonic() + _START_SECONDS
    is_first_try = True
    while (joined := address.connect(Tag.WINDOW + greeting)) is None:
        if not may_start():
            return None
        if time.monotonic() > deadline:
            raise SmolError(f"An engine holds {address.lock}, and doesn't listen. `smol-lsp stop` ends it.")
        # Another engine had the lock, so it is either starting or leaving.
        time.sleep(0 if is_first_try else _RETRY_SECONDS)
        _start(address)
        is_first_try = False
    return joined[0]


def _start(address: Address) -> None:
    """The engine says a word on its standard error once it listens, or has found that another does."""
    command = [sys.executable, "-I", "-S", "-c", _DETACHING, *COMMAND, str(address.folder), address.name]
    # It runs in another folder, so as to keep no project's disk busy, and the home may be a relative path.
    home = {"SMOL_LSP_HOME": str(cache_folder())} if os.environ.get("SMOL_LSP_HOME") else {}
    said = ["it said nothing in time."]

    def listen() -> None:
        with subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            cwd=address.folder,
            env=os.environ | home,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        ) as starter:
            assert starter.stderr
            while said[-1] != STARTED and (line := starter.stderr.readline()):
                said.append(line.decode(errors="replace").strip())

    # A pipe can't be read with a time limit on every system.
    listening = threading.Thread(target=listen, daemon=True)
    listening.start()
    listening.join(_START_SECONDS)
    if said[-1] != STARTED:
        raise SmolError(f"The engine could not start: {said[-1]}")


def engines() -> Iterator[tuple[Address, dict[str, Any]]]:
    """Those of this home folder that are alive, of any version, with their records."""
    import psutil

    folder = private_folder()
    for address in (Address(folder, path.stem) for path in sorted(folder.glob("*.json"))):
        record = address.read_record()
        if record and record["home"] == os.path.realpath(cache_folder()):
            with suppress(psutil.Error):
                # After a kill the record stays, and its process id may have gone to another program.
                if address.name in psutil.Process(record["pid"]).cmdline():
                    yield address, record


def describe(address: Address) -> dict[str, Any] | None:
    """Its `release`, `windows` and `models`. None where it has just left."""
    if (answered := address.connect(Tag.DESCRIBE)) is None:
        return None
    answered[0].close()
    description: dict[str, Any] = json.loads(answered[1])
    return description


def stop(address: Address, process_id: int) -> None:
    """One that doesn't answer is killed."""
    import psutil

    with suppress(psutil.NoSuchProcess):
        process, deadline = psutil.Process(process_id), time.monotonic()
        with suppress(SmolError):
            if answered := address.connect(Tag.STOP):
                answered[0].close()
                deadline = time.monotonic() + ANSWER_SECONDS
        # It is nobody's child, and in a container nobody may collect it.
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            if time.monotonic() >= deadline:
                process.kill()
            time.sleep(_RETRY_SECONDS / 5)
