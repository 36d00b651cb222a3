"""Finds lines in one file, nearest first: below the cursor, and then above it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from rapidfuzz import fuzz, process

from smol_lsp.inference.edit_query import Lines, NextEdit, OpenFile
from smol_lsp.inference.edits.words import has_word

_WORDS = re.compile(r"\w+")
_MOST_SIMILAR = 40


@dataclass
class Search:
    file: OpenFile
    # 0 for the cursor's own file.
    number: int
    # The index of the line from which the search goes down, and then up.
    start: int

    @cached_property
    def lowered(self) -> str:
        return self.file.text.lower()

    @cached_property
    def stripped(self) -> list[str]:
        return [line.strip() for line in self.file.lines]

    def place(self, index: int) -> tuple[int, int]:
        return 2 * self.number + (index < self.start), abs(index - self.start)

    def holding(self, needles: Sequence[str]) -> list[int]:
        found = set()
        for needle in needles:
            index, counted, at = 0, 0, self.lowered.find(needle)
            while at >= 0:
                index, counted = index + self.lowered.count("\n", counted, at), at
                found.add(index)
                at = self.lowered.find(needle, at + len(needle))
        return sorted(found, key=self.place)

    def similar_to(self, line: str, least: int) -> list[int]:
        if not has_word(line):
            return []
        found = process.extract(line.strip(), self.stripped, scorer=fuzz.ratio, score_cutoff=least, limit=_MOST_SIMILAR)
        return sorted((index for _, _, index in found), key=self.place)

    def shaped_like(self, line: str) -> list[int]:
        """Those that differ only in their words, which `width = width` and `height = height` do. Not in other files."""
        shape = _shape(line.strip())
        is_telling = self.number == 0 and shape.count("w") > 1
        return self._by_shape.get(shape, []) if is_telling else []

    @cached_property
    def _by_shape(self) -> dict[str, list[int]]:
        indexes: dict[str, list[int]] = {}
        for index, line in enumerate(self.stripped):
            indexes.setdefault(_shape(line), []).append(index)
        return indexes

    def edit(self, index: int, count: int, new: Lines, anchor: str = "") -> NextEdit:
        old = tuple(self.file.lines[index : index + count])
        return NextEdit(self.file.source, self.file.first_line + index, old, new, anchor)


# Nearly every line is as it was at the last search.
@lru_cache(maxsize=4096)
def _shape(line: str) -> str:
    return _WORDS.sub("w", line)
