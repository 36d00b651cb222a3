"""What became of the last completion and next edit, for `smol/explain`, `smol/prompt` and `smol/pieces`."""

import logging
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any

from smol_lsp.inference.query import PromptPart
from smol_lsp.inference.text.cursor import read_cursor
from smol_lsp.inference.text.piece_status import piece_statuses
from smol_lsp.server import prompt_view, reasons
from smol_lsp.server.documents.documents import Document, Place
from smol_lsp.server.keystroke.completer import Outcome
from smol_lsp.server.keystroke.next_edits import EditOutcome
from smol_lsp.server.protocol.status import Status
from smol_lsp.server.reasons import Reason
from smol_lsp.server.workspace import Workspace

_log = logging.getLogger(__name__)


@dataclass
class _Verdict:
    """Why a request showed what it did, and where that holds."""

    reason: Reason
    place: Place
    line: int
    settings: object


class Explanation:
    def __init__(self, status: Status, workspace: Workspace) -> None:
        self._status = status
        self._workspace = workspace
        self._completion: tuple[Outcome, float | None] = Outcome(reasons.NO_REQUEST), None
        self._edit: tuple[EditOutcome, float | None] = EditOutcome(reasons.NO_REQUEST), None
        self._prompt: tuple[PromptPart, ...] = ()
        self._on_ghost_text: _Verdict | None = None
        self._on_next_edit: _Verdict | None = None

    def completed(self, outcome: Outcome, place: Place | None, seconds: float) -> None:
        self._prompt = outcome.completion.prompt or self._prompt
        reason, usage = outcome.reason, outcome.completion.usage
        if usage.prompt_tokens:
            self._status.note_context(usage.context_tokens, usage.full_context_tokens)
        if usage.context_tokens < usage.full_context_tokens and reason.code in ("nothing", "low confidence"):
            reason = reasons.short_context(usage.context_tokens, usage.full_context_tokens)._replace(code=reason.code)
        self._completion = replace(outcome, reason=reason), seconds * 1000
        self._on_ghost_text = self._verdict(reason, place)
        if reason.code == "shown":
            self._on_next_edit = None
        _log.debug("%s in %.1f ms", outcome.reason.code, seconds * 1000)

    def edited(self, outcome: EditOutcome, place: Place | None, seconds: float) -> None:
        self._edit = outcome, seconds * 1000
        self._prompt = outcome.answer.prompt or self._prompt
        # Most pauses lead to no next edit, which says less than why there is no ghost text.
        is_news = (
            outcome.reason.code in ("shown", "half typed") or outcome.answer.passed_over or (place and place.invoked)
        )
        self._on_next_edit = self._verdict(outcome.reason, place) if is_news else None
        _log.debug("next edit: %s in %.1f ms", outcome.reason.code, seconds * 1000)

    def dismissed(self, is_next_edit: bool) -> None:
        if verdict := self._on_next_edit if is_next_edit else self._on_ghost_text:
            verdict.reason = reasons.DISMISSED

    async def headline(self, document: Document | None, line: int) -> dict[str, str]:
        """The one cause of what the user sees there now."""
        refusal = await self._workspace.refusal(document) if document else reasons.UNSYNCED
        reason = self._in_detail(refusal or self._status.why_not_ready() or self._last_word(document, line))
        return {"reason": reason.code, "cause": reason.cause, "remedy": reason.remedy}

    def as_json(self) -> dict[str, object]:
        outcome, milliseconds = self._completion
        edit, edit_milliseconds = self._edit
        usage = outcome.completion.usage
        was_asked = usage.prompt_tokens > 0
        return {
            **self._described(outcome.reason, milliseconds),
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

    def _verdict(self, reason: Reason, place: Place | None) -> _Verdict | None:
        """None for the state of the model or of the whole file, which is looked at afresh."""
        is_state = reason in (reasons.LOADING, reasons.MODEL_ERROR) or reason.code == "excluded"
        if place is None or place.document.buffer is None or (is_state and reason is not reasons.PRIVATE_KEY):
            return None
        return _Verdict(reason, place, place.document.buffer.position(place.start)[0], self._workspace.settings)

    def _last_word(self, document: Document | None, line: int) -> Reason:
        # A next edit stays while the cursor moves. Vim's cursor moves within its line on the way to a command.
        edit, ghost_text = self._on_next_edit, self._on_ghost_text
        verdicts = (
            edit if edit and edit.place.is_current else None,
            ghost_text if ghost_text and ghost_text.line == line else None,
        )
        holding = (each for each in verdicts if each and each.place.document is document)
        return next((each.reason for each in holding if each.settings is self._workspace.settings), reasons.NO_REQUEST)

    def _in_detail(self, reason: Reason) -> Reason:
        state = self._status.state
        if reason is reasons.LOADING and state.stage == "idle":
            return reasons.UNLOADED
        details = {
            reasons.LOADING: f"Now: {state.message.rstrip('.')}. {reason.remedy}",
            reasons.MODEL_ERROR: state.message if state.stage == "error" else None,
            reasons.NO_SETTINGS: self._status.settings_error,
        }
        return reason._replace(remedy=details.get(reason) or reason.remedy)

    def _described(self, reason: Reason, milliseconds: float | None) -> dict[str, Any]:
        return {"reason": reason.code, "message": self._in_detail(reason).message, "latencyMs": milliseconds}
