"""What the time between two keys is used for."""

import asyncio
from collections.abc import Callable

from smol_lsp.inference.jobs import Job, Priority
from smol_lsp.inference.query import Completion, Query
from smol_lsp.inference.workers import Lease
from smol_lsp.server.permission.stored_answers import store_answer
from smol_lsp.server.threads import call_soon


class IdleWork:
    def __init__(self, lease: Lease, on_prefetched: Callable[[Query, Completion], None]) -> None:
        self._lease = lease
        self._on_prefetched = on_prefetched
        self._jobs: list[Job[None]] = []
        # The document and the line that it is for.
        self._line: tuple[str, int] | None = None

    def after_answer(self, query: Query, completion: Completion, looks_ahead: bool) -> None:
        self.stop()
        storing = Job(Priority.IDLE, lambda engine, _: store_answer(engine.disk_cache, query, completion))
        self._jobs.append(self._lease.submit(storing))
        if looks_ahead:
            self._look_ahead(query)

    def after_type_through(self, query: Query) -> None:
        """Within a line, what was prefetched still holds, and the work under way is better left alone."""
        if self._line != _line_of(query) or query.after_accept:
            self.stop()
            self._look_ahead(query)

    async def until_done(self) -> None:
        while running := [job.result for job in self._jobs if not job.result.done()]:
            await asyncio.wait([asyncio.wrap_future(result) for result in running])

    def stop(self, uri: str | None = None) -> None:
        if uri and self._line and uri != self._line[0]:
            return
        for job in self._jobs:
            job.cancel.set()
        self._jobs = []
        self._line = None

    def _look_ahead(self, query: Query) -> None:
        def store(prefetched: Completion) -> None:
            # It may have been on its way here when the settings changed.
            if job in self._jobs:
                self._on_prefetched(query, prefetched)

        loop = asyncio.get_running_loop()
        job = self._lease.look_ahead(query, lambda prefetched: call_soon(loop, lambda: store(prefetched)))
        self._jobs.append(job)
        self._line = _line_of(query)


def _line_of(query: Query) -> tuple[str, int]:
    return query.document, query.before.rfind("\n")
