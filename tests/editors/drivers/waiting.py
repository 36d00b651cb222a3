"""Waits on conditions. The limits only end a test that would otherwise hang."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

LIMIT_SECONDS = 120

_Value = TypeVar("_Value")


def until(read: Callable[[], _Value], wanted: object, limit: float = LIMIT_SECONDS) -> _Value:
    """Gives the first value read that is wanted. `wanted` is a value, or a test of one."""
    deadline = time.monotonic() + limit
    while True:
        value = read()
        if wanted(value) if callable(wanted) else value == wanted:
            return value
        assert time.monotonic() < deadline, f"waited for {wanted!r}, but last saw {value!r}"
        time.sleep(0.05)


def saved_text(path: Path) -> str:
    """During a save, an editor empties the file or moves it aside."""

    def read() -> str:
        with suppress(FileNotFoundError):
            return path.read_text()
        return ""

    return until(read, bool)


def containing(*parts: str) -> Callable[[str], bool]:
    return lambda text: all(part in text for part in parts)
