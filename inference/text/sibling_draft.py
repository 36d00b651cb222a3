"""A block that begins like the ones above it, such as a third test, is drafted from them."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice, takewhile

from rapidfuzz.distance import Postfix, Prefix

from smol_lsp.inference.text.casings import WORD_IN_A_NAME, by_analogy
from smol_lsp.inference.text.indentation import indent_width

_MOST_LINES = 120
_MOST_CHARACTERS = 6000
_PART = re.compile(rf"{WORD_IN_A_NAME.pattern}|.")
_CLOSER = re.compile(r"\s*(?:[)\]}]|end\b)")


def draft_after(before: str) -> str:
    """From the cursor to the block's end. Empty once the user has written anything else in it."""
    lines = before[-_MOST_CHARACTERS:].split("\n")[-_MOST_LINES:]
    for header in reversed(list(_headers(lines))):
        block, written = _block(tuple(lines[: header + 1])), "\n".join(["", *lines[header + 1 :]])
        if block.startswith(written) and block != written:
            return block[len(written) :]
    return ""


def _headers(lines: Sequence[str]) -> Iterator[int]:
    """The cursor's own line and those of the blocks around it, innermost first."""
    least = indent_width(lines[-1]) + 1
    for index in reversed(range(len(lines))):
        if lines[index].strip() and indent_width(lines[index]) < least:
            least = indent_width(lines[index])
            yield index


@lru_cache(maxsize=8)
def _block(lines: tuple[str, ...]) -> str:
    """The body for the last line, where the two blocks above differ only as their first lines do. One is no pattern."""
    own, width = lines[-1], indent_width(lines[-1])
    in_parent = takewhile(
        lambda at: not lines[at].strip() or indent_width(lines[at]) >= width, reversed(range(len(lines) - 1))
    )
    opening = re.match(r"\s*\W*\w*", own)
    alike = (at for at in in_parent if opening and lines[at].startswith(opening[0]) and lines[at][-1] == own[-1])
    bodies = {lines[at]: _body(lines[at + 1 :], width) for at in reversed(list(islice(alike, 2)))}
    shapes = {re.sub(r"[\w -]+", "", each) for each in bodies.values()}
    if len(bodies) < 2 or len(shapes) > 1 or own in bodies:
        return ""
    *names, name = _differing([*bodies, own])
    return by_analogy(dict(zip(names, bodies.values(), strict=True)), name) if all(names) and name else ""


def _body(below: Sequence[str], width: int) -> str:
    """With its closer."""
    inside = list(takewhile(lambda line: not line.strip() or indent_width(line) > width, below))
    closer = [line for line in below[len(inside) :][:1] if _CLOSER.match(line)]
    return "\n".join(["", *inside, *closer]).rstrip()


def _differing(headers: Sequence[str]) -> list[str]:
    """Each without the words that all of them begin and end with."""
    first, *others = parts = [[found[0] for found in _PART.finditer(each)] for each in headers]
    head = min(Prefix.similarity(first, each) for each in others)
    tail = min(Postfix.similarity(first[head:], each[head:]) for each in others)
    return ["".join(each[head : len(each) - tail]) for each in parts]
