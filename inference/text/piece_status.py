"""What became of each piece of an answer, for a user who wants to see where it was cut, and why."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from smol_lsp.inference.query import END_OF_TEXT, Completion
from smol_lsp.inference.text.confidence import Gate
from smol_lsp.inference.text.cursor import Cursor
from smol_lsp.inference.text.stops import find_stop
from smol_lsp.inference.text.syntax import read_syntax
from smol_lsp.inference.text.verdict import judge

# "unused" lies past the end of the line or the block, or was filtered.
Fate = Literal["shown", "gated", "unused"]


@dataclass(frozen=True)
class PieceStatus:
    # None for the end of the text.
    text: str | None
    probability: float
    # The chance that the answer is right up to its end.
    confidence: float
    # The confidence that the gate asks of an answer that ends with it.
    bar: float
    fate: Fate


def piece_statuses(cursor: Cursor, completion: Completion) -> Iterator[PieceStatus]:
    """A piece that was cut in the middle comes in two parts."""
    gate = Gate.over(cursor, completion.pieces, cursor.query.options.min_confidence)
    shown = completion.suggestions[0].written if completion.suggestions else 0
    gated = _length_but_for_the_gate(cursor, completion, gate)
    start = 0
    for piece in completion.pieces:
        end = start + len(piece.text)
        edges = sorted({start, end} | {cut for cut in (shown, gated) if start < cut < end})
        for first, past in pairwise(edges):
            text = None if piece.text == END_OF_TEXT else piece.text[first - start : past - start]
            fate: Fate = "shown" if past <= shown else "gated" if past <= gated else "unused"
            # Other tokens start with the same characters, so its first part is likelier than all of it.
            probability = piece.chances[past - start - 1] if past < end and piece.chances else piece.probability
            yield PieceStatus(text, probability, gate.chances[past], gate.bar(past, shown * (past > shown)), fate)
        start = end


def _length_but_for_the_gate(cursor: Cursor, completion: Completion, gate: Gate) -> int:
    is_alternative = any(not each.written for each in completion.suggestions[:1])
    if not gate.threshold or is_alternative or completion.silence in ("filtered", "too slow"):
        return 0
    text = "".join(piece.text for piece in completion.pieces)
    stop = find_stop(cursor, text, read_syntax(cursor, text))
    end = stop.length if stop else len(text)
    # The gate ends decoding, often in the middle of a word, where no ungated answer would be cut.
    if gate.is_too_unsure(end):
        return end
    ungated = judge(cursor, completion.pieces, 0).suggestion
    return ungated.written if ungated else 0
