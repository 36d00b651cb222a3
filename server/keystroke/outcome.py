"""How a request ended, and how to say so to a user who asks why nothing showed."""

from dataclasses import dataclass

from smol_lsp.inference.query import Suggestion, Usage

EXPLANATIONS = {
    "no request": "No suggestion has been asked for yet.",
    "shown": "A suggestion was sent.",
    "off": "Suggestions are off here. See the settings `enabled`, `disabledLanguages` and `trigger`.",
    "excluded": "This file looks like a secret, or `exclude` or a .smolignore names it.",
    "unsynced": "The server doesn't hold this document: it is not open, is too large, or an edit was lost. Reopen it.",
    "loading": "The model is still loading.",
    "error": "The model is not working.",
    "nothing": "The model has nothing to add here.",
    "low confidence": "The model was not sure enough. Ask for a suggestion by hand, or lower `minConfidence`.",
    "filtered": "The answer would have repeated or damaged nearby text, or taken Tab from indenting.",
    "too slow": "The answer was not ready before the next key or the time limit.",
}


@dataclass(frozen=True)
class Outcome:
    reason: str
    suggestions: tuple[Suggestion, ...] = ()
    # None where the model was not asked.
    usage: Usage | None = None
