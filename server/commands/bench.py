"""`smol-lsp bench [PATH...]`"""

import asyncio
import json
import platform
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from smol_lsp.inference.model.local import LocalModel
from smol_lsp.inference.runtime.device import DEVICES
from smol_lsp.inference.runtime.providers import default_threads
from smol_lsp.server.measure.busy import busy_processes
from smol_lsp.server.measure.client import ready_client
from smol_lsp.server.measure.corpus import SourceFile, read_files
from smol_lsp.server.measure.rates import DECODE_STEPS, memory_bandwidth, model_rates, weight_bytes
from smol_lsp.server.measure.report import print_rows, setup_of
from smol_lsp.server.measure.suggesters import LlamaServer, OurServer
from smol_lsp.server.measure.typist import REST_SECONDS, Tally, choose_passages, retype
from smol_lsp.server.settings.schema import Settings
from smol_lsp.server.terminal import err, load_with_progress, out

_SCENARIOS = ("forward", "mixed", "hurried")
_RATE_ROUNDS = 3
_US, _PEER = "smol-lsp", "llama-server"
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
    report = await _raw_speed(settings, files, arguments.peer)
    # Fixed, so that every scenario and the peer have the same budget.
    settings = replace(settings, context_tokens=report["contextTokens"])
    rows = report["typing"] = []
    for scenario in arguments.scenario or _SCENARIOS:
        passages = choose_passages(files, arguments.lines, scenario == "mixed", arguments.seed)
        manner = scenario != "mixed", scenario not in ("hurried", "busy"), arguments.seed
        err.print(f"Typing: {scenario}")
        others = partial(busy_processes, default_threads() if scenario == "busy" else 0)
        async with ready_client(settings) as client:
            ours, loading_seconds = OurServer(client), client.cpu_seconds()
            with others():
                tally = await retype(ours, passages, *manner)
            costs = {"peakMiB": ours.peak_bytes / 2**20}
            costs["cpuSecondsPerKey"] = (client.cpu_seconds() - loading_seconds) / tally.requests
        rows.append({"scenario": scenario, "server": _US, **_summary(tally), **costs})
        if arguments.peer:
            peer = LlamaServer(arguments.peer, report["contextTokens"])
            with others():
                rows.append({"scenario": scenario, "server": _PEER, **_summary(await retype(peer, passages, *manner))})
            await peer.close()
    return report


async def _raw_speed(settings: Settings, files: Sequence[SourceFile], peer_url: str | None) -> dict[str, Any]:
    model = load_with_progress(settings.model_config())
    tokens = model.tokenizer.encode("".join(file.text for file in files)[:200_000])[: model.context_tokens]
    samples: dict[str, list[tuple[float, float]]] = {}
    # Taking turns gives both the same share of a noisy machine's moods.
    for _ in range(_RATE_ROUNDS):
        if isinstance(model, LocalModel):
            samples.setdefault(_US, []).append(model_rates(model, tokens))
        if peer_url:
            peer = LlamaServer(peer_url, model.context_tokens)
            samples.setdefault(_PEER, []).append(await peer.rates(tokens, DECODE_STEPS))
            await peer.close()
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

    waits = [seconds for _, seconds in tally.answers]
    computed = [seconds for answer, seconds in tally.answers if answer.is_computed]
    suggested = [seconds for answer, seconds in tally.answers if answer.is_computed and answer.text]
    typed_through = [seconds for answer, seconds in tally.answers if not answer.is_computed]
    prompt_tokens = sum(answer.prompt_tokens for answer, _ in tally.answers)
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
        "tokensReused": sum(a.reused_tokens for a, _ in tally.answers) / prompt_tokens if prompt_tokens else None,
        "computedShare": len(computed) / tally.requests,
        "computedSuggestionP50Ms": percentile(50, suggested if complete else []),
        "computedSuggestionP95Ms": percentile(95, suggested if complete else []),
        "typeThroughP50Ms": percentile(50, typed_through),
        "typeThroughP95Ms": percentile(95, typed_through),
        "coldMaxMs": percentile(100, tally.cold_waits),
        "waitsMs": [round(seconds * 1000, 1) for seconds in complete],
    }
