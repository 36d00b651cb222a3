"""How a request ended, and how to say so to a user who asks why nothing showed."""

from typing import NamedTuple

from smol_lsp.inference.edit_query import Cause, EditAnswer


class Reason(NamedTuple):
    # What clients see. Several reasons may share one.
    code: str
    # One sentence. Unless it names a file, it fits a row of a menu, or Neovim's command line.
    cause: str
    # What the user can do about it.
    remedy: str

    @property
    def message(self) -> str:
        return f"{self.cause} {self.remedy}".strip()


def excluded(cause: str, remedy: str = "That keeps it from the model. Other files get suggestions.") -> Reason:
    return Reason("excluded", f"Off here: {cause}.", remedy)


_BY_HAND = "Ask for a suggestion by hand"
_TYPE_ON = "Type on, or ask for a suggestion by hand."

NO_REQUEST = Reason("no request", "Nothing has been asked for here yet.", _TYPE_ON)
DISABLED = Reason("off", "Suggestions are off.", "Turn them on, or set `enabled` to true.")
DISABLED_LANGUAGE = Reason("off", "Suggestions are off for this language.", "Take it out of `disabledLanguages`.")
MANUAL = Reason("off", "Suggestions come only when you ask.", f"{_BY_HAND}, or change `trigger`.")
IN_GITS_NOTES = Reason("off", "The cursor is in git's notes.", "Move it up into the message.")
NO_NEXT_EDITS = Reason("off", "Next edits are off.", "Set `nextEdits` to true.")
IN_A_COMMIT_MESSAGE = Reason("off", "A commit message gets no next edits.", _TYPE_ON)
UNSYNCED = Reason("unsynced", "The server doesn't have this document's text.", "Close it, and open it again.")
TOO_LARGE = Reason("unsynced", "This document is over the limit of 33 million characters.", "Split it, and reopen it.")
PRIVATE_KEY = excluded("there is a private key near the cursor", "Move away from it, or keep it in a file of its own.")
NO_SETTINGS = Reason("error", "The settings can't be read.", "Correct them.")
LOADING = Reason("loading", "The model is still loading.", "Suggestions start when it is ready.")
UNLOADED = Reason("loading", "The model is not loaded now.", "Type, and it loads.")
MODEL_ERROR = Reason("error", "The model is not working.", "Run `smol-lsp doctor`.")
FAILED = Reason("error", "An error cost this one answer.", "Ask again. The log names the error.")
OVERTAKEN = Reason("too slow", "The editor moved on before the answer was ready.", "Pause a moment, or ask by hand.")
DECLINED = Reason("filtered", "The answer was text that you had just deleted or dismissed.", f"{_BY_HAND} to get it.")
INDENTING = Reason("filtered", "The cursor is in the indentation, where Tab indents.", f"{_BY_HAND} to get one here.")
DISMISSED = Reason("dismissed", "You dismissed what was offered here.", "Ask by hand to get it back.")
LINE_TOO_LONG = Reason("nothing", "This line is too long to look for a next edit from.", "Move to another.")


def _by_code(sentences: dict[str, tuple[str, str]]) -> dict[str | None, Reason]:
    return {None if code == "shown" else code: Reason(code, *each) for code, each in sentences.items()}


# By the `silence` of what the model answered.
OF_COMPLETION = _by_code(
    {
        "shown": ("A suggestion was offered here.", "Accept it while it shows, or type on."),
        "nothing": ("The model has nothing to add here.", _TYPE_ON),
        "low confidence": ("The model was not sure enough.", f"{_BY_HAND}, or lower `minConfidence`."),
        "filtered": ("The answer did not fit the text around the cursor.", f"{_BY_HAND} to try others."),
        "too slow": ("The answer was not ready within the time limit.", f"{_BY_HAND}, which waits longer."),
    }
)
_EDIT_BY_HAND = "Ask for a next edit by hand"
OF_NEXT_EDIT = _by_code(
    {
        "shown": ("A next edit was offered.", "Follow its hint, or dismiss it."),
        "nothing": ("Your last edits lead to no other place.", "Make the change once more, and it may follow."),
        "half typed": ("Your edit looks unfinished.", "Finish it or move the cursor to get the next one."),
        "low confidence": ("No other place was likely enough for your last edits.", f"{_EDIT_BY_HAND} to see one."),
    }
)
_PASSED_OVER: dict[Cause, tuple[str, str]] = {
    "unlikely": ("{place}, came closest, with a chance of {chance:.0%}.", f"{_EDIT_BY_HAND} to see it."),
    "unsafe": ("{place}, was passed over, as the edit would break the code.", "Make that one yourself."),
    "declined": ("{place}, was passed over, as you dismissed that edit.", "Make it yourself if you want it."),
    "out of reach": ("{count} in other files, where this editor can't go.", "Go to {place}."),
}


def of_next_edit(answer: EditAnswer) -> Reason:
    reason, passed = OF_NEXT_EDIT[answer.silence], answer.passed_over
    if passed is None or answer.silence == "half typed" or (answer.edit and passed.cause != "out of reach"):
        return reason
    place = f"{passed.label or 'This file'}, line {passed.line + 1}"
    if answer.edit:
        return reason._replace(remedy=f"More remains in other files, where this editor can't go: first {place}.")
    more = "At least " * answer.may_be_more
    count = f"{more}{answer.remaining} places remain" if answer.remaining > 1 else "A place remains"
    facts = {"place": place, "chance": answer.confidence, "count": count}
    return Reason(reason.code, *(sentence.format(**facts) for sentence in _PASSED_OVER[passed.cause]))


def short_context(used: int, full: int) -> Reason:
    cause = f"To be quick, the model read only {used / full:.0%} of the usual text."
    return Reason("low confidence", cause, "It reads the rest when you pause.")
