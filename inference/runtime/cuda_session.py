"""CUDA: every pass replays a captured graph, and logits stay on the device unless they are needed.

A step is about 300 kernels of a few microseconds each, so their number sets its time, and not the weights' size.
"""

import threading
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnxruntime import OrtValue

from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.runtime.session import (
    LEAST_LISTED,
    QUIET,
    Buffer,
    NonFiniteError,
    Prediction,
    bind_cache,
)
from smol_lsp.models.bundle import MOST_LISTED, Shape

# A pass is padded to the next of these lengths. The padding's rows are past the valid ones, so unread.
_LENGTHS = (1, 8, 32, 128, 256, 512, 768, 1024)
_MOST_ROWS = 8
# Attention reads the cache in tiles, and is a little faster when the last one is whole.
_CAPACITY_STEP = 256
# While one model's graph is being captured, another thread's call to CUDA would spoil it.
ONE_AT_A_TIME = threading.RLock()


@dataclass(frozen=True)
class Pass:
    """A binding whose inputs and outputs keep their addresses, as a captured graph needs."""

    binding: onnxruntime.IOBinding
    options: onnxruntime.RunOptions
    values: dict[str, OrtValue]


def to_gpu(array: NDArray[Any]) -> OrtValue:
    return OrtValue.ortvalue_from_numpy(array, "cuda")


class CudaSession:
    padding = max(longer - shorter for shorter, longer in pairwise(_LENGTHS))
    most_rows = _MOST_ROWS

    def __init__(self, session: onnxruntime.InferenceSession, shape: Shape) -> None:
        self._session, self._shape = session, shape
        self._groups = next(output.shape[1] for output in session.get_outputs() if output.name == "summary")
        # For each buffer, by length.
        self._passes: dict[Buffer, dict[int, Pass]] = {}
        self._graphs_captured = 0

    def allocate(self, capacity: int) -> Buffer:
        shape = self._shape
        capacity = min(-(-capacity // _CAPACITY_STEP) * _CAPACITY_STEP, shape.positions)
        zeros = np.zeros((1, shape.kv_heads, capacity, shape.head_size), shape.activations)
        with ONE_AT_A_TIME:
            return Buffer(capacity, [to_gpu(zeros) for _ in range(2 * shape.layers)])

    def run(
        self, buffer: Buffer, past: int, ids: Sequence[int], rows: int, logits: bool, interrupt: CancelFlag | None
    ) -> list[Prediction]:
        with ONE_AT_A_TIME:
            return self._run(buffer, past, ids, rows, logits)

    def _run(self, buffer: Buffer, past: int, ids: Sequence[int], rows: int, logits: bool) -> list[Prediction]:
        self._capture_once(buffer)
        while len(ids) > _LENGTHS[-1]:
            count = min(_LENGTHS[-1], len(ids) - _MOST_ROWS)
            self._replay(buffer, past, ids[:count], 1)
            past, ids = past + count, ids[count:]
        values = self._replay(buffer, past, ids, max(rows, 1))
        first_logits = values["first_logits"].numpy()[0] if logits else None
        summaries = values["summary"].numpy()[:rows]
        listed = zip(summaries, values["likeliest"].numpy(), strict=False)
        return [self._read(*each, None if row else first_logits) for row, each in enumerate(listed)]

    def _replay(self, buffer: Buffer, past: int, ids: Sequence[int], rows: int) -> dict[str, OrtValue]:
        count = len(ids)
        length = _LENGTHS[bisect_left(_LENGTHS, count)]
        step = self._passes[buffer][length]
        step.values["ids"].update_inplace(np.array([[*ids, *[ids[-1]] * (length - count)]], np.int32))
        step.values["seqlens_k"].update_inplace(np.array([past + length - 1], np.int32))
        if length > 1:
            # The last is always the last real token, which tells a recurrent layer where the padding starts.
            wanted = np.arange(count - rows, count - rows + _MOST_ROWS, dtype=np.int32)
            step.values["rows"].update_inplace(np.minimum(wanted, count - 1))
        self._session.run_with_iobinding(step.binding, step.options)
        return step.values

    def _read(self, summary: NDArray[Any], likeliest: NDArray[Any], logits: NDArray[Any] | None) -> Prediction:
        if not np.isfinite(summary).all():
            raise NonFiniteError
        peaks, shares = summary.T  # each [groups]
        tokens, scores = likeliest
        probabilities = np.exp(scores - scores[0]) / (np.exp(peaks - scores[0]) / shares).sum()
        count = max(np.count_nonzero(probabilities >= LEAST_LISTED), 1)
        return Prediction(tokens[:count].astype(np.intp), probabilities[:count], logits)

    def _capture_once(self, buffer: Buffer) -> None:
        """Every length at once, so that no request pays for a first use. Only a new buffer may be overwritten."""
        if buffer in self._passes:
            return
        self._passes[buffer] = {length: self._bind(buffer, length) for length in _LENGTHS if length <= buffer.capacity}
        for length in self._passes[buffer]:
            self._replay(buffer, 0, [0] * length, 1)

    def _bind(self, buffer: Buffer, length: int) -> Pass:
        shape, rows = self._shape, min(length, _MOST_ROWS)
        binding, options = self._session.io_binding(), onnxruntime.RunOptions()
        self._graphs_captured += 1
        options.add_run_config_entry("gpu_graph_id", str(self._graphs_captured))
        options.log_severity_level = QUIET
        bind_cache(binding, buffer)
        # A captured graph can't read a changing length from the host. It reads `seqlens_k` on the device.
        total = OrtValue.ortvalue_from_numpy(np.array(buffer.capacity, np.int32))
        binding.bind_ortvalue_input("total_sequence_length", total)
        values = {"total_sequence_length": total}
        for name, size in {"ids": (1, length), "rows": (rows,), "seqlens_k": (1,)}.items():
            values[name] = to_gpu(np.zeros(size, np.int32))
            binding.bind_ortvalue_input(name, values[name])
        outputs = {
            "logits": np.empty((1, rows, shape.vocabulary), shape.activations),
            "first_logits": np.empty((1, shape.vocabulary), shape.activations),
            "summary": np.empty((rows, self._groups, 2), np.float32),
            "likeliest": np.empty((rows, 2, MOST_LISTED), np.float32),
        }
        for name, like in outputs.items():
            values[name] = to_gpu(like)
            binding.bind_ortvalue_output(name, values[name])
        return Pass(binding, options, values)
