"""What a pass costs on this device, measured while it warms up and followed ever after."""

import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median

import numpy as np

from smol_lsp.inference.runtime.session import Buffer, Session

_LENGTHS = (1, 2, 8, 32, 256)
# Longer passes are timed only while the shorter ones stay quick, so that loading does.
_QUICK_SECONDS = 0.03
# A shorter pass spends most of its time on reading the weights.
_SHORTEST_CHUNK, _LONGEST_CHUNK = 16, 2048
# Passes are timed with an empty cache, and the planner's limits allow for the usual cost of a full one.
_LONG_CONTEXT_COST = 1.3
_MOST_RATIO = 3
_FOLLOWING_RATE = 0.1
_REMEMBERED_STEPS = 15


@dataclass
class Speed:
    lengths: Sequence[int]
    seconds: Sequence[float]
    # How many times as long passes take now, as when a build has the cores.
    slowdown: float = 1.0
    # What the last passes of one token took.
    _steps: deque[float] = field(default_factory=lambda: deque(maxlen=_REMEMBERED_STEPS))

    @property
    def tokens_a_second(self) -> float:
        """In decoding. An answer's own rate would count the tokens that were replayed for free."""
        return 1 / median(self._steps or self.seconds[:1])

    @property
    def seconds_a_token(self) -> float:
        """In prefill."""
        return self.slowdown * self.seconds[-1] / self.lengths[-1]

    def pass_seconds(self, tokens: int) -> float:
        if tokens > self.lengths[-1]:
            return tokens * self.seconds_a_token
        return self.slowdown * float(np.interp(tokens, self.lengths, self.seconds)) if tokens else 0.0

    def observe(self, tokens: int, seconds: float) -> None:
        """One stall, such as a laptop's sleep, moves it only a little."""
        ratio = seconds / (self.pass_seconds(tokens) * _LONG_CONTEXT_COST)
        self.slowdown *= min(max(ratio, 1 / _MOST_RATIO), _MOST_RATIO) ** _FOLLOWING_RATE
        if tokens == 1:
            self._steps.append(seconds)

    def tokens_within(self, seconds: float) -> int:
        return max(int(seconds / self.seconds_a_token), 1)

    def chunk_within(self, seconds: float) -> int:
        return min(max(self.tokens_within(seconds) // 4 * 4, _SHORTEST_CHUNK), _LONGEST_CHUNK)


def measure(session: Session, buffer: Buffer, ids: Sequence[int]) -> Speed:
    """Overwrites the buffer's first rows."""
    lengths: list[int] = []
    seconds: list[float] = []
    for length in _LENGTHS:
        if length + session.padding > buffer.capacity or (length > 32 and seconds[-1] > _QUICK_SECONDS):
            break
        tokens = [ids[index % len(ids)] for index in range(length)]
        times: list[float] = []
        # A GPU's first passes at a length compile or capture.
        while len(times) < 2 or (len(times) < 5 and min(times) < _QUICK_SECONDS / 3):
            started = time.perf_counter()
            session.run(buffer, 0, tokens, rows=length if length <= 8 else 1, logits=False, interrupt=None)
            times.append(time.perf_counter() - started)
        lengths.append(length)
        seconds.append(max([min(times), *seconds]))
    return Speed(lengths, seconds)
