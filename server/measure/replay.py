"""Writes commits again in an editor, key by key, and takes each right suggestion."""

import asyncio
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from smol_lsp.inference.text.indentation import indentation
from smol_lsp.server.measure.auto_closing import AutoClosing
from smol_lsp.server.measure.changes import Addition, Change, FileChange
from smol_lsp.server.measure.checkout import Checkout
from smol_lsp.server.measure.client import Client
from smol_lsp.server.measure.history import History
from smol_lsp.server.measure.open_texts import OpenTexts, position_after
from smol_lsp.server.measure.tab_scores import Shown, TypedPassage
from smol_lsp.server.measure.typist import REST_SECONDS, keys_for, next_key

# The typist reads a new place for this long before the first key.
READING_SECONDS = 5.0
_NAME = re.compile(r"\b[^\W\d]\w+")
_CHANGED = 2


@dataclass(frozen=True)
class _Offer:
    text: str = ""
    command: Mapping[str, Any] | None = None


class Replay:
    def __init__(self, client: Client, history: History, checkout: Checkout) -> None:
        self._client = client
        self._history = history
        self._checkout = checkout
        self._texts = OpenTexts(client)

    async def run(self, change: Change) -> AsyncIterator[TypedPassage]:
        """The workspace is the parent commit, with the files that the commit changes open."""
        self._tell_of(self._checkout.switch_to(change.commit.parent))
        for file in change.files:
            if file.old is not None:
                self._open(file)
        for file in change.files:
            if file.old is None:
                self._open(file)
            await self._client.until_idle()
            for hunk in file.hunks:
                if (addition := file.addition(hunk)) and (file.path, hunk) in change.typed:
                    name = f"{change.commit.id[:10]}:{file.path}:{hunk.new.start + 1}"
                    passage = TypedPassage(name, file.language, keys_for(addition.typed))
                    await self._type(self._uri(file), addition, passage)
                    names = {name for shown in passage.shown for name in shown.unfamiliar}
                    passage.invented = names - self._history.words_in(change.commit.parent, names)
                    yield passage
                self._texts.set(self._uri(file), file.text_after(hunk))
            self._checkout.save(file.path, file.new)
            self._client.notify("textDocument/didSave", {"textDocument": {"uri": self._uri(file)}})
        self._texts.close_all()

    async def _type(self, uri: str, addition: Addition, passage: TypedPassage) -> None:
        truth, end = addition.text, len(addition.typed)
        closing = AutoClosing(truth, indentation(addition.before.rpartition("\n")[2]))
        place, wrong = 0, ""
        while place < end:
            before = addition.before + truth[:place]
            self._texts.set(uri, before + closing.after(place) + addition.after, len(before))
            offer = await self._ask(uri, before, REST_SECONDS if place else READING_SECONDS)
            is_right = bool(offer.text) and truth.startswith(offer.text, place)
            is_typed_through = bool(wrong) and (wrong.startswith(offer.text) or offer.text.startswith(wrong))
            if is_right or (offer.text and not is_typed_through):
                line, rest = before.rpartition("\n")[2], truth[place:].partition("\n")[0]
                unfamiliar = frozenset() if is_right else self._unfamiliar_names(line, offer.text)
                passage.shown.append(Shown(line, offer.text, rest, is_right, unfamiliar))
            written = offer.text if is_right else next_key(truth, place)
            if is_right:
                self._client.request("workspace/executeCommand", offer.command)
            wrong = offer.text[len(written) :] if offer.text.startswith(written) else ""
            passage.keys += 1
            place += len(written)

    async def _ask(self, uri: str, before: str, rest_seconds: float) -> _Offer:
        """What shows after a rest, which ends early once the server has nothing left to do."""
        cursor = position_after(before)
        self._client.has_grown = False
        items = await self._client.complete(uri, cursor)
        with suppress(TimeoutError):
            await asyncio.wait_for(self._client.until_idle(), rest_seconds)
        if self._client.has_grown:
            items = await self._client.complete(uri, cursor)
        if not items:
            return _Offer()
        text = items[0]["insertText"]
        if not isinstance(text, str):
            text = re.sub(r"\\(.)", r"\1", text["value"].rpartition("$0")[0])
        return _Offer(text, {key: items[0]["command"][key] for key in ("command", "arguments")})

    def _unfamiliar_names(self, line: str, text: str) -> frozenset[str]:
        names = (found[0] for found in _NAME.finditer(line + text) if found.end() > len(line))
        opened = "\n".join(self._texts.by_uri.values())
        return frozenset(name for name in names if not re.search(rf"\b{name}\b", opened))

    def _open(self, file: FileChange) -> None:
        self._texts.open(self._uri(file), file.language, file.old or "")

    def _tell_of(self, paths: list[Path]) -> None:
        changes = [{"uri": path.as_uri(), "type": _CHANGED} for path in paths]
        self._client.notify("workspace/didChangeWatchedFiles", {"changes": changes})

    def _uri(self, file: FileChange) -> str:
        return (self._checkout.folder / file.path).as_uri()
