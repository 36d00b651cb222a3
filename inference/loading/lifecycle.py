"""Loads, unloads and rebuilds the engine, and says which state it is in. Runs on the worker thread."""

import ctypes
import gc
import logging
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from smol_lsp.inference.backend import BackendState, UnavailableError
from smol_lsp.inference.cancel import CancelFlag, CancelledError
from smol_lsp.inference.query import ModelConfig
from smol_lsp.models.errors import describe
from smol_lsp.models.progress import Progress

if TYPE_CHECKING:
    from smol_lsp.inference.completion.engine import Engine

_log = logging.getLogger(__name__)

_FIRST_RETRY_SECONDS = 2
_LAST_RETRY_SECONDS = 300
_FAULTS_BEFORE_FALLBACK = 2
_FAULTS_BEFORE_PAUSE = 4


class Lifecycle:
    def __init__(self, on_state: Callable[[BackendState], None]) -> None:
        self.engine: Engine | None = None
        self._on_state = on_state
        self._forget_failures()

    def may_retry(self) -> bool:
        return time.monotonic() >= self._retry_at

    def load(self, config: ModelConfig, cancel: CancelFlag) -> None:
        def report(progress: Progress) -> None:
            cancel.check()
            self._on_state(BackendState(progress.stage, self._note + progress.message, fraction=progress.fraction))

        try:
            report(Progress("loading", "starting"))
            # Imported late: ONNX Runtime takes time and memory that `initialize` should not wait for.
            from smol_lsp.inference.completion.engine import Engine
            from smol_lsp.inference.loading.loader import load

            loaded = load(config, report, cancel, self._failed_devices)
            cancel.check()
        except CancelledError:
            return
        except UnavailableError as error:
            self.unavailable(error)
            return
        except Exception as error:
            self._pause(describe(error))
            return
        self.engine = Engine(loaded.model, config.disk_cache)
        _return_free_memory()
        message = self._note + loaded.explanation
        self._on_state(BackendState("ready", message, loaded.model.device, warning=loaded.warning))

    def succeeded(self) -> None:
        self._faults, self._pause_seconds, self._note = 0, _FIRST_RETRY_SECONDS, ""

    def failed(self, reason: str) -> None:
        """After any fault the session's state is unknown, so it is dropped."""
        assert self.engine is not None
        _log.warning("Inference failed: %s", reason)
        self._faults += 1
        if self._faults >= _FAULTS_BEFORE_FALLBACK:
            self._failed_devices.add(self.engine.model.device)
        self._drop()
        self._note = f"Restarted after a fault ({reason.rstrip('.')}). "
        if self._faults >= _FAULTS_BEFORE_PAUSE:
            self._pause(f"The model keeps failing. {reason} Run `smol-lsp doctor`.")

    def unavailable(self, error: UnavailableError) -> None:
        self._drop()
        self._pause(str(error), error.retry_seconds)

    def unload(self, message: str) -> None:
        self._drop()
        self._forget_failures()
        self._on_state(BackendState("idle", message))

    def _pause(self, message: str, at_least: float = 0) -> None:
        _log.error("%s", message)
        self._retry_at = time.monotonic() + min(max(self._pause_seconds, at_least), _LAST_RETRY_SECONDS)
        self._pause_seconds = min(self._pause_seconds * 2, _LAST_RETRY_SECONDS)
        self._on_state(BackendState("error", message))

    def _drop(self) -> None:
        if self.engine is not None:
            self.engine.close()
            self.engine = None
            _return_free_memory()

    def _forget_failures(self) -> None:
        self._failed_devices: set[str] = set()
        self._retry_at = 0.0
        self.succeeded()


def _return_free_memory() -> None:
    gc.collect()
    if sys.platform == "linux":
        # glibc keeps freed memory unless asked. Other C libraries have no such call.
        with suppress(AttributeError):
            ctypes.CDLL(None).malloc_trim(0)
