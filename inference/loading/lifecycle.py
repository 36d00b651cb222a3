"""Loads, unloads and rebuilds a model, and says which state it is in. Runs on the worker thread."""

import gc
import logging
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from smol_lsp.inference.cancel import CancelFlag, CancelledError
from smol_lsp.inference.free_memory import return_free_memory
from smol_lsp.inference.query import ModelConfig
from smol_lsp.inference.runtime.device import MakeRoom
from smol_lsp.models import store
from smol_lsp.models.bundle import Bundle
from smol_lsp.models.errors import DeviceError, SmolError, UnavailableError, describe
from smol_lsp.models.progress import Progress
from smol_lsp.models.sources.locate import locate

if TYPE_CHECKING:
    from smol_lsp.inference.completion.engine import Engine
    from smol_lsp.inference.loading.loader import Loaded
    from smol_lsp.inference.model.interface import Model

_log = logging.getLogger(__name__)

_FIRST_RETRY_SECONDS = 2
_LAST_RETRY_SECONDS = 300
_FAULTS_BEFORE_FALLBACK = 2
_FAULTS_BEFORE_PAUSE = 4
_IDLE_FAULTS_BEFORE_GIVING_UP = 2
_NO_IDLE_WORK = " Idle work kept failing and is off, so suggestions may use less context. Lower `contextTokens`."


@dataclass(frozen=True)
class ModelState:
    stage: Literal["idle", "downloading", "building", "loading", "ready", "error"]
    message: str = ""
    device: str | None = None
    fraction: float | None = None
    # Something that the user should be told once, though the model works.
    warning: str | None = None
    # What it is about. The settings may have moved on since.
    config: ModelConfig | None = None


UNLOADED = ModelState("idle", "The model loads when it is next needed.")


class Lifecycle:
    def __init__(self, config: ModelConfig, on_state: Callable[[ModelState], None], make_room: MakeRoom) -> None:
        self.model: Model | None = None
        # One for each window, as an engine remembers frames and parses of the text that it was given.
        self._engines: dict[object, Engine] = {}
        self._bundle: Bundle | None = None
        self._config = config
        self._on_state = on_state
        self._make_room = make_room
        self._forget_failures()

    def engine_for(self, windows: Sequence[object]) -> "Engine":
        """That of the first. The others follow, the last used first."""
        from smol_lsp.inference.completion.engine import Engine

        assert self.model is not None
        if cache := self.model.cache:
            cache.windows = windows
        if windows[0] not in self._engines:
            self._engines[windows[0]] = Engine(self.model)
        return self._engines[windows[0]]

    def forget(self, window: object) -> None:
        if engine := self._engines.pop(window, None):
            engine.close()

    def is_outdated(self) -> bool:
        """Whether the model's files have changed since it was loaded, or its bundle was built again or removed."""
        if self.model is None or self._bundle is None:
            return False
        with suppress(SmolError, OSError):
            stored = store.bundles_in(store.home_of(locate(self._config.model)))
            return all(each.identity != self._bundle.identity for each in stored)
        return True

    def may_retry(self) -> bool:
        return time.monotonic() >= self._retry_at

    def may_look_ahead(self) -> bool:
        return self._idle_faults < _IDLE_FAULTS_BEFORE_GIVING_UP

    def load(self, cancel: CancelFlag) -> Bundle | None:
        """Gives the bundle that now runs, if one does."""

        def report(progress: Progress) -> None:
            cancel.check()
            self._announce(ModelState(progress.stage, self._note + progress.message, fraction=progress.fraction))

        try:
            report(Progress("loading", "starting"))
            # Imported late: ONNX Runtime takes time and memory that `initialize` should not wait for.
            import smol_lsp.inference.completion.engine  # noqa: F401  (so that no key waits for it)
            from smol_lsp.inference.loading.loader import load

            loaded = load(self._config, report, cancel, self._failed_devices, self._make_room)
            cancel.check()
        except CancelledError:
            return None
        except UnavailableError as error:
            self._unavailable(error)
            return None
        except Exception as error:
            _log.error("%s", describe(error))
            self._pause(describe(error))
            return None
        _collect_garbage()
        message = self._note + loaded.explanation
        warning = _new_warning(loaded)
        if not self.may_look_ahead():
            message = warning = message + _NO_IDLE_WORK
        # Last, so that an error above counts as a failed load, and a waiting request doesn't start another.
        self.model, self._bundle = loaded.model, loaded.bundle
        self._announce(ModelState("ready", message, loaded.model.device, warning=warning))
        return loaded.bundle

    def answered(self) -> None:
        self._faults = 0
        self._pause_seconds = _FIRST_RETRY_SECONDS
        self._note = ""

    def looked_ahead(self) -> None:
        self._idle_faults = 0

    def failed(self, error: Exception, is_idle_work: bool) -> None:
        if isinstance(error, UnavailableError):
            self._unavailable(error)
            return
        _log_without_its_text(error)
        # Any other error is a mistake in the text code. It costs one answer, and says nothing of the device.
        if self.model is None or not isinstance(error, (DeviceError, MemoryError)):
            return
        device, reason = self.model.device, describe(error)
        self._drop()
        self._note = f"Restarted after a fault ({reason.rstrip('.')}). "
        # Counted apart, as a request with a small prompt can succeed between two full prefills that fail.
        if is_idle_work:
            self._idle_faults += 1
            return
        self._faults += 1
        if self._faults >= _FAULTS_BEFORE_FALLBACK:
            self._failed_devices.add(device)
        if self._faults >= _FAULTS_BEFORE_PAUSE:
            self._pause(f"The model keeps failing. {reason} Run `smol-lsp doctor`.")

    def crashed(self, error: Exception) -> None:
        """For an error outside any job, as in loading or unloading."""
        _log_without_its_text(error)
        self.model = None
        self._engines.clear()
        self._pause(f"An internal error ({type(error).__name__}) stopped the model. A later key tries again.")

    def unload(self, message: str) -> None:
        self._drop()
        self._forget_failures()
        self._announce(ModelState("idle", message))

    def _announce(self, state: ModelState) -> None:
        self._on_state(replace(state, config=self._config))

    def _unavailable(self, error: UnavailableError) -> None:
        _log.error("%s", error)
        self._drop()
        self._pause(str(error), error.retry_seconds)

    def _pause(self, message: str, at_least: float = 0) -> None:
        self._retry_at = time.monotonic() + min(max(self._pause_seconds, at_least), _LAST_RETRY_SECONDS)
        self._pause_seconds = min(self._pause_seconds * 2, _LAST_RETRY_SECONDS)
        self._announce(ModelState("error", message))

    def _drop(self) -> None:
        for window in list(self._engines):
            self.forget(window)
        if self.model is not None:
            self.model = None
            _collect_garbage()

    def _forget_failures(self) -> None:
        self._failed_devices: set[str] = set()
        self._retry_at = 0.0
        self.answered()
        self.looked_ahead()


def _new_warning(loaded: "Loaded") -> str | None:
    """The status and `doctor` go on saying it."""
    if loaded.warning is None or loaded.bundle is None:
        return loaded.warning
    from smol_lsp.inference.loading.device_timings import read_timings, write_timings

    home = loaded.bundle.folder.parent
    timings = read_timings(home)
    write_timings(home, replace(timings, told=loaded.why_not_others))
    return None if timings.told == loaded.why_not_others else loaded.warning


def _log_without_its_text(error: Exception) -> None:
    """An exception's own text could quote the document."""
    _log.warning("Inference failed: %s", type(error).__name__)
    _log.debug("%s", "".join(traceback.format_tb(error.__traceback__)))


def _collect_garbage() -> None:
    gc.collect()
    return_free_memory()
