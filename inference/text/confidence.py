"""How much of an answer the model is sure of."""

import math
from collections.abc import Sequence

from smol_lsp.inference.query import Piece

# A long suggestion saves more when it is right, so the bar eases with length: to its square at this many.
_LONG_CHARACTERS = 40


def sure_length(pieces: Sequence[Piece], threshold: float) -> tuple[int, bool]:
    """How many characters clear the bar, and whether any further ones still could."""
    sure, length, confidence = 0, 0, 1.0
    for piece in pieces:
        confidence *= piece.probability
        if confidence < threshold**2:
            return sure, False
        length += len(piece.text)
        if confidence >= threshold ** (1 + min(length / _LONG_CHARACTERS, 1)):
            sure = length
    return sure, True


def confidence_of(pieces: Sequence[Piece], length: int) -> float:
    probabilities = []
    for piece in pieces:
        if length <= 0:
            break
        probabilities.append(piece.probability)
        length -= len(piece.text)
    return math.prod(probabilities)
