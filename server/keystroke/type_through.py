"""Serves type-through and backspace from what the model already wrote, without leaving the event loop."""

from collections import deque
from dataclasses import dataclass

from smol_lsp.inference.query import Completion, Piece, Query
from smol_lsp.inference.text.cursor import read_cursor
from smol_lsp.inference.text.prompt import following
from smol_lsp.inference.text.verdict import judge

_REMEMBERED = 48


@dataclass
class _Result:
    document: str
    before: str
    following: str
    pieces: tuple[Piece, ...] = ()
    # How much of the pieces' text the user has been shown.
    shown: int = 0


class TypeThroughCache:
    def __init__(self) -> None:
        self._results: deque[_Result] = deque(maxlen=_REMEMBERED)

    def store(self, query: Query, pieces: tuple[Piece, ...], shown: int = 0) -> None:
        """Pieces for the same cursor, as come from looking ahead, extend the ones stored."""
        key = query.document, query.before, following(query)
        result = next((r for r in self._results if (r.document, r.before, r.following) == key), None)
        if result is None:
            self._results.appendleft(_Result(*key, pieces, shown))
        elif shown or _text(pieces).startswith(_text(result.pieces)):
            result.pieces, result.shown = pieces, max(shown, result.shown)

    def find(self, query: Query) -> Completion | None:
        suffix, cursor = following(query), None
        for result in self._results:
            if result.document != query.document or result.following != suffix:
                continue
            typed, text = query.before[len(result.before) :], _text(result.pieces)
            if len(typed) >= len(text) or not text.startswith(typed) or not query.before.startswith(result.before):
                continue
            pieces, within_piece = _after(result.pieces, len(typed))
            cursor = cursor or read_cursor(query)
            verdict = judge(cursor, pieces[: query.options.max_tokens], query.options.min_confidence)
            if suggestion := verdict.suggestion:
                if verdict.is_final or len(typed) < result.shown or "\n" in _text(pieces).strip(" ").lstrip():
                    result.shown = max(result.shown, len(typed) + len(suggestion.text))
                    return Completion((suggestion,), pieces=pieces)
            # Typing part of a token makes it likelier by an amount that only the model knows. And on a
            # blank line, the model is asked for more than a blank.
            elif verdict.is_final and (not typed or not (within_piece or cursor.on_blank_line)):
                return Completion(silence=verdict.silence, pieces=pieces)
        return None

    def forget(self, document: str | None = None) -> None:
        kept = [result for result in self._results if document not in (None, result.document)]
        self._results = deque(kept, maxlen=_REMEMBERED)


def _text(pieces: tuple[Piece, ...]) -> str:
    return "".join(piece.text for piece in pieces)


def _after(pieces: tuple[Piece, ...], typed: int) -> tuple[tuple[Piece, ...], bool]:
    """The pieces past the typed characters, and whether those end inside a piece."""
    for index, piece in enumerate(pieces):
        if typed < len(piece.text):
            return (Piece(piece.text[typed:], piece.probability), *pieces[index + 1 :]), typed > 0
        typed -= len(piece.text)
    return (), False
