"""What an answer opens, and what it closes of the text around it."""

import re
from bisect import bisect_right
from dataclasses import dataclass, replace
from functools import lru_cache

from smol_lsp.inference.text.cursor import LEXED_LINES, Cursor
from smol_lsp.inference.text.editor_closers import with_closers_in_rest
from smol_lsp.inference.text.indentation import indent_width
from smol_lsp.inference.text.languages import Language
from smol_lsp.inference.text.lexer import CODE, COMMENT
from smol_lsp.inference.text.pairs import Closing, Pair, Role, Scanner, Stack

_END_TAG = re.compile(r"\s*</([\w:.-]+)>")


@dataclass(frozen=True)
class Syntax:
    """Every index is into the answer's text."""

    kinds: str
    within_token: frozenset[int]
    # Of what the answer didn't open itself.
    closings: tuple[Closing, ...]
    _history: list[tuple[int, Stack]]

    def open_at(self, index: int) -> Stack:
        """What is open after `text[:index]`."""
        return self._history[bisect_right(self._history, index, key=lambda change: change[0]) - 1][1]

    def opened(self, index: int, *roles: Role) -> list[Pair]:
        """Those of them that the answer opened."""
        return [pair for pair in self.open_at(index) if pair.is_new and pair.role in roles]

    def is_closed(self, index: int) -> bool:
        return not self.opened(index, Role.BRACKET, Role.QUOTE, Role.BLOCK)

    def closers_ahead(self, index: int) -> list[Pair]:
        """The pairs whose closers would still stand after the cursor."""
        return [pair for pair in self.open_at(index) if pair.span_in_rest]


def read_syntax(cursor: Cursor, text: str) -> Syntax:
    scanner = Scanner(cursor.language, cursor.stack)
    lines = (cursor.typed + text).split("\n")
    origin = -len(cursor.typed)
    kinds = ""
    within_token: set[int] = set()
    for number, line in enumerate(lines):
        scanner.is_unfinished = number == len(lines) - 1
        lexed = scanner.start_line(line, origin)
        if number == 0:
            scanner.read(len(cursor.typed))
            _pass_the_cursor(scanner, cursor, text, lexed.kinds)
            scanner.history = [(0, scanner.stack)]
            scanner.opens_new = True
        scanner.read()
        kinds += lexed.kinds + CODE
        within_token.update(origin + column for column in lexed.within_token)
        origin += len(line) + 1
    closings = (each for each in scanner.closings if each.index >= 0 and not (each.pair and each.pair.is_new))
    return Syntax(kinds[len(cursor.typed) :], frozenset(within_token), tuple(closings), scanner.history)


def _pass_the_cursor(scanner: Scanner, cursor: Cursor, text: str, kinds: str) -> None:
    """Adds what the closers after the cursor say about the pairs."""
    covered = 0
    # The user may be part of the way through writing over a long closer, such as three quotes.
    if scanner.closings and (last := scanner.closings[-1]).pair:
        left = last.closer[-last.index :]
        if left and cursor.rest.startswith(left):
            covered = len(left)
            scanner.closings.append(Closing(0, left, replace(last.pair, span_in_rest=(0, covered)), scanner.stack))
    is_in_comment = kinds[len(cursor.typed) - 1 :][:2] == COMMENT * 2 and "*/" not in text
    scanner.stack = with_closers_in_rest(scanner.stack, cursor.typed, cursor.rest, covered, is_in_comment)


def is_closed_below(cursor: Cursor, pair: Pair, stack: Stack) -> bool:
    """Whether the lines below hold the closer of this pair on the stack. Indentation says whose a closer is."""
    if not cursor.below or pair.role is Role.LOOSE:
        return False
    if pair.role is Role.QUOTE:
        following = cursor.below[0].strip()
        return following.startswith(pair.closer) and not following[len(pair.closer) :].strip(" ;,)")
    outer = stack[: max(depth for depth, each in enumerate(stack) if each is pair) + 1]
    wanted = sum(each.closer == pair.closer and each.indent >= pair.indent for each in outer)
    spare = _spare_closers(cursor.language, cursor.below[:LEXED_LINES])
    return sum(closer == pair.closer and depth >= pair.indent for closer, depth in spare) >= wanted


def end_tag_from_below(cursor: Cursor, text: str) -> int | None:
    """Where the answer writes the end tag that starts the next line."""
    tag = _END_TAG.match(cursor.below[0]) if cursor.below and not cursor.rest else None
    if tag is None:
        return None
    # The element starts on the nearest line that is no deeper than its end tag.
    lines = [cursor.typed]
    for line in cursor.above:
        if lines[0].strip() and indent_width(lines[0]) <= indent_width(cursor.below[0]) and f"<{tag[1]}" in lines[0]:
            break
        lines.insert(0, line)
    inside = "\n".join(lines)
    depth = 0
    for found in re.finditer(rf"<(/?){re.escape(tag[1])}(?![\w:.-])(?![^<>]*/>)", inside + text):
        depth += -1 if found[1] else 1
        if found[1] and depth <= 0 and found.start() >= len(inside):
            return found.start() - len(inside)
    return None


@lru_cache(maxsize=4)
def _spare_closers(language: Language, lines: tuple[str, ...]) -> list[tuple[str, int]]:
    """Each closer that these lines don't open, with the deepest indentation that its opener's line can have."""
    scanner = Scanner(language)
    spare = []
    shallowest = indent_width(lines[0])
    for line in lines:
        shallowest = min(shallowest, indent_width(line))
        scanner.closings.clear()
        scanner.start_line(line)
        scanner.read()
        for closing in scanner.closings:
            leads_line = not line[: closing.index].strip(" \t)]}")
            if closing.pair is None and (leads_line or not language.is_lisp):
                spare.append((closing.closer, shallowest if leads_line else shallowest - 1))
    return spare
