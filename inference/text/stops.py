"""Where an answer ends. Decoding stops as soon as a rule fires, so nothing past it is computed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from smol_lsp.inference.text.cursor import Cursor
from smol_lsp.inference.text.editor_closers import only_closers
from smol_lsp.inference.text.indentation import indent_width
from smol_lsp.inference.text.mid_line import early_ends
from smol_lsp.inference.text.pairs import Closing, Role, Stack
from smol_lsp.inference.text.siblings import repeats_line_below
from smol_lsp.inference.text.syntax import Syntax, end_tag_from_below, is_closed_below
from smol_lsp.inference.text.unwanted import unwanted_from

_NOT_TEXT = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ufeff\ufffd]")
_SENTENCE_END = re.compile(r"(?<!\be\.g)(?<!\bi\.e)(?<!\d)[.!?](?=\s)|[\u3002\uff01\uff1f]")
# A ruler such as "-----" is not a loop, so the repeated part needs a letter or a digit.
_LOOP = re.compile(r"(?=.{32})(?=.{0,23}\w)(?:(.{1,24}?)\1{5}|(.{25,80}?)\2{2})")
_FENCE_LINE = re.compile(r"(?m)^[ \t]*`+(?=[ \t]*(?:\n|\0|\Z))")
_LINE_END = re.compile("[\n\0]")
_MEETING_CHARACTERS = 12


class Cause(Enum):
    END_OF_TEXT = auto()
    END_OF_LINE = auto()
    END_OF_SENTENCE = auto()
    END_OF_BLOCK = auto()
    MET_THE_TEXT = auto()
    # The rest of the line will show whether this is the end.
    UNDECIDED = auto()
    # After these two, the answer has no proper end, so it is cut as an unsure one is.
    REPETITION = auto()
    UNWANTED = auto()


@dataclass(frozen=True)
class Stop:
    length: int
    cause: Cause


def find_stop(cursor: Cursor, text: str, syntax: Syntax) -> Stop | None:
    stops = []
    if junk := _NOT_TEXT.search(text):
        stops.append(Stop(junk.start(), Cause.END_OF_TEXT))
    if cursor.wants_block:
        stops += _end_of_block(cursor, text[: junk.start()] + "\n" if junk else text, syntax)
    elif "\n" in text:
        stops.append(Stop(text.index("\n"), Cause.END_OF_LINE))
    # Inside a pair, the line is wanted whole, with the closers that the editor has put there.
    if cursor.language.is_prose and not syntax.closers_ahead(0):
        stops += _end_of_sentence(text, syntax)
    stops += (Stop(index, Cause.MET_THE_TEXT) for index in _meetings(cursor, text, syntax))
    stops += (Stop(index, Cause.END_OF_LINE) for index in early_ends(cursor, text, syntax))
    stops += _closers_from_rest(cursor, text, syntax)
    stops += _closers_from_below(cursor, text, syntax)
    stops += _loop(text)
    if (unwanted := unwanted_from(cursor, text)) is not None:
        stops.append(Stop(unwanted, Cause.UNWANTED))
    return min(stops, key=lambda stop: stop.length, default=None)


def _end_of_sentence(text: str, syntax: Syntax) -> Iterator[Stop]:
    """Not within a link's text or an aside."""
    for end in _SENTENCE_END.finditer(text):
        if not syntax.opened(end.end(), Role.LOOSE):
            yield Stop(end.end(), Cause.END_OF_SENTENCE)


def _loop(text: str) -> Iterator[Stop]:
    for loop in _LOOP.finditer(text):
        turn = loop[1] or loop[2]
        if len(set(turn)) > 1:
            yield Stop(loop.start() + len(turn), Cause.REPETITION)


def _meetings(cursor: Cursor, text: str, syntax: Syntax) -> Iterator[int]:
    """Where the answer starts to write what the document has already."""
    if (tag := end_tag_from_below(cursor, text)) is not None:
        yield tag
    if cursor.below and cursor.below[0].strip() == "```":
        fences = _FENCE_LINE.finditer(cursor.typed + text)
        yield from (max(fence.start() - len(cursor.typed), 0) for fence in fences if len(fence[0].strip()) > 1)
    # A short rest could match by chance. It is trimmed when the line ends.
    opening = cursor.rest.strip()[:_MEETING_CHARACTERS]
    if len(opening) == _MEETING_CHARACTERS and not only_closers(cursor.rest):
        places = (found.start() for found in re.finditer(re.escape(opening), text))
        yield from (index for index in places if not syntax.opened(index, Role.BRACKET, Role.QUOTE, Role.LOOSE))


def _closers_from_rest(cursor: Cursor, text: str, syntax: Syntax) -> Iterator[Stop]:
    for closing in syntax.closings:
        if _is_in_rest(cursor, closing):
            # Until the next character comes, `')` could be the start of `')'`.
            is_last = closing.index + len(closing.closer) == len(text)
            yield Stop(closing.index, Cause.UNDECIDED if is_last else Cause.MET_THE_TEXT)


def _is_in_rest(cursor: Cursor, closing: Closing) -> bool:
    if not only_closers(cursor.rest):
        return closing.closer in cursor.rest
    # The closers after the cursor are taken over, but only in their order.
    ahead = [each for each in closing.stack if each.span_in_rest]
    if not ahead or (closing.pair and closing.pair not in closing.stack):
        return False
    if closing.pair is None:
        return ahead[-1].role is not Role.LOOSE
    return closing.stack.index(closing.pair) < closing.stack.index(ahead[-1])


def _closers_from_below(cursor: Cursor, text: str, syntax: Syntax) -> Iterator[Stop]:
    """The first line may close such a pair if it opens another, as `} else {` does."""
    line_end = _LINE_END.search(text)
    for closing in syntax.closings:
        pair = closing.pair
        if pair is None or pair.span_in_rest or not is_closed_below(cursor, pair, closing.stack):
            continue
        if line_end is None:
            yield Stop(closing.index, Cause.UNDECIDED)
        elif closing.index < line_end.start() and pair.closer in (
            reopened.closer for reopened in syntax.opened(line_end.start(), Role.BRACKET, Role.BLOCK)
        ):
            yield Stop(line_end.start(), Cause.END_OF_LINE)
        else:
            yield Stop(closing.index, Cause.MET_THE_TEXT)


def _end_of_block(cursor: Cursor, text: str, syntax: Syntax) -> list[Stop]:
    lines = (cursor.typed + text).split("\n")
    floor = indent_width(cursor.typed) if cursor.typed else None
    # The lines so far, each with the end of the one before it.
    written: list[tuple[str, int]] = []
    # The end of the last line that belongs to the block.
    kept = 0
    start = -len(cursor.typed)
    blank_lines = 0
    has_closed = False
    for number, line in enumerate(lines):
        line_start, start = start, start + len(line) + 1
        is_whole = number < len(lines) - 1
        if not line.strip():
            blank_lines += number > 0 and is_whole
            if blank_lines > 1:
                return [Stop(kept, Cause.END_OF_BLOCK)]
            continue
        width = indent_width(line)
        floor = width if floor is None else floor
        if number and syntax.is_closed(kept):
            if has_closed or (blank_lines and _leaves(cursor, width, floor)):
                return [Stop(kept, Cause.END_OF_BLOCK)]
            if width < floor:
                has_closed = _starts_with_closer(line, line_start, syntax)
                if not has_closed and (is_whole or not _may_be_closer(line, syntax.open_at(kept))):
                    return [Stop(kept, Cause.END_OF_BLOCK)]
        if not is_whole:
            break
        if number and repeats_line_below(line, cursor.below, cursor.language.line_comment) and syntax.is_closed(kept):
            return [Stop(kept, Cause.MET_THE_TEXT)]
        if (first_turn := _end_of_first_turn(line, written, kept)) is not None:
            return [Stop(first_turn, Cause.REPETITION)]
        written.append((line, kept))
        kept = start - 1
        blank_lines = 0
        if has_closed and syntax.is_closed(kept):
            return [Stop(kept, Cause.END_OF_BLOCK)]
    return []


def _starts_with_closer(line: str, line_start: int, syntax: Syntax) -> bool:
    """The block's own closer belongs to it. If the document has that already, another rule stops the answer."""
    first = line_start + len(line) - len(line.lstrip())
    return any(each.index == first and each.pair and each.pair.indent == indent_width(line) for each in syntax.closings)


def _may_be_closer(line: str, stack: Stack) -> bool:
    return bool(stack) and stack[-1].closer.startswith(line.strip())


def _end_of_first_turn(line: str, written: list[tuple[str, int]], kept: int) -> int | None:
    if written and line == written[-1][0]:
        return kept
    repeats = [index for index, (other, _) in enumerate(written) if other == line]
    if len(repeats) < 2 or len(line.strip()) <= 6:
        return None
    first, second = repeats[-2:]
    turns = [other for other, _ in written[first:second]], [other for other, _ in written[second:]]
    # The same line in three different branches is no loop.
    return written[second][1] if turns[0] == turns[1] else None


def _leaves(cursor: Cursor, width: int, floor: int) -> bool:
    """A blank line ends a paragraph of code, but a body may have several."""
    return width == floor and not (cursor.in_empty_body and floor)
