"""Finds places in one file, nearest first: below the cursor, and then above it."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from rapidfuzz import fuzz, process
from rapidfuzz.distance import Postfix, Prefix

from smol_lsp.inference.edit_query import Lines, NextEdit, SourceFile
from smol_lsp.inference.edits.examples import Example
from smol_lsp.inference.edits.words import has_word, shape, whole_words
from smol_lsp.inference.parsing.names import Names
from smol_lsp.inference.parsing.tree import Span, Tree, grammar_of

if TYPE_CHECKING:
    from smol_lsp.inference.edits.project import Project

_MOST_SIMILAR = 40
_LINE_END = re.compile(r"(?m)[ \t]*([,;]?)[ \t]*(?:(?://|#).*)?$")


class Search:
    def __init__(self, file: SourceFile, number: int, start: int, project: "Project") -> None:
        """`number` is 0 for the cursor's own file, and `start` the index of its line."""
        self.file, self.number, self.start, self.project = file, number, start, project
        self.path = PurePosixPath(file.label)
        self._parsed, self._cancel = project.parsed, project.cancel
        self.grammar = grammar_of(file.language.id)

    @cached_property
    def names(self) -> Names:
        self._parsed[self.file.source] = self.parse(self.file.text)
        return self._parsed[self.file.source]

    def parse(self, text: str) -> Names:
        assert self.grammar
        last, cursor = self._parsed.get(self.file.source), self.starts[self.start]
        if last and last.tree.text == text and last.tree.grammar is self.grammar:
            return last if last.cursor == cursor else Names(last.tree, cursor)
        return Names(Tree(self.grammar, text, self._cancel, last.tree if last else None), cursor)

    @cached_property
    def stripped(self) -> list[str]:
        return [line.strip() for line in self.file.lines]

    @cached_property
    def word_counts(self) -> Counter[str]:
        return Counter(re.findall(r"\w+", self.file.text))

    @cached_property
    def starts(self) -> list[int]:
        return list(accumulate((len(line) + 1 for line in self.file.lines), initial=0))

    def index_of(self, offset: int) -> int:
        return bisect_right(self.starts, offset) - 1

    def place(self, index: int) -> tuple[int, int]:
        return 2 * self.number + (index < self.start), abs(index - self.start)

    def locate(self, example: Example) -> int | None:
        """The offset of its lines, which later edits may have moved."""
        lines, wanted, was = self.file.lines, example.new or (example.below,), example.line - self.file.first_line

        def is_at(index: int) -> bool:
            return index >= 0 and "\n".join(lines[index : index + len(wanted)]).startswith("\n".join(wanted))

        found = [was] if is_at(was) and was < len(lines) else filter(is_at, self.holding(wanted[:1]))
        return next((self.starts[index] for index in sorted(found, key=lambda index: abs(index - was))), None)

    def holding(self, texts: Sequence[str]) -> list[int]:
        matches = (each for text in texts if text for each in re.finditer(whole_words(text), self.file.text))
        return sorted({self.index_of(each.start()) for each in matches}, key=self.place)

    def similar_to(self, line: str, least: int) -> list[int]:
        found = process.extract(line.strip(), self.stripped, scorer=fuzz.ratio, score_cutoff=least, limit=_MOST_SIMILAR)
        return sorted((index for _, _, index in found if has_word(line)), key=self.place)

    def shaped_like(self, line: str) -> list[int]:
        """Those that differ only in their words, which `width = width` and `height = height` do. Not in other files."""
        wanted = shape(line.strip())
        return self._by_shape.get(wanted, []) if self.number == 0 and wanted.count("w") > 1 else []

    @cached_property
    def _by_shape(self) -> dict[str, list[int]]:
        indexes: dict[str, list[int]] = {}
        for index, line in enumerate(self.stripped):
            indexes.setdefault(shape(line), []).append(index)
        return indexes

    def edit(self, index: int, count: int, new: Lines, anchor: str = "") -> NextEdit:
        old = tuple(self.file.lines[index : index + count])
        return NextEdit(self.file.source, self.file.first_line + index, old, new, anchor)

    def replaced(self, start: int, end: int, text: str) -> NextEdit:
        first, last, source = self.index_of(start), self.index_of(end), self.file.text
        old = self.file.lines[first : last + 1]
        new = (source[self.starts[first] : start] + text + source[end : self.starts[last + 1] - 1]).split("\n")
        head = Prefix.similarity(old, new)
        tail = Postfix.similarity(old[head:], new[head:])
        count = len(old) - head - tail
        return self.edit(first + head, count, tuple(new[head : len(new) - tail]), "" if count else old[0])

    def added_after(self, span: Span, text: str, separator: str = "") -> NextEdit:
        """What has a line of its own is followed by one. A comment stays where it is."""
        start, end = span
        lead, rest = self.file.text[self.starts[self.index_of(start)] : start], _LINE_END.match(self.file.text, end)
        if lead.strip() or not rest:
            return self.replaced(end, end, f"{separator} {text}")
        return self.replaced(end, rest.end(), f"{'' if rest[1] else separator}{rest[0]}\n{lead}{text}{rest[1]}")


@dataclass(frozen=True)
class Found:
    kind: str
    file: Search
    edit: NextEdit
    examples: Sequence[Example]
    is_certain: bool = False
    renames_a_definition: bool = False
    summary: str = ""

    @property
    def is_sure(self) -> bool:
        """Whether the place needs an edit, whatever its text."""
        return self.is_certain or self.edit.has_blank
