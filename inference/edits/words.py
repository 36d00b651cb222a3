"""Lines as words and marks, and how two of them differ."""

import re
from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from typing import NamedTuple

from rapidfuzz.distance import Postfix, Prefix

from smol_lsp.inference.edit_query import Lines

_TOKEN = re.compile(r"\w+|\s+|.", re.DOTALL)
_WORD = re.compile(r"\w")
_PAIRS = ("()", "[]", "{}")
_QUOTES = "\"'`"


class Difference(NamedTuple):
    """The old tokens from `start` up to `end` gave way to `text`."""

    start: int
    end: int
    text: str


def split(line: str) -> list[str]:
    return _TOKEN.findall(line)


def has_word(text: str) -> bool:
    return _WORD.search(text) is not None


def differences(old: Sequence[str], new: Sequence[str]) -> list[Difference]:
    """Two with only a mark or a space between them are one."""
    found: list[Difference] = []
    for kind, start, end, first, last in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if kind == "equal":
            continue
        text = "".join(new[first:last])
        between = "".join(old[found[-1].end : start]) if found else ""
        if found and len(between) <= 2 and not has_word(between):
            earlier = found.pop()
            found.append(Difference(earlier.start, end, earlier.text + between + text))
        else:
            found.append(Difference(start, end, text))
    return found


def changed_span(old: str, new: str) -> tuple[int, int, str]:
    """The columns of `old` to replace, and with what: as little as keeps words whole."""
    before, after = split(old), split(new)
    head = Prefix.similarity(before, after)
    tail = Postfix.similarity(before[head:], after[head:])
    start = len("".join(before[:head]))
    return start, len("".join(before[: len(before) - tail])), "".join(after[head : len(after) - tail])


@lru_cache(maxsize=256)
def exchanged(old: Lines, new: Lines) -> tuple[Counter[str], Counter[str]]:
    """The words and marks that went, and those that came."""
    before, after = (Counter(filter(str.strip, split("\n".join(lines)))) for lines in (old, new))
    return before - after, after - before


@lru_cache(maxsize=1024)
def swapped_names(old: str, new: str) -> list[tuple[str, str, int, bool]]:
    """Each name that gave way to another, with its column, and False where it only got an alias, as in `a as b`."""
    before, after, found = split(old), split(new), []
    # Names that only changed places, as in a list that was sorted, gave way to nothing.
    gone, come = exchanged((old,), (new,))
    opcodes = SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
    for _, start, end, first, last in [("", 0, len(before), 0, len(after))] if shape(old) == shape(new) else opcodes:
        is_alias = start == end > 0 and "".join(after[first : last - 1]) in (": ", " as ")
        pairs = zip(range(start, end), range(first, last), strict=True) if end - start == last - first else ()
        for i, j in [(start - 1, last - 1)] if is_alias else pairs:
            is_replaced = is_alias or (before[i] in gone and after[j] in come)
            if is_replaced and before[i].isidentifier() and after[j].isidentifier():
                found.append((before[i], after[j], len("".join(after[:j])), not is_alias))
    return found


@lru_cache(maxsize=256)
def changes_between(old: Lines, new: Lines) -> frozenset[tuple[str, str]]:
    """Each text that went, with what came in its place."""
    before, after = ("\n".join(line.strip() for line in lines) for lines in (old, new))
    start, end, text = changed_span(before, after)
    names = (each[:2] for each in swapped_names(before, after) if each[3])
    return frozenset([(before[start:end].strip(), text.strip()), *names])


# Nearly every line is as it was at the last search.
@lru_cache(maxsize=4096)
def shape(line: str) -> str:
    return re.sub(r"\w+", "w", line)


def balance(text: str) -> tuple[int, ...]:
    """What it leaves open. An edit that changes this is unfinished, or is part of a larger one."""
    brackets = (text.count(opener) - text.count(closer) for opener, closer in map(tuple, _PAIRS))
    return *brackets, *(text.count(quote) % 2 for quote in _QUOTES)


def whole_words(text: str) -> str:
    """A pattern for the text, which doesn't match inside a longer word."""
    # The search is many times quicker when the pattern starts with the text itself.
    left = rf"(?<!\w{re.escape(text)})" if has_word(text[:1]) else ""
    right = r"(?!\w)" if has_word(text[-1:]) else ""
    return re.escape(text) + left + right
