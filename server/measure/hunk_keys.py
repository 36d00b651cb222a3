"""The keys with which a person would turn some lines into others."""

from collections.abc import Iterator
from typing import NamedTuple

from rapidfuzz import fuzz

from smol_lsp.inference.edits.words import Difference, differences, split
from smol_lsp.server.measure.typist import next_key

# Lines that are less alike are deleted and written anew.
_LEAST_ALIKE = 60


class Key(NamedTuple):
    """Replaces the characters from `start` up to `end`, in the text that the keys before it left."""

    start: int
    end: int
    text: str


def keys_between(old: str, new: str) -> Iterator[Key]:
    """Words go by backspace, and whole lines by one key."""
    tokens = split(old)
    if fuzz.ratio(old, new) >= _LEAST_ALIKE:
        found = differences(tokens, split(new))
    else:
        found = [Difference(0, len(tokens), new)]
    shift = 0
    for first, last, text in found:
        start = len("".join(tokens[:first])) + shift
        gone = "".join(tokens[first:last])
        if "\n" in gone:
            yield Key(start, start + len(gone), "")
        else:
            yield from (Key(end - 1, end, "") for end in range(start + len(gone), start, -1))
        yield from _written(text, start)
        shift += len(text) - len(gone)


def _written(text: str, start: int) -> Iterator[Key]:
    if text.endswith("\n"):
        # A new line is opened first.
        yield Key(start, start, "\n")
        text = text[:-1]
    place = 0
    while place < len(text):
        key = next_key(text, place)
        yield Key(start + place, start + place, key)
        place += len(key)
