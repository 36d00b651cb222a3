"""What the server costs to start, to keep and to stop, on Linux. Prints one figure a line.

python benchmarks/footprint.py [--device cuda] [--model NAME] [--build]
"""

import argparse
import asyncio
import os
import resource
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

import psutil

from smol_lsp.models.store import ensure_bundle
from smol_lsp.server.measure.client import Client, position_of

SOURCE = Path(argparse.__file__).read_text(encoding="utf-8")
MIB = 2**20


def say(what: str, value: float, unit: str) -> None:
    print(f"{what:<62}{value:>9.2f} {unit}", flush=True)


def line_start(line: int) -> int:
    return sum(map(len, SOURCE.splitlines(keepends=True)[:line]))


def build(model: str) -> None:
    shutil.rmtree(ensure_bundle(model, "int8").folder)
    code = f"from smol_lsp.models.store import ensure_bundle; ensure_bundle({model!r}, 'int8')"
    started = time.perf_counter()
    subprocess.run([sys.executable, "-c", code], check=True)
    say("build, int8", time.perf_counter() - started, "s")
    say("build, peak resident", resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024, "MiB")


async def started(settings: dict[str, object]) -> tuple[Client, psutil.Process, float]:
    client = await Client().start(settings)
    await client.until("idle")
    asked = time.perf_counter()
    client.open("untitled:start", "python", "")
    await client.until("ready")
    return client, client.process, time.perf_counter() - asked


async def until_quiet(process: psutil.Process) -> None:
    process.cpu_percent()
    await asyncio.sleep(0.5)
    while process.cpu_percent() > 10:
        await asyncio.sleep(0.5)


async def work(client: Client, process: psutil.Process) -> None:
    """Fills every KV slot."""
    for number in range(5):
        uri, start = f"untitled:{number}", line_start(400 * (number + 1))
        client.open(uri, "python", SOURCE)
        for column, char in enumerate("value = self."):
            client.replace(uri, start + column, start + column, char + "\n" * (not column))
            await client.ask(uri, start + column + 1)
        await until_quiet(process)


def gpu_mib() -> float:
    query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    return float(subprocess.run(query, capture_output=True, text=True, check=True).stdout.split()[0])


async def memory(settings: dict[str, object]) -> None:
    first, process, seconds = await started(settings)
    say("load, from the first document to ready", seconds, "s")
    await work(first, process)
    say("serving, resident", process.memory_info().rss / MIB, "MiB")
    peak = next(line for line in Path(f"/proc/{process.pid}/status").read_text().splitlines() if "VmHWM" in line)
    say("serving, peak resident", int(peak.split()[1]) / 1024, "MiB")
    if on_gpu := settings["device"] == "cuda":
        say("serving, GPU memory", gpu_mib(), "MiB")
    process.cpu_percent()
    await asyncio.sleep(10)
    say("idle CPU over 10 s", process.cpu_percent(), "%")
    first.protocol.notify("workspace/didChangeConfiguration", {"settings": {"smol": {"idleUnloadSeconds": 1}}})
    await first.until("idle")
    say("after the idle unload, resident", process.memory_info().rss / MIB, "MiB")
    if on_gpu:
        say("after the idle unload, GPU memory", gpu_mib(), "MiB")
    await first.close()


async def interruptions(settings: dict[str, object]) -> None:
    client, _, _ = await started(settings | {"maxTokens": 1})
    client.open("untitled:short", "python", "x = 1")
    await client.ask("untitled:short", 5, invoked=True)
    waits = []
    for number in range(12):
        client.open("untitled:long", "python", SOURCE)
        asked = client.ask("untitled:long", line_start(200 + 150 * number), invoked=True)
        asked.add_done_callback(lambda reply: reply.exception())
        request_id = next(reversed(client.protocol._request_futures))
        await asyncio.sleep(0.2 + 0.011 * number)
        client.protocol.notify("$/cancelRequest", {"id": request_id})
        cancelled = time.perf_counter()
        await client.ask("untitled:short", 5, invoked=True)
        waits.append(time.perf_counter() - cancelled)
    say("from a cancel in prefill to the next one-token answer, worst", max(waits) * 1000, "ms")
    client.ask("untitled:long", line_start(100), invoked=True).add_done_callback(lambda reply: reply.exception())
    await asyncio.sleep(0.2)
    client.protocol.writer.close()
    closed = time.perf_counter()
    await client.stop()
    say("exit at the end of input, in prefill", (time.perf_counter() - closed) * 1000, "ms")


async def sizes(settings: dict[str, object]) -> None:
    """The same text surrounds the cursor in each file, so the model's work is the same too."""
    for shape, text in (("many lines", SOURCE[20_000:70_000]), ("one line", " ".join(SOURCE.split())[20_000:70_000])):
        for copies in (0, 50):
            client, process, _ = await started(settings)
            before = text * copies + text[:35_000]
            client.open("untitled:big", "python", before + text[35_000:] + text * copies)
            line, column = position_of(before, len(before)).values()
            await client.ask("untitled:big", len(before))
            await until_quiet(process)
            waits, edits = [], []
            for step, char in enumerate(" value = self.prefix_chars + option_string[0]"):
                pressed = time.perf_counter()
                # By position, as finding an offset's line here would cost more than the server's edit.
                at, past = ({"line": line, "character": column + each} for each in (step, step + 1))
                client.tell(
                    "didChange", "untitled:big", contentChanges=[{"range": {"start": at, "end": at}, "text": char}]
                )
                await client.request("smol/explain", None)
                edits.append(time.perf_counter() - pressed)
                params = {"textDocument": {"uri": "untitled:big"}, "position": past, "context": {"triggerKind": 2}}
                await client.request("textDocument/inlineCompletion", params)
                waits.append(time.perf_counter() - pressed)
                await asyncio.sleep(0.15)
            size = f"{(2 * copies + 1) * len(text) / 1e6:.2f} MB in {shape}"
            say(f"a key at {size}: the edit, median", median(edits) * 1000, "ms")
            say(f"a key at {size}: to the answer, mean", sum(waits) / len(waits) * 1000, "ms")
            await client.close()


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="granite-4.0-350m")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--build", action="store_true", help="also delete the int8 bundle and time building it")
    arguments = parser.parse_args()
    if arguments.build:
        build(arguments.model)
        os.sync()
    settings = {"model": arguments.model, "device": arguments.device, "diskCache": False}
    await memory(settings)
    if arguments.device == "cpu":
        await interruptions(settings)
        await sizes(settings)


asyncio.run(main())
