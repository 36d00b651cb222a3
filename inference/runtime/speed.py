"""What a pass costs on this device, measured while it warms up."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from smol_lsp.inference.runtime.session import Buffer, Session

_LENGTHS = (1, 2, 8, 32, 256)
# Longer passes are timed only while the shorter ones stay quick, so that loading does.
_QUICK_SECONDS = 0.03
_LONGEST_CHUNK = 2048


@dataclass(frozen=True)
class Speed:
    lengths: Sequence[int]
    seconds: Sequence[float]

    @property
    def seconds_a_token(self) -> float:
        """In prefill."""
        return self.seconds[-1] / self.lengths[-1]

    def pass_seconds(self, tokens: int) -> float:
        if tokens > self.lengths[-1]:
            return tokens * self.seconds_a_token
        return float(np.interp(tokens, self.lengths, self.seconds)) if tokens else 0.0

    def tokens_within(self, seconds: float) -> int:
        return max(int(seconds / self.seconds_a_token), 1)

    def chunk_within(self, seconds: float) -> int:
        return min(max(self.tokens_within(seconds) // 4 * 4, 4), _LONGEST_CHUNK)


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
