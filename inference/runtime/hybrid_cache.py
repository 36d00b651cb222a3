"""A KV cache for a hybrid model. A state can't be cut back, so a rollback restores a checkpoint and replays."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import pairwise

from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.runtime.hybrid_session import HybridSession, State
from smol_lsp.inference.runtime.kv_cache import KvCache, Slot, common_length
from smol_lsp.inference.runtime.session import Buffer, Prediction

Tokens = tuple[int, ...]
# The places in a prompt to which later ones will return, in order.
FindLandmarks = Callable[[Tokens], Sequence[int]]


class HybridCache(KvCache):
    _session: HybridSession

    def __init__(
        self, session: HybridSession, buffers: Iterable[Buffer], find_landmarks: FindLandmarks, least_free: int = 1
    ) -> None:
        super().__init__(session, buffers, least_free)
        self._find_landmarks = lru_cache(1)(find_landmarks)
        # A state depends only on the tokens before it, so it serves any slot that starts with those.
        self.checkpoints: dict[Tokens, State] = {}
        # Of each slot's last prompt.
        self._landmarks: dict[Slot, Sequence[int]] = {}

    def another(self, capacity: int) -> "HybridCache":
        return HybridCache(self._session, [self._session.allocate(capacity)], self._find_landmarks)

    def rewind(self, slot: Slot, most: int, prompt: Tokens, is_idle: bool = False) -> int:
        """Idle work goes further back, to make the checkpoints that are missing."""
        landmarks = self._landmarks[slot] = self._find_landmarks(prompt)
        kept = self._kept(slot.tokens)
        missing = (place for place in landmarks if is_idle and place not in kept)
        return _nearest(kept, min([most, *missing]))

    def costly_to_predict(self, slot: Slot) -> list[Tokens]:
        return [slot.tokens[:place] for place in self._landmarks.get(slot, ())]

    def extend(
        self, slot: Slot, past: int, ids: Sequence[int], rows: int, logits: bool, interrupt: CancelFlag | None
    ) -> list[Prediction]:
        tokens = (*slot.tokens[:past], *ids)
        start, end = _nearest(self._kept(tokens), past), len(tokens)
        landmarks = self._landmarks.get(slot, ())
        # A pass leaves only its last state, so it is cut at each landmark. Only a line's start is worth a second pass
        # for the draft after it: the line's next key would replay the line above.
        inside = sorted({place for place in landmarks if start < place < end})
        cuts = [place for place in inside if place <= end - rows or place in self._find_landmarks(tokens)]
        # Healing may come back for a landmark's logits, which would otherwise cost a replay on CUDA.
        logits = logits or (rows > 0 and end - rows + 1 in landmarks)
        predictions = []
        for first, last in pairwise((start, *cuts, end)):
            own_rows = max(last - max(first, end - rows), 0)
            predictions += self._pass(slot, tokens[:last], first, own_rows, logits, interrupt)
        return predictions

    def _pass(
        self, slot: Slot, tokens: Tokens, start: int, rows: int, logits: bool, interrupt: CancelFlag | None
    ) -> list[Prediction]:
        session = self._session
        # A replay writes the rows that are there, so those after it stay valid, unless padding overwrites them.
        if session.padding or slot.tokens[: len(tokens)] != tokens:
            slot.tokens = tokens[:start]
        before, after = self.checkpoints[tokens[:start]] if start else session.empty, session.take()
        try:
            predictions = session.carry(before, after, slot.buffer, start, tokens[start:], rows, logits, interrupt)
        except BaseException:
            session.spare.append(after)
            raise
        slot.tokens = max(slot.tokens, tokens, key=len)
        if self.checkpoints.setdefault(tokens, after) is not after:
            session.spare.append(after)
        # The tokens after the first row are a draft, which may be rejected.
        self._keep_only(slot, (len(tokens), len(tokens) - max(rows - 1, 0)))
        return predictions

    def _keep_only(self, active: Slot, ends: Sequence[int]) -> None:
        """The checkpoint nearest to each landmark of each slot, and to each of the `ends` of the active one."""
        wanted = set()
        for slot in self.slots:
            kept, places = self._kept(slot.tokens), (*self._landmarks.get(slot, ()), *(ends if slot is active else ()))
            wanted |= {slot.tokens[: _nearest(kept, place)] for place in places}
        self._session.spare += [self.checkpoints.pop(tokens) for tokens in self.checkpoints.keys() - wanted]

    def _held(self, slot: Slot, tokens: Tokens) -> int:
        return _nearest(self._kept(tokens), common_length(slot.tokens, tokens))

    def _kept(self, tokens: Tokens) -> list[int]:
        """The places in `tokens` that have a state."""
        return [0, *(len(start) for start in self.checkpoints if tokens[: len(start)] == start)]


def _nearest(places: Iterable[int], most: int) -> int:
    return max(place for place in places if place <= most)
