"""What to show for the pieces so far, and whether more of them could change that."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from smol_lsp.inference.query import Piece, Silence, Suggestion
from smol_lsp.inference.text.confidence import Gate
from smol_lsp.inference.text.cursor import Cursor
from smol_lsp.inference.text.cuts import is_word, may_cut, may_end_block, may_end_line
from smol_lsp.inference.text.editor_closers import only_closers
from smol_lsp.inference.text.filters import apply_filters
from smol_lsp.inference.text.mid_line import as_an_item, is_a_rival, leaves_room, writes_back
from smol_lsp.inference.text.stops import Cause, Stop, find_stop
from smol_lsp.inference.text.syntax import Syntax, read_syntax
from smol_lsp.inference.text.unwanted import may_become_unwanted, starts_name_comment

# The start of what may become a placeholder, an end tag, or the second turn of a loop.
_UNDECIDED = re.compile(r"(?s)<[/A-Z]|(\S.{0,80}?)\s*\1\s*\1")
_LAST_WORDS = re.compile(r"(?:[ \t]*\S++){0,3}\s*\Z")


@dataclass(frozen=True)
class Verdict:
    is_final: bool
    suggestion: Suggestion | None
    silence: Silence | None = None


@dataclass(frozen=True)
class _Reading:
    """The pieces so far, read once."""

    cursor: Cursor
    text: str
    syntax: Syntax
    stop: Stop | None
    gate: Gate

    @classmethod
    def of(cls, cursor: Cursor, pieces: Sequence[Piece], min_confidence: float) -> "_Reading":
        text = "".join(piece.text for piece in pieces)
        syntax = read_syntax(cursor, text)
        return cls(cursor, text, syntax, find_stop(cursor, text, syntax), Gate.over(cursor, pieces, min_confidence))

    @property
    def end(self) -> int:
        return self.stop.length if self.stop else len(self.text)

    def is_whole(self, length: int) -> bool:
        return self.stop is not None and length == self.end and _can_end(self.cursor, self.stop, self.text, self.syntax)

    def may_show(self, length: int) -> bool:
        return self.is_whole(length) or may_cut(self.cursor, self.text, length, self.syntax)

    def is_final(self) -> bool:
        most_to_come = self.gate.most_to_come()
        if _has_ended(self.stop) or most_to_come <= 0:
            return True
        better = takewhile(lambda length: self.gate.worth(length) >= most_to_come, self.gate.best_first(self.end))
        return any(map(self.may_show, better))


def judge(cursor: Cursor, pieces: Sequence[Piece], min_confidence: float) -> Verdict:
    """Where the pieces go past a line that is sure, the suggestion carries on into those that are sure too."""
    reading = _Reading.of(cursor, pieces, min_confidence)
    verdict = _verdict(reading)
    line, _, further = reading.text.partition("\n")
    if not (min_confidence and cursor.may_carry_on and verdict.suggestion and "\n" in further):
        return verdict
    longer = _verdict(_Reading.of(replace(cursor, wants_block=True), pieces, min_confidence)).suggestion
    if longer and line.strip() and longer.text.startswith(verdict.suggestion.text + "\n"):
        return replace(verdict, suggestion=longer)
    return verdict


def is_settled(cursor: Cursor, pieces: Sequence[Piece], min_confidence: float) -> bool:
    """Whether the verdict would be final. This is all that decoding needs between two tokens."""
    return _Reading.of(cursor, pieces, min_confidence).is_final()


def settled_text(cursor: Cursor, pieces: Sequence[Piece]) -> str:
    """The start of the suggestion that no later piece can take back, with the gate off."""
    suggestion = judge(cursor, pieces, 0).suggestion
    if suggestion is None or cursor.rest:
        return ""
    text = suggestion.text
    line = cursor.typed + text
    could_repeat_next_line = any(other.startswith(line) for other in cursor.below)
    # A block's first line is judged as a whole.
    is_undecided = could_repeat_next_line or text.startswith("\n") or _UNDECIDED.search(text)
    if is_undecided or may_become_unwanted(cursor, line) or read_syntax(cursor, text).closings:
        return ""
    # The last few words may yet become a doubled key, a made-up value or a check that is turned off.
    return _LAST_WORDS.sub("", text, count=1)


def _verdict(reading: _Reading) -> Verdict:
    cursor, text, stop = reading.cursor, reading.text, reading.stop
    is_final = reading.is_final()
    length = next(filter(reading.may_show, reading.gate.best_first(reading.end)), 0)
    shown = text[:length]
    if not shown.strip():
        return Verdict(is_final, None, _why_nothing(reading))
    is_whole = reading.is_whole(length)
    ends_line = is_whole or text[length : length + 1] == "\n"
    if not ends_line and starts_name_comment(cursor, (cursor.typed + text).rpartition("\n")[2]):
        return Verdict(is_final, None, "filtered")
    suggestion = apply_filters(cursor, shown, reading.syntax, ends_line)
    cause = stop.cause if is_whole and stop else None
    if suggestion and _runs_into_rest(cursor, shown, suggestion, cause):
        item = as_an_item(cursor, shown, reading.syntax)
        if item or not (cause is None and leaves_room(cursor, shown)):
            suggestion, length = Suggestion(item) if item else None, len(item.rstrip(", "))
    if suggestion is None or writes_back(cursor, shown):
        return Verdict(is_final, None, "filtered")
    # Filters may have left no more than one key would type.
    if reading.gate.threshold and len(suggestion.text + suggestion.closers) == 1:
        return Verdict(is_final, None, "nothing")
    return Verdict(is_final, replace(suggestion, confidence=reading.gate.chances[length], written=length))


def _has_ended(stop: Stop | None) -> bool:
    return stop is not None and stop.cause is not Cause.UNDECIDED


def _can_end(cursor: Cursor, stop: Stop, text: str, syntax: Syntax) -> bool:
    if stop.cause in (Cause.UNDECIDED, Cause.REPETITION, Cause.UNWANTED):
        return False
    if "\n" in text[: stop.length].strip():
        return may_end_block(cursor, text, stop.length, syntax)
    return may_end_line(cursor, text, stop.length, syntax)


def _why_nothing(reading: _Reading) -> Silence:
    if reading.stop and reading.stop.cause is Cause.UNWANTED:
        return "filtered"
    written = reading.text[: reading.end].rstrip()
    return "low confidence" if written and reading.gate.is_too_unsure(len(written)) else "nothing"


def _runs_into_rest(cursor: Cursor, shown: str, suggestion: Suggestion, cause: Cause | None) -> bool:
    """Whether the answer never met the user's code on this line, and would be glued to it or be its rival."""
    if only_closers(cursor.rest) or suggestion.text not in (shown, shown.rstrip()):
        return False
    is_glued = is_word(cursor.rest[0]) and cause is not Cause.END_OF_TEXT
    return cause is not Cause.MET_THE_TEXT and (is_glued or is_a_rival(cursor, shown))
