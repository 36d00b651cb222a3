"""What became of the last completion and next edit, for `smol/explain`, `smol/prompt` and `smol/pieces`."""

import logging
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from smol_lsp.inference.query import PromptPart
from smol_lsp.inference.text.cursor import read_cursor
from smol_lsp.inference.text.piece_status import piece_statuses
from smol_lsp.server import prompt_view, reasons
from smol_lsp.server.keystroke.completer import Outcome
from smol_lsp.server.keystroke.next_edits import EditOutcome
from smol_lsp.server.protocol.status import Status, short_context
from smol_lsp.server.workspace import Workspace

_log = logging.getLogger(__name__)


class Explanation:
    def __init__(self, status: Status, workspace: Workspace) -> None:
        self._status = status
        self._workspace = workspace
        self._completion: tuple[Outcome, float | None] = Outcome(reasons.NO_REQUEST), None
        self._edit: tuple[EditOutcome, float | None] = EditOutcome(reasons.NO_REQUEST), None
        self._prompt: tuple[PromptPart, ...] = ()

    def completed(self, outcome: Outcome, seconds: float) -> None:
        self._completion = outcome, seconds * 1000
        self._prompt = outcome.completion.prompt or self._prompt
        if (usage := outcome.completion.usage).prompt_tokens:
            self._status.note_context(usage.context_tokens, usage.full_context_tokens)
        _log.debug("%s in %.1f ms", outcome.reason.code, seconds * 1000)

    def edited(self, outcome: EditOutcome, seconds: float) -> None:
        self._edit = outcome, seconds * 1000
        self._prompt = outcome.answer.prompt or self._prompt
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
            "tokensPerSecond": usage.tokens_a_second,
            "minConfidence": self._status.settings.min_confidence,
            "nextEdit": self._described(edit.reason, edit_milliseconds) | {"confidence": edit.answer.confidence},
        }

    async def prompt(self, params: object) -> dict[str, object]:
        prompt = self._prompt
        parts = prompt_view.as_json(prompt, await self._withheld(prompt))
        return {"parts": parts, "text": prompt_view.as_text(parts) or "The model has not been asked yet."}

    async def pieces(self, params: object) -> list[dict[str, object]]:
        outcome, _ = self._completion
        if outcome.query is None or await self._withheld(outcome.completion.prompt):
            return []
        return [asdict(piece) for piece in piece_statuses(read_cursor(outcome.query), outcome.completion)]

    async def _withheld(self, prompt: Iterable[PromptPart]) -> set[str]:
        """Its sources that have been closed or excluded since."""
        withheld = set()
        for uri in {part.source for part in prompt if part.source}:
            document = self._workspace.documents.get(uri)
            if document is None or await self._workspace.refusal(document):
                withheld.add(uri)
        return withheld

    def _described(self, reason: reasons.Reason, milliseconds: float | None) -> dict[str, Any]:
        details = {
            reasons.LOADING: f"Now: {self._status.state.message.rstrip('.')}.",
            reasons.MODEL_ERROR: self._status.state.message,
            reasons.NO_SETTINGS: self._status.settings_error,
        }
        message = f"{reason.message} {details.get(reason) or ''}".rstrip()
        return {"reason": reason.code, "message": message, "latencyMs": milliseconds}
