"""A process has one worker for each model in use. A window holds a lease on the one that its settings name."""

import threading
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import psutil

from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.jobs import Job, Priority, Result, User
from smol_lsp.inference.loading.lifecycle import ModelState
from smol_lsp.inference.query import Completion, ModelConfig, Query
from smol_lsp.inference.runtime import cuda_driver
from smol_lsp.inference.runtime.device import CUDA, USABLE_MEMORY_SHARE, Device
from smol_lsp.inference.worker import Chore, Worker

if TYPE_CHECKING:
    from smol_lsp.inference.completion.engine import Engine

_MADE_ROOM = "Unloaded to make room for another window's model. The next key loads it again."
_MOST_UNLOADING_SECONDS = 10


class Workers:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._by_config: dict[ModelConfig, Worker] = {}
        # Whether each one's last load was into a GPU's own memory, and about how many bytes it took.
        self._footprints: dict[ModelConfig, tuple[bool, float]] = {}

    def move(self, user: User, old: Worker | None, config: ModelConfig) -> Worker:
        with self._lock:
            if old and old.config != config:
                old.remove(user)
            is_new = config not in self._by_config
            if is_new:
                self._by_config[config] = Worker(config, partial(self._make_room, config))
            worker = self._by_config[config]
            worker.add(user)
            for closed in self._drop_unwanted():
                # Its memory must be free before the next model takes any.
                if is_new:
                    worker.do_first(closed.thread.join)
            return worker

    def leave(self, user: User, worker: Worker) -> None:
        """The last window's model stays, as a window that is reloaded comes straight back."""
        with self._lock:
            worker.remove(user)
            if any(each.users for each in self._by_config.values()):
                self._drop_unwanted()

    def loaded(self) -> list[str]:
        with self._lock:
            models = {config: worker.lifecycle.model for config, worker in self._by_config.items()}
        return [f"{config.model} on {model.device}" for config, model in models.items() if model]

    def close(self) -> None:
        """Once every window has left. It waits for the threads."""
        with self._lock:
            closed = self._drop_unwanted()
        for worker in closed:
            worker.thread.join()

    def _drop_unwanted(self) -> list[Worker]:
        closed = [worker for worker in self._by_config.values() if not worker.users]
        for worker in closed:
            del self._by_config[worker.config]
            self._footprints.pop(worker.config, None)
            worker.close()
        for worker in self._by_config.values():
            if not any(user.is_enabled for user in worker.users):
                worker.unload()
        return closed

    def _make_room(self, config: ModelConfig, device: Device, needed: float) -> None:
        """Runs on the thread that is about to load. The models unused for longest go until its own fits."""
        on_gpu = device is CUDA
        with self._lock:
            self._footprints[config] = on_gpu, needed
            sizes = {each: size for each, (place, size) in self._footprints.items() if place == on_gpu}
            loaded = [it for each, it in self._by_config.items() if each in sizes and it.lifecycle.model is not None]
        loaded.sort(key=lambda worker: -worker.last_used)
        while loaded and needed > _room(on_gpu, sum(sizes[worker.config] for worker in loaded)):
            worker, is_unloaded = loaded.pop(), threading.Event()
            worker.unload(_MADE_ROOM)
            worker.do_first(is_unloaded.set)
            is_unloaded.wait(_MOST_UNLOADING_SECONDS)


def _room(on_gpu: bool, taken: float) -> float:
    if on_gpu:
        return cuda_driver.total_memory() * USABLE_MEMORY_SHARE - taken
    # Weights that are mapped from disk count as available, though they are read at every token.
    memory = psutil.virtual_memory()
    return min(memory.available, memory.total * USABLE_MEMORY_SHARE - taken)


class Lease:
    """No method blocks. Jobs may be submitted once it is configured."""

    def __init__(self, workers: Workers, on_state: Callable[[ModelState], object]) -> None:
        self._workers = workers
        self._user = User(on_state)
        self._early_chores: list[Chore] = []
        self.worker: Worker | None = None

    def configure(self, config: ModelConfig, idle_unload_seconds: float, is_enabled: bool = True) -> None:
        self._user.idle_unload_seconds, self._user.is_enabled = idle_unload_seconds, is_enabled
        self.worker = self._workers.move(self._user, self.worker, config)
        while self._early_chores:
            self.worker.do_first(self._early_chores.pop())

    def follow(self, other: "Lease") -> None:
        assert other.worker
        self.configure(other.worker.config, other._user.idle_unload_seconds, other._user.is_enabled)

    def close(self) -> None:
        worker, self.worker = self.worker, None
        if worker:
            self._workers.leave(self._user, worker)

    def start_loading(self) -> None:
        if self.worker:
            self.worker.start_loading()

    def unload(self) -> None:
        """For every window that shares the model."""
        if self.worker:
            self.worker.unload()

    def do_first(self, chore: Chore) -> None:
        """On any thread."""
        if worker := self.worker:
            worker.do_first(chore)
        else:
            self._early_chores.append(chore)

    def submit(self, job: Job[Result]) -> Job[Result]:
        assert self.worker
        self.worker.submit(job, self._user)
        return job

    def promote(self, job: Job[Any], priority: Priority) -> None:
        assert self.worker
        self.worker.promote(job, priority)

    def look_ahead(self, query: Query, on_progress: Callable[[Completion], object]) -> Job[None]:
        assert self.worker
        lifecycle = self.worker.lifecycle

        def work(engine: "Engine", cancel: CancelFlag) -> None:
            if lifecycle.may_look_ahead():
                engine.look_ahead(query, cancel, on_progress)
                lifecycle.looked_ahead()

        return self.submit(Job(Priority.IDLE, work))
