"""What Tab gave a typist who wrote real commits."""

from collections.abc import Sequence
from dataclasses import dataclass, field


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
    shown: list[Shown] = field(default_factory=list)
    # The names that its suggestions held and the project didn't.
    invented: set[str] = field(default_factory=set)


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
    }
