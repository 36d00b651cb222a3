"""Writes commits again in an editor, key by key, and takes each right suggestion."""

import re
import time
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from smol_lsp.inference.text.indentation import indentation
from smol_lsp.server.measure.auto_closing import AutoClosing
from smol_lsp.server.measure.changes import Addition, Change
from smol_lsp.server.measure.client import Client
from smol_lsp.server.measure.repository import Checkout
from smol_lsp.server.measure.typist import REST_SECONDS, keys_for, next_key

# The typist reads a new place for this long before the first key.
READING_SECONDS = 5.0
_NAME = re.compile(r"\b[^\W\d]\w+")


@dataclass(frozen=True)
class Shown:
    """A wrong suggestion is listed once, however long the typist types through its right start."""

    line: str
    text: str
    truth: str
    is_right: bool
    # Its names that no open file held.
    unfamiliar: frozenset[str] = frozenset()


@dataclass
class TypedPassage:
    name: str
    language: str
    # The keys that it takes with no suggestion, and with them.
    characters: int
    keys: int = 0
    # From each key's request to its reply, added up.
    seconds_waited: float = 0.0
    shown: list[Shown] = field(default_factory=list)
    # The names that its suggestions held and the project didn't.
    invented: set[str] = field(default_factory=set)


async def type_commit(client: Client, checkout: Checkout, change: Change) -> AsyncIterator[TypedPassage]:
    """The workspace is the parent commit, with the files that the commit changes open."""
    client.files_changed(checkout.switch_to(change.commit.parent))
    files = {(checkout.folder / file.path).as_uri(): file for file in change.files}
    for uri, file in files.items():
        if file.old is not None:
            client.open(uri, file.language, file.old)
    for uri, file in files.items():
        if file.old is None:
            client.open(uri, file.language, "")
        await client.rest()
        for hunk in file.hunks:
            if (addition := file.addition(hunk)) and (file.path, hunk) in change.typed:
                name = f"{change.commit.id[:10]}:{file.path}:{hunk.new.start + 1}"
                passage = TypedPassage(name, file.language, keys_for(addition.typed))
                await _type(client, uri, addition, passage)
                names = {name for shown in passage.shown for name in shown.unfamiliar}
                passage.invented = names - checkout.repository.words_in(change.commit.parent, names)
                yield passage
            client.set(uri, file.text_after(hunk))
        checkout.save(file.path, file.new.encode())
        client.tell("didSave", uri)
    client.close_all()


async def _type(client: Client, uri: str, addition: Addition, passage: TypedPassage) -> None:
    truth, end = addition.text, len(addition.typed)
    closing = AutoClosing(truth, indentation(addition.before.rpartition("\n")[2]))
    place, wrong = 0, ""
    while place < end:
        before = addition.before + truth[:place]
        client.set(uri, before + closing.after(place) + addition.after, len(before))
        text, item = await _shown_after(client, uri, len(before), passage)
        is_right = bool(text) and truth.startswith(text, place)
        is_typed_through = bool(wrong) and (wrong.startswith(text) or text.startswith(wrong))
        if is_right or (text and not is_typed_through):
            line, opened = before.rpartition("\n")[2], "\n".join(client.texts.values())
            names = (found[0] for found in _NAME.finditer(line + text) if found.end() > len(line) and not is_right)
            unfamiliar = frozenset(name for name in names if not re.search(rf"\b{name}\b", opened))
            passage.shown.append(Shown(line, text, truth[place:].partition("\n")[0], is_right, unfamiliar))
        written = text if is_right else next_key(truth, place)
        if is_right:
            client.accept(item)
        wrong = text[len(written) :] if text.startswith(written) else ""
        passage.keys += 1
        place += len(written)


async def _shown_after(client: Client, uri: str, cursor: int, passage: TypedPassage) -> tuple[str, Any]:
    """The text up to where it would leave the cursor, and its item."""
    client.has_grown, started = False, time.perf_counter()
    items = await client.ask(uri, cursor)
    passage.seconds_waited += time.perf_counter() - started
    await client.rest(REST_SECONDS if passage.keys else READING_SECONDS)
    if client.has_grown:
        items = await client.ask(uri, cursor)
    text = items[0]["insertText"] if items else ""
    if not isinstance(text, str):
        text = re.sub(r"\\(.)", r"\1", text["value"].rpartition("$0")[0])
    return text, next(iter(items), None)


def summarize(passages: Sequence[TypedPassage]) -> dict[str, float]:
    characters = sum(passage.characters for passage in passages)
    accepted = [each.text for passage in passages for each in passage.shown if each.is_right]
    wrong = [each.unfamiliar & passage.invented for passage in passages for each in passage.shown if not each.is_right]
    shown = len(accepted) + len(wrong)
    return {
        "passages": len(passages),
        "characters": characters,
        "keystrokesSaved": 1 - sum(passage.keys for passage in passages) / characters,
        "shown": shown,
        "right": len(accepted) / shown if shown else 0.0,
        "wrongPer100": 100 * len(wrong) / characters,
        "inventedPer100": 100 * sum(map(bool, wrong)) / characters,
        "accepts": len(accepted),
        "charactersPerAccept": sum(map(len, accepted)) / len(accepted) if accepted else 0.0,
        "multilineAccepts": sum("\n" in text.strip() for text in accepted),
        "meanWaitMs": 1000 * sum(each.seconds_waited for each in passages) / sum(each.keys for each in passages),
    }
