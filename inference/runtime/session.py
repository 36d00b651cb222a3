"""One ONNX Runtime session, and the KV buffers that its passes write in place."""

import math
import mmap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

import numpy as np
import onnxruntime
from numpy.typing import DTypeLike, NDArray

from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.ranking.ranker import sharpened
from smol_lsp.inference.runtime.device import Device
from smol_lsp.models.bundle import EMBEDDING_FILE, HEAD_FILE, MOST_LISTED, Bundle
from smol_lsp.models.errors import SmolError
from smol_lsp.models.token_rows import TokenRows

QUIET = 4
# A prediction lists no token below this probability but the likeliest.
LEAST_LISTED = 1e-4
# Each row of logits is as large as the vocabulary.
MOST_HOST_ROWS = 48
# Of rough logits, the best are scored again: at most this many, and those this near the first.
_MOST_RESCORED, _RESCORED_REACH = 64, 11

# Gives the exact logits of these tokens.
Rescore = Callable[[NDArray[np.integer]], NDArray[np.float32]]


@dataclass(frozen=True)
class Prediction:
    """The likeliest next tokens, best first. A GPU sends the logits back only when asked."""

    tokens: NDArray[np.integer]
    probabilities: NDArray[np.float32]
    logits: NDArray[np.floating] | None = None
    # Where the logits of the tokens that aren't listed may be rough.
    rescore: Rescore | None = None

    @property
    def token(self) -> int:
        return int(self.tokens[0])

    @property
    def probability(self) -> float:
        return float(self.probabilities[0])

    def probability_of(self, token: int) -> float:
        """One that isn't listed counts as the least that is."""
        return max(float(self.probabilities[self.tokens == token].sum()), LEAST_LISTED)

    def among(self, allowed: NDArray[np.int32]) -> "Prediction":
        assert self.logits is not None
        return read_logits(self.logits.copy(), allowed, self.rescore)

    def sharpened(self, power: float) -> "Prediction":
        return self if power == 1 else replace(self, probabilities=sharpened(self.probabilities, power)[:-1])


@dataclass(frozen=True, eq=False)
class Buffer:
    """Keys and values for `capacity` tokens."""

    capacity: int
    tensors: list[onnxruntime.OrtValue]
    # The same memory as [2 * layers, kv_heads, capacity, head_size], where the host can reach it.
    array: NDArray[Any] | None = None


class Session(Protocol):
    # The most rows past a pass's last token that it may write.
    padding: int
    # The most predictions that one pass gives.
    most_rows: int

    def allocate(self, capacity: int) -> Buffer: ...

    def run(
        self,
        buffer: Buffer,
        past: int,
        ids: Sequence[int],
        rows: int,
        logits: bool,
        interrupt: CancelFlag | None,
    ) -> list[Prediction]:
        """Writes `ids` after `past` valid rows, and predicts after each of the last `rows` of them.

        With `logits`, at least the first prediction has them. Setting `interrupt` may abandon the pass.
        """


class NonFiniteError(SmolError):
    def __init__(self) -> None:
        super().__init__("The model's output is not finite. If this persists, set `precision` to float32.")


def read_logits(
    logits: NDArray[np.floating], allowed: NDArray[np.int32] | None = None, rescore: Rescore | None = None
) -> Prediction:
    """With `allowed`, the probabilities are among those tokens. `rescore` mends the best logits in place."""
    scores = (logits if allowed is None else logits[allowed]).astype(np.float32, copy=False)
    if not np.isfinite(peak := scores.max()):
        raise NonFiniteError
    places = np.flatnonzero(scores >= peak - _RESCORED_REACH)
    if len(places) > _MOST_RESCORED:
        places = np.sort(places[np.argpartition(scores[places], -_MOST_RESCORED)[-_MOST_RESCORED:]])
    tokens = places if allowed is None else allowed[places]
    if rescore:
        scores[places] = logits[tokens] = rescore(tokens)
    shares = np.exp(scores - peak)
    shares = shares[places] / shares.sum()
    listed = np.argsort(-shares, kind="stable")[: np.clip(np.count_nonzero(shares >= LEAST_LISTED), 1, MOST_LISTED)]
    return Prediction(tokens[listed], shares[listed], logits, rescore)


@contextmanager
def run_options(interrupt: CancelFlag | None) -> Iterator[onnxruntime.RunOptions]:
    """Options for one pass, which setting `interrupt` stops at once."""
    options = onnxruntime.RunOptions()
    options.log_severity_level = QUIET
    with interrupt.interrupting(lambda: setattr(options, "terminate", True)) if interrupt else nullcontext():
        yield options


class PlainSession:
    """Binds each pass afresh and reads all of its logits: the CPU and WebGPU."""

    padding = 0
    most_rows = MOST_HOST_ROWS

    def __init__(self, session: onnxruntime.InferenceSession, bundle: Bundle, device: Device) -> None:
        self._session, self._shape, self._device = session, bundle.shape, device
        self._tables: tuple[TokenRows, TokenRows] | None = None
        if EMBEDDING_FILE in bundle.sizes:
            features = next(each.shape[-1] for each in session.get_inputs() if each.name == "embedded")
            head = HEAD_FILE if HEAD_FILE in bundle.sizes else EMBEDDING_FILE
            self._tables = (
                TokenRows(bundle.folder / EMBEDDING_FILE, features),
                TokenRows(bundle.folder / head, features),
            )
        self._binding = session.io_binding()
        self._bound: Buffer | None = None

    def allocate(self, capacity: int) -> Buffer:
        shape = self._shape
        each, dtype = (shape.kv_heads, capacity, shape.head_size), shape.activations
        if not self._device.is_host:
            return Buffer(capacity, [self._on_device([1, *each], dtype) for _ in range(2 * shape.layers)])
        array = mapped_zeros([2 * shape.layers, *each], dtype)
        return Buffer(capacity, [onnxruntime.OrtValue.ortvalue_from_numpy(part[None]) for part in array], array)

    def run(
        self,
        buffer: Buffer,
        past: int,
        ids: Sequence[int],
        rows: int,
        logits: bool,
        interrupt: CancelFlag | None,
    ) -> list[Prediction]:
        binding, count = self._binding, len(ids)
        if buffer is not self._bound:
            bind_cache(binding, buffer)
            self._bound = buffer
        # Only the CPU's kernels take an empty batch.
        computed = rows if self._device.is_host else max(rows, 1)
        inputs = {
            "rows": np.arange(count - computed, count, dtype=np.int32),
            "seqlens_k": np.array([past + count - 1], np.int32),
            "total_sequence_length": np.array(past + count, np.int32),
        }
        outputs = {"logits": np.empty((1, computed, self._shape.vocabulary), self._shape.activations)}
        if self._tables:
            inputs["embedded"] = np.ascontiguousarray(self._tables[0].of(ids)[None])
            outputs["hidden"] = np.empty((1, computed, inputs["embedded"].shape[-1]), np.float32)
        else:
            inputs["ids"] = np.array([ids], np.int32)
        for name, value in inputs.items():
            binding.bind_cpu_input(name, value)
        for name, output in outputs.items():
            binding.bind_output(name, "cpu", 0, output.dtype.type, output.shape, output.ctypes.data)
        with run_options(interrupt if self._device.is_host else None) as options:
            self._session.run_with_iobinding(binding, options)
        if self._tables:
            pairs = zip(outputs["logits"][0], outputs["hidden"][0], strict=True)
            return [read_logits(row, rescore=partial(self._tables[1].products, hidden)) for row, hidden in pairs]
        return [read_logits(row) for row in outputs["logits"][0, computed - rows :]]

    def _on_device(self, shape: Sequence[int], dtype: DTypeLike) -> onnxruntime.OrtValue:
        return self._session.create_ortvalue_from_shape_and_type(shape, np.dtype(dtype).type, self._device.name)


def mapped_zeros(shape: Sequence[int], dtype: DTypeLike) -> NDArray[Any]:
    """Mapped pages cost nothing until they are written, and go back to the system when dropped."""
    memory = mmap.mmap(-1, math.prod(shape) * np.dtype(dtype).itemsize, access=mmap.ACCESS_COPY)
    return np.frombuffer(memory, dtype).reshape(shape)


def bind_cache(binding: onnxruntime.IOBinding, buffer: Buffer) -> None:
    """Past and present are one buffer, so rolling back is only a smaller length."""
    for index, tensor in enumerate(buffer.tensors):
        name = f"{index // 2}.{'value' if index % 2 else 'key'}"
        binding.bind_ortvalue_input(f"past_key_values.{name}", tensor)
        binding.bind_ortvalue_output(f"present.{name}", tensor)
