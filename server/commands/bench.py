"""`smol-lsp bench [PATH...]`"""

import asyncio
import json
import platform
import subprocess
import sys
from argparse import Namespace
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from smol_lsp.inference.model.interface import Model
from smol_lsp.inference.model.local import LocalModel
from smol_lsp.inference.runtime.device import DEVICES
from smol_lsp.inference.runtime.providers import default_threads
from smol_lsp.server.measure.client import ready_client
from smol_lsp.server.measure.corpus import SourceFile, read_files
from smol_lsp.server.measure.rates import DECODE_STEPS, memory_bandwidth, model_rates, weight_bytes
from smol_lsp.server.measure.suggesters import LlamaServer, OurServer
from smol_lsp.server.measure.typist import REST_SECONDS, Tally, choose_passages, retype
from smol_lsp.server.settings.schema import Settings
from smol_lsp.server.terminal import err, load_with_progress, out, print_rows, setup_of

_SCENARIOS = ("forward", "mixed", "hurried")
_RATE_ROUNDS = 3
_US, _PEER = "smol-lsp", "llama-server"
# It ends by itself when its parent does, as that closes its input.
_SPINNING = """
import sys, threading
def spin():
    while True: pass
threading.Thread(target=spin, daemon=True).start()
sys.stdin.read()
"""
_COLUMNS = {
    "scenario": ("scenario", "{}"),
    "server": ("server", "{}"),
    "meanMs": ("mean ms", "{:.1f}"),
    "p50Ms": ("p50", "{:.1f}"),
    "p95Ms": ("p95", "{:.1f}"),
    "beforeNextKey": ("in time", "{:.0%}"),
    "rightInTime": ("right", "{:.0%}"),
    "keystrokesSaved": ("keys saved", "{:.1%}"),
    "tokensReused": ("reused", "{:.0%}"),
    "typeThroughP50Ms": ("typed through", "{:.1f}"),
    "coldMaxMs": ("coldest", "{:.0f}"),
    "cpuSecondsPerKey": ("CPU s", "{:.3f}"),
    "peakMiB": ("MiB", "{:.0f}"),
}


def run(arguments: Namespace, settings: Settings) -> int:
    files = read_files(arguments.paths or [Path(__file__).parents[1]], settings)
    report = asyncio.run(_measure(arguments, settings, files))
    if arguments.json:
        print(json.dumps(report))
        return 0
    out.print(f"{report['model']} on {report['device']}, {report['contextTokens']} tokens of context")
    print_rows(_COLUMNS, report["typing"])
    for row in report["rates"]:
        out.print(
            f"{row['server']}: prefill {row['prefillTokensPerSecond']:.0f} tokens/s, decode {row['decodeMs']:.2f} ms"
        )
    if report["memoryFloorMs"]:
        out.print(f"Reading the weights once takes {report['memoryFloorMs']:.1f} ms.")
    return 0


async def _measure(arguments: Namespace, settings: Settings, files: Sequence[SourceFile]) -> dict[str, Any]:
    model = load_with_progress(settings.model_config())
    peer = LlamaServer(arguments.peer, model.context_tokens) if arguments.peer else None
    report = await _raw_speed(model, settings, files, peer)
    del model
    # Fixed, so that every scenario and the peer have the same budget.
    settings = replace(settings, context_tokens=report["contextTokens"])
    rows = report["typing"] = []
    for scenario in arguments.scenario or _SCENARIOS:
        passages = choose_passages(files, arguments.lines, scenario == "mixed", arguments.seed)
        manner = scenario != "mixed", scenario not in ("hurried", "busy"), arguments.seed
        err.print(f"Typing: {scenario}")
        async with ready_client(settings, arguments.without) as client:
            ours, loading_seconds = OurServer(client, arguments.delay / 1000), sum(client.process.cpu_times()[:2])
            with _busy_cores(scenario):
                tally = await retype(ours, passages, *manner)
            cpu_seconds = sum(client.process.cpu_times()[:2]) - loading_seconds
        costs = {"peakMiB": ours.peak_bytes / 2**20, "cpuSecondsPerKey": cpu_seconds / tally.requests}
        rows.append({"scenario": scenario, "server": _US, **_summary(tally), **costs})
        if peer:
            with _busy_cores(scenario):
                rows.append({"scenario": scenario, "server": _PEER, **_summary(await retype(peer, passages, *manner))})
    return report


def _busy_cores(scenario: str) -> ExitStack:
    stack = ExitStack()
    for _ in range(default_threads() if scenario == "busy" else 0):
        stack.enter_context(subprocess.Popen([sys.executable, "-I", "-c", _SPINNING], stdin=subprocess.PIPE))
    return stack


async def _raw_speed(
    model: Model, settings: Settings, files: Sequence[SourceFile], peer: LlamaServer | None
) -> dict[str, Any]:
    tokens = model.tokenizer.encode("".join(file.text for file in files)[:200_000])[: model.context_tokens]
    samples: dict[str, list[tuple[float, float]]] = {}
    # Taking turns gives both the same share of a noisy machine's moods.
    for _ in range(_RATE_ROUNDS):
        if isinstance(model, LocalModel):
            samples.setdefault(_US, []).append(model_rates(model, tokens))
        if peer:
            samples.setdefault(_PEER, []).append(await peer.rates(tokens, DECODE_STEPS))
    floor = None
    if isinstance(model, LocalModel) and DEVICES[model.device].is_host:
        bytes_a_second = memory_bandwidth(settings.threads or default_threads())
        floor = 1000 * weight_bytes(settings.model, model.precision) / bytes_a_second
    return {
        **setup_of(settings.model, model),
        "platform": platform.platform(),
        "memoryFloorMs": floor,
        "rates": [
            {
                "server": server,
                "prefillTokensPerSecond": 1 / median(prefill for prefill, _ in pairs),
                "decodeMs": 1000 * median(decode for _, decode in pairs),
            }
            for server, pairs in samples.items()
        ],
    }


def _summary(tally: Tally) -> dict[str, object]:
    def percentile(share: int, seconds: Sequence[float]) -> float | None:
        return float(np.percentile(seconds, share) * 1000) if seconds else None

    waits = [answer.seconds for answer in tally.answers]
    suggested = [answer.seconds for answer in tally.answers if answer.prompt_tokens and answer.text]
    typed_through = [answer.seconds for answer in tally.answers if not answer.prompt_tokens]
    prompt_tokens = sum(answer.prompt_tokens for answer in tally.answers)
    # With requests missed, the answered ones are the fast ones, and their waits would flatter.
    complete = waits if len(waits) == tally.requests else []
    return {
        "requests": tally.requests,
        "meanMs": float(np.mean(complete) * 1000) if complete else None,
        "p50Ms": percentile(50, complete),
        "p95Ms": percentile(95, complete),
        "beforeNextKey": sum(seconds <= REST_SECONDS for seconds in waits) / tally.requests,
        "rightInTime": tally.right / tally.requests,
        "keystrokesSaved": 1 - tally.keys / tally.characters,
        "tokensReused": sum(a.reused_tokens for a in tally.answers) / prompt_tokens if prompt_tokens else None,
        "computedShare": (len(waits) - len(typed_through)) / tally.requests,
        "computedSuggestionP50Ms": percentile(50, suggested if complete else []),
        "computedSuggestionP95Ms": percentile(95, suggested if complete else []),
        "typeThroughP50Ms": percentile(50, typed_through),
        "typeThroughP95Ms": percentile(95, typed_through),
        "coldMaxMs": percentile(100, tally.cold_waits),
        "waitsMs": [round(seconds * 1000, 1) for seconds in complete],
    }
