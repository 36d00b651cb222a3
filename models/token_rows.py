"""A matrix with a row for each token, in eight bits. It stays on disk, and the few rows that a pass needs are read.

A mapping would soon be resident as a whole, as Linux maps megabytes around each row.
"""

import weakref
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray


def write_rows(path: Path, levels: NDArray[np.uint8], scales: NDArray[np.float32]) -> None:
    """`levels` [tokens, blocks, size] lie around 128, and each block has a scale."""
    row = [("levels", np.int8, levels.shape[1:]), ("scales", np.float32, (levels.shape[1], 1))]
    rows = np.empty(len(levels), row)
    rows["levels"], rows["scales"] = levels ^ 128, scales[..., None]
    np.save(path, rows)


class TokenRows:
    def __init__(self, path: Path, features: int) -> None:
        header = np.load(path, mmap_mode="r")
        self._row, self._start, self._features = header.dtype, header.offset, features
        self._file = path.open("rb", buffering=0)
        weakref.finalize(self, self._file.close)

    def of(self, tokens: ArrayLike) -> NDArray[np.float32]:
        rows = np.frombuffer(b"".join(map(self._read, np.asarray(tokens).tolist())), self._row)
        values: NDArray[np.float32] = rows["levels"] * rows["scales"]
        return values.reshape(len(rows), -1)[:, : self._features]

    def products(self, vector: NDArray[np.float32], tokens: ArrayLike) -> NDArray[np.float32]:
        # BLAS would wake threads of its own, which then spin beside the model's.
        products: NDArray[np.float32] = np.einsum("tf,f->t", self.of(tokens), vector)
        return products

    def _read(self, token: int) -> bytes:
        self._file.seek(self._start + token * self._row.itemsize)
        return self._file.read(self._row.itemsize)
