"""KV slots that roll back to the longest common token prefix."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.runtime.session import Buffer, Prediction, Session

# Losing this many rows costs less than taking another slot.
_CHEAP_ROWS = 64
# Besides the one that is asking, this many windows keep their last prompt.
_MOST_OTHER_WINDOWS = 3
# Healing and drafts may run this far past the prompt and the answer.
_SPARE_ROWS = 80


@dataclass(eq=False)
class Slot:
    """`tokens` describes exactly the valid rows of `buffer`."""

    buffer: Buffer
    tokens: tuple[int, ...] = ()
    window: object = None


class KvCache:
    def __init__(self, session: Session, buffers: Iterable[Buffer], least_free: int = 1) -> None:
        """It gains a slot where other windows would leave the one that asks fewer than `least_free`."""
        self._session = session
        self._least_free = least_free
        self.most_rows = session.most_rows
        self.spare_rows = spare_rows(session)
        self.windows: Sequence[object] = (None,)
        # Least recently used first.
        self.slots = [Slot(buffer) for buffer in buffers]

    def another(self, capacity: int) -> "KvCache":
        return KvCache(self._session, [self._session.allocate(capacity)])

    def reusable(self, tokens: tuple[int, ...]) -> int:
        return max((self._held(slot, tokens) for slot in self._readable(self._free())), default=0)

    def claim(self, tokens: tuple[int, ...]) -> tuple[Slot, int]:
        """The slot in which to compute `tokens`, and how many of them it holds."""
        free = self._free()
        held_by = {slot: self._held(slot, tokens) for slot in reversed(self._readable(free))}
        slot, held = max(held_by.items(), key=lambda it: (it[1], it[0] in free), default=(self.slots[0], 0))
        is_elsewhere = len(self.slots) > 1 and held < len(tokens) // 2
        if slot not in free or (is_elsewhere and len(slot.tokens) - held > _CHEAP_ROWS):
            # Another window's, or another place altogether. What this slot holds may be wanted again.
            other = self._least_wanted(free)
            if other is not slot:
                held = self._copy(slot, other, held)
            slot = other
        slot.window = self.windows[0]
        self.slots.remove(slot)
        self.slots.append(slot)
        return slot, held

    def rewind(self, slot: Slot, most: int, prompt: tuple[int, ...], is_idle: bool = False) -> int:
        """Where to compute from, at `most` or before, in work on `prompt` or on its answer."""
        return most

    def costly_to_predict(self, slot: Slot) -> list[tuple[int, ...]]:
        """The prompts that may come again, and whose last token can't be computed alone."""
        return []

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

    def _held(self, slot: Slot, tokens: tuple[int, ...]) -> int:
        return common_length(slot.tokens, tokens)

    def _free(self) -> list[Slot]:
        newest = {slot.window: slot for slot in self.slots}
        kept = [newest[window] for window in self.windows[1:] if window in newest][:_MOST_OTHER_WINDOWS]
        return [slot for slot in self.slots if slot not in kept]

    def _readable(self, free: list[Slot]) -> list[Slot]:
        """Another window's rows serve only as a copy, which a GPU's buffers don't give."""
        return free if self.slots[0].buffer.array is None else self.slots

    def _least_wanted(self, free: list[Slot]) -> Slot:
        if empty := next((slot for slot in free if not slot.tokens), None):
            return empty
        if len(free) >= self._least_free:
            return free[0]
        self.slots.append(Slot(self._session.allocate(self.slots[0].buffer.capacity)))
        return self.slots[-1]

    def _copy(self, source: Slot, target: Slot, rows: int) -> int:
        if source.buffer.array is None or target.buffer.array is None:
            return self._held(target, source.tokens[:rows])
        target.tokens = ()
        target.buffer.array[:, :, :rows] = source.buffer.array[:, :, :rows]
        target.tokens = source.tokens[:rows]
        return rows


def spare_rows(session: Session) -> int:
    return _SPARE_ROWS + session.padding


def common_length(first: tuple[int, ...], second: tuple[int, ...]) -> int:
    shortest = min(len(first), len(second))
    # Most calls differ only near the end, and whole-slice comparisons run at C speed.
    start = max(shortest - 16, 0)
    if first[:start] != second[:start]:
        return int((np.array(first[:start]) != np.array(second[:start])).argmax())
    return next((index for index in range(start, shortest) if first[index] != second[index]), shortest)
