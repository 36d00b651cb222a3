"""A session for a model whose recurrent layers carry a state from pass to pass."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np
import onnxruntime
from onnxruntime import OrtValue

from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.runtime.cuda_session import ONE_AT_A_TIME
from smol_lsp.inference.runtime.device import CUDA, Device
from smol_lsp.inference.runtime.session import Buffer, PlainSession, Prediction, mapped_zeros
from smol_lsp.models.bundle import Bundle
from smol_lsp.models.errors import SmolError

_RECURRENCE = "LinearAttention"


@dataclass(frozen=True, eq=False)
class State:
    tensors: list[OrtValue]


class HybridSession(PlainSession):
    """A pass reads one state and writes another, so keeping a checkpoint costs no copy."""

    def __init__(self, session: onnxruntime.InferenceSession, bundle: Bundle, device: Device) -> None:
        super().__init__(session, bundle, device)
        for part in session.get_provider_graph_assignment_info():
            if part.ep_name != device.provider and any(node.op_type == _RECURRENCE for node in part.get_nodes()):
                raise SmolError(f"ONNX Runtime has no {_RECURRENCE} here, which this model's recurrent layers need.")
        self._turn = ONE_AT_A_TIME if device is CUDA else nullcontext()
        # Before the first token. ONNX Runtime copies it to a GPU by itself.
        self.empty = self._on_host()
        # States that nothing needs any more, for any of this session's caches to write again.
        self.spare: list[State] = []

    def allocate(self, capacity: int) -> Buffer:
        with self._turn:
            return super().allocate(capacity)

    def take(self) -> State:
        if self.spare:
            return self.spare.pop()
        if self._device.is_host:
            return self._on_host()
        with self._turn:
            return State([self._on_device(shape, np.float32) for shape in self._shape.states])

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
        with self._turn:
            for number, (source, target) in enumerate(zip(before.tensors, after.tensors, strict=True)):
                self._binding.bind_ortvalue_input(f"past_state.{number}", source)
                self._binding.bind_ortvalue_output(f"state.{number}", target)
            return super().run(buffer, past, ids, rows, logits, interrupt)

    def _on_host(self) -> State:
        return State([OrtValue.ortvalue_from_numpy(mapped_zeros(shape, np.float32)) for shape in self._shape.states])
