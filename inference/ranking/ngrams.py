"""Counts how often a string occurs in some text, from the start of a name: a sparse suffix array.

It holds bytes and not tokens, so it serves every model, and a name is found however it was tokenized.
"""

import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress

import numpy as np
from numpy.typing import NDArray

# Strings are compared up to this many bytes.
WIDTH = 64
Keys = NDArray[np.bytes_]
_KEY = np.dtype(f"S{WIDTH}")

_INDENTATION = re.compile(rb"\n[ \t]+")
_IN_NAMES = bytes(byte for byte in range(256) if byte >= 0x80 or chr(byte).isalnum() or chr(byte) == "_")
_OTHERS = bytes(byte for byte in range(256) if byte not in _IN_NAMES)
# A name's bytes are renumbered to sort last, so the places where a name ends form one range.
_RENUMBERED = bytes.maketrans(_OTHERS + _IN_NAMES, bytes(range(256)))
_FIRST_IN_NAMES = len(_OTHERS)
# A string with this added sorts after every place where it ends a name, and before every place where the name goes on.
NAME_GOES_ON = bytes([_FIRST_IN_NAMES])
# No UTF-8 text holds it, so it sorts after any way of going on, and a string with it occurs nowhere.
PAST = b"\xff"
# A table larger than this keeps only every so many of its keys.
_MOST_KEYS = 2**16
_PADDING = bytes(WIDTH)


def comparable(text: bytes) -> bytes:
    """Without indentation, so that the same lines match at any depth."""
    return _INDENTATION.sub(b"\n", text).translate(_RENUMBERED)


def as_keys(strings: Sequence[bytes]) -> Keys:
    return np.array(strings, _KEY)


@dataclass(frozen=True, eq=False)
class Ngrams:
    """Never changed, so any thread may read it. A change makes a new one."""

    # The comparable texts, each followed by padding.
    text: bytes = _PADDING
    # Where each name starts, in the order of what stands from there on.
    starts: NDArray[np.int32] = field(default_factory=lambda: np.zeros(0, np.int32))
    # Equal for tables of the same texts.
    checksum: int = 0
    # The length of each text, with its padding.
    sizes: tuple[int, ...] = ()

    @classmethod
    def of(cls, *texts: str) -> "Ngrams":
        return cls().adding([comparable(text.encode()) for text in texts])

    def __len__(self) -> int:
        return len(self.starts)

    def adding(self, texts: Sequence[bytes]) -> "Ngrams":
        """The texts must be comparable ones."""
        if not texts:
            return self
        added = b"".join(text + _PADDING for text in texts)
        is_in_name = np.frombuffer(added, np.uint8) >= _FIRST_IN_NAMES
        starts = np.flatnonzero(np.diff(is_in_name, prepend=False) & is_in_name)
        keys = _keys_from_each_byte(added)[starts]
        order = keys.argsort()
        merged = np.insert(self.starts, self.ranks(keys[order]), starts[order] + len(self.text))
        sizes = (*self.sizes, *(len(text) + WIDTH for text in texts))
        return Ngrams(self.text + added, merged, self.checksum + sum(map(zlib.crc32, texts)), sizes)

    def keeping(self, is_kept: Sequence[bool]) -> "Ngrams":
        """Given a flag for each text. The kept ones move up, which leaves the order of their names as it is."""
        if all(is_kept):
            return self
        view, kept, sizes = memoryview(self.text), np.array(is_kept), np.array(self.sizes, np.int32)
        ends = WIDTH + np.cumsum(sizes)
        texts = [view[end - size : end] for end, size in zip(ends.tolist(), self.sizes, strict=True)]
        dropped = sum(zlib.crc32(text[:-WIDTH]) for text in compress(texts, ~kept))
        # For each name, how many dropped texts end before it, and whether it lies in the next one.
        edges = np.stack([ends - sizes, ends], axis=1)[~kept].ravel().astype(np.int32)
        passed, is_dropped = np.divmod(edges.searchsorted(self.starts, "right").astype(np.int32), 2)
        starts = (self.starts - np.cumsum([0, *sizes[~kept]], dtype=np.int32)[passed])[is_dropped == 0]
        text = b"".join([_PADDING, *compress(texts, kept)])
        return Ngrams(text, starts, self.checksum - dropped, tuple(compress(self.sizes, kept)))

    def ranks(self, keys: Keys) -> NDArray[np.intp]:
        """How many names start a string that sorts before each key. The difference of two ranks is a count."""
        step, kept_keys = self.kept_keys
        ranks = kept_keys.searchsorted(keys)
        if step == 1:
            return ranks
        # The last start that is known to sort before the key, which a binary search then moves on.
        last = np.maximum(ranks - 1, 0) * step
        everywhere = _keys_from_each_byte(self.text)
        while step := step // 2:
            further = np.minimum(last + step, len(self) - 1)
            last = np.where(everywhere[self.starts[further]] < keys, further, last)
        return np.where(ranks > 0, last + 1, 0)

    def has_name(self, name: str) -> bool:
        return len(self._starts_of(name)) > 0

    def texts_with(self, name: str) -> list[int]:
        """Their numbers, in order."""
        ends = WIDTH + np.cumsum(self.sizes)
        numbers: list[int] = np.unique(ends.searchsorted(self._starts_of(name), "right")).tolist()
        return numbers

    def _starts_of(self, name: str) -> NDArray[np.int32]:
        key = comparable(name.encode())[: WIDTH - 1]
        first, past = self.ranks(as_keys([key, key + (NAME_GOES_ON if len(key) < WIDTH - 1 else PAST)]))
        return self.starts[first:past]

    @cached_property
    def kept_keys(self) -> tuple[int, Keys]:
        """A power of two, and the key of every start that is a multiple of it."""
        step = 1 << (len(self) // _MOST_KEYS).bit_length()
        return step, _keys_from_each_byte(self.text)[self.starts[::step]]


def _keys_from_each_byte(text: bytes) -> Keys:
    """A view, which copies nothing."""
    return np.ndarray(len(text) - WIDTH + 1, _KEY, text, strides=(1,))
