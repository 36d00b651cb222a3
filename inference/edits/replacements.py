"""Rules that replace the same words wherever they stand."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from smol_lsp.inference.edits.words import Difference, differences, has_word, split, whole_words


@dataclass(frozen=True)
class Replacement:
    kind: str
    # Each old text, and what it becomes.
    pairs: tuple[tuple[str, str], ...]

    @cached_property
    def needles(self) -> tuple[str, ...]:
        return tuple(old.lower() for old, _ in self.pairs)

    def rewrite(self, line: str) -> str:
        return self._pattern.sub(lambda found: self._table[found[0]], line)

    @cached_property
    def _table(self) -> dict[str, str]:
        # Text that is wrapped already stays as it is.
        return {new: new for old, new in self.pairs if old in new} | dict(self.pairs)

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return re.compile("|".join(map(whole_words, sorted(self._table, key=len, reverse=True))))


def replacements(old: str, new: str) -> Iterator[Replacement]:
    """The changed words alone, and then with the word before or after them."""
    tokens = split(old.strip())
    found = differences(tokens, split(new.strip()))
    alone = [_widened(tokens, each, each.start, each.end) for each in found]
    after_word = [_widened(tokens, each, _word_before(tokens, each), _past_mark(tokens, each)) for each in found]
    before_word = [_widened(tokens, each, _before_mark(tokens, each), _past_word(tokens, each)) for each in found]
    for kind, pairs in (("words", alone), ("after a word", after_word), ("before a word", before_word)):
        if all(has_word(text) for text, _ in pairs):
            yield Replacement(kind, tuple(dict.fromkeys(pairs)))


def _widened(tokens: Sequence[str], difference: Difference, start: int, end: int) -> tuple[str, str]:
    left, right = "".join(tokens[start : difference.start]), "".join(tokens[difference.end : end])
    return "".join(tokens[start:end]), left + difference.text + right


def _word_before(tokens: Sequence[str], difference: Difference) -> int:
    return next((index for index in reversed(range(difference.start)) if has_word(tokens[index])), 0)


def _past_word(tokens: Sequence[str], difference: Difference) -> int:
    return next((index + 1 for index in range(difference.end, len(tokens)) if has_word(tokens[index])), len(tokens))


def _past_mark(tokens: Sequence[str], difference: Difference) -> int:
    """An added item needs the mark that ends its list. A suffix, such as `.value`, needs none."""
    return min(difference.end + difference.text.startswith((",", " ")), len(tokens))


def _before_mark(tokens: Sequence[str], difference: Difference) -> int:
    return max(difference.start - difference.text.endswith(", "), 0)
