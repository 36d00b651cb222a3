"""A worker that outlives each tab's server, so that a reload neither loads the model again nor stops a download."""

import threading
from collections.abc import Callable

from smol_lsp.inference.loading.lifecycle import ModelState
from smol_lsp.inference.query import ModelConfig
from smol_lsp.inference.worker import Worker

_OnState = Callable[[ModelState], None]


class SharedWorker(Worker):
    def __init__(self) -> None:
        self._telling = threading.Lock()
        self._state: ModelState | None = None
        self._borrower: _OnState | None = None
        self._listener: _OnState | None = None
        super().__init__(self._tell)

    def lend(self, on_state: _OnState) -> "SharedWorker":
        """The new server hears nothing until it configures the worker, as it may not speak before `initialize`."""
        with self._telling:
            self._borrower = on_state
            self._listener = None
        return self

    def configure(self, config: ModelConfig, idle_unload_seconds: float) -> None:
        super().configure(config, idle_unload_seconds)
        with self._telling:
            if self._listener is None and self._borrower:
                self._listener = self._borrower
                if self._state:
                    self._listener(self._state)

    def reset(self) -> None:
        """The cache on disk is the editors'."""
        self.unload()

    def _tell(self, state: ModelState) -> None:
        with self._telling:
            self._state = state
            if self._listener:
                self._listener(state)
