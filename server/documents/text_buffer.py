"""A document's text in the editor's own code units, in chunks, so that an edit costs the same in any size."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Units = NDArray[np.unsignedinteger]

_CODECS = {"utf-8": ("utf-8", "<u1"), "utf-16": ("utf-16-le", "<u2"), "utf-32": ("utf-32-le", "<u4")}
_CR, _LF = 13, 10
_LONE_CR = re.compile("\r(?!\n)")
# One edit in chunks takes about as long as splitting this many units into lines and joining them again.
_UNITS_AN_EDIT_COSTS = 4096
_FEW_EDITS = 16


@dataclass(frozen=True)
class Edit:
    # Lines and characters, in the text that the edits before this one left.
    start: tuple[int, int]
    end: tuple[int, int]
    text: str


@dataclass(frozen=True)
class _Chunk:
    """Never ends between a CR and its LF."""

    units: Units
    # The offset just past each line end. LSP knows only LF, CRLF and CR.
    line_starts: NDArray[np.intp]


class TextBuffer:
    # Where each chunk starts, and how many line ends come before it. Each has one last entry for the whole.
    _offsets: NDArray[np.intp]
    _lines: NDArray[np.intp]

    def __init__(self, text: str, encoding: str, chunk_units: int = 8192) -> None:
        self._codec, self._dtype = _CODECS[encoding]
        self._chunk_units = chunk_units
        self._fill(self._encode(text))

    def __len__(self) -> int:
        return int(self._offsets[-1])

    @property
    def last_line(self) -> int:
        return int(self._lines[-1])

    def width(self, text: str) -> int:
        return len(self._encode(text))

    def offset(self, line: int, character: int) -> int:
        """A position past a line's end means that end, and one past the last line means the text's end."""
        if line > self._lines[-1]:
            return len(self)
        start, end = self._line_start(line), len(self)
        if line < self._lines[-1]:
            end = self._line_start(line + 1)
            end -= 2 if self._units(max(end - 2, start), end).tolist() == [_CR, _LF] else 1
        return min(start + character, end)

    def position(self, offset: int) -> tuple[int, int]:
        index = self._chunk_at(offset)
        within = self._chunks[index].line_starts.searchsorted(offset - self._offsets[index], "right")
        line = int(self._lines[index] + within)
        return line, offset - self._line_start(line)

    def text(self, start: int, end: int, errors: str = "replace") -> str:
        """By default, half characters and lone surrogates come out as U+FFFD."""
        return self._units(max(start, 0), min(end, len(self))).tobytes().decode(self._codec, errors)

    def apply(self, edits: Sequence[Edit]) -> int:
        """Gives the offset at which the last edit's text ends."""
        *earlier, last = edits
        if len(earlier) > max(_FEW_EDITS, len(self) // _UNITS_AN_EDIT_COSTS) and self._apply_to_lines(earlier):
            earlier = []
        for edit in (*earlier, last):
            start, end = sorted((self.offset(*edit.start), self.offset(*edit.end)))
            self.replace(start, end, edit.text)
        return start + self.width(last.text)

    def replace(self, start: int, end: int, text: str) -> None:
        # One unit more on each side brings in a neighbour whose CR or LF the edit could pair up.
        first, last = self._chunk_at(max(start - 1, 0)), self._chunk_at(end + 1) + 1
        kept = self._units(int(self._offsets[first]), start), self._units(end, int(self._offsets[last]))
        chunks = self._chunked(np.concatenate([kept[0], self._encode(text), kept[1]]))
        self._chunks[first:last] = chunks
        self._offsets = _spliced(self._offsets, first, last, [len(chunk.units) for chunk in chunks])
        self._lines = _spliced(self._lines, first, last, [len(chunk.line_starts) for chunk in chunks])

    def _fill(self, units: Units) -> None:
        self._chunks = self._chunked(units)
        self._offsets = np.cumsum([0, *(len(chunk.units) for chunk in self._chunks)])
        self._lines = np.cumsum([0, *(len(chunk.line_starts) for chunk in self._chunks)])

    def _apply_to_lines(self, edits: Sequence[Edit]) -> bool:
        """Quicker for a formatter's thousands of edits. It does nothing where a lone CR ends a line."""
        whole = _one_character_a_unit(self._units(0, len(self)))
        if any(_LONE_CR.search(text) for text in (whole, *(edit.text for edit in edits))):
            return False
        lines = whole.split("\n")

        def clamped(line: int, character: int) -> tuple[int, int]:
            if line >= len(lines):
                return len(lines) - 1, len(lines[-1])
            return line, min(character, len(lines[line]) - lines[line].endswith("\r"))

        for edit in edits:
            (first, start), (last, end) = sorted((clamped(*edit.start), clamped(*edit.end)))
            text = edit.text if edit.text.isascii() else _one_character_a_unit(self._encode(edit.text))
            new = text.split("\n")
            new[0] = lines[first][:start] + new[0]
            new[-1] += lines[last][end:]
            lines[first : last + 1] = new
        self._fill(np.frombuffer("\n".join(lines).encode("utf-32-le", "surrogatepass"), "<u4").astype(self._dtype))
        return True

    def _encode(self, text: str) -> Units:
        return np.frombuffer(text.encode(self._codec, "surrogatepass"), self._dtype)

    def _chunk_at(self, offset: int) -> int:
        return min(int(self._offsets.searchsorted(offset, "right")), len(self._chunks)) - 1

    def _line_start(self, line: int) -> int:
        if line == 0:
            return 0
        index = int(self._lines.searchsorted(line)) - 1
        return int(self._offsets[index] + self._chunks[index].line_starts[line - self._lines[index] - 1])

    def _units(self, start: int, end: int) -> Units:
        first = self._chunk_at(start)
        chunks = self._chunks[first : max(self._chunk_at(end), first) + 1]
        joined = chunks[0].units if len(chunks) == 1 else np.concatenate([chunk.units for chunk in chunks])
        return joined[start - self._offsets[first] : max(end, start) - self._offsets[first]]

    def _chunked(self, units: Units) -> list[_Chunk]:
        chunks: list[_Chunk] = []
        start = 0
        while start < len(units) or not chunks:
            end = len(units) if len(units) - start < 2 * self._chunk_units else start + self._chunk_units
            end += units[max(end - 1, 0) : end + 1].tolist() == [_CR, _LF]
            part = units[start:end].copy()
            is_end = part == _CR
            is_lf = part == _LF
            is_end[:-1] &= ~is_lf[1:]
            chunks.append(_Chunk(part, np.flatnonzero(is_end | is_lf) + 1))
            start = end
        return chunks


def _one_character_a_unit(units: Units) -> str:
    return units.astype("<u4").tobytes().decode("utf-32-le", "surrogatepass")


def _spliced(totals: NDArray[np.intp], first: int, last: int, counts: list[int]) -> NDArray[np.intp]:
    """Running totals, after the chunks from `first` up to `last` gave way to ones with these counts."""
    middle = totals[first] + np.cumsum(counts)
    return np.concatenate([totals[: first + 1], middle, totals[last + 1 :] + (middle[-1] - totals[last])])
