"""The pipeline: plan a prompt, decode until the verdict is final, and use idle time for what comes next."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import islice

from smol_lsp.inference.backend import OnProgress
from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.completion.kv_snapshots import KvSnapshots
from smol_lsp.inference.completion.planner import Planner
from smol_lsp.inference.completion.stored_answers import StoredAnswers
from smol_lsp.inference.edits.finder import EditFinder
from smol_lsp.inference.model.interface import Model
from smol_lsp.inference.query import END_OF_TEXT, Completion, Evidence, Piece, Query, Suggestion, Usage
from smol_lsp.inference.text.cursor import Cursor, read_cursor
from smol_lsp.inference.text.filters import would_steal_tab
from smol_lsp.inference.text.prompt import prompt_parts
from smol_lsp.inference.text.verdict import Verdict, is_settled, judge
from smol_lsp.inference.tokens.healing import Prompt

OnPieces = Callable[[tuple[Piece, ...]], object]

_MOST_ALTERNATIVES_TRIED = 4
_ALTERNATIVE_SECONDS = 0.4
# Prefetching stops once the user is this unlikely to type what it finds.
_LEAST_PREFETCHED_CHANCE = 0.03
_LEAST_PREFETCH_BUDGET = 48


@dataclass(frozen=True)
class _Answer:
    pieces: tuple[Piece, ...]
    verdict: Verdict
    first_token_at: float


class Engine:
    def __init__(self, model: Model, disk_cache: bool = False) -> None:
        self.model = model
        self._answers = StoredAnswers(model.identity) if disk_cache else None
        self._snapshots = KvSnapshots(model) if disk_cache else None
        self.planner = Planner(model, self._snapshots)
        self.edits = EditFinder(model.aside)

    def complete(self, query: Query, cancel: CancelFlag, on_pieces: OnPieces | None = None) -> Completion:
        started = time.perf_counter()
        cursor = read_cursor(query)
        if not query.invoked and would_steal_tab(cursor):
            return Completion(silence="filtered")
        plan = self.planner.plan(query)
        reused = self.model.cache.reusable(plan.prompt.tokens) if self.model.cache else 0
        evidence = _evidence(query)
        continuation = self.model.generate(plan.prompt, query.options, cursor.on_blank_line, cancel, evidence=evidence)
        answer = _read(self._stored(plan.prompt, cursor, query) or continuation, cursor, query, on_pieces)
        suggestions = _with_alternatives(answer.verdict, continuation.alternatives(), cursor, query)

        parts = prompt_parts(plan.frame, query)
        if self._answers and answer.verdict.is_final and not query.options.temperature:
            self._answers.hold(plan.prompt, cursor.on_blank_line, evidence, answer.pieces, parts)
        usage = Usage(
            prompt_tokens=len(plan.prompt.tokens),
            reused_tokens=reused,
            generated_tokens=len(answer.pieces),
            first_token_seconds=answer.first_token_at - started,
            total_seconds=time.perf_counter() - started,
            context_tokens=plan.frame.budget,
            full_context_tokens=self.model.context_tokens,
            tokens_a_second=self.model.cache.speed.tokens_a_second if self.model.cache else None,
        )
        return Completion(suggestions, None if suggestions else answer.verdict.silence, answer.pieces, usage, parts)

    def look_ahead(self, query: Query, cancel: CancelFlag, on_progress: OnProgress) -> None:
        """Idle work."""
        if self.planner.is_starved:
            self.planner.grow(query, cancel)
        self.prefetch(query, cancel, on_progress)
        self.planner.grow(query, cancel)

    def prefetch(self, query: Query, cancel: CancelFlag, on_progress: OnProgress) -> None:
        """Idle work: decodes to the end of a block, or past the gate and through the next line."""
        cursor = read_cursor(query)
        if self.model.cache is None or query.options.temperature or would_steal_tab(cursor):
            return
        if query.options.saves_power and not cursor.wants_block:
            return
        plan = self.planner.plan(replace(query, invoked=False))
        parts = prompt_parts(plan.frame, query)
        options = replace(query.options, max_tokens=max(query.options.max_tokens, _LEAST_PREFETCH_BUDGET))
        pieces: tuple[Piece, ...] = ()
        continuation = self.model.generate(
            plan.prompt, options, cursor.on_blank_line, cancel, is_idle_work=True, evidence=_evidence(query)
        )
        for piece in continuation:
            pieces += (piece,)
            on_progress(Completion(pieces=pieces, prompt=parts))
            if _has_prefetched_enough(cursor, pieces):
                break

    def save_answer(self, query: Query) -> None:
        if self._answers:
            self._answers.save(query)

    def close(self) -> None:
        for disk in (self._answers, self._snapshots):
            if disk:
                disk.close()

    def _stored(self, prompt: Prompt, cursor: Cursor, query: Query) -> list[Piece] | None:
        """The model's earlier words for this very prompt, if they settle this query too."""
        options = query.options
        if not self._answers or options.temperature or options.items > 1:
            return None
        pieces = self._answers.find(prompt, cursor.on_blank_line, _evidence(query))
        if not pieces or len(pieces) > options.max_tokens:
            return None
        verdict = judge(cursor, pieces, options.min_confidence)
        return pieces if verdict.is_final and verdict.silence != "filtered" else None


def _evidence(query: Query) -> Evidence | None:
    return None if "ranking" in query.options.without else query.evidence


def _has_prefetched_enough(cursor: Cursor, pieces: tuple[Piece, ...]) -> bool:
    """To the end of a block, and through the line after what would show, so that Tab after Tab finds it ready."""
    gate = cursor.query.options.min_confidence
    # An invoked request has had the time for its whole block.
    if cursor.wants_block and not cursor.query.invoked and not is_settled(cursor, pieces, gate):
        return False
    if cursor.query.options.saves_power:
        return True
    if math.prod(piece.probability for piece in pieces) < _LEAST_PREFETCHED_CHANCE or pieces[-1].text == END_OF_TEXT:
        return True
    if "\n" not in pieces[-1].text:
        return False
    shown = judge(cursor, pieces, gate).suggestion
    lines = "".join(piece.text for piece in pieces).split("\n")[1:-1]
    return bool(cursor.rest) or any(line.strip() for line in lines[shown.text.count("\n") if shown else 0 :])


def _read(
    source: Iterable[Piece], cursor: Cursor, query: Query, on_pieces: OnPieces | None = None, until: float = math.inf
) -> _Answer:
    pieces: tuple[Piece, ...] = ()
    gate = query.options.min_confidence
    first_at = time.perf_counter()
    for piece in source:
        if not pieces:
            first_at = time.perf_counter()
            until = min(until, first_at + (query.options.time_budget or math.inf))
        pieces += (piece,)
        if piece.text == END_OF_TEXT or is_settled(cursor, pieces, gate):
            break
        if on_pieces:
            on_pieces(pieces)
        if time.perf_counter() > until:
            return _Answer(pieces, replace(judge(cursor, pieces, gate), silence="too slow"), first_at)
    verdict = judge(cursor, pieces, gate)
    if not verdict.is_final and verdict.suggestion is None:
        # The token budget ended in the first word, which may well be whole.
        verdict = replace(judge(cursor, (*pieces, Piece(" ", 1)), gate), is_final=False)
    return _Answer(pieces, verdict, first_at)


def _with_alternatives(
    first: Verdict, alternatives: Iterable[Iterable[Piece]], cursor: Cursor, query: Query
) -> tuple[Suggestion, ...]:
    """Others are tried where several items are wanted, or where the first answer was filtered."""
    options = query.options
    found = [first.suggestion] if first.suggestion else []
    should_retry = first.silence == "filtered" and "retry" not in options.without
    if options.items == 1 and not should_retry:
        return tuple(found)
    until = time.perf_counter() + _ALTERNATIVE_SECONDS if options.time_budget else math.inf
    for alternative in islice(alternatives, _MOST_ALTERNATIVES_TRIED):
        if len(found) >= options.items or time.perf_counter() > until:
            break
        verdict = _read(alternative, cursor, query, until=until).verdict
        other = verdict.suggestion
        if other and verdict.silence != "too slow" and all(other.text != suggestion.text for suggestion in found):
            found.append(replace(other, written=0))
        elif verdict.silence == "low confidence":
            break
    return tuple(found)
