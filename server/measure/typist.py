"""Retypes real files key by key, against anything that suggests."""

import asyncio
import random
import re
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from smol_lsp.inference.text.indentation import indentation
from smol_lsp.models.errors import SmolError
from smol_lsp.server.measure.corpus import SourceFile, lines_of

REST_SECONDS = 0.15
_TYPO_CHANCE = 0.03
_WARM_LINES, _JUMPING_LINES = 4, 3
_FIRST_LINE = 60


@dataclass(frozen=True)
class Passage:
    """Lines that are taken out of a file, for the typist to put back."""

    file: SourceFile
    before: str
    text: str
    after: str


@dataclass(frozen=True)
class Answer:
    text: str
    # From the request to its reply.
    seconds: float
    # 0 where the model didn't have to run.
    prompt_tokens: int = 0
    reused_tokens: int = 0


class Suggester(Protocol):
    async def move_to(self, passage: Passage, settles: bool) -> None:
        """Takes the passage out of its file. With `settles`, it gives the place time to get warm."""

    async def suggest(self, typed: str, was_accepted: bool) -> Answer:
        """`typed` is all that now stands in the passage's place."""


@dataclass
class Tally:
    characters: int = 0
    keys: int = 0
    requests: int = 0
    # The requests that had a right suggestion before the next key.
    right: int = 0
    answers: list[Answer] = field(default_factory=list)
    cold_waits: list[float] = field(default_factory=list)


def choose_passages(files: Sequence[SourceFile], lines: int, jumping: bool, seed: int) -> list[Passage]:
    """When jumping, every other passage is in the file before it, and the rest are in one of three files."""
    rng, size = random.Random(seed), _JUMPING_LINES if jumping else _WARM_LINES
    long_enough = [file for file in files if len(lines_of(file)) > _FIRST_LINE + size]
    if not long_enough:
        raise SmolError(f"The benchmark needs a source file of more than {_FIRST_LINE + size} lines.")
    tabs = rng.sample(long_enough, min(3, len(long_enough)))
    passages = []
    for number, done in enumerate(range(0, lines, size)):
        file = tabs[number // 2 % len(tabs)] if jumping else rng.choice(long_enough)
        candidates = lines_of(file)
        first = rng.randrange(_FIRST_LINE, len(candidates) - size)
        head, last = candidates[first], candidates[first + min(size, lines - done) - 1]
        start, end = head.start + len(indentation(head.text)), last.start + len(last.text)
        passages.append(Passage(file, file.text[:start], file.text[start:end], file.text[end:]))
    return passages


async def retype(suggester: Suggester, passages: Sequence[Passage], warm: bool, waits: bool, seed: int) -> Tally:
    tally = Tally()
    for passage in passages:
        await suggester.move_to(passage, settles=warm)
        truth, typed, is_right = passage.text, "", False
        # Typos belong to places, not to keys, so that every suggester meets the same ones.
        rng = random.Random(seed + len(truth))
        typos = {index for index, char in enumerate(truth) if rng.random() < _TYPO_CHANCE and char.isalpha()}
        tally.characters += keys_for(truth)
        while typed != truth:
            offered = await _ask(suggester.suggest(typed, is_right), tally, waits, is_cold=not warm and not typed)
            is_right = bool(offered.strip()) and truth.startswith(typed + offered)
            # A slip and its mending are not keys that a suggestion could have saved.
            if not truth.startswith(typed):
                typed = typed[:-1]
            elif len(typed) in typos and not is_right:
                typos.remove(len(typed))
                typed += "q" if truth[len(typed)] != "q" else "w"
            else:
                typed += offered if is_right else next_key(truth, len(typed))
                tally.keys += 1
                tally.right += is_right
    return tally


async def _ask(suggesting: Awaitable[Answer], tally: Tally, waits: bool, is_cold: bool) -> str:
    tally.requests += 1
    asking = asyncio.ensure_future(suggesting)
    if waits:
        await asking
    await asyncio.sleep(REST_SECONDS)
    # If it is still under way, the next key supersedes it, and it counts as missed.
    if asking.cancel():
        return ""
    tally.answers.append(asking.result())
    tally.cold_waits += [asking.result().seconds] * is_cold
    return asking.result().text


def next_key(truth: str, place: int) -> str:
    """Enter brings the next line's indentation with it."""
    return "\n" + indentation(truth[place + 1 :]) if truth[place] == "\n" else truth[place]


def keys_for(truth: str) -> int:
    return len(re.sub(r"\n[ \t]*", "\n", truth))
