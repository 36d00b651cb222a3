"""The pipeline: plan a prompt, decode until the verdict is final, and use idle time for what comes next."""

import hashlib
import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import islice

from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.completion.disk_cache import DiskCache
from smol_lsp.inference.completion.planner import Planner
from smol_lsp.inference.edits.finder import EditFinder
from smol_lsp.inference.model.interface import Model
from smol_lsp.inference.query import END_OF_TEXT, Completion, Piece, Query, Suggestion, Usage
from smol_lsp.inference.ranking.ranker import fitted_weights
from smol_lsp.inference.text.cursor import Cursor, read_cursor
from smol_lsp.inference.text.filters import would_steal_tab
from smol_lsp.inference.text.prompt import prompt_parts
from smol_lsp.inference.text.verdict import Verdict, is_settled, judge
from smol_lsp.inference.tokens.healing import Prompt

OnPieces = Callable[[tuple[Piece, ...]], object]
# Told all that has been prefetched so far.
OnProgress = Callable[[Completion], object]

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
    def __init__(self, model: Model) -> None:
        self.model = model
        # It is opened only for a query that has a `cache_scope`.
        self.disk_cache = DiskCache()
        self.planner = Planner(model)
        self.edits = EditFinder(model.for_next_edits)

    def complete(self, query: Query, cancel: CancelFlag, on_pieces: OnPieces | None = None) -> Completion:
        started = time.perf_counter()
        cursor = read_cursor(query)
        if not query.invoked and would_steal_tab(cursor):
            return Completion(silence="filtered")
        plan = self.planner.plan(query)
        reused = self.model.cache.reusable(plan.prompt.tokens) if self.model.cache else 0
        prompt = self._with_draft(plan.prompt, cursor)
        key = self._cache_key(prompt, cursor)
        written = self.model.generate(prompt, query.options, cursor.on_blank_line, cancel, evidence=query.evidence)
        answer = _read(self._stored(key, cursor) or written, cursor, on_pieces)
        suggestions = _with_alternatives(answer.verdict, written.alternatives(), cursor)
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
        silence = None if suggestions else answer.verdict.silence
        parts, key = prompt_parts(plan.frame, query), key if answer.verdict.is_final else ""
        return Completion(suggestions, silence, answer.pieces, usage, parts, query.sources.checksum, key)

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
        if not (query.options.budgets.prefetches_lines or cursor.wants_block):
            return
        plan = self.planner.plan(replace(query, invoked=False))
        parts = prompt_parts(plan.frame, query)
        options = replace(query.options, max_tokens=max(query.options.max_tokens, _LEAST_PREFETCH_BUDGET))
        pieces: tuple[Piece, ...] = ()
        continuation = self.model.generate(
            self._with_draft(plan.prompt, cursor),
            options,
            cursor.on_blank_line,
            cancel,
            is_idle_work=True,
            evidence=query.evidence,
        )
        for piece in continuation:
            pieces += (piece,)
            on_progress(Completion(pieces=pieces, prompt=parts, ranked_by=query.sources.checksum))
            if _has_prefetched_enough(cursor, pieces):
                break

    def close(self) -> None:
        self.disk_cache.close()

    def _with_draft(self, prompt: Prompt, cursor: Cursor) -> Prompt:
        if not cursor.draft or cursor.query.options.temperature:
            return prompt
        text = prompt.typed.decode(errors="ignore") + cursor.draft + "\n\n"
        return replace(prompt, draft=tuple(self.model.tokenizer.encode(text)))

    def _cache_key(self, prompt: Prompt, cursor: Cursor) -> str:
        query, evidence = cursor.query, cursor.query.evidence
        if not query.cache_scope or query.options.temperature:
            return ""
        tables = [table.checksum for table in (*evidence.recent, *evidence.file, *evidence.project)]
        facts = (
            self.model.identity,
            self.model.sharpness,
            prompt,
            cursor.on_blank_line,
            fitted_weights().checksum,
            tables,
        )
        return hashlib.sha256(repr(facts).encode()).hexdigest()

    def _stored(self, key: str, cursor: Cursor) -> list[Piece] | None:
        """The model's earlier words for this very prompt, if they settle this query too."""
        options = cursor.query.options
        pieces = self.disk_cache.find(key) if key and options.items == 1 else []
        if not 0 < len(pieces) <= options.max_tokens:
            return None
        verdict = judge(cursor, pieces, options.min_confidence)
        return pieces if verdict.is_final and verdict.silence != "filtered" else None


def _has_prefetched_enough(cursor: Cursor, pieces: tuple[Piece, ...]) -> bool:
    """To the end of a block, and through the line after what would show, so that Tab after Tab finds it ready."""
    gate = cursor.query.options.min_confidence
    # An invoked request has had the time for its whole block.
    if cursor.wants_block and not cursor.query.invoked and not is_settled(cursor, pieces, gate):
        return False
    if not cursor.query.options.budgets.prefetches_lines:
        return True
    if math.prod(piece.probability for piece in pieces) < _LEAST_PREFETCHED_CHANCE or pieces[-1].text == END_OF_TEXT:
        return True
    if "\n" not in pieces[-1].text:
        return False
    shown = judge(cursor, pieces, gate).suggestion
    lines = "".join(piece.text for piece in pieces).split("\n")[1:-1]
    is_last_line = bool(cursor.rest or cursor.query.changed_line)
    return is_last_line or any(line.strip() for line in lines[shown.text.count("\n") if shown else 0 :])


def _read(
    source: Iterable[Piece], cursor: Cursor, on_pieces: OnPieces | None = None, until: float = math.inf
) -> _Answer:
    pieces: tuple[Piece, ...] = ()
    gate = cursor.query.options.min_confidence
    first_at = time.perf_counter()
    for piece in source:
        if not pieces:
            first_at = time.perf_counter()
            until = min(until, first_at + (cursor.query.options.time_budget or math.inf))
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


def _with_alternatives(first: Verdict, others: Iterable[Iterable[Piece]], cursor: Cursor) -> tuple[Suggestion, ...]:
    """Others are tried where several items are wanted, or where the first answer was filtered."""
    options = cursor.query.options
    found = [first.suggestion] if first.suggestion else []
    if options.items == 1 and first.silence != "filtered":
        return tuple(found)
    until = time.perf_counter() + _ALTERNATIVE_SECONDS if options.time_budget else math.inf
    for alternative in islice(others, _MOST_ALTERNATIVES_TRIED):
        if len(found) >= options.items or time.perf_counter() > until:
            break
        verdict = _read(alternative, cursor, until=until).verdict
        other = verdict.suggestion
        if other and verdict.silence != "too slow" and all(other.text != suggestion.text for suggestion in found):
            found.append(replace(other, written=0))
        elif verdict.silence == "low confidence":
            break
    return tuple(found)
