"""Makes an example's edit again at a line that looks like the example's, with that line's own names."""

from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import lru_cache

from smol_lsp.inference.edits.words import balance, differences, has_word, split
from smol_lsp.inference.text.indentation import indentation


@dataclass(frozen=True)
class _Alignment:
    # For each token of the example that the other line has too, its index there.
    places: dict[int, int]
    # The words that the other line has in place of the example's.
    words: dict[str, str]

    def translated(self, text: str) -> str:
        return "".join(self.words.get(token, token) for token in split(text))


@lru_cache(maxsize=2048)
def changed_alike(old: str, new: str, line: str) -> str:
    """`line` itself where the change has no place in it."""
    before, tokens = split(old.strip()), split(line.strip())
    alignment = _align(before, tokens)
    places = {-1: -1, len(before): len(tokens)} | alignment.places
    for start, end, text in reversed(differences(before, split(new.strip()))):
        text = alignment.translated(text)
        if start < end:
            first, last = _matching_span(start, end, places)
            if not 0 <= first < last or balance("".join(tokens[first:last])) != balance("".join(before[start:end])):
                return line
            tokens[first:last] = [text]
            continue
        # A closer or a suffix goes before what followed it, and anything else after what preceded it.
        sides = [places.get(start - 1, -2) + 1, places.get(start, -1)]
        usable = [side for side in (sides[::-1] if text[:1] in ")]}.," else sides) if side >= 0]
        if not usable or (has_word(text) and text.strip() in line and text.strip() not in old):
            return line
        tokens.insert(usable[0], text)
    return indentation(line) + "".join(tokens) + line[len(line.rstrip()) :]


@lru_cache(maxsize=1024)
def added_alike(anchor: str, added: str, line: str) -> str:
    """The line that is to `line` what `added` is to `anchor`."""
    alignment = _align(split(anchor.strip()), split(line.strip()))
    return moved_with(anchor, line, indentation(added) + alignment.translated(added.strip()))


def moved_with(example: str, line: str, text: str) -> str:
    """`text`, indented against `line` as it was against `example`."""
    own, theirs, deeper = indentation(line), indentation(example), indentation(text)
    indent = own + deeper[len(theirs) :] if len(deeper) >= len(theirs) else own[len(theirs) - len(deeper) :]
    return indent + text.lstrip() if text.strip() else ""


def _matching_span(start: int, end: int, places: dict[int, int]) -> tuple[int, int]:
    """The same tokens, or else whatever stands between the same neighbours."""
    if start in places and end - 1 in places:
        return places[start], places[end - 1] + 1
    return places.get(start - 1, -2) + 1, places.get(end, -1)


def _align(example: list[str], other: list[str]) -> _Alignment:
    alignment = _Alignment({}, {})
    for kind, start, end, first, last in SequenceMatcher(None, example, other, autojunk=False).get_opcodes():
        is_one_word = end - start == last - first == 1 and has_word(example[start]) and has_word(other[first])
        if kind == "equal" or is_one_word:
            alignment.places.update(zip(range(start, end), range(first, last), strict=True))
        if kind != "equal" and is_one_word:
            alignment.words[example[start]] = other[first]
    return alignment
