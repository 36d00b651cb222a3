"""Tells the editor what the model is doing: `smol/status`, work-done progress, and each problem once."""

import asyncio
import uuid
from collections.abc import Sequence
from contextlib import suppress

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer

from smol_lsp.inference.loading.lifecycle import UNLOADED, ModelState
from smol_lsp.inference.query import ModelConfig
from smol_lsp.models.home import config_file
from smol_lsp.server import reasons
from smol_lsp.server.settings.schema import Settings

STATUS = "smol/status"
_BUSY = ("downloading", "building", "loading")
# Each stage's part of the one progress bar.
_PERCENTAGES = {"downloading": (0, 70), "building": (70, 95), "loading": (95, 100)}
_MOST_REMEMBERED_PROBLEMS = 256
_MOST_SHORT_ANSWERS = 20


class Status:
    def __init__(self, server: LanguageServer) -> None:
        self._server = server
        self.state = UNLOADED
        self.settings = Settings()
        self.settings_error: str | None = None
        self.client_shows_errors = False
        # Set at each new state, for whoever cleared it.
        self.changed = asyncio.Event()
        self._sent: dict[str, str | None] = {}
        self._short_answers = 0
        self._context_note = ""
        self._told: set[str] = set()
        self._progress: asyncio.Queue[ModelState] | None = None
        self._tasks: set[asyncio.Task[None]] = set()

    def apply(self, settings: Settings, errors: Sequence[str]) -> None:
        if _model_of(settings.model_config()) != _model_of(self.settings.model_config()):
            # Someone who goes back to a model that failed has asked for it anew.
            self._told.discard(self.state.message)
        self.settings = settings
        self.changed.set()
        self.settings_error = " ".join([*errors, "Meanwhile, nothing is suggested."]) if errors else None
        self._send()
        if self.settings_error:
            self._tell_error(self.settings_error)

    def update(self, state: ModelState) -> None:
        self.state = state
        self.changed.set()
        self._short_answers, self._context_note = 0, ""
        self._send()
        self._show_progress(state)
        if state.stage == "error":
            self._tell_error(state.message)
        elif state.warning:
            self.tell_once(state.warning)

    def why_not_ready(self) -> reasons.Reason | None:
        return {"ready": None, "error": reasons.MODEL_ERROR}.get(self.state.stage, reasons.LOADING)

    def note_context(self, used: int, full: int) -> None:
        """A short context is usual just after a jump, and is news only when it lasts."""
        self._short_answers = self._short_answers + 1 if used < full else 0
        if self._short_answers in (0, _MOST_SHORT_ANSWERS):
            self._context_note = f" {reasons.short_context(used, full).message}" if used < full else ""
            self._send()

    def tell_once(self, problem: str, kind: types.MessageType = types.MessageType.Warning) -> None:
        if problem not in self._told and len(self._told) < _MOST_REMEMBERED_PROBLEMS:
            self._told.add(problem)
            self._server.window_show_message(types.ShowMessageParams(kind, f"smol-lsp: {problem}"))

    def close(self) -> None:
        for task in self._tasks:
            task.cancel()

    def _tell_error(self, problem: str) -> None:
        if not self.client_shows_errors:
            self.tell_once(problem, types.MessageType.Error)

    def _send(self) -> None:
        state, enabled = self.state, self.settings.enabled
        if state.config and _model_of(state.config) != _model_of(self.settings.model_config()):
            state = UNLOADED
        percent = "" if state.fraction is None else f", {state.fraction:.0%}"
        status = {
            "state": ("loading" if state.stage == "building" else state.stage) if enabled else "off",
            "model": self.settings.model,
            "device": state.device,
            "message": state.message + percent + self._context_note if enabled else "Suggestions are off.",
        }
        if self.settings_error:
            status |= {"state": "error", "message": self.settings_error, "cause": "settings"}
            status["file"] = str(config_file()) if str(config_file()) in self.settings_error else None
        elif status["state"] == "error":
            status["cause"] = "endpoint" if self.settings.endpoint else "model"
        if status != self._sent:
            self._sent = status
            self._server.protocol.notify(STATUS, status)

    def _show_progress(self, state: ModelState) -> None:
        window = self._server.client_capabilities.window
        if self._progress is None and state.stage in _BUSY and window and window.work_done_progress:
            self._progress = asyncio.Queue()
            task = asyncio.ensure_future(self._report(self._progress))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        if self._progress is not None:
            self._progress.put_nowait(state)
            if state.stage not in _BUSY:
                self._progress = None

    async def _report(self, states: asyncio.Queue[ModelState]) -> None:
        token, progress = f"smol-{uuid.uuid4()}", self._server.work_done_progress
        with suppress(JsonRpcException):
            await progress.create_async(token)
            progress.begin(token, types.WorkDoneProgressBegin("smol-lsp", percentage=0))
            percentage = 0
            while (state := await states.get()).stage in _BUSY:
                if state.fraction is not None:
                    first, last = _PERCENTAGES[state.stage]
                    percentage = max(percentage, int(first + (last - first) * state.fraction))
                progress.report(token, types.WorkDoneProgressReport(message=state.message, percentage=percentage))
            progress.end(token, types.WorkDoneProgressEnd(message=state.stage))
        progress.tokens.pop(token, None)


def _model_of(config: ModelConfig) -> object:
    return config.model, config.device, config.precision, config.endpoint, config.endpoint_model
