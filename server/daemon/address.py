"""Where an engine listens, and what a relay and an engine say to each other. Importing this must stay quick."""

import hashlib
import json
import os
import re
import socket
import stat
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from importlib.util import find_spec
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Connection, answer_challenge, deliver_challenge
from pathlib import Path
from typing import Any

from smol_lsp import inference, models, server
from smol_lsp.models.errors import SmolError
from smol_lsp.models.home import cache_folder

RECORD_VERSION = 1
ANSWER_SECONDS = 5.0
# An engine's last line on standard error, unless it failed.
STARTED = "started"
# These decide what may be read, where text is sent and which device runs, so windows that differ in one can't share.
_DECIDING_VARIABLE = re.compile(
    r"(?i)SMOL_LSP_(?!HOME)\w+|HF_(?!HUB_DISABLE|HUB_VERBOSITY)\w+|\w+_PROXY|SSL_CERT_\w+|CUDA_VISIBLE_DEVICES"
    r"|GIT_CONFIG_(?:GLOBAL|SYSTEM|NOSYSTEM)|XDG_CONFIG_HOME|HOME|TMPDIR"
)
# What a connection raises once its other end has gone.
GONE = (OSError, EOFError)


class Tag(bytes, Enum):
    """The first byte of each packet."""

    # Both ways: a message of the protocol.
    MESSAGE = b"m"
    # To the engine. A connection starts with one of the first three.
    WINDOW = b"w"
    DESCRIBE = b"d"
    STOP = b"s"
    TOO_LONG = b"t"
    END_OF_INPUT = b"e"
    # To a relay.
    WELCOME = b"W"
    LOG = b"L"
    EXIT = b"X"
    STOPPED = b"S"
    RUN_ALONE = b"A"


@dataclass(frozen=True)
class Address:
    folder: Path
    name: str

    @classmethod
    def ours(cls) -> "Address":
        """An upgrade gives a new name, so the old engine serves only the windows that it had."""
        variables = sorted(each for each in os.environ.items() if _DECIDING_VARIABLE.fullmatch(each[0]))
        # An editor's own install may have the CUDA libraries where another's doesn't.
        facts = socket.gethostname(), os.path.realpath(cache_folder()), variables, find_spec("nvidia") is not None
        digest = hashlib.sha256(ascii(facts).encode())
        for package in (inference, models, server):
            for source in sorted(Path(package.__path__[0]).rglob("*.py")):
                digest.update(source.read_bytes())
        return cls(private_folder(), digest.hexdigest()[:16])

    @property
    def socket(self) -> str:
        return rf"\\.\pipe\smol-lsp-{self.name}" if sys.platform == "win32" else str(self.folder / f"{self.name}.sock")

    @property
    def lock(self) -> Path:
        """The engine holds it for as long as it lives."""
        return self.folder / f"{self.name}.lock"

    @property
    def record(self) -> Path:
        return self.folder / f"{self.name}.json"

    def read_record(self) -> dict[str, Any] | None:
        with suppress(OSError, ValueError, KeyError, TypeError):
            record: dict[str, Any] = json.loads(self.record.read_bytes())
            if record["version"] == RECORD_VERSION:
                return record
        return None

    def connect(self, greeting: bytes) -> tuple[Connection, bytes] | None:
        """With the engine's first packet. None where none is there, and an error where one is and doesn't answer."""
        if (record := self.read_record()) is None:
            return None
        with suppress(*GONE, AuthenticationError):
            connection, key = Client(self.socket), bytes.fromhex(record["key"])
            if connection.poll(ANSWER_SECONDS):
                # Windows lets any user take a pipe's name, so each side proves that it can read the record.
                answer_challenge(connection, key)
                deliver_challenge(connection, key)
                connection.send_bytes(greeting)
                if connection.poll(ANSWER_SECONDS):
                    return connection, connection.recv_bytes()
            connection.close()
            raise SmolError(f"The engine (process {record['pid']}) doesn't answer. `smol-lsp stop` ends it.")
        return None


def private_folder() -> Path:
    """Not in the home folder, which may be on a network disk that has no sockets or locks."""
    if sys.platform == "win32":
        folder = Path(tempfile.gettempdir(), "smol-lsp")
        folder.mkdir(mode=0o700, exist_ok=True)
        return folder
    runtime = os.environ.get("XDG_RUNTIME_DIR", "")
    folder = Path(runtime if os.access(runtime, os.W_OK) else tempfile.gettempdir(), f"smol-lsp-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise SmolError(f"{folder} is not a folder that only you can enter. Remove it, or set XDG_RUNTIME_DIR.")
    return folder.absolute()
