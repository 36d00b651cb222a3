"""A session for a model whose recurrent layers carry a state from pass to pass."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
import onnxruntime
from onnxruntime import OrtValue

from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.runtime.cuda_session import ONE_AT_A_TIME, CudaSession, Pass, to_gpu
from smol_lsp.inference.runtime.device import Device
from smol_lsp.inference.runtime.session import Buffer, PlainSession, Prediction, mapped_zeros
from smol_lsp.models.bundle import Bundle, Shape
from smol_lsp.models.errors import SmolError

_RECURRENCES = {"LinearAttention", "GatedDeltaNet"}
# CUDA's kernels read several floats at once, from an address that is a multiple of their size.
_ALIGNED_FLOATS = 64


@dataclass(frozen=True, eq=False)
class State:
    tensors: list[OrtValue]


class HybridSession:
    """A pass reads one state and leaves another, which may be kept as a checkpoint."""

    def __init__(self, session: onnxruntime.InferenceSession, bundle: Bundle, device: Device) -> None:
        for part in session.get_provider_graph_assignment_info():
            kinds = _RECURRENCES & {node.op_type for node in part.get_nodes()}
            if kinds and part.ep_name != device.provider:
                raise SmolError(f"ONNX Runtime has no {min(kinds)} here, which this model's recurrent layers need.")
        self._session = (
            _CapturedSession(session, bundle.shape)
            if device.captures_graphs
            else _RebindingSession(session, bundle, device)
        )
        self.padding, self.most_rows = self._session.padding, self._session.most_rows
        # Before the first token.
        self.empty = self._session.zero_state()
        # States that nothing needs any more, for any of this session's caches to write again.
        self.spare: list[State] = []

    def allocate(self, capacity: int) -> Buffer:
        return self._session.allocate(capacity)

    def take(self) -> State:
        return self.spare.pop() if self.spare else self._session.new_state()

    def run(
        self, buffer: Buffer, past: int, ids: Sequence[int], rows: int, logits: bool, interrupt: CancelFlag | None
    ) -> list[Prediction]:
        """It can't roll back by itself: unless `past` is 0, it goes on from its last such pass."""
        before, after = self.take(), self.take()
        self.spare += [before, after]
        return self.carry(before if past else self.empty, after, buffer, past, ids, rows, logits, interrupt)

    def carry(
        self,
        before: State,
        after: State,
        buffer: Buffer,
        past: int,
        ids: Sequence[int],
        rows: int,
        logits: bool,
        interrupt: CancelFlag | None,
    ) -> list[Prediction]:
        with self._session.carrying(before, after, buffer):
            return self._session.run(buffer, past, ids, rows, logits, interrupt)


class _RebindingSession(PlainSession):
    """Each pass is bound to its two states, so a checkpoint costs no copy."""

    def zero_state(self) -> State:
        """ONNX Runtime copies it to a GPU by itself."""
        return State([OrtValue.ortvalue_from_numpy(mapped_zeros(shape, np.float32)) for shape in self._shape.states])

    def new_state(self) -> State:
        if self._device.is_host:
            return self.zero_state()
        return State([self._on_device(shape, np.float32) for shape in self._shape.states])

    @contextmanager
    def carrying(self, before: State, after: State, buffer: Buffer) -> Iterator[None]:
        for number, (source, target) in enumerate(zip(before.tensors, after.tensors, strict=True)):
            self._binding.bind_ortvalue_input(f"past_state.{number}", source)
            self._binding.bind_ortvalue_output(f"state.{number}", target)
        yield


class _CapturedSession(CudaSession):
    """A captured graph updates one state in place. Each state is a single tensor, so that one copy moves it."""

    def __init__(self, session: onnxruntime.InferenceSession, shape: Shape) -> None:
        super().__init__(session, shape)
        sizes = (math.ceil(math.prod(each) / _ALIGNED_FLOATS) * _ALIGNED_FLOATS for each in shape.states)
        *self._offsets, self._floats = accumulate(sizes, initial=0)
        (self._current,) = self.new_state().tensors

    def new_state(self) -> State:
        with ONE_AT_A_TIME:
            return State([to_gpu(np.zeros(self._floats, np.float32))])

    zero_state = new_state

    @contextmanager
    def carrying(self, before: State, after: State, buffer: Buffer) -> Iterator[None]:
        with ONE_AT_A_TIME:
            # Capturing runs passes of its own, which would move the state on.
            self._capture_once(buffer)
            self._current.update_inplace(before.tensors[0])
            yield
            after.tensors[0].update_inplace(self._current)

    def _bind(self, buffer: Buffer, length: int) -> Pass:
        step, device = super()._bind(buffer, length), self._current.device_name()
        step.values["places"] = to_gpu(np.arange(length, dtype=np.int32)[None, :, None])
        step.binding.bind_ortvalue_input("places", step.values["places"])
        shapes = {each.name: each.shape for each in self._session.get_outputs()}
        for number, offset in enumerate(self._offsets):
            shape = shapes[f"state.{number}"]
            part = device, 0, np.float32, shape, self._current.data_ptr() + offset * np.float32().itemsize
            step.binding.bind_input(f"past_state.{number}", *part)
            step.binding.bind_output(f"state.{number}", *part)
        return step
