"""What a further window costs when it shares the engine: memory, the time to its first suggestion, and a key's wait.

python benchmarks/windows.py [--device cuda]

It stops any engine of this home folder first. The text is from Python's own library.
"""

import argparse
import asyncio
import inspect
import subprocess
import time
from statistics import mean, median

import psutil

from smol_lsp.server.daemon import control
from smol_lsp.server.measure.client import Client

MIB = 2**20
SOURCE = inspect.getsource(argparse)
_NEW_FILE = "import os\n\nfor name in os.li"
_WINDOWS = 4
_TIMED_KEYS = 1500


class Window:
    def __init__(self, number: int) -> None:
        self.client, self.uri = Client(), f"untitled:{number}"
        self.cursor = SOURCE.index("\n        self.", 12_000 * (number + 1)) + len("\n        self")

    async def start(self, settings: dict[str, object], is_shared: bool = True) -> "Window":
        await self.client.start(settings, is_shared=is_shared)
        self.client.open(self.uri, "python", SOURCE[: self.cursor] + SOURCE[SOURCE.index("\n", self.cursor) :])
        return self

    async def ask(self) -> float:
        started = time.perf_counter()
        await self.client.ask(self.uri, self.cursor)
        return time.perf_counter() - started

    async def type(self, text: str) -> float:
        """A backspace where the text is empty."""
        self.client.replace(self.uri, self.cursor - (not text), self.cursor, text)
        self.cursor += len(text) or -1
        return await self.ask()


def memory(windows: list[Window], on_gpu: bool) -> tuple[float, float]:
    """Of the engine and every relay. Pages that they share count once."""
    ((_, record),) = control.engines()
    processes = [psutil.Process(record["pid"]), *(each.client.process for each in windows)]
    query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    gpu = float(subprocess.run(query, capture_output=True, check=True).stdout.split()[0]) if on_gpu else 0
    return sum(each.memory_full_info().pss for each in processes) / MIB, gpu


async def first_answer_in_a_new_file(settings: dict[str, object]) -> float:
    started, client = time.perf_counter(), await Client().start(settings, is_shared=True)
    client.open("untitled:new", "python", _NEW_FILE)
    await client.until("ready")
    assert await client.ask("untitled:new", len(_NEW_FILE))
    seconds = time.perf_counter() - started
    await client.close()
    return seconds


async def flood(window: Window) -> None:
    while True:
        window.client.ask(window.uri, window.cursor, invoked=True)
        window.client.replace(window.uri, 0, 0, "#")
        await asyncio.sleep(0.002)


async def run(settings: dict[str, object]) -> None:
    windows: list[Window] = []
    for number in range(_WINDOWS):
        started = time.perf_counter()
        windows.append(window := await Window(number).start(settings))
        joined = time.perf_counter() - started
        await window.client.until("ready")
        await window.ask()
        first = time.perf_counter() - started
        for key in "._":
            await window.client.rest()
            await window.type(key)
        await window.client.rest()
        host, gpu = memory(windows, settings["device"] == "cuda")
        print(f"Window {number + 1}: started in {joined:.2f} s, and answered in {first:.2f} s.", end=" ")
        print(f"In all {host:.0f} MiB" + f", and {gpu:.0f} on the GPU" * bool(gpu), flush=True)
    for number, window in enumerate(windows, 1):
        seconds, how = await window.type("q"), await window.client.request("smol/explain")
        warm = f"{how['reusedTokens']} of {how['promptTokens']} tokens warm"
        print(f"Back in window {number}: {1000 * seconds:.0f} ms, with {warm}.")
        await window.client.rest()

    print(f"In a new file, a further window answers in {await first_answer_in_a_new_file(settings):.2f} s.")

    # These keys need no model, so the relay's part is not lost in the noise. Taking turns shares the machine's moods.
    pair = [await Window(0).start(settings, is_shared) for is_shared in (True, False)]
    timed: dict[Window, list[float]] = {each: [] for each in pair}
    for window in pair:
        await window.client.until("ready")
        for key in (".", ""):
            await window.client.rest()
            await window.type(key)
        await window.client.rest()
    for number in range(_TIMED_KEYS):
        for window in pair[:: 1 if number % 4 < 2 else -1]:
            timed[window].append(await window.type("" if number % 2 else "."))
            await asyncio.sleep(0.008)
    for name, average in (("median", median), ("mean", mean)):
        shared, alone = (1000 * average(timed[each]) for each in pair)
        print(f"A key that needs no model, {name}: {shared:.2f} ms through the engine, and {alone:.2f} ms alone.")

    typist = windows[0]
    for label, other in (("By itself", None), ("Beside a flood", windows[1])):
        flooding, waits = asyncio.ensure_future(flood(other) if other else asyncio.sleep(0)), []
        await asyncio.sleep(2)
        for key in ("jxzk" if other else "wvyq") * 4:
            waits.append(await typist.type(key))
            await asyncio.sleep(0.15)
        flooding.cancel()
        print(f"{label}, a key that needs the model waits {1000 * mean(waits):.0f} ms.", flush=True)
    for window in (*windows, *pair):
        # A client that is closing reads no more, so the flood's replies must come first.
        await window.client.rest()
        await window.client.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--context-tokens", type=int)
    arguments = parser.parse_args()
    for address, record in control.engines():
        control.stop(address, record["pid"])
    asyncio.run(run({"device": arguments.device, "contextTokens": arguments.context_tokens, "diskCache": False}))


if __name__ == "__main__":
    main()
