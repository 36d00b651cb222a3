"""How many tokens a hybrid model computes again while some lines are typed, with slips, and what its states take.

python benchmarks/replayed_tokens.py MODEL [--only-the-frame]

The typist never pauses, so no idle work makes checkpoints. Each answer is one token, and few predictions are
remembered, as after a long answer.
"""

import argparse
import random
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.completion.engine import Engine
from smol_lsp.inference.loading import on_device
from smol_lsp.inference.model import local
from smol_lsp.inference.query import ModelConfig, Options, Query
from smol_lsp.inference.runtime.hybrid_session import HybridSession
from smol_lsp.inference.runtime.kv_cache import common_length
from smol_lsp.inference.tokens.landmarks import landmarks

FIRST_LINE, LAST_LINE = 168, 176


def cursors(length: int) -> Iterator[int]:
    chance = random.Random(0)
    for end in range(1, length):
        yield end
        if chance.random() < 0.1:
            back = end - min(chance.randint(1, 6), end - 1)
            yield from [*range(end - 1, back - 1, -1), *range(back + 1, end + 1)]


def measure(name: str, carry: Any) -> None:
    model, _ = on_device.load_on_device(ModelConfig(name, "cpu", context_tokens=640), bool, (), lambda *_: None)
    engine, lines = Engine(model), Path(textwrap.__file__).read_text().split("\n")
    above, below = ("\n".join(part) for part in (lines[:FIRST_LINE], lines[LAST_LINE:]))
    text, replayed, too_many = "\n".join(filter(str.strip, lines[FIRST_LINE:LAST_LINE])), [], 0
    for end in cursors(len(text)):
        query = Query(f"{above}\n{text[:end]}", f"\n{below}", "a.py", "python", options=Options(max_tokens=1))
        prompt = engine.planner.plan(query).prompt.tokens
        held = max(common_length(slot.tokens, prompt[:-1]) for slot in model.kv.slots)
        earlier = carry.call_count
        engine.complete(query, CancelFlag())
        replayed.append(held - min([held, *(call.args[4] for call in carry.call_args_list[earlier:])]))
        too_many += replayed[-1] > len(model.tokenizer.encode(text[:end].rpartition("\n")[2])) + 1
    states = len({call.args[2] for call in carry.call_args_list})
    print(f"{len(replayed)} keys replay {sum(replayed) / len(replayed):.1f} tokens each, and at most {max(replayed)}.")
    print(f"{too_many} replay more than their own line, with the line end before it.")
    print(f"{states} states of {model.bundle.shape.cache_bytes(0, 1) / 2**20:.1f} MiB were written.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("model")
    parser.add_argument("--only-the-frame", action="store_true")
    arguments = parser.parse_args()
    kept = slice(1 if arguments.only_the_frame else None)
    with (
        patch.object(on_device, "landmarks", lambda prompt, tokenizer: landmarks(prompt, tokenizer)[kept]),
        patch.object(local, "_REMEMBERED_PREDICTIONS", 5),
        patch.object(HybridSession, "carry", autospec=True, side_effect=HybridSession.carry) as watched,
    ):
        measure(arguments.model, watched)
