"""Finds passages: the lines that were just edited, and those whose neighbours look like the cursor's.

Only in open files. Passages and outlines from closed ones, imports and nearby names' definitions add nothing to these.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from smol_lsp.inference.query import Passage, Query, Sources
from smol_lsp.inference.text.cursor import read_cursor
from smol_lsp.server.history.steps import Step

_NAME = re.compile(r"[^\W\d]\w{2,}")
_LINES_ABOVE, _LINES_BELOW = 4, 2
# Each line further from the cursor counts this much as the one before.
_FADE = 0.7
_PASSAGE_REACH = 3
_LONGEST_LINE = 200
# More than a prompt takes, as it passes over those that it shows anyway.
_MOST_PASSAGES = 64
_MOST_EDITS = 3
_MOST_EDITED_LINES = 9


@dataclass(frozen=True)
class Searched:
    """A document's text, or one side of the cursor in the query's own."""

    source: str
    label: str
    text: str
    # Where the text starts, measured from the start of the cursor's line. None in another document.
    offset: int | None = None


class _Line(NamedTuple):
    text: str
    names: frozenset[str]
    start: int


def retrieve(query: Query, others: Sequence[Searched], edits: Sequence[Step]) -> Query:
    """Adds passages, best first. The cursor's own line is left out, so that typing in it can't change them."""
    above = query.before[: query.before.rfind("\n") + 1]
    below = query.after.partition("\n")[2]
    own = Searched(query.document, query.path, above, -len(above)), Searched(query.document, query.path, below, 0)
    # This also reads the syntax above the cursor, so that the loop and the worker find it ready.
    cursor = read_cursor(query)
    similar, sources = _search(cursor.above[:_LINES_ABOVE], cursor.below[:_LINES_BELOW], (*own, *others))
    edited = {each.text: each for step in reversed(edits) if (each := _edited_passage(step, (*own, *others)))}
    return replace(query, passages=(*islice(edited.values(), _MOST_EDITS), *similar), sources=sources)


# The same for every key in a line.
@lru_cache(maxsize=2)
def _search(
    above: tuple[str, ...], below: tuple[str, ...], texts: tuple[Searched, ...]
) -> tuple[tuple[Passage, ...], Sources]:
    sources: dict[str, str] = {}
    for searched in texts:
        lines = "".join(line.text for line in _lines(searched.text))
        sources[searched.source] = sources.get(searched.source, "") + lines
    return tuple(islice(_best_first(above, below, texts), _MOST_PASSAGES)), Sources(sources)


def _edited_passage(step: Step, texts: Sequence[Searched]) -> Passage | None:
    """Its lines where they still stand, in a text that is permitted and free of secrets. Not beside the cursor."""
    # Without the line above, if that has changed since.
    for lines, searched in product(((step.above, *step.new), step.new), texts):
        text = "\n".join(lines[:_MOST_EDITED_LINES]) + "\n"
        if searched.source == step.uri and text.strip() and (start := f"\n{searched.text}".rfind(f"\n{text}")) >= 0:
            place = None if searched.offset is None else searched.offset + start
            quoted = "".join(line + "\n" for line in lines[:_MOST_EDITED_LINES] if _is_quotable(line))
            distance = 0 if place is None else place + len(text) // 2
            is_wanted = quoted and place not in (0, -len(text))
            return Passage(step.uri, searched.label, quoted, distance, is_edit=True) if is_wanted else None
    return None


def _best_first(above: Sequence[str], below: Sequence[str], texts: Sequence[Searched]) -> Iterator[Passage]:
    lines = [line for searched in texts for line in _lines(searched.text)]
    starts = np.cumsum([0, *(len(_lines(searched.text)) for searched in texts)])
    votes = _votes(above, below, lines)
    if not votes.any():
        return
    # Code that is alike is often so a line earlier or later.
    votes = np.convolve(votes, [0.3, 1, 0.3])[1:-1]
    while votes[best := int(votes.argmax())] > 0:
        votes[max(best - 2 * _PASSAGE_REACH, 0) : best + 2 * _PASSAGE_REACH] = 0
        owner = int(starts.searchsorted(best, "right")) - 1
        first = max(best - _PASSAGE_REACH, starts[owner])
        last = min(best + _PASSAGE_REACH, starts[owner + 1])
        yield _passage(texts[owner], lines[first:last], lines[best])


def _votes(above: Sequence[str], below: Sequence[str], lines: Sequence[_Line]) -> NDArray[np.float64]:
    """A line that shares rare names with a neighbour votes for the line that stands where the cursor would.

    `above` and `below` are the cursor's non-blank neighbours, nearest first.
    """
    neighbours = [(step + 1, _FADE**step, _names(line)) for step, line in enumerate(above)]
    neighbours += [(-step - 1, _FADE**step, _names(line)) for step, line in enumerate(below)]
    wanted = frozenset[str]().union(*(names for _, _, names in neighbours))
    hits = [(index, line.names) for index, line in enumerate(lines) if not wanted.isdisjoint(line.names)]
    spread = Counter(name for _, names in hits for name in names & wanted)
    rarity = {name: math.log(1 + len(lines) / count) for name, count in spread.items()}
    votes = np.zeros(len(lines))
    for distance, weight, near in neighbours:
        for index, names in hits:
            if 0 <= index + distance < len(lines) and (shared := names & near):
                votes[index + distance] += weight * math.fsum(map(rarity.__getitem__, shared)) / (2 + len(names)) ** 0.5
    return votes


def _passage(searched: Searched, lines: Sequence[_Line], middle: _Line) -> Passage:
    distance = 0 if searched.offset is None else searched.offset + middle.start
    return Passage(searched.source, searched.label, "".join(line.text for line in lines), distance)


# An edit makes a new text, but leaves nearly all of its lines as they were.
@lru_cache(maxsize=4096)
def _names(line: str) -> frozenset[str]:
    return frozenset(_NAME.findall(line[:_LONGEST_LINE]))


@lru_cache(maxsize=16)
def _lines(text: str) -> tuple[_Line, ...]:
    lines, start = [], 0
    for line in text.split("\n"):
        if _is_quotable(line):
            lines.append(_Line(line + "\n", _names(line), start))
        start += len(line) + 1
    return tuple(lines)


def _is_quotable(line: str) -> bool:
    return bool(line.strip()) and len(line) <= _LONGEST_LINE
