"""The files that one request may look in: the open ones, and then the closed ones that hold a name."""

import math
from collections.abc import Callable, Iterator

from rapidfuzz.distance import Prefix

from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.edit_query import EditQuery
from smol_lsp.inference.edits.search import Search
from smol_lsp.inference.parsing.names import Names

# For one name. A file that has been opened makes room for the next.
MOST_CLOSED_FILES = 50
# Once there is an edit to offer, this much more is parsed to count the other places.
_COUNTED_CHARACTERS = 40_000


class Project:
    def __init__(self, query: EditQuery, parsed: dict[str, Names], cancel: CancelFlag) -> None:
        """`parsed` outlives a request."""
        self.parsed, self.cancel, self.closed = parsed, cancel, query.closed
        starts = [query.line - query.files[0].first_line, *[0] * len(query.files)]
        self.open = {file.source: Search(file, at, starts[at], self) for at, file in enumerate(query.files)}
        self.own = self.open[query.files[0].source]
        self._by_label = {each.file.label: each for each in self.open.values()}
        self._open_labels = set(self._by_label)
        self._labels: dict[str, list[str]] = {}
        self._room = math.inf
        # Whether a file that might matter was left unread.
        self.is_cut_short = False

    @property
    def sources(self) -> set[str]:
        return {*self.open, *(each.file.source for each in self._by_label.values())}

    def hurry(self) -> None:
        self._room = min(self._room, _COUNTED_CHARACTERS)

    def labels_with(self, name: str) -> list[str]:
        """Of closed files, the nearest to the cursor's first."""
        if name not in self._labels:
            found = self.closed.labels_with(name) if self.closed else []
            closed, own = (each for each in found if each not in self._open_labels), self.own.file.label
            self._labels[name] = sorted(closed, key=lambda each: -Prefix.similarity(each, own))
        return self._labels[name]

    def holding(self, name: str, wanted: Callable[[str], object] = bool, is_urgent: bool = False) -> Iterator[Search]:
        """The files with that name. `wanted` chooses closed ones by their labels. No hurry ends an urgent search."""
        yield from (each for each in self.open.values() if each.grammar and name in each.file.text)
        for count, label in enumerate(filter(wanted, self.labels_with(name))):
            self.cancel.check()
            if count == MOST_CLOSED_FILES or (self._room <= 0 and not is_urgent and label not in self._by_label):
                self.is_cut_short = True
                return
            if (file := self._read(label)).grammar and name in file.file.text:
                yield file

    def holding_both(self, name: str, other: str) -> Iterator[Search]:
        """Any open file with the first counts."""
        return self.holding(name, set(self.labels_with(other)).__contains__)

    def _read(self, label: str) -> Search:
        if label not in self._by_label:
            assert self.closed
            file = self.closed.read(label)
            self._by_label[label] = Search(file, len(self._by_label) + len(self.open), 0, self)
            self._room -= len(file.text) * (file.source not in self.parsed)
        return self._by_label[label]
