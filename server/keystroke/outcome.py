"""How a request ended, and how to say so to a user who asks why nothing showed."""

from dataclasses import dataclass, field
from enum import Enum

from smol_lsp.inference.edit_query import EditAnswer
from smol_lsp.inference.query import Completion, Query
from smol_lsp.server.workspace.workspace import Denial


class _Explained(Enum):
    """Each has the code that clients see, which several may share, and a message."""

    def __init__(self, code: str, message: str) -> None:
        self.code = code
        self.message = message


class Reason(_Explained):
    NO_REQUEST = "no request", "No suggestion has been asked for yet."
    SHOWN = "shown", "A suggestion was sent."
    OFF = "off", "Suggestions are off here. See the settings `enabled`, `disabledLanguages` and `trigger`."
    EXCLUDED = "excluded", "This file looks like a secret, or `exclude` or a .smolignore names it."
    UNSYNCED = (
        "unsynced",
        "The server doesn't hold this document: it is not open, is too large, or an edit was lost. Reopen it.",
    )
    NO_SETTINGS = "error", "The settings are not known."
    LOADING = "loading", "The model is still loading."
    MODEL_ERROR = "error", "The model is not working."
    FAILED = "error", "An error cost this one answer. The log names it."
    NOTHING = "nothing", "The model has nothing to add here."
    LOW_CONFIDENCE = (
        "low confidence",
        "The model was not sure enough. Ask for a suggestion by hand, or lower `minConfidence`.",
    )
    FILTERED = "filtered", "The answer would have repeated or damaged nearby text, been a placeholder, or taken Tab."
    DECLINED = "filtered", "The answer was text that you had just deleted or dismissed here. Ask by hand to get it."
    TOO_SLOW = "too slow", "The answer was not ready within the time limit."
    OVERTAKEN = "too slow", "The answer was not ready before the next key, or another change that it depended on."

    @classmethod
    def of(cls, cause: Completion | Denial) -> "Reason":
        if isinstance(cause, Denial):
            return cls[cause.name]
        return next(reason for reason in cls if reason.code == (cause.silence or "shown"))


@dataclass(frozen=True)
class Outcome:
    reason: Reason
    query: Query | None = None
    completion: Completion = field(default_factory=Completion)


class EditReason(_Explained):
    """The same for a next edit."""

    NO_REQUEST = "no request", "No next edit has been asked for yet."
    SHOWN = "shown", "A next edit was sent."
    OFF = "off", "Next edits are off here. See the settings `nextEdits`, `enabled`, `disabledLanguages` and `trigger`."
    EXCLUDED = Reason.EXCLUDED.value
    UNSYNCED = Reason.UNSYNCED.value
    NO_SETTINGS = Reason.NO_SETTINGS.value
    LOADING = Reason.LOADING.value
    MODEL_ERROR = Reason.MODEL_ERROR.value
    FAILED = Reason.FAILED.value
    NOTHING = "nothing", "No open file has another place for your last edits."
    HALF_TYPED = "half typed", "Your edit looks unfinished. Finish it or move the cursor to get the next one."
    LOW_CONFIDENCE = "low confidence", "Your last edits could be made elsewhere, but no place was likely enough."
    OVERTAKEN = "too slow", "The document changed before the next edit was ready."

    @classmethod
    def of(cls, answer: EditAnswer) -> "EditReason":
        return next(reason for reason in cls if reason.code == (answer.silence or "shown"))


@dataclass(frozen=True)
class EditOutcome:
    reason: EditReason
    answer: EditAnswer = field(default_factory=EditAnswer)
