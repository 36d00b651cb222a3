"""What the model wrote for a prompt, on disk under a hash of that prompt."""

import json
from collections.abc import Sequence
from dataclasses import astuple, dataclass

from smol_lsp.inference.completion.disk_cache import DiskCache
from smol_lsp.inference.query import Evidence, Piece, PromptPart, Query
from smol_lsp.inference.ranking.ranker import fitted_weights
from smol_lsp.inference.tokens.healing import Prompt


@dataclass(frozen=True)
class _Unsaved:
    key: object
    evidence: Evidence | None
    pieces: Sequence[Piece]
    parts: Sequence[PromptPart]


class StoredAnswers:
    """The key holds the `repr` of a Prompt, so that is part of the stored format."""

    def __init__(self, model_identity: str) -> None:
        self._model = model_identity
        self._disk = DiskCache("suggestions")
        self._unsaved: _Unsaved | None = None

    def find(self, prompt: Prompt, needs_text: bool, evidence: Evidence | None) -> list[Piece] | None:
        """One that was not re-ranked depends on the prompt alone, and so serves whatever the evidence."""
        stored = self._disk.get(self._key(prompt, needs_text, evidence))
        if stored is None and evidence is not None:
            stored = self._disk.get(self._key(prompt, needs_text, None))
        if stored is None:
            return None
        try:
            return [_piece(*fields) for fields in json.loads(stored)]
        except (ValueError, TypeError):
            return None

    def hold(
        self,
        prompt: Prompt,
        needs_text: bool,
        evidence: Evidence | None,
        pieces: Sequence[Piece],
        parts: Sequence[PromptPart],
    ) -> None:
        """Nothing is written until `save`, so that no request waits for the disk."""
        self._unsaved = _Unsaved(self._key(prompt, needs_text, evidence), evidence, pieces, parts)

    def save(self, query: Query) -> None:
        """`query` was made after the answer came, and so says what may still be stored."""
        unsaved, self._unsaved = self._unsaved, None
        if unsaved is None or unsaved.parts[-1].source != query.document:
            return
        is_alike = unsaved.evidence is None or unsaved.evidence.project_checksum == query.evidence.project_checksum
        if is_alike and query.sources.still_hold(unsaved.parts):
            self._disk.set(unsaved.key, json.dumps([astuple(piece) for piece in unsaved.pieces]).encode())

    def close(self) -> None:
        self._disk.close()

    def _key(self, prompt: Prompt, needs_text: bool, evidence: Evidence | None) -> object:
        if evidence is None:
            return self._model, prompt, needs_text
        checksums = [table.checksum for table in (*evidence.recent, *evidence.file)]
        return self._model, prompt, needs_text, fitted_weights().checksum, *checksums, evidence.project_checksum


def _piece(text: str, probability: float, chances: Sequence[float] = ()) -> Piece:
    """`chances` is optional in version 1 of the format."""
    if len(chances) not in (0, len(text)):
        raise ValueError
    return Piece(str(text), float(probability), tuple(map(float, chances)))
