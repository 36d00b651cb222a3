"""The thread that owns one model, and runs the jobs of every window that uses it."""

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from smol_lsp.inference.cancel import CancelFlag, CancelledError
from smol_lsp.inference.jobs import Job, Priority, User, next_job
from smol_lsp.inference.loading.lifecycle import UNLOADED, Lifecycle, ModelState
from smol_lsp.inference.query import ModelConfig
from smol_lsp.inference.runtime.device import MakeRoom

Chore = Callable[[], object]


class Worker:
    """No method blocks. Callbacks come on its thread."""

    def __init__(self, config: ModelConfig, make_room: MakeRoom) -> None:
        self.config = config
        self.lifecycle = Lifecycle(config, self._announce, make_room)
        self.users: list[User] = []
        self.last_used = time.monotonic()
        self._lock = threading.Condition()
        self._state = replace(UNLOADED, config=config)
        self._chores: deque[Chore] = deque()
        self._wants_model = False
        self._load_flag = CancelFlag()
        # The jobs that are waiting or running, oldest first.
        self._queue: dict[Job[Any], User] = {}
        self._running: Job[Any] | None = None
        self._closed = False
        # A daemon, so that no download, build or pass keeps the process from exiting.
        self.thread = threading.Thread(target=self._run, name="smol-worker", daemon=True)
        self.thread.start()

    def add(self, user: User) -> None:
        with self._lock:
            if user not in self.users:
                self.users.append(user)
                if self._state.stage == "error":
                    # Starting an editor again is how people try again.
                    self.unload()
                else:
                    user.on_state(replace(self._state, warning=None))
                    self.do_first(self._reload_if_outdated)
            self._lock.notify()

    def remove(self, user: User) -> None:
        """It hears nothing after this, and all that was made from its text goes."""
        with self._lock:
            self.users.remove(user)
            for job in [job for job, owner in self._queue.items() if owner is user]:
                job.cancel.set()
            self.do_first(partial(self.lifecycle.forget, user.key))

    def start_loading(self) -> None:
        with self._lock:
            self._wants_model = not self._closed
            self.last_used = time.monotonic()
            self._lock.notify()

    def submit(self, job: Job[Any], user: User) -> None:
        with self._lock:
            self._queue[job] = user
            self.last_used = time.monotonic()
            if job.priority is not Priority.IDLE:
                user.asked()
            self.promote(job, job.priority)
            self._lock.notify()

    def promote(self, job: Job[Any], priority: Priority) -> None:
        with self._lock:
            job.priority = priority
            wanted = {each: user for each, user in self._queue.items() if not each.cancel.is_set()}
            if self._running in wanted and next_job(wanted) is not self._running:
                self._running.interrupt.set()

    def do_first(self, chore: Chore) -> None:
        """For work that needs no model, and must not run beside a job."""
        with self._lock:
            self._chores.append(chore)
            self._lock.notify()

    def unload(self, message: str = UNLOADED.message) -> None:
        with self._lock:
            for job in self._queue:
                job.cancel.set()
            self._load_flag.set()
            self._wants_model = False
            self.do_first(partial(self.lifecycle.unload, message))

    def close(self) -> None:
        with self._lock:
            self.unload()
            self._closed = True

    def _announce(self, state: ModelState) -> None:
        with self._lock:
            self._state = state
            for user in self.users:
                user.on_state(state)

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
                self.lifecycle.crashed(error)
            # It holds a job, and so a window's text.
            del step

    def _next_step(self) -> Chore | None:
        if self._chores:
            return self._chores.popleft()
        if self._should_load():
            # The last load's maintenance ends with it.
            self._load_flag.set()
            self._load_flag = CancelFlag()
            return partial(self._load, self._load_flag)
        if self._queue:
            job = self._running = next_job(self._queue)
            job.interrupt = CancelFlag()
            # The job's own window first.
            others = sorted(set(self.users) - {self._queue[job]}, key=lambda user: -user.asked_at)
            return partial(self._do, job, (self._queue[job], *others))
        if self._seconds_until_unload() == 0:
            return partial(self.lifecycle.unload, "Unloaded while idle. The next key loads the model again.")
        return None

    def _should_load(self) -> bool:
        is_wanted = self._wants_model and self.lifecycle.may_retry()
        self._wants_model = False
        is_invoked = any(job.is_invoked and not job.cancel.is_set() for job in self._queue)
        return self.lifecycle.model is None and (is_wanted or is_invoked)

    def _seconds_until_unload(self) -> float | None:
        """The window that wants it kept longest has its way."""
        kept = [user.idle_unload_seconds for user in self.users if user.is_enabled]
        if self.lifecycle.model is None or not kept or not all(kept):
            return None
        return max(self.last_used + max(kept) - time.monotonic(), 0)

    def _load(self, cancel: CancelFlag) -> None:
        try:
            if (bundle := self.lifecycle.load(cancel)) and self.config.budgets.runs_maintenance:
                # Imported late, as it needs the runtime.
                from smol_lsp.inference.loading.maintenance import start_maintenance

                start_maintenance(self.config, bundle, lambda: self.last_used, self._reload, cancel)
        finally:
            with self._lock:
                self.last_used = time.monotonic()
                if self.lifecycle.model is None and not cancel.is_set():
                    # The load failed. Without this, each waiting request would start another one.
                    for job in self._queue:
                        job.is_invoked = False

    def _reload_if_outdated(self) -> None:
        if self.lifecycle.is_outdated():
            self._reload()

    def _reload(self) -> None:
        with self._lock:
            is_loaded = self.lifecycle.model is not None
            self.unload()
            self._wants_model = is_loaded and not self._closed

    def _do(self, job: Job[Any], users: tuple[User, ...]) -> None:
        result, started, is_over = None, time.monotonic(), True
        try:
            with job.cancel.interrupting(job.interrupt.set):
                if self.lifecycle.model is not None:
                    result = job.work(self.lifecycle.engine_for([each.key for each in users]), job.interrupt)
            if result is not None:
                self.lifecycle.answered()
        except CancelledError:
            # If a more urgent job came, this one keeps its place in the queue.
            is_over = job.cancel.is_set()
        except Exception as error:
            self.lifecycle.failed(error, is_idle_work=job.priority is Priority.IDLE)
            self.start_loading()
        with self._lock:
            self._running = None
            if job.priority is not Priority.IDLE:
                users[0].served(time.monotonic() - started)
            if not is_over:
                return
            del self._queue[job]
        job.result.set_result(result)
