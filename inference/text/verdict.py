"""What to show for the pieces so far, and whether more of them could change that."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from smol_lsp.inference.query import Piece, Silence, Suggestion
from smol_lsp.inference.text.confidence import confidence_of, sure_length
from smol_lsp.inference.text.cursor import Cursor
from smol_lsp.inference.text.cuts import is_word, last_cut, may_end_block, may_end_line
from smol_lsp.inference.text.editor_closers import only_closers
from smol_lsp.inference.text.filters import apply_filters
from smol_lsp.inference.text.stops import Cause, Stop, find_stop
from smol_lsp.inference.text.syntax import Syntax, read_syntax
from smol_lsp.inference.text.unwanted import may_become_unwanted, starts_name_comment

# The start of what may become a placeholder, an end tag, or the second turn of a loop.
_UNDECIDED = re.compile(r"(?s)<[/A-Z]|(\S.{0,80}?)\s*\1\s*\1")


@dataclass(frozen=True)
class Verdict:
    is_final: bool
    suggestion: Suggestion | None
    silence: Silence | None = None


def judge(cursor: Cursor, pieces: Sequence[Piece], min_confidence: float) -> Verdict:
    text = "".join(piece.text for piece in pieces)
    syntax = read_syntax(cursor, text)
    stop = find_stop(cursor, text, syntax)
    sure, may_grow = sure_length(pieces, min_confidence)
    is_final = _has_ended(stop) or not may_grow
    end = stop.length if stop else len(text)
    is_whole = stop is not None and end <= sure and _can_end(cursor, stop, text, syntax)
    length = end if is_whole else last_cut(cursor, text, min(sure, end), syntax)
    shown = text[:length]
    if not shown.strip():
        return Verdict(is_final, None, _why_nothing(stop, text[sure:end]))
    ends_line = is_whole or text[length : length + 1] == "\n"
    if not ends_line and starts_name_comment(cursor, (cursor.typed + text).rpartition("\n")[2]):
        return Verdict(is_final, None, "filtered")
    suggestion = apply_filters(cursor, shown, syntax, ends_line)
    ends_by_itself = is_whole and stop is not None and stop.cause in (Cause.END_OF_TEXT, Cause.MET_THE_TEXT)
    if suggestion is None or (not ends_by_itself and _runs_into_rest(cursor, shown, suggestion)):
        return Verdict(is_final, None, "filtered")
    return Verdict(is_final, replace(suggestion, confidence=confidence_of(pieces, length)))


def is_settled(cursor: Cursor, pieces: Sequence[Piece], min_confidence: float) -> bool:
    """Whether the verdict would be final. This is all that decoding needs between two tokens."""
    text = "".join(piece.text for piece in pieces)
    _, may_grow = sure_length(pieces, min_confidence)
    return not may_grow or _has_ended(find_stop(cursor, text, read_syntax(cursor, text)))


def settled_text(cursor: Cursor, pieces: Sequence[Piece]) -> str:
    """The start of the suggestion that no later piece can take back, with the gate off."""
    suggestion = judge(cursor, pieces, 0).suggestion
    if suggestion is None or cursor.rest:
        return ""
    text = suggestion.text
    line = cursor.typed + text
    could_repeat_next_line = cursor.below and cursor.below[0].startswith(line)
    # A block's first line is judged as a whole.
    is_undecided = could_repeat_next_line or text.startswith("\n") or _UNDECIDED.search(text)
    if is_undecided or may_become_unwanted(cursor, line) or read_syntax(cursor, text).closings:
        return ""
    return text


def _has_ended(stop: Stop | None) -> bool:
    return stop is not None and stop.cause is not Cause.UNDECIDED


def _can_end(cursor: Cursor, stop: Stop, text: str, syntax: Syntax) -> bool:
    if stop.cause in (Cause.UNDECIDED, Cause.REPETITION, Cause.UNWANTED):
        return False
    if "\n" in text[: stop.length].strip():
        return may_end_block(cursor, text, stop.length, syntax)
    return may_end_line(cursor, text, stop.length, syntax)


def _why_nothing(stop: Stop | None, unsure: str) -> Silence:
    if stop and stop.cause is Cause.UNWANTED:
        return "filtered"
    return "low confidence" if unsure.strip() else "nothing"


def _runs_into_rest(cursor: Cursor, shown: str, suggestion: Suggestion) -> bool:
    """Whether the answer never met the user's code on this line, and would be glued to its first word."""
    return not only_closers(cursor.rest) and suggestion.text == shown and is_word(cursor.rest[0])
