"""How another thread hands a result to a window's event loop."""

import asyncio
from collections.abc import Callable
from contextlib import suppress


def call_soon(loop: asyncio.AbstractEventLoop, callback: Callable[[], object]) -> None:
    # The window may have closed meanwhile, and its loop with it.
    with suppress(RuntimeError):
        loop.call_soon_threadsafe(callback)
