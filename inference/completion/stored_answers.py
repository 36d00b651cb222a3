"""What the model wrote for a prompt, on disk under a hash of that prompt."""

import json
from collections.abc import Sequence
from dataclasses import astuple

from smol_lsp.inference.completion.disk_cache import DiskCache
from smol_lsp.inference.query import Piece, PromptPart, Query
from smol_lsp.inference.tokens.healing import Prompt


class StoredAnswers:
    """The key holds the `repr` of a Prompt, so that is part of the stored format."""

    def __init__(self, model_identity: str) -> None:
        self._model = model_identity
        self._disk = DiskCache("suggestions")
        self._unsaved: tuple[object, Sequence[Piece], Sequence[PromptPart]] | None = None

    def find(self, prompt: Prompt, needs_text: bool) -> list[Piece] | None:
        stored = self._disk.get((self._model, prompt, needs_text))
        if stored is None:
            return None
        try:
            return [Piece(str(text), float(probability)) for text, probability in json.loads(stored)]
        except (ValueError, TypeError):
            return None

    def hold(self, prompt: Prompt, needs_text: bool, pieces: Sequence[Piece], parts: Sequence[PromptPart]) -> None:
        """Nothing is written until `save`, so that no request waits for the disk."""
        self._unsaved = (self._model, prompt, needs_text), pieces, parts

    def save(self, query: Query) -> None:
        """`query` was made after the answer came, and so says what may still be stored."""
        if self._unsaved is None:
            return
        key, pieces, parts = self._unsaved
        self._unsaved = None
        if parts[-1].source == query.document and query.sources.still_hold(parts):
            self._disk.set(key, json.dumps([astuple(piece) for piece in pieces]).encode())

    def close(self) -> None:
        self._disk.close()
