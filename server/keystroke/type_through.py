"""Serves type-through and backspace from what the model already wrote, without asking it again."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

from smol_lsp.inference.query import Completion, Evidence, Passage, Piece, Query, Suggestion
from smol_lsp.inference.text.cursor import Cursor, read_cursor
from smol_lsp.inference.text.prompt import following
from smol_lsp.inference.text.verdict import Verdict, judge

_REMEMBERED = 48
_LEAST_CHANCE = 1e-9


class _Setting(NamedTuple):
    """What an answer depends on, besides the text before the cursor and its sources."""

    document: str
    lead_in: str
    following: str


@dataclass
class _Answer:
    setting: _Setting
    before: str
    made: Completion
    # How much of the pieces' text the user has been shown.
    shown: int
    # The last suggestion made from them, and the cursor's line then.
    last: tuple[tuple[str, str], Suggestion] | None = None


class _Question(NamedTuple):
    """All that a verdict depends on. Queries are equal whatever their evidence and passages, so those stand apart."""

    cursor: Cursor
    pieces: tuple[Piece, ...]
    context: tuple[Evidence, tuple[Passage, ...]]

    @classmethod
    def of(cls, cursor: Cursor, pieces: tuple[Piece, ...]) -> "_Question":
        return cls(cursor, pieces, (cursor.query.evidence, cursor.query.passages))

    def judged(self) -> Verdict:
        options = self.cursor.query.options
        return judge(self.cursor, self.pieces[: options.max_tokens], options.min_confidence)


class TypeThroughCache:
    def __init__(self) -> None:
        # Newest first.
        self._answers: deque[_Answer] = deque(maxlen=_REMEMBERED)
        self._foreseen: list[tuple[_Question, Verdict]] = []

    def store(self, query: Query, completion: Completion) -> None:
        """Prefetched pieces extend those stored for the same cursor, and never contradict them."""
        shown = len(completion.suggestions[0].text) if completion.suggestions else 0
        stored = next((answer for answer in self._valid(query) if answer.before == query.before), None)
        if stored is None:
            self._answers.appendleft(_Answer(_setting(query), query.before, completion, shown))
        elif shown or _text(completion.pieces).startswith(_text(stored.made.pieces)):
            stored.made = completion
            stored.shown = max(shown, stored.shown)

    def find(self, cursor: Cursor) -> Completion | None:
        for answer, typed in self._followed(cursor.query):
            pieces, are_chances_unknown = _after(answer.made.pieces, len(typed))
            question = _Question.of(cursor, pieces)
            foreseen = next((verdict for asked, verdict in self._foreseen if asked == question), None)
            if completion := _rest_of(answer, typed, question, foreseen or question.judged(), are_chances_unknown):
                return completion
        return None

    def foresee(self, query: Query, shown: str) -> None:
        """Idle work: judges what the model's next character would show, and what Tab would."""
        self._foreseen = []
        for answer, typed in islice(self._followed(query), 1):
            for text, is_accepted in ((_text(answer.made.pieces)[len(typed)], False), (shown, True)):
                if text and (pieces := _after(answer.made.pieces, len(typed + text))[0]):
                    cursor = read_cursor(replace(query, before=query.before + text, after_accept=is_accepted))
                    question = _Question.of(cursor, pieces)
                    self._foreseen.append((question, question.judged()))

    def forget(self, document: str | None = None) -> None:
        self._foreseen = []
        kept = [answer for answer in self._answers if document not in (None, answer.setting.document)]
        self._answers = deque(kept, maxlen=_REMEMBERED)

    def _followed(self, query: Query) -> Iterator[tuple[_Answer, str]]:
        """The answers that the user has typed part of, each with that part."""
        for answer in self._valid(query):
            typed, text = query.before[len(answer.before) :], _text(answer.made.pieces)
            if len(typed) < len(text) and text.startswith(typed):
                yield answer, typed

    def _valid(self, query: Query) -> Iterator[_Answer]:
        setting = _setting(query)
        for answer in self._answers:
            fits = answer.setting == setting and query.before.startswith(answer.before)
            if fits and query.sources.still_hold(answer.made.prompt, answer.made.ranked_by):
                yield answer


def _rest_of(
    answer: _Answer, typed: str, question: _Question, verdict: Verdict, are_chances_unknown: bool
) -> Completion | None:
    """None where the model might now say more, or something else."""
    cursor, pieces, _ = question
    if verdict.suggestion:
        is_on_screen = len(typed) < answer.shown
        has_whole_line = "\n" in _text(pieces).lstrip()
        if not (verdict.is_final or is_on_screen or has_whole_line):
            return None
        suggestion = verdict.suggestion
        # Shown text only ever grows.
        if (
            answer.last
            and answer.last[0] == (typed, cursor.rest)
            and not suggestion.text.startswith(answer.last[1].text)
        ):
            suggestion = answer.last[1]
        answer.last = (typed, cursor.rest), suggestion
        answer.shown = max(answer.shown, len(typed) + len(suggestion.text))
        return Completion((suggestion,), pieces=pieces, prompt=answer.made.prompt)
    # On a blank line, the model is asked for more than a blank.
    may_differ = typed and (are_chances_unknown or cursor.on_blank_line)
    if may_differ or not verdict.is_final:
        return None
    return Completion(silence=verdict.silence, pieces=pieces, prompt=answer.made.prompt)


def _setting(query: Query) -> _Setting:
    return _Setting(query.document, query.lead_in, following(query))


def _text(pieces: tuple[Piece, ...]) -> str:
    return "".join(piece.text for piece in pieces)


def _after(pieces: tuple[Piece, ...], typed: int) -> tuple[tuple[Piece, ...], bool]:
    """The pieces past the typed characters, and whether typing has changed their chances by an unknown amount."""
    for index, piece in enumerate(pieces):
        if typed >= len(piece.text):
            typed -= len(piece.text)
            continue
        so_far = max(piece.chances[typed - 1], _LEAST_CHANCE) if typed and piece.chances else 1.0
        chances = tuple(chance / so_far for chance in piece.chances[typed:])
        rest = Piece(piece.text[typed:], piece.probability / so_far, chances)
        return (rest, *pieces[index + 1 :]), typed > 0 and not piece.chances
    return (), False
