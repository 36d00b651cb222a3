"""How a request ended, and how to say so to a user who asks why nothing showed."""

from typing import NamedTuple

from smol_lsp.inference.edit_query import Cause, EditAnswer


class Reason(NamedTuple):
    # What clients see. Several reasons may share one.
    code: str
    message: str


def off(cause: str) -> Reason:
    return Reason("off", f"Suggestions are off here, as {cause}.")


def excluded(cause: str) -> Reason:
    return Reason("excluded", f"This file gets no suggestions, as {cause}.")


NO_REQUEST = Reason("no request", "Nothing has been asked for yet.")
UNSYNCED = Reason("unsynced", "The server doesn't have this document's text. Close it, and open it again.")
TOO_LARGE = Reason("unsynced", "This document is over the limit of 33 million characters.")
PRIVATE_KEY = excluded("it holds a private key near the cursor")
NO_SETTINGS = Reason("error", "The settings are not known.")
LOADING = Reason("loading", "The model is still loading.")
MODEL_ERROR = Reason("error", "The model is not working.")
FAILED = Reason("error", "An error cost this one answer. The log names it.")
OVERTAKEN = Reason("too slow", "The text changed before the answer was ready.")
DECLINED = Reason("filtered", "The answer was text that you had just deleted or dismissed here. Ask by hand to get it.")
LINE_TOO_LONG = Reason("nothing", "This line is too long to look for a next edit from. Move to another.")


def _by_code(messages: dict[str, str]) -> dict[str | None, Reason]:
    return {None if code == "shown" else code: Reason(code, message) for code, message in messages.items()}


# By the `silence` of what the model answered.
OF_COMPLETION = _by_code(
    {
        "shown": "A suggestion was sent.",
        "nothing": "The model has nothing to add here.",
        "low confidence": "The model was not sure enough. Ask for a suggestion by hand, or lower `minConfidence`.",
        "filtered": "The answer did not fit the text around the cursor, so it was held back.",
        "too slow": "The answer was not ready within the time limit.",
    }
)
OF_NEXT_EDIT = _by_code(
    {
        "shown": "A next edit was sent.",
        "nothing": "Your last edits lead to no other place.",
        "half typed": "Your edit looks unfinished. Finish it or move the cursor to get the next one.",
        "low confidence": "Your last edits could be made elsewhere, but no place was likely enough.",
    }
)
_CAUSES: dict[Cause, str] = {
    "unlikely": "{place} came closest, with a chance of {chance:.0%}. Ask for a next edit by hand to see it.",
    "unsafe": "{place} was passed over, as the edit would have broken the code there.",
    "declined": "{place} was passed over, as you dismissed that edit.",
    "out of reach": "{count} in other files, where this editor can't go for you. The first is {place}.",
}


def of_next_edit(answer: EditAnswer) -> Reason:
    reason, passed = OF_NEXT_EDIT[answer.silence], answer.passed_over
    if passed is None or answer.silence == "half typed" or (answer.edit and passed.cause != "out of reach"):
        return reason
    more = "At least " * answer.may_be_more
    count = f"{more}{answer.remaining} places remain" if answer.remaining > 1 else "A place remains"
    # With an edit here, the count has this file's places in it.
    count = "More remains" if answer.edit else count
    place = f"{passed.label or 'This file'}, line {passed.line + 1}" + "," * (passed.cause != "out of reach")
    message = _CAUSES[passed.cause].format(place=place, chance=answer.confidence, count=count)
    return Reason(reason.code, f"{reason.message} {message}" if answer.edit else message)
