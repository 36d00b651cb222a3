"""The completions that the model is working on, at most one for each document."""

import asyncio
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from smol_lsp.inference.jobs import Job, Priority
from smol_lsp.inference.query import Completion, Query
from smol_lsp.inference.workers import Lease
from smol_lsp.server.threads import call_soon


@dataclass(frozen=True)
class Running:
    query: Query
    started: float
    job: Job[Completion]
    # Set as soon as the job is stopped, and not only when the worker gets round to the flag.
    completion: asyncio.Future[Completion | None]


class RunningJobs:
    def __init__(self, lease: Lease, give_way_until: Callable[[threading.Event], None]) -> None:
        self._lease = lease
        self._give_way_until = give_way_until
        self._by_uri: dict[str, Running] = {}

    def start(self, query: Query, priority: Priority) -> Running:
        """Joins the document's job if that has the same question, and else supersedes it."""
        running = self._by_uri.get(query.document)
        if running and running.query == query and not running.job.cancel.is_set():
            self._lease.promote(running.job, Priority.REQUEST)
            return running
        self.stop(query.document)
        loop = asyncio.get_running_loop()
        job = Job(priority, lambda engine, cancel: engine.complete(query, cancel), query.invoked)
        running = Running(query, time.monotonic(), self._lease.submit(job), loop.create_future())
        self._by_uri[query.document] = running
        answered = threading.Event()
        self._give_way_until(answered)
        running.job.result.add_done_callback(lambda _: answered.set())
        running.job.result.add_done_callback(lambda _: call_soon(loop, lambda: _finished(running)))
        return running

    def stop(self, uri: str | None, only: Running | None = None) -> None:
        """With no URI, in every document."""
        for document, running in list(self._by_uri.items()):
            if uri in (None, document) and (only is None or only is running):
                del self._by_uri[document]
                if not running.completion.done():
                    running.job.cancel.set()
                    running.completion.set_result(None)


def _finished(running: Running) -> None:
    if not running.completion.done():
        running.completion.set_result(running.job.result.result())
