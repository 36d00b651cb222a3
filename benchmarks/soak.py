"""100,000 edits and 20,000 requests, with cancels, over 50 documents and a tiny random model.

python benchmarks/soak.py

It fails unless each request has one reply, none is stale, and memory stays within 5% after warm-up.
"""

import asyncio
import os
import random
import sys
import tempfile
from pathlib import Path

from smol_lsp.server.measure.client import Client

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.checkpoints import write_checkpoint

DOCUMENTS, REQUESTS, EDITS_A_REQUEST = 50, 20_000, 5
WORDS = ["total", " = ", "values", "(", ")", " ", "é北🧭", "return", ", ", "self."]


async def soak(model: str) -> bool:
    rng = random.Random(0)
    client = await Client().start({"model": model, "minConfidence": 0, "maxTokens": 12, "device": "cpu"})
    texts = {f"untitled:{n}": ["".join(rng.choices(WORDS, k=6)) for _ in range(60)] for n in range(DOCUMENTS)}
    for uri, lines in texts.items():
        client.open(uri, "python", "\n".join(lines))
    await client.until("ready")
    replies = shown = stale = 0
    memory = []

    def check(reply: asyncio.Future, cursor: tuple[int, int], later_edit: list[asyncio.Future]) -> None:
        nonlocal replies, shown, stale
        replies += 1
        for item in [] if reply.exception() else reply.result():
            shown += 1
            # Replies come in order. Text that arrives after the server has acknowledged a later edit is stale.
            is_late = any(order[marker] < order[reply] for marker in later_edit if marker in order)
            stale += is_late or tuple(item["range"]["start"].values()) != cursor

    order: dict[asyncio.Future, int] = {}

    def numbered(reply: asyncio.Future) -> asyncio.Future:
        reply.add_done_callback(lambda done: order.setdefault(done, len(order)))
        return reply

    waiting: list[tuple[str, list[asyncio.Future]]] = []
    for number in range(REQUESTS):
        if number % 10 == 0:
            uri, line = rng.choice(list(texts)), rng.randrange(60)
        for _ in range(EDITS_A_REQUEST):
            text, word = texts[uri][line], rng.choice(WORDS)
            start = len(text) if len(text) < 60 else rng.randrange(len(text))
            offset = sum(len(above) + 1 for above in texts[uri][:line])
            client.replace(uri, offset + start, offset + len(text), word)
            texts[uri][line] = text[:start] + word
        # This request never waits, so its reply marks when the edits arrived.
        marker = numbered(client.request("smol/pieces", None))
        for asked_uri, later_edit in waiting:
            later_edit += [marker] if asked_uri == uri else []
        cursor, later_edit = (line, len(texts[uri][line])), list[asyncio.Future]()
        waiting = [*waiting[-3:], (uri, later_edit)]
        reply = numbered(client.ask(uri, offset + cursor[1], invoked=rng.random() < 0.05))
        reply.add_done_callback(lambda done, at=cursor, later=later_edit: check(done, at, later))
        fate = rng.random()
        if fate < 0.3:
            client.protocol.notify("$/cancelRequest", {"id": next(reversed(client.protocol._request_futures))})
        await asyncio.wait([reply if fate > 0.6 else marker])
        if number % 500 == 499:
            memory.append(client.process.memory_info().rss / 2**20)
    await asyncio.wait([reply])
    await client.close()
    settled = memory[len(memory) // 4 :]
    spread = max(settled) / min(settled) - 1
    print(f"{REQUESTS * EDITS_A_REQUEST} edits, {REQUESTS} requests, {replies} replies, {shown} items, {stale} stale")
    print("Resident MiB:", *(f"{size:.0f}" for size in memory))
    print(f"Resident after the first quarter: {min(settled):.1f} to {max(settled):.1f} MiB ({spread:.1%})")
    return replies == REQUESTS and shown > 0 and stale == 0 and spread <= 0.05


with tempfile.TemporaryDirectory() as folder:
    os.environ["SMOL_LSP_HOME"] = folder
    # Its weights are random, so it would be refused as noise.
    os.environ["SMOL_LSP_CHECK_MODEL"] = "0"
    sys.exit(0 if asyncio.run(soak(str(write_checkpoint(Path(folder, "tiny"))))) else 1)
