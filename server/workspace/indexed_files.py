"""The files of one kind in one workspace folder, as n-grams that follow the disk."""

from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import PurePath
from typing import NamedTuple

from smol_lsp.inference.ranking.ngrams import Ngrams, comparable
from smol_lsp.server.workspace.crawl import Stamp, shareable_text

# Sorting takes many times a batch's size in memory, and each batch copies the table. So they grow with it.
_LEAST_BATCH_BYTES = 2**16
_BATCH_SHARE = 1 / 48
# The table is made afresh once the gaps that changed files left are this large, and half its size.
_LEAST_GAP_BYTES = 2**21


class _Entry(NamedTuple):
    stamp: Stamp
    span: range


class IndexedFiles:
    def __init__(self) -> None:
        self.ngrams = Ngrams()
        self._entries: dict[PurePath, _Entry] = {}

    def follow(
        self, found: Mapping[PurePath, Stamp], changed: Collection[PurePath], give_way: Callable[[], None]
    ) -> Iterator[None]:
        """Comes to hold just the files `found`. Each time that it yields, it holds no others, and at least once."""
        in_use = sum(len(entry.span) for entry in self._entries.values())
        if len(self.ngrams.text) - in_use > max(in_use // 2, _LEAST_GAP_BYTES):
            self.ngrams = Ngrams()
            self._entries = {}
        gone = [path for path, entry in self._entries.items() if found.get(path) != entry.stamp or path in changed]
        self.ngrams = self.ngrams.without([self._entries.pop(path).span for path in gone])
        batch: dict[PurePath, bytes] = {}
        size = 0
        for path in [path for path in found if path not in self._entries]:
            give_way()
            batch[path] = comparable(shareable_text(path).encode())
            size += len(batch[path])
            if size >= max(_LEAST_BATCH_BYTES, len(self.ngrams.text) * _BATCH_SHARE):
                self._add(batch, found)
                batch = {}
                size = 0
                yield
        if batch:
            self._add(batch, found)
        yield

    def _add(self, texts: Mapping[PurePath, bytes], stamps: Mapping[PurePath, Stamp]) -> None:
        self.ngrams, spans = self.ngrams.adding(list(texts.values()))
        for path, span in zip(texts, spans, strict=True):
            self._entries[path] = _Entry(stamps[path], span)
