"""The one thread that owns the model, and runs the most urgent job on it."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, Generic

from smol_lsp.inference.backend import BackendState, Job, OnProgress, Priority, Result
from smol_lsp.inference.cancel import CancelFlag, CancelledError
from smol_lsp.inference.completion import disk_cache
from smol_lsp.inference.edit_query import EditAnswer, EditQuery, NextEdit
from smol_lsp.inference.loading.lifecycle import Lifecycle
from smol_lsp.inference.query import Completion, ModelConfig, Query
from smol_lsp.models.errors import SmolError

if TYPE_CHECKING:
    from smol_lsp.inference.completion.engine import Engine

_log = logging.getLogger(__name__)
_Step = Callable[[], object]


@dataclass(eq=False)
class _Entry(Generic[Result]):
    priority: Priority
    work: Callable[["Engine", CancelFlag], Result]
    # Asked for by hand, so worth a load even while loading is paused.
    is_invoked: bool = False
    job: Job[Result] = field(default_factory=Job)


class Worker:
    def __init__(self, on_state: Callable[[BackendState], None]) -> None:
        self._lifecycle = Lifecycle(on_state)
        self._lock = threading.Condition()
        self._config: ModelConfig | None = None
        self._idle_unload_seconds = 0.0
        # Unloading and clearing, which come before any job.
        self._chores: deque[_Step] = deque()
        self._wants_model = False
        self._load_flag = CancelFlag()
        # The jobs that are waiting or running, oldest first.
        self._queue: list[_Entry[Any]] = []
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

    def submit(self, query: Query, priority: Priority) -> Job[Completion]:
        return self._enqueue(_Entry(priority, lambda engine, cancel: engine.complete(query, cancel), query.invoked))

    def promote(self, job: Job[Completion]) -> bool:
        with self._lock:
            if job.cancel.is_set():
                return False
            for entry in self._queue:
                if entry.job is job:
                    entry.priority = Priority.REQUEST
            self._interrupt_below(Priority.REQUEST)
            return True

    def find_edit(self, query: EditQuery) -> Job[EditAnswer]:
        return self._enqueue(_Entry(Priority.NEXT_EDIT, lambda engine, cancel: engine.edits.find(query, cancel)))

    def look_past_edit(self, query: EditQuery, edit: NextEdit) -> Job[None]:
        return self._enqueue(_Entry(Priority.IDLE, lambda engine, cancel: engine.edits.look_ahead(query, edit, cancel)))

    def save_answer(self, query: Query) -> Job[None]:
        return self._enqueue(_Entry(Priority.IDLE, lambda engine, _: engine.save_answer(query)))

    def look_ahead(self, query: Query, on_progress: OnProgress) -> Job[None]:
        def work(engine: "Engine", cancel: CancelFlag) -> None:
            if self._lifecycle.may_look_ahead():
                engine.look_ahead(query, cancel, on_progress)
                self._lifecycle.looked_ahead()

        return self._enqueue(_Entry(Priority.IDLE, work))

    def save_kv_snapshot(self, query: Query) -> Job[None]:
        return self._enqueue(_Entry(Priority.IDLE, lambda engine, _: engine.planner.save(query)))

    def unload(self) -> None:
        with self._lock:
            for entry in self._queue:
                entry.job.cancel.set()
            self._load_flag.set()
            self._wants_model = False
            self._chores.append(partial(self._lifecycle.unload, "The model loads when it is next needed."))
            self._lock.notify()

    def reset(self) -> None:
        with self._lock:
            self.unload()
            self._chores.append(_clear_disk_cache)

    def close(self) -> None:
        with self._lock:
            self.unload()
            self._closed = True
        self._thread.join()

    def _enqueue(self, entry: _Entry[Result]) -> Job[Result]:
        with self._lock:
            self._interrupt_below(entry.priority)
            self._queue.append(entry)
            self._last_used = time.monotonic()
            self._lock.notify()
        return entry.job

    def _interrupt_below(self, priority: Priority) -> None:
        for entry in self._queue:
            if entry.priority > priority:
                entry.job.cancel.set()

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
            # The last load's upkeep ends with it.
            self._load_flag.set()
            self._load_flag = CancelFlag()
            return partial(self._load, self._config, self._load_flag)
        if self._queue:
            return partial(self._do, min(self._queue, key=lambda entry: entry.priority))
        if self._seconds_until_unload() == 0:
            return partial(self._lifecycle.unload, "Unloaded while idle. The next key loads the model again.")
        return None

    def _should_load(self) -> bool:
        is_wanted = self._wants_model and self._lifecycle.may_retry()
        self._wants_model = False
        is_invoked = any(entry.is_invoked and not entry.job.cancel.is_set() for entry in self._queue)
        return self._lifecycle.engine is None and (is_wanted or is_invoked)

    def _seconds_until_unload(self) -> float | None:
        if self._lifecycle.engine is None or not self._idle_unload_seconds:
            return None
        return max(self._last_used + self._idle_unload_seconds - time.monotonic(), 0)

    def _load(self, config: ModelConfig, cancel: CancelFlag) -> None:
        try:
            if (bundle := self._lifecycle.load(config, cancel)) and not config.saves_power:
                # Imported late, as it needs the runtime.
                from smol_lsp.inference.loading.upkeep import start_upkeep

                start_upkeep(config, bundle, lambda: self._last_used, self._reload, cancel)
        finally:
            with self._lock:
                self._last_used = time.monotonic()
                if self._lifecycle.engine is None and not cancel.is_set():
                    # They have had their try, and now end with no result.
                    for entry in self._queue:
                        entry.is_invoked = False

    def _reload(self) -> None:
        with self._lock:
            is_loaded = self._lifecycle.engine is not None
            self.unload()
            self._wants_model = is_loaded

    def _do(self, entry: _Entry[Any]) -> None:
        result = None
        try:
            entry.job.cancel.check()
            if self._lifecycle.engine is not None:
                result = entry.work(self._lifecycle.engine, entry.job.cancel)
            if result is not None:
                self._lifecycle.answered()
        except CancelledError:
            pass
        except Exception as error:
            self._lifecycle.failed(error, is_idle_work=entry.priority is Priority.IDLE)
            self.start_loading()
        finally:
            with self._lock:
                self._queue.remove(entry)
            entry.job.result.set_result(result)


def _clear_disk_cache() -> None:
    try:
        disk_cache.clear()
    except SmolError as error:
        _log.warning("%s", error)
