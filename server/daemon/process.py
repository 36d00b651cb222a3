"""The engine's process: it listens, serves each window on a thread of its own, and leaves soon after the last."""

import json
import logging
import os
import secrets
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from multiprocessing import AuthenticationError
from multiprocessing.connection import Connection, Listener, answer_challenge, deliver_challenge
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from filelock import FileLock, Timeout

from smol_lsp.models.home import cache_folder
from smol_lsp.server.cli import start_logging
from smol_lsp.server.daemon.address import ANSWER_SECONDS, GONE, RECORD_VERSION, STARTED, Address, Tag
from smol_lsp.server.protocol.lifetime import exit_now

if TYPE_CHECKING:
    from smol_lsp.server.daemon.session import Session
    from smol_lsp.server.window import Shared

# Long enough for an editor to reload its window, or to be started again for the next file.
LINGER_SECONDS = 5.0
_GOODBYE_SECONDS = 0.5


class Daemon:
    def __init__(self, address: Address, lock: FileLock) -> None:
        self._address, self._file_lock = address, lock
        self._key = secrets.token_bytes(32)
        self._release = version("smol-lsp")
        self._changed = threading.Condition()
        self._connections = 0
        self._importing = threading.Lock()
        self._shared: Shared | None = None
        self._sessions: list[Session] = []
        if sys.platform != "win32":
            Path(address.socket).unlink(missing_ok=True)
        self._listener = Listener(address.socket, backlog=64)
        home = os.path.realpath(cache_folder())
        self._record = {"version": RECORD_VERSION, "pid": os.getpid(), "home": home, "key": self._key.hex()}
        address.record.write_text(json.dumps(self._record), encoding="utf-8")

    def run(self) -> NoReturn:
        threading.Thread(target=self._accept, name="smol-listener", daemon=True).start()
        with self._changed:
            while self._changed.wait(None if self._connections else LINGER_SECONDS):
                pass
            self._leave()

    def _accept(self) -> None:
        while True:
            try:
                connection = self._listener.accept()
            except OSError:
                # Most likely there are no descriptors left, until a window leaves.
                threading.Event().wait(_GOODBYE_SECONDS)
                continue
            threading.Thread(target=self._answer, args=(connection,), name="smol-window", daemon=True).start()

    def _answer(self, connection: Connection) -> None:
        with suppress(*GONE, AuthenticationError), self._counted(), connection:
            deliver_challenge(connection, self._key)
            answer_challenge(connection, self._key)
            greeting = connection.recv_bytes() if connection.poll(ANSWER_SECONDS) else b""
            if greeting.startswith(Tag.WINDOW):
                connection.send_bytes(Tag.WELCOME)
                self._serve(connection, greeting[1:])
            elif greeting == Tag.DESCRIBE:
                connection.send_bytes(json.dumps(self._description()).encode())
            elif greeting == Tag.STOP:
                connection.send_bytes(Tag.STOPPED)
                self._stop()

    @contextmanager
    def _counted(self) -> Iterator[None]:
        with self._changed:
            self._connections += 1
            self._changed.notify()
        try:
            yield
        finally:
            with self._changed:
                self._connections -= 1
                self._changed.notify()

    def _serve(self, connection: Connection, greeting: bytes) -> None:
        # Imported once a window has joined, so that its relay isn't kept waiting.
        with self._importing:
            from smol_lsp.inference.free_memory import return_free_memory
            from smol_lsp.server.daemon.session import LogToWindows, Session, prepare_process
            from smol_lsp.server.window import Shared

            logging.getLogger().handlers = [LogToWindows(self._sessions)]
            shared = self._shared = self._shared or Shared()
        prepare_process()
        session = Session(connection, greeting, can_run_alone=True)
        self._sessions.append(session)
        try:
            session.serve(shared)
        finally:
            self._sessions.remove(session)
            del session
            return_free_memory()

    def _description(self) -> dict[str, object]:
        models = self._shared.workers.loaded() if self._shared else []
        return {"release": self._release, "windows": len(self._sessions), "models": models}

    def _stop(self) -> NoReturn:
        """A window that hangs can't be told."""
        telling = [threading.Thread(target=each.end, args=(Tag.STOPPED,), daemon=True) for each in list(self._sessions)]
        with self._changed:
            for thread in telling:
                thread.start()
            for thread in telling:
                thread.join(_GOODBYE_SECONDS / len(telling))
            self._leave()

    def _leave(self) -> NoReturn:
        # If the folder was cleaned meanwhile, these files may be another engine's.
        with suppress(OSError):
            if self._address.read_record() == self._record:
                self._address.record.unlink()
                self._listener.close()
                self._file_lock.release()
        exit_now(0)


def main(folder: str, name: str) -> None:
    address = Address(Path(folder), name)
    lock, daemon = FileLock(address.lock, timeout=0, thread_local=False), None
    with suppress(Timeout):
        lock.acquire()
        daemon = Daemon(address, lock)
    print(STARTED, file=sys.stderr, flush=True)
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
    start_logging(verbose=False)
    if daemon:
        daemon.run()


if __name__ == "__main__":
    main(*sys.argv[1:])
