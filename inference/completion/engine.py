"""The pipeline: plan a prompt, decode until the verdict is final, and use idle time for what comes next."""

import json
import math
import time
from collections.abc import Iterable
from dataclasses import astuple, replace
from itertools import islice

from smol_lsp.inference.backend import OnPieces
from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.completion.disk_cache import DiskCache
from smol_lsp.inference.completion.kv_snapshots import KvSnapshots
from smol_lsp.inference.completion.planner import Planner
from smol_lsp.inference.model.interface import Model
from smol_lsp.inference.query import END_OF_TEXT, Completion, Piece, Query, Suggestion, Usage
from smol_lsp.inference.text.cursor import Cursor, read_cursor
from smol_lsp.inference.text.filters import would_steal_tab
from smol_lsp.inference.text.verdict import Verdict, judge

_MOST_ALTERNATIVES_TRIED = 4
_ALTERNATIVE_SECONDS = 0.4
# Looking ahead stops once the user is this unlikely to type what it finds.
_LEAST_PREFETCHED_CHANCE = 0.03
_MOST_PREFETCHED_TOKENS = 48


class Engine:
    def __init__(self, model: Model, disk_cache: bool = False) -> None:
        self.model = model
        self._answers = DiskCache("suggestions") if disk_cache else None
        self._snapshots = KvSnapshots(model.identity) if disk_cache else None
        self.planner = Planner(model, self._snapshots)
        self._unsaved: list[tuple[object, tuple[Piece, ...]]] = []

    def complete(self, query: Query, cancel: CancelFlag, on_pieces: OnPieces | None = None) -> Completion:
        started, cursor, options = time.perf_counter(), read_cursor(query), query.options
        if not query.invoked and would_steal_tab(cursor):
            return Completion(silence="filtered")
        prompt, cache = self.planner.plan(query).prompt, self.model.cache
        reused = cache.reusable(prompt.tokens) if cache else 0
        continuation = self.model.generate(prompt, options, cursor.on_blank_line, cancel)
        key = (self.model.identity, prompt, cursor.on_blank_line)
        pieces, verdict, first_token_at = self._read(
            self._recalled(key, cursor, query) or continuation, cursor, query, on_pieces
        )
        if self._answers and verdict.is_final and not options.temperature:
            self._unsaved = [*self._unsaved[-32:], (key, pieces)]
        suggestions = [verdict.suggestion] if verdict.suggestion else []
        if options.items > 1 or (verdict.silence == "filtered" and "retry" not in options.without):
            suggestions = self._with_alternatives(suggestions, continuation.alternatives(), cursor, query)
        usage = Usage(len(prompt.tokens), reused, len(pieces), first_token_at - started, time.perf_counter() - started)
        return Completion(tuple(suggestions), None if suggestions else verdict.silence, pieces, usage)

    def prefetch(self, query: Query, cancel: CancelFlag, on_pieces: OnPieces) -> None:
        """Idle work: decodes past the gate and through the next line, for type-through to serve."""
        cursor, pieces = read_cursor(query), list[Piece]()
        if self.model.cache is None or query.options.temperature or would_steal_tab(cursor):
            return
        prompt = self.planner.plan(replace(query, invoked=False)).prompt
        options = replace(query.options, max_tokens=_MOST_PREFETCHED_TOKENS)
        for piece in self.model.generate(prompt, options, cursor.on_blank_line, cancel, is_idle_work=True):
            pieces.append(piece)
            on_pieces(tuple(pieces))
            lines = "".join(piece.text for piece in pieces).split("\n")
            has_next_line = any(line.strip() for line in lines[1:-1]) or (len(lines) > 1 and cursor.rest)
            if has_next_line or math.prod(piece.probability for piece in pieces) < _LEAST_PREFETCHED_CHANCE:
                break

    def save_answers(self) -> None:
        """Called once the answer is on its way, so that no request waits for the disk."""
        while self._answers and self._unsaved:
            key, pieces = self._unsaved.pop()
            self._answers.set(key, json.dumps([astuple(piece) for piece in pieces]).encode())

    def close(self) -> None:
        self.save_answers()
        for disk in (self._answers, self._snapshots):
            if disk:
                disk.close()

    def _read(
        self,
        source: Iterable[Piece],
        cursor: Cursor,
        query: Query,
        on_pieces: OnPieces | None,
        until: float = math.inf,
    ) -> tuple[tuple[Piece, ...], Verdict, float]:
        pieces: tuple[Piece, ...] = ()
        verdict, first_at = Verdict(False, None, "nothing"), time.perf_counter()
        for piece in source:
            if not pieces:
                first_at = time.perf_counter()
                until = min(until, first_at + (query.options.time_budget or math.inf))
            pieces += (piece,)
            verdict = judge(cursor, pieces, query.options.min_confidence)
            if verdict.is_final or piece.text == END_OF_TEXT:
                break
            if on_pieces:
                on_pieces(pieces)
            if time.perf_counter() > until:
                return pieces, replace(verdict, silence="too slow"), first_at
        if not verdict.is_final and verdict.suggestion is None:
            # The token budget ended in the first word, which may well be whole.
            verdict = replace(judge(cursor, (*pieces, Piece(" ", 1)), query.options.min_confidence), is_final=False)
        return pieces, verdict, first_at

    def _with_alternatives(
        self, found: list[Suggestion], alternatives: Iterable[Iterable[Piece]], cursor: Cursor, query: Query
    ) -> list[Suggestion]:
        until = time.perf_counter() + _ALTERNATIVE_SECONDS if query.options.time_budget else math.inf
        for alternative in islice(alternatives, _MOST_ALTERNATIVES_TRIED):
            if len(found) >= query.options.items or time.perf_counter() > until:
                break
            _, verdict, _ = self._read(alternative, cursor, query, None, until)
            other = verdict.suggestion
            if other and verdict.silence != "too slow" and all(other.text != suggestion.text for suggestion in found):
                found = [*found, other]
            elif verdict.silence == "low confidence":
                break
        return found

    def _recalled(self, key: object, cursor: Cursor, query: Query) -> list[Piece] | None:
        """The model's earlier words for this very prompt, if they settle this query too."""
        options = query.options
        if not self._answers or options.temperature or options.items > 1 or not (stored := self._answers.get(key)):
            return None
        try:
            pieces = [Piece(str(text), float(probability)) for text, probability in json.loads(stored)]
        except (ValueError, TypeError):
            return None
        verdict = judge(cursor, pieces, options.min_confidence)
        fits = verdict.is_final and verdict.silence != "filtered" and len(pieces) <= options.max_tokens
        return pieces if fits else None
