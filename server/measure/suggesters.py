"""The two things that the typist is measured against: this server, and llama.cpp as llama.vim asks it."""

import asyncio
import time
from collections.abc import Callable
from typing import Any

import httpx2

from smol_lsp.models.errors import SmolError
from smol_lsp.server.measure.client import Client
from smol_lsp.server.measure.typist import Answer, Passage

_CHARACTERS_A_TOKEN = 4
_SUFFIX_SHARE = 0.25
_REMEMBERED_ANSWERS = 250


class OurServer:
    def __init__(self, client: Client, delay_seconds: float) -> None:
        self._client = client
        self._delay_seconds = delay_seconds
        self._items: list[Any] = []
        self.peak_bytes = 0

    async def move_to(self, passage: Passage, settles: bool) -> None:
        self._passage, self._uri = passage, passage.file.path.as_uri()
        if self._uri not in self._client.texts:
            self._client.open(self._uri, passage.file.language, passage.before + passage.after)
        if settles:
            await self.suggest("", False)
            await self._client.rest()

    async def suggest(self, typed: str, was_accepted: bool) -> Answer:
        client, before = self._client, self._passage.before + typed
        client.set(self._uri, before + self._passage.after, len(before))
        if was_accepted:
            client.accept(self._items[0])
        await asyncio.sleep(self._delay_seconds)
        started = time.perf_counter()
        self._items = await client.ask(self._uri, len(before))
        seconds = time.perf_counter() - started
        how = await client.request("smol/explain")
        self.peak_bytes = max(self.peak_bytes, client.process.memory_info().rss)
        text = self._items[0]["insertText"] if self._items else ""
        return Answer(text, seconds, how["promptTokens"] or 0, how["reusedTokens"] or 0)


class LlamaServer:
    """One-line answers from `/infill`, with a type-through cache in front."""

    def __init__(self, url: str, context_tokens: int) -> None:
        self._http = httpx2.AsyncClient(base_url=url, timeout=300, trust_env=False)
        self._context_tokens = context_tokens

    async def move_to(self, passage: Passage, settles: bool) -> None:
        """The window has the same budget as ours. Its start stays put within a passage, so the server's cache holds."""
        reach = self._context_tokens * _CHARACTERS_A_TOKEN * 2
        suffix_budget = int(self._context_tokens * _SUFFIX_SHARE)
        self._suffix = await self._fitting(passage.after[:reach].split("\n"), suffix_budget, slice) + "\n"
        # Less what the passage will add.
        prefix_budget = int(self._context_tokens * 0.9) - suffix_budget
        self._before = await self._fitting(
            passage.before[-reach:].split("\n"), prefix_budget, lambda n: slice(-n, None)
        )
        self._answers: list[tuple[str, str]] = []
        if settles:
            await self.suggest("", False)

    async def suggest(self, typed: str, was_accepted: bool) -> Answer:
        started, before = time.perf_counter(), self._before + typed
        for asked_at, text in reversed(self._answers):
            since = before[len(asked_at) :]
            if before.startswith(asked_at) and text.startswith(since) and (text != since or not since):
                return Answer(text[len(since) :], time.perf_counter() - started)
        prefix, newline, line = before.rpartition("\n")
        request = {"input_prefix": prefix + newline, "input_suffix": self._suffix, "prompt": line, "n_predict": 96}
        request |= {"top_k": 40, "top_p": 0.9, "samplers": ["top_k", "top_p", "infill"], "stop": ["\n"], "seed": 0}
        reply = await self._post("/infill", request | {"cache_prompt": True})
        self._answers = [*self._answers[-_REMEMBERED_ANSWERS:], (before, reply["content"])]
        total = reply["tokens_evaluated"]
        return Answer(reply["content"], time.perf_counter() - started, total, total - reply["timings"]["prompt_n"])

    async def rates(self, tokens: list[int], steps: int) -> tuple[float, float]:
        """Seconds a token in prefill and in decoding, by the server's own clock."""
        request = {"prompt": tokens, "n_predict": steps, "cache_prompt": False, "ignore_eos": True, "temperature": 0}
        timings = (await self._post("/completion", request))["timings"]
        return timings["prompt_per_token_ms"] / 1000, timings["predicted_per_token_ms"] / 1000

    async def _fitting(self, lines: list[str], budget: int, nearest: Callable[[int], slice]) -> str:
        count = len(lines)
        while True:
            text = "\n".join(lines[nearest(count)])
            if count == 1 or (size := len((await self._post("/tokenize", {"content": text}))["tokens"])) <= budget:
                return text
            count = min(count * budget // size + 1, count - 1)

    async def _post(self, path: str, body: dict[str, Any]) -> Any:
        try:
            return (await self._http.post(path, json=body)).raise_for_status().json()
        except (httpx2.HTTPError, ValueError) as error:
            raise SmolError(f"The peer at {self._http.base_url} did not answer {path}: {error}") from error
