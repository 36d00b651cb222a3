"""Retypes real files key by key, against anything that suggests."""

import asyncio
import random
from collections.abc import Sequence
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
    start: int
    end: int


@dataclass(frozen=True)
class Answer:
    text: str
    # Whether the model had to run.
    is_computed: bool
    prompt_tokens: int = 0
    reused_tokens: int = 0


class Suggester(Protocol):
    def move_to(self, file: SourceFile, before: str, after: str) -> None:
        """Makes the file's text `before + after`, with the cursor between them."""

    def type(self, text: str) -> None: ...

    def backspace(self) -> None: ...

    def accept(self, text: str) -> None: ...

    async def suggest(self) -> tuple[Answer, float]:
        """The answer, and the seconds from request to reply."""

    async def settle(self) -> None:
        """Gives a new position time to get warm."""


@dataclass
class Tally:
    characters: int = 0
    keys: int = 0
    requests: int = 0
    # The requests that had a right suggestion before the next key.
    right: int = 0
    answers: list[tuple[Answer, float]] = field(default_factory=list)
    cold_waits: list[float] = field(default_factory=list)


def choose_passages(files: Sequence[SourceFile], lines: int, jumping: bool, seed: int) -> list[Passage]:
    """When jumping, every other passage is in the file before it, and the rest are in one of three files."""
    chance, size = random.Random(seed), _JUMPING_LINES if jumping else _WARM_LINES
    long_enough = [file for file in files if len(lines_of(file)) > _FIRST_LINE + size]
    if not long_enough:
        raise SmolError(f"The benchmark needs a source file of more than {_FIRST_LINE + size} lines.")
    tabs = chance.sample(long_enough, min(3, len(long_enough)))
    passages = []
    for number, done in enumerate(range(0, lines, size)):
        file = tabs[number // 2 % len(tabs)] if jumping else chance.choice(long_enough)
        candidates = lines_of(file)
        first = chance.randrange(_FIRST_LINE, len(candidates) - size)
        head, last = candidates[first], candidates[first + min(size, lines - done) - 1]
        passages.append(Passage(file, head.start + len(indentation(head.text)), last.start + len(last.text)))
    return passages


async def retype(suggester: Suggester, passages: Sequence[Passage], warm: bool, waits: bool, seed: int) -> Tally:
    tally = Tally()
    for passage in passages:
        text = passage.file.text
        suggester.move_to(passage.file, text[: passage.start], text[passage.end :])
        if warm:
            await suggester.settle()
        await _retype_passage(suggester, text[passage.start : passage.end], tally, warm, waits, seed)
    return tally


async def _retype_passage(suggester: Suggester, truth: str, tally: Tally, warm: bool, waits: bool, seed: int) -> None:
    place, has_typo = 0, False
    # Typos belong to places, not to keys, so that every suggester meets the same ones.
    chance = random.Random(seed + len(truth))
    typos = {index for index, char in enumerate(truth) if chance.random() < _TYPO_CHANCE and char.isalpha()}
    tally.characters += keys_for(truth)
    while place < len(truth):
        offered = await _ask(suggester, tally, waits, is_cold=not warm and not place and not has_typo)
        tally.keys += 1
        if has_typo:
            suggester.backspace()
            has_typo = False
            # A slip and its mending are not keys that a suggestion could have saved.
            tally.keys -= 2
        elif offered.strip() and truth.startswith(offered, place):
            suggester.accept(offered)
            tally.right += 1
            place += len(offered)
        elif place in typos:
            typos.remove(place)
            suggester.type("q" if truth[place] != "q" else "w")
            has_typo = True
        else:
            key = next_key(truth, place)
            suggester.type(key)
            place += len(key)


async def _ask(suggester: Suggester, tally: Tally, waits: bool, is_cold: bool) -> str:
    tally.requests += 1
    asking = asyncio.ensure_future(suggester.suggest())
    if waits:
        await asking
    await asyncio.sleep(REST_SECONDS)
    if not asking.done():
        # The next key supersedes it, so it counts as missed.
        asking.cancel()
        return ""
    answer, seconds = asking.result()
    tally.answers.append((answer, seconds))
    if is_cold:
        tally.cold_waits.append(seconds)
    return answer.text


def next_key(truth: str, place: int) -> str:
    """Enter brings the next line's indentation with it."""
    return "\n" + indentation(truth[place + 1 :]) if truth[place] == "\n" else truth[place]


def keys_for(truth: str) -> int:
    keys = place = 0
    while place < len(truth):
        keys, place = keys + 1, place + len(next_key(truth, place))
    return keys
