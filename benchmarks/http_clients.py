"""Types real commits as llama.vim and Zed ask for suggestions, beside the protocol with no index.

python benchmarks/http_clients.py REPO... --since 2025-11-01 --characters 2400 [--peer URL PID] [--only WAY]

The typist is that of `eval --commits`. With `--peer`, a running llama-server is asked in both ways too. Each client is
modelled on its source, with its default settings and its own cache. Zed's window is taken by lines alone, though Zed
starts from the enclosing syntax node.
"""

import argparse
import asyncio
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import httpx2
import psutil

from smol_lsp.server.daemon import control
from smol_lsp.server.measure.changes import Change, choose_changes
from smol_lsp.server.measure.client import Client, ready_client
from smol_lsp.server.measure.replay import TypedPassage, summarize, type_commit
from smol_lsp.server.measure.repository import Checkout, Repository
from smol_lsp.server.settings.schema import Settings

_IDLE_CHECK_SECONDS = 0.03


class HttpEditor(Client):
    """It holds the texts as a `Client` does, and tells the server nothing but its requests."""

    def __init__(self, url: str, server: psutil.Process) -> None:
        super().__init__()
        self._http = httpx2.AsyncClient(base_url=url, timeout=600, trust_env=False)
        self._server_process = server
        self.in_flight: asyncio.Future[Any] = asyncio.ensure_future(asyncio.sleep(0))
        # The text before the cursor, the text after it, and what was suggested there.
        self.answers: list[tuple[str, str, str]] = []

    def tell(self, event: str, uri: str, document: Mapping[str, object] | None = None, **params: object) -> None:
        pass

    def files_changed(self, paths: Sequence[Path]) -> None:
        pass

    def accept(self, item: Mapping[str, Any]) -> None:
        pass

    def ask(self, uri: str, cursor: int, what: str = "", invoked: bool = False) -> asyncio.Future[Any]:
        async def items() -> list[dict[str, str]]:
            text = await self.suggest(self.texts[uri][:cursor], self.texts[uri][cursor:])
            return [{"insertText": text}] if text.strip() else []

        return asyncio.ensure_future(items())

    async def rest(self, seconds: float | None = None) -> None:
        """As over the protocol, it ends early once the server has nothing left to do."""
        deadline, used = time.monotonic() + (seconds or 0), -1.0
        while (left := deadline - time.monotonic()) > 0:
            before, used = used, sum(self._server_process.cpu_times()[:2])
            if used == before and self.in_flight.done():
                return
            await asyncio.sleep(min(left, _IDLE_CHECK_SECONDS))

    async def suggest(self, before: str, after: str) -> str:
        raise NotImplementedError

    def typed_through(self, before: str, after: str) -> str | None:
        for asked_at, below, text in reversed(self.answers):
            typed = before[len(asked_at) :]
            if (
                below == after
                and before.startswith(asked_at)
                and text.startswith(typed)
                and (text != typed or not text)
            ):
                return text[len(typed) :]
        return None

    async def post(self, path: str, body: dict[str, Any]) -> Any:
        return (await self._http.post(path, json=body)).raise_for_status().json()


class Zed(HttpEditor):
    async def suggest(self, before: str, after: str) -> str:
        if text := self.typed_through(before, after):
            return text
        above, below = before.split("\n"), after.split("\n")
        up = down = 1
        room = 512 - (len(above[-1]) + len(below[0])) // 3
        while room > 0 and (up < len(above) or down < len(below)):
            room -= len(above[-up - 1]) // 3 if up < len(above) else 0
            up += 1
            if room > 0 and down < len(below):
                room -= len(below[down]) // 3
                down += 1
        prefix, suffix = "\n".join(above[-up:]), "\n".join(below[:down])
        prompt = f"<|fim_prefix|>{prefix}<|fim_suffix|>{suffix}<|fim_middle|>"
        body = {"model": "smol", "prompt": prompt, "max_tokens": 64, "stop": ["<|endoftext|>", "<|fim_pad|>"]}
        text = str((await self.post("/v1/completions", body))["choices"][0]["text"])
        self.answers = [(before, after, text)]
        return text


class LlamaVim(HttpEditor):
    """Its ring has 32 lines from the cursor of each buffer that was entered or saved. It picks them at random."""

    def __init__(self, url: str, server: psutil.Process) -> None:
        super().__init__(url, server)
        self._last_edits: dict[str, int] = {}
        self._ring: list[dict[str, str]] = []
        self._is_sent = True

    def replace(self, uri: str, start: int, end: int, text: str) -> None:
        super().replace(uri, start, end, text)
        self._last_edits[uri] = start

    def tell(self, event: str, uri: str, document: Mapping[str, object] | None = None, **params: object) -> None:
        if event in ("didOpen", "didSave"):
            line = self.texts[uri].count("\n", 0, self._last_edits.pop(uri, 0))
            lines = self.texts[uri].split("\n")[max(line - 16, 0) :][:33]
            chunk = {"filename": uri.rpartition("/")[2], "text": "\n".join(lines) + "\n"}
            self._ring, self._is_sent = [*(each for each in self._ring[-15:] if each != chunk), chunk], False
        elif event == "didClose":
            self._ring = []

    async def rest(self, seconds: float | None = None) -> None:
        """While the user reads, it sends the ring ahead."""
        if seconds is None and not self._is_sent:
            self._is_sent = True
            empty = dict.fromkeys(("input_prefix", "input_suffix", "prompt"), "")
            await self.post("/infill", empty | {"input_extra": self._ring, "n_predict": 0})
        await super().rest(seconds)

    async def suggest(self, before: str, after: str) -> str:
        line, rest = before.rpartition("\n")[2], after.partition("\n")[0]
        # On a blank line it sends no indentation, and takes that from the answer.
        indent = line if not (line + rest).strip() else ""
        before = before.removesuffix(indent)
        if self.typed_through(before, after) is None and len(rest) <= 8:
            await self.in_flight
            if self.typed_through(before, after) is None:
                await self._request(before, after, 250)
        text = (self.typed_through(before, after) or "").rstrip("\n")
        following = before + text + rest, after[len(rest) :]
        # Whenever it shows one, it asks for what would follow.
        if text.strip() and self.in_flight.done() and self.typed_through(*following) is None:
            self.in_flight = asyncio.ensure_future(self._request(*following, 1000))
        return text[min(len(indent), len(text) - len(text.lstrip())) :]

    async def _request(self, before: str, after: str, milliseconds: int) -> None:
        *above, line = before.split("\n")[-257:]
        body = {"input_prefix": "\n".join(above) + "\n", "prompt": line, "input_extra": self._ring}
        more = {"input_suffix": "\n".join(after.split("\n")[:65]) + "\n", "n_indent": len(line) - len(line.lstrip())}
        limits = {"n_predict": 128, "t_max_prompt_ms": 500, "t_max_predict_ms": milliseconds, "cache_prompt": True}
        sampling = {"top_k": 40, "top_p": 0.9, "samplers": ["top_k", "top_p", "infill"]}
        reply = await self.post("/infill", body | more | limits | sampling)
        self.answers = [*self.answers[-249:], (before, after, reply["content"])]


@asynccontextmanager
async def our_front(context_tokens: int) -> AsyncIterator[tuple[str, psutil.Process]]:
    command = [sys.executable, "-m", "smol_lsp.server", "serve", "--port", "0", "--context-tokens", str(context_tokens)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as front:
        assert front.stdout
        url, ((address, record),) = front.stdout.readline().strip(), control.engines()
        try:
            httpx2.post(f"{url}/infill", json={"n_predict": 0}, trust_env=False, timeout=120).raise_for_status()
            yield url, psutil.Process(record["pid"])
        finally:
            front.terminate()
            control.stop(address, record["pid"])


@asynccontextmanager
async def editor_for(way: str, arguments: argparse.Namespace, folder: Path) -> AsyncIterator[Client]:
    name, _, variant = way.partition(", ")
    kind = Zed if name == "Zed" else LlamaVim
    if name == "LSP":
        settings = replace(Settings(), project_context="open", context_tokens=arguments.context_tokens)
        # As over HTTP, it then knows no other file and no edit.
        settings = replace(settings, project_context="none", next_edits=False) if variant else settings
        async with ready_client(settings, (), folder) as client:
            yield client
    elif variant:
        yield kind(arguments.peer[0], psutil.Process(int(arguments.peer[1])))
    else:
        async with our_front(arguments.context_tokens) as (url, engine):
            yield (editor := kind(url, engine))
            with suppress(httpx2.HTTPError):
                await editor.in_flight


async def run(chosen: list[tuple[Repository, list[Change]]], way: str, arguments: argparse.Namespace) -> None:
    passages: list[TypedPassage] = []
    for repository, changes in chosen:
        with tempfile.TemporaryDirectory() as scratch:
            checkout = Checkout(repository, Path(scratch).resolve())
            async with editor_for(way, arguments, checkout.folder) as client:
                for change in changes:
                    passages += [passage async for passage in type_commit(client, checkout, change)]
    row = summarize(passages)
    figures = f"{row['keystrokesSaved']:.1%} saved, {row['right']:.1%} right, {row['wrongPer100']:.2f} wrong"
    print(
        f"{way}: {row['characters']} characters, {figures}, and a mean wait of {row['meanWaitMs']:.0f} ms", flush=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("repositories", nargs="+", type=Path)
    parser.add_argument("--since")
    parser.add_argument("--characters", type=int, default=2400)
    parser.add_argument("--context-tokens", type=int, default=640)
    parser.add_argument("--peer", nargs=2, metavar=("URL", "PID"))
    parser.add_argument("--only", action="append")
    arguments = parser.parse_args()
    share = -(-arguments.characters // len(arguments.repositories))
    repositories = map(Repository, arguments.repositories)
    chosen = [(each, list(choose_changes(each, arguments.since, share, 0, lambda _: True))) for each in repositories]
    ways = [
        "LSP",
        "LSP, one file",
        "llama.vim",
        "Zed",
        *["llama.vim, llama-server", "Zed, llama-server"] * bool(arguments.peer),
    ]
    for way in arguments.only or ways:
        asyncio.run(run(chosen, way, arguments))


if __name__ == "__main__":
    main()
