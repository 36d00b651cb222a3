"""The gate: which part of an answer is worth showing, given the keys that it saves and the cost of a wrong one."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from smol_lsp.inference.query import Piece
from smol_lsp.inference.text.cursor import Cursor

# A long suggestion saves more when it is right, so the bar eases with length: to its square at this many.
_LONG_CHARACTERS = 40
# Twice the text is worth less than twice as much, as a second Tab could have brought the rest.
_DIMINISHING = 0.7
# What a wrong suggestion costs, for each unit of the threshold's odds. This and its neighbours were
# chosen with `eval --commits` on the tuning projects.
_WRONG_COST = 3.0
# An invented name looks right, and so misleads.
_INVENTED_COST = 20.0
# An answer is given up when even this much more, all of it sure, would not make it worth more.
_MOST_HOPED_FOR = 40
# Only one whose end has been written.
_NAME = re.compile(r"\b[^\W\d]\w++(?=\W)")
_INDENTATION = re.compile(r"(?<=\n)[ \t]+")


@dataclass(frozen=True)
class Gate:
    threshold: float
    # By length, from 0: the chance that the text is right so far, and the keys that typing it would take.
    chances: Sequence[float]
    keys: Sequence[int]
    # The chance that any further piece starts from.
    going_on: float
    # A text longer than this holds a name that the project lacks.
    familiar: float

    @classmethod
    def over(cls, cursor: Cursor, pieces: Sequence[Piece], threshold: float) -> "Gate":
        chances = [1.0]
        going_on = 1.0
        for piece in pieces:
            chances += [going_on * chance for chance in piece.chances or [piece.probability] * len(piece.text)]
            going_on *= piece.probability
        text = "".join(piece.text for piece in pieces)
        familiar = _familiar_length(cursor, text) if threshold else math.inf
        return cls(threshold, chances, _keys_by_length(text), going_on, familiar)

    def best_first(self, end: int) -> list[int]:
        """The lengths up to `end` that clear the bar and are worth showing. With the gate off, the longest first."""
        lengths = range(end, 0, -1)
        if not self.threshold:
            return list(lengths)
        sure = (length for length in lengths if self.keys[length] > 1 and not self.is_too_unsure(length))
        return sorted(sure, key=self.worth, reverse=True)

    def is_too_unsure(self, length: int) -> bool:
        return self.chances[length] < self._floor(length) or (self.keys[length] > 1 and self.worth(length) < 0)

    def bar(self, length: int, rival: int = 0) -> float:
        """The chance that this much needs, in order to show in place of `rival` characters."""
        if_wrong, if_right = (self._worth(chance, self.keys[length], length) for chance in (0, 1))
        to_beat = self.worth(rival) if rival else 0
        return min(max(self._floor(length), (to_beat - if_wrong) / (if_right - if_wrong)), 1) if self.threshold else 0

    def worth(self, length: int) -> float:
        return self._worth(self.chances[length], self.keys[length], length)

    def most_to_come(self) -> float:
        """What a longer text could be worth at best."""
        if not self.threshold:
            return math.inf
        if self.going_on < self.threshold**2:
            return 0.0
        return self._worth(self.going_on, self.keys[-1] + _MOST_HOPED_FOR, len(self.keys))

    def _floor(self, length: int) -> float:
        floor: float = self.threshold ** (1 + min(length / _LONG_CHARACTERS, 1))
        return floor

    def _worth(self, chance: float, keys: int, length: int) -> float:
        """Tab is a key too."""
        gain: float = max(keys - 1, 0) ** _DIMINISHING
        odds = self.threshold / max(1 - self.threshold, 1e-9)
        cost = _INVENTED_COST if length > self.familiar else _WRONG_COST
        return chance * gain - (1 - chance) * cost * odds


def _familiar_length(cursor: Cursor, text: str) -> float:
    query, typed = cursor.query, cursor.typed
    if not query.evidence.is_broad:
        return math.inf
    names = list(_NAME.finditer(typed + text))
    # The cursor's own line is in no table.
    in_line = {name[0] for name in names if name.end() <= len(typed)} | set(_NAME.findall(cursor.rest + " "))
    unknown = (name for name in names if name[0] not in in_line and not query.evidence.has_name(name[0]))
    return next((max(name.start() - len(typed), 0) for name in unknown), math.inf)


def _keys_by_length(text: str) -> list[int]:
    """Enter brings its indentation."""
    free = {index for found in _INDENTATION.finditer(text) for index in range(*found.span())}
    keys = [0]
    for index in range(len(text)):
        keys.append(keys[-1] + (index not in free))
    return keys
