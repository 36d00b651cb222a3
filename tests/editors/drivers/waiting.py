"""Waits on conditions. The limits only end a test that would otherwise hang."""

import time
from collections.abc import Callable
from contextlib import suppress

LIMIT_SECONDS = 120


def until(read: Callable[[], object], wanted: object, limit: float = LIMIT_SECONDS) -> object:
    """Gives the first value read that is wanted. `wanted` is a value, or a test of one."""
    deadline = time.monotonic() + limit
    while True:
        value = read()
        if wanted(value) if callable(wanted) else value == wanted:
            return value
        assert time.monotonic() < deadline, f"waited for {wanted!r}, but last saw {value!r}"
        time.sleep(0.05)


def until_after(act: Callable[[], object], read: Callable[[], object], wanted: object, limit: float = 8) -> object:
    """Acts again if need be, since on a busy machine an automatic request can run out of time."""
    for _ in range(8):
        act()
        with suppress(AssertionError):
            return until(read, wanted, limit)
    return until(read, wanted, limit=0)


def containing(*parts: str) -> Callable[[str], bool]:
    return lambda text: all(part in text for part in parts)
