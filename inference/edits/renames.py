"""Rules that follow a renamed name to its uses, into its other casings, and into longer names."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

from rapidfuzz.distance import Postfix, Prefix

from smol_lsp.inference.edits.scope import declares
from smol_lsp.inference.edits.words import differences, split, whole_words

_NAME = re.compile(r"[^\W\d]\w*")
_PART = re.compile(r"[A-Z]+(?![^\W\dA-Z_])\d*|[A-Z]?[^\WA-Z_]+")
_EDGE = r"(?:(?<![^\W_])|(?![^\W_])|(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]))"
_NO_USE = r"""(?P<string>"(?:\\.|[^"\\])*"|(?<![&<])'(?:\\.|[^'\\])*'|`[^`]*`)|(?:^|\s)(?:#|//) .*"""
_INTERPOLATED = re.compile(r"(?<=\{)[^{}]+(?=\})|(?<=\$)\w+")
_SHORTEST_PART = 3


@dataclass(frozen=True)
class Rename:
    kind: str
    # The names' parts, in lower case.
    old: tuple[str, ...]
    new: tuple[str, ...]
    # Between the new parts, where the name that is changed doesn't tell.
    separator: str

    @property
    def needles(self) -> tuple[str, ...]:
        return (max(self.old, key=len),)

    def rewrite(self, line: str) -> str:
        return self._pattern.sub(self._renamed, line)

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        left, right = (r"(?<!\w)", r"(?!\w)") if self.kind == "casing" else (_EDGE, _EDGE)
        old, new = ("[_-]?".join(parts) for parts in (self.old, self.new))
        # A name that holds the old one and is renamed already stays as it is.
        done = f"(?P<done>{new})|" if len(self.new) > len(self.old) else "(?P<done>(?!))|"
        return re.compile(f"{left}(?i:{done}{old}){right}")

    def _renamed(self, found: re.Match[str]) -> str:
        text, line = found[0], found.string
        if found["done"]:
            return text
        name = re.findall(r"\w*$", line[: found.start()])[0] + text + re.findall(r"^\w*", line[found.end() :])[0]
        separator = next((mark for mark in "-_" if mark in name), "_" if name.isupper() else "")
        if name.islower() and not separator:
            separator = self.separator
        if text.isupper() and len(text) > 1:
            return separator.join(self.new).upper()
        first, *others = self.new
        first = first.capitalize() if text[0].isupper() else first
        return separator.join([first, *(others if separator else map(str.capitalize, others))])


@dataclass(frozen=True)
class Uses:
    """Leaves alone a member, a keyword argument, a string or a comment that has the variable's name."""

    old: str
    new: str
    kind = "uses"

    @property
    def needles(self) -> tuple[str, ...]:
        return (self.old.lower(),)

    def rewrite(self, line: str) -> str:
        def renamed(found: re.Match[str]) -> str:
            if found["name"]:
                return self.new
            return _INTERPOLATED.sub(lambda inner: self.rewrite(inner[0]), found[0]) if found["string"] else found[0]

        name = whole_words(self.old)
        return re.sub(rf"{_NO_USE}|[(,]\s*{name}=(?!=)|(?<!\.)\.{name}|(?P<name>{name})", renamed, line)


@lru_cache(maxsize=256)
def renamed_names(old: str, new: str) -> tuple[tuple[str, str], ...]:
    """Each name that gave way to another."""
    tokens = split(old.strip())
    pairs = (("".join(tokens[each.start : each.end]), each.text) for each in differences(tokens, split(new.strip())))
    return tuple(dict.fromkeys(pair for pair in pairs if all(map(_NAME.fullmatch, pair))))


def renames(old: str, new: str) -> Iterator[Rename | Uses]:
    for old_name, new_name in renamed_names(old, new):
        if declares(new, new_name):
            yield Uses(old_name, new_name)
        before, after = _parts(old_name), _parts(new_name)
        if not (before and after) or before == after or len(old_name) < _SHORTEST_PART:
            continue
        separator = "_" if "_" in new_name else ""
        yield Rename("casing", before, after, separator)
        yield Rename("longer name", before, after, separator)
        head = Prefix.similarity(before, after)
        tail = Postfix.similarity(before[head:], after[head:])
        changed = before[head : len(before) - tail], after[head : len(after) - tail]
        if (head or tail) and all(changed) and len("".join(changed[0])) >= _SHORTEST_PART:
            yield Rename("part of a name", *changed, separator)


def _parts(name: str) -> tuple[str, ...]:
    return tuple(part.lower() for part in _PART.findall(name))
