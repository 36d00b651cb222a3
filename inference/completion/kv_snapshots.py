"""A document's frame and KV rows on disk, so that it is warm after a restart."""

import io
import json
import zipfile
from dataclasses import astuple, dataclass, replace
from itertools import starmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

from smol_lsp.inference.completion.disk_cache import DiskCache
from smol_lsp.inference.model.interface import Model
from smol_lsp.inference.query import PromptPart
from smol_lsp.inference.text.prompt import Frame


@dataclass(frozen=True)
class KvSnapshot:
    # None where it quotes files without saying what. The rows still serve a prompt that starts the same way.
    frame: Frame | None
    tokens: tuple[int, ...]
    rows: NDArray[Any]


class KvSnapshots:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._disk = DiskCache("snapshots")

    def save(self, key: object, document: str, frame: Frame, tokens: tuple[int, ...], rows: NDArray[Any]) -> None:
        *fields, parts, interlude, interlude_parts = astuple(frame)
        quoted = sorted({part.source for part in frame.parts} - {"", document})
        file = io.BytesIO()
        np.savez(
            file,
            frame=_as_array([*fields, quoted]),
            parts=_as_array(parts),
            interlude=_as_array([interlude, interlude_parts]),
            tokens=tokens,
            rows=rows,
        )
        self._disk.set((self._model.identity, key), file.getvalue())

    def load(self, key: object, document: str) -> KvSnapshot | None:
        stored = self._disk.get((self._model.identity, key))
        if stored is None:
            return None
        try:
            # The archive's checksums catch a damaged file.
            with np.load(io.BytesIO(stored), allow_pickle=False) as arrays:
                return KvSnapshot(self._frame(arrays, document), tuple(arrays["tokens"].tolist()), arrays["rows"])
        except (zipfile.BadZipFile, ValueError, KeyError, TypeError, EOFError):
            return None

    def close(self) -> None:
        self._disk.close()

    def _frame(self, arrays: Any, document: str) -> Frame | None:
        """`parts` and `interlude` are optional in version 1 of the format."""
        head, *fields, quoted = json.loads(arrays["frame"].tobytes())
        frame = Frame(tuple(head), *fields)
        if "interlude" in arrays:
            tokens, parts = json.loads(arrays["interlude"].tobytes())
            frame = replace(frame, interlude=tuple(tokens), interlude_parts=tuple(starmap(PromptPart, parts)))
        if "parts" in arrays:
            return replace(frame, parts=tuple(starmap(PromptPart, json.loads(arrays["parts"].tobytes()))))
        if quoted:
            return None
        text = self._model.tokenizer.spell(frame.head).decode(errors="replace")
        return replace(frame, parts=(PromptPart("restored", text, document),))


def _as_array(value: object) -> NDArray[np.uint8]:
    return np.frombuffer(json.dumps(value).encode(), np.uint8)
