"""What became of the last completion and the last next edit, for `smol/explain` and `smol/prompt`."""

import logging
from typing import Any

from smol_lsp.inference.query import PromptPart
from smol_lsp.server.keystroke.outcome import EditOutcome, EditReason, Outcome, Reason
from smol_lsp.server.protocol.status import Status, short_context

_log = logging.getLogger(__name__)


class Explanation:
    def __init__(self, status: Status) -> None:
        self._status = status
        self._completion: tuple[Outcome, float | None] = Outcome(Reason.NO_REQUEST), None
        self._edit: tuple[EditOutcome, float | None] = EditOutcome(EditReason.NO_REQUEST), None
        self.prompt: tuple[PromptPart, ...] = ()

    def completed(self, outcome: Outcome, seconds: float) -> None:
        self._completion = outcome, seconds * 1000
        self.prompt = outcome.completion.prompt or self.prompt
        if (usage := outcome.completion.usage).prompt_tokens:
            self._status.note_context(usage.context_tokens, usage.full_context_tokens)
        _log.debug("%s in %.1f ms", outcome.reason.code, seconds * 1000)

    def edited(self, outcome: EditOutcome, seconds: float) -> None:
        self._edit = outcome, seconds * 1000
        self.prompt = outcome.answer.prompt or self.prompt
        _log.debug("next edit: %s in %.1f ms", outcome.reason.code, seconds * 1000)

    def as_json(self) -> dict[str, object]:
        outcome, milliseconds = self._completion
        edit, edit_milliseconds = self._edit
        usage = outcome.completion.usage
        was_asked = usage.prompt_tokens > 0
        described = self._described(outcome.reason, milliseconds)
        if usage.context_tokens < usage.full_context_tokens:
            described["message"] += f" {short_context(usage.context_tokens, usage.full_context_tokens)}"
        return {
            **described,
            "contextTokens": usage.context_tokens if was_asked else None,
            "promptTokens": usage.prompt_tokens if was_asked else None,
            "reusedTokens": usage.reused_tokens if was_asked else None,
            "nextEdit": self._described(edit.reason, edit_milliseconds) | {"confidence": edit.answer.confidence},
        }

    def _described(self, reason: Reason | EditReason, milliseconds: float | None) -> dict[str, Any]:
        details = {
            Reason.LOADING.name: self._status.state.message,
            Reason.MODEL_ERROR.name: self._status.state.message,
            Reason.NO_SETTINGS.name: self._status.settings_error,
        }
        message = f"{reason.message} {details.get(reason.name) or ''}".rstrip()
        return {"reason": reason.code, "message": message, "latencyMs": milliseconds}
