"""When to work on the request that an edit announces, before it has come."""

import asyncio
from collections.abc import Awaitable, Callable

from smol_lsp.inference.backend import Priority

# Most editors ask straight after the edit, and then speculation would only check permission twice.
_AFTER_SECONDS = 0.005

Work = Callable[[Priority], Awaitable[None]]


class Speculation:
    def __init__(self) -> None:
        # The document and the work, until that is done or stopped.
        self._wanted: tuple[str, Work] | None = None
        self._running: asyncio.TimerHandle | asyncio.Task[None] | None = None

    def start(self, uri: str, work: Work) -> None:
        self.stop()
        self._wanted = uri, work
        self._running = asyncio.get_running_loop().call_later(_AFTER_SECONDS, self._begin, work, Priority.SPECULATION)

    def stop(self) -> None:
        self._cancel()
        self._wanted = None

    def postpone(self, uri: str) -> bool:
        """Gives whether this document had any to postpone."""
        if self._wanted is None or self._wanted[0] != uri:
            return False
        self._cancel()
        return True

    def resume(self) -> None:
        """As idle work: no request is expected any more, but the next key there should find a warm cache."""
        if self._wanted and self._running is None:
            self._begin(self._wanted[1], Priority.IDLE)

    def _begin(self, work: Work, priority: Priority) -> None:
        self._running = asyncio.ensure_future(self._finish(work, priority))

    async def _finish(self, work: Work, priority: Priority) -> None:
        await work(priority)
        self._wanted = self._running = None

    def _cancel(self) -> None:
        if self._running:
            self._running.cancel()
        self._running = None
