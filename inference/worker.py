"""The one thread that owns the model, and runs the most urgent job on it."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from enum import IntEnum
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from smol_lsp.inference.cancel import CancelFlag, CancelledError
from smol_lsp.inference.completion import disk_cache
from smol_lsp.inference.loading.lifecycle import Lifecycle, ModelState
from smol_lsp.inference.query import Completion, ModelConfig, Query
from smol_lsp.models.errors import SmolError

if TYPE_CHECKING:
    from smol_lsp.inference.completion.engine import Engine

_log = logging.getLogger(__name__)
_Step = Callable[[], object]
Result = TypeVar("Result")


class Priority(IntEnum):
    """Most urgent first. A job interrupts a less urgent one, which starts again afterwards."""

    # An editor is waiting for it.
    REQUEST = 0
    NEXT_EDIT = 1
    # An edit announced a request that has not come yet.
    SPECULATION = 2
    IDLE = 3


@dataclass(eq=False)
class Job(Generic[Result]):
    priority: Priority
    work: Callable[["Engine", CancelFlag], Result]
    # Asked for by hand, so worth a load even while loading is paused.
    is_invoked: bool = False
    # Always set: to None when the job was cancelled, or failed.
    result: Future[Result | None] = field(default_factory=Future)
    cancel: CancelFlag = field(default_factory=CancelFlag)
    # Set to end the present try.
    interrupt: CancelFlag = field(default_factory=CancelFlag)


class Worker:
    """No method but `close` blocks. Callbacks come on its thread."""

    def __init__(self, on_state: Callable[[ModelState], None]) -> None:
        self._lifecycle = Lifecycle(on_state)
        self._lock = threading.Condition()
        self._config: ModelConfig | None = None
        self._idle_unload_seconds = 0.0
        self._chores: deque[_Step] = deque()
        self._wants_model = False
        self._load_flag = CancelFlag()
        # The jobs that are waiting or running, oldest first.
        self._queue: list[Job[Any]] = []
        self._last_used = time.monotonic()
        self._closed = False
        # A daemon, so that no download, build or pass keeps the process from exiting.
        self._thread = threading.Thread(target=self._run, name="smol-worker", daemon=True)
        self._thread.start()

    def configure(self, config: ModelConfig, idle_unload_seconds: float) -> None:
        with self._lock:
            self._idle_unload_seconds = idle_unload_seconds
            if self._config not in (None, config):
                self.unload()
            self._config = config
            self._lock.notify()

    def start_loading(self) -> None:
        with self._lock:
            self._wants_model = True
            self._last_used = time.monotonic()
            self._lock.notify()

    def submit(self, job: Job[Result]) -> Job[Result]:
        with self._lock:
            self._queue.append(job)
            self.promote(job, job.priority)
            self._last_used = time.monotonic()
            self._lock.notify()
        return job

    def promote(self, job: Job[Any], priority: Priority) -> None:
        with self._lock:
            job.priority = priority
            for other in self._queue:
                if other.priority > priority:
                    other.interrupt.set()

    def look_ahead(self, query: Query, on_progress: Callable[[Completion], object]) -> Job[None]:
        def work(engine: "Engine", cancel: CancelFlag) -> None:
            if self._lifecycle.may_look_ahead():
                engine.look_ahead(query, cancel, on_progress)
                self._lifecycle.looked_ahead()

        return self.submit(Job(Priority.IDLE, work))

    def do_first(self, chore: _Step) -> None:
        """For work that needs no model, and must not run beside a job."""
        with self._lock:
            self._chores.append(chore)
            self._lock.notify()

    def unload(self) -> None:
        with self._lock:
            for job in self._queue:
                job.cancel.set()
            self._load_flag.set()
            self._wants_model = False
            self.do_first(partial(self._lifecycle.unload, "The model loads when it is next needed."))

    def reset(self) -> None:
        """Drops the model and every cache."""
        self.unload()
        self.do_first(_clear_disk_cache)

    def close(self) -> None:
        with self._lock:
            self.unload()
            self._closed = True
        self._thread.join()

    def _run(self) -> None:
        while True:
            with self._lock:
                while (step := self._next_step()) is None:
                    if self._closed:
                        return
                    self._lock.wait(self._seconds_until_unload())
            try:
                step()
            except Exception as error:
                self._lifecycle.crashed(error)

    def _next_step(self) -> _Step | None:
        if self._chores:
            return self._chores.popleft()
        if self._config and self._should_load():
            # The last load's maintenance ends with it.
            self._load_flag.set()
            self._load_flag = CancelFlag()
            return partial(self._load, self._config, self._load_flag)
        if self._queue:
            job = min(self._queue, key=lambda job: job.priority)
            job.interrupt = CancelFlag()
            return partial(self._do, job)
        if self._seconds_until_unload() == 0:
            return partial(self._lifecycle.unload, "Unloaded while idle. The next key loads the model again.")
        return None

    def _should_load(self) -> bool:
        is_wanted = self._wants_model and self._lifecycle.may_retry()
        self._wants_model = False
        is_invoked = any(job.is_invoked and not job.cancel.is_set() for job in self._queue)
        return self._lifecycle.engine is None and (is_wanted or is_invoked)

    def _seconds_until_unload(self) -> float | None:
        if self._lifecycle.engine is None or not self._idle_unload_seconds:
            return None
        return max(self._last_used + self._idle_unload_seconds - time.monotonic(), 0)

    def _load(self, config: ModelConfig, cancel: CancelFlag) -> None:
        try:
            if (bundle := self._lifecycle.load(config, cancel)) and config.budgets.runs_maintenance:
                # Imported late, as it needs the runtime.
                from smol_lsp.inference.loading.maintenance import start_maintenance

                start_maintenance(config, bundle, lambda: self._last_used, self._reload, cancel)
        finally:
            with self._lock:
                self._last_used = time.monotonic()
                if self._lifecycle.engine is None and not cancel.is_set():
                    # The load failed. Without this, each waiting request would start another one.
                    for job in self._queue:
                        job.is_invoked = False

    def _reload(self) -> None:
        with self._lock:
            is_loaded = self._lifecycle.engine is not None
            self.unload()
            self._wants_model = is_loaded

    def _do(self, job: Job[Any]) -> None:
        result = None
        try:
            with job.cancel.interrupting(job.interrupt.set):
                if self._lifecycle.engine is not None:
                    result = job.work(self._lifecycle.engine, job.interrupt)
            if result is not None:
                self._lifecycle.answered()
        except CancelledError:
            if not job.cancel.is_set():
                # A more urgent job came, so this one keeps its place in the queue.
                return
        except Exception as error:
            self._lifecycle.failed(error, is_idle_work=job.priority is Priority.IDLE)
            self.start_loading()
        with self._lock:
            self._queue.remove(job)
        job.result.set_result(result)


def _clear_disk_cache() -> None:
    try:
        disk_cache.clear()
    except SmolError as error:
        _log.warning("%s", error)
