"""The one thread that owns the model, fed by a mailbox in which the newest request wins."""

import logging
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from smol_lsp.inference.backend import BackendState, Job, OnPieces, UnavailableError
from smol_lsp.inference.cancel import CancelFlag, CancelledError
from smol_lsp.inference.completion import disk_cache
from smol_lsp.inference.loading.lifecycle import Lifecycle
from smol_lsp.inference.query import ModelConfig, Query
from smol_lsp.models.errors import describe

if TYPE_CHECKING:
    from smol_lsp.inference.completion.engine import Engine

_log = logging.getLogger(__name__)

# A snapshot is tens of megabytes and can't be interrupted, so it waits for a real pause.
_SNAPSHOT_AFTER_SECONDS = 1.5
_Work = Callable[[], object]


class Worker:
    def __init__(self, on_state: Callable[[BackendState], None]) -> None:
        self._lifecycle = Lifecycle(on_state)
        self._mailbox = threading.Condition()
        self._config: ModelConfig | None = None
        self._idle_unload_seconds = 0.0
        self._chores: deque[_Work] = deque()
        self._wants_model = False
        self._waiting: Job | None = None
        self._ahead: tuple[Query, OnPieces] | None = None
        self._unsaved: Query | None = None
        self._job_flag, self._idle_flag, self._load_flag = CancelFlag(), CancelFlag(), CancelFlag()
        self._last_used = time.monotonic()
        self._closed = False
        # A daemon, so that no download, build or pass keeps the process from exiting.
        self._thread = threading.Thread(target=self._run, name="smol-worker", daemon=True)
        self._thread.start()

    def configure(self, config: ModelConfig, idle_unload_seconds: float) -> None:
        with self._mailbox:
            self._idle_unload_seconds = idle_unload_seconds
            if self._config not in (None, config):
                self.unload()
            self._config = config
            self._mailbox.notify()

    def start_loading(self) -> None:
        with self._mailbox:
            self._wants_model, self._last_used = True, time.monotonic()
            self._mailbox.notify()

    def submit(self, query: Query) -> Job:
        job = Job(query)
        with self._mailbox:
            self._supersede()
            self._waiting, self._job_flag, self._last_used = job, job.cancel, time.monotonic()
            self._mailbox.notify()
        return job

    def look_ahead(self, query: Query, on_pieces: OnPieces) -> None:
        with self._mailbox:
            self._idle_flag.set()
            self._ahead, self._last_used = (query, on_pieces), time.monotonic()
            self._mailbox.notify()

    def rest(self) -> None:
        with self._mailbox:
            self._idle_flag.set()
            self._ahead = self._unsaved = None

    def unload(self) -> None:
        with self._mailbox:
            self._supersede()
            self._load_flag.set()
            self._wants_model = False
            self._chores.append(partial(self._lifecycle.unload, "The model loads when it is next needed."))
            self._mailbox.notify()

    def reset(self) -> None:
        with self._mailbox:
            self.unload()
            self._chores.append(disk_cache.clear)

    def close(self) -> None:
        with self._mailbox:
            self.unload()
            self._closed = True
        self._thread.join()

    def _supersede(self) -> None:
        self.rest()
        self._job_flag.set()
        if self._waiting:
            self._waiting.result.set_result(None)
        self._waiting = None

    def _run(self) -> None:
        while True:
            with self._mailbox:
                while (task := self._next_task()) is None:
                    if self._closed:
                        return
                    self._mailbox.wait(self._seconds_until_due())
            task()

    def _next_task(self) -> _Work | None:
        lifecycle, job = self._lifecycle, self._waiting
        if self._chores:
            return self._chores.popleft()
        wanted, self._wants_model = self._wants_model, False
        is_invoked = job is not None and job.query.invoked and not job.cancel.is_set()
        if lifecycle.engine is None and self._config and (is_invoked or (wanted and lifecycle.may_retry())):
            self._load_flag = CancelFlag()
            return partial(self._load, self._config, self._load_flag)
        if job:
            self._waiting = None
            return partial(self._answer, job)
        if lifecycle.engine is None:
            self._ahead = self._unsaved = None
        elif self._ahead:
            (query, on_pieces), self._ahead, self._idle_flag = self._ahead, None, CancelFlag()
            self._unsaved = query
            return partial(self._guarded, partial(_use_idle_time, query, on_pieces, self._idle_flag))
        elif self._seconds_until_due() == 0:
            if (unsaved := self._unsaved) is None:
                return partial(lifecycle.unload, "Unloaded while idle. The next key loads the model again.")
            self._unsaved = None
            return partial(self._guarded, lambda engine: engine.planner.save(unsaved))
        return None

    def _seconds_until_due(self) -> float | None:
        delay = _SNAPSHOT_AFTER_SECONDS if self._unsaved else self._idle_unload_seconds
        if self._lifecycle.engine is None or not delay:
            return None
        return max(self._last_used + delay - time.monotonic(), 0)

    def _load(self, config: ModelConfig, cancel: CancelFlag) -> None:
        self._lifecycle.load(config, cancel)
        with self._mailbox:
            self._last_used = time.monotonic()
            if self._lifecycle.engine is None and not cancel.is_set():
                self._supersede()

    def _answer(self, job: Job) -> None:
        def answer(engine: "Engine") -> None:
            job.cancel.check()
            completion = engine.complete(job.query, job.cancel)
            job.result.set_result(completion)
            self._lifecycle.succeeded()
            if self._waiting is None:
                engine.save_answers()

        self._guarded(answer, job)

    def _guarded(self, work: Callable[["Engine"], None], job: Job | None = None) -> None:
        reason = None
        try:
            if self._lifecycle.engine is not None:
                work(self._lifecycle.engine)
        except CancelledError:
            pass
        except UnavailableError as error:
            self._lifecycle.unavailable(error)
        except Exception as error:
            # The frames only: an exception's own text could quote the document.
            _log.debug("%s", "".join(traceback.format_tb(error.__traceback__)))
            reason = describe(error)
        if job and not job.result.done():
            job.result.set_result(None)
        if reason:
            self._lifecycle.failed(reason)
            self.start_loading()


def _use_idle_time(query: Query, on_pieces: OnPieces, cancel: CancelFlag, engine: "Engine") -> None:
    engine.prefetch(query, cancel, on_pieces)
    engine.planner.grow(query, cancel)
