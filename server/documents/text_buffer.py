"""A document's text in the editor's own code units, in chunks, so that an edit costs the same in any size."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate

_LONE_CR = re.compile("\r(?!\n)")
_ASTRAL = re.compile("[\U00010000-\U0010ffff]")
# One edit in chunks takes about as long as splitting this many units into lines and joining them again.
_UNITS_AN_EDIT_COSTS = 4096
_FEW_EDITS = 16


@dataclass(frozen=True)
class Edit:
    # Lines and characters, in the text that the edits before this one left.
    start: tuple[int, int]
    end: tuple[int, int]
    text: str


def _surrogates(astral: re.Match[str]) -> str:
    high, low = divmod(ord(astral[0]) - 0x10000, 0x400)
    return chr(0xD800 + high) + chr(0xDC00 + low)


# Units are held as a string with one character for each. For each encoding: what makes that of a text, the codec that
# gives its bytes, and the one that reads them.
_ENCODINGS: dict[str, tuple[Callable[[str], str], str, str]] = {
    "utf-8": (lambda text: text.encode("utf-8", "surrogatepass").decode("latin-1"), "latin-1", "utf-8"),
    "utf-16": (lambda text: _ASTRAL.sub(_surrogates, text), "utf-16-le", "utf-16-le"),
    "utf-32": (str, "utf-32-le", "utf-32-le"),
}


class TextBuffer:
    def __init__(self, text: str, encoding: str, chunk_units: int = 4096) -> None:
        self._to_units, self._units_codec, self._codec = _ENCODINGS[encoding]
        self._chunk_units = chunk_units
        # None ends between a CR and its LF.
        self._chunks: list[str] = []
        # The same with an LF for each lone CR, so that LFs alone mark where lines end. LSP knows no other line ends.
        self._marked: list[str] = []
        self._line_counts: list[int] = []
        self._splice(slice(None), self._encode(text))

    def __len__(self) -> int:
        return self._offsets[-1]

    @property
    def last_line(self) -> int:
        return self._lines[-1]

    def width(self, text: str) -> int:
        return len(self._encode(text))

    def offset(self, line: int, character: int) -> int:
        """A position past a line's end means that end, and one past the last line means the text's end."""
        if line > self.last_line:
            return len(self)
        start, end = self._line_start(line), len(self)
        if line < self.last_line:
            end = self._line_start(line + 1)
            end -= 2 if self._units(max(end - 2, start), end) == "\r\n" else 1
        return min(start + character, end)

    def position(self, offset: int) -> tuple[int, int]:
        index = self._chunk_at(offset)
        line = self._lines[index] + self._marked[index].count("\n", 0, offset - self._offsets[index])
        return line, offset - self._line_start(line)

    def text(self, start: int, end: int, errors: str = "replace") -> str:
        """By default, half characters and lone surrogates come out as U+FFFD."""
        units = self._units(max(start, 0), min(end, len(self)))
        return (
            units if units.isascii() else units.encode(self._units_codec, "surrogatepass").decode(self._codec, errors)
        )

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
        before, after = self._units(self._offsets[first], start), self._units(end, self._offsets[last])
        self._splice(slice(first, last), before + self._encode(text) + after)

    def _splice(self, replaced: slice, units: str) -> None:
        chunks: list[str] = []
        start = 0
        while start < len(units) or not chunks:
            end = len(units) if len(units) - start < 2 * self._chunk_units else start + self._chunk_units
            end += units[max(end - 1, 0) : end + 1] == "\r\n"
            chunks.append(units[start:end])
            start = end
        marked = [_LONE_CR.sub("\n", chunk) if "\r" in chunk else chunk for chunk in chunks]
        self._chunks[replaced], self._marked[replaced] = chunks, marked
        self._line_counts[replaced] = [chunk.count("\n") for chunk in marked]
        # Where each chunk starts, and how many line ends come before it. Each has one last entry for the whole.
        self._offsets = [0, *accumulate(map(len, self._chunks))]
        self._lines = [0, *accumulate(self._line_counts)]

    def _apply_to_lines(self, edits: Sequence[Edit]) -> bool:
        """Quicker for a formatter's thousands of edits. It does nothing where a lone CR ends a line."""
        whole = "".join(self._chunks)
        if any(_LONE_CR.search(text) for text in (whole, *(edit.text for edit in edits))):
            return False
        lines = whole.split("\n")

        def clamped(line: int, character: int) -> tuple[int, int]:
            if line >= len(lines):
                return len(lines) - 1, len(lines[-1])
            return line, min(character, len(lines[line]) - lines[line].endswith("\r"))

        for edit in edits:
            (first, start), (last, end) = sorted((clamped(*edit.start), clamped(*edit.end)))
            new = self._encode(edit.text).split("\n")
            new[0] = lines[first][:start] + new[0]
            new[-1] += lines[last][end:]
            lines[first : last + 1] = new
        self._splice(slice(None), "\n".join(lines))
        return True

    def _encode(self, text: str) -> str:
        return text if text.isascii() else self._to_units(text)

    def _chunk_at(self, offset: int) -> int:
        return min(bisect_right(self._offsets, offset), len(self._chunks)) - 1

    def _line_start(self, line: int) -> int:
        if line == 0:
            return 0
        index = bisect_left(self._lines, line) - 1
        chunk = self._marked[index]
        return self._offsets[index] + chunk.replace("\n", " ", line - self._lines[index] - 1).index("\n") + 1

    def _units(self, start: int, end: int) -> str:
        first = self._chunk_at(start)
        joined = "".join(self._chunks[first : max(self._chunk_at(end), first) + 1])
        return joined[start - self._offsets[first] : max(end, start) - self._offsets[first]]
