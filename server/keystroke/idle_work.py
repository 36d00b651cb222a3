"""What the time between two keys is used for."""

import asyncio
from asyncio import sleep
from collections.abc import Callable
from dataclasses import replace

from smol_lsp.inference.backend import Backend, Job
from smol_lsp.inference.query import Completion, Query
from smol_lsp.server.workspace.workspace import Place, Workspace

# A KV snapshot is tens of megabytes and can't be interrupted, so it waits for a real pause.
_SNAPSHOT_AFTER_SECONDS = 1.5


class IdleWork:
    def __init__(
        self, workspace: Workspace, backend: Backend, on_prefetched: Callable[[Query, Completion], None]
    ) -> None:
        self._workspace = workspace
        self._backend = backend
        self._on_prefetched = on_prefetched
        self._jobs: list[Job[None]] = []
        self._looking_ahead: tuple[Query, Job[None]] | None = None
        self._snapshot: asyncio.Task[None] | None = None
        # The document and the line that it is for.
        self._line: tuple[str, int] | None = None

    def after_answer(self, place: Place, query: Query, looks_ahead: bool) -> None:
        self.stop()
        self._jobs.append(self._backend.save_answer(query))
        if looks_ahead:
            self._look_ahead(query)
            self._snapshot_after_pause(place, query)

    def after_type_through(self, place: Place, query: Query) -> None:
        """Within a line, what was prefetched still holds, and the work under way is better left alone."""
        if self._line != _line_of(query) or query.after_accept:
            self.stop()
            self._look_ahead(query)
        self._snapshot_after_pause(place, query)

    def resume(self) -> None:
        """Looks ahead again, if a next edit interrupted that."""
        if self._looking_ahead and self._looking_ahead[1].cancel.is_set():
            self._look_ahead(self._looking_ahead[0])

    async def until_done(self) -> None:
        """The KV snapshot aside, which waits for a pause."""
        while running := [job.result for job in self._jobs if not job.result.done()]:
            await asyncio.wait([asyncio.wrap_future(result) for result in running])

    def stop(self, uri: str | None = None) -> None:
        if uri and self._line and uri != self._line[0]:
            return
        for job in self._jobs:
            job.cancel.set()
        if self._snapshot:
            self._snapshot.cancel()
        self._jobs = []
        self._looking_ahead = None
        self._line = None

    def _look_ahead(self, query: Query) -> None:
        def store(prefetched: Completion) -> None:
            # It may have been on its way here when the settings changed.
            if job in self._jobs:
                self._on_prefetched(query, prefetched)

        loop = asyncio.get_running_loop()
        job = self._backend.look_ahead(query, lambda prefetched: loop.call_soon_threadsafe(store, prefetched))
        self._jobs.append(job)
        self._looking_ahead = query, job
        self._line = _line_of(query)

    def _snapshot_after_pause(self, place: Place, query: Query) -> None:
        async def save() -> None:
            await sleep(_SNAPSHOT_AFTER_SECONDS)
            await self.until_done()
            # Made again, as permission may have changed meanwhile.
            current = await self._workspace.query(place)
            if isinstance(current, Query):
                self._jobs.append(self._backend.save_kv_snapshot(replace(current, options=query.options)))

        if self._snapshot:
            self._snapshot.cancel()
        if not query.options.saves_power:
            self._snapshot = asyncio.ensure_future(save())


def _line_of(query: Query) -> tuple[str, int]:
    return query.document, query.before.rfind("\n")
