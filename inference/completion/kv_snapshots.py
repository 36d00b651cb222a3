"""A document's frame and KV rows on disk, so that it is warm after a restart."""

import io
import json
import zipfile
from dataclasses import astuple, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from smol_lsp.inference.completion.disk_cache import DiskCache
from smol_lsp.inference.text.prompt import Frame

KvSnapshot = tuple[Frame, tuple[int, ...], NDArray[Any]]


class KvSnapshots:
    def __init__(self, model_identity: str) -> None:
        self._model, self._disk = model_identity, DiskCache("snapshots")

    def save(self, key: object, frame: Frame, tokens: tuple[int, ...], rows: NDArray[Any]) -> None:
        file = io.BytesIO()
        np.savez(file, frame=np.frombuffer(json.dumps(astuple(frame)).encode(), np.uint8), tokens=tokens, rows=rows)
        self._disk.set((self._model, key), file.getvalue())

    def load(self, key: object) -> KvSnapshot | None:
        if (stored := self._disk.get((self._model, key))) is None:
            return None
        try:
            # The archive's checksums catch a damaged file.
            with np.load(io.BytesIO(stored), allow_pickle=False) as arrays:
                head, *others, quoted = json.loads(arrays["frame"].tobytes())
                tokens = tuple(arrays["tokens"].tolist())
                return replace(Frame(tuple(head), *others), quoted=tuple(quoted)), tokens, arrays["rows"]
        except (zipfile.BadZipFile, ValueError, KeyError, TypeError, EOFError):
            return None

    def close(self) -> None:
        self._disk.close()
