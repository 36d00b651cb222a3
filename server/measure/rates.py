"""Raw speed, with no prompt or cache to help."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from statistics import median

import numpy as np

from smol_lsp.inference.model.local import LocalModel
from smol_lsp.inference.runtime.device import DEVICES
from smol_lsp.models.build.formats import FORMATS
from smol_lsp.models.summary import summarize

DECODE_STEPS = 32
_CPU_CHUNK_TOKENS = 256
_BANDWIDTH_BYTES = 512 * 2**20


def model_rates(model: LocalModel, tokens: list[int]) -> tuple[float, float]:
    """Seconds a token to prefill `tokens` in large chunks, and to decode after them without drafts."""
    slot = model.kv.slots[0]
    chunk = _CPU_CHUNK_TOKENS if DEVICES[model.device].is_host else len(tokens)

    def prefill() -> None:
        for start in range(0, len(tokens), chunk):
            rows = int(start + chunk >= len(tokens))
            model.kv.extend(slot, start, tokens[start : start + chunk], rows, logits=False, interrupt=None)

    def decode() -> None:
        token = tokens[-1]
        for step in range(DECODE_STEPS):
            token = model.kv.extend(slot, len(tokens) + step, [token], rows=1, logits=False, interrupt=None)[0].token

    # Decoding twice in a row would roll back, which costs a hybrid model a replay.
    return _seconds(prefill) / len(tokens), _seconds(decode, before=prefill) / DECODE_STEPS


def weight_bytes(model: str, precision: str) -> float:
    """What one decoding step must read, or 0 where that isn't known."""
    summary = summarize(model)
    if (shape := summary.architecture) is None or summary.parameters is None:
        return 0
    table, (layer_bits, head_bits) = shape.vocabulary * shape.hidden, FORMATS[precision].bits
    in_layers = summary.parameters - table * (1 if shape.tied_embeddings else 2)
    return (in_layers * layer_bits + table * head_bits) / 8


def memory_bandwidth(threads: int) -> float:
    """Bytes a second that this many threads can read from main memory."""
    parts = np.array_split(np.ones(_BANDWIDTH_BYTES // 4, np.int32), threads)
    with ThreadPoolExecutor(threads) as pool:
        return _BANDWIDTH_BYTES / min(_seconds(lambda: list(pool.map(np.max, parts))) for _ in range(3))


def _seconds(work: Callable[[], object], before: Callable[[], object] | None = None) -> float:
    """Quick work is repeated, as its first run may be a GPU's warm-up."""
    times: list[float] = []
    while len(times) < 7 and sum(times) < 0.5:
        if times and before:
            before()
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return median(times)
