"""KV slots that roll back to the longest common token prefix."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.runtime.session import Buffer, Prediction, Session

# Losing this many rows costs less than taking another slot.
_CHEAP_ROWS = 64


@dataclass(eq=False)
class Slot:
    """`tokens` describes exactly the valid rows of `buffer`."""

    buffer: Buffer
    tokens: tuple[int, ...] = ()


class KvCache:
    def __init__(self, session: Session, buffers: Iterable[Buffer]) -> None:
        self._session = session
        self.most_rows = session.most_rows
        # Least recently used first.
        self.slots = [Slot(buffer) for buffer in buffers]

    def reusable(self, tokens: tuple[int, ...]) -> int:
        return max(common_length(slot.tokens, tokens) for slot in self.slots)

    def claim(self, tokens: tuple[int, ...]) -> tuple[Slot, int]:
        """The slot in which to compute `tokens`, and how many of them it holds."""
        slot, held = max(
            ((slot, common_length(slot.tokens, tokens)) for slot in reversed(self.slots)), key=lambda s: s[1]
        )
        if len(self.slots) > 1 and len(slot.tokens) - held > _CHEAP_ROWS and held < len(tokens) // 2:
            # Another place altogether. What this slot holds may be wanted again.
            other = self._least_wanted()
            if other is not slot:
                held = self._copy(slot, other, held)
            slot = other
        self.slots.remove(slot)
        self.slots.append(slot)
        return slot, held

    def extend(
        self, slot: Slot, past: int, ids: Sequence[int], rows: int, logits: bool, interrupt: CancelFlag | None
    ) -> list[Prediction]:
        # Shrunk before the pass and grown after it, so a failure never leaves a wrong row listed.
        slot.tokens = slot.tokens[:past]
        predictions = self._session.run(slot.buffer, past, ids, rows, logits, interrupt)
        slot.tokens += tuple(ids)
        return predictions

    def release(self, head: tuple[int, ...]) -> None:
        """Makes the slots that start with `head` the next to be taken."""
        self.slots.sort(key=lambda slot: slot.tokens[: len(head)] != head)

    def _least_wanted(self) -> Slot:
        return next((slot for slot in self.slots if not slot.tokens), self.slots[0])

    def _copy(self, source: Slot, target: Slot, rows: int) -> int:
        if source.buffer.array is None or target.buffer.array is None:
            return common_length(target.tokens, source.tokens[:rows])
        target.tokens = ()
        target.buffer.array[:, :, :rows] = source.buffer.array[:, :, :rows]
        target.tokens = source.tokens[:rows]
        return rows


def common_length(first: tuple[int, ...], second: tuple[int, ...]) -> int:
    shortest = min(len(first), len(second))
    # Most calls differ only near the end, and whole-slice comparisons run at C speed.
    start = max(shortest - 16, 0)
    if first[:start] != second[:start]:
        return int((np.array(first[:start]) != np.array(second[:start])).argmax())
    return next((index for index in range(start, shortest) if first[index] != second[index]), shortest)
